"""What a figure shows: which models and targets, and their scores with intervals."""

from collections.abc import Collection, Iterable, Sized

import pandas as pd

from harness.analysis.leaderboard import BASELINES, best_first
from harness.analysis.results import Results
from harness.base.errors import InputError, suggest

MAX_COLOURED = 12  # Models that a reader can tell apart by a legend.
MAX_NAMED = 70  # Models or targets whose names fit along an axis.
_GAINS = ("partial_r", "delta_loglik")  # The controls alone score 0.


def known(kind: str, name: str, names: Collection[str]) -> str:
    if name not in names:
        raise InputError(f"There is no {kind} {name!r} to draw. {suggest(name, names)}")
    return name


def models_of(results: Results, benchmark: str, asked: Iterable[str] | None = None) -> list[str]:
    """The models that were asked for, checked, or else all with a result for every seed."""
    if not (complete := results.complete(known("benchmark", benchmark, results.benchmarks))):
        raise InputError(f"No model has a complete result on {benchmark}. Run its suite.")
    models = [asked] if isinstance(asked, str) else list(asked or complete)
    for model in set(models).difference(complete):
        known("model", model, results.models)
        cells = results.select(model=model, benchmark=benchmark)
        status = next((cell.status for cell in cells if cell.status != "ok"), "missing")
        raise InputError(
            f"{model} has no score on {benchmark} ({status.replace('_', ' ')}). Leave it out."
        )
    return models


def target_of(results: Results, benchmark: str, asked: str | None) -> str:
    """The target that was asked for, checked, or else the first that the benchmark ranks on."""
    if asked is None:
        return next(iter(results.headline(benchmark)))
    return known("target", asked, results.targets(benchmark))


def ranked(results: Results, benchmark: str) -> list[str]:
    """The complete models, best first. With several headline targets, by their mean place."""
    return best_first(results.leaderboard[results.leaderboard["benchmark"] == benchmark])


def leading(
    results: Results, benchmark: str, most: int = MAX_COLOURED, among: Iterable[str] | None = None
) -> list[str]:
    """Up to `most` models, in the suite's order: the best, each with its twins."""
    models = results.complete(benchmark) if among is None else list(among)
    if len(models) <= most:
        return models
    families: dict[str, list[str]] = {}
    for model in filter(set(models).__contains__, ranked(results, benchmark)):
        families.setdefault(results.twins.get(model, model), []).append(model)
    kept = [model for family in families.values() for model in family][:most]
    return [model for model in models if model in kept]


def left_out(shown: Sized, everything: Sized, what: str = "models") -> str:
    """A caption's sentence, if there were too many to draw."""
    if len(shown) >= len(everything):
        return ""
    which = "the best" if "models" in what else "the first"
    which += ", with any twins" * what.startswith("models")
    return f" It shows {len(shown)} of the {len(everything):,} {what}: {which}."


def baseline(results: Results, benchmark: str, target: str) -> tuple[str, float] | None:
    """The name and score of what a target's scores are read against."""
    cell = next(cell for cell in results.select(benchmark=benchmark) if cell.status == "ok")
    metric = cell.record.targets[target].metric
    if metric in _GAINS:
        return "controls alone" if any(cell.record.benchmark.controls.values()) else "chance", 0.0
    rows = ((name, cell.row(target, "best", metric + end)) for end, name in BASELINES.items())
    return next(((name.lower(), row.score) for name, row in rows if row), None)


def predictor(results: Results, benchmark: str) -> str | None:
    """Under `regression`, the output that is scored beside the layers, on no curve of them."""
    info = results.info(benchmark)
    return info.tasks[0].protocol.get("predictor") if info else None


def layers_of(results: Results, benchmark: str, model: str) -> list[str]:
    record = results.select(model=model, benchmark=benchmark)[0].record
    others = "best", record.benchmark.tasks[0].protocol.get("predictor")
    return [layer for layer in next(iter(record.targets.values())).scores if layer not in others]


def layered(results: Results, benchmark: str) -> list[str]:
    """The complete models that were scored at several layers."""
    return [m for m in results.complete(benchmark) if len(layers_of(results, benchmark, m)) > 1]


def regions_of(results: Results, benchmark: str) -> list[str]:
    """The regions, measures or classes. Time bins have a figure of their own."""
    targets = results.targets(benchmark).items()
    return [name for name, detail in targets if detail.region and detail.latency is None]


def subjects_of(results: Results, benchmark: str) -> list[str]:
    return [name for name, detail in results.targets(benchmark).items() if detail.subject]


def target_kind(results: Results, benchmark: str, targets: Iterable[str]) -> str:
    """What to call an axis of these targets. The first release's records do not say."""
    details, info = [results.targets(benchmark)[name] for name in targets], results.info(benchmark)
    if all(detail.subject for detail in details):
        return "Subject"
    if not (info and all(detail.region for detail in details)):
        return "Target"
    kinds = dict.fromkeys(kind for task in info.tasks for kind in task.labels)
    if len(kinds) > 1 and all(detail.latency is None for detail in details):
        binned = any(each.latency is not None for each in results.targets(benchmark).values())
        kinds = {kind: None for kind in kinds if not (binned and kind == "time")}
    return " and ".join(kinds).capitalize() or "Target"


def complete_scores(results: Results, benchmark: str) -> pd.DataFrame:
    """The scores of the models that have a result for every seed."""
    scores, models = results.scores, results.complete(benchmark)
    return scores[(scores["benchmark"] == benchmark) & scores["model"].isin(models)]
