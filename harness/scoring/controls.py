"""Controls: the features, columns and models that a score is explained by."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from operator import itemgetter
from typing import Any

import numpy as np

from harness.base.errors import InputError
from harness.contracts.kinds import Context, Feature, Model
from harness.contracts.partial import PARTIAL, require_narrow
from harness.contracts.transforms import Projection
from harness.data.folds import Split
from harness.data.precision import Extent, feature_notes
from harness.data.task import Task
from harness.extraction.instances import Report, SeededModel
from harness.extraction.predictors import check_predictors, extractions, read_predictors
from harness.options.plugin import described
from harness.suite.entries import ModelEntry

SMALL_CONTROL = 8  # Columns. A wider control would drown those that shared its penalty.
Control = Feature | SeededModel


@dataclass(frozen=True)
class Controls:
    """A task's controls: one set, or the steps of a ladder."""

    task: Task
    steps: Mapping[str, Sequence[Control]]
    _made: Context = field(default_factory=Context)

    @classmethod
    def of(cls, task: Task, steps: Mapping[str, Sequence[Feature | ModelEntry]]) -> "Controls":
        """A model serves as a control at its first seed."""

        def seeded(given: Feature | ModelEntry) -> Control:
            return given if isinstance(given, Feature) else SeededModel(given, given.seeds[0])

        return cls(task, {name: [*map(seeded, step)] for name, step in steps.items()})

    @property
    def _all(self) -> list[Control]:
        return [control for step in self.steps.values() for control in step]

    def fingerprint(self) -> list[Any]:
        """By content, so that names do not count. Rounding hides one machine's last digits."""

        def content(control: Control) -> Any:
            if isinstance(control, SeededModel):
                return control.key(self.task)
            if not control.exact:
                return control
            values = self._columns(control)
            if (origin := Extent.of(values).origin).any():  # Else only the offset would be left.
                values = np.vstack([values - origin, origin])
            return values.astype(np.float32)

        return [[name, [*map(content, step)]] for name, step in self.steps.items()]

    def described(self) -> dict[str, list[Any]]:
        return {name: [_described(c) for c in step] for name, step in self.steps.items()}

    @property
    def plugins(self) -> list[Feature | Model]:
        return [c.entry.plugin if isinstance(c, SeededModel) else c for c in self._all]

    @property
    def models(self) -> list[SeededModel]:
        return [control for control in self._all if isinstance(control, SeededModel)]

    def check(self) -> None:
        if (columns := self.width()) and self.task.protocol.headline == PARTIAL:
            require_narrow(columns, min(len(fold.train) for fold in self.task.folds))

    def width(self) -> int:
        """Their number of columns, with any delays. A control that cannot be read is refused."""
        columns = sum(values.shape[1] for _, values in self.features())
        for control in self.models:
            for each in extractions(control, self.task):
                each.entry.plugin.check(each.request)
            if len(layers := check_predictors(control, self.task)) > 1:
                raise InputError(
                    f"The control {control.entry.name!r} has {len(layers)} layers. List it "
                    f"under `models`, and choose one: {{model: {control.entry.name}, layer: 0}}."
                )
            columns += sum(filter(None, layers.values()))
        one = np.ones((len(self.task.stimuli), 1))
        return columns and columns * self.task.features(one).shape[1]

    def features(self) -> list[tuple[Feature, np.ndarray]]:
        """The controls that are no models, each with its items by columns."""
        return [(c, self._columns(c)) for c in self._all if isinstance(c, Feature)]

    def _columns(self, feature: Feature) -> np.ndarray:
        values = self._made.once(id(feature), lambda: feature.columns(self.task.stimuli))
        if len(values) != len(self.task.stimuli) or not np.isfinite(values).all():
            raise InputError(f"The control {feature.use} must give each item finite values.")
        return values

    def notes(self) -> list[str]:
        notes = [note for plugin in self.plugins for note in plugin.notes(self.task.stimuli)]
        resampled = self.task.to_rows is not None
        for control in (each for each in self._all if isinstance(each, Feature)):
            name = f"the control {control.use}"
            notes += feature_notes(self._columns(control), name, resampled=resampled)
        return notes

    def bands(self, device: str, report: Report) -> Callable[[Split], dict[str, list[np.ndarray]]]:
        """Each step's bands of rows by columns: its small controls together, then each other."""

        def rows(control: Control) -> tuple[int, Callable[[Split], np.ndarray]]:
            """Its number of columns before any delays, and its rows in any fold."""
            if isinstance(control, Feature):
                columns = self._columns(control)
                fixed = self.task.features(columns)
                return columns.shape[1], lambda _: fixed
            label, context = f"{control.label} as a control", Context(device, control.seed)
            found = read_predictors(control, self.task, context, report, label)
            [layer] = found.tested.layers
            return len(found.tested.origins(layer)), found.features(layer)

        steps = {name: sorted(map(rows, s), key=itemgetter(0)) for name, s in self.steps.items()}

        @cache
        def in_fold(split: Split | None) -> dict[str, list[np.ndarray]]:
            found = {}
            for name, step in steps.items():
                parts = [part(split or self.task.splits[0]) for _, part in step]
                small = sum(width <= SMALL_CONTROL for width, _ in step)
                found[name] = [np.hstack(parts[:small]), *parts[small:]] if small else parts
            return found

        transforms = (each for control in self.models for each in control.entry.transforms)
        refitted = any(isinstance(each, Projection) for each in transforms)
        return lambda split: in_fold(split if refitted else None)


def _described(control: Control) -> dict[str, Any]:
    if isinstance(control, Feature):
        return described(control)
    entry = control.entry
    return described(entry.plugin) | {
        "name": entry.name,
        "seed": control.seed,
        "layers": entry.layers,
        **({"transforms": described(entry.transforms)} if entry.transforms else {}),
    }
