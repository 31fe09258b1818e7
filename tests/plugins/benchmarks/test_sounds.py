"""The `audio` of a `timeseries`, and the features and controls that come with it."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from scipy import signal
from support.builders import score
from support.sounds import RATE, write_heard_study
from support.stories import RATE as WORD_RATE
from support.stories import tasks_of

from harness import InputError, testing
from harness.api import Audio, Feature, Finding, Stimuli, digest
from harness.extraction.frames import sound_to_rows


def feature(use, **options):
    return Feature.model_validate({"use": use, **options})


def saved(sound, rate, name="sound.wav", **placing):
    soundfile.write(name, sound, rate, "FLOAT")
    return Audio.open(name, **placing)


def test_keys_hold_without_audio_and_follow_its_content():
    plain = testing.sample_stimuli()
    parts = [[each.id, each.text, each.items, each.sentences] for each in plain.documents]
    assert digest(plain) == digest([digest(parts), digest(plain.annotations)])

    def heard(audio):
        return Stimuli(tuple(replace(d, audio=audio) for d in plain.documents), plain.annotations)

    sounds = [saved(np.ones(9), RATE), saved(np.ones(9), RATE, start=1), saved(np.ones(8), RATE)]
    assert {heard(each).text_digest for each in sounds} == {plain.text_digest}
    assert len({digest(plain), *(digest(heard(each)) for each in sounds)}) == 4
    assert digest(heard(saved(np.ones(9), RATE, "renamed.wav"))) == digest(heard(sounds[0]))


@pytest.mark.parametrize("rate", [8000, 22_050, 48_000])
def test_a_tones_loudness_is_its_mean_square_and_lies_in_its_band(rate):
    """HTK's mel scale has 8 kHz at 2,840 mels, so band k of 8 is centred on (k + 1) / 9 of that."""
    for band in (1, 5):
        hertz = 700 * (10 ** ((band + 1) / 9 * 2840 / 2595) - 1)
        audio = saved(0.2 * np.sin(2 * np.pi * hertz * np.arange(rate) / rate), rate)
        loudness, mel = (feature(name).frames(audio)[1][3:] for name in ("loudness", "mel"))
        np.testing.assert_allclose(loudness, 0.02**0.3, rtol=1e-3)
        np.testing.assert_allclose(mel[:, band], 0.02**0.3, rtol=0.03)
        assert (np.delete(mel, band, axis=1) < 0.4 * 0.02**0.3).all()


def test_loudness_agrees_with_scipys_periodogram():
    sound = np.random.default_rng(0).normal(0.1, 0.1, RATE).astype("f4")
    times, loudness = feature("loudness").frames(saved(sound, RATE, start=5))
    hertz, density = signal.periodogram(sound[3800:4000], RATE, np.hanning(200), detrend=False)
    assert times[49] == pytest.approx(5.5)
    assert loudness[49, 0] == pytest.approx((density.sum() * hertz[1]) ** 0.3, rel=1e-5)


@pytest.mark.parametrize("name", ["loudness", "mel"])
def test_a_click_shows_only_in_the_25_ms_after_it(name):
    sound = np.zeros(44_100)
    sound[round(0.403 * 44_100)] = 1
    times, values = feature(name).frames(saved(sound, 44_100, start=-2))
    np.testing.assert_allclose(times[values.any(axis=1)], [-1.59, -1.58])


def test_a_control_on_scans_follows_the_sound_between_words():
    study = write_heard_study(runs="1") | {"resample": "bin-mean", "delays": [0], "start": -4}
    words = pd.read_csv("heard_1.csv")
    words[~words.onset.between(19, 23)].to_csv("heard_1.csv", index=False)
    sound = np.zeros(60 * RATE)
    sound[round(20.2 * RATE) : round(21.2 * RATE)] = np.resize([0.5, -0.5], RATE)
    soundfile.write("heard_1.wav", sound, RATE)
    [task] = tasks_of(study)
    rows = sound_to_rows(task, feature("loudness"))[:, 0]
    assert task.timeline.times[rows > 0].tolist() == [20]
    assert rows.max() == pytest.approx(0.25**0.3 / 2, rel=0.02)


@pytest.mark.parametrize("suffix, rate", [("flac", 44_100), ("ogg", 11_025), ("mp3", 16_000)])
def test_other_formats_in_stereo_give_the_same_loudness(suffix, rate):
    study = write_heard_study("words", seconds=80, runs="1")
    sound = soxr.resample(soundfile.read("heard_1.wav")[0], RATE, rate)
    soundfile.write(f"other.{suffix}", np.column_stack([0 * sound, 2 * sound]), rate)
    plain, other = (tasks_of(study | more)[0] for more in ({}, {"audio": f"other.{suffix}"}))
    values = [feature("loudness").values(task.stimuli) for task in (other, plain)]
    np.testing.assert_allclose(*values, rtol=0.05)
    assert f"other.{suffix}" in [source.path.name for source in other.sources]


def test_audio_start_places_each_sound_and_a_wrong_one_is_flagged():
    study = write_heard_study()
    plain = sound_to_rows(tasks_of(study)[0], feature("mel"))
    soundfile.write("heard_2.wav", np.pad(soundfile.read("heard_2.wav")[0], (3 * RATE, 0)), RATE)
    [placed] = tasks_of(study | {"audio_start": {"1": 0, "2": -3, "3": 0}})
    np.testing.assert_allclose(sound_to_rows(placed, feature("mel")), plain, atol=1e-5)
    assert not [note for note in placed.notes if isinstance(note, Finding)]
    [finding] = [note for note in tasks_of(study)[0].notes if isinstance(note, Finding)]
    assert "heard_2.wav" in finding and "from -3.00 s" in finding


def test_default_controls_are_as_wide_as_the_rows_allow_and_a_users_own_win():
    def controls(entry):
        [task] = tasks_of(entry)
        return [each.get("bands", each["use"]) for each in task.protocol.controls]

    scans, words = write_heard_study(), write_heard_study("words")
    assert controls(words) == ["word_count", "loudness", 8]
    assert controls(scans | {"delays": [1, 2]}) == ["word_count", "loudness", 4]
    assert controls(scans) == ["word_count", "loudness"]
    assert "no mel bands, since a fold trains on only 60 rows" in tasks_of(scans)[0].notes[-1]
    assert controls(scans | {"controls": [{"use": "word_count"}]}) == ["word_count"]
    assert controls(scans | {"controls": [{"use": "mel", "bands": 3}]}) == [3]
    assert controls(scans | {"audio": None}) == ["word_count"]


def test_the_default_controls_take_out_a_response_to_the_sound(run):
    study = write_heard_study() | {"protocol": "blocked-v2", "delays": [2], "high_pass": None}
    results = run([WORD_RATE], [study, study | {"name": "own", "controls": ["word_count"]}])
    where = {"target": "pitch", "metric": "r2_controls"}
    assert score(results, benchmark="timeseries", **where) > 0.7
    assert score(results, benchmark="own", **where) < 0.1


def test_stimuli_are_exported_with_their_audio(command, suite_file):
    suite = suite_file([WORD_RATE], [write_heard_study(seconds=24)])
    assert command("stimuli", suite, "--out", "stimuli")[0] == 0
    [task] = json.loads(Path("stimuli/timeseries.json").read_text())["tasks"]
    assert Path(task["documents"][2]["audio"]["path"]).name == "heard_3.wav"


def rewrite(change, rate=RATE):
    sound = change(soundfile.read("heard_2.wav")[0])
    soundfile.write("heard_2.wav", sound, rate, "FLOAT")


@pytest.mark.parametrize(
    "fault, parts",
    [
        (lambda: rewrite(np.copy, 2 * RATE), ["heard_2.wav", "0 to 20 s at 16,000 Hz", "'2' from"]),
        (lambda: rewrite(np.copy, RATE // 2), ["heard_2.wav", "0 to 80 s", "scans from 0 to 38 s"]),
        (lambda: rewrite(lambda sound: sound[:0]), ["heard_2.wav", "0 to 0 s"]),
        (lambda: rewrite(lambda sound: np.c_[sound, -sound]), ["heard_2.wav", "silent"]),
        (lambda: rewrite(lambda sound: np.r_[sound, np.nan]), ["heard_2.wav", "at 40 s"]),
        (lambda: Path("heard_2.wav").write_text("text"), ["heard_2.wav", "Convert it"]),
        (lambda: Path("heard_2.wav").unlink(), ["heard_2.wav: no such file"]),
        ({"audio_start": 5}, ["heard_1.wav", "5 to 45 s"]),
        ({"audio_start": {1: 0}}, ["not the run '2'"]),
        ({"audio": "heard_1.wav"}, ["3 runs", "1 file"]),
        ({"audio": "{subject}.wav"}, ["only {run}"]),
        ({"audio": None, "audio_start": 2}, ["needs `audio`"]),
        ({"audio": None, "controls": ["mel"]}, ["mel needs the sound"]),
    ],
)
def test_sounds_that_cannot_fit_are_refused(command, suite_file, fault, parts):
    study = write_heard_study(seconds=40)
    if callable(fault):
        fault()
    suite = suite_file([WORD_RATE], [study if callable(fault) else study | fault])
    status, _, errors = command("validate", suite)
    assert status == 2 and all(part in " ".join(errors.split()) for part in parts), errors


def test_rows_that_are_words_need_the_words_ends():
    study = write_heard_study("words", seconds=16)
    pd.read_csv("heard_1.csv").drop(columns="duration").to_csv("heard_1.csv", index=False)
    with pytest.raises(InputError, match="`offset` or `duration`"):
        tasks_of(study)
