"""The model `speech`, on tiny random networks and, in the slow tests, on two real ones."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
import transformers
from support.builders import score
from support.sounds import FAMILIES, save_speech_model, write_heard_study

import harness
from harness import InputError, testing
from harness.api import Audio, Context, Document, Item, Model, Request, Stimuli
from harness.extraction.cache import entries

ACOUSTIC = {"use": "features", "features": ["loudness", "mel"]}
REAL = [
    pytest.param(name, marks=pytest.mark.slow)
    for name in ("openai/whisper-tiny", "facebook/wav2vec2-base-960h")
]


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    root = tmp_path_factory.mktemp("speech")
    folders = {family: save_speech_model(family, root / family) for family in FAMILIES}
    return lambda name: folders.get(name, name)


def noise(seconds, rate, seed=0):
    return np.random.default_rng(seed).normal(0, 0.05, round(seconds * rate))


def stimuli_of(sound, rate, start=0.0, tr=2.0, spans=((0.1, 0.2),)):
    soundfile.write("sound.wav", sound, rate, "FLOAT")
    items = tuple(Item(str(k), 0, 1, *span) for k, span in enumerate(spans))
    return Stimuli((Document("run", "a", items, audio=Audio.open("sound.wav", start, tr)),))


class Listener:
    def __init__(self, checkpoint, **options):
        self.model = Model.model_validate({"use": "speech", "checkpoint": checkpoint, **options})
        self.context = Context()

    def __call__(self, *arguments, **options):
        """The rows' times, and layers by rows by units."""
        stimuli = stimuli_of(*arguments, **options)
        request = Request(stimuli, layers=self.model.layer_names())
        self.model.check(request)
        found = self.model.activations(request, self.context)
        return (self.model.times(stimuli) or [None])[0], np.stack(list(found.values()))


@pytest.mark.parametrize("name", [*FAMILIES, *REAL])
def test_rows_are_the_librarys_states_at_the_end_of_a_window(checkpoint, name):
    """Whisper has its full window. The others' 50 frames of 25 ms take 1.005 s."""
    folder, sound = checkpoint(name), noise(2, 16_000)
    network = transformers.AutoModel.from_pretrained(folder).eval()
    extractor = transformers.AutoFeatureExtractor.from_pretrained(folder)
    if "whisper" in name:
        network, length, options = network.encoder, extractor.n_samples, {}
    else:
        length, options = 16_080, {"window": 1}

    def states(end, frames):
        window = np.concatenate([np.zeros(length), sound[: round(end * 16_000)]])[-length:]
        inputs = extractor(window.astype("f4"), sampling_rate=16_000, return_tensors="pt")
        with torch.no_grad():
            found = network(inputs[network.main_input_name], output_hidden_states=True)
        layers = [*found.hidden_states[:-1], found.last_hidden_state]
        return torch.cat(layers)[:, -frames:].mean(dim=1)

    listen = Listener(folder, **options)
    times, rows = listen(sound, 16_000)
    np.testing.assert_allclose(times, [0.5, 1, 1.5, 2])
    _, words = listen(sound, 16_000, tr=None, spans=[(0.2, 0.3), (1.11, 1.37)])
    for ours, end, frames in [(rows[:, 0], 0.5, 25), (rows[:, 3], 2, 25), (words[:, 1], 1.37, 13)]:
        np.testing.assert_allclose(ours, states(end, frames), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("rate", [16_000, 44_100])
@pytest.mark.parametrize("name", [*FAMILIES, *REAL])
def test_no_row_hears_the_future(checkpoint, name, rate):
    """What follows is loud, so that it would move any scaling or any maximum."""
    listen, sound = Listener(checkpoint(name), window=0.8), noise(2, rate)
    other = np.concatenate([sound[:rate], 15 * noise(1, rate, seed=1) + 1])
    for rows in ({}, {"tr": None, "spans": [(3.1, 3.5), (3.7, 4.0), (4.0, 4.1)]}):
        before, after = (listen(each, rate, start=3, **rows)[1] for each in (sound, other))
        np.testing.assert_array_equal(before[:, :2], after[:, :2])
        assert (before[:, 2] != after[:, 2]).any(axis=1).all()


@pytest.mark.parametrize("name", [*FAMILIES, *REAL])
def test_a_click_shows_in_the_first_row_after_it(checkpoint, name):
    listen, quiet = Listener(checkpoint(name), window=0.4, step=0.02), noise(0.6, 22_050) / 50
    _, without = listen(quiet, 22_050, start=10)
    for at in (0.207, 0.449):
        clicked = quiet.copy()
        clicked[round(at * 22_050)] = 1
        times, rows = listen(clicked, 22_050, start=10)
        change = np.linalg.norm(rows[0] - without[0], axis=1)
        assert 0 < times[np.flatnonzero(change)[0]] - (10 + at) <= 0.02
        assert change[times < 10 + at + 0.04].max() > 0.5 * change.max()


def test_the_files_sample_rate_hardly_matters(checkpoint):
    listen = Listener(checkpoint("wav2vec2"), window=0.5)

    def chirp(rate):
        return np.sin(2 * np.pi * 700 * (np.arange(2 * rate) / rate) ** 2)

    (_, own), (_, resampled) = (listen(chirp(rate), rate) for rate in (16_000, 48_000))
    np.testing.assert_allclose(resampled, own, atol=0.02)


@pytest.mark.parametrize("tr, step", [(2, 0.5), (0.72, 0.36), (0.4, 0.4)])
def test_the_default_step_divides_a_scan(checkpoint, tr, step):
    model = Listener(checkpoint("wavlm")).model
    [times] = model.times(stimuli_of(noise(3, 8000), 8000, tr=tr))
    np.testing.assert_allclose(np.diff(times, prepend=0), step)


@pytest.mark.parametrize(
    "family, options",
    [
        ("whisper", {"init": "untrained"}),
        ("wavlm", {"init": {"use": "gaussian", "base": "pretrained", "blocks": [1]}}),
        ("hubert", {"init": "untrained-2021", "dtype": "float64"}),
    ],
)
def test_inits_keep_the_contract(checkpoint, family, options):
    entry = {"use": "speech", "checkpoint": checkpoint(family), "window": 0.5, "batch_seconds": 9}
    testing.check_model(entry | options)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_lesion_changes_only_later_layers_and_half_precision_little(checkpoint, family):
    sound, lesion = noise(1, 16_000), {"use": "gaussian", "base": "pretrained", "blocks": [1]}
    whole, hurt, rough = (
        Listener(checkpoint(family), window=0.5, **options)(sound, 16_000)[1]
        for options in ({}, {"init": lesion}, {"dtype": "bfloat16"})
    )
    assert [np.array_equal(*pair) for pair in zip(whole, hurt, strict=True)] == [True, True, False]
    assert 0 < np.abs(rough - whole).mean() < 0.05 * np.abs(whole).mean()


@pytest.mark.parametrize("rows, family", [("scans", "whisper"), ("words", "wav2vec2")])
def test_a_response_to_pitch_is_predicted(run, checkpoint, rows, family):
    study = write_heard_study(rows) | {"controls": ["word_count"], "protocol": "blocked-v2"}
    model = {"use": "speech", "checkpoint": checkpoint(family), "window": 0.5, "layers": [0]}
    results = run([model, {"use": "random_embedding", "width": 4}], [study])
    assert score(results, model="speech", target="pitch", metric="partial_r") > 0.8
    assert abs(score(results, model="speech", target="noise")) < 0.3
    assert score(results, model="random_embedding", target="pitch") < 0.3


@pytest.mark.heavy
def test_other_audio_is_heard_again_but_the_text_is_not_read_again(run, checkpoint):
    study = write_heard_study("words", seconds=16)
    speech = {"use": "speech", "checkpoint": checkpoint("wavlm"), "window": 0.2, "layers": [0]}
    text = {"use": "random_embedding", "width": 4}

    def cached():
        return sorted(entry.label.split()[0] for entry in entries() if " on " in entry.label)

    run([text], [{key: value for key, value in study.items() if key != "audio"}])
    run([text, speech], [study])
    assert cached() == ["random_embedding", "speech"]
    soundfile.write("heard_2.wav", soundfile.read("heard_2.wav")[0] / 2, 8000)
    run([text, speech], [study])
    assert cached() == ["random_embedding", "speech", "speech"]


def test_without_audio_it_is_not_applicable(run, checkpoint):
    models = [{"use": "speech", "checkpoint": checkpoint("wavlm")}, ACOUSTIC]
    results = run(models, [{"use": "simulated", "passages": 10}])
    assert [cell.status for cell in results.cells] == ["not_applicable"] * 2


def test_acoustic_features_as_a_model_give_frames(run):
    testing.check_model(ACOUSTIC)
    study = write_heard_study() | {"controls": []}
    assert harness.activations(ACOUSTIC, study)["0"].shape == (3 * 600, 9)
    assert score(run([ACOUSTIC], [study]), target="pitch") > 0.8


def test_bad_options_and_checkpoints_are_refused(checkpoint, tiny):
    study = write_heard_study(seconds=24)
    for name, lost in [("bare", "preprocessor_config.json"), ("pickled", "model.safetensors")]:
        shutil.copytree(checkpoint("hubert"), name)
        Path(name, lost).unlink()
    Path("pickled/pytorch_model.bin").write_bytes(b"never opened")
    for options, message in [
        ({"window": 2}, "`window` is 2 s, but .* at most 1 s"),
        ({"checkpoint": checkpoint("wavlm"), "step": 3}, r"3 s, but .* a scan \(2 s\)"),
        ({"layers": [3]}, "no layer"),
        ({"checkpoint": tiny()}, "is a gpt2.*`use: hf`"),
        ({"checkpoint": "./bare"}, "Cannot load the feature extractor"),
        ({"checkpoint": "./pickled"}, "allow_pickle"),
    ]:
        model = {"use": "speech", "checkpoint": checkpoint("whisper")} | options
        with pytest.raises(InputError, match=message):
            harness.score(model, study)
