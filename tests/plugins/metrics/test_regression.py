"""The regression protocol against statsmodels, and on planted signal and pure noise."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from harness_plugins.metrics.trial_fits import NestedFits, Observations, Sample
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.linear_model import Ridge
from support.builders import score
from support.readers import LONG, long_table
from transformers import AutoTokenizer

from harness import InputError

GAIN = {"metric": "delta_loglik"}
HINT = {"name": "hint", "use": "features", "features": [{"use": "column", "name": "hint"}]}
HINT |= {"lags": 2}
PLAIN = LONG | {"controls": ["char_count", "position"], "folds": 4}


def saved_design(folder, model):
    [path] = (folder / "out" / "saved").glob(f"{model}.0.*/design.csv")
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def by_statsmodels(design, baseline, added, cells, response="rt"):
    """The held-out gain in log-likelihood and in R², with a dummy for each cell."""
    gain, errors = [], np.zeros(3)
    for _, test in design.groupby("fold"):
        train, densities = design.drop(test.index), []
        for index, names in enumerate([[], baseline, baseline + added]):
            dummies = pd.get_dummies(train[cells].sum(axis=1), dtype=float) if cells else None
            given = sm.add_constant(train[names]) if dummies is None else train[names].join(dummies)
            fit = sm.OLS(train[response], given).fit()
            left = test[response] - test[names].astype(float) @ fit.params[names]
            means = left.groupby(test[cells].sum(axis=1)).transform("mean") if cells else None
            left -= fit.params["const"] if means is None else means
            densities.append(norm.logpdf(left, scale=np.sqrt(fit.ssr / fit.nobs)))
            errors[index] += (left**2).sum()
        gain += list(densities[2] - densities[1])
    return np.mean(gain), (errors[1] - errors[2]) / errors[0], 1 - errors[1] / errors[0]


@pytest.mark.filterwarnings("ignore:.*rank-deficient")
@pytest.mark.parametrize("within", [["subject", "document"], ["subject"], []])
def test_scores_equal_statsmodels_on_the_saved_design(run, tiny, tmp_path, within):
    long_table(effect=8).to_csv("long.csv", index=False)
    model = {"name": "m", "use": "hf", "checkpoint": tiny(), "layers": ["surprisal"]}
    entry = LONG | {"folds": 4, "log": True, "metric": {"within": within}}
    results = run([model], [entry], save=["design"])
    design = saved_design(tmp_path, "m")
    names = "char_count wordfreq position sentence_final punctuation token_count surprisal".split()
    columns = [name + lag for name in names for lag in ("", "_lag1", "_lag2")]
    first = ["subject", "document", "id", "text", "group", "fold", "rt"]
    assert list(design) == [*first, *columns, "model", "seed"]
    expected = by_statsmodels(design, columns[:-3], columns[-3:], within)
    found = [score(results, metric=name) for name in ("delta_loglik", "unique_r2", "r2_controls")]
    assert found == pytest.approx(expected, abs=1e-6)


def test_the_design_has_each_trial_with_its_own_word_and_those_before_it(run, tiny, tmp_path):
    table = long_table()
    table.sample(frac=1, random_state=0).to_csv("long.csv", index=False)
    run([{"name": "m", "use": "hf", "checkpoint": tiny()}], [LONG], save=["design"])
    design = saved_design(tmp_path, "m")
    words = table.drop_duplicates(["story", "place"])
    before = words.groupby("story").word.shift(2).str.len()
    expected = table[table.place > 2].join(before.rename("before"))
    expected["before"] = expected.groupby(["story", "place"]).before.transform("max")
    found = design[["subject", "document", "text", "rt", "char_count_lag2"]]
    assert (
        found.values.tolist()
        == expected[["reader", "story", "word", "rt", "before"]].values.tolist()
    )
    own = design[design.subject == "r0"]
    for name in ("surprisal", "token_count"):
        shifted = own.groupby("document")[name].shift(1).dropna()
        assert own[f"{name}_lag1"][shifted.index].tolist() == shifted.tolist()


def test_the_headline_is_surprisal_and_layers_are_scored_beyond_it(run, tiny, tmp_path):
    table = long_table(stories=12)
    table.to_csv("long.csv", index=False)
    model = {"name": "m", "use": "hf", "checkpoint": tiny()}
    run([model | {"layers": ["surprisal"]}], [PLAIN], save=["design"])
    design = saved_design(tmp_path, "m")
    design["place"] = design.id.str.split(".").str[1].astype(int) + 1
    keys = {"left_on": ["reader", "story", "place"], "right_on": ["subject", "document", "place"]}
    table = table.merge(design[[*keys["right_on"], "surprisal"]], "left", **keys)
    table["rt"] += 30 * table.surprisal.fillna(0) / table.surprisal.std()
    table[["reader", "story", "place", "word", "rt"]].to_csv("long.csv", index=False)
    masked = {"name": "masked", "use": "hf", "checkpoint": tiny("bert"), "layers": [1, 2]}
    results = run([model, masked], [PLAIN], out="planted")
    board = results.leaderboard.set_index("model")
    assert board.layer["m"] == "surprisal" and board.ci_low["m"] > 0.03
    assert board.score["m"] == score(results, model="m", layer="surprisal", **GAIN)
    assert all(score(results, model="m", layer=k, **GAIN) < 0.01 for k in "0123")
    assert board.layer["masked"] in "12"
    assert list(results.findings("table", "masked")) == ["no surprisal"]


def test_each_model_is_set_against_its_own_count_of_tokens(run, tiny, tmp_path):
    long_table().to_csv("long.csv", index=False)
    models = [
        {"name": k, "use": "hf", "checkpoint": tiny(k), "layers": [1]} for k in ("gpt2", "bert")
    ]
    results = run([*models, HINT], [LONG | {"controls": ["token_count"]}], save=["design"])
    for family in ("gpt2", "bert"):
        design, tokenizer = (
            saved_design(tmp_path, family),
            AutoTokenizer.from_pretrained(tiny(family)),
        )
        assert design.token_count.tolist() == [
            len(tokenizer.tokenize(f" {w}")) for w in design.text
        ]
    [cell] = results.select(model="hint")
    assert "This model gives no token_count, so that control is left out." in cell.record.notes


@pytest.mark.heavy
def test_planted_spillover_is_found_and_noise_is_not(run):
    entries = []
    for seed in range(20):
        long_table(stories=12, seed=seed).to_csv(f"{seed}.csv", index=False)
        entries.append(PLAIN | {"name": f"noise{seed}", "path": f"{seed}.csv"})
    long_table(stories=12, effect=12).to_csv("long.csv", index=False)
    board = run([HINT, HINT | {"name": "alone", "lags": 0}], [PLAIN, *entries]).leaderboard
    planted = board[board.benchmark == "table"].set_index("model")
    # The hints add 12² + 6² to the noise's 10² + 20², and a gain is half the log of that ratio.
    assert planted.ci_low["hint"] < np.log(1 + 180 / 500) / 2 < planted.ci_high["hint"]
    assert planted.score["hint"] > planted.score["alone"] and planted.ci_low["alone"] > 0
    noise = board[(board.benchmark != "table") & (board.model == "hint")]
    assert (noise.ci_low > 0).sum() <= 1 and -0.02 < noise.score.mean() < 0


@pytest.mark.parametrize("effect", [0, 15])
def test_a_wide_layer_gains_only_where_it_holds_signal(run, effect):
    table = long_table(stories=30, effect=effect)
    table.to_csv("long.csv", index=False)
    words = table.drop_duplicates(["story", "place"])
    random = np.random.default_rng(0)
    layer = random.normal(size=(len(words), 200)) + np.outer(words.hint, random.normal(size=200))
    ids = (words.story + "." + (words.place - 1).astype(str)).to_numpy(str)
    np.savez("layer.npz", id=ids, wide=layer)
    [row] = run([{"use": "precomputed", "path": "layer.npz"}], [PLAIN]).leaderboard.itertuples()
    assert row.ci_low > 0.08 if effect else row.ci_low < 0 and abs(row.score) < 0.01


def test_measures_are_scored_apart_each_on_its_own_trials(run):
    table = long_table(effect=10)
    table["gaze"] = (table.rt * 3 + table.hint**2).mask(np.arange(len(table)) % 3 == 0)
    table.loc[table.word == table.word[9], "gaze"] = np.nan
    table.to_csv("long.csv", index=False)
    both = PLAIN | {"name": "both", "responses": ["rt", "gaze"]}
    alone = [PLAIN | {"name": name, "responses": name} for name in ("rt", "gaze")]
    results = run([HINT], [both, *alone])
    assert set(results.scores.query("benchmark == 'both'").target) == {"rt", "gaze"}
    for name in ("rt", "gaze"):
        together = score(results, benchmark="both", target=name, **GAIN)
        assert together == pytest.approx(score(results, benchmark=name, **GAIN), abs=1e-9)


def test_average_fits_the_word_means_of_centred_readers(run):
    table = long_table(effect=10)
    table.to_csv("long.csv", index=False)
    scored = table.rt.where(table.place > 2)
    table["rt"] = scored - scored.groupby(table.reader).transform("mean")
    means = table.groupby(["story", "place", "word", "hint"], as_index=False).rt.mean()
    means.to_csv("means.csv", index=False)
    by_hand = PLAIN | {"name": "means", "path": "means.csv", "subject": None}
    results = run([HINT], [PLAIN | {"metric": {"average": True}}, by_hand])
    assert results.leaderboard.score[0] == pytest.approx(results.leaderboard.score[1], abs=1e-9)


@given(st.integers(0, 10_000), st.sampled_from([0.01, 1.0]))
def test_the_penalised_fit_equals_ridge_on_expanded_trials(seed, alpha):
    random = np.random.default_rng(seed)
    predictors = np.hstack([np.ones((12, 1)), random.normal(size=(12, 7))])
    rows, cells = random.integers(12, size=60), np.repeat(np.arange(5), 12)
    values = random.normal(size=(60, 2))
    fits = NestedFits(predictors, 3, Sample(Observations(rows, cells, values), np.arange(12)))
    found = fits.full(np.arange(12), np.array([[alpha]]))[0][rows]
    # A column that is stretched far enough feels no penalty.
    free = 1e5 * np.hstack([predictors[rows, 1:3], np.eye(5)[cells]])
    design = np.hstack([free, predictors[rows, 3:]])
    ridge = Ridge(alpha * 60, fit_intercept=False, solver="svd").fit(design, values)
    difference = pd.DataFrame(ridge.predict(design) - found)
    assert difference.groupby(cells).std().max(axis=None) < 1e-6


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"controls": [{"use": "char_count", "lags": 3}]}, "Set `spillover: 3`"),
        ({"protocol": "blocked", "spillover": 1}, "It is for `protocol: regression`"),
        ({"metric": "ridge"}, "which ridge does not score"),
        ({"spillover": 21}, "less than or equal to 20"),
        ({"language": "tlh", "controls": ["wordfreq"]}, "wordfreq has no 'tlh'"),
    ],
)
def test_settings_that_cannot_work_are_refused(run, changes, message):
    long_table().to_csv("long.csv", index=False)
    with pytest.raises(InputError, match=message):
        run([HINT], [PLAIN | changes])


def test_rows_that_stand_alone_are_told_what_to_set(run):
    long_table().drop_duplicates(["word", "reader"]).to_csv("long.csv", index=False)
    entry = PLAIN | {"group": None, "order": None}
    model = {"use": "features", "features": ["word_length"]}
    with pytest.raises(InputError, match="or set `spillover: 0`"):
        run([model], [entry])
    with pytest.raises(InputError, match="only one of their subject and document"):
        run([model], [entry | {"spillover": 0}])
