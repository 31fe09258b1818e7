"""Features as predictors."""

import numpy as np
from pydantic import Field

from harness.api import Context, Feature, Model, Request, Stimuli


class Features(Model):
    """Predicts from features alone: the baseline that a language model has to beat."""

    uses_reading = False

    features: tuple[Feature, ...] = Field(min_length=1)
    """Names from `harness list features`, or `{use: NAME, ...}` with options."""

    def check(self, request: Request) -> None:
        self._columns(request)

    def activations(self, request: Request, context: Context) -> dict[str, np.ndarray]:
        return {"0": self._columns(request)}

    def notes(self, stimuli: Stimuli) -> list[str]:
        return [note for feature in self.features for note in feature.notes(stimuli)]

    def _columns(self, request: Request) -> np.ndarray:
        return np.hstack([feature.columns(request.stimuli) for feature in self.features])
