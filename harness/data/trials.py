"""Single trials: the responses of each subject, where a task's targets are their means."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False, kw_only=True)
class Trials:
    """Each field has an entry for each trial. A subject need not have met every row."""

    rows: np.ndarray
    """The position of the trial's row among the task's."""
    subjects: np.ndarray
    values: Mapping[str, np.ndarray]
    """The responses under each target's id, with NaN where one is missing."""
    places: Sequence[str] = ()
    """Where the trial stands in its file, such as `line 12`, for messages."""

    def fingerprint(self) -> list:
        return [self.rows, self.subjects, self.values]
