"""Arrays out (`save`, `harness.activations`, `harness stimuli`) and in again (`precomputed`)."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.builders import ARRAYS_PLUGIN, LENGTH, SMALL, response_table, score
from support.stories import FEW, write_study

import harness
from harness import InputError

PLAIN = SMALL | {"controls": []}
RANDOM = {"name": "random", "use": "random_embedding", "width": 6}
EVERYTHING = ["activations", "predictions", "alphas", "weights"]


def saved(kind, cell="random.0.simulated"):
    return xr.load_dataset(f"out/saved/{cell}/{kind}.nc")


def scores_of(results, model):
    rows = results.scores[results.scores["model"] == model]
    return rows.set_index(["target", "layer", "metric"])[["score", "ci_low", "ci_high"]]


@pytest.mark.parametrize("form", ["nc", "npz", "h5"])
@pytest.mark.parametrize("story", [False, True])
def test_saved_shuffled_and_read_back_gives_the_same_scores(run, tiny, form, story):
    benchmark = write_study() | {"folds": FEW, "name": "b"} if story else SMALL | {"name": "b"}
    first = run([{"use": "hf", "checkpoint": tiny()}], [benchmark], save=["activations"])
    data = saved("activations", "hf.0.b")
    data = data.isel(id=np.random.default_rng(0).permutation(data.sizes["id"]))
    arrays = {"id": data["id"].to_numpy().astype(str)} | {k: v.to_numpy() for k, v in data.items()}
    if form == "nc":
        data.to_netcdf("mine.nc")
    elif form == "npz":
        np.savez("mine.npz", **arrays)
    else:
        with h5py.File("mine.h5", "w") as file:
            file.update(arrays | {"id": np.char.encode(arrays["id"])})
    second = run([{"use": "precomputed", "path": f"mine.{form}"}], [benchmark], out="again")
    expected, found = scores_of(first, "hf"), scores_of(second, "precomputed")
    assert len(found.index.unique("layer")) == 5
    pd.testing.assert_frame_equal(found, expected, atol=1e-6, rtol=0)


def test_saved_fits_are_those_of_scikit_learn_and_give_the_score(run):
    results = run([RANDOM], [PLAIN], save=EVERYTHING)
    x, predictions = saved("activations")["0"], saved("predictions")
    alphas, weights = saved("alphas")["alpha"].sel(layer="0"), saved("weights").sel(layer="0")
    assert predictions.attrs["data"] == "simulated"
    x, y = x.sel(id=predictions["row"]).to_numpy(), predictions["observed"].to_numpy()
    predicted, r = predictions["predicted"].sel(layer="0").to_numpy(), []
    for fold in range(3):
        test = predictions["row_fold"].to_numpy() == fold
        oracle = make_pipeline(StandardScaler(), Ridge(alphas[fold].to_numpy()))
        expected = oracle.fit(x[~test].astype(float), y[~test]).predict(x[test])
        np.testing.assert_allclose(predicted[test], expected, atol=1e-4)
        own = weights.isel(fold=fold)
        linear = x[test] @ own["weight"].to_numpy() + own["intercept"].to_numpy()
        np.testing.assert_allclose(linear, expected, atol=1e-4)
        r += [np.corrcoef(p, o)[0, 1] for p, o in zip(expected.T, y[test].T, strict=True)]
    assert np.mean(r) == pytest.approx(score(results), abs=1e-5)


def test_saving_later_changes_no_score_and_stale_files_go(run, suite_file, command):
    before = run([RANDOM], [PLAIN]).scores
    assert not Path("out/saved").exists()
    pd.testing.assert_frame_equal(run([RANDOM], [PLAIN], save=["alphas"]).scores, before)
    path = Path("out/saved/random.0.simulated/alphas.nc")
    path.write_bytes(path.read_bytes()[:100])
    run([RANDOM], [PLAIN], save=["alphas"])
    assert saved("alphas")["alpha"].shape == (1, 3, 120)
    suite = suite_file([RANDOM], [PLAIN], save=["alphas"])
    assert "1 done already" in command("run", suite, "--out", "out")[2]
    run([RANDOM | {"width": 7}], [PLAIN])
    assert not path.exists()


def test_a_model_with_its_own_head_saves_its_predictions_and_says_what_it_lacks(run):
    results = run(["memoriser"], [PLAIN], save=EVERYTHING, plugins=[ARRAYS_PLUGIN])
    files = {path.name for path in Path("out/saved/memoriser.0.simulated").glob("*.nc")}
    assert files == {"predictions.nc"}
    assert any("alphas" in note for note in results.cells[0].record.notes)


def test_activations_in_python_are_the_saved_ones(run, tiny):
    model = {"use": "hf", "checkpoint": tiny(), "layers": [1, "h.0.mlp.c_fc"]}
    run([model], [PLAIN], save=["activations"])
    found = harness.activations(model, PLAIN)
    assert {name: v.shape for name, v in found.items()} == {"1": (48, 16), "h.0.mlp.c_fc": (48, 64)}
    xr.testing.assert_equal(found, saved("activations", "hf.0.simulated"))
    lengths = harness.activations(LENGTH, PLAIN)
    assert lengths["0"][:, 0].values.tolist() == [len(t.split()) for t in lengths["text"].values]


def test_stimuli_are_written_before_the_arrays_exist(suite_file, command):
    table = response_table()
    table.loc[0, "text"] = "=1+1 is two"
    table.to_csv("t.csv", index=False)
    benchmark = {"use": "table", "path": "t.csv", "responses": "roi_*", "group": "passage"}
    suite = suite_file([{"use": "precomputed", "path": "later.npz"}], [benchmark])
    status, out, _ = command("stimuli", suite)
    assert status == 0 and "exact text" in out
    items, folds = (pd.read_csv(f"stimuli/table{part}.csv", dtype=str) for part in ("", ".folds"))
    assert items["text"].tolist() == ["'=1+1 is two", *table["text"][1:]]
    assert ((folds.filter(like="fold") == "test").sum(axis=1) == 1).all()
    [task] = json.loads(Path("stimuli/table.json").read_text())["tasks"]
    assert task["documents"][0]["text"].startswith("=1+1")
    np.savez("later.npz", id=items["id"].to_numpy(str), a=table[["roi_a"]].to_numpy())
    assert score(harness.run(suite, progress=False), target="roi_a") == pytest.approx(1)


IDS = np.array([f"p{p}.{s}" for p in range(12) for s in range(4)])
VALUES = np.random.default_rng(0).normal(size=(48, 3))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": VALUES}, "never taken by position"),
        ({"id": IDS[1:], "a": VALUES[1:]}, "lacks 1 of the 48 items: p0.0"),
        ({"id": np.r_[IDS[:-1], IDS[:1]], "a": VALUES}, "repeats ids: p0.0"),
        ({"id": IDS, "a": VALUES.T}, "rows by units"),
        ({"id": IDS.astype(object), "a": VALUES}, "pickle"),
        ({"id": IDS, "a": np.where(VALUES[5, 1] == VALUES, np.nan, VALUES)}, "NaN .* p1.1"),
        ({"id": IDS, "a": VALUES, "text": IDS}, "has the text 'p0.0'"),
        ({"time": np.arange(48.0), "a": VALUES}, "document"),
    ],
)
def test_bad_arrays_are_refused_before_scoring(run, arrays, message):
    np.savez("mine.npz", **arrays)
    with pytest.raises(InputError, match=message):
        run([{"use": "precomputed", "path": "mine.npz"}], [PLAIN])
    assert not Path("out/records").exists()


def test_the_dry_run_estimates_the_cache_and_a_full_disk_is_refused(
    run, suite_file, command, monkeypatch
):
    wide = RANDOM | {"width": 5000}
    assert "about 960.0 KB" in command("run", suite_file([wide], [PLAIN]), "--dry-run")[1]
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=900_000))
    with pytest.raises(InputError, match=r"needs 960.0 KB .* 900.0 KB free"):
        run([wide], [PLAIN])
    uncached = run([wide], [PLAIN], cache=False)
    assert not list(Path("harness_cache_dir").rglob("*.npy"))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    pd.testing.assert_frame_equal(run([wide], [PLAIN], out="cached").scores, uncached.scores)
    stored = sum(file.stat().st_size for file in Path("harness_cache_dir").rglob("*.npy"))
    assert stored == pytest.approx(960_000, rel=0.01)
