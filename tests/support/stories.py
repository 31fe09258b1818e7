"""Simulated recordings, and the files that hold them."""

from pathlib import Path

import numpy as np
import pandas as pd
from support.builders import sentences

from harness.plan.cells import load_benchmark
from harness.suite.loading import load_suite

RATE = {"name": "rate", "use": "features", "features": ["word_count"]}
FEW = {"count": 3, "inner": 2}


def story(seconds=160, seed=0):
    """A table of words whose pace wanders, so that word rate is a signal."""
    random = np.random.default_rng(seed)
    texts = " ".join(sentences(seconds, seed)).split()
    steps = np.repeat(random.uniform(0.25, 0.9, len(texts)), 6)[: len(texts)]
    table = pd.DataFrame({"word": texts, "onset": steps.cumsum().round(3), "duration": 0.2})
    return table[table.onset < seconds - 2]


def bold(words, scans=80, tr=2.0, start=0.0, lag=4.0):
    """Word rate as it stood `lag` seconds before each scan, with unit variance."""
    times = start + tr * np.arange(scans) - lag
    rate = np.exp(-(((times[:, None] - (words.onset.to_numpy() + 0.1)) / 1.5) ** 2)).sum(axis=1)
    return (rate - rate.mean()) / rate.std()


def write_study(subjects="ab", runs="123", scans=80, noise=0.3):
    """Two columns follow word rate and the third is noise. Gives the suite's entry."""
    random = np.random.default_rng(0)
    for seed, run in enumerate(runs):
        words = story(2 * scans, seed)
        words.to_csv(f"words_{run}.csv", index=False)
        for subject in subjects:
            signal = bold(words, scans)[:, None] * [1, -1, 0]
            np.save(f"{subject}_{run}.npy", 100 + signal + noise * random.normal(size=(scans, 3)))
    paths = {"words": "words_{run}.csv", "responses": "{subject}_{run}.npy"}
    return {"use": "timeseries", **paths, "tr": 2, "regions": ["up", "down", "noise"]}


def write_meg(runs=3, scans=24):
    """Responses to the words of `write_study`, under other run names and in other spelling."""
    random = np.random.default_rng(1)
    for seed, name in enumerate("zyx"[:runs]):
        words = story(2 * scans, seed)
        words.assign(word=words.word.str.upper()).to_csv(f"megwords_{name}.csv", index=False)
        for subject in "mn":
            np.save(f"meg-{subject}-{name}.npy", random.normal(size=(len(words), 2, 2)))
    paths = {"words": "megwords_{run}.csv", "responses": "meg-{subject}-{run}.npy"}
    return {"use": "timeseries", "rows": "words", "simulated": True, **paths}


def tasks_of(entry):
    """The tasks that a run would score."""
    suite = load_suite({"models": [RATE], "benchmarks": [entry]})
    with suite.scope.entered():
        return load_benchmark(suite.benchmarks[0]).tasks


def values_of(task):
    return np.asarray(task.targets.values[:, 0 : len(task.targets)])


def write_textgrid(path, words, form="long_textgrid", tiers=("phone", "word"), pause="sp"):
    from praatio import textgrid

    spans = [(w.onset, round(w.onset + w.duration, 3), w.word) for w in words.itertuples()]
    spans = [(0.0, spans[0][0], pause), *spans]
    end = spans[-1][1]
    if form == "chronological":
        lines = ['"Praat chronological TextGrid text file"', f"0 {end}   ! Time domain."]
        lines += ["2   ! Number of tiers.", *(f'"IntervalTier" "{t}" 0 {end}' for t in tiers)]
        for a, b, text in spans:
            lines += [f"1 {a} {b}", '"AH0"', "! word:", f"2 {a} {b}"]
            lines += ['"' + text.replace('"', '""') + '"']
        Path(path).write_text("\n".join(lines), encoding="utf-8")
        return
    grid = textgrid.Textgrid()
    for name in tiers:
        entries = [(a, b, "AH0") for a, b, _ in spans] if name == "phone" else spans
        grid.addTier(textgrid.IntervalTier(name, entries, 0, end))
    grid.save(str(path), form, includeBlankSpaces=True)
