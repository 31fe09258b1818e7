"""Transforms stand between a model's activations and the metric."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from harness.contracts.kinds import Context
from harness.data.reading import Reading
from harness.data.stimuli import Stimuli
from harness.options.plugin import Plugin

Widths = Mapping[str, int | None]
Choice = Mapping[str, Mapping[str, np.ndarray]]


class Transform(Plugin):
    """Subclass `Selection` or `Projection`."""

    kind = "transform"
    random: ClassVar[bool] = False
    """Whether the seed matters. Then any model with this transform may have `seeds`."""

    @abstractmethod
    def widths(self, given: Widths) -> Widths:
        """The layers that it gives and their numbers of units, from those that it is given.

        A number that is not known yet is `None`. Raise `InputError` if the layers do not suit.
        """


@dataclass(frozen=True)
class Units:
    """What a selection may know. It has nothing of the benchmark, so it cannot leak."""

    widths: Mapping[str, int]
    seed: int = 0
    responses: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Each layer's activations on the selection's own `stimuli()`."""


class Selection(Transform):
    """Makes layers out of some of the model's units."""

    @abstractmethod
    def choose(self, units: Units) -> Choice:
        """For each new layer, the positions of the units that it takes from each given one."""

    def stimuli(self) -> Stimuli | None:
        """Texts of its own that the model must read first."""
        return None

    def reading(self, given: Reading) -> Reading:
        """How the model reads them, from how it reads the benchmark."""
        return given


class Projection(Transform):
    """Maps each layer's features to others, by what it learns from a fold's training rows."""

    @abstractmethod
    def fit(self, training: np.ndarray, context: Context) -> Callable[[np.ndarray], np.ndarray]:
        """From training rows by features, a function that maps any such rows."""

    def widths(self, given: Widths) -> Widths:
        return dict.fromkeys(given)

    def check(self, rows: int) -> None:
        """Raise `InputError` if so few training rows will not do."""
