"""The `brainscore` model, with a stand-in subject and, where there is one, the real class."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.builders import LENGTH, SMALL, STAND_IN, SUBJECT, activations, score, stimuli_of

from harness import InputError
from harness.api import Document, Item, Model, Stimuli, digest


def test_documents_are_contexts_and_units_go_to_their_layers():
    gapped = Document("g", "So, it ends", (Item("g.0", 4, 6), Item("g.1", 7, 11)))
    stimuli = Stimuli((*stimuli_of(["a bc", "déf"], ["ghijk"]).documents, gapped))
    entry = SUBJECT | {"gives": ["neural", "reading_times"]}
    found = activations(entry, stimuli, ["part", "context", "surprisal"])
    assert found["part"].tolist() == [[4, 2], [3, 1], [5, 1], [2, 1], [4, 1]]
    assert found["context"].ravel().tolist() == [4, 7, 5, 5, 9]
    assert found["surprisal"].ravel().tolist() == [0, 3, 0, 2, 4]


def test_a_subject_scores_as_the_same_features_do(run):
    results = run([SUBJECT | {"layers": ["part"]}, LENGTH], [SMALL | {"controls": []}])
    assert score(results, model="brainscore") == pytest.approx(score(results, model="length"))


def test_the_key_follows_code_and_weights_but_not_their_place():
    shutil.copy(STAND_IN, "beside.py")
    Path("mine.py").write_text("def make():\n from beside import Subject\n return Subject('w')")

    def key(weights, subject="mine.py:make"):
        Path("w").write_text(weights)
        return digest(Model.model_validate({"use": "brainscore", "subject": subject}))

    first = key("1")
    assert key("1", f"{Path.cwd()}/mine.py:make") == first != key("1.01")
    Path("beside.py").write_text(STAND_IN.read_text() + "UNSEEN = 1")
    assert key("1") != first


def test_seeds_reach_the_global_generator():
    entry = SUBJECT | {"arguments": {"noise": 1}, "random": True}
    found = activations(entry, stimuli_of(["a"]), ["context"], seed=7)["context"]
    assert found.item() == pytest.approx(1 + np.random.RandomState(7).normal())


@pytest.mark.parametrize(
    "options, message",
    [
        ({"subject": "nothing"}, "Write `package.module:name`"),
        ({"subject": "absent.py:make"}, "There is no file .*absent.py"),
        ({"subject": "not_installed:make"}, "No module named 'not_installed'\nInstall it there"),
        ({"python": "env/bin/python"}, "Cannot run .*env/bin/python"),
        ({"arguments": {"rows": 1}}, "gave 1 rows for 3 parts"),
    ],
)
def test_faults_are_named_before_any_work(run, options, message):
    with pytest.raises(InputError, match=message):
        run([SUBJECT | options], [SMALL])


@pytest.mark.slow
@pytest.mark.skipif("BRAINSCORE_PYTHON" not in os.environ, reason="needs BRAINSCORE_PYTHON")
def test_the_real_class_agrees_with_hf(run, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    checkpoint, blocks = "distilbert/distilgpt2", ["transformer.h.2", "transformer.h.5"]
    theirs = {
        "use": "brainscore",
        "python": os.environ["BRAINSCORE_PYTHON"],
        "subject": "brainscore_language.model_helpers.huggingface:HuggingfaceSubject",
        "arguments": {"model_id": checkpoint, "region_layer_mapping": {"language_system": blocks}},
        "gives": ["neural", "reading_times"],
    }
    ours = {"use": "hf", "checkpoint": checkpoint}
    benchmark = {"use": "simulated", "passages": 12, "protocol": "brainscore-ridge"}
    results = run([theirs, ours | {"layers": [3, 6]}], [benchmark])
    for block, layer in zip(blocks, "36", strict=True):
        pair = score(results, layer=block), score(results, model="hf", layer=layer)
        print(block, pair)
        assert pair[0] == pytest.approx(pair[1], abs=1e-4)

    words = stimuli_of("If you were to journey north, you'd reach Bradford.".split())
    a, b = (activations(each, words, ["surprisal"])["surprisal"] for each in (theirs, ours))
    print("bits", np.abs(a - b)[1:].max())
    assert a[1:] == pytest.approx(b[1:], abs=1e-3)
