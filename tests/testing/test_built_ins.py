"""Every built-in plugin passes `harness.testing`. They come from the registry."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from harness_plugins.benchmarks import alice
from support import netcdf_files as files
from support.builders import SUBJECT, response_table, sentences
from support.dataset_files import WEHBE, write_concepts, write_lebel, write_pieman, write_wehbe
from support.grammar_files import write_pairs, write_suites
from support.readers import write_reading_datasets
from support.sounds import save_speech_model
from support.stories import story, tasks_of, write_study, write_textgrid

from harness import testing
from harness.options.hooks import KINDS
from harness.options.registry import Registry

REGISTRY = Registry()
BUILT_IN = [
    offer for kind in KINDS for offer in REGISTRY.offers(kind) if offer.origin == "lm-brain-harness"
]
SLOW = ("brainscore", "tuned", "wehbe2014")
WORDS = {"corpus": "simulated", "sentences": 40, "skip": 5}
BITS = {"use": "perplexity", "corpus": "simulated", "sentences": 30}
UNITS = {"use": "selectivity", **WORDS, "sentences": 200, "samples": [30, 10, 10]}


def table(name, frame):
    frame.to_csv(name, index=False)
    return name


def conllu():
    """A treebank of generated sentences, in which a word's ending gives its annotation."""
    numbers = "Sing", "Plur"
    blocks = [
        "".join(
            f"{i}\t{word}\t_\tNOUN\tNN\tNumber={numbers[word[-1] == 's']}\t0\tdep\t_\t_\n"
            for i, word in enumerate(sentence.split(), start=1)
        )
        for sentence in sentences(12)
    ]
    Path("made-up.conllu").write_text("\n".join(blocks) + "\n")
    return "made-up.conllu"


def write_alice():
    grid = Path("alice", alice.PINS.downloads()[-1].name)
    Path("alice/6mm").mkdir(parents=True)
    write_textgrid(grid, story(200), tiers=("words",))
    np.savetxt("alice/6mm/s18-timecourses.txt", np.random.default_rng(0).normal(size=(90, 6)))
    return {"path": "alice", "subjects": ["s18"]}


def reading_times():
    words = " ".join(sentences(6)).split()
    frame = pd.DataFrame({"word": words, "item": 1, "zone": range(1, len(words) + 1)})
    return {"path": table("times.csv", frame.assign(meanItemRT=frame.word.str.len()))}


def text_task():
    texts = list(dict.fromkeys(sentences(50)))
    frame = pd.DataFrame({"sentence": texts, "label": [len(text) % 2 for text in texts]})
    return {"train": table("train.csv", frame[:30]), "test": table("test.csv", frame[30:])}


def baselines():
    [task] = tasks_of({"use": "probe", **WORDS, "targets": ["pos12"], "control_task": True})
    return {"probe": "logistic", "given": {"task": task}}


def arrays(**keys):
    rows = len(next(iter(keys.values())))
    np.savez("own.npz", first=np.random.default_rng(0).normal(size=(rows, 3)), **keys)
    return {"path": "own.npz"}


# The options of those that need some. `given` goes to the check.
NEEDS = {
    "brainscore": lambda _: SUBJECT | {"gives": ["neural", "reading_times"]},
    "features": lambda _: {"features": ["word_count", {"use": "column", "name": "rating"}]},
    "hf": lambda tiny: {"checkpoint": tiny()},
    "precomputed": lambda _: arrays(id=testing.sample_stimuli().ids),
    "speech": lambda _: {"checkpoint": save_speech_model("wav2vec2", "sound"), "window": 0.5},
    "static_embedding": lambda tiny: {"checkpoint": tiny()},
    "tuned": lambda tiny: {"checkpoint": tiny("bert"), "head_epochs": 1, "full_epochs": 1},
    "localize": lambda _: {"positive": sentences(4), "negative": sentences(4, 1), "units": 0.1},
    "pca": lambda _: {"components": 5},
    "random_units": lambda _: {"units": 5},
    "column": lambda _: {"name": "rating"},
    "conllu": lambda _: {"column": "feats", "corpus": conllu()},
    "morphology": lambda _: {"feature": "Number", "corpus": conllu()},
    "surprisal": lambda tiny: {"checkpoint": tiny()},
    # It adds up what it is given, and predicts no target.
    "bits_per_byte": lambda _: {
        "given": {"task": tasks_of(BITS)[0], "width": 1, "skip": ["signal"]}
    },
    "pearson": lambda _: {"given": {"width": 1}},
    "predictions": lambda _: {
        "given": {
            "task": tasks_of({"use": "blimp", **write_pairs()})[0],
            "width": 2,
            "skip": ["signal"],
        }
    },
    "probe_baselines": lambda _: baselines(),
    "rank_sum": lambda _: {"given": {"task": tasks_of(UNITS)[0]}},
    "alice": lambda _: write_alice(),
    "assembly": lambda _: {"path": files.write("lab.nc", *files.lab()), "group": "passage"},
    "blank2014": lambda _: {"path": files.blank("data.nc")},
    "blimp": lambda _: write_pairs(),
    "fedorenko2016": lambda _: {"path": files.fedorenko("data.nc")},
    "frank2015": lambda _: write_reading_datasets() or {"path": "frank.csv", "measures": "N400"},
    "naturalstories_maze": lambda _: write_reading_datasets() or {"path": "maze"},
    "futrell2018": lambda _: reading_times(),
    "lebel2023": lambda _: write_lebel(subjects=["UTS01"]),
    "pereira2018": lambda _: {"path": files.pereira("data.nc")},
    "pereira2018_concepts": lambda _: write_concepts(),
    "pieman": lambda _: write_pieman(),
    "probe": lambda _: WORDS | {"targets": ["pos12", "word_length"]},
    # Its groups are word types, and its published method draws tokens regardless of them.
    "selectivity": lambda _: UNITS | {"given": {"skip": ["folds"]}},
    "simulated": lambda _: {"passages": 10},
    "syntaxgym": lambda _: write_suites(),
    "table": lambda _: {"path": table("t.csv", response_table()), "responses": "roi_*"},
    "text_task": lambda _: text_task(),
    "timeseries": lambda _: write_study(subjects="a"),
    "tuckute2024": lambda _: {"path": files.tuckute("data.nc")},
    "wehbe2014": lambda _: (write_wehbe("subject_1.mat", 4), WEHBE)[1],
}


def case(offer):
    marks = [pytest.mark.slow] if offer.name in SLOW else []
    return pytest.param(offer, id=f"{offer.kind}-{offer.name}", marks=marks)


@pytest.mark.parametrize("offer", [case(offer) for offer in BUILT_IN])
def test_a_built_in_keeps_its_contract(offer, tiny):
    """A new plugin with required options or with files gets a line in `NEEDS`."""
    entry = {"use": offer.name}
    if offer.name in NEEDS:
        entry |= NEEDS[offer.name](tiny)
    elif "corpus" in REGISTRY.load(offer.kind, offer.name).model_fields:
        entry["corpus"] = conllu() if offer.name != "tree_depth" else "simulated"
    given = entry.pop("given", {})
    getattr(testing, f"check_{offer.kind}")(entry, **given)


def test_rows_may_be_frames():
    documents = [document.id for document in testing.sample_stimuli().documents]
    given = arrays(time=np.arange(28) / 2, document=np.repeat(documents, 7))
    testing.check_model({"use": "precomputed", **given})


@pytest.mark.slow
@pytest.mark.parametrize("family", ["bert", "llama"])
@pytest.mark.parametrize("init", [None, "gaussian"])
def test_other_networks_keep_the_contract(tiny, family, init):
    testing.check_model({"use": "hf", "checkpoint": tiny(family), "init": init})
