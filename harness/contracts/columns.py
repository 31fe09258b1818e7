"""The data's own columns as a feature. It is in the core since `controls` can name them bare."""

import numpy as np
import pandas as pd

from harness.base.errors import InputError, suggest
from harness.base.globs import selected
from harness.contracts.kinds import Feature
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
