"""A benchmark's scores by layer, region, participant and time, in tables of bounded size."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from harness.analysis.cells import chosen_layer
from harness.analysis.leaderboard import scored
from harness.analysis.results import Results
from harness.analysis.time_course import time_bins
from harness.report.pages.methods.wording import capital, counted
from harness.report.pages.sections import Value, digits_of, in_prose, number

MAX_MODELS = 12
MAX_ROWS = 100
MAX_TARGETS = 9  # With a table by layer of their own.
_CHOICES = {
    "inner": "Each fold chose its layer on inner folds, without seeing these scores.",
    "other-folds": "Each fold took the layer that did best in the other folds.",
    "test": "The layer was chosen on the test scores, which flatters the model.",
}
_PEAK = (
    " So the ranking's layer need not have the highest score here, and its score, which takes each "
    "fold at that fold's choice, need not equal any one layer's. To quote the highest score "
    "instead would flatter the model."
)


@dataclass(frozen=True)
class Detail:
    title: str
    caption: str
    kind: str
    """What the rows are."""
    models: Sequence[str]
    rows: Mapping[str, Sequence[Value]]
    chosen: Mapping[str, str]
    """For each model, the row to stress."""


def details(results: Results, benchmark: str, models: Sequence[str]) -> Iterator[Detail]:
    """For the first of these models, which must have complete results."""
    if not models:
        return
    yield from by_layer(results, benchmark, models)
    targets, info = results.targets(benchmark), results.info(benchmark)
    assert info is not None
    own = {name: each for name, each in targets.items() if name not in results.headline(benchmark)}
    labels = dict.fromkeys(kind for task in info.tasks for kind in task.labels if kind != "time")
    untimed = {name: each for name, each in own.items() if each.latency is None}
    parts = [n for n, t in untimed.items() if not (t.region or t.subject or t.group_mean)]
    kinds = [
        (" and ".join(labels) or "target", [name for name, t in untimed.items() if t.region]),
        ("participant", [name for name, t in untimed.items() if t.subject]),
        ("time", list(time_bins(targets).get("", {}).values())),
        ((info.domain == "text" and info.card.target) or "part", parts),
    ]
    shown = models[:MAX_MODELS]
    for kind, names in ((kind, names) for kind, names in kinds if len(names) > 1):
        rows = {
            name.removeprefix("subject:"): _row(results, benchmark, shown, name, "best")
            for name in names[:MAX_ROWS]
        }
        caption = _caption(targets[names[0]].metric, rows, len(names), len(models))
        yield Detail(f"By {kind} ({len(names):,})", caption, capital(kind), shown, rows, {})


def by_layer(results: Results, benchmark: str, models: Sequence[str]) -> Iterator[Detail]:
    headline = results.headline(benchmark)
    seeds = {model: results.select(model=model, benchmark=benchmark) for model in models}
    for index, (target, metric) in enumerate(list(headline.items())[:MAX_TARGETS]):
        layers = {m: list(cells[0].record.targets[target].scores) for m, cells in seeds.items()}
        if not (layered := [model for model in models if len(layers[model]) > 2]):
            return
        shown, protocol = (
            layered[:MAX_MODELS],
            seeds[layered[0]][0].record.benchmark.tasks[0].protocol,
        )
        names = [*dict.fromkeys(k for model in shown for k in layers[model] if k != "best")]
        names.sort(key=lambda name: int(name) if name.isdecimal() else -1)
        rows = {k: _row(results, benchmark, shown, target, k) for k in names[:MAX_ROWS]}
        caption = _caption(metric, rows, len(names), len(layered))
        if (predictor := protocol.get("predictor")) in names:
            caption += (
                f" A model with {predictor} is ranked by that, and its layers' scores are what "
                f"each adds to the controls and {predictor} together."
            )
        else:
            caption += f" {_CHOICES[protocol['layer_choice']]}"
            caption += _PEAK * (protocol["layer_choice"] != "test")
        caption += " The ranking's layer is in bold."
        if index == MAX_TARGETS - 1 < len(headline) - 1:
            caption += f" The other {counted(len(headline) - MAX_TARGETS, 'target')} have no table."
        rows["As ranked"] = _row(results, benchmark, shown, target, "best")
        chosen = {model: chosen_layer(seeds[model], target) for model in shown}
        title = "By layer" + f": {target}" * (target != "all")
        yield Detail(title, caption, "Layer", shown, rows, chosen)


def _row(
    results: Results, benchmark: str, models: Sequence[str], target: str, layer: str
) -> list[Value]:
    metric = results.targets(benchmark)[target].metric
    seeds = (results.select(model=model, benchmark=benchmark) for model in models)
    found = (scored(cells, target, metric, layer) for cells in seeds)
    return [number(score, low, high, digits_of(metric)) for score, low, high in found]


def _caption(metric: str, rows: Mapping[str, Sequence[Value]], count: int, models: int) -> str:
    intervals = any(value.interval for row in rows.values() for value in row)
    text = f"Scores are {in_prose(metric)}"
    text += ", with 95% intervals that are not corrected for their number" * intervals + "."
    text += f" These are the first {MAX_ROWS} of {count:,} rows." * (count > MAX_ROWS)
    return text + f" These are the best {MAX_MODELS} of {models:,} models." * (models > MAX_MODELS)
