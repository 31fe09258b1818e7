"""From frames in time to spans of time."""

import numpy as np


def means_within(spans: np.ndarray, times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row of (start, end), the mean of the frames whose rising times are within it.

    A span that is too short to hold a frame takes the last one before its end.
    """
    stops = np.maximum(np.searchsorted(times, spans[:, 1]), 1)
    starts = np.minimum(np.searchsorted(times, spans[:, 0]), stops - 1)
    means = [values[a:b].mean(axis=0, dtype=float) for a, b in zip(starts, stops, strict=True)]
    return np.array(means, dtype=values.dtype)
