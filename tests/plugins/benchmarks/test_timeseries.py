"""The benchmark `timeseries`, from files to scores."""

import re
import sys
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pandas as pd
import pytest
import scipy.io
import torch
import transformers
from scipy.stats import gamma
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.builders import save_tiny_model, score
from support.stories import (
    FEW,
    RATE,
    bold,
    story,
    tasks_of,
    values_of,
    write_meg,
    write_study,
    write_textgrid,
)

import harness
from harness import InputError
from harness.api import Context, Document, Model, Request, Stimuli
from harness.extraction.cache import entries


@pytest.fixture
def study():
    return write_study()


@pytest.fixture
def single():
    """One subject and one run."""
    return write_study("a", "1") | {"words": "words_1.csv", "responses": "a_1.npy"}


def refused(entry, *parts):
    with pytest.raises(InputError) as error:
        tasks_of(entry)
    for part in parts:
        assert part in str(error.value)


def change(path, how):
    np.save(path, how(np.load(path)))


@pytest.mark.parametrize("resample", ["lanczos", "bin-sum", "glover"])
def test_a_planted_signal_is_found_and_noise_is_not(run, study, resample):
    results = run([RATE], [study | {"resample": resample}])
    least = 0.6 if resample == "glover" else 0.8
    assert score(results, target="up") > least and score(results, target="down") > least
    assert abs(score(results, target="noise")) < 0.15
    assert score(results, target="subject:b") == pytest.approx(score(results), abs=0.1)


def test_scores_match_a_pipeline_written_out_by_hand(run, study):
    from nilearn import signal

    options = {"trim": [6, 4], "detrend": 0, "metric": {"alphas": [10]}, "subjects": ["a"]}
    xs, ys = [], []
    for name in "123":
        lag = np.arange(80)[:, None] - (pd.read_csv(f"words_{name}.csv").onset.values + 0.1) / 2
        rate = (np.sinc(lag) * np.sinc(lag / 3) * (np.abs(lag) <= 3)).sum(axis=1)
        xs.append(np.column_stack([rate[6 - delay : 76 - delay] for delay in (1, 2, 3, 4)]))
        cosine = {"t_r": 2, "high_pass": 1 / 128, "filter": "cosine", "detrend": False}
        y = np.load(f"a_{name}.npy")[6:76]
        ys.append(signal.clean(y, standardize="zscore_sample", **cosine))
    expected = []
    for held in range(3):
        x, y = (np.vstack(parts[:held] + parts[held + 1 :]) for parts in (xs, ys))
        predicted = make_pipeline(StandardScaler(), Ridge(10)).fit(x, y).predict(xs[held])
        expected += [np.corrcoef(predicted[:, i], ys[held][:, i])[0, 1] for i in range(3)]
    assert score(run([RATE], [study | options])) == pytest.approx(np.mean(expected), abs=1e-5)


@pytest.mark.parametrize("runs", ["1", "123"])
@pytest.mark.heavy
def test_slow_drift_scores_about_zero_even_with_position_embeddings(run, tmp_path, runs):
    save_tiny_model("gpt2", tmp_path / "long", max_position_embeddings=2048, num_hidden_layers=1)
    network = transformers.AutoModelForCausalLM.from_pretrained("long")
    phases = torch.arange(2048.0)[:, None] / torch.logspace(1.5, 3, 8)  # Smooth, as trained ones.
    network.transformer.wpe.weight.data = torch.hstack([phases.sin(), phases.cos()])
    network.save_pretrained("long")
    models = [
        {"name": "gpt2", "use": "hf", "checkpoint": "long"},
        {"name": "position", "use": "features", "features": ["position"]},
    ]
    entry = write_study("a", runs, scans=240) | {"regions": []}
    random, time = np.random.default_rng(0), np.linspace(0, 1, 240)[:, None]
    shapes = np.hstack([time, np.exp(-3 * time), np.sin(7 * time), np.cos(4 * time + 1)])
    drift = shapes @ random.normal(size=(4, 60))  # The same in every run, as a scanner's is.
    for name in runs:
        np.save(f"a_{name}.npy", 100 + drift + 0.05 * random.normal(size=drift.shape))
    unfiltered = entry | {"name": "raw", "high_pass": None, "detrend": 0}
    results = run(models, [entry, unfiltered])
    for model in ("gpt2", "position"):
        for metric in ("r", "r2"):
            assert abs(score(results, model=model, benchmark="timeseries", metric=metric)) < 0.03
        if runs == "123":  # Without the filter, the same data do mislead.
            assert score(results, model=model, benchmark="raw", metric="r2") > 0.1


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_no_context_holds_future_words(tiny, single, family):
    [task] = tasks_of(single)
    [document] = task.stimuli.documents
    model = Model.model_validate({"use": "hf", "checkpoint": tiny(family)})

    def last_layer(texts):
        parts = [(str(index), text) for index, text in enumerate(texts)]
        request = Request(Stimuli((Document.from_parts("", parts),)), task.protocol.reading, ["3"])
        return model.activations(request, Context())["3"]

    before = last_layer(document.parts[:60])
    after = last_layer([*document.parts[:45], *["zebra"] * 15])
    assert after[:45] == pytest.approx(before[:45], abs=1e-5)
    assert np.abs(after[45] - before[45]).max() > 0.01
    assert task.protocol.reading.bidirectional_context.words == 31


def test_neither_a_benchmark_nor_a_model_may_ask_to_look_ahead(run, tiny, single):
    model, ahead = {"use": "hf", "checkpoint": tiny("bert")}, {"lookahead": True}
    for models, benchmarks in (([model], [single | ahead]), ([model | ahead], [single])):
        with pytest.raises(InputError, match="nobody has met"):
            run(models, benchmarks)


def test_a_given_context_holds_for_masked_models_too(run, tiny, single):
    model = {"use": "hf", "checkpoint": tiny("bert"), "layers": [1]}
    short = {"context": {"words": 1}}
    results = run(
        [model, model | short | {"name": "short"}], [single, single | short | {"name": "b"}]
    )
    usual, by_benchmark, by_model, _ = results.scores.query(
        "target == 'all' and layer == '1' and metric == 'r'"
    )["score"]
    assert by_benchmark == by_model != usual


def test_rows_keep_their_runs_and_times(study):
    [task] = tasks_of(study | {"trim": [5, 3], "start": {"1": 0, "2": 1.5, "3": -4}})
    assert (task.rows[0], task.rows[72], len(task.rows)) == ("1:scan5", "2:scan5", 216)
    assert task.extras["times"][[0, 72, 144]].tolist() == [10, 11.5, 6]
    assert task.extras["runs"] == list(task.groups) == [run for run in "123" for _ in range(72)]
    word = task.stimuli.documents[1].items[0]
    assert (word.onset, word.offset) == pytest.approx(story(160, 1).onset[0] + np.array([0, 0.2]))


def test_default_delays_and_gap_follow_the_time_between_scans(single):
    np.save("a_1.npy", np.random.default_rng(0).normal(size=(320, 3)))
    [task] = tasks_of(single | {"tr": 0.5})
    assert (task.to_rows.tr, task.to_rows.delays, task.protocol.folds.gap) == (2, (1, 2, 3, 4), 20)
    [task] = tasks_of(single | {"tr": 0.5, "delays": [4, 8]})
    assert (task.to_rows.tr, task.to_rows.delays) == (0.5, (4, 8))
    [task] = tasks_of(single | {"tr": 0.5, "folds": {"gap": 2, "count": 4}})
    assert (len(task.folds), task.folds[0].train[0]) == (4, "1:scan82")


@pytest.mark.parametrize("tr", [0.4, 0.72, 1.5, 2, 3])
def test_the_defaults_cover_a_clean_response_at_any_tr(run, tr):
    random = np.random.default_rng(0)
    for name in "123":
        onsets = random.uniform(0.2, 0.7, 400).cumsum()
        words = random.choice(["a", "owl", "lantern", "unmistakable"], 400)
        pd.DataFrame({"word": words, "onset": onsets}).to_csv(f"w{name}.csv", index=False)
        lag = np.arange(0, 190, tr)[:, None] - onsets
        np.save(
            f"b{name}.npy", (gamma.pdf(lag, 6) - gamma.pdf(lag, 16) / 6) @ np.char.str_len(words)
        )
    entry = {"use": "timeseries", "words": "w{run}.csv", "responses": "b{run}.npy", "tr": tr}
    entry |= {"trim": [round(24 / tr), round(16 / tr)], "high_pass": None, "controls": []}
    model = RATE | {"features": ["char_count"]}
    assert score(run([model], [entry | {"detrend": 0}])) > 0.95
    assert tasks_of(entry)[0].features(np.ones((1200, 1))).shape[1] <= 4
    encoder = harness.fit(model, entry | {"detrend": 0})
    predicted = encoder.predict(pd.read_csv("w1.csv")).to_numpy()[:, 0]
    rows = slice(round(24 / tr), round(170 / tr))
    assert np.corrcoef(predicted[rows], np.load("b1.npy")[rows])[0, 1] > 0.95


def test_marked_scans_are_censored():
    study = write_study("a") | {"confounds": "c{subject}{run}.csv", "confound_columns": "drift"}
    for name in "123":
        spike = {"outlier00": np.arange(80) == 40} if name == "2" else {}
        table = pd.DataFrame({"drift": np.sin(np.arange(80)), **spike}).astype(float)
        table.to_csv(f"ca{name}.csv", index=False)
    [task] = tasks_of(study | {"censor": "outlier*"})
    assert np.flatnonzero(np.isnan(values_of(task)).any(axis=1)).tolist() == [120]
    with pytest.raises(InputError, match="other values than 0 and 1"):
        tasks_of(study | {"censor": "drift"})


def test_aligned_subjects_keep_the_words_that_only_some_rejected():
    write_study()
    entry = write_meg() | {"protocol": "blocked-v2", "aligned": True}
    [whole] = tasks_of(entry)
    for subject, rows in (("m", [3, 9]), ("n", [3, 12])):
        values = np.load(f"meg-{subject}-z.npy")
        values[rows] = np.nan
        np.save(f"meg-{subject}-z.npy", values)
    [task] = tasks_of(entry)
    assert set(whole.rows) - set(task.rows) == {"z:word3"}
    assert task.fits_group and np.isnan(values_of(task)).sum() == 2 * 4


def test_dead_voxels_and_subjects_are_left_out_and_reported():
    study = write_study("abc")
    change("a_2.npy", lambda x: x * [0, 1, 1] + [7.3, 0, 0])
    change("b_3.npy", lambda x: np.where(np.arange(240).reshape(80, 3) == 31, np.nan, x))
    for run in "123":
        change(f"c_{run}.npy", np.zeros_like)
    [task] = tasks_of(study | {"missing": "drop"})
    assert task.targets.ids == ["a:1", "a:2", "b:0", "b:2"]
    notes = " ".join(task.notes)
    assert "missing values: b:1" in notes and "constant: a:0, c:0" in notes
    assert "no usable target: c" in notes


def test_uneven_subjects_get_tasks_of_their_own_on_the_same_stimuli(run):
    study = write_study("abcd", "1234") | {"uneven": True}
    Path("b_2.npy").unlink()
    change("d_1.npy", lambda x: 0 * x[:-2])
    whole, short = tasks_of(study)
    assert [sorted(set(t.targets.subjects)) for t in (whole, short)] == [["a", "c"], ["b"]]
    assert whole.stimuli == short.stimuli and "no usable target: d" in " ".join(whole.notes)
    alone = run([RATE], [study | {"subjects": ["b"], "runs": ["1", "3", "4"]}], out="alone")
    assert score(run([RATE], [study]), target="subject:b") == pytest.approx(score(alone))


def test_confounds_are_removed(run, study):
    for name in "123":
        rate = bold(pd.read_csv(f"words_{name}.csv"))
        table = pd.DataFrame({"trans_x": rate, "trans_x_d": np.diff(rate, prepend=np.nan)})
        for subject in "ab":
            path = f"{subject}_{name}.tsv"
            table.assign(other=np.nan).to_csv(path, sep="\t", na_rep="n/a", index=False)
    study |= {"confounds": "{subject}_{run}.tsv", "confound_columns": "trans_*"}
    assert abs(score(run([RATE], [study]), target="up")) < 0.15
    refused(study | {"confound_columns": []}, "a_1.tsv", "'other' has no value in row 1")
    refused(study | {"confounds": "a_{run}.tsv"}, "{run}, {subject}")
    table[:70].to_csv("b_2.tsv", sep="\t", index=False, na_rep="n/a")
    refused(study, "b_2.tsv has 70 rows", "b_2.npy has 80")


def test_repeats_of_a_test_run_give_a_normalised_correlation(run):
    study = write_study("a", "1234", scans=300) | {"test_runs": "4", "regions": []}
    random, rate = np.random.default_rng(1), bold(pd.read_csv("words_4.csv"), 300)
    for name in "123":
        change(f"a_{name}.npy", lambda x: np.repeat(x[:, :1], 20, axis=1))
    for repeat in range(4):
        np.save(f"a_4_take{repeat}.npy", rate[:, None] + 2 * random.normal(size=(300, 20)))
    study |= {"responses": ["{subject}_{run}.npy", "{subject}_{run}_take{repeat}.npy"]}
    refused(study, "a_4.npy", "a_4_take0.npy", "both run '4'")
    Path("a_4.npy").unlink()
    [task] = tasks_of(study)
    [fold] = task.folds
    assert {row[0] for row in fold.test} == {"4"} and len(fold.inner) == 3
    assert len(set(task.groups[900:])) == 10
    best = run([RATE], [study]).scores.query(
        "target == 'all' and layer == 'best' and metric == 'r'"
    )
    assert best.score.item() == pytest.approx(0.5**0.5, abs=0.06)
    assert best.normalized.item() == pytest.approx(1, abs=0.06)
    refused(study | {"folds": 3}, "one fold")


def test_a_story_heard_twice_is_never_on_both_sides_of_a_fold():
    study = write_study("a", "1234")
    Path("words_4.csv").write_text(Path("words_2.csv").read_text())
    [task] = tasks_of(study)
    held = sorted("".join(sorted({row[0] for row in fold.test})) for fold in task.folds)
    assert held == ["1", "24", "3"]
    refused(study | {"test_runs": "4"}, "'2' has the same words as the test run '4'")
    refused(study | {"runs": ["2", "4"]}, "'2' and '4' have the same words")


def test_word_locked_sensors_are_scored_by_time_bin(run):
    words = story(120).reset_index(drop=True)
    words.loc[[10, 50], "word"] = "+"
    words.to_csv("words.csv", index=False)
    random, length = np.random.default_rng(0), words.word.str.len().to_numpy()
    for subject in "ab":
        epochs = 1e-13 * random.normal(size=(len(words), 8, 3))
        epochs[:, :, 1] += 1e-13 * length[:, None]
        epochs[[20, 21] if subject == "b" else []] = np.nan
        np.save(f"{subject}.npy", epochs.astype("f4"))
    entry = {"use": "timeseries", "words": "words.csv", "responses": "{subject}.npy"}
    entry |= {"rows": "words", "skip": "+", "folds": FEW}
    a, b = tasks_of(entry)
    assert (len(a.rows), set(a.rows) - set(b.rows)) == (len(words) - 2, {"1:word19", "1:word20"})
    results = run([RATE | {"features": ["char_count"]}], [entry])
    assert score(results, target="bin1") > 0.8 and abs(score(results, target="bin2")) < 0.1
    change("a.npy", lambda x: x[:100])
    refused(entry, "a.npy has 100 rows", f"words.csv has {len(words) - 2} words")
    refused(entry | {"delays": [1]}, "remove delays")


def save_hdf5(path, values):
    with h5py.File(path, "w") as file:
        file["group/bold"], file["tr"] = values, 2.0


def frame(values):
    return pd.DataFrame(values, columns=["up", "down", "noise"])


def as_typed(path, values):
    text = frame(values).rename(columns=str.upper).to_csv(index=False, sep=";", decimal=",")
    path.write_bytes(f"\ufeffMy study;;\n\n{text};;\n".replace("\n", "\r\n").encode())


WRITERS = {
    "spaces.txt": np.savetxt,
    "comment.txt": lambda p, x: np.savetxt(p, x, header="up down noise"),
    "bare.csv": lambda p, x: np.savetxt(p, x, delimiter=","),
    "index.csv": lambda p, x: frame(x).to_csv(p),
    "numbered.csv": lambda p, x: pd.DataFrame(x).to_csv(p, index=False),
    "pandas.csv": lambda p, x: pd.DataFrame(x).to_csv(p),
    "reordered.tsv": lambda p, x: frame(x).iloc[:, ::-1].assign(x=1).to_csv(p, sep="\t"),
    "parcels.csv": lambda p, x: pd.DataFrame(x, columns=[1, 2, 3]).to_csv(p, index=False),
    "remarks.csv": lambda p, x: frame(x).assign(remarks="seen twice").to_csv(p, index=False),
    "commas.txt": lambda p, x: frame(x).to_csv(p, sep=" ", decimal=",", index=False),
    "typed.CSV": as_typed,
    "data.h5": save_hdf5,
    "old.mat": lambda p, x: scipy.io.savemat(p, {"bold": x, "tr": 2.0, "who": "someone"}),
    "v73.mat": lambda p, x: save_hdf5(p, x.T),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_of_responses_gives_the_same_targets(single, name):
    WRITERS[name](Path(name), np.load("a_1.npy"))
    [expected], [task] = tasks_of(single), tasks_of(single | {"responses": name})
    assert values_of(task) == pytest.approx(values_of(expected), abs=1e-5)
    assert task.targets.regions == ["up", "down", "noise"]


@pytest.mark.parametrize(
    "text, message",
    [
        ("a,b\n0.1,0.2\n,\n0.3,0.4\n", "line 3: the row is empty"),
        ("a,b\n,\n0.3,0.4\n", "line 2: the row is empty"),
        ("17,42,8\n0.1,0.2,0.3\n", "line 1: these whole numbers may be names or values"),
        ("0\n0.1\n0.2\n", "line 1: these whole numbers may be names or values"),
        ("0.1 oops 0.3\n0.1 0.2 0.3\n", "line 1: 'column 2' has 'oops'"),
        ("0.1 0.2\n0.3\n0.1 0.2\n", "line 2: 1 values, not 2"),
    ],
)
def test_a_line_that_may_or_may_not_be_a_scan_is_refused(single, text, message):
    Path("bold.txt").write_text(text)
    refused(single | {"responses": "bold.txt"}, f"bold.txt, {message}")


@pytest.fixture
def nifti(single):
    affine, labels = np.diag([3.0, 3, 3, 1]), np.zeros((4, 5, 6), "i2")
    labels[0, 1, 2], labels[2, 0, 5], labels[3, 4, 0] = 2, 1, 2
    volume = np.zeros((4, 5, 6, 80))
    volume[labels > 0] = np.load("a_1.npy").T
    image = nibabel.Nifti1Image(volume, affine)
    image.header.set_zooms((3, 3, 3, 1.5))
    image.to_filename("bold.nii.gz")
    for name, values, scale in [("mask", labels, 1), ("small", labels[1:], 1), ("far", labels, 2)]:
        nibabel.Nifti1Image(values, affine * [scale, 1, 1, 1]).to_filename(f"{name}.nii")
    nibabel.Nifti1Image(labels / 3, affine).to_filename("soft.nii")
    return single | {"responses": "bold.nii.gz", "mask": "mask.nii", "regions": ["one", "two"]}


def test_nifti_is_read_through_its_mask(single, nifti):
    [expected], [task] = tasks_of(single), tasks_of(nifti)
    assert values_of(task) == pytest.approx(values_of(expected), abs=1e-4)
    assert task.targets.regions == ["two", "one", "two"]
    assert task.targets.coordinates.tolist() == [[0, 3, 6], [6, 0, 15], [9, 12, 0]]
    assert "`tr` is 2 s, but the header of bold.nii.gz says 1.5 s." in task.notes


def test_a_wrong_mask_is_refused(nifti):
    refused(nifti | {"mask": "small.nii"}, "small.nii", "(3, 5, 6)", "bold.nii.gz", "(4, 5, 6)")
    refused(nifti | {"mask": "far.nii"}, "far.nii", "[[6.0, 0.0", "[[3.0, 0.0")
    refused(nifti | {"mask": "soft.nii"}, "soft.nii", "Threshold")
    refused(nifti | {"mask": None}, "need a `mask`")
    refused(nifti | {"regions": "one"}, "up to 2", "has 1")


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid", "chronological"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_textgrids_give_the_words_of_the_table(single, form, encoding):
    words = story().copy()
    words.loc[3, "word"], words.loc[4, "word"] = '"café"', "no!"
    words.to_csv("words_1.csv", index=False)
    path = Path("story.TextGrid")
    write_textgrid(path, words, form, pause="{SP}")
    text = path.read_text(encoding="utf-8")
    path.write_text(text.rstrip(), encoding=encoding, newline="\r\n")
    [expected], [task] = tasks_of(single), tasks_of(single | {"words": str(path)})
    assert task.stimuli.texts == expected.stimuli.texts
    assert task.to_rows.words[0] == pytest.approx(expected.to_rows.words[0])
    if form != "chronological":
        path.write_text(text[:-300], encoding=encoding)
        refused(single | {"words": str(path)}, "story.TextGrid")


def test_bids_events_milliseconds_and_a_column_of_runs_give_the_same_words(study):
    tables = {run: pd.read_csv(f"words_{run}.csv") for run in "123"}
    for run, table in tables.items():
        other = pd.DataFrame({"word": ["n/a"], "onset": [500], "duration": ["n/a"]})
        pd.concat([other, table]).to_csv(f"run-{run}_events.tsv", sep="\t", index=False)
    whole = pd.concat(table.assign(Run=run) for run, table in tables.items())
    whole = whole.assign(Start=whole.onset * 1000, Offset=(whole.onset + 0.2) * 1000)
    whole.drop(columns=["onset", "duration"]).to_csv("all.csv", index=False)
    [expected] = tasks_of(study)
    for options in (
        {"words": "run-{run}_events.tsv"},
        {"words": "all.csv", "onset": "start", "time_unit": "ms"},
    ):
        [task] = tasks_of(study | options)
        assert task.stimuli.texts == expected.stimuli.texts
        assert np.hstack(task.to_rows.words) == pytest.approx(np.hstack(expected.to_rows.words))


def test_names_may_hold_underscores_and_runs_sort_by_number():
    [task] = tasks_of(write_study(["s_018", "s_2"], ["part_10", "part_2", "part_9"]))
    assert list(dict.fromkeys(task.groups)) == ["part_2", "part_9", "part_10"]
    assert set(task.targets.subjects) == {"s_018", "s_2"}


def edit_words(how):
    how(pd.read_csv("words_2.csv")).to_csv("words_2.csv", index=False)


FAULTS = {
    "milliseconds": (
        lambda: edit_words(lambda t: t.assign(onset=t.onset * 1000)),
        r"words_2.csv: a word comes every \d{3} s, where 0.02 to 20 s .* `time_unit: ms`",
    ),
    "durations": (
        lambda: edit_words(lambda t: t.assign(duration=200)),
        r"words_2.csv: a word lasts 200 s, but one comes every 0\.\d+ s",
    ),
    "scans as the unit": (
        lambda: edit_words(lambda t: t.assign(onset=t.onset / 2)),
        r"words_2.csv: the words run from .* to 7\d.* s, but the 80 scans .* 0 to 160 s",
    ),
    "unsorted": (
        lambda: edit_words(lambda t: t.assign(onset=t.onset.mask(t.index == 5, 99))),
        r"words_2.csv, line 8: '.*' starts at [\d.]+ s, but the word before it at 99 s",
    ),
    "too few scans": (
        lambda: [change(f"{s}_2.npy", lambda x: x[:60]) for s in "ab"],
        r"words_2.csv: the words run from .* to 15\d.* s, but the 60 scans of .*a_2.npy .* 120 s",
    ),
    "one subject short": (
        lambda: change("b_2.npy", lambda x: x[4:]),
        r"b_2.npy has 76 scans, but .*a_2.npy has 80",
    ),
    "other columns": (
        lambda: change("b_2.npy", lambda x: x[:, :2]),
        r"b_2.npy has 2 columns, but .*b_1.npy has 3",
    ),
    "missing run": (
        lambda: Path("b_2.npy").unlink(),
        r"b_2.npy: no such file, so subject 'b' has 2 of the 3 runs",
    ),
    "run that nobody has": (
        lambda: [Path(f"{s}_3.npy").unlink() for s in "ab"],
        r"a_3.npy: no such file, so subject 'a' has 2 of the 3 runs",
    ),
    "missing words": (
        lambda: Path("words_2.csv").unlink(),
        r"words_2.csv: no such file, so there are words for 2 of the 3 runs",
    ),
    "pickle": (
        lambda: np.save("a_1.npy", np.array([{}, {}], dtype=object)),
        r"a_1.npy: cannot read it",
    ),
    "truncated": (
        lambda: Path("a_1.npy").write_bytes(Path("a_1.npy").read_bytes()[:500]),
        r"a_1.npy: cannot read it",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_faulty_files_are_named_with_both_numbers(study, fault):
    spoil, message = FAULTS[fault]
    spoil()
    with pytest.raises(InputError) as error:
        tasks_of(study)
    assert re.search(message, str(error.value)), error.value


@pytest.mark.parametrize(
    "options, message",
    [
        ({"tr": None}, "Give `tr`"),
        ({"tr": 2000}, "less than or equal to 30"),
        ({"high_pass": 0.008}, "not a frequency"),
        ({"trim": [40, 35]}, "5 of its 80 rows"),
        ({"test_runs": "7"}, "There is no run '7'"),
        ({"test_runs": ["1", "2", "3"]}, "runs of both kinds"),
        ({"words": "words_1.csv"}, "the words of 1 run, but the responses have 3"),
        ({"responses": "{sub}_{run}.npy"}, "but not {sub}"),
        ({"subjects": ["a", "z"]}, "subject 'z' has 0 of the 3 runs"),
        ({"regions": ["x", "y"]}, "3 columns, but there are 2 regions"),
    ],
)
def test_faulty_options_are_explained(study, options, message):
    refused(study | options, message)


def test_a_transposed_array_is_recognised(single):
    change("a_1.npy", np.transpose)
    refused(single | {"regions": []}, "the 3 scans", "If the 80 columns are the scans")


def test_a_missing_extra_gives_its_install_command(single, monkeypatch):
    monkeypatch.setitem(sys.modules, "nilearn", None)
    refused(single | {"resample": "spm"}, 'pip install ".[neuro]"')


def test_cleaned_responses_follow_the_files_and_survive_a_damaged_cache(single):
    before = values_of(tasks_of(single)[0]).copy()
    [entry] = entries()
    for file in entry.folder.glob("*.npy"):
        file.write_bytes(file.read_bytes()[:-8])
    assert values_of(tasks_of(single)[0]) == pytest.approx(before)
    change("a_1.npy", np.negative)
    assert values_of(tasks_of(single)[0]) == pytest.approx(-before)
    assert np.abs(values_of(tasks_of(single | {"high_pass": 64})[0]) + before).max() > 0.01
