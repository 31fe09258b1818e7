"""Writes a result folder's tables, figures and pages."""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache, partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas as pd

from harness.analysis.leaderboard import COLUMNS, flags
from harness.analysis.results import Results
from harness.analysis.time_course import time_course
from harness.base.digests import digest
from harness.base.locations import write_text
from harness.report.changes.page import listed, report_files
from harness.report.formats import FORMATS
from harness.report.gallery import Gallery, Job
from harness.report.ownership import STAMP, read_stamp, report_folder
from harness.report.pages.boards import boards
from harness.report.pages.documents import latex_tables, markdown_page
from harness.report.pages.escape import csv_text
from harness.report.pages.site import Shown, render_site, slug


class _Records:
    """Digests of the records, by which a figure knows whether it must be drawn again."""

    def __init__(self, results: Results):
        self._results = results
        self._own = {
            id(cell): digest(
                cell.model, cell.seed, cell.benchmark, cell.stored and cell.stored.path
            )
            for cell in (*results.cells, *results.references)
        }
        self.everything = digest(*self._own.values())
        self.common = cache(self._common)

    def of(self, **which: str) -> str:
        return digest([self._own[id(cell)] for cell in self._results.select(**which)])

    def _common(self, benchmark: str) -> list[Any]:
        """What a figure of one model takes from the others: flags, targets and the controls."""
        cells = (cell for cell in self._results.select(benchmark=benchmark) if cell.status == "ok")
        return [flags(self._results, benchmark), self._own.get(id(next(cells, None)))]


def render(
    results: Results, formats: Sequence[str] = FORMATS, *, compact: bool = False
) -> dict[str, bytes]:
    """Every file of the report, by its path in the folder. A compact one is just the ranking."""
    return _render(results, Gallery(formats), _Records(results), compact)


def _render(
    results: Results, gallery: Gallery, records: _Records, compact: bool
) -> dict[str, bytes]:
    board = _rounded(results.leaderboard, COLUMNS)
    if compact:
        page = markdown_page(results, list(boards(results)), [])
        return {"leaderboard.csv": csv_text(board).encode(), "leaderboard.md": page.encode()}
    optional = {
        "fold_scores": results.fold_scores,
        **{name: _rounded(getattr(results, name)) for name in ("gain", "tracking", "quality")},
        "time_course": time_course(results),
        "significance": _significance(results),
    }
    texts = {"scores.csv": csv_text(results.scores), "leaderboard.csv": csv_text(board)}
    texts |= {f"{name}.csv": csv_text(table) for name, table in optional.items() if len(table)}
    data = [*texts, "leaderboard.md"]
    files: dict[str, bytes] = {}
    figures, parts = list(_draw(results, gallery, records)), list(boards(results))
    texts["leaderboard.md"] = markdown_page(results, parts, figures)
    texts |= {f"latex/{slug(part.name)}.tex": latex_tables(part) for part in parts}
    compared = list(listed(results))
    for entry in compared:
        sides = [
            records.of(model=m, benchmark=entry.benchmark) for m in (entry.pair.a, entry.pair.b)
        ]
        inputs = entry.pair, sides, records.common(entry.benchmark), _has_nilearn(results)
        files |= report_files(results, entry, compared, gallery, inputs)
    texts |= render_site(results, parts, figures, data, compared)
    return files | gallery.files | {path: text.encode() for path, text in texts.items()}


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


def _draw(results: Results, gallery: Gallery, records: _Records) -> Iterable[Shown]:
    return gallery.show(_jobs(results, records)) if gallery.formats else ()


def _jobs(results: Results, records: _Records) -> Iterator[Job]:
    from harness.report.figures import (
        declared,
        explanation,
        layers,
        looks,
        quality,
        ranking,
        sweeps,
        targets,
        time_course,
        training,
    )

    sources = (  # Each draws on one benchmark's records alone.
        sweeps.model_sweep_figures,
        ranking.ranking_figures,
        time_course.time_course_figures,
        layers.layer_figures,
        layers.loss_figures,
        declared.declared_figures,
        explanation.explanation_figures,
        targets.part_figures,
        targets.subject_figures,
        targets.region_by_layer_figures,
        training.gain_figures,
    )
    across = training.tracking_figures, quality.quality_figures
    styles = looks.model_styles(results)
    models = digest(list(styles.items()), results.models, results.twins, results.sweeps)
    for name in results.benchmarks:
        start, place, own = (
            f"figures/{slug(name)}.",
            {"benchmark": name},
            records.of(benchmark=name),
        )
        for source in (*sources, *across):
            inputs = source.__name__, models, records.everything if source in across else own
            yield Job(start, partial(source, results, name), inputs, place)
        for model in declared.models_with_figures(results, name):
            cells = records.of(model=model, benchmark=name), records.common(name)
            yield Job(start, partial(declared.cell_figures, results, name, model), cells, place)
    for sweep in (sweep for sweep in results.sweeps if sweep.kind == "benchmark"):
        draw = partial(sweeps.benchmark_sweep_figures, results, sweep)
        swept = models, [records.of(benchmark=name) for name in sweep.entries]
        yield Job(f"figures/{slug(sweep.name)}.", draw, swept, {"spans": list(sweep.entries)})
    common = digest([records.common(name) for name in results.benchmarks])
    for name in results.models:
        draw = partial(explanation.overview_figures, results, name)
        yield Job(
            f"figures/model.{slug(name)}.", draw, (records.of(model=name), styles[name], common)
        )


def publish(
    results: Results, folder: Path, formats: Sequence[str] = FORMATS, *, compact: bool = False
) -> None:
    """Write the report unless it stands there already, and remove what is left of an older one."""
    before, records, code = read_stamp(folder), _Records(results), _code()

    def intact(path: str) -> bytes | None:
        content = file.read_bytes() if (file := folder / path).is_file() else b""
        return content if hashlib.sha256(content).hexdigest() == before.files.get(path) else None

    made_of = results.name, records.everything, results.pairs, _has_nilearn(results)
    inputs = digest(made_of, code, formats, compact)
    if before.inputs == inputs and all(map(intact, before.files)):
        return
    gallery = Gallery(formats, code, before.figures, intact)
    files, owned = _render(results, gallery, records, compact), report_folder(folder)
    owned.write(files)
    owned.remove(folder / path for path in before.files if path not in files)
    stamp = {
        "inputs": "" if gallery.boxes else inputs,  # A font may be installed before the next run.
        "files": {path: hashlib.sha256(content).hexdigest() for path, content in files.items()},
        "figures": gallery.listed,
    }
    write_text(folder / STAMP, json.dumps(stamp, indent=1, sort_keys=True))


def _code() -> str:
    core = Path(__file__).parents[1]
    files = [*sorted(core.glob("**/*.py")), *sorted(core.glob("report/templates/*"))]
    return digest(files, version("matplotlib"))


def _has_nilearn(results: Results) -> bool:
    return bool(results.pairs) and find_spec("nilearn") is not None
