"""The static site: a leaderboard, and a page for each benchmark and model. It needs no network."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from harness.analysis.leaderboard import flags
from harness.analysis.results import Results
from harness.base.file_names import file_stem
from harness.records.format import Record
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
    """A figure that has been written, as `stem` plus `.png`, `.svg` and `.pdf`."""

    stem: str
    caption: str
    size: tuple[int, int]
    benchmark: str | None = None
    model: str | None = None
    spans: Sequence[str] = ()
    """For a figure of several benchmarks: their names. It stands on the first page too."""


def slug(name: str) -> str:
    """A file name of its own for any name, even where letter case does not count."""
    return file_stem(name, name if name.islower() else "", digits=6)


def page_of(kind: str, name: str) -> str:
    return f"pages/{kind}-{slug(name)}.html"


def templates(results: Results) -> Environment:
    environment = Environment(
        loader=PackageLoader("harness.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(results=results, page_of=page_of, slug=slug, legend=LEGEND)
    return environment


def render_site(
    results: Results,
    sections: Sequence[Section],
    figures: Sequence[Shown],
    data: Sequence[str],
    compared: Sequence[Listed],
) -> dict[str, str]:
    """Each page by its path. `data` has the paths of the files to offer for download."""
    environment, board = templates(results), results.leaderboard

    def page(template: str, root: str = "../", **values: Any) -> str:
        return environment.get_template(template).render(root=root, **values)

    tables = {
        name: _table(board[board["benchmark"] == name], rising=results.lower_is_better(name))
        for name in results.benchmarks
    }
    pages = {
        "index.html": page(
            "index.html",
            "",
            sections=sections,
            tables=tables,
            figures=figures,
            data=data,
            compared=compared,
        )
    }
    for section in sections:
        name = section.benchmark
        records = _records(results, benchmark=name)
        pages[page_of("benchmark", name)] = page(
            "benchmark.html",
            section=section,
            compared=[each for each in compared if each.benchmark == name],
            table=tables[name],
            figures=[figure for figure in figures if name in (figure.benchmark, *figure.spans)],
            methods=[methods.benchmark_methods(record) for record in records[:1]],
            bibtex=methods.bibtex(records),
            info=results.info(name),
            facts=_benchmark_facts(results, name),
        )
    for name in results.models:
        cells, records = results.select(model=name), _records(results, model=name)
        probes = [b for b in results.benchmarks if "all" not in results.headline(b)]
        grids = [next((f for f in figures if f.benchmark == b), None) for b in probes]
        pages[page_of("model", name)] = page(
            "model.html",
            name=name,
            table=_table(board[board["model"] == name], "benchmark"),
            marks={benchmark: flags(results.info(benchmark)) for benchmark in results.benchmarks},
            figures=[f for f in figures if f.model == name or f in grids],
            methods=[
                *(methods.model_methods(r, (cell.seed for cell in cells)) for r in records[:1]),
                *dict.fromkeys(methods.benchmark_methods(record) for record in records),
            ],
            bibtex=methods.bibtex(records),
            cells=cells,
            facts=_facts(
                {"plugin": f"{r.model.use}, version {r.model.version}", **r.model.options}
                | r.model.entry
                | {"sweep": r.model.sweep, "variables": r.model.variables}
                | r.provenance
                | r.packages
                for r in records[:1]
            ),
        )
    return pages


def _records(results: Results, **which: str) -> list[Record]:
    return [cell.record for cell in results.select(**which) if cell.status == "ok"]


def _table(board: Any, names: str = "model", rising: bool = False) -> dict[str, Any]:
    """A ranking, with each row's link, tie and bar. With `rising`, the lowest score is best."""
    header, values = ranking(board, names)
    ends = board[["score", "ci_low", "ci_high", "ceiling", "baseline", "leak_check"]]
    rows = []
    for cells, row in zip(values, board.itertuples(), strict=True):
        own = ends[board["target"] == row.target]
        low, high = min(0, own.min().min()), max(1e-9, own.max().max())
        places = (100 * (ends.loc[row.Index] - low) / (high - low)).dropna().round(1)
        bar = places.to_dict() if row.status == "ok" and names == "model" else None
        rows.append(
            {
                "cells": cells,
                "entry": row,
                "bar": bar and bar | {"zero": round(-100 * low / (high - low), 1)},
            }
        )
    return {
        "header": header,
        "rows": rows,
        "names": names,
        "rising": rising,
        "targets": list(board["target"].unique()) if names == "model" else [],
    }


def _benchmark_facts(results: Results, benchmark: str) -> dict[str, str]:
    if (info := results.info(benchmark)) is None:
        return {}
    own = {"plugin": f"{info.use}, version {info.version}", "key": info.key, **info.options}
    protocols = (
        {
            f"{task.name}: {key}" if len(info.tasks) > 1 else key: value
            for key, value in task.protocol.items()
        }
        for task in info.tasks
    )
    return _facts([own, *protocols])


def _facts(parts: Any) -> dict[str, str]:
    merged: Mapping[str, Any] = {key: value for part in parts for key, value in part.items()}
    return {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in merged.items()
        if value not in (None, [], {})
    }
