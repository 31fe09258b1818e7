"""Writes the file that both sides of a case read: `python bench/inputs.py NAME FILE`.

Text, and Blank's responses, come from the stand-in files in `HARNESS_DATA_DIR` where that has
them. All else is generated, from fixed seeds. No response here is a real one.
"""

import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import xarray
from harness_plugins.corpora.grammar import Tree, generate

from harness.api import Context, Request
from harness.plan.cells import load_benchmark
from harness.suite.loading import load_suite

random = np.random.default_rng(0)


def at_hand(name: str) -> Path | None:
    folder = os.environ.get("HARNESS_DATA_DIR")
    return Path(folder, name) if folder and Path(folder, name).exists() else None


def _assembly(path: Path, values: np.ndarray, rows: dict, columns: dict, source: str) -> None:
    coords = {name: ("presentation", field) for name, field in rows.items()}
    coords |= {name: ("neuroid", field) for name, field in columns.items()}
    data = {"data": (("presentation", "neuroid"), values)}
    xarray.Dataset(data, coords).to_netcdf(path)
    print(source)


def _from_words(texts: list[str], columns: int) -> np.ndarray:
    """Responses of which half the variance is a sum over the row's words."""
    effects = {word: random.normal(size=5) for text in texts for word in text.split()}
    signal = np.array([sum(effects[word] for word in text.split()) for text in texts])
    signal = signal @ random.normal(size=(5, columns))
    return signal / signal.std(axis=0) + random.normal(size=signal.shape)


def pereira(path: Path, sentences: int = 243, voxels: int = 8031, subjects: int = 6) -> None:
    """The stand-in has too few voxels, so each here is one of its voxels plus noise."""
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
    _assembly(path, values, rows, columns, "stand-in" if standin else "generated")


def blank(path: Path) -> None:
    if standin := at_hand("brainscore_standin/assy_Blank2014_fROI.nc"):
        shutil.copyfile(standin, path)
        print("stand-in")
        return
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
    _assembly(path, _from_words(texts, 60), rows, columns, "generated")


def ridge(path: Path, rows: int = 1200, width: int = 3072, voxels: int = 30_000) -> None:
    """Features whose variance falls off as a network's does, and voxels from noise to signal."""
    total = rows + rows // 4
    sources = random.normal(size=(total, width)) / np.arange(1, width + 1) ** 0.5
    x = sources.astype("f4") @ random.standard_normal((width, width), "f4")
    x = (x - x[:rows].mean(axis=0)) / x[:rows].std(axis=0)
    signal = sources[:rows, :300].astype("f4") @ random.standard_normal((300, voxels), "f4")
    y = signal * random.random(voxels, "f4") ** 2 + random.standard_normal(signal.shape, "f4")
    np.savez(path, x_train=x[:rows], x_test=x[rows:], y_train=y, alphas=np.logspace(0, 7, 15))
    print("generated")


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


def probe(path: Path, words: int = 8000) -> None:
    """The `probe` benchmark's 27 targets, with layer 6 of GPT-2, trained and untrained."""
    with TemporaryDirectory() as folder:
        if gum := at_hand("gum/const"):
            corpus = {"corpus": {"source": gum, "files": "GUM_news*"}, "sentences": 420}
        else:
            write_trees(trees := Path(folder, "trees.mrg"), words + 600)
            corpus = {"corpus": trees}
        gpt2 = {"use": "hf", "checkpoint": "openai-community/gpt2"}
        models = [gpt2 | {"name": "trained"}, gpt2 | {"name": "untrained", "init": "untrained"}]
        suite = load_suite({"models": models, "benchmarks": [{"use": "probe", **corpus}]})
        numbers, classes = load_benchmark(suite.benchmarks[0]).tasks
    request = Request(classes.stimuli, classes.protocol.reading, ["6"])
    arrays = {m.name: m.plugin.activations(request, Context())["6"] for m in suite.models}
    arrays = {name: classes.features(items) for name, items in arrays.items()}
    arrays |= {"numbers": numbers.targets.values, "classes": classes.targets.values}
    if len(classes.rows) < words:
        raise SystemExit(f"The corpus gives only {len(classes.rows)} of the {words} words.")
    arrays["folds"] = np.arange(words) * 5 // words
    np.savez(path, **{name: values[:words] for name, values in arrays.items()})
    print("GUM" if gum else "generated")


def weights(_: Path) -> None:
    """Downloads the model, so that neither side is timed doing that."""
    model = {"use": "hf", "checkpoint": "distilbert/distilgpt2"}
    load_suite({"models": [model], "benchmarks": ["simulated"]}).models[0].plugin.fetch()


if __name__ == "__main__":
    makers = {
        "pereira.nc": pereira,
        "pereira384.nc": lambda path: pereira(path, 384, 12_155, 9),
        "blank.nc": blank,
        "ridge.npz": ridge,
        "probe.npz": probe,
        "weights": weights,
    }
    makers[sys.argv[1]](Path(sys.argv[2]))
