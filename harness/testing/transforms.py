"""Checks of selections and projections."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from harness.contracts.kinds import Context
from harness.contracts.transforms import Projection, Selection, Transform, Units
from harness.testing.rules import Trial, read_only, resolved, trial_of
from harness.testing.samples import with_other_rows

_WIDTHS = {"0": 24, "1": 32, "2": 32}
_TRAINING, _TEST = 60, 20


def check_transform(
    transform: Transform | str | Mapping[str, Any],
    *,
    widths: Mapping[str, int] = _WIDTHS,
    skip: Collection[str] = (),
) -> None:
    """Check a selection or a projection, on layers with these names and numbers of units."""
    plugin = resolved(Transform, transform)  # type: ignore[type-abstract]
    with trial_of(plugin, skip) as trial:
        if isinstance(plugin, Selection):
            _check_selection(Trial(plugin, trial.skip), widths)
        elif isinstance(plugin, Projection):
            for layer in widths:
                _check_projection(Trial(plugin, trial.skip), widths, layer)
        else:
            trial.require(False, "shapes", "it is neither a `Selection` nor a `Projection`.")


def _check_selection(trial: Trial[Selection], widths: Mapping[str, int]) -> None:
    selection, random = trial.plugin, np.random.default_rng(0)
    promised, stimuli = selection.widths(widths), selection.stimuli()
    responses = {
        layer: read_only(random.normal(size=(len(stimuli), width)).astype("f4"))
        for layer, width in widths.items()
        if stimuli is not None
    }

    def choose(seed: int = 0) -> dict[str, np.ndarray]:
        choice, found = selection.choose(Units(widths, seed, responses)), {}
        finding = f"`choose` gives the layers {list(choice)}, but `widths` {list(promised)}."
        trial.require(list(choice) == list(promised), "shapes", finding)
        for layer, parts in choice.items():
            for source, given in parts.items():
                what = f"what layer {layer} takes from layer {source}"
                found[what] = units = np.asarray(given)
                known = units.dtype.kind in "iu" and np.isin(units, range(widths.get(source, 0)))
                distinct = np.all(known) and units.shape == np.unique(units).shape
                trial.require(distinct, "shapes", f"{what} is not distinct positions of its units.")
            count = sum(map(len, parts.values()))
            finding = f"layer {layer} gets {count} units, but `widths` says {promised.get(layer)}."
            trial.require(count and promised.get(layer) in (None, count), "shapes", finding)
        return found

    trial.seeded(selection.random, "`random`", trial.repeated(choose), choose(seed=1))


def _check_projection(trial: Trial[Projection], widths: Mapping[str, int], layer: str) -> None:
    projection, test = trial.plugin, np.arange(_TRAINING, _TRAINING + _TEST)
    projection.check(_TRAINING)
    rows = np.random.default_rng(0).normal(size=(_TRAINING + _TEST, widths[layer])).astype("f4")
    promised = projection.widths(widths)
    trial.require(list(promised) == list(widths), "shapes", "its `widths` renames layers.")

    def fit(training: np.ndarray = rows[:_TRAINING], seed: int = 0) -> Any:
        mapping = projection.fit(read_only(training), Context(seed=seed))
        return lambda rows: trial.array(
            mapping(read_only(rows)), (len(rows), promised.get(layer)), "the projection"
        ).copy()

    mapped = trial.repeated(lambda: fit()(rows))
    trial.seeded(projection.random, "`random`", mapped, fit(seed=1)(rows))
    mapping = fit()
    changed = mapping(with_other_rows(rows, test[1:]))
    kept = slice(test[1])
    trial.same(mapped[kept], changed[kept], "test-rows", "with the features of other test rows")
    fit(rows[_TEST:])
    trial.same(mapped, mapping(rows), "test-rows", "once another fold has been fitted")
