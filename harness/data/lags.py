"""Lags: an item's row joined by those of the items before it, as spillover needs."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from harness.data.stimuli import Stimuli

MAX_LAG = 20


def _listed(given: Any) -> Any:
    if type(given) is int:
        return range(given + 1) if 0 <= given <= MAX_LAG else [given]
    if isinstance(given, list | tuple) and len(set(map(str, given))) < len(given):
        raise ValueError("Each lag may be listed only once.")
    return given


Lag = Annotated[int, Field(ge=0, le=MAX_LAG)]
Lags = Annotated[tuple[Lag, ...], Field(min_length=1), BeforeValidator(_listed)]
"""`2` is short for `[0, 1, 2]`: the item itself, and the two before it."""


def lagged(values: np.ndarray, stimuli: Stimuli, lags: Sequence[int]) -> np.ndarray:
    """Items by columns, once for each lag. What would lie before its document's start is 0."""
    if not lags:
        return values
    place = np.concatenate([np.arange(len(document.items)) for document in stimuli.documents])
    return np.hstack([np.where((place >= k)[:, None], np.roll(values, k, axis=0), 0) for k in lags])


def lagged_names(names: Sequence[str], lags: Sequence[int]) -> list[str]:
    """The columns of `lagged`, as in `surprisal` and `surprisal_lag1`."""
    return [f"{name}_lag{lag}" if lag else name for lag in lags or [0] for name in names]
