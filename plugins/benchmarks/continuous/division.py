"""Folds over the rows of a recording, and the groups that its statistics count."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from harness.api import Fold, FoldPlan, InputError, listing

GAP_ROWS = 5
GAP_SECONDS = 10.0
MIN_RUNS = 3


@dataclass(frozen=True)
class Division:
    plan: FoldPlan
    """The plan as it was carried out."""
    folds: Sequence[Fold]
    groups: Sequence[str]
    notes: Sequence[str] = ()


def divide(
    plan: FoldPlan,
    rows: Sequence[str],
    runs: Sequence[str],
    stories: Mapping[str, str],
    step: float,
    test_runs: Sequence[str] = (),
    span: float = 0.0,
) -> Division:
    """`stories` maps each run to the first with the same words. Rows are `step` seconds apart, and
    the response in each covers `span` seconds."""
    if not test_runs:
        return _cross_validate(plan, rows, runs, stories, step, span)
    if plan.shuffled or plan.count != FoldPlan().count:
        raise InputError(
            "Fixed test runs make one fold, so `folds` may set only `inner`, `gap`, `seed` and "
            "`method: contiguous`, which apply to the training runs."
        )
    ids, names, held = np.array(rows, dtype=object), np.array(runs), np.isin(runs, test_runs)
    if held.all() or not held.any():
        raise InputError(
            f"{len(set(names[held]))} of the {len(set(runs))} runs ({listing(dict.fromkeys(runs))})"
            f" are test runs ({listing(test_runs)}). Each subject needs runs of both kinds."
        )
    tested = {stories[run]: run for run in test_runs if run in stories}
    for run in dict.fromkeys(names[~held].tolist()):
        if stories[run] in tested:
            raise InputError(
                f"The training run {run!r} has the same words as the test run "
                f"{tested[stories[run]]!r}. Make them repeats of one run, with `{{repeat}}`."
            )
    train, test = tuple(ids[~held]), tuple(ids[held])
    inner = Division(plan, (), ())
    if plan.inner:
        nested = plan.model_copy(update={"count": max(plan.inner, 2), "inner": 0})
        inner = _cross_validate(nested, train, names[~held].tolist(), stories, step, span)
    groups = np.array([stories[run] for run in runs], dtype=object)
    if len(tested) < MIN_RUNS:
        groups[held] = blocks(len(test), plan.count)
    plan = plan.model_copy(update={"gap": inner.plan.gap})
    return Division(plan, [Fold(train, test, tuple(inner.folds))], groups.tolist())


def _cross_validate(
    plan: FoldPlan,
    rows: Sequence[str],
    runs: Sequence[str],
    stories: Mapping[str, str],
    step: float,
    span: float,
) -> Division:
    groups, notes = [stories[run] for run in runs], list[str]()
    first = {stories[run]: run for run in reversed(runs)}
    twins = [(first[stories[r]], r) for r in dict.fromkeys(runs) if first[stories[r]] != r]
    few = len(first) < MIN_RUNS
    if plan.method == "groups" and few:
        plan = plan.model_copy(update={"method": "contiguous"})
    if plan.method == "contiguous":
        if twins:
            raise InputError(
                f"The runs {twins[0][0]!r} and {twins[0][1]!r} have the same words, so a block of "
                "one would be tested after training on the other. Make them repeats of one run, "
                "with `{repeat}`."
            )
        plan, notes = _with_gap(plan, step, span)
    elif twins:
        pairs = listing(" and ".join(pair) for pair in twins)
        notes.append(f"Runs with the same words form one group: {pairs}.")
    if plan.method == "contiguous" or (plan.shuffled and few):
        groups = blocks(len(rows), plan.count)
    return Division(plan, plan.divide(rows, groups), groups, notes)


def _with_gap(plan: FoldPlan, step: float, span: float) -> tuple[FoldPlan, list[str]]:
    """The default gap leaves 10 s between the end of one response and the start of the next."""
    needed = math.ceil((GAP_SECONDS + span) / step - 1e-6)
    if plan.gap == GAP_ROWS < needed:
        note = f"The gap beside each test block is {needed} rows, to span {GAP_SECONDS + span:g} s."
        return plan.model_copy(update={"gap": needed}), [note]
    if plan.gap < (overlapping := math.ceil(span / step - 1e-6) - 1):
        raise InputError(
            f"Each epoch lasts {span:g} s, so it shares samples with about {overlapping} words on "
            f"each side, but `folds` has `gap: {plan.gap}`. Remove it, or raise it to {needed}."
        )
    return plan, []


def blocks(rows: int, count: int) -> list[str]:
    """Each row's block, cut as contiguous folds are."""
    parts = np.array_split(np.arange(rows), count)
    return [f"block {index + 1:0{len(str(count))}}" for index, p in enumerate(parts) for _ in p]
