"""The rows that a cell reports: every target, layer and metric, with intervals."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from harness.contracts.partial import PARTIAL
from harness.contracts.predictions import MIN_PATTERN
from harness.contracts.variance import omega
from harness.data.group import GROUP_MEAN
from harness.data.targets import WHOLE
from harness.records.format import Outcome, ScoreRow, TargetDetail
from harness.records.group_scores import group_scores
from harness.records.statistics import interval
from harness.scoring.aggregation import (
    Part,
    Stacked,
    aggregate,
    choose_layers,
    normalized,
    reduce_targets,
    with_best,
)
from harness.scoring.layers import BEST, TaskScores
from harness.scoring.record_arrays import task_arrays

ALL = "all"
FEW_SUBJECTS = 3


class _Target:
    """One reported target: its columns in each task, and the layers that its headline takes."""

    def __init__(self, name: str, parts: Sequence[Part], **covers: Any) -> None:
        self.name, self.parts, self._covers = name, parts, covers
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
        """Each part's (layers, folds, columns), with `best` as the last layer."""
        if metric in self._of_patterns and "region" not in self._covers:
            metric += WHOLE
        choice = {p.source: c for p, c in zip(self.parts, self._choices, strict=True)}
        return [
            with_best(p.source.values[metric][:, :, p.columns], choice[p.source])[
                -len(self._names) :
            ]
            for p in parts or self.parts
        ]

    def detail(self) -> TargetDetail:
        pairs = zip(self.parts, self._values(self.metrics[0]), strict=True)
        by_fold = np.hstack([reduce_targets(v, p.subjects, self.how) for p, v in pairs])
        return TargetDetail(
            metric=self.metrics[0],
            folds=[
                (p.source.index, i) for p in self.parts for i in range(len(p.source.task.folds))
            ],
            chosen=[self._layers[layer] for choice in self._choices for layer in choice],
            scores=dict(zip(self._names, by_fold.round(6).tolist(), strict=True)),
            subject=self._covers.get("subject"),
            region=self._covers.get("region"),
            group_mean=self._covers.get("group_mean", False),
            by_rows=self.how.by_rows,
            pooled=self.how.subjects == "pooled",
            lower_is_better=self.parts[0].source.lower_is_better,
            proportion=self.parts[0].source.scores.folds[0][0].proportion,
        )

    def rows(self, detail: TargetDetail, arrays: Mapping[str, np.ndarray]) -> Iterator[ScoreRow]:
        parts, how = self.parts, self.how
        subjects = np.unique(np.concatenate([part.subjects for part in parts]))
        partial = self.metrics[0] == PARTIAL
        bounded, found = "r" if partial else self.metrics[0], {}  # What a ceiling is that of.
        for metric in self.metrics:
            values, headline = self._values(metric), metric == self.metrics[0]
            score = aggregate(parts, values, metric, how)
            scaled = normalized(parts, values, metric, how) if metric == bounded else None
            by_group = group_scores(arrays, detail, metric)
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
        parts = [Part(p.source, p.columns[p.subjects == subject]) for p in self.parts]
        parts = [part for part in parts if len(part.columns)]
        metrics = ("r2", "r2_controls", "r2_joint")
        return omega(*(aggregate(parts, self._values(m, parts), m, self.how) for m in metrics))

    def _rows(
        self, metric: str, score: Any, scaled: np.ndarray | None = None, ends: Any = None
    ) -> Iterator[ScoreRow]:
        for i, layer in enumerate(self._names):
            known = ends is not None and np.isfinite(ends[0][i])
            yield ScoreRow(
                target=self.name,
                layer=layer,
                metric=metric,
                score=score[i],
                normalized=None if scaled is None else scaled[i],
                ci_low=ends[0][i] if known else None,
                ci_high=ends[1][i] if known else None,
            )


def _smallest_pattern(part: Part) -> int:
    return int(np.unique_counts(part.subjects)[1].min())


def summarize(tasks: Sequence[TaskScores]) -> Outcome:
    stacked = [Stacked(index, scores) for index, scores in enumerate(tasks)]
    means = [Stacked(index, own) for index, scores in enumerate(tasks) if (own := scores.group)]
    targets = _reported(stacked, means)
    details = {target.name: target.detail() for target in targets}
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
    return Outcome(
        status="ok",
        scores=[row for target in targets for row in target.rows(details[target.name], arrays)],
        targets=details,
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
    for source in stacked:
        task = source.task
        everything = Part(source, np.arange(len(task.targets)))
        if task.protocol.aggregation.overall:
            overall[ALL].append(everything)
            if task.reported_alone(len(stacked)):
                named[task.name].append(everything)
        for found, labels in zip((subjects, regions), task.targets.labels.T, strict=True):
            for label, columns in pd.Series(labels).groupby(labels, sort=False).indices.items():
                if label:
                    found[str(label)].append(Part(source, columns))
    targets = [
        *(_Target(name, parts) for name, parts in (*overall.items(), *named.items())),
        *(_Target(name, parts, region=name) for name, parts in regions.items()),
        *(_Target(f"subject:{name}", parts, subject=name) for name, parts in subjects.items()),
    ]
    if means:
        parts = [Part(source, np.arange(len(source.ids))) for source in means]
        targets.append(_Target(GROUP_MEAN, parts, group_mean=True))
    if len({target.name for target in targets}) < len(targets):
        raise ValueError(f"A region shares its name with a task, a subject or {ALL!r}. Rename it.")
    if not targets:
        raise ValueError("There is nothing to report: the targets have no regions and no `all`.")
    return targets
