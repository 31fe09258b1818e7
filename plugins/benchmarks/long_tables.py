"""Recognises a table with a row for each subject and stimulus, which reads as repeated text."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

MIN_ROWS = 5  # For each subject.


def repeating_column(
    texts: Sequence[str], columns: Mapping[str, Sequence[Any]]
) -> tuple[str, int] | None:
    """The column whose values each have much the same stimuli, and its number of values."""
    stimuli = pd.Series(pd.factorize(np.array(texts, dtype=object))[0])
    found = []
    for name, cells in columns.items() if stimuli.duplicated().mean() > 0.4 else ():
        owners = pd.Series(pd.factorize(np.array(cells, dtype=str))[0])
        if not 2 <= (count := owners.nunique()) <= len(owners) / MIN_ROWS:
            continue
        table = pd.DataFrame({"owner": owners, "stimulus": stimuli})
        if table.duplicated().mean() > 0.1:  # Running words repeat, but runs of four do not.
            runs = [stimuli.groupby(owners).shift(back, fill_value=-1) for back in range(4)]
            table["stimulus"] = pd.MultiIndex.from_arrays(runs).factorize()[0]
        holders = table.drop_duplicates()["stimulus"].value_counts()
        if holders[2 * holders > count].sum() > 0.8 * holders.sum():
            found.append((count, name))
    return max(found)[::-1] if found else None


def repeats_within_passages(texts: Sequence[str], passages: Sequence[str]) -> bool:
    """Whether most rows that are sentences stand more than once in their own passage."""
    table = pd.DataFrame({"text": texts, "passage": passages})
    long = table[table["text"].str.split().str.len() >= 4]
    return 2 * len(long) > len(table) and long.duplicated(keep=False).mean() > 0.5
