"""The words and feature values of each held-out row, kept in the record where a suite asks."""

import numpy as np

from harness.base.errors import InputError
from harness.contracts.columns import Column, matching_columns, named_columns
from harness.contracts.features import Feature
from harness.data.task import Task

MAX_COLUMNS = 1000


def example_features(task: Task) -> list[Feature]:
    """The features under `examples`. As among controls, a column may be named bare."""
    return [
        Column.configured("column", {"name": given})
        if isinstance(given, str) and matching_columns(given, task.stimuli)
        else Feature.model_validate(given)
        for given in (task.protocol.examples.features if task.protocol.examples else ())
    ]


def example_arrays(task: Task) -> dict[str, np.ndarray]:
    """Arrays with one entry per test row, fold after fold, and the names of the features."""
    if (wanted := task.protocol.examples) is None:
        return {}
    stimuli, features = task.stimuli, example_features(task)
    columns: dict[str, np.ndarray] = {}
    for name, values in (pair for feature in features for pair in named_columns(feature, stimuli)):
        if name in columns:
            raise InputError(f"`examples` has two features named {name!r}. Remove one.")
        if len(values) != len(stimuli) or not np.isfinite(values).all():
            raise InputError(f"The feature {name!r} of `examples` must be finite for each item.")
        columns[name] = values
        if len(columns) > MAX_COLUMNS:
            raise InputError(
                f"The features of `examples` pass {MAX_COLUMNS:,} columns at {name!r}."
            )
    values = np.array(list(columns.values()), float).reshape(len(columns), len(stimuli)).T
    of_row = _items_of_rows(task, wanted.seconds)
    windows = [of_row[row] for split in task.splits for row in split.test]
    notes = [note for feature in features for note in feature.notes(stimuli)]
    arrays = {
        "row_items": np.array([len(items) for items in windows]),
        "row_features": np.array([values[items].sum(axis=0) for items in windows], np.float32),
        "feature_names": np.array(list(columns), str),
        "feature_notes": np.array(notes, str),
    }
    if wanted.text:
        texts = (" ".join(stimuli.texts[item] for item in items) for items in windows)
        arrays["row_texts"] = np.array(list(texts), str)
    return arrays


def _items_of_rows(task: Task, seconds: float) -> list[np.ndarray]:
    """The positions of each row's items: its own item or, for a scan, the words before it."""
    if task.to_rows is None:
        return list(task.features(np.arange(len(task.stimuli))[:, None]))
    if (timeline := task.timeline) is None:
        raise InputError(
            "`examples` needs rows that are items, or scans of a task with a `timeline`. "
            "Remove it from this benchmark."
        )
    documents = task.stimuli.documents
    runs = np.array([document.id for document in documents for _ in document.items])
    onsets = np.array([item.onset for document in documents for item in document.items], float)
    members = {run: np.flatnonzero(runs == run) for run in set(timeline.runs)}
    windows = []
    for run, time in zip(timeline.runs, timeline.times, strict=True):
        age = (time - onsets[members[run]]).round(6)
        windows.append(members[run][(age > 0) & (age <= seconds)])
    return windows
