"""Writes a suite of growth.py, with its simulated data: `python bench/suites.py CASE SIZE FILE`."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from harness_plugins.corpora.grammar import generate
from inputs import pereira, random, weights, write_trees

Suite = dict[str, Any]

DISTILGPT2 = {"use": "hf", "checkpoint": "distilbert/distilgpt2"}
XL = {
    "use": "hf",
    "checkpoint": "openai-community/gpt2",
    "config": {"n_layer": 48, "n_embd": 1600, "n_head": 25},
}
RUNS, TR, SKIP = 5, 2, 511


def story(scans: int, voxels: int, folder: Path) -> Suite:
    """One subject and five runs. 768 units at four delays are 3,072 features."""
    length, tables = scans // RUNS, []
    for run in range(RUNS):
        onsets = np.cumsum(random.uniform(0.1, 0.7, 8 * length))
        onsets = onsets[onsets < TR * (length - 1)]
        words = [word for _ in onsets for word in generate(random).text.split()][: len(onsets)]
        tables.append(pd.DataFrame({"run": run, "word": words, "onset": onsets}))
        rate = np.histogram(onsets + 4, np.arange(length + 1) * TR)[0].astype("f4")
        noise = random.standard_normal((length, voxels), "f4")
        np.save(folder / f"bold-{run}.npy", noise + np.outer(rate, random.random(voxels, "f4")))
    pd.concat(tables).to_csv(folder / "words.csv", index=False)
    files = {"words": "words.csv", "responses": "bold-{run}.npy"}
    return {
        "models": [{"use": "random_embedding", "width": 768}],
        "benchmarks": [{"use": "timeseries", **files, "tr": TR, "simulated": True}],
    }


def probe(model: dict[str, Any], words: int, folder: Path) -> Suite:
    write_trees(folder / "trees.mrg", words + SKIP)
    entry = {"use": "probe", "corpus": "trees.mrg", "targets": ["pos12", "unigram"], "offsets": [0]}
    return {"models": [model], "benchmarks": [entry]}


def seeds(count: int, folder: Path) -> Suite:
    pereira(folder / "pereira.nc")
    entry = {"use": "pereira2018", "experiment": "243sentences", "path": "pereira.nc"}
    return {
        "models": [DISTILGPT2 | {"init": "untrained", "seeds": list(range(count))}],
        "benchmarks": [entry | {"protocol": "brainscore-linear", "ceiling": 0.35}],
    }


CASES = {
    "voxels": partial(story, 600),
    "words": partial(probe, DISTILGPT2),
    "models": seeds,
    "whole-brain": partial(story, 3000),
    "gpt2-xl": partial(probe, XL),
}

if __name__ == "__main__":
    case, size, path = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])
    weights(path)
    path.write_text(json.dumps(CASES[case](size, path.parent)))
