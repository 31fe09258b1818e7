"""Writes `suite.json` and its simulated data: `python bench/suites.py NAME SIZE FOLDER`.

Where a signal is planted, `planted.txt` has its mean correlation with the responses.
"""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness_plugins.corpora.grammar import generate
from inputs import DISTILGPT2, fetch, pereira, random, write_trees

Suite = dict[str, Any]

XL = {
    "use": "hf",
    "checkpoint": "openai-community/gpt2",
    "config": {"n_layer": 48, "n_embd": 1600, "n_head": 25},
}
EMBEDDING = {"use": "random_embedding", "width": 768}
V2 = {"protocol": "blocked-v2"}
TR, SKIP = 2, 511
MISSING = 0.03  # The share of each subject's rows that are gaps.


def _words(count: int) -> list[str]:
    words: list[str] = []
    while len(words) < count:
        words += generate(random).text.split()
    return words[:count]


def _planted(signal: np.ndarray, gains: np.ndarray, folder: Path) -> np.ndarray:
    """Rows by columns: the signal times each column's gain, in noise of the same variance."""
    (folder / "planted.txt").write_text(str(np.mean(gains / np.sqrt(1 + gains**2))))
    values = random.standard_normal((len(signal), len(gains)), "f4")
    values += np.outer(((signal - signal.mean()) / signal.std()).astype("f4"), gains.astype("f4"))
    return values


def _gapped(values: np.ndarray, subject: int) -> np.ndarray:
    """It draws from its own seed, so that the rest of the data are those without gaps."""
    count = len(values)
    values[np.random.default_rng(subject).choice(count, int(MISSING * count), False)] = np.nan
    return values


def story(
    scans: int, voxels: int, folder: Path, runs: int = 5, subjects: int = 1, gaps: bool = False
) -> Suite:
    """Voxels follow the letters heard 4 s before. 768 units at four delays are 3,072 features."""
    length, tables, gains = scans // runs, [], random.uniform(1, 2, voxels)
    # With as many word types as units, the features have full rank, as a real layer's do.
    types = ["".join(random.choice([*"aeioubdgklmnprst"], n)) for n in random.integers(3, 11, 768)]
    zipf = 1 / np.arange(1, len(types) + 1)
    for run in range(runs):
        onsets = np.cumsum(random.uniform(0.1, 0.7, 8 * length))
        onsets = onsets[onsets < TR * (length - 1)]
        words = random.choice(types, len(onsets), p=zipf / zipf.sum())
        tables.append(pd.DataFrame({"run": run, "word": words, "onset": onsets}))
        edges = (np.arange(length + 1) - 0.5) * TR
        letters = np.histogram(onsets + 4, edges, weights=[*map(len, words)])[0]
        for subject in range(subjects):
            values = _planted(letters, gains, folder)
            values = _gapped(values, subject * runs + run) if gaps else values
            np.save(folder / f"bold-{subject}-{run}.npy", values)
    pd.concat(tables).to_csv(folder / "words.csv", index=False)
    entry = {"use": "timeseries", "words": "words.csv", "responses": "bold-{subject}-{run}.npy"}
    entry |= {"tr": TR, "simulated": True} | ({"missing": "skip"} if gaps else {})
    return {"models": [EMBEDDING], "benchmarks": [entry]}


def whole_brain(voxels: int, folder: Path) -> Suite:
    suite = story(3000, voxels, folder)
    return suite | {"benchmarks": [suite["benchmarks"][0] | V2]}


def resampling(scans: int, folder: Path) -> Suite:
    letters = {"use": "features", "features": ["char_count"]}
    return story(4 * scans, 10, folder, runs=4) | {"models": [letters]}


def timeseries(subjects: int, folder: Path, gaps: bool = False) -> Suite:
    """600 scans of 100 regions."""
    return story(600, 100, folder, subjects=subjects, gaps=gaps)


def table(columns: int, folder: Path, gaps: bool = False, rows: int = 200) -> Suite:
    """A column is the same in a table of any width."""
    trees = [generate(random) for _ in range(rows)]
    effects = {word: random.normal() for tree in trees for word in tree.words()}
    signal = np.array([np.mean([effects[word] for word in tree.words()]) for tree in trees])
    cells = {"text": [tree.text for tree in trees], "passage": np.arange(rows) // 4}
    for column in range(columns):
        values = signal / signal.std() + random.normal(size=rows)
        cells[f"column{column}"] = _gapped(values, column) if gaps else values
    pd.DataFrame(cells).to_csv(folder / "table.csv", index=False)
    entry = {"use": "table", "path": "table.csv", "text": "text", "group": "passage"}
    entry |= {"responses": ["column*"], "simulated": True} | ({"missing": "skip"} if gaps else {})
    return {"models": [EMBEDDING], "benchmarks": [entry]}


def podcast(electrodes: int, folder: Path, words: int = 5100, lags: int = 129) -> Suite:
    """Half an hour of words. Each electrode follows their features, most at the middle lag."""
    onsets = np.cumsum(random.uniform(0.1, 0.6, words))
    pd.DataFrame({"word": _words(words), "onset": onsets}).to_csv(folder / "words.csv", index=False)
    x = random.standard_normal((words, 768), "f4")
    np.savez(folder / "features.npz", id=[f"1:word{row}" for row in range(words)], layer=x)
    gains = np.outer(random.uniform(0.5, 1, electrodes), np.hanning(lags))
    values = _planted(x @ random.normal(size=768), gains.ravel(), folder)
    np.save(folder / "ecog.npy", values.reshape(words, electrodes, lags))
    entry = {"use": "timeseries", "rows": "words", "words": "words.csv", "responses": "ecog.npy"}
    return {
        "models": [{"use": "precomputed", "path": "features.npz"}],
        "benchmarks": [entry | V2 | {"simulated": True}],
    }


def probe(model: dict[str, Any], words: int, folder: Path) -> Suite:
    write_trees(folder / "trees.mrg", words + SKIP)
    entry = {"use": "probe", "corpus": "trees.mrg", "targets": ["pos12", "unigram"], "offsets": [0]}
    return {"models": [model], "benchmarks": [entry]}


def seeds(count: int, folder: Path) -> Suite:
    pereira(8031, folder)
    entry = {"use": "pereira2018", "experiment": "243sentences", "path": "data.nc"}
    return {
        "models": [DISTILGPT2 | {"init": "untrained", "seeds": list(range(count))}],
        "benchmarks": [entry | {"protocol": "brainscore-linear", "ceiling": 0.35}],
    }


def models(count: int, _: Path) -> Suite:
    """Each is quick to score, and many tie, so that the ranking and the report take the time."""
    poolings = "mean", "sum", "last"
    entries = [
        EMBEDDING | {"name": f"model{n}", "width": 2 + n // 3, "pooling": poolings[n % 3]}
        for n in range(count)
    ]
    benchmark = {"use": "simulated", "passages": 30, "folds": {"count": 5, "inner": 2}}
    return {"models": entries, "benchmarks": [benchmark]}


def checkpoint(passages: int, _: Path) -> Suite:
    return {"models": [DISTILGPT2], "benchmarks": [{"use": "simulated", "passages": passages}]}


SUITES = {
    "voxels": partial(story, 600),
    "whole-brain": whole_brain,
    "words": partial(probe, DISTILGPT2 | {"layers": [1]}),
    "gpt2-xl": partial(probe, XL),
    "timeseries-gaps": partial(timeseries, gaps=True),
    "table-gaps": partial(table, gaps=True),
    **{f.__name__: f for f in (resampling, timeseries, table, podcast, seeds, models, checkpoint)},
}

if __name__ == "__main__":
    name, size, folder = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])
    suite = SUITES[name](size, folder)
    for model in (model for model in suite["models"] if model["use"] == "hf"):
        fetch(model)
    (folder / "suite.json").write_text(json.dumps(suite))
    print("The data are simulated.")
