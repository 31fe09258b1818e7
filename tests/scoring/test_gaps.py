"""`missing: skip` leaves out single observations, and no other."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from sklearn.linear_model import LinearRegression
from support.builders import LENGTH, response_table, score

from harness import InputError

TABLE = {"use": "table", "path": "t.csv", "responses": "roi_*", "group": "passage", "folds": 3}


@pytest.fixture
def table():
    table = response_table(96)
    table["roi_c"] = table["roi_a"] + table["roi_b"]
    table.loc[[3, 40, 41], "roi_a"] = table.loc[[7, 60], "roi_c"] = np.nan
    table.to_csv("t.csv", index=False)
    return table


def test_each_target_is_fitted_and_scored_on_the_rows_that_it_has(run, table):
    results = run(
        [LENGTH | {"save": ["predictions"]}], [TABLE | {"missing": "skip", "metric": "ols"}]
    )
    saved = xr.load_dataset("out/saved/length.0.table/predictions.nc")
    ids = table["passage"] + "." + table.groupby("passage").cumcount().astype(str)
    folds = saved["row_fold"].sel(row=ids.tolist()).to_numpy()
    x = np.array([[len(text.split()), len(text)] for text in table["text"]])
    for name in ("roi_a", "roi_b", "roi_c"):
        y, found = table[name].to_numpy(), []
        for fold in range(3):
            train, test = (np.isfinite(y) & side for side in (folds != fold, folds == fold))
            predicted = LinearRegression().fit(x[train], y[train]).predict(x[test])
            found.append(np.corrcoef(predicted, y[test])[0, 1])
            kept = saved["predicted"].sel(row=ids[test].tolist(), target=name)
            np.testing.assert_allclose(kept[0], predicted, atol=1e-4)
        assert score(results, target=name) == pytest.approx(np.mean(found), abs=1e-6)
        by_group = results.cells[0].by_group(name, "r")
        assert (by_group.values[-1] * by_group.weights).sum() == pytest.approx(
            np.mean(found), abs=1e-6
        )


def test_by_default_the_target_is_left_out_and_a_complete_one_scores_the_same(run, table):
    dropped, skipped = (run([LENGTH], [TABLE | {"missing": how}]) for how in ("drop", "skip"))
    assert set(dropped.scores["target"]) == {"all", "roi_b"}
    for metric in ("r", "r2"):
        own = {"target": "roi_b", "metric": metric}
        assert score(skipped, **own) == pytest.approx(score(dropped, **own), abs=1e-6)


def test_a_target_that_a_fold_cannot_test_is_left_out_with_a_note(run, table):
    table.loc[4:, "roi_c"] = np.nan
    table.to_csv("t.csv", index=False)
    notes = run([LENGTH], [TABLE | {"missing": "skip"}]).cells[0].record.notes
    assert any(n.startswith("Left out 1 of 3 targets") and n.endswith("roi_c.") for n in notes)
    assert "Left out 3 missing observations of 1 targets, at most 3 of one target's 96." in notes


@pytest.mark.parametrize("change", [{"metric": {"scorers": ["two_vs_two"]}}, {"metric": "cka"}])
def test_what_needs_whole_rows_is_refused_before_any_work(run, table, change):
    with pytest.raises(InputError, match="needs `missing: drop`"):
        run([LENGTH], [TABLE | {"missing": "skip"} | change])
    assert not Path("out/records").exists()
