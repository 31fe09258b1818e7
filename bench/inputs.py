"""Writes the files that both sides of a case read: `python bench/inputs.py NAME SIZE FOLDER`.

Text and responses come from `HARNESS_DATA_DIR` where that has them. All else is generated, from
fixed seeds, and no dataset is downloaded. Each function says where its data are from.
"""

import json
import os
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray
from harness_plugins.benchmarks.pereira2018_concepts import PINS
from harness_plugins.corpora.grammar import PEOPLE, THINGS, Tree, generate

from harness.api import Context, Model, Request
from harness.plan.cells import load_benchmark
from harness.suite.loading import load_suite

DISTILGPT2 = {"use": "hf", "checkpoint": "distilbert/distilgpt2"}
GPT2 = {"use": "hf", "checkpoint": "openai-community/gpt2"}
SIMULATED = "The data are simulated."
STAND_IN = "The text is real, and the responses are simulated."

random = np.random.default_rng(0)


def fetch(model: dict[str, Any]) -> None:
    """Downloads the model, so that neither side is timed doing that."""
    Model.model_validate({key: model[key] for key in ("use", "checkpoint")}).fetch()


def at_hand(name: str) -> Path | None:
    folder = os.environ.get("HARNESS_DATA_DIR")
    return Path(folder, name) if folder and Path(folder, name).exists() else None


def _assembly(folder: Path, values: np.ndarray, rows: dict, columns: dict) -> None:
    coords = {name: ("presentation", field) for name, field in rows.items()}
    coords |= {name: ("neuroid", field) for name, field in columns.items()}
    data = {"data": (("presentation", "neuroid"), values)}
    xarray.Dataset(data, coords).to_netcdf(folder / "data.nc")


def _from_words(texts: list[str], columns: int) -> np.ndarray:
    """Responses of which half the variance is a sum over the row's words."""
    effects = {word: random.normal(size=5) for text in texts for word in text.split()}
    signal = np.array([sum(effects[word] for word in text.split()) for text in texts])
    signal = signal @ random.normal(size=(5, columns))
    return signal / signal.std(axis=0) + random.normal(size=signal.shape)


def pereira(voxels: int, folder: Path, sentences: int = 243, subjects: int = 6) -> str:
    """The stand-in has too few voxels, so each here is one of its voxels plus noise."""
    fetch(DISTILGPT2)
    experiment = f"{sentences}sentences"
    if standin := at_hand("brainscore_standin/assy_Pereira2018_language.nc"):
        whole = xarray.load_dataset(standin)
        data = whole["data"].isel(presentation=whole["experiment"].values == experiment)
        data = data.dropna("neuroid")
        rows = {k: v.values for k, v in data.coords.items() if v.dims == ("presentation",)}
        few = data.values
    else:
        number = np.arange(sentences)
        topics = np.char.add("topic", (number * 24 // sentences).astype(str))
        rows = {
            "stimulus": [f"{generate(random).text[:-1]}, he said." for _ in number],
            "stimulus_id": number.astype(str),
            "stimulus_num": number,
            "experiment": [experiment] * sentences,
            "passage_index": number * 72 // sentences,
            "passage_label": topics,
            "story": topics,
        }
        few = _from_words(rows["stimulus"], 240)
    voxel = np.arange(voxels)
    values = few[:, voxel % few.shape[1]] + random.normal(scale=0.5, size=(sentences, voxels))
    columns = {"neuroid_id": voxel, "subject": voxel * subjects // voxels, "roi": voxel % 12}
    _assembly(folder, values, rows, columns)
    return STAND_IN if standin else SIMULATED


def blank(_: int, folder: Path) -> str:
    fetch(DISTILGPT2)
    if standin := at_hand("brainscore_standin/assy_Blank2014_fROI.nc"):
        shutil.copyfile(standin, folder / "data.nc")
        return STAND_IN
    number, region = np.arange(1317), np.arange(60)
    # Like the real fragments they end in a space, and a story outgrows the model's window.
    texts = [" ".join(generate(random).text.split()[:7]) + " " for _ in number]
    rows = {
        "stimulus": texts,
        "stimulus_id": number.astype(str),
        "story": (number * 8 // len(number)).astype(str),
        "sentence_number_in_story": number,
        "part_number_in_sentence": 0 * number,
    }
    columns = {"neuroid_id": region, "subject_id": region // 12, "fROI_area": region % 12}
    columns = {name: field.astype(str) for name, field in columns.items()}
    _assembly(folder, _from_words(texts, 60), rows, columns)
    return SIMULATED


def ridge(voxels: int, folder: Path, rows: int = 1200, width: int = 3072) -> str:
    """Features whose variance falls off as a network's does, and voxels from noise to signal."""
    total = rows + rows // 4
    sources = random.normal(size=(total, width)) / np.arange(1, width + 1) ** 0.5
    x = sources.astype("f4") @ random.standard_normal((width, width), "f4")
    x = (x - x[:rows].mean(axis=0)) / x[:rows].std(axis=0)
    signal = sources[:rows, :300].astype("f4") @ random.standard_normal((300, voxels), "f4")
    y = signal * random.random(voxels, "f4") ** 2 + random.standard_normal(signal.shape, "f4")
    arrays = {"x_train": x[:rows], "x_test": x[rows:], "y_train": y}
    np.savez(folder / "data.npz", **arrays, alphas=np.logspace(0, 7, 15))
    return SIMULATED


def write_trees(path: Path, words: int) -> None:
    """Sentences, until they have this many words."""

    def bracketed(tree: Tree) -> str:
        inner = tree.content if isinstance(tree.content, str) else map(bracketed, tree.content)
        return f"({tree.label} {''.join(inner)})"

    with path.open("w") as file:
        while words > 0:
            tree = generate(random)
            words -= len(list(tree.words()))
            print(bracketed(tree), file=file)


def probe(words: int, folder: Path) -> str:
    """The `probe` benchmark's 27 targets, with layer 6 of GPT-2, trained and untrained."""
    if gum := at_hand("gum/const"):
        corpus = {"corpus": {"source": gum, "files": "GUM_news*"}, "sentences": 40 + words // 21}
    else:
        write_trees(trees := folder / "trees.mrg", words + 600)
        corpus = {"corpus": trees}
    models = [GPT2 | {"name": "trained"}, GPT2 | {"name": "untrained", "init": "untrained"}]
    suite = load_suite({"models": models, "benchmarks": [{"use": "probe", **corpus}]})
    numbers, classes = load_benchmark(suite.benchmarks[0]).tasks
    request = Request(classes.stimuli, classes.protocol.reading, ["6"])
    arrays = {m.name: m.plugin.activations(request, Context())["6"] for m in suite.models}
    arrays = {name: classes.features(items) for name, items in arrays.items()}
    arrays |= {"numbers": numbers.targets.values, "classes": classes.targets.values}
    if len(classes.rows) < words:
        raise SystemExit(f"The corpus gives only {len(classes.rows)} of the {words} words.")
    arrays["folds"] = np.arange(words) * 5 // words
    np.savez(folder / "data.npz", **{name: values[:words] for name, values in arrays.items()})
    return "The text is GUM's." if gum else SIMULATED


def syntaxgym(count: int, folder: Path) -> str:
    """The peers' environment has the files, so they need no download."""
    fetch(DISTILGPT2)
    place = "lib/*/site-packages/brainscore_language/benchmarks/syntaxgym/suites/*/*.json"
    (folder / "suites").mkdir()
    for file in sorted(Path(os.environ["BENCH_PEERS"]).glob(place))[:count]:
        shutil.copy(file, folder / "suites")
    return "The suites are real."


def _simulated_concepts(folder: Path, voxels: int = 1000) -> Path:
    """Files like the real ones. Five causes, shared by all, make a tenth of the variance."""
    nouns = PEOPLE + THINGS
    words, causes = [*nouns, *(f"{noun}s" for noun in nouns)][:180], random.normal(size=(180, 5))
    header = " ".join(["word", *(f"v{voxel}" for voxel in range(voxels))])
    for file in PINS.downloads():
        values = causes @ random.normal(size=(5, voxels)) + 7 * random.normal(size=(180, voxels))
        rows = np.column_stack([words, values.round(4)])
        np.savetxt(folder / file.name, rows, fmt="%s", header=header, comments="")
    return folder


def concepts(subjects: int, folder: Path) -> str:
    """For us, a suite with layer 4 of distilgpt2. For the peer, the same as arrays."""
    real = at_hand("pereira2018_concepts")
    path = real.absolute() if real else _simulated_concepts(folder)
    entry = {"use": "pereira2018_concepts", "path": str(path)}
    entry["subjects"] = [*PINS.get((), path)[0]][:subjects]
    suite = load_suite({"models": [DISTILGPT2], "benchmarks": [entry]})
    loaded = load_benchmark(suite.benchmarks[0])
    [task], [metric] = loaded.tasks, loaded.metrics
    request = Request(task.stimuli, task.protocol.reading, ["4"])
    x = task.features(suite.models[0].plugin.activations(request, Context())["4"])
    np.savez(layer := folder / "layer.npz", id=task.rows, layer=x)
    model = {"use": "precomputed", "path": str(layer)}
    (folder / "entries.json").write_text(json.dumps({"model": model, "benchmark": entry}))
    # For each outer fold, each row's inner fold, or -1 where the outer fold tests it.
    folds = np.full((len(task.splits), len(x)), -1)
    for row, split in zip(folds, task.splits, strict=True):
        for inner in split.inner:
            row[inner.test] = inner.index
    np.savez(
        folder / "data.npz",
        x=x,
        y=task.targets.values,
        control=[*map(len, task.stimuli.texts)],
        folds=folds,
        subjects=np.unique(task.targets.labels[:, 0], return_inverse=True)[1],
        alphas=metric.alphas,
    )
    return "The responses are real." if real else SIMULATED


if __name__ == "__main__":
    makers = {f.__name__: f for f in (pereira, blank, ridge, probe, syntaxgym, concepts)}
    makers["pereira384"] = partial(pereira, sentences=384, subjects=9)
    print(makers[sys.argv[1]](int(sys.argv[2]), Path(sys.argv[3])))
