"""The data's own columns as a feature. It is in the core since `controls` can name them bare."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from harness.base.errors import InputError, suggest
from harness.base.globs import selected
from harness.contracts.features import Feature, without_lags
from harness.data.lags import lagged, lagged_names
from harness.data.stimuli import Stimuli


def matching_columns(pattern: str, stimuli: Stimuli) -> list[str]:
    return selected(pattern, stimuli.annotations, str.lower)


class Column(Feature):
    """A column of the benchmark's own data: of a user's table, or a story's annotations."""

    name: str
    """Its name, or a pattern such as `"Motion/*"` for several."""
    categorical: bool = False
    """Whether numbers are names of classes. Text always is."""

    def values(self, stimuli: Stimuli) -> np.ndarray:
        if not (names := matching_columns(self.name, stimuli)):
            hint = suggest(self.name, stimuli.annotations)
            raise InputError(f"The data has no column {self.name!r} to use as a feature. {hint}")
        if len(names) == 1:
            return self._one(names[0], stimuli)
        return np.hstack(
            [Column(name=n, categorical=self.categorical).columns(stimuli) for n in names]
        )

    def _one(self, name: str, stimuli: Stimuli) -> np.ndarray:
        column = pd.Series(list(stimuli.annotations[name]))
        if (missing := column.isna() | (column == "")).any():
            item = stimuli.ids[int(missing.argmax())]
            raise InputError(f"The column {name!r} is empty for item {item!r}. Fill it in.")
        if not self.categorical and pd.api.types.is_numeric_dtype(column):
            return column.to_numpy(float)
        numeric = column.astype(str).str.fullmatch(r"[-+]?[\d.,]*\d")
        if not self.categorical and numeric.mean() > 0.5:
            odd = int(numeric.argmin())
            raise InputError(
                f"The column {name!r} looks numeric, but is not plain numbers: item "
                f"{stimuli.ids[odd]!r} has {column[odd]!r}. Mend it, set the table's `decimal`, "
                f"or write `{{use: column, name: {name}, categorical: true}}`."
            )
        return column.astype(str).to_numpy(str)


def named_columns(feature: Feature, stimuli: Stimuli) -> Iterator[tuple[str, np.ndarray]]:
    """Each column of a feature, under a name such as `word_length` or `pos12/NOUN_lag1`."""
    feature, lags = without_lags(feature)
    if own := list(_named(feature, stimuli)):
        names, columns = zip(*own, strict=True)
        values = lagged(np.column_stack(columns), stimuli, lags)
        yield from zip(lagged_names(names, lags), values.T, strict=True)


def _named(feature: Feature, stimuli: Stimuli) -> Iterator[tuple[str, np.ndarray]]:
    """Each column of a feature, under a name such as `word_length` or `pos12/NOUN`."""
    name = feature.use
    if isinstance(feature, Column):
        names = matching_columns(feature.name, stimuli)
        if len(names) > 1:
            for each in names:
                yield from _named(feature.model_copy(update={"name": each}), stimuli)
            return
        name = names[0] if names else feature.name
    values = np.asarray(feature.values(stimuli))
    if values.dtype.kind in "OUS":
        yield from ((f"{name}/{label}", values == label) for label in np.unique(values) if label)
    elif values.ndim == 1:
        yield name, values
    else:
        yield from ((f"{name}/{index}", column) for index, column in enumerate(values.T))
