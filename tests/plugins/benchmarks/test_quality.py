"""Bits per byte against transformers' own loss, surprisal as a feature, and the quality figure."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from harness_plugins.features.surprisal import Surprisal
from support.builders import LENGTH, SMALL, save_tiny_model, score, sentences

import harness
from harness import InputError
from harness.report.figures.quality import quality_figures

TEXTS = ["Café “naïve” 日本. It ran.", *(" ".join(sentences(2, seed)) for seed in range(1, 6))]
QUALITY = {"use": "perplexity", "corpus": "texts"}


@pytest.fixture
def texts():
    Path("texts").mkdir()
    for index, text in enumerate(TEXTS):
        Path(f"texts/{index}.txt").write_text(text, encoding="utf-8")


def own_loss(folder, text):
    """In bits. Where the tokenizer adds no start token, the first token alone follows one."""
    ids = transformers.AutoTokenizer.from_pretrained(folder)(text).input_ids
    model = transformers.AutoModelForCausalLM.from_pretrained(folder).eval()
    nats = 0.0
    for sequence in [ids] if ids[0] == 2 else [[2, ids[0]], ids]:
        tokens = torch.tensor([sequence])
        nats += model(tokens, labels=tokens).loss.item() * (len(sequence) - 1)
    return nats / np.log(2)


@pytest.mark.usefixtures("texts")
@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_bits_per_byte_are_transformers_own_loss_with_a_ratios_interval(run, family, tmp_path):
    save_tiny_model(family, folder := tmp_path / "long", max_position_embeddings=128)
    results = run([{"use": "hf", "checkpoint": "./long", "item_tokens": 1}], [QUALITY])
    bits = np.array([own_loss(folder, text) for text in TEXTS])
    sizes, words = np.array([(len(text.encode()), len(text.split())) for text in TEXTS]).T
    rate = bits.sum() / sizes.sum()
    assert score(results, metric="bits_per_byte") == pytest.approx(rate, rel=1e-6)
    assert score(results, metric="bits_per_word") == pytest.approx(bits.sum() / words.sum(), 1e-6)
    # Cochran's standard error of a ratio, and Student's t for six documents.
    error = (bits - rate * sizes).std(ddof=1) / np.sqrt(len(TEXTS)) / sizes.mean()
    [row] = results.leaderboard.itertuples()
    assert row.ci_high - row.score == pytest.approx(2.570582 * error, rel=1e-4)


def test_the_lowest_loss_ranks_first_and_other_models_do_not_apply(run, tiny):
    causal = {"name": "gpt2", "use": "hf", "checkpoint": tiny()}
    # Random weights that are large make a model sure and wrong; an untrained one is just unsure.
    wild = causal | {"name": "wild", "init": {"use": "gaussian", "std": 3, "tensors": ["*"]}}
    masked = {"name": "bert", "use": "hf", "checkpoint": tiny("bert")}
    corpus = {"use": "perplexity", "corpus": "simulated", "sentences": 50, "passage": 6}
    results = run([wild, causal, masked, LENGTH], [corpus])
    board = results.leaderboard
    assert board["model"].tolist() == ["gpt2", "wild", "bert", "length"]
    assert board["rank"].tolist()[:2] == [1, 2]
    assert board["status"].tolist()[2:] == ["not_applicable"] * 2
    # Documents of 20, 20 and 10 sentences.
    assert results.info("perplexity").tasks[0].groups == 4 + 4 + 2


@pytest.mark.usefixtures("texts")
@pytest.mark.parametrize(
    ("benchmark", "message"),
    [
        (QUALITY | {"folds": 3}, "Remove `folds`"),
        (SMALL | {"metric": "bits_per_byte"}, "`perplexity` benchmark alone"),
    ],
)
def test_what_would_give_no_bits_per_byte_is_refused(run, benchmark, message):
    with pytest.raises(InputError, match=message):
        run([LENGTH], [benchmark])


def test_surprisal_is_the_same_as_a_feature_and_as_a_layer(run, tiny):
    feature = {"use": "surprisal", "checkpoint": tiny()}
    models = [
        {"name": "layer", "use": "hf", "checkpoint": tiny(), "layers": ["surprisal"]},
        {"name": "feature", "use": "features", "features": [feature]},
    ]
    controls = {"a": feature, "b": {"model": "layer", "layer": "surprisal"}}
    results = run(models, [SMALL | {"name": k, "controls": [c]} for k, c in controls.items()])
    rows = results.scores.query("target == 'all' and layer == 'best'")
    found = rows[rows["metric"].isin(["r", "r_controls"])]["score"]
    assert len(found) == 8
    np.testing.assert_allclose(found, found.iloc[0], atol=1e-4)
    assert (
        found.iloc[0] > 0.1
    )  # Longer sentences hold more surprise, and one region follows length.


def test_a_machines_last_digits_do_not_split_a_benchmark(run, tiny, monkeypatch):
    benchmark = SMALL | {"controls": [{"use": "surprisal", "checkpoint": tiny()}]}
    run([LENGTH], [benchmark], out="a")
    values = Surprisal.values
    monkeypatch.setattr(Surprisal, "values", lambda *each: values(*each) * (1 + 1e-6))
    run([LENGTH], [benchmark], out="b")
    assert harness.load("a", "b").benchmarks == ["simulated"]
    other = SMALL | {"controls": [{"use": "surprisal", "checkpoint": tiny("llama")}]}
    run([LENGTH], [other], out="c")
    assert len(harness.load("a", "c").benchmarks) == 2


def test_a_masked_model_gives_no_surprisal(run, tiny):
    with pytest.raises(InputError, match="no causal language model"):
        run([LENGTH], [SMALL | {"controls": [{"use": "surprisal", "checkpoint": tiny("bert")}]}])
    with pytest.raises(InputError, match="Only a causal"):
        run([{"use": "hf", "checkpoint": tiny("bert"), "layers": ["surprisal"]}], [SMALL])


def test_the_figure_sets_each_score_against_bits_and_parameters(run, tiny):
    models = [
        {"name": name, "use": "hf", "checkpoint": tiny(name), "layers": [1]}
        for name in ("gpt2", "llama", "bert")
    ]
    models.append(models[0] | {"name": "untrained", "init": "untrained"})
    corpus = {"use": "perplexity", "corpus": "simulated", "sentences": 12, "passage": 3}
    results = run([*models, LENGTH], [SMALL | {"controls": []}, corpus])
    table = pd.read_csv("out/quality.csv").set_index("model")
    assert set(table.index) == {"gpt2", "llama", "bert", "untrained"}
    llama = transformers.AutoModelForCausalLM.from_pretrained(tiny("llama"))
    assert table["parameters"]["llama"] == llama.num_parameters()

    [drawn] = quality_figures(results, "simulated")
    bits, sizes = (
        {(*line.get_xydata()[0], line.get_mfc() == "white") for line in axes.lines}
        for axes in drawn.figure.axes
    )
    r = {name: round(score(results, model=name), 12) for name in table.index}
    assert {(x, round(y, 12), hollow) for x, y, hollow in bits} == {
        (score(results, model=name, metric="bits_per_byte"), r[name], name == "untrained")
        for name in ("gpt2", "llama", "untrained")
    }
    assert {(x, round(y, 12)) for x, y, _ in sizes} == {
        (table["parameters"][name], r[name]) for name in r
    }
    assert list(quality_figures(results, "perplexity")) == []
