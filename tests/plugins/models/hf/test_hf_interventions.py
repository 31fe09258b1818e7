"""Units that are silenced or overwritten during the pass, against hooks written by hand."""

import numpy as np
import pytest
import torch
import transformers
from support.builders import activations, sentences, stimuli_of
from support.pretend_device import pretending

from harness import InputError
from harness.api import Stimuli

TEXTS = sentences(3)
WORDS = stimuli_of(*[" ".join(TEXTS[:2]).split()[:9]] * 2)
WORDS = Stimuli(WORDS.documents, {"value": np.random.default_rng(0).normal(size=18).tolist()})
WRITE = {"layers": 1, "units": [2, 5], "write": {"use": "column", "name": "value"}}


def entry(tiny, *changes, family="gpt2"):
    return {"use": "hf", "checkpoint": tiny(family), "intervene": changes}


def by_hand(folder, module, edit, text, layer):
    network = transformers.AutoModel.from_pretrained(folder)
    network.get_submodule(module).register_forward_hook(lambda _, __, states: edit(states.clone()))
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")
    with torch.no_grad():
        return network(**tokens, output_hidden_states=True).hidden_states[layer][0]


@pytest.mark.parametrize(
    ("layer", "module"), [(0, "drop"), (1, "h.0"), ("h.1.mlp.act", "h.1.mlp.act")]
)
def test_silencing(tiny, layer, module):
    model = entry(tiny, {"layers": layer, "units": [1, 4]})
    found = activations(model, stimuli_of(*([t] for t in TEXTS)), [str(layer), "3", "surprisal"])
    for row, text in zip(found["3"], TEXTS, strict=True):
        expected = by_hand(
            tiny(), module, lambda x: x.index_fill_(-1, torch.tensor([1, 4]), 0), text, 3
        )
        np.testing.assert_allclose(row, expected.mean(0), atol=1e-5)
    assert np.flatnonzero(~found[str(layer)].any(axis=0)).tolist() == [1, 4]
    intact = activations(entry(tiny), stimuli_of(*([t] for t in TEXTS)), ["surprisal"])
    assert (found["surprisal"] != intact["surprisal"]).all()


def test_units_are_drawn_by_seed_or_localised_in_the_unchanged_network(tiny):
    def silent(units, seed=0):
        found = activations(
            entry(tiny, {"layers": [1, 2], "units": units}), WORDS, ["1", "2"], seed
        )
        return np.flatnonzero(~np.hstack([found["1"], found["2"]]).any(axis=0)).tolist()

    drawn = {"use": "random_units", "units": 3}
    assert len(silent(drawn)) == 6 and silent(drawn) == silent(drawn) != silent(drawn, 1)
    sets = {"positive": sentences(6), "negative": ["blick dax wug", "toma zib", "lorp nax vim"]}
    reading = {"pooling": "last", "item_tokens": 12}
    a, b = (
        np.hstack(
            [
                *activations(
                    entry(tiny), stimuli_of(*([t] for t in own)), ["1", "2"], **reading
                ).values()
            ]
        )
        for own in sets.values()
    )
    t = (a.mean(0) - b.mean(0)) / np.sqrt(a.var(0, ddof=1) / 6 + b.var(0, ddof=1) / 3)
    assert silent({"use": "localize", "units": 4, **sets}) == sorted(np.argsort(-t)[:4])


@pytest.mark.parametrize(
    "reading",
    [
        {},
        {"context": {"words": 20}},
        {"context": {"tokens": 30}},
        {"context": "document", "overflow": "newest"},
    ],
)
def test_a_feature_reaches_each_words_tokens_in_context_too(tiny, reading):
    """The two documents have the same text and other values, so they may share no pass."""
    found = activations(entry(tiny, WRITE), WORDS, ["1", "3"], pooling="last", **reading)
    values = np.array(WORDS.annotations["value"])
    values = (values - values.mean()) / values.std()
    signs = np.sign(found["1"][0, [2, 5]] * values[0])
    for document, rows in zip(WORDS.documents, (slice(9), slice(9, 18)), strict=True):
        tokenizer = transformers.AutoTokenizer.from_pretrained(tiny())
        spans = tokenizer(document.text, return_offsets_mapping=True)["offset_mapping"]
        owner = np.array([document.text[:end].count(" ") for _, end in spans])

        def write(x, code=torch.tensor(np.outer(values[rows][owner], signs)).float()):  # noqa: B008
            x[..., [2, 5]] = code * x.square().mean(-1, keepdim=True).sqrt()
            return x

        expected = by_hand(tiny(), "h.0", write, document.text, 3)[np.diff(owner, append=99) > 0]
        np.testing.assert_allclose(found["3"][rows], expected, atol=1e-4)


def test_on_a_masked_model_and_a_pretend_gpu(tiny):
    model = entry(tiny, WRITE, {"layers": 2, "units": [0]}, family="bert")
    expected = activations(model, WORDS, ["1", "3"])
    assert abs(np.corrcoef(expected["1"][:, 2], WORDS.annotations["value"])[0, 1]) > 0.95
    with pretending("cuda"):
        found = activations(model, WORDS, ["3"], device="cuda")
    np.testing.assert_allclose(found["3"], expected["3"], atol=1e-5)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layers": 1, "units": [16]}, "from 0 to 15"),
        ({"layers": 1, "units": []}, "from 0 to 15"),
        ({"layers": 9, "units": [1]}, "There is no layer 9"),
        (WRITE | {"layers": "h.0.mlp"}, "layers by number"),
        (WRITE | {"write": "word_count"}, "values that vary"),
    ],
)
def test_mistakes_are_named(tiny, change, message):
    with pytest.raises(InputError, match=message):
        activations(entry(tiny, change), WORDS)
