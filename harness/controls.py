"""Controls: the features, columns and models that a score is explained by."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from harness.columns import Column, matching_columns
from harness.contracts import Context, Feature, Learner, Model
from harness.entries import ModelEntry
from harness.errors import InputError, suggest
from harness.extraction import Instance
from harness.options import Options, current_scope, described, split_use
from harness.stimuli import Stimuli
from harness.task import Task

MAX_STEPS = 12
SMALL_CONTROL = 8  # Columns. A wider control would drown those that shared its penalty.
Control = Feature | Instance


class _SuiteModel(Options):
    model: str
    layer: str | None = None


def resolve_controls(
    given: Any, models: Sequence[ModelEntry], stimuli: Stimuli | None
) -> dict[str, tuple[Control, ...]]:
    """The steps of the ladder. Without `stimuli`, an unknown name is taken for a column."""
    is_ladder = isinstance(given, Mapping) and not {"use", "model"} & set(given)
    steps = given if is_ladder else {"controls": given} if given else {}
    if len(steps) > MAX_STEPS:
        raise InputError(f"A ladder of controls may have at most {MAX_STEPS} steps.")
    resolved = {}
    for name, step in steps.items():
        if not step:
            raise InputError(f"The step {name!r} of the controls is empty.")
        parts = step if isinstance(step, list | tuple) else [step]
        resolved[str(name)] = tuple(_control(part, models, stimuli) for part in parts)
    return resolved


def _control(given: Any, models: Sequence[ModelEntry], stimuli: Stimuli | None) -> Control:
    entries = {entry.name: entry for entry in models}
    registry = current_scope().registry
    features, plugins = ([o.name for o in registry.offers(kind)] for kind in ("feature", "model"))
    if isinstance(given, list | tuple):
        raise InputError("Write a ladder of controls as a mapping: `{step: [control, ...], ...}`.")
    if isinstance(given, Mapping) and "model" in given and "use" not in given:
        choice = _SuiteModel.model_validate(given)
        if choice.model not in entries:
            hint = suggest(choice.model, entries)
            raise InputError(f"The suite has no model {choice.model!r} to use as a control. {hint}")
        entry = entries[choice.model]
        return _instance(replace(entry, layers=(choice.layer,)) if choice.layer else entry)
    if isinstance(given, str):
        meanings = {
            f"{{model: {given}}}": given in entries,
            f"{{use: {given}}}": given in features,
            f"{{use: column, name: {given}}}": stimuli and matching_columns(given, stimuli),
        }
        if len(ways := [way for way, holds in meanings.items() if holds]) > 1:
            raise InputError(f"The control {given!r} is ambiguous. Write {' or '.join(ways)}.")
        if given in entries:
            return _instance(entries[given])
        if given not in features and (ways or given not in plugins):
            if stimuli is not None and not ways:
                hint = suggest(given, [*stimuli.annotations, *features, *entries, *plugins])
                raise InputError(
                    f"The control {given!r} is no feature, column or model "
                    f"(and a response cannot be a control). {hint}"
                )
            return Column.configured("column", {"name": given})
    use, _ = split_use(given)
    if use in plugins and use not in features:
        return _instance(ModelEntry(use, Model.model_validate(given)))
    return Feature.model_validate(given)


def _instance(entry: ModelEntry) -> Instance:
    if isinstance(entry.plugin, Learner):
        raise InputError(f"{entry.name!r} learns from the responses, so it cannot be a control.")
    return Instance(entry, entry.seeds[0])


@dataclass(frozen=True)
class Controls:
    """A task's controls: one set, or the steps of a ladder."""

    task: Task
    steps: Mapping[str, Sequence[Control]]

    @property
    def _all(self) -> list[Control]:
        return [control for step in self.steps.values() for control in step]

    def fingerprint(self) -> list[Any]:
        """By content, so that names do not count. Rounding hides one machine's last digits."""

        def content(control: Control) -> Any:
            if isinstance(control, Instance):
                return control.key(self.task)
            return self._columns[id(control)].astype(np.float32)

        return [[name, [*map(content, step)]] for name, step in self.steps.items()]

    def described(self) -> dict[str, list[Any]]:
        return {name: [_described(c) for c in step] for name, step in self.steps.items()}

    def fetch(self) -> None:
        for control in self._all:
            (control.entry.plugin if isinstance(control, Instance) else control).fetch()

    def check(self) -> None:
        for control in (control for control in self._all if isinstance(control, Instance)):
            request = control.request(self.task)
            if len(request.layers) > 1:
                raise InputError(
                    f"The control {control.entry.name!r} has {len(request.layers)} layers. List it "
                    f"under `models`, and choose one: {{model: {control.entry.name}, layer: 0}}."
                )
            control.entry.plugin.check(request)

    @cached_property
    def _columns(self) -> dict[int, np.ndarray]:
        found = {}
        for feature in (control for control in self._all if isinstance(control, Feature)):
            found[id(feature)] = values = feature.columns(self.task.stimuli)
            if len(values) != len(self.task.stimuli) or not np.isfinite(values).all():
                raise InputError(f"The control {feature.use} must give each item finite values.")
        return found

    def notes(self) -> list[str]:
        plugins = [c.entry.plugin if isinstance(c, Instance) else c for c in self._all]
        return [note for plugin in plugins for note in plugin.notes(self.task.stimuli)]

    def bands(self, device: str, report: Callable[[float], None]) -> dict[str, list[np.ndarray]]:
        """Each step as bands of rows by columns: its small controls together, then each other."""

        def items(control: Control) -> np.ndarray:
            if isinstance(control, Feature):
                return self._columns[id(control)]
            label = f"{control.label} as a control"
            [layer] = control.read(self.task, Context(device, control.seed), report, label).values()
            return layer

        found = {}
        for name, step in self.steps.items():
            parts = sorted(map(items, step), key=lambda part: part.shape[1])
            small = [part for part in parts if part.shape[1] <= SMALL_CONTROL]
            bands = [np.hstack(small)] if small else []
            found[name] = [self.task.features(band) for band in (*bands, *parts[len(small) :])]
        return found


def _described(control: Control) -> dict[str, Any]:
    if isinstance(control, Feature):
        return described(control)
    entry = control.entry
    return described(entry.plugin) | {
        "name": entry.name,
        "seed": control.seed,
        "layers": entry.layers,
    }
