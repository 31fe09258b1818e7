"""When the scans were taken: from the suite, or from the JSON file beside each run."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from harness.api import InputError, Options, blaming, listing, read_text

from ..continuous.extra import neuro
from ..continuous.images import CIFTI, PARCELS
from ..continuous.responses import NIFTI, has_suffix
from .seen import Seen

_SHORTEST, _LONGEST = 0.01, 30
_SAME_SECONDS = 1e-4
RunFiles = Mapping[tuple[str, str], Sequence[Path]]  # By subject and run.


@dataclass(frozen=True)
class Stated:
    """What a sidecar or, failing that, a CIFTI header says."""

    path: Path
    tr: float | None
    start: float


@dataclass(frozen=True)
class Clock:
    tr: float | None
    starts: Mapping[tuple[str, str], float]
    """By subject and run."""


class Clocks(Options):
    tr: float | None = Field(None, ge=_SHORTEST, le=_LONGEST)
    """Seconds from one scan to the next. Default: `RepetitionTime` in each file's JSON sidecar."""
    start: float | dict[str, float] = 0.0
    """The time of each file's first scan on the words' clock, in seconds; or that for each run.
    If it is not given, a sidecar's `StartTime` takes its place. The two are never added."""

    def _start(self, run: str) -> float:
        if not isinstance(self.start, dict):
            return self.start
        if run not in self.start:
            raise InputError(f"`start` has {listing(self.start)}, but not the run {run!r}.")
        return self.start[run]

    def _clock(self, files: RunFiles, seen: Seen) -> Clock:
        stated = {path: _stated(path) for paths in files.values() for path in paths}
        seen.files += [each.path for each in stated.values() if each]
        tr = self._tr(stated, seen)
        for path in stated:
            if (own := _header_tr(path)) and abs(own - tr) > 1e-3:
                note = f"`tr` is {tr:g} s, but the header of {path.name} says {own:g} s."
                seen.notes.setdefault("tr", note)
        late = [each for each in stated.values() if each and each.start]
        if late and "start" not in self.model_fields_set:
            times = listing(f"{start:g}" for start in sorted({each.start for each in late}))
            seen.notes["start"] = (
                f"The first scan is at {times} s on the words' clock, which is the start time in "
                f"files such as {late[0].path.name}."
            )
            starts = {run: _start(paths, stated, late[0]) for run, paths in files.items()}
            return Clock(tr, starts)
        if late:
            seen.notes["start"] = (
                f"`start` was used as given. The start time of {late[0].start:g} s in "
                f"{late[0].path.name} was not added to it, so `start` must include it."
            )
        return Clock(tr, {(subject, run): self._start(run) for subject, run in files})

    def _tr(self, stated: Mapping[Path, Stated | None], seen: Seen) -> float:
        tr, source = self.tr, "`tr` is"
        for path, each in stated.items():
            if each is None or each.tr is None:
                if self.tr is None:
                    header = f" Its header says {own:g} s." if (own := _header_tr(path)) else ""
                    raise InputError(
                        f"Give `tr`, the seconds between scans, or `rows: words`: {path} has no "
                        f"{_sidecars(path)[-1].name} with a RepetitionTime beside it.{header}"
                    )
            elif tr is None:
                tr, source = each.tr, f"{each.path} gives"
                seen.notes["stated tr"] = f"Scans are {tr:g} s apart, as {each.path.name} says."
            elif abs(each.tr - tr) > _SAME_SECONDS:
                fix = "Correct or remove `tr`" if self.tr else "Give each TR its own benchmark"
                raise InputError(
                    f"{each.path} gives {each.tr:g} s between scans, but {source} {tr:g} s. {fix}."
                )
        assert tr is not None
        return tr


def _start(paths: Sequence[Path], stated: Mapping[Path, Stated | None], late: Stated) -> float:
    """That of one run's files, in a study where `late` gives a start time."""
    starts: dict[float, Path] = {}
    for path in paths:
        if (own := stated[path]) is None:
            raise InputError(
                f"{late.path} puts the first scan at {late.start:g} s, but {path} has no "
                f"{_sidecars(path)[-1].name} beside it, which would mean 0 s. Add that file, or "
                "give `start`."
            )
        starts.setdefault(own.start, own.path)
    if len(starts) > 1:
        both = " and ".join(f"{start:g} s in {path}" for start, path in starts.items())
        raise InputError(f"One run's files need one start time, but it is {both}. Give `start`.")
    return next(iter(starts))


def _sidecars(path: Path) -> list[Path]:
    """Beside `bold.dtseries.nii`, fMRIPrep writes `bold.json`, and once wrote the longer name."""
    stem = Path(path.name.removesuffix(".gz")).stem
    short = re.sub(r"\.(func|time|[dp]tseries)$", "", stem)
    return [path.with_name(f"{name}.json") for name in dict.fromkeys([stem, short])]


def _stated(path: Path) -> Stated | None:
    for sidecar in filter(Path.is_file, _sidecars(path)):
        with blaming(sidecar, "this is not valid JSON", "Correct it"):
            facts = json.loads(read_text(sidecar))
        facts = facts if isinstance(facts, dict) else {}
        if "VolumeTiming" in facts and "RepetitionTime" not in facts:
            raise InputError(f"{sidecar} has VolumeTiming, but scans must be evenly spaced.")
        if facts.keys() & {"RepetitionTime", "StartTime"}:
            tr, start = (_seconds(sidecar, facts, key) for key in ("RepetitionTime", "StartTime"))
            return _checked(Stated(sidecar, tr, start or 0.0))
    if has_suffix(path, (*CIFTI, *PARCELS)):
        with blaming(path):
            axis = neuro("nibabel").load(path).header.get_axis(0)
        if getattr(axis, "unit", None) == "SECOND":  # A step of 1 is Workbench's default.
            return _checked(Stated(path, None if axis.step == 1 else axis.step, axis.start))
    return None


def _seconds(path: Path, facts: Mapping[str, object], key: str) -> float | None:
    if (value := facts.get(key)) is None:
        return None
    if isinstance(value, int | float) and math.isfinite(value):
        return float(value)
    raise InputError(f"{path}: {key} is {value!r}. Write a number of seconds, without quotes.")


def _checked(stated: Stated) -> Stated:
    if stated.tr is not None and not _SHORTEST <= stated.tr <= _LONGEST:
        raise InputError(
            f"{stated.path} gives {stated.tr:g} s between scans, where {_SHORTEST} to {_LONGEST} s "
            "is plausible. Write it in seconds."
        )
    return stated


def _header_tr(path: Path) -> float | None:
    """A NIfTI header is too often wrong to be used, or to stop a run. 1 is its default."""
    if not has_suffix(path, NIFTI) or has_suffix(path, (*CIFTI, *PARCELS)):
        return None
    with blaming(path):
        header = neuro("nibabel").load(path).header
    if not hasattr(header, "get_xyzt_units") or len(zooms := header.get_zooms()) < 4:
        return None
    seconds = float(zooms[3]) * (1e-3 if header.get_xyzt_units()[1] == "msec" else 1.0)
    return None if seconds == 1 else seconds
