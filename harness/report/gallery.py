"""Draws a report's figures: only those whose inputs have changed, and on several cores."""

import gc
import multiprocessing
import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from harness.base.digests import digest
from harness.report.formats import FORMATS
from harness.report.pages.site import Shown, slug

if TYPE_CHECKING:
    from harness.report.figures.drawing import Captioned

MAX_WORKERS = 8
PIXELS = 130  # To an inch, on a page.
_NO_FONT = (
    "No installed font has the characters {}, so they are drawn as boxes. Install one that has "
    "them, such as a Noto font, and run the same command again."
)


@dataclass(frozen=True)
class Job:
    """Some figures that are drawn together."""

    start: str
    """Of their files' paths."""
    draw: Callable[[], Iterable["Captioned"]]
    inputs: Any
    """Tells this job from any other, and covers all that its figures show."""
    place: Mapping[str, Any] = field(default_factory=dict)
    """On which pages they stand, as fields of `Shown`."""


class _Drawn(NamedTuple):
    shown: list[Shown]
    files: dict[str, bytes]
    boxes: str = ""
    """The characters that no font had."""


@dataclass
class Gallery:
    """The figures of one report, as they are gathered."""

    formats: Sequence[str] = FORMATS
    code: str = ""
    """A digest of what draws them."""
    earlier: Mapping[str, list[dict[str, Any]]] = field(default_factory=dict)
    """The `listed` of the report that stands in the folder."""
    read: Callable[[str], bytes | None] = lambda _: None
    """One of that report's files, if it is still as it was written."""
    files: dict[str, bytes] = field(default_factory=dict)
    listed: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    """By each job's key, its figures. Those with boxes are left out, to be drawn again."""
    boxes: str = ""

    def show(self, jobs: Iterable[Job]) -> list[Shown]:
        keyed = {digest(self.code, self.formats, job.start, job.inputs): job for job in jobs}
        found = {key: kept for key in keyed if (kept := self._kept(key))}
        stale = [key for key in keyed if key not in found]
        work = [partial(_draw, keyed[key], self.formats) for key in stale]
        found |= dict(zip(stale, _in_parallel(work), strict=True))
        for key, drawn in found.items():
            self.files |= drawn.files
            if not drawn.boxes:
                self.listed[key] = [asdict(figure) for figure in drawn.shown]
        if boxes := "".join(drawn.boxes for drawn in found.values()):
            self.boxes += boxes
            warnings.warn(_no_font(boxes), stacklevel=2)
        return [figure for key in keyed for figure in found[key].shown]

    def _kept(self, key: str) -> _Drawn | None:
        if key not in self.earlier:
            return None
        shown = [Shown(**figure) for figure in self.earlier[key]]
        paths = [f"{figure.stem}.{suffix}" for figure in shown for suffix in self.formats]
        files = {path: content for path in paths if (content := self.read(path))}
        return _Drawn(shown, files) if len(files) == len(paths) else None


def _draw(job: Job, formats: Sequence[str]) -> _Drawn:
    from harness.report.figures.drawing import encoded, styled
    from harness.report.figures.fonts import fit_fonts

    files: dict[str, bytes] = {}
    shown, boxes = [], ""
    with styled():
        for each in job.draw():
            stem, lacking = job.start + slug(each.name), fit_fonts(each.figure)
            files |= {f"{stem}.{suffix}": encoded(each.figure, suffix) for suffix in formats}
            width, height = (round(PIXELS * inches) for inches in each.figure.get_size_inches())
            caption = each.caption + f" {_no_font(lacking)}" * bool(lacking)
            place = {"model": each.model, "shows": list(each.shows), **job.place}
            shown.append(Shown(stem, caption, (width, height), formats, **place))
            boxes += lacking
    return _Drawn(shown, files, boxes)


def _no_font(characters: str) -> str:
    return _NO_FONT.format("".join(dict.fromkeys(characters))[:20])


_work: list[Callable[[], _Drawn]] = []  # Filled only in a worker.


def _in_parallel(work: Sequence[Callable[[], _Drawn]]) -> Iterator[_Drawn]:
    """Forked workers start at once and already hold the results. Only Linux forks safely."""
    forks = sys.platform == "linux" and not multiprocessing.current_process().daemon
    workers = min(len(os.sched_getaffinity(0)), len(work), MAX_WORKERS) if forks else 1
    if workers < 2:
        yield from (draw() for draw in work)
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _begin, (work,))
    try:
        yield from pool.map(_do, range(len(work)))
    finally:
        pool.shutdown(cancel_futures=True)


def _begin(work: Sequence[Callable[[], _Drawn]]) -> None:
    _work.extend(work)
    gc.freeze()  # Otherwise each collection would walk, and so copy, all of the parent's objects.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A worker would outlive a run that is killed, and keep the lock on its folder."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _do(index: int) -> _Drawn:
    return _work[index]()
