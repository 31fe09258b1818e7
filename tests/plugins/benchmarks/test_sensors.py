"""MEG, EEG and ECoG on simulated files, with MNE's own epochs as the oracle."""

import runpy
from pathlib import Path

import mne
import numpy as np
import pandas as pd
import pytest
import scipy.io
import yaml
from harness_plugins.benchmarks.timeseries import mne_files
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter1d
from support.builders import score
from support.doc_blocks import blocks_of
from support.paths import ROOT
from support.stories import FEW, story, tasks_of, values_of

import harness
from harness.analysis.time_course import sensor_scores, time_course
from harness.api import InputError
from harness.report.figures import time_course as figures

mne.set_log_level("error")

HZ = 100
NAMES = ["Fz", "Cz", "Pz", "Oz"]
LENGTH = {"name": "length", "use": "features", "features": ["char_count"]}
ENTRY = {"use": "timeseries", "rows": "words", "words": "words.csv", "folds": FEW}
CUT = {"epoch": [-0.2, 0.6], "bin": 0.1}
RAW = ENTRY | CUT | {"responses": "a_raw.fif"}
EPOCHS = ENTRY | {"responses": "a-epo.fif", "bin": 0.1}
ALONE = {key: value for key, value in EPOCHS.items() if key != "words"}


@pytest.fixture
def words():
    table = story(150)
    table = table.assign(onset=(table.onset + 1).round(2))
    table.to_csv("words.csv", index=False)
    return table


def recording(words, kind="eeg", scale=1e-6, first_samp=0, hz=HZ, seed=0):
    """Pz follows a word's length from 300 to 400 ms after its onset. So does the EOG."""
    random = np.random.default_rng(seed)
    samples = random.normal(size=(6, 152 * hz))
    for onset, word in zip(words.onset, words.word, strict=True):
        samples[[2, 4], round((onset + 0.3) * hz) : round((onset + 0.4) * hz)] += len(word) - 4
    info = mne.create_info([*NAMES, "EOG1", "STI"], hz, [kind] * 4 + ["eog", "stim"])
    for channel, y in zip(info["chs"], (0.06, 0.01, -0.04, -0.08), strict=False):
        channel["loc"][:3] = -0.03, y, 0.07
    return mne.io.RawArray(scale * samples, info, first_samp)


def cut(raw, words, metadata=("word",), **options):
    samples = (words.onset * raw.info["sfreq"]).round().astype(int) + raw.first_samp
    events = np.column_stack([samples, 0 * samples, 0 * samples + 1])
    options = {"tmin": -0.2, "tmax": 0.6, "baseline": None, "preload": True} | options
    table = words[[*metadata]] if metadata else None
    return mne.Epochs(raw, events, metadata=table, **options)


def assert_same(task, epochs, picks=NAMES):
    """The task holds these epochs' means over 100 ms, z-scored."""
    means = epochs.get_data(picks)[..., :-1].reshape(len(epochs), len(picks) * 8, -1).mean(axis=-1)
    assert values_of(task) == pytest.approx((means - means.mean(0)) / means.std(0), abs=1e-4)


def plain(entry):
    """The only task, with no drift removed."""
    [task] = tasks_of(entry | {"high_pass": None, "detrend": 0})
    return task


def refused(entry, message):
    with pytest.raises(InputError, match=message):
        tasks_of(entry)


def write_edf(raw, path):
    """One record for each second, of 16-bit microvolts."""
    count, seconds = len(NAMES) + 1, raw.n_times // HZ
    head = [("0", 8), ("X", 80), ("X", 80), ("01.01.20", 8), ("00.00.00", 8)]
    head += [(256 * (count + 1), 8), ("", 44), (seconds, 8), (1, 8), (count, 4)]
    head += [(name, 16) for name in raw.ch_names[:count]]
    each = [("", 80), ("uV", 8), (-32, 8), (32, 8), (-32000, 8), (32000, 8), ("", 80), (HZ, 8)]
    head += [field for field in [*each, ("", 32)] for _ in range(count)]
    samples = (raw.get_data()[:count] * 1e9).reshape(count, seconds, HZ).swapaxes(0, 1)
    text = "".join(str(value).ljust(width) for value, width in head)
    Path(path).write_bytes(text.encode() + samples.round().astype("<i2").tobytes())


def write_brainvision(raw, path):
    (raw.get_data()[:5].T * 1e6).astype("<f4").tofile("a.eeg")
    common = "[Common Infos]\nDataFile=a.eeg\n"
    Path("a.vmrk").write_text(
        f"Brain Vision Data Exchange Marker File, Version 1.0\n{common}[Marker Infos]\n"
    )
    channels = "".join(f"Ch{i + 1}={name},,1,uV\n" for i, name in enumerate(raw.ch_names[:5]))
    Path(path).write_text(
        f"Brain Vision Data Exchange Header File Version 1.0\n{common}MarkerFile=a.vmrk\n"
        "DataFormat=BINARY\nDataOrientation=MULTIPLEXED\nNumberOfChannels=5\n"
        f"SamplingInterval={1e6 / HZ}\n[Binary Infos]\nBinaryFormat=IEEE_FLOAT_32\n"
        f"[Channel Infos]\n{channels}"
    )


def binned(words):
    return cut(recording(words), words).get_data(NAMES)[..., :-1].reshape(-1, 4, 8, 10).mean(-1)


FORMATS = {
    "a_raw.fif": lambda w, path: recording(w, "mag", 1e-13, first_samp=4321).save(path),
    "a_ieeg.fif.gz": lambda w, path: recording(w, "ecog", hz=128).save(path),
    "a-epo.fif": lambda w, path: cut(recording(w), w, tmin=-0.5, tmax=1, decim=2).save(path),
    "a.edf": lambda w, path: write_edf(recording(w), path),
    "a.vhdr": lambda w, path: write_brainvision(recording(w), path),
    "a.npy": lambda w, path: np.save(path, binned(w)),
    "a.mat": lambda w, path: scipy.io.savemat(path, {"erp": binned(w)}),
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_format_gives_the_planted_signal_at_its_sensor_and_time(run, words, name):
    FORMATS[name](words, name)
    results = run([LENGTH], [ENTRY | CUT | {"responses": name, "protocol": "blocked-v2"}])
    course = time_course(results).query("layer == 'best'").set_index("latency_ms")
    assert course.index.tolist() == list(range(-150, 600, 100))
    assert course.score.idxmax() == 350
    assert course.ci_low[350] < course.score[350] < course.ci_high[350]
    table = sensor_scores(results)
    found = table[table.score > 0.5]
    sensor = "2" if name.endswith(("npy", "mat")) else "Pz"
    assert found[["sensor", "latency_ms"]].to_numpy().tolist() == [[sensor, 350]]
    assert found.score.item() > 0.9 and len(table) == 4 * 8
    by_time = table.groupby("latency_ms").score.mean()
    assert by_time.to_numpy() == pytest.approx(course.score.to_numpy(), abs=1e-6)


@pytest.mark.parametrize("date", [None, 1_600_000_000])
def test_raw_is_cut_as_mne_cuts_it_without_bad_spans_and_channels(words, date, monkeypatch):
    monkeypatch.setattr(mne_files, "_CHUNK_VALUES", 6000)
    raw = recording(words, first_samp=2500).set_meas_date(date)
    raw.set_annotations(mne.Annotations([20, 60, 90], [3, 0, 5], ["BAD_blink", "bad", "music"]))
    raw.info["bads"] = ["Cz"]
    raw.set_eeg_reference(projection=True).crop(0, words.onset.iloc[-1] + 0.3)
    raw.save("a_raw.fif")
    task, epochs = plain(RAW), cut(raw, words)
    assert list(task.rows) == [f"1:word{index}" for index in epochs.selection]
    assert len(task.stimuli) == len(words) > len(epochs) + 5
    assert_same(task, epochs, ["Fz", "Pz", "Oz"])
    lost = f"1 of 4 sensors as bad (Cz). Left out: {len(words) - len(epochs)} of {len(words)} words"
    assert lost in " ".join(task.notes) and "25 s into the acquisition" in " ".join(task.notes)

    words.assign(onset=words.onset + 25).to_csv("words.csv", index=False)
    assert_same(plain(RAW | {"clock": "acquisition"}), epochs, ["Fz", "Pz", "Oz"])
    refused(RAW, r"from 26\.\d+ to 17\d\.?\d* s, but .* at 100 Hz run from 0 to 14\d.* `clock`")


@pytest.mark.parametrize("entry", [RAW, EPOCHS], ids=["raw", "epochs"])
def test_every_part_of_a_split_file_is_read_and_hashed(words, entry):
    def save(raw):
        data = raw if entry is RAW else cut(raw, words)
        data.save(entry["responses"], split_size=2**20 + 250_000, overwrite=True)

    save(raw := recording(words))
    parts, before = sorted(Path().glob("a*.fif")), plain(entry)
    assert len(parts) > 1 and {p.name for p in parts} < {s.path.name for s in before.sources}
    assert_same(before, cut(raw, words))
    first = Path(entry["responses"]).read_bytes()
    save(raw.apply_function(lambda x: np.concatenate([x[:-500], -x[-500:]])))
    Path(entry["responses"]).write_bytes(first)
    assert_same(plain(entry), cut(raw, words))
    next(part for part in parts if part.name != entry["responses"]).unlink()
    refused(entry, "with all its parts")


@pytest.mark.parametrize("metadata", [(), ("word",), ("word", "onset")])
def test_dropped_epochs_stay_in_the_text_and_the_baseline_is_as_stored(words, metadata):
    words.loc[[3, 40], "word"] = "+"
    words.to_csv("words.csv", index=False)
    epochs = cut(recording(words, first_samp=700), words, metadata, baseline=(None, 0))
    epochs.drop([0, 10, 11]).save("a-epo.fif")
    task = plain(EPOCHS | {"skip": ["+"]})
    assert list(task.stimuli.texts) == [word for word in words.word if word != "+"]
    assert_same(task, epochs[~np.isin(epochs.selection, [3, 40])])
    assert f"3 of {len(words) - 2} words" in " ".join(task.notes)


def test_epochs_that_forgot_what_was_dropped_are_found_by_their_times(words):
    kept = words.drop(index=[5, 6, 50])
    epochs = cut(recording(words), kept, ())
    epochs.save("a-epo.fif")
    task = plain(EPOCHS)
    assert list(task.rows) == [f"1:word{index}" for index in kept.index]
    assert_same(task, epochs)


@pytest.mark.filterwarnings("ignore:The events passed")
def test_metadata_serve_as_the_words_with_the_times_of_the_events(words):
    epochs = cut(recording(words, hz=200), words, decim=2).drop([7])
    epochs[np.random.default_rng(0).permutation(len(epochs))].save("a-epo.fif")
    task, kept = plain(ALONE), words.drop(index=7)
    assert list(task.stimuli.texts) == kept.word.tolist()
    assert task.timeline.times == pytest.approx(kept.onset.to_numpy())
    assert_same(task, epochs)
    flags = [note.label for note in task.notes if hasattr(note, "label")]
    assert flags == ["dropped epochs", "constant control"]  # Each row is one word.


def test_metadata_may_name_runs_and_have_no_times(words):
    epochs = cut(recording(words), words)
    table = pd.DataFrame({"Word": words.word, "run": 1 + np.arange(len(words)) * 3 // len(words)})
    mne.EpochsArray(epochs.get_data(), epochs.info, tmin=-0.2, metadata=table).save("a-epo.fif")
    task = plain(ALONE | {"bin": None, "epoch": [-0.02, 0.01]})
    assert list(task.groups) == table.run.astype(str).tolist()
    assert task.targets.layout["latency"].tolist() == [-20, -10, 0, 10] * 4
    assert "have no times" in " ".join(task.notes)


def test_no_epoch_is_cut_at_a_guessed_time(words):
    recording(words).save("a_raw.fif")
    words.assign(onset=words.onset.mask(words.index == 9)).to_csv("words.csv", index=False)
    task = plain(RAW)
    assert {item.id for item in task.stimuli.documents[0].items} - {*task.rows} == {"1:word9"}


def test_bids_names_the_types_and_the_bad_channels_of_an_edf_file(words):
    write_edf(recording(words), "sub-1_task-a_ieeg.edf")
    table = {"name": NAMES, "type": ["ECOG", "MISC", "SEEG", "ECOG"]}
    table = pd.DataFrame(table).assign(status=["bad", "good", "good", "n/a"])
    table.to_csv("sub-1_task-a_channels.tsv", sep="\t", index=False)
    layout = plain(RAW | {"responses": "sub-1_task-a_ieeg.edf"}).targets.layout
    assert layout["sensor"][::8].tolist() == ["Pz", "Oz"]
    assert layout["sensor_type"][::8].tolist() == ["seeg", "ecog"]


def test_runs_may_order_their_channels_otherwise_and_have_other_rates(words):
    words.to_csv("words_1.csv", index=False)
    (other := words.assign(word=words.word.to_numpy()[::-1])).to_csv("words_2.csv", index=False)
    first, second = recording(words), recording(other, hz=200, seed=1)
    second.info["bads"] = ["Fz"]
    first.save("a_1_raw.fif")
    second.reorder_channels(second.ch_names[::-1]).save("a_2_raw.fif")
    entry = RAW | {"words": "words_{run}.csv", "responses": "a_{run}_raw.fif"}
    task = plain(entry)
    planted = values_of(task)[:, task.targets.ids.index("Pz/time:350ms")]
    assert np.corrcoef(planted, [*map(len, task.stimuli.texts)])[0, 1] > 0.9
    assert set(task.targets.layout["sensor"]) == {"Cz", "Pz", "Oz"}
    refused(entry | {"bin": None}, "200 Hz, has 161 time bins of 5 ms.* 81 time bins of 10 ms")


def test_the_course_is_given_over_all_sensors_and_in_each_region(run, words):
    for seed, subject in enumerate("ab"):
        raw = recording(words, seed=seed)
        raw.info["bads"] = ["Fz"] * seed
        raw.save(f"{subject}_raw.fif")
    entry = RAW | {"responses": "{subject}_raw.fif", "name": "whole"}
    regions = {"front": ["Fz", "Cz"], "back/top": ["[PO]z", "T7"]}
    results = run([LENGTH], [entry, entry | {"name": "parts", "sensors": regions}])
    course = time_course(results).query("layer == 'best'")
    whole, parts = (
        course.query(f"benchmark == '{name}' and region == ''")[["score", "ci_low", "ci_high"]]
        for name in ("whole", "parts")
    )
    assert parts.to_numpy() == pytest.approx(whole.to_numpy(), abs=1e-6) and len(whole) == 8
    peak = course.query("benchmark == 'parts' and latency_ms == 350").set_index("region").score
    assert peak["back/top"] > 0.4 and abs(peak["front"]) < 0.1
    [cell] = results.select(benchmark="parts")
    stored = cell.by_group("time:350ms", "r")
    assert (stored.values[-1] * stored.weights).sum() == pytest.approx(peak[""], abs=1e-6)
    assert "no channel 'T7'" in " ".join(cell.record.notes)


def test_slow_noise_in_overlapping_epochs_scores_nothing_unless_folds_are_shuffled(run, words):
    """Features that change slowly tell which epochs share samples, and nothing else."""
    random = np.random.default_rng(0)
    noise = gaussian_filter1d(random.normal(size=(40, 152 * HZ)), HZ / 2)
    noise += np.linspace(0, 1, noise.shape[1]) * random.normal(size=(40, 1))
    mne.io.RawArray(noise, mne.create_info(40, HZ, "eeg")).save("a_raw.fif")
    ids = [f"1:word{index}" for index in range(len(words))]
    np.savez("x.npz", id=ids, x=gaussian_filter1d(random.normal(size=(len(ids), 150)), 2, axis=0))
    entry = RAW | {"epoch": [-1, 3], "bin": 1.0, "protocol": "blocked-v2"}
    leaky = entry | {"name": "leaky", "folds": FEW | {"method": "kfold"}, "leak_check": None}
    results = run([{"use": "precomputed", "path": "x.npz"}], [entry, leaky])
    assert abs(score(results, benchmark="timeseries")) < 0.05
    assert score(results, benchmark="leaky") > 0.5
    [task] = tasks_of(entry)
    for split in (*task.splits, *(inner for outer in task.splits for inner in outer.inner)):
        times = task.timeline.times
        assert np.abs(times[split.train][:, None] - times[split.test]).min() > 4
    refused(entry | {"folds": {"gap": 2}}, r"lasts 4 s, .* about \d+ words .* `gap: 2`")


@pytest.mark.parametrize(
    ("count", "options", "first", "last"),
    [(30, {}, -475, 975), (31, {}, -500, 1000), (49, {"bin": 1 / 32}, -500, 1000)],
)
def test_an_arrays_last_axis_is_bins_or_samples(words, count, options, first, last):
    np.save("a.npy", np.random.default_rng(0).normal(size=(len(words), 2, count)))
    task = plain(ENTRY | {"responses": "a.npy", "epoch": [-0.5, 1]} | options)
    assert task.targets.layout["latency"][:count] == pytest.approx(np.linspace(first, last, count))


FAULTS = [
    (RAW | {"epoch": None}, "a_raw.fif is a continuous recording.* `epoch"),
    (RAW | {"words": None}, "a_raw.fif is a continuous recording. Give `words`"),
    (RAW | {"epoch": [-200, 600]}, "from -200 to 600 s.* in seconds"),
    (RAW | {"bin": 50}, "0.8 s, which is 0.016 bins of 50 s"),
    (RAW | {"bin": 0.005}, r"every 0.01 s \(100 Hz\).* 0.005 s"),
    (RAW | {"bin": None, "epoch": [-10, 10]}, "2,001 bins.* Set `bin`"),
    (RAW | {"words": "late.csv"}, r"late.csv: .* to 1[67]\d.* s, but the 15,200 samples .* 152 s"),
    (RAW | {"regions": ["a", "b"]}, "4 sensors, but `regions` has 2"),
    (RAW | {"sensors": ["mag"]}, "none of its 6 channels is among mag.* eeg, eog, stim"),
    (RAW | {"sensors": {"a": ["?z"], "b": ["Pz"]}}, "'Pz' in both 'a' and 'b'"),
    (RAW | {"responses": "text_raw.fif"}, "text_raw.fif: cannot read it"),
    (EPOCHS | {"epoch": [-0.5, 0.5]}, "from -0.2 to 0.6 s, but `epoch` from -0.5 to 0.5 s"),
    (EPOCHS | {"words": "short.csv"}, r"has \d+ epochs and 0 dropped ones.* the 100 words"),
    (EPOCHS | {"words": "other.csv"}, "Epoch 9 is of '.*', but word 9 is 'zebra'"),
    (EPOCHS | {"words": "late.csv", "responses": "b-epo.fif"}, r"[\d.]+ s after the one before"),
    (ALONE | {"text": "words"}, "no column 'words'.* Did you mean 'word'"),
    (RAW | {"responses": "a.npy"}, "has 4 time bins, but `epoch` and `bin` make 8"),
    (ENTRY | {"responses": "a.npy", "epoch": [0, 0.6]}, "`bin: 0.15` .* or `bin: 0.2`"),
    (RAW | {"responses": "flat.npy"}, "2 axes, and so no time axis"),
    (RAW | {"responses": "a.npy", "rows": "scans", "tr": 2}, "`rows: words`, or remove bin, epoch"),
]


def test_what_does_not_fit_is_refused_with_both_numbers(words):
    (raw := recording(words)).save("a_raw.fif")
    cut(raw, words).save("a-epo.fif")
    cut(raw, words, ()).save("b-epo.fif")
    np.save("a.npy", np.zeros((len(words), 2, 4)))
    np.save("flat.npy", raw.get_data()[:, : len(words)].T)
    Path("text_raw.fif").write_text("../.git/annex/objects/ab/cd")
    words.assign(onset=words.onset * 1.1).to_csv("late.csv", index=False)
    words[:100].to_csv("short.csv", index=False)
    words.assign(word=words.word.mask(words.index == 8, "zebra")).to_csv("other.csv", index=False)
    for entry, message in FAULTS:
        refused(entry, message)


def test_the_guide_leads_to_a_time_course_and_a_map_of_sensors(command, tiny):
    script, suite, _, reading = blocks_of(ROOT / "docs" / "meg-eeg.md")
    script.save()
    runpy.run_path(str(script.file))
    text = suite.text.replace("distilbert/distilgpt2", tiny())
    suite.file.write_text(f"{text}    folds: {FEW}\n")
    status, _, errors = command("run", suite.file)
    assert status == 0, errors
    exec(reading.text, names := {"harness": harness})
    results, course = names["results"], names["course"].query("model == 'length'")
    assert set(course.nlargest(2, "score").latency_ms) == {350, 450}

    ax = figures.time_course(results, "eeg", models=["length"], ax=Figure().add_subplot())
    assert ax.lines[0].get_xydata() == pytest.approx(course[["latency_ms", "score"]].to_numpy())
    ax = figures.sensors(results, "eeg", model="length", ax=Figure().add_subplot())
    [dots] = ax.collections
    strong = dots.get_offsets()[dots.get_array() > 0.5]
    assert len(strong) == 3 and (strong[:, 1] < 0).all()  # P3, Pz and P4 are at the back.
    drawn = [each.name for each in figures.time_course_figures(results, "eeg")]
    assert drawn == ["time-course", "time-course-regions", "sensors"]


def test_the_podcast_example_reads_files_in_the_studys_layout(run, words):
    [entry] = yaml.safe_load((ROOT / "examples" / "podcast.yaml").read_text())["benchmarks"]
    table = pd.DataFrame({"word": words.word, "start": words.onset, "end": words.onset + 0.2})
    paths = [Path(entry["responses"].format(subject=subject)) for subject in ("01", "02")]
    for path in (Path(entry["words"]), *paths):
        path.parent.mkdir(parents=True)
    table.to_csv(entry["words"], index=False)
    for seed, path in enumerate(paths):
        recording(words, "ecog", hz=512, seed=seed).drop_channels(NAMES[:seed]).save(path)
    results = run([LENGTH], [entry | {"folds": FEW, "controls": [], "simulated": True}])
    table = sensor_scores(results)
    assert table.groupby("subject").size().tolist() == [4 * 128, 3 * 128]
    found = table[table.score > 0.8]
    assert set(found.sensor) == {"Pz"} and set(found.subject) == {"01", "02"}
    assert found.latency_ms.between(290, 410).all()
    ax = figures.sensors(results, "podcast", ax=Figure().add_subplot())
    assert ax.get_xlabel().startswith("Left hemisphere")
