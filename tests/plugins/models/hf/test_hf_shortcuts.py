"""Long texts through the faster kernels and the skipped work, against plain forward passes."""

import numpy as np
import pytest
import torch
from harness_plugins.models.hf import forward as hf_forward
from harness_plugins.models.hf import shortcuts as hf_shortcuts
from support.builders import FAMILIES, activations, save_tiny_model, sentences, stimuli_of
from support.networks import entry, plain

from harness.api import Model

WORDS = " ".join(sentences(8)).split()
_GROUPED = {"intermediate_size": 32, "num_attention_heads": 4, "num_key_value_heads": 2}
# Each family's settings, and whether its deepest block can skip mere context.
CASES = {
    "gpt2": ({"scale_attn_by_inverse_layer_idx": True}, True),
    "gpt_neox": ({"intermediate_size": 32}, True),
    "llama": (_GROUPED, True),
    "mistral": (_GROUPED | {"sliding_window": 6}, True),
    "bloom": ({}, False),
}


@pytest.fixture
def in_blocks(monkeypatch, onednn):
    """Attention in blocks of 5 queries, on any processor. Gives the first query of each call."""
    firsts, attend = [], hf_shortcuts._in_blocks
    monkeypatch.setattr(hf_shortcuts, "QUERY_BLOCK", 5)
    monkeypatch.setattr(hf_shortcuts, "_blocks_pay", lambda length: length > 4)
    monkeypatch.setattr(hf_shortcuts, "_in_blocks", lambda *a: firsts.append(a[-1]) or attend(*a))
    return firsts


@pytest.mark.parametrize("family", CASES)
def test_each_token_is_as_in_a_plain_pass_over_its_window(monkeypatch, in_blocks, onednn, family):
    settings, can_skip = CASES[family]
    monkeypatch.setitem(FAMILIES, family, ("bytes", settings))
    save_tiny_model(family, "model")
    tokenizer, states = plain("model")
    ids = tokenizer(" ".join(WORDS)).input_ids
    ends = [len(tokenizer(" ".join(WORDS[: i + 1])).input_ids) for i in range(len(WORDS))]
    firsts, skipping = [], hf_shortcuts.skipping
    monkeypatch.setattr(hf_forward, "skipping", lambda *a: firsts.append(a[1]) or skipping(*a))

    model = Model.model_validate(entry("./model", batch_tokens=24))
    for stride, layers in ((1, ["0", "1", "2"]), (12, ["1", "3"])):
        found = activations(
            model, stimuli_of(WORDS), layers, window=24, stride=stride, pooling="last"
        )
        for row, end in enumerate(ends):
            low = next(low for low in range(0, end, stride) if end - low <= 24)
            expected = states(ids[low:end])[:, -1]
            for layer in layers:
                np.testing.assert_allclose(found[layer][row], expected[int(layer)], atol=2e-5)
    assert (23 in firsts) == can_skip
    if onednn and family in ("gpt2", "gpt_neox", "llama"):
        assert min(in_blocks) == 0 and max(in_blocks) >= 12


def test_surprisal_is_the_same_with_attention_in_blocks(tiny, onednn, request):
    expected = activations(entry(tiny()), stimuli_of(WORDS), ["surprisal"])["surprisal"]
    firsts = request.getfixturevalue("in_blocks")
    found = activations(entry(tiny()), stimuli_of(WORDS), ["surprisal"])["surprisal"]
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert bool(firsts) == onednn


def test_the_input_of_a_fused_activation_can_still_be_read(tiny, onednn):
    layers = ["h.0.mlp.c_fc", "h.0.mlp.act"]
    before, after = (
        activations(entry(tiny()), stimuli_of(WORDS), [name], pooling="last")[name]
        for name in layers
    )
    expected = torch.nn.functional.gelu(torch.tensor(before), approximate="tanh")
    np.testing.assert_allclose(after, expected, atol=1e-6)
    assert before.min() < -0.5


@pytest.mark.slow
def test_gpt2_over_two_full_windows():
    words = " ".join(sentences(160)).split()
    model = entry("openai-community/gpt2")
    found = activations(model, stimuli_of(words), pooling="last")
    tokenizer, states = plain(model["checkpoint"])
    ids = tokenizer(" ".join(words)).input_ids[:1536]
    expected = torch.cat([states(ids[:1024]), states(ids[512:])[:, 512:]], dim=1)
    last = np.cumsum([len(tokenizer(" " * bool(i) + w).input_ids) for i, w in enumerate(words)]) - 1
    last = last[last < 1536]
    assert last[-1] > 1400
    for layer, own in enumerate(expected[:, last].numpy()):
        error = np.linalg.norm(found[str(layer)][: len(last)] - own, axis=1)
        assert (error / np.linalg.norm(own, axis=1)).max() < 1e-5
