"""Sweeps in the tables and figures."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from support.builders import LENGTH, SMALL, score

import harness
from harness.report.figures.scales import scale_of
from harness.report.figures.sweeps import benchmark_sweep_figures, model_sweep_figures

PLAIN = SMALL | {"controls": []}
WIDTHS = {"name": "r", "use": "random_embedding", "matrix": {"n": [16, 2, 4]}, "width": "{n}"}


def curves(drawn):
    """The heights of the first panel's joined lines."""
    lines = drawn.figure.axes[0].lines
    return [line.get_ydata() for line in lines if line.get_zorder() == 3 and len(line.get_ydata())]


def test_variables_are_columns_and_empty_outside_the_sweep(run):
    run([WIDTHS, LENGTH], [PLAIN])
    for file in ("scores.csv", "leaderboard.csv"):
        table = pd.read_csv(f"out/{file}", dtype=str, keep_default_na=False)
        assert list(table)[-1] == "n"
        found = dict(zip(table["model"], table["n"], strict=True))
        assert found == {"r-n=16": "16", "r-n=2": "2", "r-n=4": "4", "length": ""}


def test_a_benchmarks_variable_gets_a_curve_and_a_column_of_its_own(run):
    results = run([WIDTHS], [PLAIN | {"matrix": {"rank": [9, 12]}, "passages": "{rank}"}])
    assert list(results.scores)[-2:] == ["n", "benchmark.rank"]
    [drawn] = benchmark_sweep_figures(results, results.sweeps[1])
    expected = [
        [score(results, model=model, benchmark=name) for name in results.benchmarks]
        for model in results.models
    ]
    np.testing.assert_allclose(curves(drawn), expected)


def test_curves_rise_with_the_variable_and_leave_a_gap_for_a_missing_seed(run):
    results = run([WIDTHS | {"seeds": [0, 1]}], [PLAIN])
    means = results.leaderboard.sort_values("n")["score"].to_numpy()
    np.testing.assert_allclose(curves(*model_sweep_figures(results, "simulated")), [means])
    next(Path("out/records").glob("r-n-4.1.*.json")).unlink()
    [curve] = curves(*model_sweep_figures(harness.load("out"), "simulated"))
    np.testing.assert_allclose(curve, [means[0], np.nan, means[2]])


def test_trained_and_untrained_share_figures_and_pair_by_context(run, tiny):
    model = {"use": "hf", "checkpoint": tiny(), "layers": [0, 2]}
    model |= {"matrix": {"n": [0, 2]}, "context": {"tokens": "{n}"}, "overflow": "newest"}
    results = run(
        [model | {"name": "a{n}"}, model | {"name": "b{n}", "init": "untrained"}], [PLAIN]
    )
    assert {*map(tuple, results.gain[["trained", "untrained"]].values)} == {
        ("a0", "b0"),
        ("a2", "b2"),
    }
    headline, layers = model_sweep_figures(results, "simulated")
    assert (headline.name, layers.name, len(curves(headline))) == ("sweep-n", "layers-by-n", 2)
    trained, untrained = headline.figure.legends[0].get_lines()
    assert (trained.get_label(), untrained.get_label()) == ("a", "b")
    assert trained.get_color() == untrained.get_color() and untrained.get_linestyle() == "--"
    alone = harness.plots.sweep(results, "simulated", "n", ax=Figure().add_subplot())
    assert [len(line.get_ydata()) for line in alone.lines] == [0, 2, 0, 2]
    ax = Figure().add_subplot()
    harness.plots.sweep_by_layer(results, "simulated", "n", model="b2", ax=ax)
    assert (ax.collections[0].get_array() == layers.figure.axes[1].collections[0].get_array()).all()
    expected = [[score(results, model=m, layer=k) for m in ("a0", "a2")] for k in "02"]
    np.testing.assert_allclose(layers.figure.axes[0].collections[0].get_array(), expected)


@pytest.mark.parametrize(
    ("settings", "places", "logarithmic", "breaks"),
    [
        ([0, 1, 4, 16, 64], [0, 0.25, 0.5, 0.75, 1], True, 1),
        ([0, 10, 20, 40], [0, 1 / 3, 2 / 3, 1], True, 1),
        ([-1, 0, 3], [0, 0.25, 1], False, 0),
        ([1, 2, "all"], [0, 0.5, 1], False, 1),
        (["mean", "last"], [0, 1], False, 0),
    ],
)
def test_scales(settings, places, logarithmic, breaks):
    scale = scale_of(settings)
    np.testing.assert_allclose(list(scale.places.values()), places, atol=1e-12)
    assert (scale.logarithmic, len(scale.breaks)) == (logarithmic, breaks)
