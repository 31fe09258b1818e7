"""Checks of a model that trains inside a fold."""

from dataclasses import replace

import numpy as np

from harness.base.errors import InputError
from harness.contracts.kinds import Context, FitRequest, Fitted, Learner, Request
from harness.data.task import Task
from harness.testing.rules import Trial, empty_cache, read_only
from harness.testing.samples import rewritten, target_values, with_other_answers, with_values


def check_learner(trial: Trial[Learner], task: Task) -> None:
    model, split = trial.plugin, task.splits[0]
    if not model.applies(task):
        raise InputError(f"{model.use} does not apply to this task. Give the check another `task`.")

    def fit(task: Task = task, model: Learner = model, seed: int = 0) -> np.ndarray:
        task = with_values(task, read_only(target_values(task)))
        request = FitRequest(task, task.splits[0], [task], "check")
        with empty_cache():
            model.check_fit(request)
            fitted = model.fit(request, Context(seed=seed))
            if not model.has_head():
                return _test_rows(trial, fitted, task)
        shape = len(split.test), len(task.targets)
        return trial.array(fitted.predictions, shape, "`predictions`")

    predictions = trial.repeated(fit)
    trial.seeded(model.is_random(), "`is_random()`", predictions, fit(seed=1))
    for other, change in trial.rebatched():
        trial.same(predictions, fit(model=other), "batching", change)
    changed = fit(with_other_answers(task, split))
    trial.same(predictions, changed, "test-rows", "with the targets of the test rows")

    held = set(task.folds[0].test)
    documents = [{item.id for item in each.items} for each in task.stimuli.documents]
    if edited := next((ids for ids in documents if ids < held), None):
        changed = fit(replace(task, stimuli=rewritten(task.stimuli, lambda id: id in edited)))
        rest = [row not in edited for row in task.folds[0].test]
        change = "with the text of another held-out document"
        trial.same(predictions[rest], changed[rest], "test-rows", change)


def _test_rows(trial: Trial[Learner], fitted: Fitted, task: Task) -> np.ndarray:
    """What a readout would predict the first fold from, with all layers side by side."""
    model, found = trial.plugin, []
    request = Request(task.stimuli, task.protocol.reading, [*map(str, model.layer_names())])
    model.check(request)
    arrays = fitted.activations(request) if fitted.activations else {}
    for name in request.layers:
        trial.require(name in arrays, "shapes", f"`activations` gives nothing for layer {name!r}.")
        shape = len(task.stimuli), model.layer_width(name)
        found.append(task.features(trial.array(arrays[name], shape, f"layer {name}")))
    return np.hstack(found)[task.splits[0].test]
