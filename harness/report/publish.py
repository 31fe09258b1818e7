"""Writes a result folder's tables, figures and pages, or tells how they would change."""

import difflib
import hashlib
import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import pandas as pd

from harness.analysis.leaderboard import COLUMNS
from harness.analysis.results import Results
from harness.base.digests import digest, file_digest
from harness.base.errors import InputError
from harness.base.locations import replacing, write_text
from harness.report.changes.page import listed, report_files
from harness.report.pages.documents import latex_table, markdown_page
from harness.report.pages.escape import csv_text
from harness.report.pages.sections import sections
from harness.report.pages.site import Shown, render_site, slug

_STAMP = ".report.json"  # What the report was made from, and the files that it wrote.


def render(results: Results, *, compact: bool = False) -> dict[str, bytes]:
    """Every file of the report, by its path in the folder. A compact one is just the ranking."""
    board = _rounded(results.leaderboard, COLUMNS)
    if compact:
        page = markdown_page(results.name, list(sections(results)), [])
        return {"leaderboard.csv": csv_text(board).encode(), "leaderboard.md": page.encode()}
    tables = {"scores": results.scores, "leaderboard": board}
    extra = {
        "fold_scores": results.fold_scores,
        "gain": _rounded(results.gain),
        "tracking": _rounded(results.tracking),
        "quality": _rounded(results.quality),
        "significance": _significance(results),
    }
    tables |= {name: table for name, table in extra.items() if len(table)}
    texts = {f"{name}.csv": csv_text(table) for name, table in tables.items()}
    data = [*texts, "leaderboard.md"]
    files: dict[str, bytes] = {}
    figures, parts = list(_draw(results, files)), list(sections(results))
    texts["leaderboard.md"] = markdown_page(results.name, parts, figures)
    texts |= {f"latex/{slug(section.benchmark)}.tex": latex_table(section) for section in parts}
    compared = list(listed(results))
    for entry in compared:
        files |= report_files(results, entry)
    texts |= render_site(results, parts, figures, data, compared)
    return files | {path: text.encode() for path, text in texts.items()}


def _rounded(table: pd.DataFrame, only: Collection[str] = ()) -> pd.DataFrame:
    """Without the last digits, and the sign of 0, which depend on the processor."""
    names = [name for name in table.select_dtypes(float) if name in (only or table)]
    return table.assign(**{name: table[name].round(9) + 0.0 for name in names})


def _significance(results: Results) -> pd.DataFrame:
    tables = [
        pd.DataFrame({"model": c.model, "seed": c.seed, "benchmark": c.benchmark, **table})
        for c in results.cells
        if c.status == "ok" and (table := c.arrays("tables/significance/"))
    ]
    return pd.concat(tables) if tables else pd.DataFrame()


def _draw(results: Results, files: dict[str, bytes]) -> Iterator[Shown]:
    """Put each figure's files into `files`."""
    from harness.report.figures import explanation as analyses
    from harness.report.figures import layers as figures
    from harness.report.figures import sweeps as sweep_figures
    from harness.report.figures.pictures import pictures, written
    from harness.report.figures.quality import quality_pictures

    with figures.styled():
        for name in results.benchmarks:
            for source in (
                sweep_figures.model_sweeps,
                pictures,
                analyses.analyses,
                quality_pictures,
            ):
                for picture in source(results, name):
                    stem = f"figures/{slug(name)}.{slug(picture.name)}"
                    yield written(picture, stem, name, files)
        for sweep in (sweep for sweep in results.sweeps if sweep.kind == "benchmark"):
            for picture in sweep_figures.benchmark_sweep(results, sweep):
                stem = f"figures/{slug(sweep.name)}.{slug(picture.name)}"
                shown = written(picture, stem, None, files)
                yield replace(shown, spans=tuple(sweep.entries))
        for name in results.models:
            if (overview := analyses.model_overview(results, name)) is not None:
                yield written(overview, f"figures/model.{slug(name)}.overview", None, files)


def publish(results: Results, folder: Path, *, compact: bool = False) -> None:
    """Write the report unless it stands there already, and remove what is left of an older one."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --out a folder.")
    inputs, (made_from, before) = digest(_inputs(results), compact), _stamp(folder)
    intact = [path for path, sha in before.items() if _holds(folder / path, sha)]
    if made_from == inputs and len(intact) == len(before):
        return
    files = render(results, compact=compact)
    for path, content in files.items():
        with replacing(folder / path) as scratch:
            scratch.write_bytes(content)
    for outdated in (folder / path for path in intact if path not in files):
        if folder.resolve() in outdated.resolve().parents:
            outdated.unlink()
    hashes = {path: hashlib.sha256(content).hexdigest() for path, content in files.items()}
    write_text(folder / _STAMP, json.dumps({"inputs": inputs, "files": hashes}, indent=1))


def _inputs(results: Results) -> str:
    core = Path(__file__).parents[1]
    code = [
        file for pattern in ("**/*.py", "report/templates/*") for file in sorted(core.glob(pattern))
    ]
    cells = [
        (cell.model, cell.seed, cell.benchmark, cell.stored and cell.stored.path)
        for cell in (*results.cells, *results.references)
    ]
    maps = bool(results.pairs) and find_spec("nilearn") is not None
    return digest(results.name, cells, results.pairs, maps, code, version("matplotlib"))


def _stamp(folder: Path) -> tuple[str, dict[str, str]]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        stamp = json.loads((folder / _STAMP).read_bytes())
        return stamp["inputs"], dict(stamp["files"])
    return "", {}


def _holds(file: Path, sha256: str) -> bool:
    return file.is_file() and file_digest(file) == sha256


def differences(results: Results, folder: Path, *, compact: bool = False) -> list[str]:
    """What `publish` would change, as lines to print."""
    lines = []
    for path, content in render(results, compact=compact).items():
        file = folder / path
        if not file.is_file():
            lines.append(f"{file} is missing.")
        elif (old := file.read_bytes()) != content:
            lines.append(f"{file} differs.")
            if file.suffix in (".csv", ".md"):
                before, after = (b.decode(errors="replace").splitlines() for b in (old, content))
                lines += islice(difflib.unified_diff(before, after, n=0, lineterm=""), 2, 22)
    return lines
