"""Features as predictors."""

import numpy as np
from pydantic import Field

from harness.api import Context, Feature, Model, Request, SoundFeature, Stimuli


class Features(Model):
    """Predicts from features alone: the baseline that a language model has to beat."""

    uses_reading = False

    features: tuple[Feature, ...] = Field(min_length=1)
    """Names from `harness list features`, or `{use: NAME, ...}` with options."""

    @property
    def _of_sound(self) -> list[SoundFeature]:
        return [feature for feature in self.features if isinstance(feature, SoundFeature)]

    @property
    def uses_audio(self) -> bool:  # type: ignore[override]
        return bool(self._of_sound)

    def times(self, stimuli: Stimuli) -> list[np.ndarray] | None:
        """On scans, features that are all of the sound follow it between the words too."""
        sounds = stimuli.audio(self.use) if len(self._of_sound) == len(self.features) else []
        if not (sounds and all(audio.tr for audio in sounds)):
            return None
        return [self._of_sound[0].steps(audio)[0] for audio in sounds]

    def check(self, request: Request) -> None:
        self._columns(request)

    def activations(self, request: Request, context: Context) -> dict[str, np.ndarray]:
        return {"0": self._columns(request)}

    def notes(self, stimuli: Stimuli) -> list[str]:
        return [note for feature in self.features for note in feature.notes(stimuli)]

    def _columns(self, request: Request) -> np.ndarray:
        if self.times(request.stimuli):
            sounds = request.stimuli.audio(self.use)
            return np.block([[each.steps(audio)[1] for each in self._of_sound] for audio in sounds])
        return np.hstack([feature.columns(request.stimuli) for feature in self.features])
