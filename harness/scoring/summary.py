"""The rows that a cell reports: every target, layer and metric, with intervals."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from harness.contracts.partial import PARTIAL
from harness.contracts.predictions import MIN_PATTERN
from harness.contracts.variance import omega
from harness.data.group import GROUP_MEAN
from harness.data.targets import WHOLE
from harness.records.format import Outcome, ScoreRow, TargetDetail
from harness.records.group_scores import stacked_group_scores
from harness.records.statistics import interval
from harness.scoring.aggregation import (
    Part,
    Stacked,
    aggregate,
    choose_layers,
    form,
    normalized,
    reduce_targets,
    with_best,
)
from harness.scoring.layers import BEST, TaskScores
from harness.scoring.record_arrays import task_arrays

ALL = "all"
FEW_SUBJECTS = 3
_AT_ONCE = 128  # Reported targets. More would take more memory, and no less time.


class _Target(NamedTuple):
    """One reported target."""

    name: str
    parts: Sequence[Part]
    """Its columns in each task."""
    covers: Mapping[str, Any] = {}
    """The fields of its `TargetDetail` that say so."""


class _Batch:
    """Reported targets of one form, and the layers that their headlines take."""

    def __init__(self, targets: Sequence[_Target]) -> None:
        self.targets = targets
        self.parts = parts = [
            Part(each[0].source, np.vstack([part.columns for part in each]))
            for each in zip(*(target.parts for target in targets), strict=True)
        ]
        first = parts[0].source
        self.how, given = first.task.protocol.aggregation, first.scores.metrics
        self._of_patterns = [name.removesuffix(WHOLE) for name in given if name.endswith(WHOLE)]
        self.metrics = [name for name in given if not name.endswith(WHOLE)]
        if self._of_patterns and min(map(_smallest_pattern, parts)) < MIN_PATTERN:
            self.metrics = [name for name in self.metrics if name not in self._of_patterns]
        self._layers = list(first.scores.layers)
        self._names = self._layers if self._layers == [BEST] else [*self._layers, BEST]
        self._choices = choose_layers(parts, self.metrics[0], self.how)

    def _values(self, metric: str, parts: Sequence[Part] | None = None) -> list[np.ndarray]:
        """Each part's (layers, folds, reported targets, columns), with `best` as the last layer."""
        if metric in self._of_patterns and "region" not in self.targets[0].covers:
            metric += WHOLE
        choice = {p.source: c for p, c in zip(self.parts, self._choices, strict=True)}
        return [
            with_best(p.source.values[metric][:, :, p.columns], choice[p.source])[
                -len(self._names) :
            ]
            for p in parts or self.parts
        ]

    def details(self) -> Iterator[tuple[str, TargetDetail]]:
        pairs = zip(self.parts, self._values(self.metrics[0]), strict=True)
        by_fold = np.hstack([reduce_targets(v, p.subjects, self.how) for p, v in pairs]).round(6)
        folds = [(p.source.index, i) for p in self.parts for i in range(len(p.source.task.folds))]
        chosen, first = np.array(self._layers)[np.vstack(self._choices)], self.parts[0].source
        for index, target in enumerate(self.targets):
            detail = TargetDetail(
                metric=self.metrics[0],
                folds=folds,
                chosen=chosen[:, index].tolist(),
                scores=dict(zip(self._names, by_fold[..., index].tolist(), strict=True)),
                by_rows=self.how.by_rows,
                pooled=self.how.subjects == "pooled",
                lower_is_better=first.lower_is_better,
                proportion=first.scores.folds[0][0].proportion,
                **target.covers,
            )
            yield target.name, detail

    def rows(
        self, details: Mapping[str, TargetDetail], arrays: Mapping[str, np.ndarray]
    ) -> Iterator[ScoreRow]:
        parts, how = self.parts, self.how
        own = [details[target.name] for target in self.targets]
        sets = {part.source.index: part.sets for part in parts}
        subjects = np.unique(np.concatenate([part.subjects for part in parts]))
        partial = self.metrics[0] == PARTIAL
        bounded, found = "r" if partial else self.metrics[0], {}  # What a ceiling is that of.
        for metric in self.metrics:
            values, headline = self._values(metric), metric == self.metrics[0]
            score = aggregate(parts, values, metric, how)
            scaled = normalized(parts, values, metric, how) if metric == bounded else None
            by_group = stacked_group_scores(arrays, own, metric, sets)
            found[metric] = [
                *self._rows(metric, score, scaled, by_group and interval(score, by_group))
            ]
            yield from found[metric]
            if headline and how.error and len(subjects) > 1:
                way = how.model_copy(
                    update={"subjects": how.error, "folds": "first", "clip": False}
                )
                spread = (f(parts, values, metric, way) for f in (aggregate, normalized))
                yield from self._rows(f"{metric}_{how.error}", *spread)
        if "r2_joint" in self.metrics:
            rows = self._rows("omega", np.mean([self._omega(s) for s in subjects], axis=0))
            # A share of R² means nothing unless there is some. `blocked` has released every row.
            pairs = zip(rows, found["r2"], strict=True)
            yield from (row for row, r2 in pairs if not partial or (r2.ci_low or 0) > 0)

    def _omega(self, subject: str) -> np.ndarray:
        parts = [Part(p.source, p.columns[:, p.subjects == subject]) for p in self.parts]
        parts = [part for part in parts if part.columns.size]
        metrics = ("r2", "r2_controls", "r2_joint")
        return omega(*(aggregate(parts, self._values(m, parts), m, self.how) for m in metrics))

    def _rows(
        self, metric: str, score: Any, scaled: np.ndarray | None = None, ends: Any = None
    ) -> Iterator[ScoreRow]:
        """From arrays of layers by reported targets."""
        numbers = np.full((4, *score.shape), None)
        numbers[0], numbers[1] = score, scaled
        if ends is not None:
            known = np.isfinite(ends[0])
            numbers[2:, known] = np.array(ends)[:, known]
        for target, own in zip(self.targets, numbers.T.tolist(), strict=True):
            for layer, (value, share, low, high) in zip(self._names, own, strict=True):
                yield ScoreRow(
                    target=target.name,
                    layer=layer,
                    metric=metric,
                    score=value,
                    normalized=share,
                    ci_low=low,
                    ci_high=high,
                )


def _batches(targets: Sequence[_Target]) -> Iterator[_Batch]:
    alike: dict[Hashable, list[_Target]] = defaultdict(list)
    for target in targets:
        alike[tuple(target.covers), form(target.parts)].append(target)
    for own in alike.values():
        yield from (_Batch(own[at : at + _AT_ONCE]) for at in range(0, len(own), _AT_ONCE))


def _smallest_pattern(part: Part) -> int:
    return int(np.unique_counts(part.subjects)[1].min())


def summarize(tasks: Sequence[TaskScores]) -> Outcome:
    stacked = [Stacked(index, scores) for index, scores in enumerate(tasks)]
    means = [Stacked(index, own) for index, scores in enumerate(tasks) if (own := scores.group)]
    targets = _reported(stacked, means)
    batches, place = [*_batches(targets)], {target.name: i for i, target in enumerate(targets)}
    details = dict(pair for batch in batches for pair in batch.details())
    arrays = {
        f"{kind}{source.index}/{name}": array
        for kind, sources in (("task", stacked), ("mean", means))
        for source in sources
        for name, array in task_arrays(source, details)
    }
    tables: dict[str, list[pd.DataFrame]] = defaultdict(list)
    for scores in tasks:
        for name, frames in scores.tables().items():
            tables[name] += frames
    rows = (row for batch in batches for row in batch.rows(details, arrays))
    return Outcome(
        status="ok",
        scores=sorted(rows, key=lambda row: place[row.target]),
        targets={name: details[name] for name in place},
        notes=list(dict.fromkeys(_notes(tasks))),
        arrays=arrays,
        tables={name: pd.concat(frames, ignore_index=True) for name, frames in tables.items()},
    )


def _notes(tasks: Sequence[TaskScores]) -> Iterator[str]:
    for scores in tasks:
        prefix = f"{scores.task.name}: " if scores.task.name and len(tasks) > 1 else ""
        yield from (prefix + note for note in (*scores.task.notes, *scores.notes()))
    subjects = {subject for scores in tasks for subject in scores.task.targets.labels[:, 0]}
    headline = tasks[0].metrics[0]
    if 1 < len(subjects) <= FEW_SUBJECTS and headline in tasks[0].folds[0][0].rows.keys() - {
        PARTIAL
    }:
        yield (
            f"{len(subjects)} subjects say little of how people differ. If they differ much, an "
            "interval covers the population's score less often than 95% of the time."
        )
    yield from filter(None, [tasks[0].task.protocol.note])


def _reported(stacked: Sequence[Stacked], means: Sequence[Stacked]) -> list[_Target]:
    """The targets of `scores.csv`: all, then named tasks, regions, subjects and their mean."""
    overall, named, regions, subjects = (defaultdict[str, list[Part]](list) for _ in range(4))
    timing: dict[str, dict[str, float]] = defaultdict(dict)
    for source in stacked:
        task = source.task
        everything = Part(source, np.arange(len(task.targets))[None])
        if task.protocol.aggregation.overall:
            overall[ALL].append(everything)
            if task.reported_alone(len(stacked)):
                named[task.name].append(everything)
        of_subject, of_region = map(_columns_by_label, task.targets.labels.T)
        if "time" in task.targets.named and "latency" in task.targets.layout:
            # Each time bin is reported over all sensors, and then within each region.
            bins = _columns_by_label(np.asarray(task.targets.named["time"]))
            of_region = bins | of_region | bins
            for label, columns in of_region.items():
                timing[label]["latency"] = float(task.targets.layout["latency"][columns[0]])
        for found, labelled in ((subjects, of_subject), (regions, of_region)):
            for label, columns in labelled.items():
                found[label].append(Part(source, columns[None]))
    targets = [
        *(_Target(name, parts) for name, parts in (*overall.items(), *named.items())),
        *(_Target(k, parts, {"region": k, **timing[k]}) for k, parts in regions.items()),
        *(_Target(f"subject:{k}", parts, {"subject": k}) for k, parts in subjects.items()),
    ]
    if means:
        parts = [Part(source, np.arange(len(source.ids))[None]) for source in means]
        targets.append(_Target(GROUP_MEAN, parts, {"group_mean": True}))
    if len({target.name for target in targets}) < len(targets):
        raise ValueError(f"A region shares its name with a task, a subject or {ALL!r}. Rename it.")
    if not targets:
        raise ValueError("There is nothing to report: the targets have no regions and no `all`.")
    return targets


def _columns_by_label(labels: np.ndarray) -> dict[str, np.ndarray]:
    found = pd.Series(labels).groupby(labels, sort=False).indices
    return {str(label): np.asarray(columns) for label, columns in found.items() if label}
