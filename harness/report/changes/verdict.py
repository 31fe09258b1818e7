"""Says which model of a comparison did better, and where."""

from collections.abc import Iterator

import pandas as pd

from harness.analysis.changes.tables import Changes
from harness.analysis.verdicts import NOT_HELD_OUT, too_few_groups
from harness.records.statistics import LEVEL
from harness.report.pages.finding import named
from harness.report.pages.methods.wording import counted
from harness.report.pages.sections import digits_of, held_out_groups, in_prose, number


def verdict(changes: Changes) -> str:
    results, pair = changes.results, changes.pair
    leaked = [
        f"The scores of {model} are not held out, so this comparison favours it unfairly."
        for model in (pair.a, pair.b)
        if NOT_HELD_OUT in results.findings(changes.benchmark, model)
    ]
    return " ".join([*leaked, *_overall(changes), *_where(changes)])


def _overall(changes: Changes) -> Iterator[str]:
    pair, metric = changes.pair, changes.metric
    seeds = changes.results.select(model=pair.a, benchmark=changes.benchmark)
    if seeds[0].row("all", pair.layer, metric) is None:
        return
    [row] = changes.results.compare(
        *(pair.a, pair.b),
        benchmark=changes.benchmark,
        layer=pair.layer,
        layer_b=pair.layer_b,
        metric=metric,
    ).itertuples()
    start = "Over the whole benchmark" + ", with all its participants" * bool(pair.subjects)
    value = number(row.difference, row.ci_low, row.ci_high, digits_of(metric))
    size = f"In {in_prose(metric)}, {pair.a} minus {pair.b} is {value}"
    if pd.isna(row.p):
        yield f"{start}, the two cannot be tested in this score. {size}."
        return
    p = "p < 0.001" if row.p < 0.001 else f"p = {row.p:.3f}"
    if row.p <= LEVEL and (row.ci_low > 0 or row.ci_high < 0):
        winner, loser = (pair.a, pair.b) if row.difference > 0 else (pair.b, pair.a)
        yield f"{start}, {winner} clearly beats {loser}. {size} ({p})."
    elif row.p <= LEVEL:
        yield (
            f"{start}, neither model is clearly better. {size}: the test over stimuli finds a "
            f"difference ({p}), but the interval includes 0."
        )
    else:
        yield f"{start}, neither model is clearly better. {size} ({p})."
        groups = held_out_groups(changes.results, changes.benchmark)
        if groups and too_few_groups(groups):
            yield f"With only {groups} held-out groups, no test can tell the models apart."


def _where(changes: Changes) -> Iterator[str]:
    people, pair = changes.participants, changes.pair
    if not (tested := people["tested"].sum()):
        yield "No voxel could be tested."
        return
    sides = {"a_better": pair.a, "b_better": pair.b}
    if not people[list(sides)].to_numpy().any():
        yield f"Of {counted(tested, 'voxel')}, none shows a significant difference."
        return
    regions = changes.regions[changes.regions["region"] != ""].groupby("region", sort=False)
    for column, model in sides.items():
        if not (count := people[column].sum()):
            yield f"{model} is significantly better in no voxel."
            continue
        text = f"{model} is significantly better in {count:,} of {counted(tested, 'voxel')}"
        if len(people) > 1:
            text += f", in {(people[column] > 0).sum()} of {len(people)} participants"
        counts = regions[column].sum().sort_values(ascending=False, kind="stable")
        if len(counts) > 1 and counts.any():
            own = (f"{region} ({n:,})" for region, n in counts.items() if n)
            text += f". They lie in {named(own)}"
        yield f"{text}."
