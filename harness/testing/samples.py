"""Made-up stimuli and tasks for the checks, and the ways in which the checks change them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from harness.data.audio import Audio
from harness.data.folds import FoldPlan, Split
from harness.data.protocol import Protocol
from harness.data.stimuli import Document, Stimuli
from harness.data.targets import Targets
from harness.data.task import Task

_PARTS = (
    ("The cook", "A tired pilot", "Zoë", "My neighbour’s old dog", "Nobody"),
    ("found", "never painted", "dreamed of", "quietly sold"),
    ("the boat.", "a café, twice!", "3 green lamps by the river.", "it?"),
)


def sample_stimuli(documents: int = 4) -> Stimuli:
    """Passages of two to four sentences of uneven length, with the annotation `rating`."""
    random = np.random.default_rng(0)
    passages = tuple(
        Document.from_parts(
            f"p{d}",
            [(f"p{d}.{i}", " ".join(map(random.choice, _PARTS))) for i in range(2 + (d + 1) % 3)],
        )
        for d in range(documents)
    )
    count = sum(len(passage.items) for passage in passages)
    return Stimuli(passages, {"rating": random.uniform(1, 7, count).round(2).tolist()})


def spoken_stimuli(folder: str) -> Stimuli:
    """The sample passages with times, each item lasting 0.3 s, and with noise for their sound."""
    stimuli, documents = sample_stimuli(3), []
    for seed, document in enumerate(stimuli.documents):
        numbered = enumerate(document.items)
        items = tuple(replace(item, onset=0.4 * k, offset=0.4 * k + 0.3) for k, item in numbered)
        noise = np.random.default_rng(seed).normal(0, 0.05, 8820 * len(items))
        audio = _saved(noise, 22_050, Path(folder, f"{seed}.wav"), start=0, tr=0.4)
        documents.append(replace(document, items=items, audio=audio))
    return replace(stimuli, documents=tuple(documents))


def with_other_sound(stimuli: Stimuli, after: float, folder: str) -> Stimuli:
    """With far louder noise in every document from so many seconds into its sound."""
    documents = []
    for index, audio in enumerate(stimuli.audio("The check")):
        samples, path = audio.samples(), Path(folder, f"other {index}.wav")
        later = samples[int(np.ceil(after * audio.rate)) :]
        later[:] = np.random.default_rng(5).normal(0, 10 * samples.std(), len(later))
        other = _saved(samples, audio.rate, path, audio.start, audio.tr)
        documents.append(replace(stimuli.documents[index], audio=other))
    return replace(stimuli, documents=tuple(documents))


def _saved(samples: np.ndarray, rate: int, path: Path, start: float, tr: float | None) -> Audio:
    from scipy.io import wavfile

    wavfile.write(path, rate, samples.astype(np.float32))
    return Audio.open(path, start, tr)


def sample_task(
    targets: Literal["numbers", "classes", "indicators"] = "numbers", documents: int = 24
) -> Task:
    """Four simulated targets in three folds. Classes are 0, 1 or 2; indicators sum to 1."""
    stimuli, random = sample_stimuli(documents), np.random.default_rng(1)
    values = random.normal(size=(len(stimuli), 1)) + random.normal(size=(len(stimuli), 4))
    if targets == "classes":
        values = np.digitize(values, [-0.6, 0.6]).astype(float)
    elif targets == "indicators":
        values = np.eye(4)[values.argmax(axis=1)]
    return Task(
        stimuli=stimuli,
        targets=Targets(values, list("abcd")),
        protocol=Protocol(folds=FoldPlan(count=3, inner=2)),
        simulated=True,
    )


def rows_of(counts: Sequence[int], places: Sequence[int]) -> np.ndarray:
    """The rows of the documents at these places, given each document's number of rows."""
    starts = np.cumsum([0, *counts])
    return np.concatenate([np.arange(starts[place], starts[place + 1]) for place in places])


def some_documents(stimuli: Stimuli, places: Sequence[int]) -> Stimuli:
    items = rows_of([len(document.items) for document in stimuli.documents], places)
    annotations = {name: [own[i] for i in items] for name, own in stimuli.annotations.items()}
    return Stimuli(tuple(stimuli.documents[place] for place in places), annotations)


def rewritten(stimuli: Stimuli, chosen: Callable[[str], bool]) -> Stimuli:
    """With the items whose ids are chosen spelt backwards, which moves no span."""
    documents = []
    for document in stimuli.documents:
        letters = list(document.text)
        for item in (item for item in document.items if chosen(item.id)):
            letters[item.start : item.end] = reversed(letters[item.start : item.end])
        documents.append(replace(document, text="".join(letters)))
    return replace(stimuli, documents=tuple(documents))


def target_values(task: Task) -> np.ndarray:
    return np.hstack([values for _, values in task.targets.chunks()])


def with_values(task: Task, values: np.ndarray) -> Task:
    return replace(task, targets=replace(task.targets, values=values, key=None))


def with_other_answers(task: Task, split: Split) -> Task:
    """With every row outside training given a training row's targets, so classes stay classes."""
    values = target_values(task)
    held = np.setdiff1d(np.arange(len(values)), split.train)
    values[held] = values[np.random.default_rng(2).choice(split.train, len(held))]
    return with_values(task, values)


def with_other_rows(features: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """With these rows far from where they were."""
    changed = features.copy()
    changed[rows] = np.random.default_rng(3).normal(5, 10, changed[rows].shape)
    return changed


def knowing_features(task: Task, width: int) -> np.ndarray:
    """Rows by units, each of which is one of the targets with noise. Without any, just noise."""
    values = np.zeros((len(task.rows), 1)) if task.targets.values is None else target_values(task)
    values = (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-12)
    noise = np.random.default_rng(4).normal(0, 0.5, (len(values), width))
    return (values[:, np.arange(width) % values.shape[1]] + noise).astype(np.float32)
