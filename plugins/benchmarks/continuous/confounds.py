"""Nuisance regressors, such as head motion, from a file with a row for each row of responses."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from harness.api import InputError, TableFormat, suggest

from .responses import Responses, open_responses


def read_confounds(
    path: Path, patterns: Sequence[str], form: TableFormat, responses: Responses
) -> np.ndarray:
    file = open_responses(path, form=form)
    if file.shape[0] != responses.shape[0]:
        raise InputError(
            f"{path} has {file.shape[0]} rows, but {responses.path} has {responses.shape[0]}. "
            "Give one row of confounds for each, and drop scans from both with `trim`."
        )
    if patterns:
        table, names = file.header, []
        for pattern in patterns:
            if not (found := table.matching(pattern)):
                hint = suggest(pattern, table.header)
                raise InputError(f"{path}: no column matches {pattern!r}. {hint}")
            names += [table.header[index] for index in found]
        file = file.columns(list(dict.fromkeys(names)))
    values = file.load().astype(float)
    if len(values) > 1:  # A derivative has no first value: fMRIPrep writes n/a there.
        values[0] = np.where(np.isnan(values[0]), values[1], values[0])
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        name = file.names[column] if file.names else column + 1
        raise InputError(
            f"{path}: column {name!r} has no value in row {row + 1} of {len(values)}. "
            "Fill it in, or leave the column out of `confound_columns`."
        )
    return values
