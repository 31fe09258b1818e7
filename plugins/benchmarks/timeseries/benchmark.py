"""A user's own continuous recording."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import PrivateAttr, model_validator

from harness.api import DataCard, Held, InputError, Protocol, TimedRows, listing

from ..continuous import patterns
from ..continuous.benchmark import WITH_GAPS
from ..continuous.images import PARCELS, open_parcels
from ..continuous.new_words import rows_of_scans, rows_of_words
from ..continuous.recording import Presentation, Recording, Run, Subject
from ..continuous.responses import Responses, has_suffix, open_responses
from ..continuous.words import Words
from ..missing_values import MissingValues, without_codes
from ..own_data import OwnData
from .brains import Brains, Selection, averaged, is_image
from .clocks import Clock, Clocks
from .files import ONLY_RUN, Files
from .nuisance import Matched, Nuisance
from .seen import Seen
from .sensors import is_mne
from .sounds import Sounds

MAX_NAMED_REGIONS = 500
# What a column is, by the first of these that ends the name of the files.
_TARGETS = {
    ".ptseries.nii": "parcel",
    ".dtseries.nii": "grayordinate",
    ".gii": "vertex",
    ".nii": "voxel",
    ".nii.gz": "voxel",
}
_Runs = Mapping[str, Mapping[str, Path]]  # By run and repeat.


class TimeSeries(Sounds, OwnData, MissingValues, Nuisance, Brains, Clocks, Files):
    """Your own recording of people who heard or read a text: word times, and responses.

    Rows are scans (fMRI) or words (word-locked MEG, EEG or ECoG). Paths may hold `{subject}` and
    `{run}`. Three or more runs are held out whole, and fewer are cut into contiguous blocks.
    """

    version = 3
    protocols = WITH_GAPS
    in_memory = dict.fromkeys(("words", "responses"), f"{__package__}.arrays:Arrays")

    rows: Literal["scans", "words"] = "scans"
    """What a row of the responses is. With `words`, a file may be words by sensors by time bins."""
    variable: str | None = None
    """The array in an HDF5 or .mat file, such as `bold` or a struct's `data.bold`. Default: its
    only one."""
    simulated: bool = False
    """Marks the results as coming from simulated responses."""

    _first_scans: frozenset[float] = PrivateAttr(frozenset())
    """The start times that the last `recording` found, which sidecars may have given."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.words is None and not self._from_mne:
            raise InputError("Give `words`, the file of the words and their times.")
        if self._from_mne and self.rows != "words":
            raise InputError("MNE's files give a response to each word. Set `rows: words`.")
        unused = {"tr", "start", "resample", "delays", "step"} & self.model_fields_set
        if self.rows == "words" and unused:
            raise InputError(
                f"With `rows: words` there are no scans: remove {listing(sorted(unused))}."
            )
        self._check_paths()
        return self

    @property
    def _from_mne(self) -> bool:
        return any(isinstance(path, Path) and is_mne(path) for path in self.responses)

    def _check_paths(self) -> None:
        for name in ("confound_columns", "censor"):
            if getattr(self, name) and not self.confounds:
                raise InputError(f"`{name}` needs `confounds`, the files that have the columns.")
        if self.confounds and self._from_mne:
            raise InputError("MNE's files cannot take `confounds`. Clean them in MNE.")
        self._check_images(self.responses)
        self._check_fields()

    def data_card(self) -> DataCard:
        paths = [path for path in self.responses if isinstance(path, Path)]
        found = (noun for end, noun in _TARGETS.items() for p in paths if has_suffix(p, (end,)))
        target = "region" if self.average_regions else next(found, "sensor" * self._from_mne)
        return self._card(row=self.rows.removesuffix("s"), target=target, group="run")

    def recording(self, protocol: Protocol) -> Recording:
        subjects, tr = self._subjects(seen := Seen())
        if tr:
            runs = [run for subject in subjects for run in subject.runs]
            self._first_scans = frozenset(run.start for run in runs)
            _note_coverage(runs, tr, seen)
            if not self.uneven:
                _check_lengths(runs)
        return Recording(
            subjects,
            tr,
            self.test_runs,
            other_files=seen.files,
            simulated=self.simulated,
            notes=list(seen.notes.values()),
        )

    def _timing(self) -> dict[str, Any]:
        own, starts = self._word_options(), self._first_scans
        shared = len(starts) == 1 and not isinstance(self.start, dict)
        return own | ({"start": min(starts)} if shared else {})

    @classmethod
    def timed_rows(cls, words: Path | Held, timing: Mapping[str, Any]) -> TimedRows:
        own = cls.model_validate({**timing, "words": "-", "responses": "-"})
        runs = {run or ONLY_RUN: each for run, each in own._word_file(words, Seen()).items()}
        if own.tr is None:
            return rows_of_words(runs)
        starts = {run: own._start(run) for run in runs}
        return rows_of_scans(
            runs, starts, own.tr, own._step(own.tr), own.resample, own._delays(own.tr)
        )

    def _subjects(self, seen: Seen) -> tuple[list[Subject], float | None]:
        """With the seconds between their scans."""
        found, clock = self._files(self.start if isinstance(self.start, dict) else (), seen), None
        if self.rows == "scans":
            files = {
                (subject, run): [
                    f for p in paths.values() for f in patterns.by_hemisphere(p).values()
                ]
                for subject, runs in found.items()
                for run, paths in runs.items()
            }
            clock = self._clock(files, seen)
        matched: Matched = {}
        subjects = [self._subject(name, runs, clock, matched, seen) for name, runs in found.items()]
        self._check_matched(matched, seen)
        return subjects, clock.tr if clock else None

    def _subject(
        self, name: str, files: _Runs, clock: Clock | None, matched: Matched, seen: Seen
    ) -> Subject:
        words_of = partial(self._words, name, count=len(files), seen=seen)
        if self._from_mne:
            given = words_of if self.words else None
            return self._mne_subject(name, files, given, self._listed_regions(seen), seen)
        places = {
            path: {"subject": name, "run": run, "repeat": repeat}
            for run, paths in files.items()
            for repeat, path in paths.items()
        }
        first = next(iter(places))
        selection = self._selection(first, list(places.values()), seen) if is_image(first) else None
        regions = () if selection else self._listed_regions(seen)
        runs, header = [], None
        for run, paths in files.items():
            repeats = []
            for path in paths.values():
                responses = self._responses(path, selection, seen)
                if responses.names:  # Later files may order their columns otherwise.
                    header = header or regions or responses.names
                    responses = responses.columns(header)
                repeats.append(self._presentation(responses, places[path], matched))
            start = clock.starts[name, run] if clock else 0.0
            runs.append(Run(run, words_of(run), repeats, start))
        if selection:
            return self._image_subject(name, runs, selection, seen)
        return self._labelled(name, runs, regions, header)

    def _presentation(
        self, responses: Responses, place: Mapping[str, str], matched: Matched
    ) -> Presentation:
        fields = {name for path in self.responses for name in patterns.fields(path)}
        own = {name: value for name, value in place.items() if value and name in fields}
        trim = self.trim if self.rows == "scans" else (0, 0)
        return self._with_confounds(own, responses, trim, matched)

    def _labelled(
        self, name: str, runs: Sequence[Run], regions: Sequence[str], header: Sequence[str] | None
    ) -> Subject:
        if header and len(header) > MAX_NAMED_REGIONS and not regions:
            return Subject(name, runs, columns=header)
        if len(runs[0].responses.shape) == 3:
            return self._sensors_by_bins(name, runs, regions)
        return Subject(name, runs, header or regions or None, header)

    def _responses(self, path: Path, selection: Selection | None, seen: Seen) -> Responses:
        if selection:
            seen.files += list(patterns.by_hemisphere(path).values())[1:]
            responses = self._checked(selection.open(path))
            return (
                averaged(responses, selection.regions or ()) if self.average_regions else responses
            )
        if has_suffix(path, PARCELS):
            return self._checked(open_parcels(path))
        return self._checked(open_responses(path, self.variable, self))

    def _checked(self, responses: Responses) -> Responses:
        if len(responses.shape) == 3 and self.rows == "scans":
            raise InputError(
                f"{responses.path}: the array has 3 axes, {responses.shape}, but scans by columns "
                "is 2. For words by sensors by time bins, set `rows: words`."
            )
        if codes := self.missing_values:
            read = responses.read
            return replace(
                responses,
                read=lambda: without_codes(np.asarray(read()), codes),
                part=[responses.part, codes],
            )
        return responses


def _note_coverage(runs: Sequence[Run], tr: float, seen: Seen) -> None:
    for run in runs:
        end, last = run.start + tr * run.responses.shape[0], run.words.offsets.max()
        if not end - 60 < last < end + tr:
            note = (
                f"The last word of {run.words.path.name} ends at {last:g} s, and the scans of "
                f"{run.responses.path.name} at {end:g} s. Check `tr` and `start`."
            )
            seen.notes.setdefault("coverage", note)


def _check_lengths(runs: Sequence[Run]) -> None:
    """With one clock for all, another length suggests scans that only some files dropped."""
    first: dict[Words, Responses] = {}
    for run in runs:
        other = first.setdefault(run.words, run.responses)
        if other.shape[0] != run.responses.shape[0]:
            raise InputError(
                f"{run.responses.path} has {run.responses.shape[0]} scans, but {other.path} has "
                f"{other.shape[0]}. If both start at the same moment, set `uneven: true`."
            )
