"""Start tokens, leading spaces, prefixes, suffixes and poolings, against plain transformers."""

import math

import numpy as np
import pytest
import torch
import transformers
from support.builders import SMALL, activations, sentences, stimuli_of
from support.networks import entry, plain

from harness.api import blocked_v2
from harness.report.pages.methods import benchmark_methods

V2 = dict(blocked_v2().reading)
START = 2  # Of the tiny checkpoints. GPT-2's tokenizer does not add it.
WORDS = ["guard", "map", "The cook"]


def read(folder, *passages, layer="3", **reading):
    return activations(entry(folder), stimuli_of(*passages), [layer], **reading)[layer]


def masked_mean(folder, texts):
    """As sentence-transformers pools: a padded batch, and the mean under its attention mask."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    batch = tokenizer(texts, padding=True, return_tensors="pt")
    with torch.no_grad():
        states = transformers.AutoModel.from_pretrained(folder).eval()(**batch).last_hidden_state
    mask = batch["attention_mask"][..., None]
    return ((states * mask).sum(dim=1) / mask.sum(dim=1)).numpy()


@pytest.mark.parametrize("reading", [{}, {"context": "item"}, {"context": {"words": 0}}])
def test_gpt2_reads_a_lone_word_after_a_start_token_and_a_space(tiny, reading):
    tokenizer, states = plain(tiny())
    ids = tokenizer([" guard", " map", "The cook"]).input_ids
    expected = [states([START, *own])[3, 1:].mean(0) for own in ids]
    passages = [WORDS] if reading else [[word] for word in WORDS]
    np.testing.assert_allclose(read(tiny(), *passages, **V2 | reading), expected, atol=1e-5)


@pytest.mark.parametrize("family", ["llama", "bert"])
def test_a_tokenizer_that_adds_its_own_gets_no_second_start_or_space(tiny, family):
    np.testing.assert_array_equal(read(tiny(family), WORDS, **V2), read(tiny(family), WORDS))


def test_no_special_tokens_means_no_start_token(tiny):
    found = read(tiny(), WORDS, start_token=True, special_tokens="none")
    np.testing.assert_array_equal(found, read(tiny(), WORDS))


def test_every_window_and_surprisal_begin_with_the_start_token(tiny):
    words = " ".join(sentences(4)).lower().split()
    tokenizer, states = plain(tiny())
    ends = [len(tokenizer(" " + " ".join(words[: i + 1])).input_ids) for i in range(len(words))]
    ids = tokenizer(" " + " ".join(words)).input_ids
    windows = [[START, *ids[max(stop - 7, 0) : stop]] for stop in range(1, len(ids) + 1)]
    reading = V2 | {"default_window": 8, "stride": 1, "pooling": "last"}
    expected = [states(windows[stop - 1])[3, -1] for stop in ends]
    np.testing.assert_allclose(read(tiny(), words, **reading), expected, atol=1e-5)

    model = transformers.AutoModelForCausalLM.from_pretrained(tiny()).eval()
    with torch.no_grad():
        nats = [-model(torch.tensor([w])).logits[0, -2].log_softmax(-1)[w[-1]] for w in windows]
    bits = np.add.reduceat(nats, [0, *ends[:-1]]) / math.log(2)
    found = read(tiny(), words, layer="surprisal", **reading)
    np.testing.assert_allclose(found[:, 0], bits, atol=1e-4)


@pytest.mark.parametrize("family", ["gpt2", "llama", "bert"])
def test_a_word_in_a_carrier_sentence_is_read_as_it_stands_there(tiny, family):
    tokenizer, states = plain(tiny(family))
    expected = []
    for word in WORDS:
        ids = tokenizer(f"A boy saw {word} and hid.").input_ids
        first, stop = (
            len(tokenizer(text).input_ids) - (family == "bert")
            for text in ("A boy saw", f"A boy saw {word}")
        )
        expected.append(states(ids)[3, first:stop].mean(0))
    found = read(tiny(family), *([word] for word in WORDS), prefix="A boy saw", suffix="and hid.")
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_first_is_the_items_first_token_or_the_start_token(tiny):
    tokenizer, states = plain(tiny("bert"))
    whole = states(tokenizer("The cook hid.").input_ids)[3]
    for special, position in (("context", 1), ("read", 0)):
        [found] = read(tiny("bert"), ["The cook hid."], pooling="first", special_tokens=special)
        np.testing.assert_allclose(found, whole[position], atol=1e-5)


@pytest.mark.parametrize("prefix", ["", "query: "])
def test_mean_all_is_a_masked_mean(tiny, prefix):
    texts = sentences(5)
    found = read(tiny("bert"), texts, pooling="mean-all", context="item", prefix=prefix)
    expected = masked_mean(tiny("bert"), [prefix + text for text in texts])
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.slow
def test_mean_all_is_a_masked_mean_for_a_real_sentence_encoder():
    name, texts = "sentence-transformers/all-MiniLM-L6-v2", sentences(20)
    found = read(name, texts, layer="6", **V2 | {"pooling": "mean-all", "context": "item"})
    np.testing.assert_allclose(found, masked_mean(name, texts), atol=1e-5)


def test_the_methods_paragraph_states_them(run, tiny):
    v2 = SMALL | {"protocol": "blocked-v2", "controls": [], "item_tokens": 8}
    benchmarks = [
        v2 | {"name": "a", "pooling": "first"},
        v2 | {"name": "b", "pooling": "mean-all", "prefix": "Read:", "suffix": "End."},
    ]
    cells = run([entry(tiny(), layers=[1])], benchmarks).cells
    a, b = sorted((benchmark_methods(cell.record) for cell in cells), key=lambda t: "Read:" in t)
    assert all(part in a for part in ("its first token", "start token", "leading space"))
    assert "at most 32 tokens" in a  # The model's limit, which is less than the protocol's 1,000.
    assert all(part in b for part in ("every token of its pass", "“Read:”", "“End.”"))
