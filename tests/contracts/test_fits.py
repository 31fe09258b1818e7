"""A readout is fitted once, and its fit predicts any rows and can be stored."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.arrays_plugin import Nearest
from support.builders import LENGTH, SMALL, score

from harness import testing
from harness.api import Context, Fit, Metric, Prediction, Readout, Split, Targets

ROWS = np.random.default_rng(0).permutation(60)
INNER = tuple(
    Split(i, np.delete(ROWS[:50], part), ROWS[part])
    for i, part in enumerate(np.split(np.arange(50), 2))
)
SPLIT = Split(0, ROWS[:50], ROWS[50:], INNER)


def data(width):
    random = np.random.default_rng(1)
    x, new = 3 + random.normal(size=(60, width)), random.normal(size=(7, width))
    return x, Targets(x[:, :3] + random.normal(size=(60, 3)), list("abc")), new


def predicted(fit, rows):
    return np.hstack([chunk.values for chunk in fit.predict({"model": rows})])


@pytest.mark.parametrize("width", [5, 90])
@pytest.mark.parametrize("metric", ["ols", "ridge", {"use": "ridge", "search": "leave-one-out"}])
def test_a_fit_predicts_new_rows_as_scikit_learn_does_and_again_once_stored(metric, width):
    x, targets, new = data(width)
    readout = Metric.model_validate(metric)
    fit = readout.fit({"model": x}, targets, SPLIT, Context())
    [chunk] = fit.predict({"model": new})
    oracle = (
        LinearRegression()
        if metric == "ols"
        else make_pipeline(StandardScaler(), Ridge(chunk.alphas))
    )
    expected = oracle.fit(x[SPLIT.train], targets.values[SPLIT.train]).predict(new)
    np.testing.assert_allclose(chunk.values, expected, atol=1e-7)
    np.savez("fit.npz", **fit.arrays())
    restored = readout.restore(dict(np.load("fit.npz", allow_pickle=False)))
    np.testing.assert_allclose(predicted(restored, new), expected, atol=1e-7)


def test_a_readout_that_defines_only_predict_has_a_fit_too():
    x, targets, _ = data(5)
    fit = Nearest().fit({"model": x}, targets, SPLIT, Context())
    known = SPLIT.train[:4]
    np.testing.assert_array_equal(predicted(fit, x[known] + 1e-6), targets.values[known])


def test_a_readout_that_defines_only_fit_keeps_the_contract():
    class Line(Fit):
        def __init__(self, model):
            self.model = model

        def predict(self, bands):
            yield Prediction(slice(None), self.model.predict(bands["model"]))

    class Plain(Readout):
        def fit(self, bands, targets, split, context):
            known = bands["model"][split.train], targets.values[split.train]
            return Line(LinearRegression().fit(*known))

    testing.check_metric(Plain())
    assert Readout.model_validate("ols").use == "ols"


COUNTING = """
from pathlib import Path
import numpy as np
from harness.api import Prediction, Readout, hookimpl

class Counting(Readout):
    def fit(self, x, y):  # A helper of its own, as a plugin for the first release may have.
        with Path("fits").open("a") as file:
            file.write(".")
        return np.linalg.lstsq(x, y)[0]

    def predict(self, bands, targets, split, context):
        x = np.column_stack([bands["model"], np.ones(len(bands["model"]))])
        weights = self.fit(x[split.train], targets.values[split.train])
        yield Prediction(slice(None), x[split.test] @ weights)

@hookimpl
def harness_metrics():
    return {"counting": Counting}
"""


def test_scores_saved_predictions_and_significance_come_from_one_fit(run):
    Path("counting.py").write_text(COUNTING)
    benchmark = SMALL | {"metric": "counting", "layer_choice": "test", "significance": 19}
    results = run([LENGTH | {"save": ["predictions"]}], [benchmark], plugins=["counting.py"])
    assert Path("fits").read_text() == "..."
    saved = xr.load_dataset("out/saved/length.0.simulated/predictions.nc")
    by_fold = [
        xr.corr(own["predicted"], own["observed"], "row") for _, own in saved.groupby("row_fold")
    ]
    assert np.mean(by_fold) == pytest.approx(score(results), abs=1e-5)
    assert results.cells[0].table("significance")["r"].mean() == pytest.approx(
        score(results), abs=1e-5
    )
