"""A model's `context` in a suite, against one plain forward pass for each item."""

import numpy as np
import pytest
from support.builders import activations, stimuli_of
from support.networks import entry, plain

from harness import InputError
from harness.api import Document, Reading, Stimuli
from harness.suite.loading import load_suite

SENTENCES = ["Mr. Cook saw a key.", "The tall guard lost that map!", "A boy hid."] * 3
ITEMS = [
    (" ".join(words[:start]), " ".join(words[start : start + 2]))
    for words in map(str.split, SENTENCES)
    for start in range(0, len(words), 2)
]
"""Each item, of one or two words, after the rest of its sentence."""
PARTS = [text for _, text in ITEMS]
OPENING = ["A girl", "saw."]  # Another document, which is nobody's context.


def read(folder, parts=PARTS, stimuli=None, **keys):
    """The last layer, under a protocol with a short stride and a context of its own."""
    suite = load_suite({"models": [entry(folder, **keys)], "benchmarks": ["simulated"]})
    [model] = suite.models
    reading = Reading(stride=7, bidirectional_context={"words": 1}).changed(model.reading)
    found = activations(model.plugin, stimuli or stimuli_of(OPENING, parts), ["3"], **dict(reading))
    return found["3"][-len(parts) :]


def naive(folder, pairs, tokens=None, own=None):
    """The mean over each item's `own` first tokens, after its context's last `tokens`."""
    tokenizer, states = plain(folder)
    marked = tokenizer("a", return_special_tokens_mask=True)
    marks = [
        i for i, mark in zip(marked.input_ids, marked.special_tokens_mask, strict=True) if mark
    ]
    start, end = marks[:1], marks[1:]
    rows = []
    for before, text in pairs:
        past, whole = tokenizer([before, f"{before} {text}".strip()], add_special_tokens=False)[
            "input_ids"
        ]
        item = whole[len(past) :][:own]
        room = min(32 - len(marks) - len(item), 99 if tokens is None else tokens)
        past = start + past[max(len(past) - room, 0) :]
        rows.append(states(past + item + end)[3, len(past) : len(past) + len(item)].mean(0))
    return np.stack(rows)


def pasts(words=999):
    before = (" ".join(PARTS[:index]).split() for index in range(len(PARTS)))
    return [(" ".join(w[max(len(w) - words, 0) :]), t) for w, t in zip(before, PARTS, strict=True)]


@pytest.mark.parametrize("family", ["gpt2", "llama", "bert"])
@pytest.mark.parametrize(
    ("keys", "pairs", "limits"),
    [
        ({"context": "item"}, pasts(0), {}),
        ({"context": "sentence"}, ITEMS, {}),
        ({"context": {"words": 3}}, pasts(3), {}),
        ({"context": {"tokens": 0}}, pasts(), {"tokens": 0}),
        ({"context": {"tokens": 9}}, pasts(), {"tokens": 9}),
        ({"context": "document"}, pasts(), {}),
        ({"context": {"words": 30}, "overflow": "newest"}, pasts(30), {}),
        ({"context": {"tokens": 4}, "item_tokens": 1}, pasts(), {"tokens": 4, "own": 1}),
    ],
    ids=["item", "sentence", "words", "no-tokens", "tokens", "document", "newest", "item_tokens"],
)
def test_a_context_is_exactly_that_text_whatever_the_stride(tiny, family, keys, pairs, limits):
    expected = naive(tiny(family), pairs, **limits)
    for stride in ({}, {"stride": 32}):
        np.testing.assert_allclose(read(tiny(family), **keys, **stride), expected, atol=2e-5)


def test_only_overflow_stride_lets_the_stride_matter(tiny):
    exact, strided = (read(tiny(), context="document", overflow=o) for o in ("newest", "stride"))
    np.testing.assert_allclose(strided[:3], exact[:3], atol=2e-5)
    assert np.abs(strided - exact).max() > 0.01


@pytest.mark.parametrize("context", [{"tokens": 32}, {"words": 30}])
def test_a_context_that_the_window_cannot_hold_is_refused(tiny, context):
    with pytest.raises(InputError, match=r"Item 'd1\.\d+'.*room for 32.*`overflow: newest`"):
        read(tiny(), context=context)


def test_marked_sentences_count_and_a_long_text_without_any_is_refused(tiny):
    bare = [part.replace(".", "").replace("!", "") for part in PARTS]
    with pytest.raises(InputError, match="cannot tell where sentences end in 'd1'"):
        read(tiny(), bare, context="sentence")
    [document] = stimuli_of(bare).documents
    starts = tuple(item.start for item in document.items[::2])
    marked = Stimuli((Document(document.id, document.text, document.items, sentences=starts),))
    pairs = [(bare[index - 1] if index % 2 else "", text) for index, text in enumerate(bare)]
    found = read(tiny(), bare, marked, context="sentence")
    np.testing.assert_allclose(found, naive(tiny(), pairs), atol=2e-5)
