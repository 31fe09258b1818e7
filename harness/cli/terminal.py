"""Tables for the terminal. Users' names are printed as text, never as markup."""

import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Column, Table

from harness.analysis.changes.tables import Changes
from harness.analysis.results import Results
from harness.base.errors import InputError
from harness.base.locations import cache_dir
from harness.report.changes.page import participant_rows
from harness.report.pages.sections import number, sections

if TYPE_CHECKING:
    from harness.execution.preview import Preview
    from harness.extraction.cache import CacheEntry


def _print(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*(Column(name, overflow="fold") for name in header), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(str, row))
    width = None if sys.stdout.isatty() else 200
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)


def show_results(results: Results, folder: Path, *, compact: bool = False) -> None:
    for section in sections(results):
        print(f"\n{section.benchmark}. {section.heading}")
        _print(section.header, section.rows)
        for remark in (*section.levels, *section.notes):
            print(f"  {remark}")
    if compact:
        print(f"\nWrote {folder}. For the pages: harness leaderboard {folder} --out site")
    else:
        print(f"\nOpen {folder / 'index.html'}. Every layer's score is in {folder / 'scores.csv'}.")


def show_comparison(table: pd.DataFrame) -> None:
    first = table.iloc[0]
    print(f"A is {first.a} at layer {first.layer_a}; B is {first.b} at layer {first.layer_b}.")
    header = ["Benchmark", "Target", "Metric", "A", "B", "A - B [95% interval]", "p", "q"]
    rows = (
        [
            *(row.benchmark, row.target, row.metric, number(row.score_a), number(row.score_b)),
            number(row.difference, row.ci_low, row.ci_high),
            *(number(row.p, digits=4), number(row.q, digits=4), number(row.units, digits=0)),
        ]
        for row in table.dropna(subset="difference").itertuples()
    )
    _print([*header, first.unit.title()], rows)
    print(f"p permutes {first.unit}, and q corrects it for the rows above (Benjamini-Hochberg).")
    for row in table[table["note"] != ""].drop_duplicates(["benchmark", "note"]).itertuples():
        print(f"{row.benchmark}: {row.note}")


def show_changes(changes: Changes, folder: Path) -> None:
    print(f"\n{changes.benchmark}: {changes.metric} by voxel, tested at q = {changes.pair.q:g}.")
    _print(*participant_rows(changes))
    for remark in (*(f"Warning: {text}" for text in changes.warnings), *changes.notes):
        print(f"  {remark}")
    print(f"Open {folder / 'index.html'}.")


def show_preview(preview: "Preview") -> None:
    from harness.execution.disk import readable

    rows = (
        [c.model, c.seed, c.benchmark, c.state, "?" if c.tokens is None else f"{c.tokens:,}"]
        for c in preview.cells
    )
    _print(["Model", "Seed", "Benchmark", "State", "Tokens"], rows)
    for c in (cell for cell in preview.cells if cell.stale):
        print(f"{c.model} (seed {c.seed}) on {c.benchmark} is stale, because {c.stale}.")
    for model, lines in preview.details.items():
        for line in lines:
            print(f"{model}: {line}")
    done = sum(cell.state == "done" for cell in preview.cells)
    tokens = sum(cell.tokens or 0 for cell in preview.cells)
    least = "at least " if preview.problems else ""
    print(f"{len(preview.cells)} cells, {done} done; {least}{tokens:,} tokens to process.")
    needs = preview.needs
    about = "about" if needs.exact and not preview.problems else "at least"
    saved = f", and the saved files {about} {readable(needs.saved)}" if needs.saved else ""
    print(f"The cache takes {about} {readable(needs.cache)} more{saved}.")
    if preview.problems:
        raise InputError("\n".join(["a run would stop at:", *preview.problems]))


def show_cache(entries: Sequence["CacheEntry"]) -> None:
    sizes = [entry.size for entry in entries]
    if entries:
        _print(
            ["Last used for", "MB", "Days unused"],
            (
                [entry.label, f"{size / 1e6:,.1f}", int((time.time() - entry.last_used) / 86400)]
                for entry, size in zip(entries, sizes, strict=True)
            ),
        )
    print(f"{len(entries)} entries, {sum(sizes) / 1e6:,.0f} MB, in {cache_dir() / 'activations'}")
