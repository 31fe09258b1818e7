import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_ind
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from support.builders import ARRAYS_PLUGIN, SMALL, activations, score, sentences, stimuli_of

import harness
from harness import InputError
from harness.api import Context
from harness.contracts.transforms import Transform

PLAIN = SMALL | {"controls": []}
RANDOM = {"name": "random", "use": "random_embedding", "width": 8}


@given(st.integers(8, 20), st.integers(4, 30), st.sampled_from([1, 3, 0.8]), st.integers(0, 99))
def test_pca_is_that_of_scikit_learn(rows, width, components, seed):
    train, test = np.random.default_rng(seed).normal(size=(2, rows, width)) + 5
    pca = Transform.model_validate({"use": "pca", "components": components})
    expected = PCA(components, svd_solver="full").fit(train).transform(test)
    np.testing.assert_allclose(pca.fit(train, Context())(test), expected, atol=1e-6)


def test_pca_is_fitted_on_each_folds_training_rows(run):
    x, y = np.random.default_rng(0).normal(size=(2, 48, 12))
    np.save("x.npy", x[None])
    np.save("y.npy", y[:, :1])
    model = {"use": "layers", "path": "x.npy", "transforms": [{"use": "pca", "components": 1}]}
    results = run([model], [{"use": "responses", "path": "y.npy"}], plugins=[ARRAYS_PLUGIN])
    arrays = results.cells[0].arrays("task0/")
    fold_of = dict(zip(arrays["groups"], arrays["group_folds"], strict=True))
    for fold, r in enumerate(arrays["scores/r"][0, :, 0]):
        test = np.array([fold_of[f"g{row // 4}"] == fold for row in range(48)])
        oracle = make_pipeline(PCA(1), LinearRegression()).fit(x[~test], y[~test, 0])
        assert r == pytest.approx(np.corrcoef(oracle.predict(x[test]), y[test, 0])[0, 1], abs=1e-3)


def test_concat_scores_as_the_joined_array(run):
    random = np.random.default_rng(0)
    x = random.normal(size=(3, 48, 2))
    np.save("y.npy", x[0] + x[2] + random.normal(size=(48, 2)))
    np.save("x.npy", x)
    np.save("joined.npy", np.hstack([x[0], x[2]])[None])
    models = [
        {"use": "layers", "path": "x.npy", "transforms": [{"use": "concat", "layers": [0, 2]}]},
        {"name": "joined", "use": "layers", "path": "joined.npy"},
    ]
    results = run(models, [{"use": "responses", "path": "y.npy"}], plugins=[ARRAYS_PLUGIN])
    expected = score(results, model="joined")
    assert score(results, model="layers", layer="concat") == pytest.approx(expected, abs=1e-9)


def test_random_units_follow_the_seed_and_are_recorded(run, tiny):
    model = {"use": "hf", "checkpoint": tiny(), "layers": [1]}
    drawn = model | {"transforms": [{"use": "random_units", "units": 0.25}]}
    results = run([drawn | {"seeds": [0, 1]}], [PLAIN])
    first, second = (cell.table("selected_units")["unit"].tolist() for cell in results.cells)
    assert len(set(first)) == 4 and first != second
    whole, part = (harness.activations(each, PLAIN)["1"].to_numpy() for each in (model, drawn))
    np.testing.assert_array_equal(part, whole[:, first])


def test_localize_keeps_the_units_with_the_highest_welch_t(run, tiny):
    positive = sentences(12)
    negative = [text[::-1] for text in sentences(9, seed=1)]
    model = {"use": "hf", "checkpoint": tiny()}
    localize = {"use": "localize", "positive": positive, "negative": negative, "units": 7}
    results = run([model | {"transforms": [localize | {"tokens": 5}]}], [PLAIN])
    stimuli = stimuli_of(*([text] for text in positive + negative))
    layers = activations(model, stimuli, pooling="last", item_tokens=5)
    values = np.hstack(list(layers.values()))
    t = ttest_ind(values[:12], values[12:], equal_var=False).statistic
    expected = sorted(divmod(int(unit), 16) for unit in np.argsort(-t)[:7])
    table = results.cells[0].table("selected_units")
    assert sorted(zip(table["from_layer"].astype(int), table["unit"], strict=True)) == expected
    assert set(results.scores["layer"]) == {"localized", "best"}


@pytest.mark.parametrize(
    ("transforms", "message"),
    [
        ([{"use": "pca", "components": 40}], "at most 31 components"),
        ([{"use": "random_units", "units": 9}], "9 of 8 units"),
        ([{"use": "concat", "layers": ["7*"]}], r"7\*"),
        ([{"use": "pca", "components": 2}, "concat"], "put it after concat"),
    ],
)
def test_impossible_transforms_are_refused(run, transforms, message):
    with pytest.raises(InputError, match=message):
        run([RANDOM | {"transforms": transforms}], [PLAIN])


def test_a_changed_transform_is_scored_again(run):
    first, second = (
        run([RANDOM | {"transforms": [{"use": "pca", "components": n}]}], [PLAIN]).scores
        for n in (1, 5)
    )
    assert not pd.Series.equals(first["score"], second["score"])
