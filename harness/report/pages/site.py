"""The static site: a leaderboard, and a page for each benchmark and model. It needs no network."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain, compress
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from harness.analysis.leaderboard import best_first, bounded, bounded_metric
from harness.analysis.results import Results
from harness.base.file_names import file_stem
from harness.records.format import BenchmarkInfo, Record
from harness.records.pairs import Pair
from harness.report.pages import methods
from harness.report.pages.boards import Board, Table, overview, overview_legend
from harness.report.pages.details import by_layer, details
from harness.report.pages.finding import named
from harness.report.pages.sections import in_prose, own_flags
from harness.report.pages.terms import definitions


@dataclass(frozen=True)
class Listed:
    """A comparison that a suite asked for, as the report links to it."""

    pair: Pair
    benchmark: str
    folder: str

    @property
    def title(self) -> str:
        pair = self.pair
        layers = f"layer {pair.layer} against {pair.layer_b or pair.layer}"
        remarks = [
            f"{pair.a} against {pair.b} on {self.benchmark}",
            pair.metric,
            layers * ({pair.layer, pair.layer_b or "best"} != {"best"}),
            "with the paper's test" * (pair.test == "paper"),
        ]
        return ", ".join(filter(None, remarks))


@dataclass(frozen=True)
class Shown:
    """A figure that has been written, as `stem` plus a dot and each of `formats`."""

    stem: str
    caption: str
    size: Sequence[int]
    formats: Sequence[str]
    benchmark: str | None = None
    model: str | None = None
    spans: Sequence[str] = ()
    """For a figure of several benchmarks: their names. It stands on the first page too."""
    shows: Sequence[str] = ()
    """For a figure of several models: those on whose pages it stands too."""

    @property
    def image(self) -> str:
        """The file that a page can display. A PDF is only linked."""
        return "" if self.formats[0] == "pdf" else f"{self.stem}.{self.formats[0]}"


@lru_cache(2**14)
def slug(name: str) -> str:
    """A file name of its own for any name, even where letter case does not count."""
    return file_stem(name, name if name.islower() else "", digits=6)


def page_of(kind: str, name: str) -> str:
    return f"pages/{kind}-{slug(name)}.html"


_TEMPLATES = Environment(
    loader=PackageLoader("harness.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(page_of=page_of, slug=slug)


def render_page(template: str, results: Results, root: str | None, **values: Any) -> str:
    """`root` leads from the page to the report's folder. A page that stands alone has none."""
    return _TEMPLATES.get_template(template).render(results=results, root=root, **values)


def render_site(
    results: Results,
    boards: Sequence[Board],
    figures: Sequence[Shown],
    data: Sequence[str],
    compared: Sequence[Listed],
) -> dict[str, str]:
    """Each page by its path. `data` has the paths of the files to offer for download."""
    render = partial(render_page, results=results, compared=compared, data=data)
    tables = {board.name: _table(results, board.table, "model") for board in boards}
    columns, across = overview(results, boards), [figure for figure in figures if figure.spans]
    legend = overview_legend(columns)
    words = chain([legend], *(board.words for board in boards), _captions(across))
    pages = {
        "index.html": render(
            "index.html",
            root="",
            boards=boards,
            tables=tables,
            columns=columns,
            legend=legend,
            figures=across,
            terms=definitions(words) | _features(boards),
        )
    }
    for board in boards:
        values = _benchmark_page(results, board, figures)
        values["table"] = tables[board.name]
        pages[page_of("benchmark", board.name)] = render("benchmark.html", root="../", **values)
    by_name, shown = {board.name: board for board in boards}, defaultdict(list)
    for figure in figures:
        for model in {figure.model, *figure.shows}:
            shown[model].append(figure)
    for name, rows in results.leaderboard.groupby("model", sort=False):
        values = _model_page(results, str(name), Table.of(results, rows, "benchmark"), by_name)
        values["terms"] = definitions([*values["words"], *_captions(shown[name])]) | values["terms"]
        page = render("model.html", root="../", figures=shown[name], **values)
        pages[page_of("model", str(name))] = page
    return pages


def _benchmark_page(results: Results, board: Board, figures: Sequence[Shown]) -> dict[str, Any]:
    name, entries = board.name, board.table.entries
    records, info = _records(results, benchmark=name), results.info(name)
    shown = [figure for figure in figures if name in (figure.benchmark, *figure.spans)]
    tables = list(details(results, name, best_first(entries)))
    by_model, flagged = defaultdict(list), defaultdict(list)
    for figure in shown:
        by_model[figure.model].append(figure)
    marks = {model: own_flags(results, name, model) for model in entries["model"].unique()}
    for model, flag in ((model, flag) for model, own in marks.items() for flag in own):
        flagged[flag].append(model)
    words = [*board.words, *_captions(shown), *(table.caption for table in tables)]
    return {
        "board": board,
        "details": tables,
        "marks": marks,
        "flagged": {flag: named(models) for flag, models in flagged.items()},
        "figures": by_model.pop(None, []),
        "by_model": by_model,
        "terms": definitions(words) | {**board.features, **board.protocol},
        "methods": [methods.benchmark_methods(*records)] if records else [],
        "bibtex": methods.bibtex(records),
        "info": info,
        "facts": info and _benchmark_facts(info),
    }


def _model_page(
    results: Results, name: str, table: Table, boards: Mapping[str, Board]
) -> dict[str, Any]:
    cells, records = results.select(model=name), _records(results, model=name)
    entries = table.entries
    scored = [boards[each] for each in entries[entries["status"] == "ok"]["benchmark"].unique()]
    layers = {b.name: list(by_layer(results, b.name, [name])) for b in scored}
    notes: dict[tuple[str, str], None] = {}
    for cell in (cell for cell in cells if cell.stored):
        failure = [f"Seed {cell.seed} failed: {cell.record.error}"] * bool(cell.record.error)
        notes |= {(cell.benchmark, note): None for note in (*failure, *cell.record.notes)}
    absent = {b.name: why for b in boards.values() for why, own in b.absent.items() if name in own}
    captions = (each.caption for own in layers.values() for each in own)
    return {
        "name": name,
        "table": _table(results, table, "benchmark", boards),
        "leaked": named(b.name for b in scored if name in b.verdicts.leaked),
        "absent": absent,
        "notes": notes,
        "layers": layers,
        "words": [*table.words, *entries["flags"].unique(), *absent.values(), *captions],
        "terms": _features(scored),
        "methods": [
            *(methods.model_methods(r, (cell.seed for cell in cells)) for r in records[:1]),
            *dict.fromkeys(methods.benchmark_methods(record) for record in records),
        ],
        "bibtex": methods.bibtex(records),
        "cells": cells,
        "facts": _model_facts(records[0]) if records else {},
        "sources": records[0].model.sources if records else [],
    }


def _features(boards: Iterable[Board]) -> dict[str, str]:
    return {term: text for board in boards for term, text in board.features.items()}


def _captions(figures: Iterable[Shown]) -> list[str]:
    return [figure.caption for figure in figures]


def _records(results: Results, **which: str) -> list[Record]:
    return [cell.record for cell in results.select(**which) if cell.status == "ok"]


def _table(
    results: Results, table: Table, names: str, boards: Mapping[str, Board] | None = None
) -> dict[str, Any]:
    """A row for each `model` of one benchmark, with its bar, or each `benchmark` of one model.

    A row's target, metric and flags stand under its name, so that a phone shows them and the score.
    """
    ranked, entries = names == "model", table.entries
    bars = _bars(entries) if ranked else {}
    kept = [name not in ("Target", "Metric", "Flags") for name in table.header]
    rows = []
    for cells, row in zip(table.rows, entries.itertuples(), strict=True):
        remarks = [row.target] * ("Target" in table.header and row.target != "all")
        remarks += [in_prose(row.metric)] * ("Metric" in table.header and bool(row.metric))
        remarks += ["lower is better"] * (not ranked and results.lower_is_better(row.benchmark))
        shared = boards[row.benchmark].section.flags if boards else ()
        rows.append(
            {
                "cells": list(compress(cells, kept)),
                "entry": row,
                "remark": ", ".join(remarks),
                "flags": [*shared, *own_flags(results, row.benchmark, row.model)],
                "tied": named(row.tied_with.split("; "), 12),
                "bar": row.status == "ok" and bars.get(row.Index),
            }
        )
    return {
        "header": list(compress(table.header, kept)),
        "rows": rows,
        "names": names,
        "rising": ranked and any(map(results.lower_is_better, entries["benchmark"].unique())),
        "targets": list(entries["target"].unique()) if ranked else [],
    }


def _bars(board: Any) -> dict[int, dict[str, float]]:
    """Where each mark lies on each row's bar, in percent of a scale that a target's rows share."""
    bars = {}
    for (_, metric), rows in board.groupby(["target", "metric"]):
        marks = ["score", "ci_low", "ci_high", "baseline", "leak_check"]
        ends = rows[marks + ["ceiling"] * (bounded_metric(metric) == metric)]
        ends = ends.clip(*bounded(metric, -math.inf, math.inf))
        low, high = min(0, ends.min().min()), max(1e-9, ends.max().max())
        places = (100 * (ends.assign(zero=0.0) - low) / (high - low)).round(1)
        for index, own in places.to_dict("index").items():
            bars[index] = {mark: place for mark, place in own.items() if not math.isnan(place)}
    return bars


def _benchmark_facts(info: BenchmarkInfo) -> dict[str, str]:
    facts = {"plugin": f"{info.use}, version {info.version}", "key": info.key, **info.options}
    alike = all(task.protocol == info.tasks[0].protocol for task in info.tasks)
    for index, task in enumerate(info.tasks, 1):
        prefix = "" if alike else f"{task.name or f'task {index}'}: "
        facts |= {prefix + key: value for key, value in task.protocol.items()}
    return _as_text(facts)


def _model_facts(record: Record) -> dict[str, str]:
    model = record.model
    facts = {"plugin": f"{model.use}, version {model.version}", **model.options, **model.entry}
    facts |= {"variables": model.variables}
    return _as_text(facts | record.provenance | record.packages)


def _as_text(facts: Mapping[str, Any]) -> dict[str, str]:
    return {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in facts.items()
        if value not in (None, [], {})
    }
