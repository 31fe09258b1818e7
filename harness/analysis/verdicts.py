"""Which models beat the baseline, and which their untrained twins, by tests that keep to a false
discovery rate."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from harness.analysis.cells import CellResult, Cells
from harness.analysis.comparison import Estimate, estimate
from harness.analysis.gain import training_pairs
from harness.analysis.ties import DRAWS
from harness.records.statistics import (
    LEVEL,
    ROUNDING,
    benjamini_hochberg,
    interval_p,
    permutation_p,
)

NOT_HELD_OUT = "not held out"
_ADDED = ("partial_r", "delta_loglik", "unique_r2")  # The controls alone score 0.
_CENTRED = ("r", "partial_r", "rsa", "cka")  # Unrelated data score 0.
K = TypeVar("K", bound=Hashable)


@dataclass(frozen=True)
class Verdicts:
    """What the tests show on one benchmark. What could not be tested has no entry."""

    models: Sequence[str]
    """Those with a complete result that is held out."""
    leaked: Sequence[str]
    """Those that were tuned on the test data, of which nothing is claimed."""
    baseline: str
    """`controls`, `chance` or `leak check`; empty if there is none to test against."""
    metric: str
    """The score that was set against the baseline, where it is not the headline."""
    above: Mapping[tuple[str, str], bool]
    """By model and target, whether it clearly beats the baseline."""
    twins: Sequence[tuple[str, str]]
    """Each trained model with each of its untrained twins."""
    gains: Mapping[tuple[str, str, str], int]
    """By pair of twins and target: 1 if the trained one is clearly better, -1 if clearly worse,
    and otherwise 0."""


def verdicts(results: Cells, benchmark: str) -> Verdicts:
    """The tests against the baseline are corrected together, and so are those of the twins."""
    complete, headline = results.complete(benchmark), results.headline(benchmark)
    leaked = [model for model in complete if NOT_HELD_OUT in results.findings(benchmark, model)]
    seeds = {m: results.select(model=m, benchmark=benchmark) for m in complete if m not in leaked}
    twins = [pair for pair in training_pairs(results, benchmark) if set(pair) <= seeds.keys()]
    checks = [cell for cell in results.references if cell.benchmark == benchmark]
    sign = -1 if results.lower_is_better(benchmark) else 1
    margins: dict[tuple[str, str], Estimate] = {}
    gains: dict[tuple[str, str, str], Estimate] = {}
    baseline, other = "", ""
    flattered = chosen_on_test(results, benchmark)
    for target, metric in headline.items() if seeds else ():
        own = {model: estimate(cells, target, "best", metric) for model, cells in seeds.items()}
        for pair in twins:
            if (a := own[pair[0]]) and (b := own[pair[1]]):
                gains[*pair, target] = a - b
        first = next(iter(seeds.values()))[0]
        if not flattered and (found := _baseline(first, checks, target, metric)):
            baseline, tested, level = found
            other = tested if tested != metric else other
            for model, cells in seeds.items():
                score = own[model] if tested == metric else estimate(cells, target, "best", tested)
                if score and score.by_group:
                    margins[model, target] = _less(score, level)
    p = {key: _p_above(margin, sign) for key, margin in margins.items()}
    clear = _discoveries({key: _p_apart(gain) for key, gain in gains.items()})
    sides = {key: sign * _side(gains[key]) * holds for key, holds in clear.items()}
    return Verdicts([*seeds], leaked, baseline, other, _discoveries(p), twins, sides)


def chosen_on_test(results: Cells, benchmark: str) -> bool:
    """Whether a headline is the best of several layers' test scores, which lifts even noise."""
    records = (cell.record for cell in results.select(benchmark=benchmark) if cell.status == "ok")
    return any(
        record.benchmark.tasks[0].protocol["layer_choice"] == "test"
        and len(next(iter(record.targets.values())).scores) > 2  # One of them is `best`.
        for record in records
    )


def _baseline(
    cell: CellResult, checks: Sequence[CellResult], target: str, metric: str
) -> tuple[str, str, Estimate | float] | None:
    """What a score must beat, the metric that shows it, and the baseline's score in that metric."""
    info = cell.record.benchmark
    if info.tasks[0].protocol["metric"]["options"].get("absolute"):
        return None  # Without its sign, even noise lies above 0.
    if any(task.shuffled for task in info.tasks):
        leak = estimate(checks, target, "best", metric)
        return ("leak check", metric, leak) if leak and leak.by_group else None
    if any(info.controls.values()):
        for name in (name for name in (metric, *_ADDED) if name in _ADDED):
            if cell.row(target, "best", name):
                return "controls", name, 0.0
    if chance := cell.row(target, "best", f"{metric}_chance"):
        # Chance can be an estimate too, which compact records do not keep by group.
        return "chance", metric, chance.score if chance.ci_high is None else chance.ci_high
    return ("chance", metric, 0.0) if metric in _CENTRED + _ADDED else None


def _less(score: Estimate, level: Estimate | float) -> Estimate:
    if isinstance(level, Estimate):
        return score - level
    assert score.by_group is not None
    if score.by_group.proportion and score.interval[0] <= level:
        # A few rows that are all right have no spread, so a t-test would be sure of them.
        level = score.score
    values = score.by_group.values - level
    return Estimate(score.score - level, replace(score.by_group, values=values, proportion=False))


def _side(difference: Estimate) -> int:
    """The tests are of means. Where the score is a median, the two must agree in sign."""
    assert difference.by_group is not None
    mean = (difference.by_group.values * difference.by_group.weights).sum()
    return int(np.sign(mean)) if abs(mean) > ROUNDING and mean * difference.score > 0 else 0


def _p_above(margin: Estimate, sign: int) -> float:
    """That of the two-sided t-test behind the interval, but 1 for a score on the wrong side."""
    if margin.by_group is None or margin.by_group.weights.size < 2:
        return np.nan
    return float(interval_p(margin.by_group)) if _side(margin) == sign else 1.0


def _p_apart(difference: Estimate) -> float:
    """As for ranks, both the permutation test and the t-test must show the difference."""
    scores = difference.by_group
    if scores is None or too_few_groups(scores.weights.shape[1]):
        return np.nan
    if not _side(difference):
        return 1.0
    p = float(interval_p(scores))
    return p if p > LEVEL else max(p, float(permutation_p(scores, draws=DRAWS)))


def too_few_groups(groups: int) -> bool:
    """Whether no permutation test over so many held-out groups can reach the level."""
    return bool(2 ** (1 - groups) > LEVEL)


def _discoveries(p: Mapping[K, float]) -> dict[K, bool]:
    tested = {key: value for key, value in p.items() if not np.isnan(value)}
    if not tested:
        return {}
    q = benjamini_hochberg(np.array([*tested.values()]))
    return {key: bool(value <= LEVEL) for key, value in zip(tested, q, strict=True)}
