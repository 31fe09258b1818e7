"""Ceilings computed from subjects."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import curve_fit
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold
from support import netcdf_files as files
from support.builders import LENGTH, score

import harness
from harness.scoring import ceilings
from harness.solvers.saturation import asymptote

SIZES = np.arange(2, 7)
LEAVE_ONE_OUT = "leave-one-subject-out"


def curve(size, level, scale):
    return level * (1 - np.exp(-size / scale))


@pytest.mark.filterwarnings("ignore:overflow")
@given(st.floats(0.1, 0.9), st.floats(0.5, 4), st.integers(0, 1000))
def test_the_asymptote_is_that_of_scipy(level, scale, seed):
    points = curve(SIZES, level, scale) + np.random.default_rng(seed).normal(0, 0.003, len(SIZES))
    (expected, _), _ = curve_fit(curve, SIZES, points, bounds=([0, -np.inf], [1, np.inf]))
    assert asymptote(SIZES, points) == pytest.approx(expected, abs=0.005)


def test_leave_one_subject_out_is_a_plain_loop(run, tmp_path):
    options = {"protocol": "schrimpf2021", "ceiling": LEAVE_ONE_OUT}
    entry = files.lab_entry(tmp_path / "lab.nc", **options)
    each = entry | {"name": "each", "aggregation": {"normalize": "targets"}}
    results = run([LENGTH], [entry, each])

    values, expected = files.lab()[0], np.zeros(18)
    for column in range(18):
        x, y = values[:, np.arange(18) // 6 != column // 6], values[:, column]
        for train, test in KFold(3, shuffle=True, random_state=1).split(x):
            predicted = LinearRegression().fit(x[train], y[train]).predict(x[test])
            expected[column] += np.corrcoef(predicted, y[test])[0, 1] / 3

    def medians(by_target):
        return np.median(np.median(by_target.reshape(3, 6), axis=1))

    assert [cell.record.ceiling for cell in results.cells] == pytest.approx([medians(expected)] * 2)
    raw = results.cells[1].arrays("task0/scores/")["r"][0].mean(axis=0)
    rows = results.scores.query("target == 'all' and layer == 'best' and metric == 'r'")
    normalized = [medians(raw) / medians(expected), medians(raw / expected)]
    np.testing.assert_allclose(rows.normalized, normalized, rtol=1e-5)


@pytest.mark.parametrize("subjects", [4, 11])
def test_extrapolation_nears_the_true_ceiling(run, tmp_path, subjects):
    parts = files.lab(subjects, signal=0.75, rows=3000)  # The signal alone gives r = 0.6.
    entry = files.lab_entry(tmp_path / "lab.nc", parts, protocol="schrimpf2021")
    results = run([LENGTH], [entry | {"leak_check": None}])  # At 3,000 rows that check is slow.
    assert results.cells[0].record.ceiling == pytest.approx(0.6, abs=0.05)


def test_a_model_that_passes_the_leave_one_subject_out_ceiling_has_a_note(run_arrays):
    cause, useless, *noise = np.random.default_rng(0).normal(size=(4, 400, 1))
    models = {"true": cause[None], "useless": useless[None]}
    options = {"subjects": ["a", "b"], "ceiling": LEAVE_ONE_OUT, "folds": {"count": 3, "inner": 2}}
    results = run_arrays(models, cause + np.hstack(noise), **options)
    # The cause gives r = √½, and the other subject only ½.
    assert results.leaderboard["normalized"][0] == pytest.approx(2**0.5, abs=0.15)
    noted = ["only a lower bound" in " ".join(cell.record.notes) for cell in results.cells]
    assert noted == [True, False]
    assert "a lower bound): r = " in Path("out/leaderboard.md").read_text()


def test_subjects_of_pure_noise_give_no_ceiling(run, tmp_path):
    results = run([LENGTH], [files.lab_entry(tmp_path / "lab.nc", files.lab(signal=0, rows=400))])
    assert results.scores.normalized.isna().all()
    assert "hardly predict each other" in " ".join(results.cells[0].record.notes)


def test_a_ceiling_extrapolated_from_noise_comes_with_a_warning(run, tmp_path):
    parts = files.lab(5, signal=0, rows=400)
    entry = files.lab_entry(tmp_path / "lab.nc", parts, protocol="schrimpf2021")
    assert "could come from noise alone" in " ".join(run([LENGTH], [entry]).cells[0].record.notes)


def test_a_ceiling_is_computed_once_and_only_to_score(run, command, suite_file, monkeypatch):
    calls, compute = [], ceilings._compute
    monkeypatch.setattr(ceilings, "_compute", lambda *a: calls.append(a[2]) or compute(*a))
    entry = files.lab_entry("lab.nc")
    path = suite_file([LENGTH], [entry])
    assert command("validate", path)[0] == command("run", path, "--dry-run")[0] == 0
    assert calls == []
    first = run([LENGTH, {"use": "features", "features": ["char_count"]}], [entry])
    assert calls == [LEAVE_ONE_OUT]
    other = run([LENGTH], [entry | {"ceiling": "extrapolation"}])
    assert score(other) == score(first, model="length")
    assert other.cells[0].record.ceiling_method == "extrapolation"
    run([LENGTH], [entry | {"metric": "ols"}])
    run([LENGTH], [files.lab_entry("lab.nc", files.lab(signal=2))])
    assert calls == [LEAVE_ONE_OUT, "extrapolation", LEAVE_ONE_OUT, LEAVE_ONE_OUT]


def test_too_few_subjects_are_a_note_unless_the_suite_asked(run, tmp_path):
    entry = files.lab_entry(tmp_path / "lab.nc", files.lab(subjects=1))
    assert "needs 2 subjects" in " ".join(run([LENGTH], [entry]).cells[0].record.notes)
    with pytest.raises(harness.InputError, match="needs 3 subjects, and the data name 1"):
        run([LENGTH], [entry | {"ceiling": "extrapolation"}])


def test_the_cache_shows_and_prunes_ceilings(run, command):
    run([LENGTH], [files.lab_entry("lab.nc")])
    assert "a ceiling of" in command("cache")[1]
    assert len(list(Path().rglob("ceiling.npy"))) == 1
    command("cache", "--clear")
    assert not list(Path().rglob("ceiling.npy"))
