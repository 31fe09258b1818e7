"""Shared prefixes and pseudo-log-likelihood, against plain calls to transformers."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from harness_plugins.models.hf import surprisal
from harness_plugins.models.hf.trees import plant, without_leaves
from hypothesis import given
from hypothesis import strategies as st
from support.builders import activations, stimuli_of, tiny_tokenizer
from support.families import ARCHITECTURES, save_family
from support.networks import entry
from support.pretend_device import pretending

from harness import InputError, testing
from harness.api import Model, Pass

TEXTS = [
    f"The {noun} saw {rest}."
    for noun in ("cook", "old boy")
    for rest in ("a key", "a key", "a map", "the old map")
]
STIMULI = stimuli_of(*([text] for text in TEXTS))
CAUSAL = [name for name, family in ARCHITECTURES.items() if family.causal]
MASKED = [name for name, family in ARCHITECTURES.items() if "Masked" in family.auto]


def quick(names, *usual):
    return [pytest.param(n, marks=[] if n in usual else [pytest.mark.heavy]) for n in names]


@pytest.fixture
def batches(monkeypatch):
    """The passes that surprisal is read from."""
    seen, run = [], surprisal.run_batches
    monkeypatch.setattr(surprisal, "run_batches", lambda p, *rest: seen.extend(p) or run(p, *rest))
    return seen


def check_surprisal(whole):
    tokenizer = transformers.AutoTokenizer.from_pretrained("model")
    found = activations(entry("./model"), STIMULI, ["surprisal"], start_token=True)["surprisal"]
    for text, bits in zip(TEXTS, found[:, 0], strict=True):
        ids = torch.tensor([2, *tokenizer(text).input_ids])
        logits = whole(input_ids=ids[None]).logits[0, :-1]
        nats = torch.nn.functional.cross_entropy(logits, ids[1:], reduction="sum")
        assert bits == pytest.approx(nats.item() / math.log(2), abs=1e-3)
    return [[2, *tokenizer(text).input_ids] for text in TEXTS]


@pytest.mark.parametrize("name", quick(CAUSAL, "bloom", "gemma2", "rwkv"))
def test_sentences_that_begin_alike_keep_their_surprisal(name):
    check_surprisal(save_family(name, "model"))


@pytest.mark.parametrize("name", ["gpt2", "qwen3"])
def test_each_distinct_prefix_is_computed_once(name, batches):
    texts = check_surprisal(save_family(name, "model"))
    prefixes = {tuple(ids[: end + 1]) for ids in texts for end in range(len(ids))}
    assert sum(len(each.tokens) for each in batches) == len(prefixes)
    needed = {prefix[:-1] for prefix in prefixes} - {()}
    assert sum(len(without_leaves(each)[0].tokens) for each in batches) == len(needed)


def test_a_vocabulary_in_parts_gives_what_it_gives_whole(tiny, monkeypatch):
    words = stimuli_of(*(text.split() for text in TEXTS))
    whole = activations(entry(tiny()), words, ["surprisal"], word_boundary=True)
    monkeypatch.setattr(surprisal, "_COLUMNS", 37)
    parts = activations(entry(tiny()), words, ["surprisal"], word_boundary=True)
    np.testing.assert_allclose(parts["surprisal"], whole["surprisal"], atol=1e-4)
    check_surprisal(save_family("gpt2", "model"))


@pytest.mark.parametrize(
    ("name", "changes"), [("gemma2", {"sliding_window": 4}), ("gpt_neo", {"window_size": 12})]
)
def test_attention_that_depends_on_distance_is_not_shared(name, changes, batches):
    check_surprisal(save_family(name, "model", **changes))
    assert len(batches) == len(set(TEXTS))


@pytest.mark.parametrize("start_token", [False, True])
def test_words_and_their_boundaries_are_the_same_shared_or_alone(tiny, start_token, batches):
    reading = {"word_boundary": True, "start_token": start_token}
    words, model = [text.split() for text in TEXTS], Model.model_validate(entry(tiny()))
    with pretending("cuda"):
        shared = activations(model, stimuli_of(*words), ["surprisal"], device="cuda", **reading)
    assert len(batches) < len(set(TEXTS))
    alone = [activations(model, stimuli_of(each), ["surprisal"], **reading) for each in words[::3]]
    own = np.split(shared["surprisal"], np.cumsum([len(each) for each in words]))[::3]
    for ours, theirs in zip(own, alone, strict=True):
        np.testing.assert_allclose(ours, theirs["surprisal"], atol=1e-4)


@given(st.sets(st.lists(st.integers(0, 2), min_size=1, max_size=6).map(tuple)), st.integers(6, 30))
def test_every_token_of_a_tree_descends_from_its_own_context(texts, size):
    texts = list(texts)
    places = [np.arange(len(text)) for text in texts]
    passes = [Pass(texts[i], 0 * own + i, own, own, own) for i, own in enumerate(places)]
    read = []
    for tree in plant(passes, size):
        assert len(tree.tokens) <= size
        for item, at, rank in zip(tree.items, tree.positions, tree.ranks, strict=True):
            path = [at]
            while tree.parents[path[0]] >= 0:
                path.insert(0, tree.parents[path[0]])
            assert tuple(tree.tokens[each] for each in path) == texts[item][: rank + 1]
            read.append((item, rank))
    assert sorted(read) == [(item, rank) for item, own in enumerate(places) for rank in own]


def save_masked(name):
    whole, tokenizer = save_family(name, "model"), tiny_tokenizer("wordpiece")
    tokenizer.mask_token = "<unk>"
    tokenizer.save_pretrained("model")
    return whole, tokenizer


@pytest.mark.parametrize("name", quick(MASKED, "bert", "albert"))
def test_pseudo_surprisal_hides_each_token_of_the_whole_sentence_in_turn(name):
    whole, tokenizer = save_masked(name)
    words = [text.split() for text in TEXTS[:4]]
    found = activations(entry("./model"), stimuli_of(*words), ["pseudo_surprisal"], lookahead=True)
    expected = []
    for sentence in words:
        encoded, bits = tokenizer(sentence, is_split_into_words=True), np.zeros(len(sentence))
        for place, word in list(enumerate(encoded.word_ids()))[1:-1]:
            ids = torch.tensor([encoded.input_ids])
            ids[0, place] = tokenizer.mask_token_id
            logs = whole(input_ids=ids).logits[0, place].log_softmax(0)
            bits[word] -= logs[encoded.input_ids[place]].item() / math.log(2)
        expected += [*bits]
    np.testing.assert_allclose(found["pseudo_surprisal"][:, 0], expected, atol=1e-3)


def test_pseudo_surprisal_is_the_same_on_a_device():
    save_masked("bert")
    here = activations(entry("./model"), STIMULI, ["pseudo_surprisal"])
    with pretending("cuda"):
        there = activations(entry("./model"), STIMULI, ["pseudo_surprisal"], device="cuda")
    np.testing.assert_allclose(here["pseudo_surprisal"], there["pseudo_surprisal"], atol=1e-4)


@pytest.mark.heavy
@pytest.mark.parametrize("init", [None, "untrained"])
def test_a_masked_model_keeps_the_contract(init):
    save_masked("bert")
    testing.check_model({"use": "hf", "checkpoint": "./model", "init": init})


@pytest.mark.parametrize("saved_as", ["BertModel", "BertForSequenceClassification"])
def test_a_checkpoint_without_the_head_gives_no_pseudo_surprisal(saved_as):
    save_masked("bert")
    config = Path("model/config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"architectures": [saved_as]}))
    model = Model.model_validate(entry("./model"))
    assert "pseudo_surprisal" not in model.outputs()
    with pytest.raises(InputError, match="Only a masked language model"):
        model.select_layers(["pseudo_surprisal"])
