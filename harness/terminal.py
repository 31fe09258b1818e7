"""Tables for the terminal. Users' names are printed as text, never as markup."""

import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Column, Table

from harness.errors import InputError
from harness.locations import cache_dir

if TYPE_CHECKING:
    from harness.cache import CacheEntry
    from harness.preview import Preview
    from harness.report.results import Results


def _print(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*(Column(name, overflow="fold") for name in header), box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(str, row))
    width = None if sys.stdout.isatty() else 200
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)


def show_results(results: "Results", folder: Path) -> None:
    from harness.report.leaderboard import sections

    for section in sections(results):
        print(f"\n{section.benchmark}: {section.summary}")
        _print(section.header, section.rows)
        for note in section.notes:
            print(f"  {note}")
    print(f"\nResults: {folder / 'leaderboard.md'}, with every layer in {folder / 'scores.csv'}")


def show_preview(preview: "Preview") -> None:
    _print(
        ["Model", "Seed", "Benchmark", "State", "Tokens"],
        (
            [c.model, c.seed, c.benchmark, c.state, "?" if c.tokens is None else f"{c.tokens:,}"]
            for c in preview.cells
        ),
    )
    done = sum(cell.state == "done" for cell in preview.cells)
    tokens = sum(cell.tokens or 0 for cell in preview.cells)
    least = "at least " if preview.problems else ""
    print(f"{len(preview.cells)} cells, {done} done; {least}{tokens:,} tokens to process.")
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
