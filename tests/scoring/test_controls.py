"""Controls, on simulated responses whose causes are known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.builders import (
    ARRAYS_PLUGIN,
    LENGTH,
    SMALL,
    activations,
    response_table,
    score,
    stimuli_of,
)

import harness
from harness import InputError
from harness.contracts.variance import omega

FOLDS = {"count": 4, "inner": 3}
ROWS = 240


@pytest.fixture
def study(run):
    """A table whose response is the sum of three causes and noise, each of variance 1."""
    random = np.random.default_rng(0)
    table = response_table(ROWS)
    table["rating"], meaning, noise = random.normal(size=(3, ROWS))
    length = table["text"].str.len()
    length = (length - length.mean()) / length.std()
    table["roi_a"] = length + table["rating"] + meaning + noise
    table.to_csv("t.csv", index=False)

    def wide(signal):
        return (signal[:, None] * random.normal(size=200) + random.normal(size=(ROWS, 200)))[None]

    np.save("meaning.npy", wide(meaning))
    np.save("lengthy.npy", wide(length.to_numpy()))
    np.save("nothing.npy", wide(np.zeros(ROWS)))

    def study(controls, *names, **options):
        models = [{"name": n, "use": "layers", "path": f"{n}.npy"} for n in names]
        entry = {"use": "table", "path": "t.csv", "responses": "roi_a", "group": "passage"}
        entry |= {"folds": FOLDS, "controls": controls, **options}
        return run(models, [entry], plugins=[ARRAYS_PLUGIN])

    return study


def test_only_what_the_controls_lack_is_unique(study):
    results = study(["char_count", "rating"], "meaning", "lengthy", "nothing")
    best = results.scores.query("target == 'all' and layer == 'best'")
    found = best.pivot(index="model", columns="metric", values="score")
    np.testing.assert_allclose(found["r2_controls"], 0.5, atol=0.08)
    assert found["unique_r2"]["meaning"] == pytest.approx(0.25, abs=0.07)
    assert found["r2"]["lengthy"] > 0.12
    # Two columns of controls are not drowned by two hundred that add nothing.
    np.testing.assert_allclose(found["unique_r2"][["lengthy", "nothing"]], 0, atol=0.015)
    np.testing.assert_allclose(
        found["unique_r2"], found["r2_joint"] - found["r2_controls"], atol=1e-12
    )
    np.testing.assert_allclose(found["shared_r2"], found["r2"] - found["unique_r2"], atol=1e-12)
    assert found["omega"]["lengthy"] > 0.95 > 0.15 > found["omega"]["meaning"]
    unique = best.query("metric == 'unique_r2'").set_index("model")
    assert unique["ci_low"]["meaning"] > 0.1
    assert unique["ci_low"]["lengthy"] <= 1e-12  # The fit drops it, so this is 0 but for rounding.


def test_controls_leave_the_models_own_scores_alone(study):
    with_controls, without = (study(controls, "meaning") for controls in (["rating"], []))
    assert set(without.scores["metric"]) == {"r", "r2"}
    for metric in ("r", "r2"):
        assert score(with_controls, metric=metric) == pytest.approx(score(without, metric=metric))


def test_a_ladder_gives_each_step_its_share(study):
    ladder = {"length": ["char_count"], "junk": "nothing", "rating": "Rating"}
    results = study(ladder, "meaning", "nothing")
    steps = [score(results, model="meaning", metric=f"r2_step:{step}") for step in ladder]
    assert steps == pytest.approx([0.25, 0, 0.25], abs=0.09)
    assert abs(steps[1]) < 0.02
    assert sum(steps) == pytest.approx(score(results, model="meaning", metric="r2_controls"))
    assert score(results, model="meaning", metric="unique_r2") == pytest.approx(0.25, abs=0.07)


def test_a_wide_control_does_not_drown_a_narrow_one_in_the_same_list(study):
    results = study(["nothing", "char_count"], "lengthy", "nothing")
    assert score(results, model="lengthy", metric="r2_controls") > 0.18
    assert abs(score(results, model="lengthy", metric="unique_r2")) < 0.02


def test_a_step_that_only_one_target_needs_is_kept_for_it(study):
    table, random = pd.read_csv("t.csv", dtype={"passage": str}), np.random.default_rng(1)
    meaning = np.load("meaning.npy")[0].mean(axis=1, keepdims=True)
    others = pd.DataFrame(meaning / meaning.std() + random.normal(size=(ROWS, 30))).add_prefix(
        "roi_"
    )
    table.assign(junk=random.normal(size=ROWS)).join(others).to_csv("t.csv", index=False)
    ladder = {"length": "char_count", "meaning": "meaning", "junk": "junk"}
    results = study(ladder, "lengthy", "meaning", responses="roi_*", folds={"count": 3, "inner": 2})
    own = {"model": "lengthy", "target": "roi_a"}
    assert abs(score(results, **own, metric="unique_r2")) < 0.03
    assert abs(score(results, **own, metric="r2_step:junk")) < 0.03


def test_results_with_other_control_data_are_not_ranked_together(study):
    study(["rating"], "nothing")
    Path("out").rename("before")
    pd.read_csv("t.csv", dtype=str).assign(rating=np.arange(ROWS) % 7).to_csv("t.csv", index=False)
    study(["rating"], "meaning")
    assert len(harness.load("before", "out").benchmarks) == 2


@pytest.mark.heavy
def test_a_changed_control_is_scored_again(study):
    before = score(study(["meaning"], "nothing", "meaning"), model="nothing", metric="r2_controls")
    np.save("meaning.npy", np.load("nothing.npy")[:, ::-1])
    after = score(study(["meaning"], "nothing", "meaning"), model="nothing", metric="r2_controls")
    assert before > 0.12 > 0.02 > after
    before = score(study(["rating"], "nothing"), metric="r2_controls")
    pd.read_csv("t.csv").assign(rating=np.arange(ROWS) % 7).to_csv("t.csv", index=False)
    assert before > 0.12 > 0.02 > score(study(["rating"], "nothing"), metric="r2_controls")


@pytest.mark.parametrize(
    ("controls", "options", "message"),
    [
        (["ratings"], {}, "no feature, column or model.* Did you mean 'rating'"),
        (["roi_a"], {}, "a response cannot be a control"),
        (["position"], {}, r"ambiguous. Write \{use: position\} or \{use: column"),
        (["gaps"], {}, "'gaps' is empty for item '001.1'"),
        (["typo"], {}, "looks numeric.*item '001.1' has '1O'"),
        (["oasm"], {}, "has 3 layers"),
        ([{"model": "nothing", "layer": 4}], {}, "no layer 4"),
        ([["rating"]], {}, "Write a ladder of controls as a mapping"),
        (["rating"], {"metric": "ols"}, "need a penalty for each set"),
    ],
)
def test_bad_controls_are_refused(study, controls, options, message):
    table = pd.read_csv("t.csv", dtype=str).assign(position="1", gaps="2", typo="3")
    table.loc[5, ["gaps", "typo"]] = "", "1O"
    table.to_csv("t.csv", index=False)
    with pytest.raises(InputError, match=message):
        study(controls, "nothing", **options)
    assert not Path("out").exists()


def test_built_ins_have_default_controls_where_the_metric_can_take_them(run):
    results = run([LENGTH], [SMALL, SMALL | {"name": "plain", "metric": "ols"}])
    assert abs(score(results, benchmark="simulated", metric="unique_r2")) < 0.02
    assert set(results.scores.query("benchmark == 'plain'")["metric"]) == {"r", "r2"}


def test_omega():
    model, controls, joint = np.array(
        [[0.2, 0.1, 0.25], [0.2, 0.3, 0.3], [0.2, -0.1, 0.1], [-0.1, 0.1, 0.2]]
    ).T
    np.testing.assert_allclose(omega(model, controls, joint), [0.25, 1, 0, 1])


def test_oasm_is_a_smoothed_identity_within_each_document():
    rows = activations({"use": "oasm", "sigmas": 0.3}, stimuli_of(list("abcd"), list("ef")))["0"]
    np.testing.assert_allclose(rows[0], [0.99616374, 0.00383626, 0, 0, 0, 0], atol=1e-7)
    assert not rows[:4, 4:].any()


def test_passage_noise_gives_oasm_a_score_only_under_shuffled_folds(run, tiny):
    random = np.random.default_rng(0)
    noise = random.normal(size=(ROWS // 4, 30)).repeat(4, axis=0) + random.normal(size=(ROWS, 30))
    response_table(ROWS).join(pd.DataFrame(noise).add_prefix("v")).to_csv("t.csv")
    entry = {"use": "table", "path": "t.csv", "responses": "v*", "group": "passage", "folds": FOLDS}
    hf = {"use": "hf", "checkpoint": tiny(), "layers": [0, 3]}
    models = ["oasm", "random_embedding", LENGTH, hf, hf | {"name": "u", "init": "untrained"}]
    blocked = run(models, [entry])
    assert blocked.leaderboard["score"].abs().max() < 0.05
    assert blocked.references == []
    shuffled = run([LENGTH], [entry | {"folds": FOLDS | {"method": "kfold"}}])
    assert shuffled.models == ["length"] == list(shuffled.scores["model"].unique())
    assert shuffled.leaderboard["leak_check"][0] > 0.35
    assert "oasm (leak check)" in Path("out/leaderboard.md").read_text()


VECTORS = "the 1 0\nThe 9 9\nCat 0 2\n. . . 5 5\ncafé 3 3\n"


@pytest.mark.parametrize(
    "text",
    [
        VECTORS,
        "5 2\n" + VECTORS,
        "\ufeff" + VECTORS.replace("\n", " \r\n\r\n"),
        VECTORS.replace(" ", "\t"),
    ],
)
def test_word_vectors_from_a_file(text):
    Path("v.txt").write_bytes(text.encode())
    stimuli = stimuli_of(["The cat.", "Café zebra", "zebra", "."])
    rows = activations({"use": "static_embedding", "path": "v.txt"}, stimuli)["0"]
    assert rows.tolist() == [[0.5, 1], [3, 3], [0, 0], [0, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"the 1 0\ncat 1\n", "line 2: expected a word and 2 numbers"),
        (b"the 1 0\ncat 1 2 3\n", "line 2: expected a word and 2 numbers"),
        (b"the 1,5 0\n", "line 1: expected a word and 2 numbers"),
        (b"the,1,0\n", "line 1: expected a word and its numbers"),
        (b"dog 1 0\n", "none of the words"),
        (b"1 2\nthe \xff\xfe\x00", "not UTF-8 text"),
    ],
)
def test_bad_word_vectors(text, message):
    Path("v.txt").write_bytes(text)
    with pytest.raises(InputError, match=message):
        activations({"use": "static_embedding", "path": "v.txt"}, stimuli_of(["the cat"]))


def test_input_embeddings_ignore_position_and_context(tiny):
    import transformers

    entry = {"use": "static_embedding", "checkpoint": tiny(), "pooling": "sum"}
    rows = activations(entry, stimuli_of(["the boy", "hid", "the boy"]))["0"]
    ids = transformers.AutoTokenizer.from_pretrained(tiny())(" the boy")["input_ids"]
    table = transformers.AutoModel.from_pretrained(tiny()).wte.weight.detach().numpy()
    np.testing.assert_allclose(rows[[0, 2]], [table[ids].sum(axis=0)] * 2, atol=1e-6)
