"""From a model's activations to what a metric is given.

activations -> selections -> lags -> the task's rows -> `fit_on` -> projections, inside each fold
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from harness.base.errors import InputError, listing
from harness.contracts.kinds import Context
from harness.contracts.transforms import Choice, Projection, Selection, Units, Widths
from harness.data.folds import Split
from harness.data.lags import lagged
from harness.data.task import Task
from harness.extraction.frames import check_frames, frames_to_rows
from harness.extraction.instances import Extraction, Report, SeededModel


@dataclass(frozen=True)
class Activations:
    """An extraction's layers, as the selections made so far leave them."""

    source: Extraction
    arrays: Mapping[str, np.ndarray]
    choices: Sequence[Choice] = ()

    @property
    def layers(self) -> list[str]:
        return list(self.choices[-1] if self.choices else self.arrays)

    def __getitem__(self, layer: str) -> np.ndarray:
        if not self.choices:
            return self.arrays[layer]
        parts = self.choices[-1][layer].items()
        return np.hstack([self._before[name][:, units] for name, units in parts])

    def origins(self, layer: str) -> list[tuple[str, int]]:
        """Each unit's layer and position in the model."""
        if not self.choices:
            return [(layer, unit) for unit in range(self.arrays[layer].shape[1])]
        parts = ((self._before.origins(k), units) for k, units in self.choices[-1][layer].items())
        return [origins[unit] for origins, units in parts for unit in units]

    def tables(self) -> dict[str, pd.DataFrame]:
        if not self.choices:
            return {}
        rows = [(layer, *origin) for layer in self.layers for origin in self.origins(layer)]
        return {"selected_units": pd.DataFrame(rows, columns=["layer", "from_layer", "unit"])}

    @property
    def _before(self) -> "Activations":
        return replace(self, choices=self.choices[:-1])


@dataclass(frozen=True)
class Predictors:
    """One model's features for one task."""

    task: Task
    tested: Activations
    fitted: Activations
    """The same, unless the entry has `fit_on`."""
    projections: Sequence[Projection]
    context: Context

    def features(self, layer: str) -> Callable[[Split], np.ndarray]:
        """A layer's rows by features for any fold. Only its test rows come from `tested`."""
        fitted = self._to_rows[0](self.fitted[layer])
        tested = fitted if self.tested is self.fitted else self._to_rows[1](self.tested[layer])

        def in_fold(split: Split) -> np.ndarray:
            rows = fitted
            if tested is not fitted:
                rows = fitted.copy()
                rows[split.test] = tested[split.test]
            for projection in self.projections:
                rows = projection.fit(rows[split.train], self.context)(rows)
            rows.flags.writeable = False  # One fold's metric must not change the next one's input.
            return rows

        return in_fold

    @cached_property
    def _to_rows(self) -> list[Callable[[np.ndarray], np.ndarray]]:
        def of_items(values: np.ndarray) -> np.ndarray:
            lags = self.tested.source.entry.lags
            return self.task.features(lagged(values, self.task.stimuli, lags))

        clocks = (each.source.times for each in (self.fitted, self.tested))
        return [of_items if t is None else frames_to_rows(self.task, t) for t in clocks]


def read_predictors(
    seeded: SeededModel, task: Task, context: Context, report: Report, label: str
) -> Predictors:
    def read(source: Extraction, choices: Sequence[Choice] = ()) -> Activations:
        return Activations(source, source.read(context, report, label), tuple(choices))

    base, transforms = seeded.fitted, seeded.entry.transforms
    fitted = read(base.on(task))
    for selection in (each for each in transforms if isinstance(each, Selection)):
        responses = {}
        if (own := _own_texts(selection, fitted.source)) is not None:
            found = read(own, fitted.choices)
            responses = {layer: found[layer] for layer in found.layers}
        widths = {layer: len(fitted.origins(layer)) for layer in fitted.layers}
        selection.widths(widths)
        choice = selection.choose(Units(widths, base.seed, responses))
        fitted = replace(fitted, choices=(*fitted.choices, choice))
    tested = fitted
    if base is not seeded:
        tested = read(seeded.on(task), fitted.choices)
        ours, theirs = ({k: v.shape[1] for k, v in a.arrays.items()} for a in (tested, fitted))
        _check_same_units(ours, theirs, base)
    projections = [each for each in transforms if isinstance(each, Projection)]
    return Predictors(task, tested, fitted, projections, Context(context.device, base.seed))


def _own_texts(selection: Selection, source: Extraction) -> Extraction | None:
    if (stimuli := selection.stimuli()) is None:
        return None
    return replace(source, stimuli=stimuli, reading=selection.reading(source.reading))


def extractions(seeded: SeededModel, task: Task) -> Iterator[Extraction]:
    """All that `read_predictors` will read."""
    yield (fitted := seeded.fitted.on(task))
    if seeded.entry.fit_on:
        yield seeded.on(task)
    for each in seeded.entry.transforms:
        if isinstance(each, Selection) and (own := _own_texts(each, fitted)) is not None:
            yield own


def check_predictors(seeded: SeededModel, task: Task) -> Widths:
    """Refuse what cannot work, without reading. Gives the layers that will be scored."""
    own = seeded.on(task)
    widths: Widths = seeded.fitted.on(task).widths
    _check_same_units(own.widths, widths, seeded.fitted)
    if (times := own.times) is not None:
        check_frames(task.stimuli, times)
        if seeded.entry.lags:
            raise InputError("`lags` count items, and this model gives frames. Remove them.")
    transforms, copies = seeded.entry.transforms, len(seeded.entry.lags) or 1
    for selection in (each for each in transforms if not isinstance(each, Projection)):
        widths = selection.widths(widths)
    widths = {layer: width and width * copies for layer, width in widths.items()}
    for projection in (each for each in transforms if isinstance(each, Projection)):
        widths = projection.widths(widths)
        projection.check(min(len(fold.train) for fold in task.folds))
    return widths


def _check_same_units(ours: Widths, theirs: Widths, base: SeededModel) -> None:
    if list(ours) != list(theirs):
        differ = f"the layers {listing(theirs)}, but this entry has {listing(ours)}"
    elif unequal := [k for k in ours if ours[k] and theirs[k] and ours[k] != theirs[k]]:
        layer = unequal[0]
        differ = f"{theirs[layer]} units in layer {layer}, but this entry has {ours[layer]}"
    else:
        return
    raise InputError(f"`fit_on` needs the same units: {base.entry.name!r} has {differ}.")
