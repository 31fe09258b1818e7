"""A benchmark's finding, in a few plain sentences however many models there are."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from harness.analysis.leaderboard import best_first
from harness.analysis.results import Results
from harness.analysis.verdicts import Verdicts, chosen_on_test, too_few_groups
from harness.report.pages.methods.wording import counted, joined
from harness.report.pages.sections import held_out_groups, in_prose

MOST_NAMED = 8
_UNCONTROLLED = "This test has no controls, so a feature as trivial as length might pass it too."
BASELINE_NAMES = {"controls": "the controls", "chance": "chance", "leak check": "the leak check"}


def finding(results: Results, benchmark: str, board: pd.DataFrame, found: Verdicts) -> list[str]:
    """`board` is the benchmark's part of the leaderboard. No sentence says that models are equal,
    or that there is no effect, since no test here can show that."""
    lacking = board[board["status"].isin(["failed", "missing"])]["model"].unique()
    board = board[board["model"].isin(found.models) & (board["status"] == "ok")]
    if board.empty:
        leaked = f"There is none, since the scores of {named(found.leaked)} are not held out."
        return [leaked if found.leaked else "No model has a score here."]
    rankings = {str(t): list(rows.itertuples()) for t, rows in board.groupby("target", sort=False)}
    order, domain = best_first(board), results.domain(benchmark)
    uncontrolled = found.baseline == "chance" and domain in (
        "brain",
        "behaviour",
    )
    return [
        *_leaked(found),
        *_cautions(results, benchmark),
        *(_against_baseline(found, order) if found.above or domain != "text" else ()),
        *[_UNCONTROLLED] * (uncontrolled and any(found.above.values())),
        *_against_twins(found, order, rankings),
        *_leaders(results, benchmark, rankings),
        *[f"There is no complete result for {named(lacking, 5)}."] * bool(len(lacking)),
        *_flagged(results, benchmark, order),
    ] or [f"{order[0]} is the only model with a score, so there is nothing to compare it with."]


def named(names: Iterable[str], most: int = MOST_NAMED) -> str:
    every = list(names)
    if len(every) <= most:
        return joined(every)
    return joined([*every[: most - 3], f"{len(every) - most + 3:,} more"])


def _cautions(results: Results, benchmark: str) -> Iterator[str]:
    info = results.info(benchmark)
    assert info is not None
    if any(task.shuffled for task in info.tasks):
        yield "The folds are shuffled, so neighbouring rows leak and every score may be too high."
    if chosen_on_test(results, benchmark):
        yield "Layers were chosen on the test scores, which favours a model with many layers."


def _against_baseline(found: Verdicts, order: Sequence[str]) -> Iterator[str]:
    if not found.above:
        yield "No score was tested against controls or chance."
        return
    tested = Counter(model for model, _ in found.above)
    wins = Counter(model for (model, _), holds in found.above.items() if holds)
    what = BASELINE_NAMES[found.baseline] + f" in {in_prose(found.metric)}" * bool(found.metric)
    models, targets = [model for model in order if tested[model]], max(tested.values())
    always = [model for model in models if wins[model] == targets]
    partly = [model for model in models if 0 < wins[model] < targets]
    everywhere = _on_all(targets)
    if not wins:
        who = f"{models[0]} does not clearly beat" if len(models) == 1 else "No model clearly beats"
        yield f"{who} {what}{' on any target' * (targets > 1)}."
        return
    if always:
        yield _who(always, len(models), f"{what}{everywhere}")
    if partly:
        yield _who(partly, len(models), f"{what} on some of the {targets} targets")
    if rest := [model for model in models if not wins[model]]:
        either = " or ".join(filter(None, [", ".join(rest[:-1]), rest[-1]]))
        others = either if len(rest) < 4 else f"the other {len(rest)}"
        yield f"That is not shown for {others}."


def _on_all(targets: int) -> str:
    return {1: "", 2: " on both targets"}.get(targets, f" on all {targets} targets")


def _who(winners: Sequence[str], count: int, what: str) -> str:
    if len(winners) == 1:
        return f"{winners[0]} clearly beats {what}."
    if len(winners) == count:
        return f"{'Both' if count == 2 else f'All {count}'} models clearly beat {what}."
    return f"{len(winners)} of the {count} models clearly beat {what}: {named(winners)}."


def _against_twins(
    found: Verdicts, order: Sequence[str], rankings: Mapping[str, Sequence[Any]]
) -> Iterator[str]:
    twins, place = Counter(a for a, _ in found.twins), {m: n for n, m in enumerate(order)}
    ties = {(row.model, t): row.tied_with for t, rows in rankings.items() for row in rows}
    some = f" on some of the {len(rankings)} targets" * (len(rankings) > 1)
    kinds: dict[str, list[str]] = defaultdict(list)
    for a, b in sorted(found.twins, key=lambda pair: place[pair[0]]):
        sides = {t: found.gains[a, b, t] for t in rankings if (a, b, t) in found.gains}
        wins = [*sides.values()].count(1)
        holds = {
            "always": wins == len(rankings),
            "partly": 0 < wins < len(rankings),
            "worse": -1 in sides.values(),
            "unclear": bool(sides) and not any(sides.values()),
            "tied": any(side and _among(b, ties[a, t]) for t, side in sides.items()),
            "apart": any(not (side or _among(b, ties[a, t])) for t, side in sides.items()),
        }
        for kind in (kind for kind, true in holds.items() if true):
            kinds[kind].append(a if twins[a] == 1 else f"{a} (against {b})")
    everywhere = _on_all(len(rankings))
    endings = {
        "always": ("clearly beats its", "clearly beat their", everywhere),
        "partly": ("clearly beats its", "clearly beat their", some),
        "worse": ("is clearly worse than its", "are clearly worse than their", some),
        "unclear": ("cannot be told from its", "cannot be told from their", ""),
    }
    for kind, (one, several, where) in endings.items():
        if names := kinds[kind]:
            verb = f"{one} untrained twin" if len(names) == 1 else f"{several} untrained twins"
            yield f"{named(names)} {verb}{where}."
    for kind, verb in (("tied", "ties {} with"), ("apart", "does set {} apart from")):
        if (names := kinds[kind]) and not some:
            twin = "its twin" if len(names) == 1 else "their twins"
            yield (
                "The ranking, which corrects for all pairs of models and not just for the twins, "
                f"{verb.format(named(names))} {twin}."
            )


def _among(model: str, tied_with: str) -> bool:
    return f"; {model}; " in f"; {tied_with}; "


def _leaders(
    results: Results, benchmark: str, rankings: Mapping[str, Sequence[Any]]
) -> Iterator[str]:
    target, (first, *others) = next(iter(rankings.items()))
    if not others:
        return
    groups, ties = held_out_groups(results, benchmark), dict[str, list[str]]()
    for name, (best, *rest) in rankings.items():
        ties[name] = [row.model for row in rest if _among(row.model, best.tied_with)]
    if groups is None:
        yield "These scores have no intervals, so the ranks give their order and are no test."
    elif too_few_groups(groups):
        yield f"With only {counted(groups, 'held-out group')}, no test can tell the models apart."
    elif len(rankings) > 1:
        clear: dict[str, list[str]] = defaultdict(list)
        for name in (name for name, tied in ties.items() if not tied):
            clear[rankings[name][0].model].append(name)
        for model in sorted(clear, key=lambda model: -len(clear[model]))[:3]:
            yield f"{model} is clearly ahead of every other model on {named(clear[model])}."
        if shared := [name for name, tied in ties.items() if tied]:
            yield f"On {named(shared)}, the best model cannot be told from at least one other."
    elif not (tied := ties[target]):
        whom = others[0].model if len(others) == 1 else "every other model"
        yield f"{first.model} has the best score, and is clearly ahead of {whom}."
    else:
        whom = f"any of the other {len(tied)}" if len(tied) == len(others) > 2 else named(tied)
        yield f"{first.model} has the best score, but the ranking cannot tell it from {whom}."


def _leaked(found: Verdicts) -> Iterator[str]:
    if found.leaked:
        yield (
            f"This finding leaves out {named(found.leaked)}, whose scores are not held out because "
            "of earlier tuning on responses to these stimuli."
        )


def _flagged(results: Results, benchmark: str, models: Sequence[str]) -> Iterator[str]:
    flagged: dict[str, list[str]] = defaultdict(list)
    for model in models:
        for flag in results.findings(benchmark, model):
            flagged[flag].append(model)
    each = [
        f"“{flag}”" + f" ({named(own, 5)})" * (len(own) < len(models))
        for flag, own in flagged.items()
    ]
    if each:
        yield f"Before you rely on this, read the note{'s' * (len(each) > 1)} on {joined(each)}."
