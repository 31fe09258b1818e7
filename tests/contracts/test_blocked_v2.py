"""`blocked-v2` against a plain loop over scikit-learn, on planted signal and on noise."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.preprocessing import StandardScaler
from support.builders import score

import harness
from harness import InputError
from harness.base import memory
from harness.plan.cells import plan_cells
from harness.report.figures.explanation import overview_figures
from harness.report.figures.layers import layer_figures
from harness.report.figures.targets import part_figures
from harness.suite.loading import load_suite

PLUGIN = """
import numpy as np
from harness.api import *

class Given(Model):
    def layer_names(self):
        return [name for name in np.load("data.npz") if name.isdecimal()]

    def activations(self, request, context):
        return {layer: np.array(request.stimuli.annotations[layer]) for layer in request.layers}

class Drawn(Benchmark):
    def tasks(self, protocol):
        data = dict(np.load("data.npz"))
        y, groups, subjects, regions = (data.pop(k) for k in ("y", "groups", "subjects", "regions"))
        rows = (np.flatnonzero(groups == g) for g in np.unique(groups))
        parts = [[(f"{row:03}", "x") for row in own] for own in rows]
        documents = tuple(Document.from_parts(str(g), own) for g, own in enumerate(parts))
        ids, stimuli = [str(i) for i in range(y.shape[1])], Stimuli(documents, data)
        targets = Targets(y, ids, subjects.tolist(), regions.tolist())
        return [Task(stimuli=stimuli, targets=targets, protocol=protocol, simulated=True)]

harness_models = hookimpl(lambda: {"given": Given})
harness_benchmarks = hookimpl(lambda: {"drawn": Drawn})
"""
ALPHAS = [1.0, 30.0, 1000.0]
V2 = {
    "use": "drawn",
    "protocol": "blocked-v2",
    "folds": {"count": 4, "inner": 3},
    "metric": {"alphas": ALPHAS},
    "controls": ["c1", "c2"],
}
SIZES = [30, 4, 9, 12, 5, 20, 7, 8, 6, 11, 3, 5]


@pytest.fixture
def drawn(run):
    """Writes simulated data in which layer 1 knows a cause, and layer 0 only the controls."""
    Path("drawn.py").write_text(PLUGIN)

    def drawn(subjects=3, sites=4, signal=1.0, noise=1.0, width=6, seed=0, sizes=SIZES):
        random, rows = np.random.default_rng(seed), sum(sizes)
        controls, cause = random.normal(size=(rows, 2)), random.normal(size=(rows, 1))
        shared = controls @ random.normal(size=(2, sites)) + signal * cause
        y = np.tile(shared, subjects) + noise * random.normal(size=(rows, subjects * sites))
        y = (y + random.normal(size=y.shape[1])) * np.tile(np.logspace(0, 2, sites), subjects)
        layers = {
            str(k): known @ random.normal(size=(known.shape[1], width))
            + random.normal(size=(rows, width))
            for k, known in enumerate((controls, np.hstack([controls, cause])))
        }
        data = layers | {"y": y, "c1": controls[:, 0], "c2": controls[:, 1]}
        data["groups"] = np.repeat(np.arange(len(sizes)), sizes)
        data["subjects"] = np.repeat([f"s{s}" for s in range(subjects)], sites)
        data["regions"] = np.tile([f"r{site % 2}" for site in range(sites)], subjects)
        np.savez("data.npz", **data)
        return data

    return drawn


@pytest.fixture
def scored(run):
    return lambda model="given", **changes: run([model], [V2 | changes], plugins=["drawn.py"])


def splits():
    suite = load_suite({"plugins": ["drawn.py"], "models": ["given"], "benchmarks": [V2]})
    with suite.scope.entered():
        return plan_cells(suite)[0].benchmark.tasks[0].splits


def r(a, b):
    return np.array([np.corrcoef(x, y)[0, 1] for x, y in zip(a.T, b.T, strict=True)])


def oracle(x, y, controls, split, subjects=1):
    """Each target's held-out r, the inner folds' mean r, and the r of the group's mean."""
    if controls is not None:
        y = y - LinearRegression().fit(controls[split.train], y[split.train]).predict(controls)
    mean = y.reshape(len(y), subjects, -1).mean(axis=1)
    x = StandardScaler().fit(x[split.train]).transform(x)
    z = StandardScaler().fit(mean[split.train]).transform(mean)

    def predict(alpha, fold):
        return Ridge(alpha).fit(x[fold.train], z[fold.train]).predict(x[fold.test])

    alpha = min(
        ALPHAS, key=lambda a: sum(((predict(a, f) - z[f.test]) ** 2).sum() for f in split.inner)
    )
    inner = sum(len(f.test) * r(predict(alpha, f), z[f.test]).mean() for f in split.inner)
    predicted = predict(alpha, split)
    own = r(np.tile(predicted, subjects), y[split.test])
    return own, inner, r(predicted, mean[split.test]).mean()


@pytest.mark.parametrize(
    ("aligned", "sites", "width", "budget"),
    [(False, 4, 6, None), (True, 4, 6, None), (False, 60, 150, "1MB"), (True, 130, 150, "1MB")],
)
def test_it_equals_a_plain_loop(drawn, scored, aligned, sites, width, budget):
    data = drawn(sites=sites, width=width, noise=2)
    with memory.budget(budget):
        results = scored(aligned=aligned)
    folds, both = splits(), np.column_stack([data["c1"], data["c2"]])
    sizes = [len(split.test) for split in folds]
    assert len(set(sizes)) > 1
    for metric, controls in (("r", None), ("partial_r", both)):
        found = [
            [oracle(data[k], data["y"], controls, s, 3 if aligned else 1) for s in folds]
            for k in "01"
        ]
        for layer, each in zip("01", found, strict=True):
            own, _, group = (
                np.average(part, axis=0, weights=sizes) for part in zip(*each, strict=True)
            )
            where = {"metric": metric, "layer": layer}
            assert score(results, **where) == pytest.approx(own.mean(), abs=1e-6)
            assert score(results, target="subject:s0", **where) == pytest.approx(
                own[:sites].mean(), abs=1e-6
            )
            if aligned:
                assert score(results, target="group-mean", **where) == pytest.approx(
                    group, abs=1e-6
                )
    best = [max(pair, key=lambda one: one[1])[0].mean() for pair in zip(*found, strict=True)]
    [row] = results.leaderboard.itertuples()
    assert (row.metric, row.score) == ("partial_r", pytest.approx(np.average(best, weights=sizes)))
    by_group = results.cells[0].by_group("all", "partial_r")
    assert (by_group.values[-1] * by_group.weights).sum() == pytest.approx(row.score, abs=1e-6)
    assert results.info("drawn").tasks[0].fits_group == aligned
    assert ("group-mean" in set(results.scores["target"])) == aligned


def test_a_model_that_knows_only_the_controls_has_an_r_but_no_partial_r(drawn, scored):
    drawn(subjects=6, sizes=[10] * 40)
    rows = scored(aligned=True).scores.query("target == 'all'").set_index(["layer", "metric"])
    assert rows.loc[("0", "r"), "ci_low"] > 0.2
    assert rows.loc[("0", "partial_r"), "ci_low"] < 0 < rows.loc[("0", "partial_r"), "ci_high"]
    assert rows.loc[("best", "partial_r"), "ci_low"] > 0.3


def test_responses_that_are_just_the_controls_leave_nothing(drawn, scored):
    drawn(signal=0, noise=0)
    assert score(scored(), metric="partial_r") == 0


@pytest.mark.parametrize("protocol", ["blocked-v2", "blocked"])
def test_omega_is_shown_only_for_a_model_that_clearly_predicts_something(run, drawn, protocol):
    drawn(sizes=[10] * 20)
    models = ["given", {"name": "useless", "use": "random_embedding"}]
    results = run(models, [V2 | {"protocol": protocol}], plugins=["drawn.py"])
    omega = results.leaderboard.set_index("model")["omega"]
    assert 0 < omega["given"] < 1 and np.isnan(omega["useless"])
    kept = results.scores.query("target == 'all' and metric == 'omega'")["model"]
    assert ("useless" in set(kept)) == (protocol == "blocked")


def test_a_weak_signal_is_found_where_unique_r2_shows_only_the_cost_of_fitting(drawn, scored):
    drawn(subjects=20, signal=0.4, noise=4, width=60, sizes=[10] * 30)
    old, new = (
        scored(protocol="blocked", metric="ridge"),
        scored(aligned=True, metric={"penalty": "shared"}),
    )
    assert score(old, metric="unique_r2", layer="1") < 0 < new.leaderboard["ci_low"].item()


def test_ties_comparisons_and_bars_are_of_partial_r(run, drawn):
    drawn(subjects=6, signal=0.3, sizes=[10] * 40)
    models = [{"name": k, "use": "given", "layers": [k]} for k in "01"] + ["random_embedding"]
    results = run(models, [V2 | {"aligned": True, "ceiling": 0.9}], plugins=["drawn.py"])
    board = results.leaderboard.set_index("model")
    assert board["tied_with"].to_dict() == {
        "1": "",
        "0": "random_embedding",
        "random_embedding": "0",
    }
    assert results.compare("0", "random_embedding", metric="r")["p"].item() < 0.001
    [row] = results.compare("1", "0").itertuples()
    assert (row.metric, row.p < 0.001, row.ci_low > 0) == ("partial_r", True, True)
    assert row.difference == pytest.approx(board["score"]["1"] - board["score"]["0"])
    # The ceiling is that of r, so it has no place on a scale of partial r.
    assert 'class="ceiling"' not in Path("out/index.html").read_text()


def test_figures_keep_zero_in_view_and_say_when_subjects_are_left_out(drawn, scored):
    drawn(subjects=71, sites=1, sizes=[10] * 8)
    results = scored(aligned=True)
    [layers] = layer_figures(results, "drawn")
    [overview] = overview_figures(results, "given")
    assert all(each.figure.axes[0].get_ylim()[0] <= 0 for each in (layers, overview))
    [parts] = part_figures(results, "drawn")
    assert "70 of the 71 targets" in parts.caption


def test_without_controls_it_is_r(drawn, scored):
    drawn()
    results = scored(controls=[], aligned=True)
    for target in ("all", "group-mean"):
        assert score(results, target=target, metric="partial_r") == score(results, target=target)


def test_a_ladder_gives_what_is_left_after_each_step(drawn, scored):
    drawn()
    ladder = scored(controls={"first": "c1", "second": "c2"})
    one, both = (
        score(scored(controls=c), metric="partial_r", layer="0") for c in (["c1"], ["c1", "c2"])
    )
    steps = [
        score(ladder, metric=f"partial_r_step:{name}", layer="0") for name in ("first", "second")
    ]
    assert steps == pytest.approx([one, both]) and one > both + 0.1


def test_blocked_gains_it_and_points_here_and_any_readout_can_take_it(run, drawn, scored):
    model = {"use": "features", "features": ["word_count", "char_count"]}
    [cell] = run([model], [{"use": "simulated", "passages": 12, "folds": 3}]).cells
    assert cell.record.targets["all"].metric == "r" and cell.row("all", "best", "partial_r")
    assert any("protocol: blocked-v2" in note for note in cell.record.notes)
    data = drawn()
    results, both = scored(metric="ols", aligned=True), np.column_stack([data["c1"], data["c2"]])
    assert results.cells[0].record.targets["group-mean"].chosen == ["1"] * 4
    split = splits()[0]
    y = data["y"] - LinearRegression().fit(both[split.train], data["y"][split.train]).predict(both)
    fit = LinearRegression().fit(
        data["1"][split.train], y.reshape(-1, 3, 4).mean(axis=1)[split.train]
    )
    expected = r(np.tile(fit.predict(data["1"][split.test]), 3), y[split.test])
    np.testing.assert_allclose(
        results.cells[0].arrays("task0/")["scores/partial_r"][1, 0], expected, atol=1e-5
    )


def test_significance_is_of_partial_r(drawn, scored):
    drawn(sizes=[5] * 60)
    for layer, share in (("0", 0), ("1", 1)):
        results = scored({"use": "given", "layers": [layer]}, significance=199, aligned=True)
        assert score(results, metric="significant_fraction") == share
        table = results.cells[0].table("significance")
        assert table["partial_r"].mean() == pytest.approx(
            score(results, metric="partial_r"), abs=1e-5
        )


def test_saved_weights_of_a_group_fit_give_each_subjects_saved_predictions(drawn, scored):
    data = drawn()
    scored({"use": "given", "save": ["predictions", "weights", "alphas"]}, aligned=True)
    predictions, weights, alphas = (
        xr.load_dataset(f"out/saved/given.0.drawn/{k}.nc")
        for k in ("predictions", "weights", "alphas")
    )
    split = splits()[0]
    expected = (
        data["1"][split.test] @ weights["weight"][1, 0].values + weights["intercept"][1, 0].values
    )
    np.testing.assert_allclose(
        predictions["predicted"][1, : len(split.test)], expected, rtol=1e-4, atol=1e-3
    )
    assert len(np.unique(alphas["alpha"][1, 0])) == 1


def test_a_target_that_is_left_out_does_not_shift_the_others(drawn, scored):
    data = drawn()
    whole = scored(aligned=True).cells[0].arrays("task0/")["scores/r"]
    data["y"][0, 0] = np.nan
    np.savez("data.npz", **data)
    rest = scored(aligned=True).cells[0].arrays("task0/")["scores/r"]
    np.testing.assert_allclose(rest[..., 1], whole[..., 2], atol=0.03)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"controls": [{"use": "random_embedding", "width": 100}]}, "but they have 100. Use fewer"),
        ({"aligned": True}, "in 'r1' subject 's2' has 1 and 's0' has 2"),
        (
            {"aligned": True, "metric": "cka", "controls": []},
            "`aligned` is for metrics that predict",
        ),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(drawn, change, message):
    data = drawn()
    np.savez("data.npz", **data | {k: data[k][..., :-1] for k in ("y", "subjects", "regions")})
    suite = {"plugins": ["drawn.py"], "models": ["given"], "benchmarks": [V2 | change]}
    with pytest.raises(InputError, match=message):
        harness.run(suite, out="out", progress=False)
    assert not Path("out").exists()
