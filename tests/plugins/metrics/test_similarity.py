"""`rsa` and `cka`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from scipy.stats import spearmanr
from support import netcdf_files as files
from support.builders import LENGTH, score, stimuli_of

from harness import InputError
from harness.api import Context, Metric, Protocol, Targets, Task

EUCLIDEAN = {"use": "rsa", "distance": "euclidean"}


def fold_scores(metric, x, y, size=4):
    stimuli = stimuli_of(*[["word"] * size] * (len(x) // size))
    targets = Targets(y, [str(column) for column in range(y.shape[1])])
    task = Task(stimuli=stimuli, targets=targets, protocol=Protocol(layer_choice="test"))
    plugin = Metric.model_validate(metric)
    return task, [plugin.score(x, task, split, Context()) for split in task.splits]


def mean_score(metric, x, y, size=4):
    return np.mean([s.values[metric][0] for s in fold_scores(metric, x, y, size)[1]])


def related(rows, seed, noise=1.0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 6))
    return x, x @ random.normal(size=(6, 9)) + noise * random.normal(size=(rows, 9)) + 50


@given(st.integers(0, 1000), st.sampled_from(["correlation", "euclidean"]))
def test_rsa_is_scipys_on_the_same_pairs(seed, distance):
    x, y = related(24, seed)
    task, scores = fold_scores({"use": "rsa", "distance": distance}, x, y)
    for split, found in zip(task.splits, scores, strict=True):
        scaled = [(v - v[split.train].mean(0)) / v[split.train].std(0) for v in (x, y)]
        pairs = [cdist(v[split.test], v[split.train], distance).ravel() for v in scaled]
        expected = spearmanr(*pairs).statistic
        np.testing.assert_allclose(found.values["rsa"], expected, atol=1e-6)
        assert found.rows["rsa"].mean() == pytest.approx(expected, abs=1e-6)


def test_with_many_independent_rows_both_are_the_textbook_scores():
    x, y = related(600, 0)
    a, b = ((v - v.mean(0)) / v.std(0) for v in (x, y))
    rsa = spearmanr(pdist(a, "correlation"), pdist(b, "correlation")).statistic
    cka = np.sum((a.T @ b) ** 2) / np.linalg.norm(a.T @ a) / np.linalg.norm(b.T @ b)
    assert mean_score("rsa", x, y) == pytest.approx(rsa, abs=0.01)
    assert mean_score("cka", x, y) == pytest.approx(cka, abs=0.01)


def test_cka_ignores_rotation_and_scale():
    x, _ = related(40, 0)
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(6, 6)))[0]
    _, scores = fold_scores({"use": "cka", "standardize": False}, x, 3 * x @ rotation + 7)
    np.testing.assert_allclose([each.values["cka"] for each in scores], 1)


@pytest.mark.parametrize("metric", ["rsa", "cka"])
def test_noise_shared_within_passages_and_constant_features_score_0(metric):
    random = np.random.default_rng(0)
    x, y = (
        random.normal(size=(60, 300)).repeat(4, axis=0) + random.normal(size=(240, 300))
        for _ in range(2)
    )
    assert abs(mean_score(metric, x, y)) < 0.04
    assert mean_score(metric, np.full((240, 5), 0.1, np.float32), y) == 0


def test_rows_are_reported_only_for_the_sets_that_were_scored(run, tmp_path):
    values, rows, columns = files.lab(rows=120)
    values[:, 3:6] = np.random.default_rng(1).normal(size=(120, 3))
    entry = files.lab_entry(tmp_path / "lab.nc", (values, rows, columns))
    by_region = entry | {"name": "regions", "metric": EUCLIDEAN | {"within": "region"}}
    by_subject = entry | {"name": "subjects", "metric": "cka"}
    front = by_region | {"name": "front", "where": {"roi": "front"}, "metric": EUCLIDEAN}
    results = run([LENGTH], [by_region, by_subject, front])
    assert "front" not in set(results.scores.query("benchmark == 'subjects'").target)
    found = {
        target: score(results, benchmark="regions", metric="rsa", target=target)
        for target in ("front", "back")
    }
    assert found["front"] == pytest.approx(score(results, benchmark="front", metric="rsa"))
    assert found["front"] > found["back"] > 0
    assert 0 < results.cells[1].record.ceiling < 1


@pytest.mark.parametrize("metric", ["rsa", "cka"])
def test_a_single_target_is_refused_before_any_extraction(run, tmp_path, metric):
    entry = {"use": "tuckute2024", "path": files.tuckute(tmp_path / "one.nc"), "metric": metric}
    with pytest.raises(InputError, match="no subject has more than 1"):
        run([LENGTH], [entry])
    assert not (tmp_path / "out").exists()
