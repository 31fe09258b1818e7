"""Surprisal, against the model's own logits and Brain-Score's pinned values."""

import numpy as np
import pytest
import torch
import transformers
from harness_plugins.models.hf import surprisal as hf_surprisal
from support.builders import (
    FAMILIES,
    activations,
    save_tiny_model,
    sentences,
    stimuli_of,
    tiny_tokenizer,
)

from harness.api import Document, Feature, Item, Model, Stimuli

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


def naive_words(folder, text, spans, window=32, stride=16, start_token=True):
    """The corrected surprisal of each span, with a pass for every factor."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder).eval()
    encoded = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
    ids, start = encoded.input_ids, [2] * start_token
    marked = [i for token, i in tokenizer.get_vocab().items() if token[0] in "Ġ▁"]
    unmarked = sorted(set(range(500)) - set(marked))

    def bits(token, stop, options):
        """Of one of the options coming after `ids[:stop]`, in the window that reads `token`."""
        low = next(k for k in range(0, len(ids), stride) if token - k < window - len(start))
        with torch.no_grad():
            logits = model(torch.tensor([start + ids[low:stop] or [2]])).logits[0, -1]
        return -np.log2(logits.double().softmax(0)[options].sum().item())

    found, first = [], 0
    for low, high in spans:
        stop = sum(end <= high for _, end in encoded.offset_mapping)
        total = sum(bits(i, i, [ids[i]]) for i in range(first, stop))
        if ids[first] in marked:
            total -= bits(first, first, [*marked, 3])
        elif low == 0:
            total -= bits(first, first, unmarked)
        if stop == len(ids) or ids[stop] in marked:
            total += bits(stop - 1, stop, [*marked, 3])
        found.append(total)
        first = stop
    return found


@pytest.mark.parametrize(
    ("family", "start_token", "stride"),
    [("gpt2", True, 1), ("gpt2", True, 4), ("gpt2", False, 8), ("llama", True, 3)],
)
def test_the_word_boundary_correction_is_exact_at_every_edge(tiny, family, start_token, stride):
    words = ["Xylophones", *" ".join(sentences(2)).split(), "zzz", "quizzical"]
    reading = {"window": 8, "stride": stride, "start_token": start_token}
    entry = {"use": "hf", "checkpoint": tiny(family)}
    found = surprisal(entry, words, words[3:5], word_boundary=True, **reading)
    expected = [
        naive_words(tiny(family), d.text, [(i.start, i.end) for i in d.items], **reading)
        for d in stimuli_of(words, words[3:5]).documents
    ]
    np.testing.assert_allclose(found, np.concatenate(expected), atol=1e-3)
    assert not np.allclose(found, surprisal(entry, words, words[3:5], **reading), atol=0.01)


@pytest.mark.parametrize("join", ["as-written", "brainscore"])
def test_an_item_inside_a_word_has_no_boundary_there(tiny, join):
    text, spans = "The dog, it ran.", [(0, 3), (4, 7), (7, 8), (9, 15), (15, 16)]
    items = tuple(Item(str(i), *span) for i, span in enumerate(spans))
    stimuli, entry = Stimuli((Document("d", text, items),)), {"use": "hf", "checkpoint": tiny()}
    reading = {"join": join, "start_token": True, "word_boundary": True}
    found = activations(entry, stimuli, ["surprisal"], **reading)["surprisal"][:, 0]
    np.testing.assert_allclose(found, naive_words(tiny(), text, spans), atol=1e-3)


def test_a_tokenizer_without_word_marks_gets_no_correction(tmp_path):
    save_tiny_model("gpt2", tmp_path / "model")
    tiny_tokenizer("wordpiece").save_pretrained(tmp_path / "model")
    entry = {"use": "hf", "checkpoint": str(tmp_path / "model")}
    assert np.array_equal(surprisal(entry, WORDS, word_boundary=True), surprisal(entry, WORDS))


def test_the_feature_takes_the_same_options(tiny):
    options = {"start_token": True, "word_boundary": True}
    for chosen in ({}, options):
        feature = Feature.model_validate({"use": "surprisal", "checkpoint": tiny(), **chosen})
        expected = surprisal({"use": "hf", "checkpoint": tiny()}, WORDS, **chosen)
        np.testing.assert_allclose(feature.values(stimuli_of(WORDS)), expected, atol=1e-4)


@pytest.mark.parametrize("family", ["gpt2", "llama", "bert"])
def test_token_counts_need_no_weights(family, tmp_path):
    save_tiny_model(family, tmp_path / "model")
    (tmp_path / "model" / "model.safetensors").unlink()
    words = ["Xylophones", *" ".join(sentences(5)).split()]
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "model")
    ends = [len(tokenizer.tokenize(" ".join(words[:i]))) for i in range(len(words) + 1)]
    entry = {"use": "hf", "checkpoint": str(tmp_path / "model")}
    reading = {"pooling": "last", "item_tokens": 1, "special_tokens": "read"}
    found = activations(entry, stimuli_of(words), ["token_count"], **reading)["token_count"]
    assert found.tolist() == np.diff(ends)[:, None].tolist()


def test_a_start_token_serves_distilgpt2s_whole_text(real_data):
    real_data("brainscore_standin")
    entry, words = {"use": "hf", "checkpoint": "distilbert/distilgpt2"}, ["Anne", "lost", "control"]
    np.testing.assert_allclose(surprisal(entry, words), [15.06, 18.89, 7.99], atol=0.005)
    found = surprisal(entry, words, start_token=True)
    np.testing.assert_allclose(found, [15.06, 14.96, 6.73], atol=0.005)
