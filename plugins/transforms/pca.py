"""Principal components."""

from collections.abc import Callable

import numpy as np

from harness.api import Context, InputError, Projection

from .units import Amount

_CUTOFF = 1e-5  # Of the largest singular value: above the rounding of float32 activations.


class Pca(Projection):
    """Each layer's leading principal components, found on a fold's training rows.

    On a time series these are rows of scans, so the components are of the delayed features.
    """

    components: Amount
    """A number, or below 1 the fraction of the variance to keep. Features that span fewer
    dimensions give just those."""

    def check(self, rows: int) -> None:
        if self.components >= rows:
            raise InputError(
                f"pca: a fold trains on {rows} rows, which give at most {rows - 1} components. "
                f"Ask for fewer than {self.components}."
            )

    def fit(self, training: np.ndarray, context: Context) -> Callable[[np.ndarray], np.ndarray]:
        mean = training.mean(axis=0, dtype=float)
        x = training - mean
        wide = x.shape[1] > len(x)
        variances, vectors = (a[..., ::-1] for a in np.linalg.eigh(x @ x.T if wide else x.T @ x))
        # What is only rounding must go: a readout that standardises would make a feature of it.
        count = int((variances > _CUTOFF**2 * variances[0]).sum())
        if count == 0:
            return lambda rows: np.zeros((len(rows), 1))
        wanted = self.components
        if wanted < 1:
            wanted = np.searchsorted(variances.cumsum(), wanted * variances.sum(), "right") + 1
        count = min(count, int(wanted))
        axes = vectors[:, :count]
        if wide:
            axes = x.T @ axes / np.sqrt(variances[:count])
        axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(count)])
        return lambda rows: (rows - mean) @ axes
