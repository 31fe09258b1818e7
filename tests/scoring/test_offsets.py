"""No score depends on the origin or the unit of a response, a feature or a control."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray
from support import netcdf_files as files
from support import stories
from support.builders import ARRAYS_PLUGIN, LENGTH, score, sentences

from harness import InputError

FOLDS = {"count": 3, "inner": 2}
SCORERS = {"use": "ridge", "scorers": ["pove", {"use": "twenty_vs_twenty", "draws": 50}]}
COLUMNS = {"use": "features", "features": [{"use": "column", "name": "x*"}]}
CONTROL = [{"use": "column", "name": "c"}]
WAYS = {
    "ridge": {"controls": [], "metric": SCORERS, "significance": 19},
    "controls": {"controls": CONTROL},
    "blocked-v2": {"controls": CONTROL, "protocol": "blocked-v2", "significance": 19},
    "ols": {"controls": [], "metric": {"use": "ols", "standardize": True}},
    "rsa": {"controls": [], "metric": {"use": "rsa", "distance": "euclidean"}},
    "cka": {"controls": [], "metric": "cka"},
}
FAR_FEATURE = """
import numpy as np
from harness import hookimpl
from harness.api import Feature

class Far(Feature):
    def values(self, stimuli):
        return np.array([1e8 + len(text) for text in stimuli.texts])

@hookimpl
def harness_features():
    return {"far": Far}
"""


def study():
    """Three features, a control, and responses of which one is noise. All are multiples of 2⁻¹⁰,
    so that an offset of up to 2⁴⁰ is added without rounding."""
    random = np.random.default_rng(0)
    x, control = random.normal(size=(60, 3)), random.normal(size=(60, 1))
    y = (x @ random.normal(size=(3, 4)) + control) * [1, 1, 0.2, 0] + random.normal(size=(60, 4))
    names = ["x0", "x1", "x2", "c", "y0", "y1", "y2", "y3"]
    return pd.DataFrame(np.round(np.hstack([x, control, y]) * 1024) / 1024, columns=names)


def disguised(values, seed):
    """Each column with an offset and a unit of its own."""
    random, count = np.random.default_rng(seed), values.shape[1]
    offsets = random.choice([-1, 1], count) * 10.0 ** random.integers(5, 13, count)
    return (values + offsets) * 2.0 ** random.integers(-60, 60, count)


def table(name, values, **options):
    values.assign(text=sentences(len(values))).to_csv(f"{name}.csv", index=False)
    entry = {"name": name, "use": "table", "path": f"{name}.csv", "responses": "y*"}
    return entry | {"folds": FOLDS} | options


def assert_alike(results, tolerance=1e-5):
    """Every score of every benchmark equals the first one's."""
    scores = results.scores.set_index(["benchmark", "model", "target", "layer", "metric"])
    first, *others = (
        scores.sort_index().loc[name, ["score", "normalized"]] for name in results.benchmarks
    )
    assert others and first.score.max() > 0.1
    for other in others:
        pd.testing.assert_frame_equal(other, first, atol=tolerance, rtol=0)


def notes(results):
    return [" ".join(cell.record.notes) for cell in results.cells]


@pytest.mark.parametrize("way", WAYS)
def test_a_tables_scores_ignore_offsets_and_units(run, way):
    tables = [study(), study() + 1e8, disguised(study(), seed=list(WAYS).index(way))]
    entries = [table(f"t{index}", each, **WAYS[way]) for index, each in enumerate(tables)]
    assert_alike(run([COLUMNS], entries))


@pytest.mark.parametrize("protocol", ["blocked", "blocked-v2", "brainscore-linear"])
def test_an_assemblys_scores_and_ceiling_ignore_offsets(run, protocol):
    values, *fields = files.lab(signal=2)
    values = np.round(values * 1024) / 1024
    offsets = 10.0 ** np.random.default_rng(0).integers(5, 13, values.shape[1])
    options = {"protocol": protocol, "ceiling": "leave-one-subject-out"}
    options |= {"aligned": protocol == "blocked-v2"}
    entries = [
        files.lab_entry(f"{name}.nc", (each, *fields), name=name, **options)
        for name, each in (("plain", values), ("moved", (values + offsets) * 2.0**-45))
    ]
    results = run([LENGTH], entries)
    assert results.cells[0].record.ceiling > 0.3
    assert_alike(results)


def test_features_that_the_controls_span_have_no_partial_r(run):
    entry = table("t", study(), controls=COLUMNS["features"], protocol="blocked-v2")
    assert score(run([COLUMNS], [entry]), metric="partial_r") == 0


def test_a_time_series_ignores_the_offset_and_unit_of_responses(run):
    entry = stories.write_study(subjects="a", scans=40) | {"folds": FOLDS}
    for index, name in enumerate("123"):
        np.save(f"moved_{name}.npy", (np.load(f"a_{name}.npy") + 10.0 ** (7 + index)) * 1e-13)
    plain = entry | {"name": "plain", "responses": "a_{run}.npy"}
    moved = entry | {"name": "moved", "responses": "moved_{run}.npy"}
    assert_alike(run([stories.RATE], [plain, moved]))


def test_an_offset_that_scans_turn_into_word_rate_gets_a_note(run):
    entry = stories.write_study(subjects="a", scans=40) | {"folds": FOLDS}
    Path("far.py").write_text(FAR_FEATURE)
    models = [{"use": "features", "features": ["far"]}, stories.RATE]
    results = run(models, [entry | {"controls": ["far"]}], plugins=["far.py"])
    assert [each.count("little but the word rate") for each in notes(results)] == [2, 1]


def test_a_tuned_head_ignores_the_offset_and_unit_of_responses(run, tiny):
    model = {"use": "tuned", "checkpoint": tiny("bert"), "head_epochs": 2, "full_epochs": 0}
    given = {"plain": study(), "moved": disguised(study(), seed=0)}
    results = run([model], [table(n, v, controls=[], folds=2) for n, v in given.items()])
    plain, moved = (score(results, benchmark=name, target="y0") for name in given)
    assert plain != 0 and moved == pytest.approx(plain, abs=1e-4)


def test_a_learner_and_a_plugins_readout_ignore_offsets(run):
    given = {"plain": study(), "moved": study() + 1e12}
    entries = [table(name, each, controls=[], metric="nearest") for name, each in given.items()]
    assert_alike(run([COLUMNS, "memoriser"], entries, plugins=[ARRAYS_PLUGIN]))


def test_gaps_do_not_hide_an_offset(run):
    values = study()
    values.loc[[3, 17], "y0"] = np.nan
    given = {"plain": values, "moved": values + 1e12}
    entries = [table(name, each, controls=[], missing="skip") for name, each in given.items()]
    assert_alike(run([COLUMNS], entries))


def test_saved_files_are_in_the_units_that_were_given(run):
    given = {"plain": study(), "moved": study() + np.repeat([0, 1e8], 4)}
    entries = [table(name, each, controls=[]) for name, each in given.items()]
    results = run([COLUMNS], entries, save=["predictions", "weights"])
    assert ["far from zero" in each for each in notes(results)] == [False, True]
    for file, name in [
        ("predictions", "observed"),
        ("predictions", "predicted"),
        ("weights", "intercept"),
    ]:
        plain, moved = (
            xarray.load_dataset(next(Path("out/saved").glob(f"*.{each}*/{file}.nc")))[name].values
            for each in given
        )
        assert moved - 1e8 == pytest.approx(plain, abs=1e-5)


def test_a_control_that_changes_under_its_offset_is_scored_again(run):
    values, found = study(), []
    for control in (values.c / 4, values.y0 / 16):
        entry = table("t", values.assign(c=control + 1e10), controls=CONTROL)
        found.append(score(run([COLUMNS], [entry]), metric="r_controls", target="y0"))
    assert found[0] < 0.7 and found[1] == pytest.approx(1)


def test_precomputed_integers_keep_their_digits_and_float32_gets_a_note(run):
    counts = (study().filter(like="x").to_numpy() * 4).round().astype(int)
    entry = table("t", study().assign(id=[f"s{row}" for row in range(60)]), id="id", controls=[])
    given = {"plain": counts, "whole": counts + 10**9, "single": np.float32(counts + 10**9)}
    for name, values in given.items():
        np.savez(f"{name}.npz", id=[f"s{row}" for row in range(60)], layer=values)
    results = run([{"name": n, "use": "precomputed", "path": f"{n}.npz"} for n in given], [entry])
    assert score(results, model="whole") == pytest.approx(score(results, model="plain"), abs=1e-6)
    assert ["last digits of float32" in each for each in notes(results)] == [False, False, True]


def test_responses_that_float32_has_rounded_get_a_note(run):
    values, *fields = files.lab()
    entries = [
        files.lab_entry(f"{name}.nc", (each, *fields), name=name)
        for name, each in (("double", values + 1e7), ("single", np.float32(values + 1e7)))
    ]
    assert ["last digits" in each for each in notes(run([LENGTH], entries))] == [False, True]


def test_ols_says_when_its_cutoff_drops_a_feature_in_small_units(run):
    given = {"plain": study(), "small": study().assign(x0=study().x0 * 1e-9)}
    results = run([COLUMNS], [table(n, v, controls=[], metric="ols") for n, v in given.items()])
    assert ["ols ignores" in each for each in notes(results)] == [False, True]


@pytest.mark.parametrize("unit", [1e170, 1e-170])
def test_units_that_float64_cannot_square_are_named(run, unit):
    with pytest.raises(InputError, match="The responses of y1 pass 1e60 or stay below"):
        run([COLUMNS], [table("t", study().assign(y1=study().y1 * unit), controls=[])])
    results = run([COLUMNS], [table("t", study().assign(x1=study().x1 * unit), controls=[])])
    assert "Some columns of layer 0 pass 1e60" in notes(results)[0]


def test_an_outlier_under_an_offset_is_named_as_it_was_written(run):
    values = study() + 1e8
    values.loc[5, "y0"] = 1e8 - 1000
    [found] = notes(run([COLUMNS], [table("t", values, controls=[])]))
    assert "(99999000) at line 7" in found and "missing_values" not in found
