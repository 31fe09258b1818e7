"""Simulated files in the layouts of published story datasets."""

import json
from pathlib import Path

import h5py
import numpy as np
import scipy.io
from harness_plugins.benchmarks import lebel2023
from scipy.stats import zscore
from support.builders import sentences
from support.stories import bold, story, write_textgrid

SCANS, ITEMS = [340, 352, 279, 380], [1303, 1351, 1059, 1463]
AAL = ["Precentral_L", "Temporal_Mid_L", "Temporal_Mid_R", "Not_labelled"]


def write_wehbe(path, voxels, marks=(7, 5175), dash="—", **changes):
    """The public layout, with invented text. Region 2 follows the length of the words."""
    random = np.random.default_rng(voxels)
    time = np.column_stack([2.0 * np.arange(1351), np.repeat([1, 2, 3, 4], SCANS)])
    starts = 2 * np.cumsum([0, *SCANS[:-1]]) + 20
    onsets = np.concatenate([s + 0.5 * np.arange(n) for s, n in zip(starts, ITEMS, strict=True)])
    texts = " ".join(sentences(1000)).split()[:5176]
    texts[0], texts[1] = f"@Well{dash}", "‘so…"
    for mark in marks:
        texts[mark] = "+"
    words = np.empty((1, 5176), [("text", object), ("start", object), ("length", object)])
    for index, (text, onset) in enumerate(zip(texts, onsets, strict=True)):
        words[0, index] = np.array([[text]], dtype=object), onset, 0.5
    lengths = np.array([len(text) - 5.0 for text in texts])
    signal = zscore(np.exp(-(((time[:, :1] - 4 - onsets) / 1.5) ** 2)) @ lengths)
    numbers = np.arange(voxels) % 4
    grid = np.argwhere(np.ones((3, 4, 5)))[random.permutation(60)[:voxels]]
    back = np.zeros((3, 4, 5))
    back[tuple(grid.T)] = np.arange(1, voxels + 1)
    meta = {
        "nvoxels": voxels + 3,
        "colToCoord": grid + 1,
        "coordToCol": back,
        "colToROInum": numbers[None],
        "ROInumToName": np.array([AAL], dtype=object),
        "matrix": np.array([[-3.0, 0, 0, 78], [0, 3, 0, -115], [0, 0, 3, -53], [0, 0, 0, 1]]),
    }
    data = 500 + random.normal(size=(1351, voxels)) + 2 * signal[:, None] * (numbers == 2)
    content = {"data": data, "time": time, "words": words, "meta": meta | changes.pop("meta", {})}
    scipy.io.savemat(path, content | changes)
    return grid


WEHBE = {"use": "wehbe2014", "path": ".", "simulated": True}
LENGTHS = {"avatar": 110, "life": 120, "souls": 100, lebel2023.TEST_STORY: 130}


def write_lebel(folder="derivative", subjects=("UTS01", "UTS04")):
    root, random = Path("ds003020", folder), np.random.default_rng(0)
    (root / "TextGrids").mkdir(parents=True)
    (root / "respdict.json").write_text(json.dumps(LENGTHS))
    forms = ["long_textgrid", "short_textgrid", "chronological", "long_textgrid"]
    for seed, (name, length) in enumerate(LENGTHS.items()):
        words = story(2 * length - 20, seed)
        grid = root / "TextGrids" / f"{name}.TextGrid"
        write_textgrid(grid, words.assign(word=words.word.str.upper()), forms[seed], pause="{BR}")
        signal = bold(words, length - 20, start=11)[:, None] * [1, 1, 1, 1, 1, 1]
        for subject in subjects:
            (root / "preprocessed_data" / subject).mkdir(parents=True, exist_ok=True)
            repeats = signal + random.normal(size=(5, *signal.shape))
            with h5py.File(root / "preprocessed_data" / subject / f"{name}.hf5", "w") as file:
                file["data"] = repeats.mean(axis=0)
                if name == lebel2023.TEST_STORY:
                    file["individual_repeats"] = repeats
    entry = {"use": "lebel2023", "path": "ds003020", "simulated": True}
    return entry | {"subjects": list(subjects), "stories": list(LENGTHS)[:3]}
