"""Data that a user of Python gives in the place of a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar

from harness.base.digests import digest
from harness.base.errors import InputError


@dataclass(frozen=True, eq=False, repr=False)
class Held:
    """A copy of a data frame or an array. Like a file, it is known by its content, and messages
    name it as they would a path."""

    name: str
    values: pd.DataFrame | np.ndarray
    suffix = ""

    @classmethod
    def frame(cls, given: Any, name: str = "the data frame") -> "Held":
        """From a data frame, or whatever pandas makes one of. A named index becomes columns."""
        try:
            frame = given.to_pandas() if hasattr(given, "to_pandas") else pd.DataFrame(given)
            named = [level for level in frame.index.names if level not in (None, *frame.columns)]
            return cls(name, (frame.reset_index(named) if named else frame).copy(deep=True))
        except (ValueError, TypeError) as error:
            raise InputError(f"{name} is no table ({error}). Give a pandas data frame.") from error

    def rows(self) -> list[tuple[int, Sequence[Any]]]:
        """The header, and then each row under its position."""
        frame = pd.DataFrame(self.values).astype(object)
        cells = frame.where(frame.notna(), None).to_numpy().tolist()
        plain = ([c if is_scalar(c) else str(c) for c in row] for row in cells)
        return list(enumerate([list(frame.columns), *plain], start=-1))

    def fingerprint(self) -> str:
        if isinstance(self.values, np.ndarray):
            return digest(self.values)
        columns = (column.to_numpy() for _, column in self.values.items())
        content = [own if own.dtype.kind in "biuf" else [*map(repr, own)] for own in columns]
        return digest([*map(str, self.values.columns)], content)

    def __repr__(self) -> str:
        return self.name
