"""Encoders: fitted on all rows, used on new text, saved and loaded."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support.builders import response_table, save_tiny_model, sentences
from support.live import FEW, frame_entry, letters, network_entry
from support.paths import RELEASE_1, ROOT
from support.stories import RATE, bold, story, write_study

import harness
from harness import InputError
from harness.encoders import encoder as encoders

NEW = sentences(7, seed=99)
FROZEN = ROOT / "tests" / "encoder1"


def oracle(x, y, alpha=10):
    return make_pipeline(StandardScaler(), Ridge(alpha)).fit(x, y)


@pytest.mark.parametrize("targets", [2, 70])
def test_it_is_ridge_on_all_rows(tiny, targets):
    frame = response_table()[["passage", "text"]]
    y = np.random.default_rng(0).normal(size=(48, targets)) + 1e6
    frame = frame.join(pd.DataFrame(y).add_prefix("roi_"))
    model = {"use": "hf", "checkpoint": tiny(), "context": "item"}
    encoder = harness.fit(model, data := frame_entry(frame, metric={"alphas": [10]}))
    known, new = (harness.activations(model, t)[encoder.layer].values for t in (frame.text, NEW))
    expected = oracle(known.astype(float), y)
    predicted = encoder.predict(NEW)
    np.testing.assert_allclose(predicted - 1e6, expected.predict(new) - 1e6, atol=1e-4)
    assert list(predicted.index) == NEW and list(predicted) == list(frame)[2:]
    slopes = expected[1].coef_ / expected[0].scale_
    np.testing.assert_allclose(encoder.weights().sel(delay=0).T, slopes, atol=1e-4)
    pd.testing.assert_frame_equal(encoder.scores, harness.score(model, data).scores)
    by_layer = encoder.scores.query("target == 'all' and metric == 'r' and layer != 'best'")
    assert encoder.layer == by_layer.set_index("layer").score.idxmax()


def test_targets_with_gaps_are_fitted_on_the_rows_that_they_have():
    frame = response_table()
    frame.loc[::5, "roi_b"] = np.nan
    encoder = harness.fit(letters, frame_entry(frame, missing="skip", metric={"alphas": [10]}))
    for name, found in encoder.predict(NEW).items():
        own = frame.dropna(subset=name)
        np.testing.assert_allclose(
            found, oracle(letters(own.text), own[name]).predict(letters(NEW))
        )


def test_texts_are_streamed(monkeypatch):
    monkeypatch.setattr(encoders, "TEXTS_AT_ONCE", 3)
    encoder, source = harness.fit(letters, frame_entry()), iter(NEW)
    first = next(stream := encoder.stream(source))
    assert source.__length_hint__() == 4
    pd.testing.assert_frame_equal(pd.concat([first, *stream]), encoder.predict([NEW]))
    with pytest.raises(InputError, match=r"Text 4 \(from 0\) is nan"):
        encoder.predict([*NEW[:4], np.nan])


def test_timed_words_give_scans():
    study = write_study() | {"folds": FEW, "protocol": "blocked-v2", "aligned": True}
    harness.fit(RATE, study).save("encoder")
    encoder, words = harness.load_encoder("encoder"), story(seed=7)
    predicted = encoder.predict(words)
    assert list(predicted) == ["up", "down", "noise"] and predicted.index[3] == ("1", 6.0)
    assert np.corrcoef(predicted.up[5:80], bold(words)[5:])[0, 1] > 0.9
    weights = encoder.weights().squeeze("unit")
    assert weights.sel(target="up").idxmax() == weights.sel(target="down").idxmin() == 2
    assert abs(encoder.predict("Words at the usual pace.").up.item()) < 0.1


def test_it_names_the_words_that_drive_a_region():
    frame = response_table(200)
    counted = frame.text.str.count(r"\bthe\b") / frame.text.str.split().str.len()
    frame = frame.assign(roi_a=frame.roi_b + 30 * counted, roi_b=frame.roi_b - 30 * counted)
    model = {"use": "random_embedding", "width": 200}
    found = harness.fit(model, frame_entry(frame)).drivers(sentences(300, 5), top=1)
    best = found.set_index(["region", "direction", "words"]).sort_index().phrase
    assert best["roi_a", "raises", 1] == best["roi_b", "lowers", 1] == "the"
    assert "the" in best["roi_a", "raises", 2].split()


def test_a_saved_encoder_predicts_as_the_live_one_and_refuses_other_weights(tiny):
    entry = network_entry(tiny(), transforms=[{"use": "random_units", "units": 9}], lags=1)
    encoder = harness.fit(entry, frame_entry())
    encoder.save("saved")
    encoder.save("saved")
    Path("saved").rename("moved")
    expected = encoder.predict([NEW])
    for model in (None, network_entry(tiny()), {"use": "hf", "checkpoint": tiny()}):
        loaded = harness.load_encoder("moved", model=model)
        pd.testing.assert_frame_equal(loaded.predict([NEW]), expected)
        pd.testing.assert_frame_equal(loaded.scores, encoder.scores)
    entry["module"].transformer.wte.weight.data[400, 0] += 1e-4
    for use in (lambda: encoder.predict(NEW), lambda: harness.load_encoder("moved", model=entry)):
        with pytest.raises(InputError, match="other weights"):
            use()
    save_tiny_model("gpt2", "moved/network", seed=1)
    with pytest.raises(InputError, match="other weights"):
        harness.load_encoder("moved")


def test_what_cannot_be_saved_must_be_given_again(tiny):
    hooked = network_entry(tiny(), layers=[2])
    hooked["module"].transformer.h[0].register_forward_hook(lambda _, __, states: -states)
    for model, other in ((letters, lambda t: letters(t) + 1), (hooked, network_entry(tiny()))):
        encoder = harness.fit(model, frame_entry())
        with pytest.warns(UserWarning, match="could not be saved"):
            encoder.save("saved")
        assert harness.load_encoder("saved", model=model).predict(NEW).equals(encoder.predict(NEW))
        for given, message in ((None, "give it again"), (other, "reads text otherwise")):
            with pytest.raises(InputError, match=message):
                harness.load_encoder("saved", model=given)


def test_a_whole_brain_is_stored_in_dual_form():
    y = np.random.default_rng(0).normal(size=(80, 20_000))
    data = {"use": "timeseries", "words": story(), "responses": y, "tr": 2, "folds": FEW}
    data |= {"protocol": "blocked-v2", "controls": []}
    harness.fit({"use": "random_embedding", "width": 500}, data).save("saved")
    assert sum(file.stat().st_size for file in Path("saved").iterdir()) < 2 * 4 * y.size


def test_the_frozen_encoder_opens_and_predicts_as_it_did():
    expected = pd.read_csv(FROZEN / "predicted.csv", index_col="text")
    model = {"use": "hf", "checkpoint": str(RELEASE_1 / "export")}
    encoder = harness.load_encoder(FROZEN, model=model)
    pd.testing.assert_frame_equal(encoder.predict(expected.index), expected, atol=1e-4)
    assert "simulated" in repr(encoder) and len(encoder.scores) > 10


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "later version"),
        ({"arrays": {"../probe": ""}}, "damaged"),
        ({"arrays": {"probe": "0"}}, "has changed since"),
        ({"model": {"use": "hf", "checkpoint": ".", "trust_remote_code": True}}, "foreign code"),
        ({"model": {"use": "brainscore", "subject": "os:abort"}}, "foreign code"),
    ],
)
def test_a_stored_file_is_not_trusted(change, message):
    file = shutil.copytree(FROZEN, Path("copy")) / "encoder.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(InputError, match=message):
        harness.load_encoder("copy")


@pytest.mark.parametrize(
    ("model", "keys", "message"),
    [
        (lambda texts: letters(texts) / letters(texts).max(), {}, "depend on which other texts"),
        ({"use": letters, "transforms": [{"use": "pca", "components": 2}]}, {}, "projection"),
        (letters, {"protocol": "regression"}, "predicts responses"),
        ([letters, RATE], {}, "one model"),
    ],
)
def test_what_would_predict_wrongly_is_refused(model, keys, message):
    with pytest.raises(InputError, match=message):
        harness.fit(model, frame_entry(**keys))


def test_the_commands(command, tiny):
    response_table().to_csv("t.csv", index=False)
    table = {"use": "table", "path": "t.csv", "responses": "roi_*", "folds": FEW}
    models = [{"use": "hf", "checkpoint": tiny()}, RATE]
    Path("s.yaml").write_text(yaml.safe_dump({"models": models, "benchmarks": [table]}))
    assert "Choose one with --model" in command("fit", "s.yaml")[2]
    assert command("fit", "s.yaml", "--model", "hf")[0] == 0
    Path("new.txt").write_text("\n\n".join([*NEW, "=1+1"]))
    pd.DataFrame({"Sentence": [*NEW, "=1+1"]}).to_csv("new.csv", sep=";")
    assert command("predict", "encoder", "new.txt", "--out", "p.csv")[0] == 0
    assert (
        command("predict", "encoder", "new.csv", "--text", "sentence")[1]
        == Path("p.csv").read_text()
    )
    found = pd.read_csv("p.csv", index_col="text")
    np.testing.assert_allclose(found[:-1], harness.fit(models[0], table).predict(NEW), atol=1e-5)
    assert found.index[-1] == "'=1+1"
    assert "raises" in command("predict", "encoder", "t.csv", "--drivers", "2")[1]
    status, _, error = command("predict", "encoder", "new.txt", "--out", "t.csv")
    assert status == 2 and "not written by harness" in error


def test_a_change_to_one_unit_is_noticed_in_half_precision_too(tiny):
    entry = network_entry(tiny(), layers=[2])
    block = entry["module"].bfloat16().transformer.h[0]
    encoder = harness.fit(entry, frame_entry())
    encoder.save("saved")
    assert harness.load_encoder("saved").predict(NEW).equals(encoder.predict(NEW))
    block.register_forward_hook(
        lambda _, __, x: x.index_add(-1, torch.tensor([3]), 0 * x[..., :1] + 0.05)
    )
    with pytest.raises(InputError, match="reads text otherwise"):
        encoder.predict(NEW)
    with pytest.warns(UserWarning, match="could not be saved"):
        harness.fit(entry, frame_entry()).save("hooked")
