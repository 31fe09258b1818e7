"""Surprisal, against the model's own logits and Brain-Score's pinned values."""

import numpy as np
import pytest
import torch
import transformers
from harness_plugins.models.hf import surprisal as hf_surprisal
from support.builders import FAMILIES, activations, save_tiny_model, sentences, stimuli_of

from harness.api import Model

WORDS = sentences(1)[0].split()[:6]


def surprisal(entry, *passages, seed=0, **reading):
    found = activations(entry, stimuli_of(*passages), ["surprisal"], seed, **reading)
    return found["surprisal"][:, 0]


def naive(folder, words, window=32):
    """One pass per token, over as much as fits."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder).eval()
    ends = [len(tokenizer(" ".join(words[: i + 1])).input_ids) for i in range(len(words))]
    ids = tokenizer(" ".join(words)).input_ids
    start = ids[:1] if ids[0] == 2 else []
    bits = np.zeros(len(ids))
    for i in range(len(start), len(ids)):
        before = start + ids[max(len(start), i - (window - len(start)) + 1) : i] or [2]
        with torch.no_grad():
            logits = model(torch.tensor([before])).logits[0, -1]
        bits[i] = -logits.log_softmax(0)[ids[i]] / np.log(2)
    return np.add.reduceat(bits, [0, *ends[:-1]])


@pytest.mark.parametrize("family", ["gpt2", "gpt_neox", "llama"])
def test_surprisal_is_that_of_the_models_own_logits(tiny, family, monkeypatch):
    monkeypatch.setattr(hf_surprisal, "CHUNK_LOGITS", 500 * 7)
    long = " ".join(sentences(5)).split()
    found = surprisal({"use": "hf", "checkpoint": tiny(family)}, WORDS, long, stride=1)
    expected = np.concatenate([naive(tiny(family), words) for words in (WORDS, long)])
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_cap_on_the_logits_applies(tmp_path, monkeypatch):
    sizes = {"intermediate_size": 32, "num_key_value_heads": 2, "head_dim": 8}
    monkeypatch.setitem(FAMILIES, "gemma2", ("pieces", sizes))
    save_tiny_model("gemma2", tmp_path / "capped", final_logit_softcapping=0.3)
    found = surprisal({"use": "hf", "checkpoint": str(tmp_path / "capped")}, WORDS)
    np.testing.assert_allclose(found, naive(tmp_path / "capped", WORDS), atol=1e-3)


def test_pooling_does_not_change_surprisal(tiny):
    entry = {"use": "hf", "checkpoint": tiny()}
    assert np.array_equal(surprisal(entry, WORDS, pooling="last"), surprisal(entry, WORDS))


@pytest.mark.parametrize("family", ["gpt2", "gpt_neox"])
def test_an_untrained_head_follows_the_seed_and_needs_no_weights(family, tmp_path):
    save_tiny_model(family, tmp_path / "model")
    (tmp_path / "model" / "model.safetensors").unlink()
    entry = {"use": "hf", "checkpoint": str(tmp_path / "model"), "init": "untrained"}
    first, other, again = (surprisal(entry, WORDS, seed=seed) for seed in (0, 1, 0))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other)


def test_only_causal_models_give_surprisal(tiny):
    for family, gives in (("gpt2", True), ("bert", False)):
        model = Model.model_validate({"use": "hf", "checkpoint": tiny(family)})
        assert ("surprisal" in model.outputs()) == gives


def test_distilgpt2_matches_brainscores_pins(real_data):
    real_data("brainscore_standin")  # Where there is real data, the hub's models are at hand.
    words = "the quick brown fox jumps over the lazy".split()
    found = surprisal({"use": "hf", "checkpoint": "distilbert/distilgpt2"}, words)
    pinned = [19.260605, 12.721411, 12.083241, 10.876629, 3.678278, 2.102749, 11.961533]
    np.testing.assert_allclose(found[1:], pinned, atol=1e-3, rtol=0)
