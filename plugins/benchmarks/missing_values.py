"""Numbers that stand for a missing value in a user's responses."""

import numpy as np

from harness.api import Added, Options


class MissingValues(Options):
    missing_values: Added[tuple[float, ...]] = ()
    """Numbers in the responses that mean "missing", such as -999. They count as empty cells."""


def without_codes(values: np.ndarray, codes: tuple[float, ...]) -> np.ndarray:
    if not codes:
        return values
    values = values.astype(np.result_type(values, np.float32), copy=False)
    return np.where(np.isin(values, np.array(codes, values.dtype)), np.nan, values)
