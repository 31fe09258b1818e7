"""What the names under a suite's `controls` mean: features, columns or models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness.base.errors import InputError, suggest
from harness.contracts.columns import Column, matching_columns
from harness.contracts.features import Feature, Lagged, without_lags
from harness.contracts.kinds import Model
from harness.data.lags import Lags
from harness.data.protocol import Protocol
from harness.data.stimuli import Stimuli
from harness.options.plugin import Options, current_scope, split_use
from harness.suite.entries import ModelEntry

MAX_STEPS = 12


@dataclass(frozen=True)
class OwnOutput:
    """A control that each model gives for itself, such as its count of tokens."""

    name: str
    lags: tuple[int, ...] = ()


Resolved = Feature | ModelEntry | OwnOutput


class _WithLags(Options):
    lags: Lags | None = None


class _SuiteModel(_WithLags):
    model: str
    layer: str | None = None


def resolve_controls(
    protocol: Protocol, models: Sequence[ModelEntry], stimuli: Stimuli | None
) -> dict[str, tuple[Resolved, ...]]:
    """The steps of the ladder. Without `stimuli`, an unknown name is taken for a column."""
    given = protocol.controls
    is_ladder = isinstance(given, Mapping) and not {"use", "model"} & set(given)
    steps = given if is_ladder else {"controls": given} if given else {}
    if len(steps) > MAX_STEPS:
        raise InputError(f"A ladder of controls may have at most {MAX_STEPS} steps.")
    resolved = {}
    for name, step in steps.items():
        if not step:
            raise InputError(f"The step {name!r} of the controls is empty.")
        parts = step if isinstance(step, list | tuple) else [step]
        resolved[str(name)] = tuple(
            _spilling(_control(p, models, stimuli), protocol) for p in parts
        )
    return resolved


def _spilling(control: Feature | ModelEntry, protocol: Protocol) -> Resolved:
    """With the protocol's lags, unless it has its own."""
    bare, lags = without_lags(control) if isinstance(control, Feature) else (control, control.lags)
    if protocol.predictor and max(lags, default=0) > protocol.spillover:
        raise InputError(
            f"A control has the lag {max(lags)}, but `spillover` is {protocol.spillover}, so some "
            f"of the scored words would lack it. Set `spillover: {max(lags)}`."
        )
    lags = lags or protocol.lags
    if isinstance(bare, ModelEntry):
        return replace(bare, lags=lags) if lags else bare
    if output := bare.model_output():
        return OwnOutput(output, lags)
    return Lagged.of(bare, lags) if lags else bare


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
        entry = replace(entry, lags=choice.lags) if choice.lags else entry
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
    use, options = split_use(given)
    if use in plugins and use not in features:
        cache = not models or any(entry.cache for entry in models)
        shared = "lags" in options and "lags" not in Model.named(use).model_fields
        lags = _WithLags(lags=options.pop("lags") if shared else None).lags or ()
        plugin = Model.model_validate({"use": use, **options})
        return _usable(ModelEntry(use, plugin, lags=lags, cache=cache))
    return Feature.model_validate(given)


def _usable(entry: ModelEntry) -> ModelEntry:
    if entry.learns:
        raise InputError(f"{entry.name!r} learns from the responses, so it cannot be a control.")
    if entry.fit_on:
        raise InputError(f"{entry.name!r} has `fit_on`, so it cannot be a control.")
    return entry
