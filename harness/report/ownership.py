"""The files of a report: which a run may write, and how to know those of the first release."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from harness.base.digests import file_digest
from harness.base.ownership import OwnedFolder, begins_with
from harness.records.format import CellInfo
from harness.records.pairs import Pair
from harness.report.formats import FORMATS
from harness.report.pages.documents import TERMS_HEADING
from harness.report.pages.site import page_of, slug

STAMP = ".report.json"  # What the report was made from, and the files that it wrote.
_RANKING = ("leaderboard.csv", "leaderboard.md")
_TABLES = ("scores", "fold_scores", "gain", "tracking", "quality", "significance", "time_course")
_MARKS = (b"Scores are held out.", TERMS_HEADING.encode())  # Of a leaderboard.md.
_HEADERS = ("model,seed,benchmark,target,layer,metric,score,", "benchmark,target,metric,rank,")


def report_folder(path: Path) -> OwnedFolder:
    """The first release listed a report's files in its stamp. A copy or a clone may have lost
    that, and is then known by its own pages, which link to every table and figure."""

    stamp = cache(lambda: read_stamp(path))

    @cache
    def links() -> str:
        pages = [
            *path.glob("index.html"),
            *path.glob("pages/*.html"),
            *path.glob("changes/*/index.html"),
        ]
        return "".join(page.read_text("utf-8", "replace") for page in filter(_is_page, pages))

    def recognise(file: Path) -> bool:
        sha256 = stamp().files.get(file.relative_to(path).as_posix())
        if sha256 and sha256 == file_digest(file):
            return True
        if sha256 and file.name not in _RANKING:  # Git may have updated a committed ranking.
            return False
        if file.suffix == ".html":
            return _is_page(file)
        if file.parent == path and file.name in (*_RANKING, "scores.csv"):
            ranking = begins_with(file, "# ") and any(m in file.read_bytes() for m in _MARKS)
            return (path / "records").is_dir() and (ranking or begins_with(file, *_HEADERS))
        return any(f'{mark}{file.name}"' in links() for mark in '"/')

    return OwnedFolder(path, recognise, renewed=_RANKING)


def _is_page(file: Path) -> bool:
    head = (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n<meta name="viewport"'
    )
    return begins_with(file, head) and b":root { --ink:" in file.read_bytes()


class Stamp(NamedTuple):
    inputs: str
    files: dict[str, str]
    """The hash of each, by its path."""
    figures: dict[str, list[dict[str, Any]]]
    """As `Gallery.listed`."""


def read_stamp(folder: Path) -> Stamp:
    with suppress(OSError, ValueError, KeyError, TypeError):
        stamp = json.loads((folder / STAMP).read_bytes())
        return Stamp(stamp["inputs"], dict(stamp["files"]), dict(stamp.get("figures", {})))
    return Stamp("", {}, {})


def check_report(
    folder: Path, cells: Iterable[CellInfo], pairs: Sequence[Pair], *, compact: bool = False
) -> None:
    """Refuse, before any work, a folder where these cells' report could replace a user's file."""
    patterns = _RANKING if compact else set(_patterns(cells, pairs))
    report_folder(folder).check(
        [
            *(folder / name for name in patterns if "*" not in name),
            *(file for name in patterns if "*" in name for file in folder.glob(name)),
        ]
    )


def _patterns(cells: Iterable[CellInfo], pairs: Sequence[Pair]) -> Iterator[str]:
    yield from (*_RANKING, "index.html", *(f"{name}.csv" for name in _TABLES))
    for model, benchmark, sweep in {
        (c.model.name, c.benchmark.name, c.benchmark.sweep) for c in cells
    }:
        yield from (page_of("model", model), page_of("benchmark", benchmark))
        yield f"latex/{slug(benchmark)}.tex"
        for name in (slug(benchmark), slug(sweep or benchmark), f"model.{slug(model)}"):
            yield from (f"figures/{name}.*.{suffix}" for suffix in FORMATS)
    yield from (f"changes/{slug(pair.a)}.vs.{slug(pair.b)}.*/index.html" for pair in pairs)
