"""A look at a task's data before it is scored, for what would make a score wrong but plausible.

Each rule stays silent on the real datasets that the built-in benchmarks read.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from harness.base.errors import listing
from harness.base.findings import Finding
from harness.contracts.columns import Column
from harness.contracts.features import without_lags
from harness.data.protocol import MEASURED
from harness.data.repeats import stimulus_keys
from harness.data.stimuli import UNSPACED
from harness.data.task import Task
from harness.scoring.controls import Controls

FAR = 10  # Robust standard deviations from the median.
GAP = 2  # Times as far out as the next value.
SHARE_OF_VARIANCE = 0.25
SHARE_OF_SET = 0.1  # Fewer odd voxels than this hardly move their region's mean score.
SHARE_REPEATED = 0.1
UNITS_APART = 20
CODES = (0, -1, *(sign * (10**digits - 1) for digits in range(2, 7) for sign in (1, -1)))
_CODED, _LIKE = "missing-value codes", "which looks like a code for a missing value"


def inspect_task(task: Task, controls: Controls) -> list[Finding]:
    if task.domain not in (*MEASURED, None) or task.targets.values is None:
        return list(_without_spaces(task))
    unspaced = list(_without_spaces(task))
    # Some default controls may be constant by design, as `position` is where rows stand alone.
    chosen = "controls" in task.protocol.overrides or bool(unspaced)
    of_text = [*_repeats(task), *unspaced, *_without_letters(task)]
    return [
        *_outliers(task),
        *of_text,
        *_controls(task, controls, chosen),
        *_copies(task, controls),
    ]


@dataclass(frozen=True)
class _Odd:
    rows: np.ndarray
    code: float | None = None


def _odd(column: np.ndarray) -> _Odd | None:
    """The values that are a code for a missing one, or so far out that they rule the variance."""
    rows = np.flatnonzero(np.isfinite(column))
    values = column[rows].astype(float)
    for end in (end for end in (values.min(), values.max()) if end in CODES):
        rest = values[values != end]
        # Counts and ratings may well end at 0 or 99, but not at a distance from all the others.
        if len(np.unique(rest)) > 2 and np.abs(rest - end).min() > max(np.ptp(rest) / 2, 2):
            return _Odd(rows[values == end], end)
    low, median, high = np.quantile(values, [0.05, 0.5, 0.95])
    distances = np.abs(values - median)
    spread = 1.4826 * np.median(distances) or (high - low) / 3.29
    # Reading times have a long tail, but an unbroken one. A wrong cell stands apart from it.
    falling = np.sort(distances)[::-1]
    apart = falling[:-1][(falling[:-1] > FAR * spread) & (falling[:-1] > GAP * falling[1:])]
    far = distances >= apart.min(initial=np.inf)
    if spread and (distances[far] ** 2).sum() > SHARE_OF_VARIANCE * (distances**2).sum():
        return _Odd(rows[far])
    return None


def _in_two_units(values: np.ndarray) -> np.ndarray:
    """For each column, whether it is positive and has a wide gap, with a spread on either side."""
    found = np.nanmin(values, axis=0) > 0
    found &= np.nanmax(values, axis=0) > UNITS_APART * np.nanmin(values, axis=0)
    for index in np.flatnonzero(found):
        rising = np.unique(values[np.isfinite(values[:, index]), index])
        few = max(len(rising) // 50, 5)  # Fewer on one side are outliers.
        found[index] = (rising[1:] > UNITS_APART * rising[:-1])[few:-few].any()
    return found


def _outliers(task: Task) -> Iterator[Finding]:
    targets, found, mixed, places = task.targets, {}, [], task.places or task.rows
    if trials := task.trials:  # A mean over subjects would hide a wrong cell.
        values = np.column_stack([trials.values[id] for id in targets.ids])
        targets = replace(targets, values=values, origin=None)
        places = trials.places or [task.rows[row] for row in trials.rows]
    for columns, fitted in targets.chunks():
        values = fitted if targets.origin is None else fitted + targets.origin[columns]
        mixed += np.asarray(targets.ids[columns])[_in_two_units(values)].tolist()
        squares = (values - np.nanmean(values, axis=0, dtype=float)) ** 2
        heavy = np.nanmean(squares**2, axis=0) > 6 * np.nanmean(squares, axis=0) ** 2  # Kurtosis.
        coded = np.isin([np.nanmin(values, axis=0), np.nanmax(values, axis=0)], CODES).any(axis=0)
        for index in np.flatnonzero(heavy | coded):
            if odd := _odd(values[:, index]):
                found[columns.start + index] = odd, values[odd.rows, index]
    if len(mixed) >= SHARE_OF_SET * len(targets):
        note = f"The values of {listing(mixed, 5)} fall into two sets, one over {UNITS_APART} times"
        yield Finding("mixed units", f"{note} the other. Are some in seconds, and some in ms?")
    set_of = targets.parcels[1]
    shares = np.bincount(set_of[list(found)], minlength=set_of.max() + 1) / np.bincount(set_of)
    found = {
        column: each for column, each in found.items() if shares[set_of[column]] >= SHARE_OF_SET
    }
    for codes in (True, False):
        if own := [column for column, (odd, _) in found.items() if (odd.code is not None) == codes]:
            odd, values = found[own[0]]
            name, where = repr(targets.ids[own[0]]), _where(task, odd.rows, places)
            others = listing((targets.ids[column] for column in own[1:]), 5)
            others = f" So do these: {others}." if others else ""
            if codes:
                fix = f"If it is one, set `missing_values: [{odd.code:g}]`."
                yield Finding(_CODED, f"{name} has {odd.code:g} {where}, {_LIKE}.{others} {fix}")
            else:
                far = (
                    f"values far from all its others ({listing(map('{:.10g}'.format, values), 3)})"
                )
                fix = "They can decide the score alone. Correct them, or make them missing."
                yield Finding("outliers", f"{name} has {far} {where}.{others} {fix}")


def _where(task: Task, rows: np.ndarray, places: Sequence[str]) -> str:
    file = f" of {task.sources[0].path.name}" if len(task.sources) == 1 else ""
    return f"at {listing((places[row] for row in rows), 8)}{file}"


def _repeats(task: Task) -> Iterator[Finding]:
    """Whatever the folds are, how many test rows have their own text among the training rows."""
    if task.to_rows is not None or task.protocol.folds.shuffled:
        return
    keys = np.unique(stimulus_keys(task.stimuli, task.rows), return_inverse=True)[1]
    owner = {
        item.id: index for index, doc in enumerate(task.stimuli.documents) for item in doc.items
    }
    documents, leaked = np.array([owner[row] for row in task.rows]), []
    for split in task.splits:
        # A contiguous block may cut a document, whose words then share a key but not a text.
        train = split.train[~np.isin(documents[split.train], documents[split.test])]
        leaked.append(split.test[np.isin(keys[split.test], keys[train])])
    rows, tested = np.unique(np.concatenate(leaked)), sum(len(s.test) for s in task.splits)
    if len(rows) > SHARE_REPEATED * tested:
        yield Finding(
            "repeated stimuli",
            f"{len(rows):,} of {tested:,} test rows have a text that is trained on too, "
            f"{_where(task, rows, task.places or task.rows)}. A model can score by recognising it. "
            "Give such rows one group.",
        )


def _without_spaces(task: Task) -> Iterator[Finding]:
    words = [word for text in task.stimuli.texts[:5000] for word in text.split()]
    long = sum(len(w) for w in words if len(w) > 30 or len(UNSPACED.findall(w)) > 6)
    if 2 * long > sum(map(len, words)):
        yield Finding(
            "text without spaces",
            "The text has no spaces between its words, so `word_count`, `context: {words: N}` and "
            "features of words take a whole clause for one word. Count in characters or tokens "
            "instead, or put spaces between the words.",
        )


def _without_letters(task: Task) -> Iterator[Finding]:
    texts = task.stimuli.texts[:5000]
    if not any(mark.isalpha() for text in texts for mark in text):
        note = f"The stimuli have no letters, and begin {listing(texts[:3])}."
        yield Finding("no words", f"{note} Is that the column of text?")


def _copies(task: Task, controls: Controls) -> Iterator[Finding]:
    """A column that is a response under another name leaves a model nothing to predict."""
    given = [(f, own) for f, own in controls.features() if isinstance(f, Column)]
    for feature, own in given if len(task.targets) <= 1000 else ():
        responses = pd.DataFrame(task.targets.values[:, :])
        for column in (each for each in task.features(own).T if np.ptp(each)):
            if (r := responses.corrwith(pd.Series(column)).abs()).max() > 0.999:
                yield Finding(
                    "control is a response",
                    f"The control {feature.name!r} is a copy of {task.targets.ids[r.argmax()]!r}, "
                    "so no model can add to it. Remove that control.",
                )


def _controls(task: Task, controls: Controls, chosen: bool) -> Iterator[Finding]:
    constant, features = [], list(controls.features())
    for feature, columns in features:
        feature, lags = without_lags(feature)
        name = feature.name if isinstance(feature, Column) else feature.use
        if not np.ptp(task.features(columns), axis=0).any():
            constant.append(name)
        columns = feature.columns(task.stimuli) if lags and isinstance(feature, Column) else columns
        for odd in map(_odd, columns.T) if isinstance(feature, Column) else ():
            if odd and odd.code:
                items = listing((task.stimuli.ids[row] for row in odd.rows), 8)
                note = f"The control {name!r} has {odd.code:g} for the items {items}, {_LIKE}."
                yield Finding(_CODED, f"{note} Fill those in.")
    if constant and (chosen or len(constant) == len(features)):
        note = "These controls are the same for every row, and so control nothing"
        yield Finding("constant control", f"{note}: {listing(constant)}.")
