"""The static site: a leaderboard, and a page for each benchmark and model. It needs no network."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from harness.analysis.leaderboard import bounded_metric, flags
from harness.analysis.results import Results
from harness.base.file_names import file_stem
from harness.records.format import BenchmarkInfo, Record
from harness.records.pairs import Pair
from harness.report.pages import methods
from harness.report.pages.sections import LEGEND, Section, ranking


@dataclass(frozen=True)
class Listed:
    """A comparison that a suite asked for, as the report links to it."""

    pair: Pair
    benchmark: str
    folder: str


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
_TEMPLATES.globals.update(page_of=page_of, slug=slug, legend=LEGEND)


def render_page(template: str, results: Results, root: str | None, **values: Any) -> str:
    """`root` leads from the page to the report's folder. A page that stands alone has none."""
    return _TEMPLATES.get_template(template).render(results=results, root=root, **values)


def render_site(
    results: Results,
    sections: Sequence[Section],
    figures: Sequence[Shown],
    data: Sequence[str],
    compared: Sequence[Listed],
) -> dict[str, str]:
    """Each page by its path. `data` has the paths of the files to offer for download."""
    tables = {name: _table(results, "model", name) for name in results.benchmarks}
    everything = {"sections": sections, "figures": figures, "data": data, "compared": compared}
    pages = {"index.html": render_page("index.html", results, "", tables=tables, **everything)}
    for section in sections:
        name = section.benchmark
        records, info = _records(results, benchmark=name), results.info(name)
        pages[page_of("benchmark", name)] = render_page(
            *("benchmark.html", results, "../"),
            section=section,
            compared=[each for each in compared if each.benchmark == name],
            table=tables[name],
            figures=[figure for figure in figures if name in (figure.benchmark, *figure.spans)],
            methods=[methods.benchmark_methods(record) for record in records[:1]],
            bibtex=methods.bibtex(records),
            info=info,
            facts=info and _benchmark_facts(info),
        )
    marks = {benchmark: flags(results, benchmark) for benchmark in results.benchmarks}
    for name in results.models:
        cells, records = results.select(model=name), _records(results, model=name)
        pages[page_of("model", name)] = render_page(
            *("model.html", results, "../"),
            name=name,
            table=_table(results, "benchmark", name),
            marks=marks,
            figures=[f for f in figures if f.model == name or name in f.shows],
            methods=[
                *(methods.model_methods(r, (cell.seed for cell in cells)) for r in records[:1]),
                *dict.fromkeys(methods.benchmark_methods(record) for record in records),
            ],
            bibtex=methods.bibtex(records),
            cells=cells,
            facts=_model_facts(records[0]) if records else {},
        )
    return pages


def _records(results: Results, **which: str) -> list[Record]:
    return [cell.record for cell in results.select(**which) if cell.status == "ok"]


def _table(results: Results, names: str, owner: str) -> dict[str, Any]:
    """A row for each `model` of one benchmark, with its bar, or each `benchmark` of one model."""
    ranked, board = names == "model", results.leaderboard
    board = board[board["benchmark" if ranked else "model"] == owner]
    header, values = ranking(results, board, names)
    bars = _bars(board) if ranked else {}
    rows = [
        {"cells": cells, "entry": row, "bar": row.status == "ok" and bars.get(row.Index)}
        for cells, row in zip(values, board.itertuples(), strict=True)
    ]
    rising = ranked and results.lower_is_better(owner)
    targets = list(board["target"].unique()) if ranked else []
    return {"header": header, "rows": rows, "names": names, "rising": rising, "targets": targets}


def _bars(board: Any) -> dict[int, dict[str, float]]:
    """Where each mark lies on each row's bar, in percent of a scale that a target's rows share."""
    bars = {}
    for (_, metric), rows in board.groupby(["target", "metric"]):
        marks = ["score", "ci_low", "ci_high", "baseline", "leak_check"]
        ends = rows[marks + ["ceiling"] * (bounded_metric(metric) == metric)]
        low, high = min(0, ends.min().min()), max(1e-9, ends.max().max())
        places = (100 * (ends.assign(zero=0.0) - low) / (high - low)).round(1)
        for index, own in places.to_dict("index").items():
            bars[index] = {mark: place for mark, place in own.items() if not math.isnan(place)}
    return bars


def _benchmark_facts(info: BenchmarkInfo) -> dict[str, str]:
    facts = {"plugin": f"{info.use}, version {info.version}", "key": info.key, **info.options}
    alike = all(task.protocol == info.tasks[0].protocol for task in info.tasks)
    for task in info.tasks:
        prefix = "" if alike else f"{task.name}: "
        facts |= {prefix + key: value for key, value in task.protocol.items()}
    return _as_text(facts)


def _model_facts(record: Record) -> dict[str, str]:
    model = record.model
    facts = {"plugin": f"{model.use}, version {model.version}", **model.options, **model.entry}
    facts |= {"sweep": model.sweep, "variables": model.variables}
    return _as_text(facts | record.provenance | record.packages)


def _as_text(facts: Mapping[str, Any]) -> dict[str, str]:
    return {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in facts.items()
        if value not in (None, [], {})
    }
