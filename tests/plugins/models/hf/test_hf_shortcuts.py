"""Long texts through the shortcuts, against plain forward passes."""

import numpy as np
import pytest
import torch
import transformers
from support.builders import FAMILIES, activations, save_tiny_model, sentences, stimuli_of
from support.networks import entry, plain
from torch.utils.flop_counter import FlopCounterMode

from harness.api import Model

WORDS = " ".join(sentences(8)).split()
_GROUPED = {"intermediate_size": 32, "num_attention_heads": 4, "num_key_value_heads": 2}
SETTINGS = {
    "gpt2": {"scale_attn_by_inverse_layer_idx": True},
    "gpt_neox": {"intermediate_size": 32},
    "llama": _GROUPED,
    "mistral": _GROUPED | {"sliding_window": 6},
    "bloom": {},  # Its MLP also takes the residual, so it cannot skip positions.
}


def assert_as_in_plain_passes(folder):
    tokenizer, states = plain(folder)
    ids = tokenizer(" ".join(WORDS)).input_ids
    ends = [len(tokenizer(" ".join(WORDS[: i + 1])).input_ids) for i in range(len(WORDS))]
    model = Model.model_validate(entry(folder, batch_tokens=24))
    for stride, layers in ((1, ["0", "1", "2"]), (12, ["1", "3"])):
        found = activations(
            model, stimuli_of(WORDS), layers, window=24, stride=stride, pooling="last"
        )
        for row, end in enumerate(ends):
            low = next(low for low in range(0, end, stride) if end - low <= 24)
            expected = states(ids[low:end])[:, -1]
            for layer in layers:
                np.testing.assert_allclose(found[layer][row], expected[int(layer)], atol=2e-5)


@pytest.mark.parametrize("family", SETTINGS)
def test_each_token_is_as_in_a_plain_pass_over_its_window(monkeypatch, family):
    monkeypatch.setitem(FAMILIES, family, ("bytes", SETTINGS[family]))
    save_tiny_model(family, "model")
    assert_as_in_plain_passes("./model")


@pytest.mark.parametrize("gelu", [torch.relu, torch.nn.functional.gelu], ids=["far", "near"])
def test_a_changed_gelu_in_the_library_is_the_one_that_runs(monkeypatch, tiny, gelu):
    monkeypatch.setattr(transformers.activations.NewGELUActivation, "forward", lambda _, x: gelu(x))
    layers = ["h.0.mlp.c_fc", "h.0.mlp.act"]
    found = activations(entry(tiny()), stimuli_of(WORDS), layers, pooling="last")
    np.testing.assert_allclose(found[layers[1]], gelu(torch.tensor(found[layers[0]])), atol=1e-6)
    assert_as_in_plain_passes(tiny())


def test_no_position_is_skipped_in_an_mlp_that_mixes_positions(monkeypatch, tiny):
    mlp = transformers.models.gpt2.modeling_gpt2.GPT2MLP
    forward = mlp.forward
    monkeypatch.setattr(mlp, "forward", lambda self, x: forward(self, x + x[:, :1]))
    assert_as_in_plain_passes(tiny())


def test_positions_that_are_only_context_cost_less_in_the_deepest_block(tiny):
    def products(layer):
        with FlopCounterMode(display=False) as counter:
            activations(entry(tiny()), stimuli_of(WORDS), [layer], window=24, stride=1)
        return counter.get_total_flops()

    assert products("1") < 0.8 * products("h.0")  # The same states, with no shortcut.


def test_scattered_last_tokens_cost_less_too_and_keep_their_states(tiny):
    stimuli, found, products = stimuli_of(*([s[:30], s[30:40] + "."] for s in sentences(8))), {}, {}
    for layer in ("1", "h.0"):
        with FlopCounterMode(display=False) as counter:
            found |= activations(entry(tiny()), stimuli, [layer], pooling="last")
        products[layer] = counter.get_total_flops()
    np.testing.assert_allclose(found["1"], found["h.0"], atol=2e-5)
    assert products["1"] < products["h.0"]


def test_a_hook_that_counts_positions_sees_them_all(tiny):
    network = transformers.AutoModel.from_pretrained(tiny())
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny())
    network.h[0].mlp.register_forward_hook(
        lambda _, __, x: x + (torch.arange(x.shape[1]) > 5)[:, None]
    )
    live = {"use": "hf", "module": network, "tokenizer": tokenizer}
    stimuli = stimuli_of([" ".join(WORDS[:9])])
    numbered, named = (activations(live, stimuli, [k], pooling="last")[k] for k in ("1", "h.0"))
    np.testing.assert_allclose(numbered, named, atol=2e-5)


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
