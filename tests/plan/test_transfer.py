"""`train_on`: one fit on a first dataset, tested on a second."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.builders import LENGTH, score, sentences
from support.live import FEW, frame_entry, letters
from support.stories import RATE, write_study

import harness
from harness import InputError
from harness.report.pages.methods import benchmark_methods

TEXTS = list(dict.fromkeys(sentences(500)))
V2 = {"protocol": "blocked-v2", "metric": {"alphas": [10]}, "controls": ["char_count"]}


def dataset(texts, seed, signal=1.0, length=0.0):
    x, noise = letters(texts), np.random.default_rng(seed).normal(size=(len(texts), 2))
    own = signal * (x[:, 0] - x[:, 1]) + length * np.array([len(text) for text in texts])
    return pd.DataFrame({"text": texts, "roi_a": own + noise[:, 0], "roi_b": noise[:, 1]})


def transferred(old, new, train_on="old", **keys):
    tested = {key: value for key, value in frame_entry(new, **V2).items() if key != "folds"}
    entries = [
        frame_entry(old, name="old", **V2),
        tested | {"name": "new", "train_on": train_on} | keys,
    ]
    return harness.score(letters, entries).cells[1]


def test_it_equals_a_fit_by_hand_without_the_shared_text():
    old, new = dataset(TEXTS[:120], 0), dataset([t.upper() for t in TEXTS[100:200]], 1)
    cell = transferred(old, new.assign(roi_a=50 * new.roi_a + 7))

    def left(frame):
        length = frame.text.str.len().to_frame()
        return frame.roi_a - LinearRegression().fit(length, frame.roi_a).predict(length)

    for metric, of in (("r", lambda frame: frame.roi_a), ("partial_r", left)):
        fit = make_pipeline(StandardScaler(), Ridge(10)).fit(letters(old.text[:100]), of(old[:100]))
        row = cell.row("roi_a", "best", metric)
        assert row.score == pytest.approx(
            np.corrcoef(fit.predict(letters(new.text)), of(new))[0, 1], abs=1e-4
        )
        assert 0.5 < row.ci_low < row.score < row.ci_high
    assert "Left out 20 rows of old, whose text occurs here too." in cell.record.notes
    assert "train_on" in cell.record.benchmark.overrides
    text = benchmark_methods(cell.record)
    assert "fitted to 100 sentences of old, and tested on all 100 sentences of new" in text
    assert "left out 20 sentences of old whose text was also tested" in text
    assert "cross-validated" not in text


@pytest.mark.heavy
def test_a_control_with_another_effect_there_gives_no_credit():
    rows = [
        transferred(dataset(TEXTS[:100], s, 0, 0.05), dataset(TEXTS[100:300], s + 50, 0, 0.5)).row(
            "roi_a", "best", "partial_r"
        )
        for s in range(20)
    ]
    assert abs(np.mean([row.score for row in rows])) < 0.04
    assert sum(not row.ci_low < 0 < row.ci_high for row in rows) <= 3


def test_a_shift_in_the_controls_between_datasets_is_no_unique_variance():
    longer = [f"{text} {'z' * 60}" for text in TEXTS[100:200]]
    cell = transferred(dataset(TEXTS[:100], 0, 0, 0.2), dataset(longer, 1, 0, 0.2))
    assert cell.row("roi_a", "best", "r2_controls").score > 0.5
    assert abs(cell.row("roi_a", "best", "unique_r2").score) < 0.05


def test_targets_match_by_name_or_by_a_mapping():
    old, new = dataset(TEXTS[:100], 0), dataset(TEXTS[100:200], 1)
    expected = transferred(old, new).row("roi_a", "best", "r").score
    assert transferred(old, new[["roi_b", "text", "roi_a"]]).row(
        "roi_a", "best", "r"
    ).score == pytest.approx(expected)
    renamed = new.set_axis(["text", "roi_x", "roi_y"], axis=1)
    mapped = transferred(old, renamed, {"benchmark": "old", "targets": {"roi_x": "roi_a"}})
    assert mapped.row("all", "best", "r").score == pytest.approx(expected)
    assert "Left out 1 targets with no partner: roi_y." in mapped.record.notes
    for how, keys, message in [
        ("old", {}, "Pair them"),
        ("odl", {}, "Did you mean 'old'"),
        ("new", {}, "with a fit of its own"),
        ({"benchmark": "old", "targets": {"roi_x": "roi_c"}}, {}, "'roi_c' there"),
        ({"benchmark": "old", "targets": {"all": "all"}}, {"folds": 4}, "Remove `folds`"),
    ]:
        with pytest.raises(InputError, match=message):
            transferred(old, renamed, how, **keys)
    with pytest.raises(InputError, match="Too few are left"):
        transferred(old, old)


@pytest.mark.figures
def test_one_story_predicts_another_in_other_people(run):
    study = write_study("ab", "1234") | {"protocol": "blocked-v2", "controls": []}
    old = study | {"name": "old", "subjects": ["a"], "runs": ["1", "2", "3"], "folds": FEW}
    new = study | {"name": "new", "subjects": ["b"], "runs": ["3", "4"], "train_on": "old"}
    results = run([RATE], [old, new])
    assert score(results, benchmark="new", target="down") > 0.8
    assert abs(score(results, benchmark="new", target="noise")) < 0.2
    assert any("whose text occurs here" in note for note in results.cells[1].record.notes)
    with pytest.raises(InputError, match="the same `tr`, `resample` and `delays`"):
        run([RATE], [old, new | {"delays": [0, 1, 2, 3]}])


def test_the_words_of_a_list_are_shared_text_and_those_of_sentences_are_not():
    def words(texts, seed):
        return dataset(texts, seed).assign(passage=np.arange(len(texts)) // 10)

    listed = [f"word{number}" for number in range(150)]
    cell = transferred(words(listed[:100], 0), words(listed[:69:-1], 1))
    assert "Left out 30 rows of old, whose text occurs here too." in cell.record.notes
    running = " ".join(TEXTS[:40]).split()
    cell = transferred(words(running[:100], 0), words(running[100:200], 1))
    assert not any("whose text" in note for note in cell.record.notes)


def test_a_source_with_missing_trials_gives_the_mean_of_those_that_it_has():
    old = pd.concat(dataset(TEXTS[:60], s).assign(who=s).drop(index=[s]) for s in range(3))
    old = frame_entry(
        old.assign(place=1, passage=old.index), name="old", subject="who", order="place", **V2
    )
    new = {
        "use": "table",
        "data": dataset(TEXTS[100:160], 5),
        "responses": "roi_*",
        "train_on": "old",
    }
    assert score(harness.score(letters, [old, new]), benchmark="table", target="roi_a") > 0.6


def test_every_command_sees_the_joined_task(command):
    dataset(TEXTS[:60], 0).to_csv("a.csv"), dataset(TEXTS[60:90], 1).to_csv("b.csv")
    old = {"name": "old", "use": "table", "path": "a.csv", "responses": "roi_*"}
    new = old | {"name": "new", "path": "b.csv", "train_on": "old"}
    Path("s.yaml").write_text(yaml.safe_dump({"models": [LENGTH], "benchmarks": [old, new]}))
    assert command("run", "s.yaml")[0] == command("stimuli", "s.yaml")[0] == 0
    assert "stale" not in command("run", "s.yaml", "--dry-run")[1]
    assert len(pd.read_csv("stimuli/new.csv")) == 90
