"""Finds the rows of means or totals that a spreadsheet has above or below its data."""

import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

_EDGE_ROWS = 12
_STATISTICS: dict[str, tuple[str, Callable[..., Any]]] = {
    "mean": ("m|mean|average|avg", np.nanmean),
    "total": ("total|sum", np.nansum),
    "median": ("median|mdn", np.nanmedian),
    "SD": (r"s\.?d\.?|std|st\.?d? ?dev\.?|standard deviation", partial(np.nanstd, ddof=1)),
    "standard error": (
        r"s\.?e\.?m?\.?|standard error",
        lambda y, axis: np.nanstd(y, axis, ddof=1) / np.isfinite(y).sum(axis) ** 0.5,
    ),
    "variance": ("var|variance", partial(np.nanvar, ddof=1)),
    "minimum": ("min|minimum", np.nanmin),
    "maximum": ("max|maximum", np.nanmax),
    "count": ("n|count", lambda y, axis: np.isfinite(y).sum(axis)),
}
_LABELS = {
    name: re.compile(rf"(grand |overall )?({label})s?:?", re.IGNORECASE)
    for name, (label, _) in _STATISTICS.items()
}


def labelled_rows(count: int, cells: Callable[[int], Iterable[str]]) -> dict[int, str]:
    """The first and last rows that have a cell such as "Mean", each with that statistic's name."""
    edges = sorted({*range(count)[:_EDGE_ROWS], *range(count)[-_EDGE_ROWS:]})
    texts = ((row, text) for row in edges for text in cells(row) if text[:1].isalpha())
    return {
        row: name for row, text in texts for name, label in _LABELS.items() if label.fullmatch(text)
    }


def summary_rows(values: np.ndarray, labelled: Mapping[int, str]) -> dict[int, str]:
    """Those that do hold their statistic of the other rows. A stimulus may be the word "mean"."""
    found = {}
    for row, name in labelled.items():
        given = values[row][filled := np.isfinite(values[row])]
        # Half of the last digit, for a summary that was rounded.
        slack = 0.0006 + max(
            0.5 * 10.0**-d for d in (1, 2, 9) if d == 9 or np.allclose(given, given.round(d))
        )
        # The other labelled rows are summaries too, or else they are data.
        for rest in (np.delete(values, rows, axis=0)[:, filled] for rows in (list(labelled), row)):
            if len(rest) > 1 and filled.any():
                with warnings.catch_warnings(action="ignore"):  # A column may be empty.
                    expected = _STATISTICS[name][1](rest, axis=0)
                spread = 1 / len(rest) * (name in ("SD", "variance"))  # Dividing by n, or by n - 1.
                if np.allclose(given, expected, rtol=0.001 + spread, atol=slack):
                    found[row] = name
    # One row of data can be the smallest, or a count, by chance.
    return (
        found
        if set(found.values()) - {"minimum", "maximum", "count"} or values.shape[1] > 2
        else {}
    )
