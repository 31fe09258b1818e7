"""The fair test of tuning: the benchmark's own readout on tuned layers, and controls for heads."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness_plugins.models.tuning import training
from harness_plugins.models.tuning.convergence import reachable_loss
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from support.builders import response_table, score
from support.planted_tuning import planted_suite
from support.stories import FEW, tasks_of, write_study

from harness import InputError
from harness.api import cache_dir

QUICK = {"use": "tuned", "head_epochs": 1, "full_epochs": 2, "learning_rate": 1e-2}
READOUT = QUICK | {"score_by": "readout"}
TABLE = {"use": "table", "path": "t.csv", "responses": ["roi_*"], "protocol": "blocked-v2"}
TABLE |= {"folds": {"method": "contiguous", "count": 2, "inner": 2}, "controls": ["char_count"]}


@pytest.fixture
def table():
    frame = response_table().drop_duplicates("text").reset_index(drop=True)
    frame.to_csv("t.csv", index=False)
    return frame


@pytest.fixture
def taught(monkeypatch):
    """Gets the rows and the responses of each head that is trained."""
    seen, start = [], training.Trainer.__init__

    def watched(self, encoder, weights, lessons, *rest):
        seen.extend((lesson.rows[0], lesson.responses()) for lesson in lessons)
        start(self, encoder, weights, lessons, *rest)

    monkeypatch.setattr(training.Trainer, "__init__", watched)
    return seen


def notes_of(results):
    return {cell.model: " ".join(cell.record.notes) for cell in results.cells}


@pytest.mark.parametrize("family", ["gpt2", "bert"])
def test_an_encoder_that_stays_frozen_gets_every_score_of_hf(run, tiny, family):
    study = write_study(scans=30) | {"protocol": "blocked-v2", "aligned": True, "folds": FEW}
    shared = {"checkpoint": tiny(family), "layers": [0, 3], "pooling": "last"}
    results = run([{"use": "hf", **shared}, READOUT | shared | {"full_epochs": 0}], [study])
    ours, theirs = (results.scores[results.scores["model"] == name] for name in ("tuned", "hf"))
    columns = ["target", "layer", "metric", "score", "ci_low", "ci_high"]
    assert ours[columns].reset_index(drop=True).equals(theirs[columns].reset_index(drop=True))
    assert {"partial_r", "unique_r2"} <= set(ours["metric"]) and "group-mean" in set(ours["target"])
    assert "inner folds included" not in notes_of(results)["tuned"]


def test_each_fold_is_scored_as_hf_scores_that_folds_export(run, tiny, table):
    model = READOUT | {"checkpoint": tiny(), "layers": [3], "export": "saved"}
    results = run([model | {"keep_weights": False}], [TABLE])
    assert "inner folds included" in notes_of(results)["tuned"]
    exports = [
        {"name": folder.name, "use": "hf", "checkpoint": f"./{folder}", "layers": [3]}
        for folder in sorted(Path("saved").glob("*/fold-*"))
    ]
    ours, *theirs = (
        cell.arrays("task0/")["scores/partial_r"][0]
        for cell in (*results.cells, *run(exports, [TABLE], out="exports").cells)
    )
    for fold in (0, 1):
        assert ours[fold] == pytest.approx(theirs[fold][fold], abs=1e-5)
        assert ours[fold] != pytest.approx(theirs[1 - fold][fold], abs=1e-3)


@pytest.mark.parametrize("score_by", ["head", "readout"])
def test_heads_learn_what_the_controls_leave_of_the_training_rows(
    run, tiny, table, taught, score_by
):
    model = QUICK | {"checkpoint": tiny(), "head_controls": True, "score_by": score_by}
    run([model], [TABLE])
    [task] = tasks_of(TABLE)
    x, y = table.text.str.len().to_numpy()[:, None], table[["roi_a", "roi_b"]].to_numpy()
    for (rows, responses), split in zip(taught, task.splits, strict=True):
        fit = LinearRegression().fit(x[split.train], y[split.train])
        assert rows.tolist() == split.train.tolist()
        assert responses == pytest.approx(y[rows] - fit.predict(x[rows]), abs=1e-5)


def test_held_out_responses_reach_no_weight_through_the_controls(run, tiny, table):
    model = READOUT | {"checkpoint": tiny(), "head_controls": True, "export": "saved"}

    def weights():
        shutil.rmtree(cache_dir(), ignore_errors=True)
        run([model], [TABLE])
        return [file.read_bytes() for file in sorted(Path("saved").rglob("model.safetensors"))]

    before = weights()
    table.loc[tasks_of(TABLE)[0].splits[0].test, ["roi_a", "roi_b"]] *= -1
    table.to_csv("t.csv", index=False)
    assert [old == new for old, new in zip(before, weights(), strict=True)] == [True, False]


def test_a_head_with_the_controls_has_their_share_in_r_and_none_in_partial_r(run, tiny):
    frame = response_table(240).drop_duplicates("text")
    length = frame.text.str.len().to_numpy()[:, None]
    noise = np.random.default_rng(1).normal(size=(len(frame), 12))
    values = pd.DataFrame(length / length.std() + noise / 3).add_prefix("roi_")
    values.assign(text=frame.text.to_numpy()).to_csv("t.csv", index=False)
    model = QUICK | {"checkpoint": tiny("bert"), "full_epochs": 0}
    results = run([model | {"name": "alone"}, model | {"head_controls": True}], [TABLE])
    assert score(results, model="tuned") > 0.9 > 0.5 > score(results, model="alone")
    assert score(results, model="tuned", metric="partial_r") == pytest.approx(0, abs=0.05)
    notes = notes_of(results)
    assert "given the controls" in notes["tuned"] and "with the controls in" in notes["alone"]


def test_a_head_that_has_not_converged_is_noted(run, tiny):
    suite = planted_suite(tiny("bert"), "frozen-features", 0)
    head = QUICK | {"checkpoint": tiny("bert"), "head_input": "mean", "full_epochs": 0}
    models = [
        head | {"name": "short", "head_epochs": 10, "learning_rate": 5e-5},
        head | {"name": "long", "head_epochs": 40, "learning_rate": 3e-2},
    ]
    notes = notes_of(run(models, [suite["benchmarks"][0] | {"folds": 2}]))
    assert "have not converged" in notes["short"] and "In some folds" not in notes["long"]


@given(st.integers(5, 40), st.integers(1, 50), st.sampled_from([0, 0.3, 3]), st.integers(0, 99))
def test_the_reachable_loss_is_ridges_by_the_hat_matrix(count, width, signal, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, width)) + 1
    y = signal * x @ random.normal(size=(width, 2)) + random.normal(size=(count, 2))
    found = reachable_loss(x * random.uniform(0.1, 10, width), y, np.arange(count))
    x /= np.sqrt((x**2).mean(axis=0))
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    penalties = count / 9 * 2.0 ** np.arange(30)
    maps = [np.linalg.solve(x.T @ x + each * np.eye(width), x.T) for each in penalties]
    errors = [((y - x @ each @ y) ** 2).sum() for each in maps]
    least = errors[0] + penalties[0] * ((maps[0] @ y) ** 2).sum()
    free = np.array([1 - (1 + np.trace(x @ each)) / count for each in maps])
    assert found == pytest.approx(max(least, min(errors / free**2)) / y.size, rel=1e-5)


@pytest.mark.parametrize(
    ("options", "controls", "message"),
    [
        ({"stages": [{"subjects": "each"}]}, [], "reads one encoder in each fold"),
        ({"layers": [9]}, [], "layer '?9"),
        (
            {"head_controls": True},
            [{"use": "random_embedding", "width": 30}],
            "columns of controls",
        ),
    ],
)
def test_what_cannot_be_scored_is_refused_before_any_training(
    run, tiny, taught, options, controls, message
):
    study = write_study(scans=24) | {"controls": controls, "folds": FEW}
    with pytest.raises(InputError, match=message):
        run([READOUT | {"checkpoint": tiny()} | options], [study])
    assert not taught


@pytest.mark.heavy
@pytest.mark.parametrize("kind", ["new-features", "frozen-features"])
def test_tuning_gains_on_hf_only_where_new_features_are_needed(run, tiny, kind):
    [gain] = run(**planted_suite(tiny("bert"), kind, 0)).compare("tuned", "untuned").itertuples()
    assert gain.metric == "partial_r"
    if kind == "new-features":
        assert gain.ci_low > 0.05 and gain.p < 0.01
    else:
        assert gain.score_b > 0.5 and gain.ci_low < 0 and gain.difference < 0.01
