"""Identifies held-out stimuli from the pattern of responses over a region or a subject."""

import numpy as np

from harness.api import Decoder


class TwoVsTwo(Decoder):
    """How often two held-out patterns correlate more with their own predictions than with each
    other's. Chance: 0.5."""

    citation = "Mitchell et al. (2008), Science"

    def margins(self, similarity: np.ndarray) -> np.ndarray:
        own = similarity.diagonal()
        return own[:, None] + own - similarity - similarity.T


class RankAccuracy(Decoder):
    """The share of a fold's other predictions that correlate less with a held-out pattern than
    its own does. Chance: 0.5."""

    citation = "Pereira et al. (2018), Nature Communications"

    def margins(self, similarity: np.ndarray) -> np.ndarray:
        return similarity.diagonal()[:, None] - similarity
