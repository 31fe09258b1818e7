"""Features: the kind of plugin that gives a value for each item."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from harness.data.audio import Audio
from harness.data.lags import Lags, lagged
from harness.data.spans import means_within
from harness.data.stimuli import Stimuli
from harness.options.plugin import Plugin

_LONGEST_STEP = 0.1  # Seconds. Scans gain nothing from finer frames.


class Feature(Plugin):
    """A value per item: a probe's target, a predictor and a control alike."""

    kind = "feature"
    exact: ClassVar[bool] = True
    """Whether every machine gives the same values. Turn it off for those of a neural network: a
    control is then known by its options and code, and results from two machines still merge."""

    @abstractmethod
    def values(self, stimuli: Stimuli) -> np.ndarray:
        """One number, one row of numbers, or one class name for each item."""

    def columns(self, stimuli: Stimuli) -> np.ndarray:
        """Items by predictors. A class becomes a column of zeros and ones."""
        values = np.asarray(self.values(stimuli))
        if values.dtype.kind in "OUS":
            values = values[:, None] == np.unique(values)
        return values.astype(float).reshape(len(values), -1)

    def notes(self, stimuli: Stimuli) -> Sequence[str]:
        """What a reader must know of the values, such as that a model labelled them."""
        return ()

    def model_output(self) -> str | None:
        """One of `Model.outputs()` that replaces these values in a control, so that each model is
        set against its own."""
        return None

    @classmethod
    def _from_entry(cls, use: str, options: dict[str, Any]) -> Any:
        """Any feature takes `lags`. One that has such an option already keeps it."""
        if cls is not Feature or "lags" not in options or "lags" in cls.named(use).model_fields:
            return super()._from_entry(use, options)
        lags = options.pop("lags")
        return Lagged.of(super()._from_entry(use, options), lags)


class SoundFeature(Feature):
    """A feature of the audio. A control on scans follows the sound between the words too."""

    exact: ClassVar[bool] = False

    @abstractmethod
    def frames(self, audio: Audio) -> tuple[np.ndarray, np.ndarray]:
        """Rising times on the items' clock, and frames by columns. No frame may hear anything
        after its own time, and silence must give zeros."""

    def values(self, stimuli: Stimuli) -> np.ndarray:
        """The mean of the frames within each item."""
        pairs = zip(stimuli.documents, stimuli.audio(self.use), strict=True)
        return np.vstack([means_within(each.spans, *self.frames(audio)) for each, audio in pairs])

    def steps(self, audio: Audio) -> tuple[np.ndarray, np.ndarray]:
        """As `frames`, but averaged over steps that divide a scan evenly."""
        steps = audio.steps(audio.even_step(_LONGEST_STEP))
        # Shifted, so that a frame on the edge between two steps always falls in the earlier.
        return steps[:, 1], means_within(steps + 1e-8, *self.frames(audio))


class Lagged(Feature):
    """Another feature's columns, for an item and for some before it in its document."""

    feature: Feature
    lags: Lags

    @classmethod
    def of(cls, feature: Feature, lags: Any) -> Lagged:
        return cls.configured(feature.use, {"feature": feature, "lags": lags})

    @property
    def exact(self) -> bool:  # type: ignore[override]
        return self.feature.exact

    def values(self, stimuli: Stimuli) -> np.ndarray:
        return lagged(self.feature.columns(stimuli), stimuli, self.lags)

    def notes(self, stimuli: Stimuli) -> Sequence[str]:
        return self.feature.notes(stimuli)


def without_lags(feature: Feature) -> tuple[Feature, tuple[int, ...]]:
    """The feature itself, and the lags that it was given, if any."""
    return (feature.feature, feature.lags) if isinstance(feature, Lagged) else (feature, ())
