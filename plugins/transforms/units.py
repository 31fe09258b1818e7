"""Layers joined, and units drawn at random."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from harness.api import InputError, Selection, Units, digest, matching

Amount = PositiveInt | Annotated[float, Field(gt=0, lt=1)]
Widths = Mapping[str, int | None]


def total(widths: Widths) -> int | None:
    known = [width for width in widths.values() if width is not None]
    return sum(known) if len(known) == len(widths) else None


def counted(amount: float, among: int | None, use: str) -> int | None:
    """How many units a number or a fraction means."""
    if among is None:
        return int(amount) if amount >= 1 else None
    count = int(amount if amount >= 1 else amount * among)
    if not 1 <= count <= among:
        raise InputError(f"{use}: `units: {amount}` is {count:,} of {among:,} units. Change it.")
    return count


def by_layer(positions: np.ndarray, widths: Mapping[str, int]) -> dict[str, np.ndarray]:
    """Positions among all layers' units laid end to end, as positions within each layer."""
    found: dict[str, np.ndarray] = {}
    start = 0
    for layer, width in widths.items():
        own = np.sort(positions[(positions >= start) & (positions < start + width)])
        found |= {layer: own - start} if len(own) else {}
        start += width
    return found


class Concat(Selection):
    """Layers side by side, as the one layer `concat`."""

    layers: tuple[str, ...] = Field(("*",), min_length=1)
    """Names or globs, among the entry's `layers`."""

    def widths(self, given: Widths) -> Widths:
        joined = matching(self.layers, list(given), "layer")
        return {"concat": total({layer: given[layer] for layer in joined})}

    def choose(self, units: Units) -> dict[str, dict[str, np.ndarray]]:
        joined = matching(self.layers, list(units.widths), "layer")
        return {"concat": {layer: np.arange(units.widths[layer]) for layer in joined}}


class RandomUnits(Selection):
    """Units drawn by the entry's seed: a control for `localize`, or to match models in width."""

    random = True

    units: Amount
    """A number, or below 1 a fraction."""
    across_layers: bool = False
    """Draw from all layers together, as `localize` does, to give the one layer `random`."""

    def widths(self, given: Widths) -> Widths:
        pools = {"random": total(given)} if self.across_layers else given
        return {layer: counted(self.units, width, self.use) for layer, width in pools.items()}

    def choose(self, units: Units) -> dict[str, dict[str, np.ndarray]]:
        def draw(name: str, widths: Mapping[str, int]) -> dict[str, np.ndarray]:
            random = np.random.default_rng(int(digest(units.seed, name), 16))
            among = sum(widths.values())
            return by_layer(
                random.permutation(among)[: counted(self.units, among, self.use)], widths
            )

        if self.across_layers:
            return {"random": draw("", units.widths)}
        return {layer: draw(layer, {layer: width}) for layer, width in units.widths.items()}
