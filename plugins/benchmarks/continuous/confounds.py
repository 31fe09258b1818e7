"""Nuisance regressors, such as head motion, from a file with a row for each row of responses."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from harness.api import InputError, TableFormat, suggest

from .responses import Responses, open_responses


def read_confounds(
    path: Path,
    patterns: Sequence[str],
    form: TableFormat,
    responses: Responses,
    trim: tuple[int, int] = (0, 0),
    matched: set[str] | None = None,
) -> np.ndarray:
    """Rows by columns. Given `matched`, a pattern with a wildcard may match nothing in this file,
    and those that do match are added to it."""
    file = open_responses(path, form=form)
    if file.shape[0] != responses.shape[0]:
        raise InputError(
            f"{path} has {file.shape[0]} rows, but {responses.path} has {responses.shape[0]}. "
            "Give one row of confounds for each, and drop scans from both with `trim`."
        )
    values, table = file.load().astype(float), file.header
    chosen: list[int] = [] if patterns else list(range(file.width))
    for pattern in patterns:
        found = table.matching(pattern)
        if matched is not None and set(pattern) & set("*?["):
            found = [index for index in found if not np.isnan(values[:, index]).all()]
        elif not found:
            raise InputError(
                f"{path}: no column matches {pattern!r}. {suggest(pattern, table.header)} For a "
                f'column that only some runs have, write a pattern such as "{pattern}*".'
            )
        if found and matched is not None:
            matched.add(pattern)
        chosen += found
    chosen = list(dict.fromkeys(chosen))
    values = values[:, chosen]
    if len(values) > 1:  # A derivative has no first value: fMRIPrep writes n/a there.
        values[0] = np.where(np.isnan(values[0]), values[1], values[0])
    missing = ~np.isfinite(values)
    if missing.any():
        for row, column in np.argwhere(missing & _is_scored(responses, trim)[:, None])[:1]:
            name = file.names[chosen[column]] if file.names else column + 1
            raise InputError(
                f"{path}: column {name!r} has no value in row {row + 1} of {len(values)}. "
                "Fill it in, or leave the column out of `confound_columns`."
            )
        usual = np.ma.masked_array(values, missing).mean(axis=0).filled(0)
        values = np.where(missing, usual, values)
    return values


def _is_scored(responses: Responses, trim: tuple[int, int]) -> np.ndarray:
    """A mask of the rows that are neither trimmed nor NaN throughout."""
    rows = np.arange(responses.shape[0])
    censored = np.isnan(responses.load()).all(axis=1)
    return (rows >= trim[0]) & (rows < len(rows) - trim[1]) & ~censored
