"""The look at the data: what it finds, where that shows, and that sound data raise nothing."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from support.builders import LENGTH, response_table, score, sentences
from support.stories import FEW, RATE, write_study

from harness import InputError
from harness.plan.cells import plan_cells
from harness.suite.loading import load_suite

TABLE = {"use": "table", "path": "t.csv", "responses": "roi_a", "group": "passage", "folds": 3}
RANDOM = {"use": "random_embedding", "width": 64}


def loaded(benchmark):
    suite = load_suite({"models": [LENGTH], "benchmarks": [benchmark]})
    with suite.scope.entered():
        found = plan_cells(suite)[0].benchmark
        return found.tasks, {finding.label: str(finding) for finding in found.findings}


def findings(table, **options):
    table.to_csv("t.csv", index=False)
    return loaded(TABLE | options)[1]


def test_one_bad_cell_is_a_flag_in_every_table_and_names_its_line(command, suite_file):
    table = response_table(200)
    table.loc[10, "roi_a"] = 1000
    table.to_csv("t.csv", index=False)
    suite = suite_file([LENGTH, RANDOM], [TABLE])
    warning = "'roi_a' has values far from all its others (1000) at line 12 of t.csv."
    assert f"Warning (outliers): {warning}" in command("validate", suite)[1]
    status, out, error = command("run", suite, "--out", "out")
    assert (status, "Outliers." in out, f"Warning on table: {warning}" in error) == (0, True, True)
    for name in ("scores", "leaderboard", "fold_scores"):
        assert pd.read_csv(f"out/{name}.csv")["flags"].str.endswith("outliers").all()
    for name in ("index.html", "pages/model-length.html", "pages/benchmark-table.html"):
        assert '<span class="flag">outliers</span>' in Path("out", name).read_text()
    for name in ("leaderboard.md", "latex/table.tex"):
        assert "Outliers." in Path("out", name).read_text()
    assert "Flags: outliers" in command("compare", "out", "length", "random_embedding")[1]


@pytest.mark.parametrize(("code", "count"), [(-999, 3), (9999, 120), (-99, 1), (0, 5), (-1, 30)])
def test_a_code_is_named_and_the_option_gives_the_score_of_empty_cells(run, code, count):
    table = response_table(200).assign(roi_a=lambda t: t["roi_a"] + 30)
    rows = np.random.default_rng(0).choice(200, count, replace=False)
    table.loc[rows, "roi_a"] = np.nan
    assert findings(table) == {}
    expected = score(run([LENGTH], [TABLE]))
    note = findings(table.fillna(code))["missing-value codes"]
    assert f"has {code} at line {rows.min() + 2}" in note and f"`missing_values: [{code}]`" in note
    results = run([LENGTH], [TABLE | {"missing_values": [code]}])
    assert (score(results), "flags" in results.scores) == (expected, False)


def test_assemblies_and_time_series_get_the_same_look_and_option(run):
    values = np.random.default_rng(0).normal(size=(60, 2))
    values[7, 1] = -999
    rows = {"stimulus": sentences(60), "stimulus_id": [f"s{i}" for i in range(60)]}
    labels = {k: ("presentation", v) for k, v in rows.items()} | {
        "neuroid_id": ("neuroid", ["a", "b"])
    }
    xr.DataArray(values, labels, ("presentation", "neuroid")).to_netcdf("a.nc")
    assembly = {"use": "assembly", "path": "a.nc"}
    assert "'b' has -999 at s7 of a.nc" in loaded(assembly)[1]["missing-value codes"]
    [task], found = loaded(assembly | {"missing_values": [-999]})
    assert (found, task.targets.ids) == ({}, ["a"])

    study = write_study("ab", scans=70) | {"folds": FEW}
    assert loaded(study)[1] == {}
    file = sorted(Path().rglob("*.npy"))[0]
    scans = np.load(file)
    scans[20, 0] = -999
    np.save(file, scans)
    assert ":scan20" in loaded(study)[1]["outliers"]
    assert run([RATE], [study]).leaderboard["flags"].item().endswith("; outliers")
    assert loaded(study | {"missing_values": [-999]})[1] == {}


@given(st.integers(0, 10_000), st.sampled_from([30, 200]))
@pytest.mark.heavy
def test_sound_responses_raise_nothing(seed, rows):
    random = np.random.default_rng(seed)
    columns = {
        "times": random.lognormal(5.8, 0.3, rows).round(),
        "rating": random.integers(0, 7, rows),
        "counts": random.poisson(2, rows),
        "correct": random.random(rows) < 0.7,
        "percent": np.minimum(random.normal(80, 12, rows), 99).round(),
    }
    table = response_table(rows).assign(**columns).astype({"correct": int})
    assert findings(table, responses=[*columns], controls=["roi_a", "roi_b"]) == {}


def long_form(table, subjects=5):
    return pd.concat(
        [table.assign(subject=f"s{s}", roi_a=table["roi_a"] + s) for s in range(subjects)]
    )


@pytest.mark.parametrize("group", ["passage", "subject"])
@pytest.mark.parametrize("form", ["by subject", "shuffled, with gaps", "words"])
def test_a_row_for_each_subject_and_stimulus_is_refused(group, form):
    table = response_table(100)
    if form == "words":
        table = table.assign(text=table["text"].str.split()).explode("text")
    table = long_form(table)
    if form == "shuffled, with gaps":
        table = table.sample(frac=0.85, random_state=0)
    with pytest.raises(InputError, match=r"t\.csv: each of the 5 values of 'subject' has the same"):
        findings(table, group=group)


def test_it_is_refused_without_a_column_of_subjects_too():
    with pytest.raises(InputError, match="the sentences repeat within each 'passage'"):
        findings(long_form(response_table(100)).drop(columns="subject"))


def test_copied_passages_are_held_out_together_or_flagged(run):
    table = response_table(100)
    copy = table.assign(passage="copy of " + table["passage"], text=table["text"].str.upper())
    table = pd.concat([table, table.assign(passage=copy["passage"])])
    assert findings(table, responses="roi_b") == {}
    results = run([RANDOM], [TABLE | {"responses": "roi_b"}])
    assert abs(score(results)) < 0.2 and results.info("table").tasks[0].groups == 25
    assert "repeated stimuli" in findings(table, protocol="brainscore-ridge")
    assert "repeated stimuli" in findings(table, folds={"method": "contiguous"})
    findings(pd.concat([table[:100], copy]))
    assert len(set(loaded(TABLE)[0][0].groups)) == 25


def test_ordinary_repeated_words_raise_nothing():
    table = response_table(100).assign(passage=np.arange(100), condition=["a", "b"] * 50)
    table = table.assign(text=table["text"].str.split()).explode("text")
    table.assign(roi_a=np.random.default_rng(0).normal(size=len(table))).to_csv("t.csv")
    [task], found = loaded(TABLE)
    assert (found, [note for note in task.notes if "repeat" in note]) == ({}, [])


@pytest.mark.parametrize("digits", [1, 2, 6])
@pytest.mark.parametrize("above", [False, True])
def test_summary_rows_are_refused_by_their_lines_but_the_word_mean_is_a_stimulus(digits, above):
    table = response_table(40)[["text", "roi_a", "roi_b"]]
    summary = (
        table[["roi_a", "roi_b"]].agg(["mean", "std"]).round(digits).assign(text=["Mean", "SD"])
    )
    lines = "2, 3" if above else "42, 43"
    with pytest.raises(InputError, match=f"is the mean of the others.*rows are {lines}"):
        findings(pd.concat([summary, table] if above else [table, summary]), group=None)
    table.loc[38:, ["text", "roi_a"]] = [["mean", 1.0], ["total", 2.0]]
    assert findings(table, group=None) == {}


def test_chinese_is_flagged_for_its_spaces_controls_and_unknown_words(run):
    random = np.random.default_rng(0)
    texts = [
        "".join(random.choice(list("我们今天去了公园看花猫狗吃饭"), 9 + n % 5)) for n in range(48)
    ]
    unigram = {"use": "unigram", "corpus": "simulated"}
    found = findings(response_table().assign(text=texts))
    assert list(found) == ["text without spaces", "constant control"]
    assert found["constant control"].endswith("word_count.")
    results = run([LENGTH, {"name": "rare", "use": "features", "features": [unigram]}], [TABLE])
    flags = results.leaderboard.set_index("model")["flags"]
    assert ["unknown words" in flags[model] for model in ("length", "rare")] == [False, True]
    assert "| unknown words |" in Path("out/leaderboard.md").read_text()


def test_a_chosen_control_that_is_constant_or_has_codes_is_flagged():
    table = response_table().assign(run=1, rating=[*np.linspace(1, 7, 47), -999])
    assert list(findings(table, controls=["run", "rating"])) == [
        "missing-value codes",
        "constant control",
    ]
    assert findings(table, group=None) == {}  # `position` is constant, but nobody asked for it.


def test_validate_shows_the_shape_and_the_text_as_it_will_be_read(command, suite_file):
    (table := response_table()).to_csv("t.csv", index=False)
    study = write_study("ab", scans=70) | {"folds": FEW}
    out = command("validate", suite_file([LENGTH], [TABLE | {"prefix": "Read:"}, study]))[1]
    assert f"000: 'Read: {' '.join(table['text'][:2])}" in out
    for words in (
        "Stimuli: 48 texts of about",
        "in 12 passages",
        "1 measure (roi_a)",
        "2 subjects (a, b)",
        "scans, 2 s apart",
    ):
        assert words in out


@pytest.mark.parametrize(
    ("needs", "benchmark"),
    [
        ("alice", {"use": "alice"}),
        ("alice", {"use": "alice", "protocol": "blocked-v2"}),
        ("pieman", {"use": "pieman"}),
        ("pereira2018_concepts", {"use": "pereira2018_concepts"}),
        ("naturalstories", {"use": "futrell2018", "protocol": "blocked"}),
    ],
)
@pytest.mark.heavy
def test_real_data_raise_no_alarm(real_data, monkeypatch, needs, benchmark):
    monkeypatch.setenv("HARNESS_DATA_DIR", str(real_data(needs).parent))
    assert loaded(benchmark)[1] == {}


@pytest.mark.parametrize(
    ("label", "change"),
    [
        ("mixed units", {"roi_a": lambda t: t.roi_a.where(t.index < 30, t.roi_a * 1000)}),
        (
            "labels differ in case",
            {"passage": lambda t: np.where(t.index % 2, "p", "P") + t.passage},
        ),
        ("no words", {"text": lambda t: t.index * 3.5}),
        ("control is a response", {"rating": lambda t: 1 - 2 * t.roi_a}),
    ],
)
def test_slips_in_a_table_are_flagged_and_skewed_times_are_not(label, change):
    times = np.random.default_rng(0).lognormal(6, 0.6, 100).round()
    table = response_table(100).assign(roi_a=times, rating=lambda t: t.roi_b)
    assert findings(table, controls=["rating"]) == {}
    assert label in findings(table.assign(**change), controls=["rating"])


def test_an_infinite_response_names_its_line():
    with pytest.raises(InputError, match="line 9: 'roi_a' is missing or infinite"):
        findings(response_table().assign(roi_a=lambda t: t.roi_a.mask(t.index == 7, np.inf)))
