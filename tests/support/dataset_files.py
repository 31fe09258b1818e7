"""Simulated files in the layouts of published story datasets."""

import json
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import scipy.io
from harness_plugins.benchmarks import lebel2023, pieman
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


def write_pieman(subjects=("sub-007", "sub-009", "sub-017")):
    """The source's layout and quirks, with 6 parcels of its 268. Network 1 follows word length."""
    random, words, root = np.random.RandomState(3), story(430), Path("pieman")
    (root / "extract_ts").mkdir(parents=True)
    rows = [f"{w.word},<unk>,{w.onset},{w.onset + w.duration:.3f}" for w in words.itertuples()]
    rows[1], rows[2] = "null,,,", "I'm," + rows[2].split(",", 1)[1]
    (root / "align.csv").write_bytes("\r\n".join(rows).encode().replace(b"'", b"\x89\xdb\xaa"))
    networks = "Node,Network\r1,1\r2,8\r3,1\r4,3\r5,3\r6,8"
    (root / "shen_268_parcellation_networklabels.csv").write_bytes(networks.encode())
    lengths = zscore(words.word.str.len())
    scans = np.bincount(((words.onset + 0.1) // 1.5).astype(int) + 3, lengths, minlength=300)
    for subject in subjects:
        [name] = (each.name for each in pieman.PINS.downloads() if subject in each.name)
        signal = zscore(scans)[:, None] * [1, 0, 1, 0, 0, 0, 9, 9]
        np.save(root / name, (signal + random.normal(size=signal.shape)).round(4))
    return {"use": "pieman", "path": "pieman", "subjects": list(subjects)}


def write_concepts(subjects=("M01", "M02")):
    """The source's layout, with invented words. Voxels follow a word's vowels, on any scale."""
    random, root = np.random.RandomState(4), Path("concepts")
    root.mkdir()
    letters = np.array(list("aeioubdkmst"))
    words = ["".join(random.choice(letters, random.randint(3, 9))) for _ in range(180)]
    vowels = zscore([sum(map(word.count, "aeiou")) for word in words])
    for subject in subjects:
        values = (vowels[:, None] + random.normal(size=(180, 5))) * np.logspace(-2, 1, 5) + 3
        table = pd.DataFrame(values.round(5), pd.Index(words, name="word")).add_prefix("v")
        table.to_csv(root / f"scaled_1000_pereira_targets_{subject}.txt", sep=" ")
    return {"use": "pereira2018_concepts", "path": "concepts", "subjects": list(subjects)}
