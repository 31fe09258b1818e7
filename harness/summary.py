"""From scores per layer, fold and target to the rows that are reported, and the headline."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from harness.protocol import Aggregation
from harness.records import Outcome, ScoreRow, TargetDetail
from harness.scoring import BEST, TaskScores

ALL = "all"
_REDUCERS: dict[str, Any] = {
    "mean": np.mean,
    "median": np.median,
    "sum": np.sum,
    "mad": lambda each, axis: 1.4826 * np.median(np.abs(each - np.median(each, axis)), axis),
}


class _Stacked:
    """A task's scores as arrays, stacked once for all the targets that are reported."""

    def __init__(self, index: int, scores: TaskScores) -> None:
        self.index, self.scores, self.task = index, scores, scores.task
        self.values = {metric: scores.values(metric) for metric in scores.metrics}
        self.weights = {metric: scores.weights(metric) for metric in scores.metrics}
        self.inner = scores.inner()
        self.ids = np.asarray(self.task.targets.ids, dtype=str)


@dataclass(frozen=True)
class _Part:
    """The columns of one task that a reported target covers."""

    source: _Stacked
    columns: np.ndarray

    @property
    def subjects(self) -> np.ndarray:
        return self.source.task.targets.labels[self.columns, 0]


def summarize(tasks: Sequence[TaskScores]) -> Outcome:
    stacked = [_Stacked(index, scores) for index, scores in enumerate(tasks)]
    rows: list[ScoreRow] = []
    details: dict[str, TargetDetail] = {}
    for target, parts in _reported(stacked).items():
        first = parts[0].source
        layers, how = list(first.scores.layers), first.task.protocol.aggregation
        headline = first.scores.metrics[0]
        choices = _choose_layers(parts, headline, how)
        names = layers if layers == [BEST] else [*layers, BEST]
        for metric in first.scores.metrics:
            values = [
                _with_best(part.source.values[metric][:, :, part.columns], choice)[-len(names) :]
                for part, choice in zip(parts, choices, strict=True)
            ]
            ways = {metric: how}
            if how.error and metric == headline and len({s for p in parts for s in p.subjects}) > 1:
                spread = {"subjects": how.error, "folds": "first", "clip": False}
                ways[f"{metric}_{how.error}"] = how.model_copy(update=spread)
            for name, way in ways.items():
                score = _aggregate(parts, values, metric, way)
                normalized = _normalized(parts, values, metric, way) if metric == headline else None
                rows += [
                    ScoreRow(
                        target=target,
                        layer=layer,
                        metric=name,
                        score=score[i],
                        normalized=None if normalized is None else normalized[i],
                    )
                    for i, layer in enumerate(names)
                ]
            if metric == headline:
                by_fold = [
                    reduce_targets(v, p.subjects, how) for p, v in zip(parts, values, strict=True)
                ]
        details[target] = TargetDetail(
            metric=headline,
            folds=[(p.source.index, i) for p in parts for i in range(len(p.source.task.folds))],
            chosen=[layers[layer] for choice in choices for layer in choice],
            scores=dict(zip(names, np.hstack(by_fold).round(6).tolist(), strict=True)),
        )

    arrays = {
        f"task{source.index}/{name}": array
        for source in stacked
        for name, array in _arrays(source, details)
    }
    tables: dict[str, list[pd.DataFrame]] = defaultdict(list)
    for scores in tasks:
        for name, frames in scores.tables().items():
            tables[name] += frames
    return Outcome(
        status="ok",
        scores=rows,
        targets=details,
        notes=list(dict.fromkeys(_notes(tasks))),
        arrays=arrays,
        tables={name: pd.concat(frames, ignore_index=True) for name, frames in tables.items()},
    )


def _notes(tasks: Sequence[TaskScores]) -> Iterator[str]:
    for scores in tasks:
        prefix = f"{scores.task.name}: " if scores.task.name and len(tasks) > 1 else ""
        yield from (prefix + note for note in (*scores.task.notes, *scores.notes()))


def _reported(stacked: Sequence[_Stacked]) -> dict[str, list[_Part]]:
    """The targets of `scores.csv`: all, then named tasks, regions and subjects."""
    kinds: list[dict[str, list[_Part]]] = [defaultdict(list) for _ in range(4)]
    for source in stacked:
        task = source.task
        everything = _Part(source, np.arange(len(task.targets)))
        if task.protocol.aggregation.overall:
            kinds[0][ALL].append(everything)
            if task.name and len(stacked) > 1:
                kinds[1][task.name].append(everything)
        for kind, prefix, labels in zip(
            kinds[2:], ("", "subject:"), task.targets.labels.T[::-1], strict=True
        ):
            for label, columns in pd.Series(labels).groupby(labels, sort=False).indices.items():
                if label:
                    kind[f"{prefix}{label}"].append(_Part(source, columns))
    reported = {target: parts for kind in kinds for target, parts in kind.items()}
    if len(reported) < sum(map(len, kinds)):
        raise ValueError(f"A region shares its name with a task, a subject or {ALL!r}. Rename it.")
    if not reported:
        raise ValueError("There is nothing to report: the targets have no regions and no `all`.")
    return reported


def _choose_layers(parts: Sequence[_Part], metric: str, how: Aggregation) -> list[np.ndarray]:
    """For each part, the layer that the headline takes on each fold."""
    values = [part.source.values[metric][:, :, part.columns] for part in parts]
    choice = parts[0].source.task.protocol.layer_choice
    if choice == "test" or len(values[0]) == 1:
        best = _aggregate(parts, values, metric, how).argmax()
        return [np.full(v.shape[1], best) for v in values]
    chosen = []
    for part, outer in zip(parts, values, strict=True):
        if choice == "inner" and part.source.inner is not None:
            evidence = reduce_targets(part.source.inner[:, :, part.columns], part.subjects, how)
        elif outer.shape[1] > 1:  # Also the fallback for a metric that has no inner score.
            by_fold = reduce_targets(outer, part.subjects, how)
            evidence = by_fold.sum(axis=1, keepdims=True) - by_fold
        else:
            raise ValueError("One fold leaves no other to choose a layer on. Set `layer_choice`.")
        chosen.append(evidence.argmax(axis=0))
    return chosen


def _with_best(values: np.ndarray, choice: np.ndarray) -> np.ndarray:
    """Append the layer that takes each fold from its chosen layer."""
    return np.concatenate([values, values[choice, np.arange(len(choice))][None]])


def reduce_targets(values: np.ndarray, subjects: np.ndarray, how: Aggregation) -> np.ndarray:
    """Over the last axis: first each subject's targets, then the subjects."""
    within = _REDUCERS[how.targets]
    if how.subjects == "pooled":
        return within(values, axis=-1)
    each = [within(values[..., subjects == subject], axis=-1) for subject in np.unique(subjects)]
    return _REDUCERS[how.subjects](each, axis=0)


def _aggregate(
    parts: Sequence[_Part],
    values: Sequence[np.ndarray],
    metric: str,
    how: Aggregation,
    clip: bool = False,
) -> np.ndarray:
    """One score per layer, from each part's (layers, folds, columns)."""
    limits = (0, 1) if clip else (-np.inf, np.inf)
    if how.folds == "last" and parts[0].source.weights[metric] is None:
        each = [
            reduce_targets(v, p.subjects, how).mean(axis=1)
            for p, v in zip(parts, values, strict=True)
        ]
        return np.clip(each, *limits).mean(axis=0)
    means = []
    for part, scores in zip(parts, values, strict=True):
        weights = part.source.weights[metric]
        weights = np.ones(scores.shape[1:]) if weights is None else weights[:, part.columns]
        means.append((scores * weights).sum(axis=1) / weights.sum(axis=0))
    merged, subjects = np.hstack(means), np.concatenate([part.subjects for part in parts])
    if len(parts) > 1:  # A target that several tasks share counts once, with its mean.
        ids = np.concatenate([part.source.ids[part.columns] for part in parts])
        shared = pd.DataFrame(merged.T).groupby([subjects, ids]).mean()
        merged, subjects = shared.to_numpy().T, shared.index.get_level_values(0).to_numpy(str)
    return np.clip(reduce_targets(merged, subjects, how), *limits)


def _normalized(
    parts: Sequence[_Part], values: Sequence[np.ndarray], metric: str, how: Aggregation
) -> np.ndarray | None:
    scaled = []
    for part, scores in zip(parts, values, strict=True):
        ceiling = part.source.task.ceiling
        if ceiling is None:
            return None
        if isinstance(ceiling, np.ndarray):
            ceiling = ceiling[part.columns]
        elif len(part.columns) < len(part.source.ids):
            return None  # The ceiling of a whole task is not that of one region or subject.
        scaled.append(scores / ceiling)
    return _aggregate(parts, scaled, metric, how, how.clip)


def _arrays(
    source: _Stacked, details: Mapping[str, TargetDetail]
) -> Iterator[tuple[str, np.ndarray]]:
    """All that later comparisons need of a task; docs/results.md lists the names."""
    task, folds = source.task, source.scores.folds
    parcels, parcel_of = task.targets.parcels
    yield "layers", np.array(source.scores.layers)
    yield "targets", source.ids
    yield "parcels", parcels
    yield "target_parcels", parcel_of
    if task.targets.coordinates is not None:
        yield "coordinates", task.targets.coordinates
    for metric, values in source.values.items():
        yield f"scores/{metric}", values.astype(np.float32)
        if (weights := source.weights[metric]) is not None:
            yield f"weights/{metric}", (weights / weights.sum(axis=0)).astype(np.float32)

    tested = np.concatenate([split.test for split in task.splits])
    fold_of = np.concatenate([np.full(len(split.test), split.index) for split in task.splits])
    units = pd.MultiIndex.from_arrays([fold_of, np.asarray(task.groups, dtype=str)[tested]])
    unit_of, distinct = units.factorize(sort=True)
    sizes = np.bincount(unit_of)
    yield "group_folds", distinct.get_level_values(0).to_numpy(int)
    yield "groups", distinct.get_level_values(1).to_numpy(str)
    yield "group_sizes", sizes
    for metric in folds[0][0].rows:
        sums = np.zeros((len(folds), len(sizes), len(parcels)))
        for total, layer in zip(sums, folds, strict=True):
            np.add.at(total, unit_of, np.vstack([fold.rows[metric] for fold in layer]))
        yield f"group_scores/{metric}", (sums / sizes[:, None]).astype(np.float32)

    if folds[0][0].errors is not None:
        errors = np.array([np.vstack([f.errors for f in layer]) for layer in folds], np.float32)  # type: ignore[misc]
        at_best = np.empty(errors.shape[1:], np.float32)
        for index, (subject, region) in enumerate(parcels):
            detail = details.get(region) or details.get(ALL) or details[f"subject:{subject}"]
            chosen = np.array(
                [
                    list(source.scores.layers).index(layer)
                    for (owner, _), layer in zip(detail.folds, detail.chosen, strict=True)
                    if owner == source.index
                ]
            )
            at_best[:, index] = errors[chosen[fold_of], np.arange(len(tested)), index]
        yield "rows", np.asarray(task.rows, dtype=str)[tested]
        yield "row_folds", fold_of
        yield "row_errors", at_best
