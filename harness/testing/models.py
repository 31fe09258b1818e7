"""Checks of what turns stimuli into numbers: models and features."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from harness.base.errors import InputError
from harness.contracts.features import Feature, SoundFeature
from harness.contracts.kinds import Context, Learner, Model, Request
from harness.data.reading import Reading
from harness.data.stimuli import Stimuli
from harness.data.task import Task
from harness.testing.learners import check_learner
from harness.testing.rules import Trial, difference, empty_cache, resolved, trial_of
from harness.testing.samples import (
    rewritten,
    rows_of,
    sample_stimuli,
    sample_task,
    some_documents,
    spoken_stimuli,
    with_other_sound,
)

Arrays = Mapping[str, np.ndarray]


def check_model(
    model: Model | str | Mapping[str, Any],
    *,
    stimuli: Stimuli | None = None,
    task: Task | None = None,
    reading: Reading | None = None,
    skip: Collection[str] = (),
) -> None:
    """Check a model on `stimuli` under `reading`, or a learner on the first fold of `task`."""
    plugin = resolved(Model, model)  # type: ignore[type-abstract]
    if isinstance(plugin, Learner):
        with trial_of(plugin, skip) as learning:
            check_learner(learning, task or sample_task(documents=9))
        return
    with trial_of(plugin, skip) as trial, empty_cache(), TemporaryDirectory() as folder:
        keyed = plugin.uses_annotations or not plugin.uses_audio
        trial.require(keyed, "key", "`uses_audio` needs `uses_annotations`, which keys the audio.")
        stimuli = stimuli or (spoken_stimuli(folder) if plugin.uses_audio else sample_stimuli())
        others = [name for name in plugin.outputs() if name != "layers"]
        layers = plugin.layer_names() if "layers" in plugin.outputs() else ()
        names = [*map(str, layers), *others]
        distinct = 0 < len(set(names)) == len(names)
        trial.require(distinct, "shapes", f"its layers need distinct names, but are {names}.")
        _check_activations(trial, Request(stimuli, reading or Reading(), names))


def _check_activations(trial: Trial[Model], request: Request) -> None:
    model, shared = trial.plugin, Context()

    def read(model: Model = model, context: Context = shared, **changes: Any) -> Arrays:
        asked = replace(request, **changes)
        model.check(asked)
        given = model.activations(asked, context)
        for name in asked.layers:
            trial.require(name in given, "shapes", f"it gives nothing for layer {name!r}.")
        rows = sum(_row_counts(model, asked.stimuli))
        return {
            f"layer {name}": trial.array(
                given[name], (rows, model.layer_width(name)), f"layer {name}"
            ).copy()
            for name in asked.layers
        }

    whole = trial.repeated(read)
    with empty_cache():
        trial.same(whole, read(context=Context()), "determinism", "from one run to the next")
    trial.seeded(model.is_random(), "`is_random()`", whole, read(context=Context(seed=1)))
    for name in dict.fromkeys([request.layers[0], request.layers[-1]]):
        alone = read(layers=[name])
        trial.same({key: whole[key] for key in alone}, alone, "batching", "when asked for alone")
    for other, change in trial.rebatched():
        with empty_cache():
            trial.same(whole, read(other, Context()), "batching", change)
    counts = _row_counts(model, request.stimuli)
    _check_documents(trial, request.stimuli, counts, whole, lambda some: read(stimuli=some))
    _check_reading(trial, request, whole, read)
    if model.uses_audio:
        times = model.times(request.stimuli) or _item_ends(request.stimuli)
        _check_future(trial, request.stimuli, times, lambda other: read(stimuli=other))


def _item_ends(stimuli: Stimuli) -> list[np.ndarray]:
    return [document.spans[:, 1] for document in stimuli.documents]


def _check_future(
    trial: Trial[Any],
    stimuli: Stimuli,
    times: Sequence[np.ndarray],
    read: Callable[[Stimuli], Arrays],
) -> None:
    """The sound changes just after one of the rows, which have these times in each document."""
    pairs = zip(times, stimuli.audio(trial.plugin.use), strict=True)
    elapsed = np.concatenate([own - audio.start for own, audio in pairs])
    cut = elapsed[(len(times[0]) - 1) // 2]
    with TemporaryDirectory() as folder:
        both = read(stimuli), read(with_other_sound(stimuli, cut, folder))
    earlier = ({name: rows[elapsed <= cut] for name, rows in each.items()} for each in both)
    trial.same(next(earlier), next(earlier), "future", "when later sound changes")


def _row_counts(model: Model, stimuli: Stimuli) -> list[int]:
    """Of each document: its items, or its frames."""
    times = model.times(stimuli)
    return [len(each) for each in times or (document.items for document in stimuli.documents)]


def _check_reading(
    trial: Trial[Model], request: Request, whole: Arrays, read: Callable[..., Arrays]
) -> None:
    model, stimuli = trial.plugin, request.stimuli
    if not model.uses_annotations:
        change = "without the annotations, though `uses_annotations` is false"
        trial.same(whole, read(stimuli=Stimuli(stimuli.documents)), "reading", change)
    if not model.uses_reading:
        other = read(reading=Reading(context="item", pooling="last", final_norm=False))
        trial.same(whole, other, "reading", "with the reading, though `uses_reading` is false")
    if not model.uses_reading or model.times(stimuli) is not None:
        return
    lasts = {document.items[-1].id for document in stimuli.documents}
    is_last = np.array([id in lasts for id in stimuli.ids])
    if not request.reading.lookahead:
        edited = read(stimuli=rewritten(stimuli, lambda id: id in lasts))
        _same_rows(trial, whole, ~is_last, edited, ~is_last, "reading", "when later text changes")
    with suppress(InputError):
        alone = request.reading.changed({"context": "item"})
        before = read(reading=alone)
        edited = read(reading=alone, stimuli=rewritten(stimuli, lambda id: id not in lasts))
        change = "with earlier text, under `context: item`"
        _same_rows(trial, before, is_last, edited, is_last, "reading", change)


def check_feature(
    feature: Feature | str | Mapping[str, Any],
    *,
    stimuli: Stimuli | None = None,
    skip: Collection[str] = (),
) -> None:
    """Check a feature. Give `stimuli` if it reads annotations."""
    plugin = resolved(Feature, feature)  # type: ignore[type-abstract]
    with trial_of(plugin, skip) as trial, TemporaryDirectory() as folder:
        hears = isinstance(plugin, SoundFeature)
        stimuli = stimuli or (spoken_stimuli(folder) if hears else sample_stimuli())

        def read(stimuli: Stimuli = stimuli) -> Arrays:
            shape, count = np.shape(plugin.values(stimuli)), len(stimuli)
            fits = shape[:1] == (count,) and len(shape) < 3
            trial.require(fits, "shapes", f"`values` has shape {shape} for {count} items.")
            return {"`columns`": trial.array(plugin.columns(stimuli), (count, None), "`columns`")}

        counts = [len(document.items) for document in stimuli.documents]
        _check_documents(trial, stimuli, counts, trial.repeated(read), read)
        if isinstance(plugin, SoundFeature):

            def frames(stimuli: Stimuli) -> Arrays:
                each = map(plugin.frames, stimuli.audio(plugin.use))
                return {"`frames`": np.vstack([values for _, values in each])}

            times = [plugin.frames(audio)[0] for audio in stimuli.audio(plugin.use)]
            _check_future(trial, stimuli, times, frames)


def _check_documents(
    trial: Trial[Any],
    stimuli: Stimuli,
    counts: Sequence[int],
    whole: Arrays,
    read: Callable[[Stimuli], Arrays],
) -> None:
    count = len(stimuli.documents)
    if count < 2:
        raise InputError("The checks need stimuli of at least two documents.")
    changes: dict[str, Sequence[int]] = {
        "when the first document is read alone": [0],
        "when the last document is read alone": [count - 1],
        "when the documents come in another order": range(count)[::-1],
    }
    for change, places in changes.items():
        some = read(some_documents(stimuli, places))
        _same_rows(trial, whole, rows_of(counts, places), some, slice(None), "documents", change)


def _same_rows(
    trial: Trial[Any], first: Arrays, rows: Any, second: Arrays, theirs: Any, rule: str, change: str
) -> None:
    """Columns may move, and empty ones come and go, as those of classes do with the stimuli."""
    for name in first:
        a, b = first[name][rows], second[name][theirs]
        if difference(a, b):
            trial.same({name: _sorted_columns(a)}, {name: _sorted_columns(b)}, rule, change)


def _sorted_columns(values: np.ndarray) -> np.ndarray:
    used = values[:, values.any(axis=0)]
    return used[:, np.lexsort(used)] if used.size else used
