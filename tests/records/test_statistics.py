"""Intervals, paired tests and ties. bench/calibration.py measures their rates at length."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from support.builders import LENGTH, SMALL, score

import harness
from harness import InputError
from harness.analysis.comparison import Estimate, distinct_pairs
from harness.records.statistics import GroupScores, benjamini_hochberg, half_width, permutation_p

FOLDS = {"count": 5, "inner": 2}


def even(values, inflation=1.0):
    return GroupScores(
        values, np.full(values.shape[-2:], 1 / np.prod(values.shape[-2:])), inflation
    )


@given(count=st.integers(2, 30), seed=st.integers(0, 99), by_subject=st.booleans())
def test_with_one_kind_of_unit_the_interval_is_students(count, seed, by_subject):
    values = np.random.default_rng(seed).normal(size=count)
    low, high = scipy.stats.ttest_1samp(values, 0).confidence_interval()
    shaped = values[:, None] if by_subject else values[None]
    assert half_width(even(shaped)) == pytest.approx((high - low) / 2)


def test_one_subject_and_one_group_give_no_interval_and_equal_scores_no_width():
    assert np.isnan(half_width(even(np.ones((1, 1)))))
    assert half_width(even(np.ones((3, 4)))) == pytest.approx(0)


@pytest.mark.parametrize("spreads", [(1, 0, 1), (0, 1, 1), (1, 1, 1), (0, 0, 1)])
def test_intervals_cover_whether_subjects_or_groups_vary(spreads):
    random = np.random.default_rng(0)
    shapes = (2000, 5, 1), (2000, 1, 8), (2000, 5, 8)
    values = sum(sd * random.normal(size=s) for sd, s in zip(spreads, shapes, strict=True))
    covered = np.abs(values.mean(axis=(1, 2))) <= half_width(even(values))
    assert 0.93 < covered.mean() < 0.995


@pytest.mark.parametrize("subjects", [2, 3])
def test_a_cautious_interval_covers_for_a_few_unlike_subjects(subjects):
    random = np.random.default_rng(0)
    shapes = (4000, subjects, 1), (4000, 1, 10), (4000, subjects, 10)
    values = sum(sd * random.normal(size=s) for sd, s in zip((1, 0.5, 1), shapes, strict=True))
    usual, cautious = (
        (np.abs(values.mean(axis=(1, 2))) <= half_width(replace(even(values), cautious=c))).mean()
        for c in (False, True)
    )
    assert usual < 0.93 < cautious


@pytest.mark.parametrize(
    ("subjects", "headline", "noted"),
    [("aabb", "r", True), ("abcd", "r", False), ("aabb", "partial_r", False)],
)
def test_an_interval_that_is_not_cautious_has_a_note_on_few_subjects(
    run_arrays, subjects, headline, noted
):
    x, y = np.random.default_rng(0).normal(size=(2, 60, 4))
    [cell] = run_arrays(x[None], y, subjects=list(subjects), headline=headline, folds=FOLDS).cells
    assert any("say little of how people differ" in note for note in cell.record.notes) == noted
    assert cell.by_group("all", headline).cautious == (headline == "partial_r")


def test_models_that_differ_by_subject_but_not_on_average_are_tied():
    random = np.random.default_rng(0)
    values = random.normal(size=(400, 6, 1)) + random.normal(size=(400, 6, 10))

    def apart(differences):
        sides = {"a": differences, "b": 0 * differences}
        return bool(distinct_pairs({k: Estimate(v.mean(), even(v)) for k, v in sides.items()}))

    assert (permutation_p(even(values)) <= 0.05).mean() > 0.25  # They do differ in these subjects.
    assert np.mean([apart(each) for each in values]) < 0.06
    assert np.mean([apart(each + 3) for each in values[:50]]) > 0.95


@given(count=st.integers(2, 9), seed=st.integers(0, 99))
def test_the_permutation_test_is_scipys(count, seed):
    values = np.random.default_rng(seed).normal(0.5, size=count)
    expected = scipy.stats.permutation_test([values], np.mean, permutation_type="samples").pvalue
    assert permutation_p(even(values[None])) == pytest.approx(expected)
    assert permutation_p(even(values[:, None], 2), "subjects") == pytest.approx(expected)
    assert permutation_p(even(values[None], 2)) >= expected - 1e-9


def test_sampled_permutations_hold_their_rate_and_find_an_effect():
    values = np.random.default_rng(0).normal(size=(1000, 1, 40))
    assert 0.03 < (permutation_p(even(values), draws=499) <= 0.05).mean() < 0.07
    assert (permutation_p(even(values + 1, 2), draws=499) <= 0.05).mean() > 0.99
    assert permutation_p(even(np.zeros((1, 40)))) == 1


@given(st.lists(st.floats(0, 1), min_size=1, max_size=20))
def test_benjamini_hochberg_is_scipys_and_skips_nan(p):
    adjusted = benjamini_hochberg([np.nan, *p])
    assert np.isnan(adjusted[0])
    np.testing.assert_allclose(adjusted[1:], scipy.stats.false_discovery_control(p), atol=1e-12)


@pytest.fixture
def contest(run_arrays):
    """Two equally good models and a useless one, each with a useless layer 0."""
    random = np.random.default_rng(0)
    cause = random.normal(size=(200, 3))
    y = cause[:, [0, 1, 2, 0, 1]] + random.normal(size=(200, 5))
    models = {name: random.normal(size=(2, 200, 3)) for name in ("good", "twin", "poor")}
    for name in ("good", "twin"):
        models[name][1] += 2 * cause
    return run_arrays(models, y, subjects=list("aaabb"), folds=FOLDS)


def test_group_scores_add_up_to_every_reported_score(contest):
    [cell] = contest.select(model="good")
    for target, detail in cell.record.targets.items():
        evidence = cell.by_group(target, "r")
        expected = [cell.row(target, layer, "r").score for layer in detail.scores]
        np.testing.assert_allclose(
            (evidence.values * evidence.weights).sum((1, 2)), expected, atol=1e-6
        )
    rows = contest.scores
    assert ((rows["ci_low"] < rows["score"]) & (rows["score"] < rows["ci_high"])).all()


def test_models_that_cannot_be_told_apart_are_tied(contest):
    board = contest.leaderboard.set_index("model").loc[["good", "twin", "poor"]]
    assert board[["rank", "rank_worst"]].to_numpy().tolist() == [[1, 2], [1, 2], [3, 3]]
    assert board["tied_with"].tolist() == ["twin", "good", ""]


def test_compare(contest, command):
    row = contest.compare("good", "poor").iloc[0]
    assert row.difference == pytest.approx(
        score(contest, model="good") - score(contest, model="poor")
    )
    assert (row.ci_low > 0.3, row.p < 0.001, row.unit, row.units) == (True, True, "groups", 50)
    assert contest.compare("poor", "good").iloc[0].p == row.p
    assert contest.compare("good", "good").iloc[0].p == 1
    assert contest.compare("good", "poor", layer=0).iloc[0].p > 0.05
    layers = contest.compare("good", "good", layer=1, layer_b=0, target="subject:b", metric="r2")
    assert layers.iloc[0].p < 0.001
    assert "cannot fall below 0.5" in contest.compare("good", "poor", unit="subjects").iloc[0].note
    status, out, _ = command("compare", "out", "good", "poor", "--csv", "c.csv")
    assert (status, f"{row.difference:.3f}" in out) == (0, True)
    assert pd.read_csv("c.csv")["p"][0] == pytest.approx(row.p)
    for arguments, message in [
        (["god"], "Did you mean 'good'?"),
        (["poor", "--layer", "7"], "good has no layer 7, only 0, 1, best."),
        (["poor", "--region", "subject:c"], "no target 'subject:c'"),
        (["poor", "--metric", "r3"], "no metric 'r3'"),
    ]:
        status, _, error = command("compare", "out", "good", *arguments)
        assert (status, message in error) == (2, True)


def test_compare_corrects_across_benchmarks(run):
    benchmarks = [SMALL | {"name": f"b{seed}", "seed": seed} for seed in range(3)]
    table = run([LENGTH, "random_embedding"], benchmarks).compare("length", "random_embedding")
    np.testing.assert_allclose(table["q"], scipy.stats.false_discovery_control(table["p"]))


def test_seeds_are_no_samples_of_the_data(run, tmp_path):
    (tmp_path / "same.py").write_text(
        "from harness import hookimpl\n"
        "from harness_plugins.models.baselines.features import Features\n"
        "class Same(Features):\n"
        "    def is_random(self): return True\n"
        "harness_models = hookimpl(lambda: {'same': Same})\n"
    )
    once = {"name": "once", "use": "same", "features": "position"}
    models = [LENGTH, once, once | {"name": "often", "seeds": list(range(6))}]
    results = run(models, [SMALL], plugins=["same.py"])
    few, many = (
        results.compare("length", b)[["ci_low", "ci_high", "p"]] for b in ("once", "often")
    )
    pd.testing.assert_frame_equal(few, many)


def test_fold_scores_are_tidy_and_average_to_the_score(contest):
    table = pd.read_csv("out/fold_scores.csv", dtype=str).astype({"score": float})
    rows = table.query("model == 'good' and subject == 'a' and layer == 'best'")
    assert rows["fold"].tolist() == list("01234")
    assert set(rows["layer_used"]) == {"1"}
    expected = score(contest, model="good", target="subject:a")
    assert rows["score"].mean() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("method", ["groups", "contiguous"])
def test_block_permutation_finds_planted_voxels_and_holds_its_rate(run_arrays, method):
    random = np.random.default_rng(0)

    def clustered(columns):
        return random.normal(size=(60, columns)).repeat(4, axis=0) + random.normal(
            size=(240, columns)
        )

    x, y = clustered(5), clustered(420)
    y[:, :20] += x[:, :1]
    results = run_arrays(x[None], y, significance=499, folds=FOLDS | {"method": method})
    table = pd.read_csv("out/significance.csv")
    assert (table["q"][:20] <= 0.05).all()
    assert 0.01 < (table["p"][20:] <= 0.05).mean() < 0.07
    np.testing.assert_allclose(table["r"].mean(), score(results), atol=1e-6)
    assert score(results, metric="significant_fraction") == (table["q"] <= 0.05).mean()
    with pytest.raises(InputError, match="shuffled"):
        run_arrays(x[None], y, significance=99, folds={"method": "kfold"})


def test_training_gain_is_trained_minus_the_mean_of_its_own_untrained_seeds(run, tiny):
    trained = {"name": "trained", "use": "hf", "checkpoint": tiny(), "layers": [1, 3]}
    untrained = trained | {"name": "untrained", "init": "untrained", "seeds": [0, 1]}
    others = [
        untrained | {"name": "llama", "checkpoint": tiny("llama"), "seeds": [0]},
        untrained | {"name": "read otherwise", "pooling": "last", "seeds": [0]},
    ]
    run([trained, untrained, *others], [SMALL | {"controls": []}])
    results = harness.load("out")
    assert set(results.gain["untrained"]) == {"untrained"}
    gain = results.gain.set_index(["target", "layer"])["gain"]
    for target, layer in itertools.product(["all", "meaning", "subject:02"], ["1", "3", "best"]):
        where = {"target": target, "layer": layer}
        seeds = [score(results, model="untrained", seed=seed, **where) for seed in (0, 1)]
        expected = score(results, model="trained", **where) - np.mean(seeds)
        assert gain[target, layer] == pytest.approx(expected)
