"""Controls: the features, columns and models that a score is explained by."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from operator import itemgetter
from typing import Any, cast

import numpy as np

from harness.base.errors import InputError
from harness.base.findings import Finding
from harness.contracts.columns import named_columns
from harness.contracts.features import Feature, SoundFeature, without_lags
from harness.contracts.kinds import Context, Model
from harness.contracts.partial import PARTIAL, require_narrow
from harness.contracts.transforms import Projection
from harness.data.folds import Split
from harness.data.lags import lagged_names
from harness.data.precision import Extent, feature_notes
from harness.data.task import Task
from harness.extraction.frames import sound_to_rows
from harness.extraction.instances import Report, SeededModel
from harness.extraction.predictors import Predictors, check_predictors, extractions, read_predictors
from harness.options.plugin import described
from harness.suite.controls import OwnOutput, Resolved
from harness.suite.entries import ModelEntry

SMALL_CONTROL = 8  # Columns. A wider control would drown those that shared its penalty.
Control = Feature | SeededModel | OwnOutput


@dataclass(frozen=True)
class Controls:
    """A task's controls: one set, or the steps of a ladder."""

    task: Task
    steps: Mapping[str, Sequence[Control]]
    _made: Context = field(default_factory=Context)
    scored: SeededModel | None = None
    """The model that they are set against, once `for_model` has put in its own outputs."""
    predictor: SeededModel | None = None
    """That model as the source of the protocol's predictor, if it gives it."""
    lacking: Sequence[str] = ()
    _read: Context = field(default_factory=Context)

    @classmethod
    def of(cls, task: Task, steps: Mapping[str, Sequence[Resolved]]) -> "Controls":
        """A model serves as a control at its first seed."""

        def seeded(given: Resolved) -> Control:
            return SeededModel(given, given.seeds[0]) if isinstance(given, ModelEntry) else given

        return cls(task, {name: [*map(seeded, step)] for name, step in steps.items()})

    def for_model(self, model: SeededModel) -> "Controls":
        def own(control: Control) -> Control | None:
            is_output = isinstance(control, OwnOutput)
            return model.output(control.name, control.lags) if is_output else control  # type: ignore[union-attr]

        steps = {name: [*filter(None, map(own, step))] for name, step in self.steps.items()}
        protocol = self.task.protocol
        return replace(
            self,
            steps={name: step for name, step in steps.items() if step},
            scored=model,
            predictor=model.output(protocol.predictor, protocol.lags),
            lacking=[c.name for c in self._all if isinstance(c, OwnOutput) and not own(c)],
            _read=Context(),
        )

    @property
    def _all(self) -> list[Control]:
        return [control for step in self.steps.values() for control in step]

    def fingerprint(self) -> list[Any]:
        """By content, so that names do not count. Rounding hides one machine's last digits."""

        def content(control: Control) -> Any:
            if isinstance(control, SeededModel):
                return control.key(self.task)
            if isinstance(control, Feature) and isinstance(without_lags(control)[0], SoundFeature):
                return control, self.task.stimuli.audio(control.use)
            if isinstance(control, OwnOutput) or not control.exact:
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
        shared = (control for control in self._all if not isinstance(control, OwnOutput))
        return [c.entry.plugin if isinstance(c, SeededModel) else c for c in shared]

    @property
    def models(self) -> list[SeededModel]:
        return [control for control in self._all if isinstance(control, SeededModel)]

    def check(self) -> None:
        if self.task.output != "layers" and len(self.features()) < len(self._all):
            raise InputError(
                f"This protocol reads only {self.task.output} from models, so only features can be "
                "its controls. Use `protocol: regression`."
            )
        if (columns := self.width()) and self.task.protocol.headline == PARTIAL:
            sides = [s.train for s in self.task.splits] + [
                s.test for s in self.task.splits if s.apart
            ]
            require_narrow(columns, min(map(len, sides)))

    def width(self) -> int:
        """Their number of columns, with any delays. A control that cannot be read is refused."""
        columns = sum(values.shape[1] for _, values in self.features())
        columns += sum(len(c.lags) or 1 for c in self._all if isinstance(c, OwnOutput))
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

    def _rows(self, feature: Feature) -> np.ndarray:
        if isinstance(feature, SoundFeature):
            return self._made.once(("rows", id(feature)), lambda: sound_to_rows(self.task, feature))
        return self.task.features(self._columns(feature))

    def notes(self) -> list[str]:
        notes = [note for plugin in self.plugins for note in plugin.notes(self.task.stimuli)]
        resampled = self.task.to_rows is not None
        for control in (each for each in self._all if isinstance(each, Feature)):
            name = f"the control {control.use}"
            notes += feature_notes(self._columns(control), name, resampled=resampled)
        notes += [
            f"This model gives no {name}, so that control is left out." for name in self.lacking
        ]
        if self.scored and not self.predictor and (name := self.task.protocol.predictor):
            note = f"This model gives no {name}. It is scored by what its best layer adds."
            notes.append(Finding(f"no {name}", note))
        return notes

    def _predictors(self, control: SeededModel, context: Context, report: Report) -> Predictors:
        """The scored model is read in its own context, which holds its weights already."""
        if not (self.scored and control.entry.plugin is self.scored.entry.plugin):
            context = Context(context.device, control.seed)
        label = control.label if control is self.predictor else f"{control.label} as a control"
        return self._read.once(
            id(control), lambda: read_predictors(control, self.task, context, report, label)
        )

    def predictor_rows(self, context: Context, report: Report) -> np.ndarray | None:
        """Rows by lags of the protocol's predictor."""
        if self.predictor is None:
            return None
        found = self._predictors(self.predictor, context, report)
        return found.features(self.task.protocol.predictor)(self.task.splits[0])

    def named(self) -> dict[str, np.ndarray]:
        """Each control's columns, and last the predictor's, with a value for each row. Models must
        have been read, and those with a projection are left out, as they differ by fold."""
        found: dict[str, np.ndarray] = {}
        for control in (*self._all, self.predictor):
            if isinstance(control, Feature):
                names = [name for name, _ in named_columns(control, self.task.stimuli)]
                values = self._rows(control)
                if len(names) != values.shape[1]:
                    names = [f"{control.use}/{index}" for index in range(values.shape[1])]
            elif isinstance(control, SeededModel) and not _refitted(control):
                read = self._predictors(control, Context(), lambda _: None)
                [layer], entry = read.tested.layers, control.entry
                own = self.scored and entry.name == self.scored.entry.name
                name = layer if own and layer in entry.plugin.outputs() else f"{entry.name}/{layer}"
                units = len(read.tested.origins(layer))
                each = [f"{name}/{unit}" for unit in range(units)] if units > 1 else [name]
                names = lagged_names(each, entry.lags)
                values = read.features(layer)(self.task.splits[0])
            else:
                continue
            for name, column in zip(names, values.T, strict=True):
                while name in found and not np.array_equal(found[name], column):
                    name += "_"
                found[name] = column
        return found

    def bands(
        self, context: Context, report: Report
    ) -> Callable[[Split], dict[str, list[np.ndarray]]]:
        """Each step's bands of rows by columns: its small controls together, then each other."""

        def rows(control: Control) -> tuple[int, Callable[[Split], np.ndarray]]:
            """Its number of columns before any delays, and its rows in any fold."""
            if isinstance(control, Feature):
                fixed = self._rows(control)
                return self._columns(control).shape[1], lambda _: fixed
            found = self._predictors(cast(SeededModel, control), context, report)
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

        refitted = any(map(_refitted, self.models))
        return lambda split: in_fold(split if refitted else None)


def _refitted(control: SeededModel) -> bool:
    return any(isinstance(each, Projection) for each in control.entry.transforms)


def _described(control: Control) -> dict[str, Any]:
    if isinstance(control, OwnOutput):
        own = {"use": control.name, "version": 1, "options": {}}
        return own | ({"lags": control.lags} if control.lags else {})
    if isinstance(control, Feature):
        feature, lags = without_lags(control)
        return described(feature) | ({"lags": lags} if lags else {})
    entry = control.entry
    return described(entry.plugin) | {
        "name": entry.name,
        "seed": control.seed,
        "layers": entry.layers,
        **({"transforms": described(entry.transforms)} if entry.transforms else {}),
        **({"lags": entry.lags} if entry.lags else {}),
    }
