"""Writes a result folder's tables, figures and pages."""

import hashlib
import json
from collections.abc import Collection, Iterator
from importlib.metadata import version
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import pandas as pd

from harness.analysis.leaderboard import COLUMNS
from harness.analysis.results import Results
from harness.base.digests import digest, file_digest
from harness.base.locations import write_text
from harness.report.changes.page import listed, report_files
from harness.report.ownership import STAMP, read_stamp, report_folder
from harness.report.pages.documents import latex_table, markdown_page
from harness.report.pages.escape import csv_text
from harness.report.pages.sections import sections
from harness.report.pages.site import Shown, render_site, slug


def render(results: Results, *, compact: bool = False) -> dict[str, bytes]:
    """Every file of the report, by its path in the folder. A compact one is just the ranking."""
    board = _rounded(results.leaderboard, COLUMNS)
    if compact:
        page = markdown_page(results.name, list(sections(results)), [])
        return {"leaderboard.csv": csv_text(board).encode(), "leaderboard.md": page.encode()}
    optional = {
        "fold_scores": results.fold_scores,
        **{name: _rounded(getattr(results, name)) for name in ("gain", "tracking", "quality")},
        "significance": _significance(results),
    }
    texts = {"scores.csv": csv_text(results.scores), "leaderboard.csv": csv_text(board)}
    texts |= {f"{name}.csv": csv_text(table) for name, table in optional.items() if len(table)}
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
    return results.flagged(pd.concat(tables), "model") if tables else pd.DataFrame()


def _draw(results: Results, files: dict[str, bytes]) -> Iterator[Shown]:
    """Put each figure's files into `files`."""
    from harness.report.figures import declared, drawing, explanation, layers, quality, sweeps

    sources = (
        *(sweeps.model_sweep_figures, layers.layer_figures, layers.loss_figures),
        *(declared.declared_figures, explanation.explanation_figures, quality.quality_figures),
    )
    with drawing.styled():
        for name, source in product(results.benchmarks, sources):
            for each in source(results, name):
                yield each.write(f"figures/{slug(name)}.{slug(each.name)}", files, benchmark=name)
        for sweep in (sweep for sweep in results.sweeps if sweep.kind == "benchmark"):
            for each in sweeps.benchmark_sweep_figures(results, sweep):
                stem = f"figures/{slug(sweep.name)}.{slug(each.name)}"
                yield each.write(stem, files, spans=tuple(sweep.entries))
        for name in results.models:
            for each in explanation.overview_figures(results, name):
                yield each.write(f"figures/model.{slug(name)}.overview", files)


def publish(results: Results, folder: Path, *, compact: bool = False) -> None:
    """Write the report unless it stands there already, and remove what is left of an older one."""
    inputs, (made_from, before) = digest(_inputs(results), compact), read_stamp(folder)
    intact = (file_digest(f) == before[path] for path in before if (f := folder / path).is_file())
    if made_from == inputs and sum(intact) == len(before):
        return
    files, owned = render(results, compact=compact), report_folder(folder)
    owned.write(files)
    owned.remove(folder / path for path in before if path not in files)
    hashes = {path: hashlib.sha256(content).hexdigest() for path, content in files.items()}
    write_text(folder / STAMP, json.dumps({"inputs": inputs, "files": hashes}, indent=1))


def _inputs(results: Results) -> str:
    core = Path(__file__).parents[1]
    code = [*sorted(core.glob("**/*.py")), *sorted(core.glob("report/templates/*"))]
    cells = [
        (cell.model, cell.seed, cell.benchmark, cell.stored and cell.stored.path)
        for cell in (*results.cells, *results.references)
    ]
    maps = bool(results.pairs) and find_spec("nilearn") is not None
    return digest(results.name, cells, results.pairs, maps, code, version("matplotlib"))
