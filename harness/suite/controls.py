"""What the names under a suite's `controls` mean: features, columns or models."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from harness.base.errors import InputError, suggest
from harness.contracts.columns import Column, matching_columns
from harness.contracts.kinds import Feature, Model
from harness.data.stimuli import Stimuli
from harness.options.plugin import Options, current_scope, split_use
from harness.suite.entries import ModelEntry

MAX_STEPS = 12


class _SuiteModel(Options):
    model: str
    layer: str | None = None


def resolve_controls(
    given: Any, models: Sequence[ModelEntry], stimuli: Stimuli | None
) -> dict[str, tuple[Feature | ModelEntry, ...]]:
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


def _control(
    given: Any, models: Sequence[ModelEntry], stimuli: Stimuli | None
) -> Feature | ModelEntry:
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
        return _usable(replace(entry, layers=(choice.layer,)) if choice.layer else entry)
    if isinstance(given, str):
        meanings = {
            f"{{model: {given}}}": given in entries,
            f"{{use: {given}}}": given in features,
            f"{{use: column, name: {given}}}": stimuli and matching_columns(given, stimuli),
        }
        if len(ways := [way for way, holds in meanings.items() if holds]) > 1:
            raise InputError(f"The control {given!r} is ambiguous. Write {' or '.join(ways)}.")
        if given in entries:
            return _usable(entries[given])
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
        cache = not models or any(entry.cache for entry in models)
        return _usable(ModelEntry(use, Model.model_validate(given), cache=cache))
    return Feature.model_validate(given)


def _usable(entry: ModelEntry) -> ModelEntry:
    if entry.learns:
        raise InputError(f"{entry.name!r} learns from the responses, so it cannot be a control.")
    if entry.fit_on:
        raise InputError(f"{entry.name!r} has `fit_on`, so it cannot be a control.")
    return entry
