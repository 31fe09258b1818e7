"""Comparisons by voxel and by example: their arithmetic, their error rates, and their files."""

import shutil
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from support.builders import ARRAYS_PLUGIN, LENGTH, SMALL, response_table, score
from support.stories import RATE, bold, story, tasks_of, write_study

import harness
from harness import InputError
from harness.analysis.changes.examples import Examples, prevalence
from harness.analysis.changes.voxels import colour_limit, difference_curves, fold_test, paper_test
from harness.records.statistics import benjamini_hochberg
from harness.report.changes import maps
from harness.report.changes.figures import change_figures
from harness.scoring.examples import example_arrays

PLAIN = {"controls": [], "folds": {"count": 4, "inner": 2}}


def test_the_worked_correction():
    adjusted = benjamini_hochberg([0.001, 0.0039, 0.019, 0.03, 0.5])
    assert adjusted == pytest.approx([0.005, 0.00975, 0.03167, 0.0375, 0.5], abs=5e-6)
    assert (adjusted <= 0.01).tolist() == [True, True, False, False, False]


def test_the_worked_curve():
    a, b = np.array([[[0.9, 0.5, 0.6]]]), np.array([[[0.7, 0.8, 0.6]]])
    [curve] = difference_curves(a, b, other_folds=False)
    assert curve == pytest.approx([0.2, -0.05, -0.0333], abs=5e-5)


def test_sorting_on_other_folds_does_not_favour_the_noisier_model():
    a, b = np.random.default_rng(0).normal(size=(2, 1, 4, 20_000))
    a, b = 0.5 + 0.02 * a, 0.5 + 0.01 * b
    paper, other = (difference_curves(a, b, other_folds=x)[:, 99].mean() for x in (False, True))
    assert paper == pytest.approx(0.058, abs=0.003)
    assert other == pytest.approx(0, abs=0.003)


def test_the_colour_limit_is_the_95th_percentile_of_the_size():
    assert colour_limit(-np.arange(11.0)) == 9.5


def test_the_tests_agree_with_scipy():
    a, b = np.random.default_rng(0).normal(size=(2, 3, 4, 50))
    every = stats.ttest_rel(a.reshape(12, 50), b.reshape(12, 50))
    assert paper_test(a, b) == pytest.approx(every.pvalue)
    t = stats.ttest_rel(a.mean(axis=0), b.mean(axis=0)).statistic
    assert fold_test(a, b) == pytest.approx(2 * stats.t.sf(np.abs(t) / np.sqrt(3), 3))
    assert np.isnan(paper_test(a[:2], b[:2])).all()
    assert np.isnan(fold_test(a[:, :2], b[:, :2])).all()


@given(st.integers(0, 99), st.integers(1, 3), st.integers(3, 6))
def test_neither_the_order_of_the_models_nor_copies_of_seeds_change_p(seed, seeds, folds):
    a, b = np.random.default_rng(seed).normal(size=(2, seeds, folds, 7))
    assert fold_test(np.tile(a, (5, 1, 1)), b) == pytest.approx(fold_test(b, a))
    assert (fold_test(a, a) == 1).all()


def test_folds_that_agree_to_one_step_of_an_accuracy_are_no_evidence():
    b = 0.5 + np.random.default_rng(0).integers(100, size=(1, 4, 50)) / 1000
    assert fold_test(b + 0.001, b).min() > 0.05
    assert fold_test(b + 0.3, b).max() < 1e-6


def test_seeds_that_share_their_folds_fool_only_the_papers_test():
    random = np.random.default_rng(0)
    a = random.normal(size=(1, 4, 2000)) + random.normal(size=(25, 4, 2000))
    assert (benjamini_hochberg(paper_test(a, 0 * a)) <= 0.01).mean() > 0.35
    assert not (benjamini_hochberg(fold_test(a, 0 * a)) <= 0.01).any()


@pytest.mark.parametrize("folds", [4, 8])
def test_the_voxel_test_holds_its_rate_on_noise_under_cross_validation(run_arrays, folds):
    random = np.random.default_rng(0)
    features = {name: random.normal(size=(1, 160, 6)) for name in "ab"}
    plan = {"count": folds, "inner": 2}
    results = run_arrays(features, random.normal(size=(160, 3000)), folds=plan, controls=[])
    voxels = results.changes("a", "b").voxels
    assert 0.02 < (voxels["p"] < 0.05).mean() < 0.06
    assert (voxels["p"] < 0.01).mean() < 0.014
    assert not voxels["significant"].any()
    a, b = (cell.arrays("task0/scores/")["r"][0] for cell in results.cells)
    assert (stats.ttest_rel(a, b).pvalue < 0.05).mean() > 0.12


def test_planted_voxels_are_found_at_the_best_layer_and_add_up_to_the_headline(run_arrays):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(3, 320, 2)), random.normal(size=(320, 40))
    y[:, :5] += 4 * x[1, :, :1]
    plan, subjects = {"count": 8, "inner": 2}, ["p"] * 20 + ["q"] * 20
    results = run_arrays({"a": x[:2], "b": x[2:]}, y, folds=plan, subjects=subjects, controls=[])
    changes = results.changes("a", "b", meg=["Q"])
    assert changes.voxels.query("significant")["voxel"].tolist() == [f"v{i}" for i in range(5)]
    counts = changes.participants[["participant", "a_better", "b_better", "meg"]]
    assert counts.to_numpy().tolist() == [["p", 5, 0, False], ["q", 0, 0, True]]
    own = changes.voxels.query("participant == 'p'")
    assert own["q"].to_numpy() == pytest.approx(stats.false_discovery_control(own["p"]))
    for metric, layer in (("r", "best"), ("r2", "best"), ("r", "0")):
        table = results.changes("a", "b", metric=metric, layer=layer, layer_b="best").participants
        expected = score(results, model="a", metric=metric, layer=layer)
        assert table["score_a"].mean() == pytest.approx(expected, abs=1e-6)
    assert changes.curves.query("participant == 'p' and k == 5")["difference"].item() > 0.8
    assert results.changes("a", "b", layer=0).examples.empty
    with pytest.warns(UserWarning, match="counts seeds and folds as independent"):
        assert results.changes("a", "b", test="paper").voxels["p"].isna().all()


def test_an_examples_change_is_that_of_its_distance_over_the_chosen_regions(run):
    random, table = np.random.default_rng(1), response_table(64)
    table = table.assign(roi_c=random.normal(size=64), odd=np.arange(64) % 2)
    table = table.assign(one=random.normal(size=64), two=random.normal(size=64))
    table.to_csv("data.csv", index=False)
    models = [
        {"name": name, "use": "features", "features": [{"use": "column", "name": name}]}
        for name in ("one", "two")
    ]
    entry = {"use": "table", "path": "data.csv", "text": "text", "group": "passage", **PLAIN}
    entry |= {"responses": "roi_*", "metric": "nearest", "examples": {"features": ["odd"]}}
    results = run(models, [entry], plugins=[ARRAYS_PLUGIN])
    changes = results.changes("one", "two", regions=["ROI_[ac]"], threshold=0.5)

    y = table[["roi_a", "roi_c"]].to_numpy()
    own = results.cells[0].arrays("task0/")
    [task] = tasks_of(entry | {"metric": "ridge"})
    fold = pd.Series(own["row_folds"], own["rows"])[list(task.rows)].to_numpy()
    distances = []
    for x in table[["one", "two"]].to_numpy().T:
        nearest = (np.abs(x[:, None] - x) + 1e9 * (fold[:, None] == fold)).argmin(axis=1)
        distances.append(np.linalg.norm((y - y[nearest]) / y.std(axis=0), axis=1))
    expected = distances[0] / distances[1] - 1
    found = changes.examples.set_index("example").loc[list(task.rows)]
    assert found["change"].to_numpy() == pytest.approx(expected, abs=1e-5)
    changed = np.abs(expected) >= 0.5
    shares = [table["odd"][changed].mean(), table["odd"][~changed].mean()]
    assert changes.prevalence["prevalence"].tolist() == pytest.approx(shares)
    assert changes.examples["change"].abs().is_monotonic_decreasing
    assert "text" not in found and "row_texts" not in own


def test_the_bootstrap_gives_the_standard_error_and_blocks_widen_it_for_overlapping_windows():
    values = np.repeat(np.random.default_rng(0).normal(size=80), 10)
    table = pd.DataFrame({"fold": 0, "items": 2, "changed": np.arange(800) < 200})
    examples = Examples(table, pd.DataFrame({"f": 2 * values}), ())
    for block, count in ((1, 200), (10, 20)):
        row = prevalence(examples, block).iloc[0]
        assert (row["set"], row["examples"], row["blocks"]) == ("changed", 200, count)
        assert row["prevalence"] == pytest.approx(values[:200].mean())
        assert row["bootstrap_sd"] == pytest.approx(values[:200].std() / count**0.5, rel=0.08)


def test_a_scan_has_the_words_that_began_in_the_ten_seconds_before_it():
    wanted = {"features": ["char_count"], "text": True}
    [task] = tasks_of(write_study("a") | {"folds": 3, "examples": wanted})
    arrays, rows = example_arrays(task), [row for fold in task.folds for row in fold.test]
    for run, scan in ((1, 0), (2, 2), (2, 40), (3, 79)):
        words = pd.read_csv(f"words_{run}.csv").query(f"{2 * scan - 10.1} <= onset < {2 * scan}")
        row = rows.index(f"{run}:scan{scan}")
        assert arrays["row_texts"][row] == " ".join(words["word"])
        assert arrays["row_items"][row] == len(words)
        assert arrays["row_features"][row, 0] == words["word"].str.len().sum()


def test_columns_and_classes_are_named_and_other_examples_are_scored_anew(run):
    columns = {"Motion/fly": 1, "Motion/move": 2, "mood": ["glad", "sad"] * 24}
    response_table().assign(**columns).to_csv("data.csv", index=False)
    entry = {"use": "table", "path": "data.csv", "text": "text", "responses": "roi_*", **PLAIN}
    [before] = run([LENGTH], [entry]).cells
    features = [{"use": "column", "name": "Motion/*"}, "mood", "word_count"]
    [after] = run([LENGTH], [entry | {"examples": {"features": features}}]).cells
    names = ["Motion/fly", "Motion/move", "mood/glad", "mood/sad", "word_count"]
    assert after.arrays("task0/")["feature_names"].tolist() == names
    assert after.record.benchmark.key == before.record.benchmark.key
    with pytest.raises(InputError, match="wrod_count"):
        run([LENGTH], [entry | {"examples": {"features": ["wrod_count"]}}])


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ({"b": "rte"}, r"line \d+: compare, b: There is no model 'rte'. Did you mean 'rate'"),
        ({"regions": ["nose"]}, r"line \d+: compare on .* no region 'nose'. Did you mean 'noise'"),
        ({"metric": "pove"}, r"does not report pove. Give it `metric: {scorers: \[pove\]}`"),
        ({"meg": ["z"]}, "no subject 'z'"),
        ({"test": "seeds"}, "'folds' or 'paper'"),
    ],
)
def test_a_bad_comparison_is_refused_before_any_scoring(suite_file, pair, message):
    pairs = [{"a": "length", "b": "rate"} | pair]
    with pytest.raises(InputError, match=message):
        harness.run(suite_file([LENGTH, RATE], [write_study()], compare=pairs), out="out")
    assert not Path("out").exists()


def test_the_report_has_a_page_for_each_pair_and_rebuilds_it_from_records(run, command):
    odd = LENGTH | {"name": "../<b>odd"}
    pair = {"a": odd["name"], "b": "rate"}
    pairs = [pair, pair | {"test": "paper"}, pair | {"metric": "unheard"}]
    run([odd, RATE], [SMALL | {"examples": {"text": True}}], compare=pairs)
    pages = [file.read_text() for file in sorted(Path("out/changes").glob("*/index.html"))]
    assert ["counts seeds and folds" in page for page in pages] == [False, True, False]
    assert "has no metric &#39;unheard&#39;" in pages[2]
    assert "simulated data" in pages[0] and "<b>odd" not in pages[0]
    assert Path("out/index.html").read_text().count('href="changes/') == 3
    shutil.copytree("out/records", "copy/records")
    shutil.copy("out/manifest.json", "copy")
    assert command("leaderboard", "copy", "--out", "out", "--check")[0] == 0
    run([odd, RATE], [SMALL | {"examples": {"text": True}}])
    assert not list(Path("out/changes").glob("*/*"))


def test_the_command_writes_what_python_gives(run, command):
    entry = write_study() | {"folds": 3, "examples": {"features": ["char_count"]}}
    results = run([LENGTH, RATE], [entry])
    start = "compare", "out", "length", "rate"
    options = "--regions", "up, down", "--threshold", 0.01, "--meg", "b", "--sort", "paper"
    status, output, _ = command(*start, "--out", "by-voxel", *options)
    assert status == 0 and "b (also MEG)" in output and "Warning: The curves" in output
    folder = Path("by-voxel/length.vs.rate.timeseries")
    changes = results.changes("length", "rate", regions=["up", "down"], threshold=0.01)
    pd.testing.assert_frame_equal(
        pd.read_csv(folder / "prevalence.csv"), changes.prevalence, check_dtype=False
    )
    assert "no words are left" in command(*start, "--out", "by-voxel", "--threshold", 99)[1]
    assert not (folder / "prevalence.csv").exists()
    assert "Add --out" in command(*start, "--q", 0.05)[2]
    assert "less than 1" in command(*start, "--out", "by-voxel", "--q", 5)[2]


def test_subjects_of_several_tasks_share_their_examples(run):
    entry = write_study("ab", "1234") | {
        "uneven": True,
        "folds": {"count": 3, "inner": 2},
        "controls": [],
    }
    Path("b_4.npy").unlink()
    changes = run([LENGTH, RATE], [entry]).changes("length", "rate")
    assert changes.participants["participant"].tolist() == ["a", "b"]
    assert len(changes.examples) == changes.examples["example"].nunique() == 320


def test_seeds_are_paired_and_merged_folders_keep_their_comparisons(run):
    def models(width):
        entry = {"use": "random_embedding", "seeds": [0, 1, 2, 3]}
        return [entry | {"name": "a", "width": width}, entry | {"name": "b", "width": 3}]

    benchmarks, pairs = [SMALL | {"controls": []}], [{"a": "a", "b": "b"}]
    results = run(models(8), benchmarks, compare=pairs)
    with pytest.warns(UserWarning, match="independent"):
        changes = results.changes("a", "b", test="paper")
    own = [cell.arrays("task0/") for cell in results.cells]
    a, b = np.reshape([each["scores/r"] for each in own], (2, 12, -1))
    found = changes.voxels.set_index("voxel").loc[own[0]["targets"]]
    assert found["p"].to_numpy() == pytest.approx(stats.ttest_rel(a, b).pvalue, abs=1e-5)
    d = np.sqrt([each["row_errors"] @ np.bincount(each["target_parcels"]) for each in own])
    found = changes.examples.set_index("example").loc[own[0]["rows"]]
    assert found["change"].to_numpy() == pytest.approx((d[:4] / d[4:] - 1).mean(axis=0))

    run(models(5), benchmarks, out="other", compare=pairs)
    merged = harness.load("out", "other")
    assert [pair.a for pair in merged.pairs] == [name for name in merged.models if name != "b"]


def test_a_score_of_whole_regions_is_not_passed_off_as_one_for_each_voxel(run):
    entry = {"metric": {"use": "rsa", "distance": "euclidean"}, "layer_choice": "other-folds"}
    other = {"name": "other", "use": "random_embedding", "width": 3}
    with pytest.raises(InputError, match="rsa scores whole regions"):
        run([LENGTH, other], [SMALL | entry]).changes("length", "other")


def test_shuffled_folds_are_not_tested(run):
    results = run([LENGTH, RATE], [SMALL | {"folds": {"method": "kfold", "count": 4}}])
    with pytest.warns(UserWarning, match="both scores leak"):
        assert results.changes("length", "rate").voxels["p"].isna().all()


@given(st.sampled_from([(3, 3, 3), (2, 2, 5), (1, 1, 1)]), st.floats(-90, 90))
def test_a_grid_puts_each_voxel_back_where_it_was(size, origin):
    coordinates = np.argwhere(np.ones((4, 3, 5)))[1:] * size * [-1, 1, 1] + origin
    cells, affine = maps.voxel_grid(coordinates)
    assert nibabel.affines.apply_affine(affine, cells) == pytest.approx(coordinates, abs=0.01)
    assert cells.max(axis=0).tolist() == [3, 2, 4]


def write_images(space):
    """Simulated: word rate drives a patch of the left hemisphere."""
    random, affine = np.random.default_rng(0), np.diag([12.0, 12, 12, 1])
    affine[:3, 3] = -54, -78, -30
    mask = nibabel.Nifti1Image(np.ones((10, 11, 8), np.uint8), affine)
    mask.set_sform(affine, space)
    mask.to_filename("mask.nii")
    for run in range(8):
        (words := story(100, run)).to_csv(f"words_{run}.csv", index=False)
        values = random.normal(size=(10, 11, 8, 50))
        values[:2, 3:6, 2:4] += 5 * bold(words, 50)
        image = nibabel.Nifti1Image(values.astype(np.float32), affine)
        image.header.set_zooms((12, 12, 12, 2))
        image.to_filename(f"a_{run}.nii")
    paths = {"words": "words_{run}.csv", "responses": "{subject}_{run}.nii", "mask": "mask.nii"}
    plan = {"count": 8, "inner": 2}
    return {"use": "timeseries", **paths, "tr": 2, "folds": plan, "controls": []}


@pytest.mark.figures
@pytest.mark.parametrize("space", [pytest.param("mni", marks=pytest.mark.slow), "scanner"])
def test_maps_draw_a_standard_brain_only_around_mni_coordinates(run, monkeypatch, space):
    monkeypatch.setattr("harness.report.publish._draw", lambda *_: iter(()))
    monkeypatch.setattr("socket.socket", None)  # Nothing may be downloaded.
    entry = write_images(space) | {"examples": {"features": ["char_count"]}}
    position = {"name": "position", "use": "features", "features": ["position"]}
    changes = run([RATE, position], [entry]).changes("rate", "position", meg=["a"], threshold=0.02)
    found = changes.voxels.query("significant")
    assert len(found) >= 8 and found["x"].max() < -40
    figures = {each.name: each for each in change_figures(changes)}
    assert list(figures) == ["curves", "map-1", "examples", "prevalence"]
    assert figures["curves"].figure.axes[0].get_xscale() == "log"
    # In both figures, above zero means that A is better, although `change` is then negative.
    assert all("Above zero, rate is better" in figures[k].caption for k in ("curves", "examples"))
    drawn = figures["examples"].figure.axes[0].patches[0].get_xy()[:, 0]
    assert drawn.max() == pytest.approx(-100 * changes.examples["change"].min())
    caption, panels = figures["map-1"].caption, figures["map-1"].figure.axes
    assert ("no standard brain" in caption) == (space != "mni") and "a (also MEG)" in caption
    limit = np.percentile(found["difference"].abs(), 95)
    assert panels[2].get_ylim() == pytest.approx((-limit, limit))
    if space == "mni":
        left, _, right, _ = [axes.images[0].get_array() for axes in panels if axes.images][:4]
        assert (
            left.max() == pytest.approx(found["difference"].max())
            and not np.ma.filled(right, 0).any()
        )
        first, second = (changes.save(name) for name in ("first", "second"))
        assert all(f.read_bytes() == (second / f.name).read_bytes() for f in first.iterdir())
