"""A user's own continuous recording."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from harness.api import Held, InputError, Protocol, TimedRows, listing, suggest

from ..continuous import patterns
from ..continuous.confounds import read_confounds
from ..continuous.new_words import rows_of_scans, rows_of_words
from ..continuous.nifti import Mask
from ..continuous.recording import Presentation, Recording, Run, Subject
from ..continuous.responses import NIFTI, Responses, has_suffix, open_responses
from ..continuous.words import Words
from ..missing_values import MissingValues, without_codes
from .seen import Seen
from .sensors import Sensors, is_mne
from .sounds import Sounds

MAX_NAMED_REGIONS = 500
ONLY_RUN = "1"
_Files = dict[str, dict[str, dict[str, Path]]]  # By subject, run and repeat.


class TimeSeries(Sounds, MissingValues, Sensors):
    """Your own recording of people who heard or read a text: word times, and responses.

    Rows are scans (fMRI) or words (word-locked MEG, EEG or ECoG). Paths may hold `{subject}` and
    `{run}`. Three or more runs are held out whole, and fewer are cut into contiguous blocks.
    """

    version = 3
    in_memory = dict.fromkeys(("words", "responses"), f"{__package__}.arrays:Arrays")

    words: Path | None = None
    """A TextGrid, or a table (BIDS events too) with a column of words, one of onsets, and
    optionally `offset` or `duration`, and `run`; or the JSON of Gentle, WhisperX or the Montreal
    Forced Aligner. Only MNE's epochs can do without it, since their metadata hold the words."""
    responses: tuple[Path, ...] = Field(min_length=1)
    """Text, .npy, HDF5, .mat or NIfTI files with time down the rows: a path, or several. Files
    that differ only in `{repeat}` are presentations of one run, and are averaged."""
    rows: Literal["scans", "words"] = "scans"
    """What a row of the responses is. With `words`, a file may be words by sensors by time bins."""
    tr: float | None = Field(None, ge=0.01, le=30)
    """Seconds from one scan to the next."""
    start: float | dict[str, float] = 0.0
    """The time of each file's first scan on the words' clock, in seconds; or that for each run."""
    subjects: tuple[str, ...] = ()
    """Default: all that the files have."""
    runs: tuple[str, ...] = ()
    """Default: all that the files have."""
    test_runs: tuple[str, ...] = ()
    """Runs to test on, after training on the others. Their repeats give a noise ceiling."""
    uneven: bool = False
    """Whether subjects may lack runs, or have other numbers of scans than each other."""
    variable: str | None = None
    """The array in an HDF5 or .mat file. Default: its only one."""
    mask: Path | None = None
    """For NIfTI: an image on the same grid, whose non-zero voxels are read."""
    regions: tuple[str, ...] = ()
    """The region of each column or sensor, or the names of a mask's labels 1, 2, ... In a text
    file with a header, the columns to read; by default all, each as its own region."""
    confounds: tuple[Path, ...] = ()
    """Files of nuisance regressors to remove from the responses, such as fMRIPrep's."""
    confound_columns: tuple[str, ...] = ()
    """Names, or patterns such as `"trans_?"`. Default: all."""
    simulated: bool = False
    """Marks the results as coming from simulated responses."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.words is None and not self._from_mne:
            raise InputError("Give `words`, the file of the words and their times.")
        if self._from_mne and self.rows != "words":
            raise InputError("MNE's files give a response to each word. Set `rows: words`.")
        if self.rows == "scans" and self.tr is None:
            raise InputError("Give `tr`, the seconds between scans, or `rows: words`.")
        unused = {"tr", "start", "resample", "delays"} & self.model_fields_set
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
        if any(has_suffix(path, NIFTI) != bool(self.mask) for path in self.responses):
            raise InputError("NIfTI responses need a `mask`, and other files cannot take one.")
        if self.confound_columns and not self.confounds:
            raise InputError("`confound_columns` needs `confounds`, the files that have them.")
        for name in ("subject", "run"):
            has = {name in patterns.fields(path) for path in self.responses}
            if len(has) > 1:
                raise InputError(f"Put {{{name}}} in every path of `responses`, or in none.")
            told = patterns.fields(self.words) if self.words else set()
            needed = name in told or len(getattr(self, f"{name}s")) > 1
            if needed and not any(has):
                raise InputError(f"Put {{{name}}} in `responses`, which needs a file for each.")

    def recording(self, protocol: Protocol) -> Recording:
        subjects = self._subjects(seen := Seen())
        if not self.uneven and self.rows == "scans":
            _check_lengths(subjects)
        return Recording(
            subjects,
            self.tr,
            self.test_runs,
            other_files=seen.files,
            simulated=self.simulated,
            notes=list(seen.notes.values()),
        )

    def _timing(self) -> dict[str, Any]:
        own = self._word_options()
        return own | ({"start": self.start} if self.tr and isinstance(self.start, float) else {})

    @classmethod
    def timed_rows(cls, words: Path | Held, timing: Mapping[str, Any]) -> TimedRows:
        own = cls.model_validate({**timing, "words": "-", "responses": "-"})
        runs = {run or ONLY_RUN: each for run, each in own._word_file(words, Seen()).items()}
        if own.tr is None:
            return rows_of_words(runs)
        starts = {run: own._start(run) for run in runs}
        return rows_of_scans(runs, starts, own.tr, own.resample, own._delays(own.tr))

    def _subjects(self, seen: Seen) -> list[Subject]:
        return [self._subject(name, runs, seen) for name, runs in self._files(seen).items()]

    def _files(self, seen: Seen) -> _Files:
        """The files of responses, once it is clear that none is missing."""
        known = {"subject": self.subjects, "run": self.runs}
        told = patterns.matches(self.words, known) if self.words else []
        if self.words and not told:
            raise patterns.no_match(self.words)
        runs = [values["run"] for values in told if "run" in values]
        if self.words and not runs:
            in_table = self._word_file(patterns.filled(self.words, told[0]), seen)
            runs = [run for run in in_table if run is not None]
        found: _Files = defaultdict(lambda: defaultdict(dict))
        taken: set[Path] = set()
        # Paths with {repeat} go first, or a {run} in another could swallow their endings.
        for pattern in sorted(self.responses, key=lambda p: "repeat" not in patterns.fields(p)):
            # Known runs go first too, since they settle where a name with `_` in it ends.
            fits = patterns.matches(pattern, known | {"run": self.runs or runs})
            fits += patterns.matches(pattern, known)
            if not fits:
                raise patterns.no_match(pattern)
            for values in fits:
                if (path := patterns.filled(pattern, values)) not in taken:
                    taken.add(path)
                    subject = values.get("subject", (*self.subjects, "")[0])
                    run = values.get("run", (*self.runs, *runs, ONLY_RUN)[0])
                    repeats, repeat = found[subject][run], values.get("repeat", "")
                    if repeat in repeats or (repeats and not repeat):
                        raise InputError(
                            f"{path} and {next(iter(repeats.values()))} are both run {run!r}. "
                            "Keep one or, if they are repeats, name both with {repeat}."
                        )
                    repeats[repeat] = path
        runs = patterns.natural_order(self.runs or [*runs, *(r for f in found.values() for r in f)])
        told_subjects = (values["subject"] for values in told if "subject" in values)
        subjects = patterns.natural_order(self.subjects or [*found, *told_subjects])
        for run in [*self.test_runs, *(self.start if isinstance(self.start, dict) else ())]:
            if run not in runs and (run in self.test_runs or not self.runs):
                raise InputError(f"There is no run {run!r}. {suggest(run, runs)}")
        for subject in subjects:
            self._check_complete(subject, runs, list(found[subject]))
        return {s: {run: found[s][run] for run in runs if run in found[s]} for s in subjects}

    def _check_complete(self, subject: str, runs: Sequence[str], has: Sequence[str]) -> None:
        absent = [run for run in runs if run not in has]
        if absent and "run" not in patterns.fields(self.responses[0]) and has:
            raise InputError(
                f"{self.words} has {len(runs)} runs, but {self.responses[0]} is 1 file. "
                "Give each run its own file, with {run} in `responses`."
            )
        if absent and not (self.uneven and has):
            path = patterns.filled(self.responses[0], {"subject": subject, "run": absent[0]})
            raise InputError(
                f"{path}: no such file, so {f'subject {subject!r}' if subject else 'the data'} has "
                f"{len(has)} of the {len(runs)} runs. Add it, choose with `subjects` or `runs`, or "
                "allow missing runs with `uneven: true`."
            )

    def _words(self, subject: str, run: str, count: int, seen: Seen) -> Words:
        assert self.words is not None
        path = patterns.filled(self.words, {"subject": subject, "run": run})
        if not path.is_file():
            has = len(patterns.matches(patterns.filled(self.words, {"subject": subject}), {}))
            raise InputError(
                f"{path}: no such file, so there are words for {has} of the {count} runs. "
                "Add it, or choose with `runs`."
            )
        return self._of_run(path, run, 1 if "run" in patterns.fields(self.words) else count, seen)

    def _of_run(self, path: Path | Held, run: str, count: int, seen: Seen) -> Words:
        """One run's words, from a file that should have those of `count` runs."""
        by_run = self._word_file(path, seen)
        if run in by_run:
            return by_run[run]
        if len(by_run) == count == 1:
            return next(iter(by_run.values()))
        if None in by_run:
            raise InputError(
                f"{path} has the words of 1 run, but the responses have {count}. Put {{run}} in "
                "`words`, or a column `run` in the table. For the same words again, use {repeat}."
            )
        raise InputError(
            f"{path}: none of its {len(by_run)} runs is {run!r}, one of the responses' {count}. "
            + suggest(run, map(str, by_run))
        )

    def _subject(self, name: str, files: Mapping[str, Mapping[str, Path]], seen: Seen) -> Subject:
        if self._from_mne:
            words_of = partial(self._words, name, count=len(files), seen=seen)
            given = words_of if self.words else None
            return self._mne_subject(name, files, given, self.regions, seen)
        mask = Mask.read(patterns.filled(self.mask, {"subject": name})) if self.mask else None
        seen.files += [mask.path] if mask else []
        runs, header = [], None
        for run, paths in files.items():
            repeats = []
            for repeat, path in paths.items():
                responses = self._responses(path, mask, seen)
                if responses.names:  # Later files may order their columns otherwise.
                    header = header or self.regions or responses.names
                    responses = responses.columns(header)
                place = {"subject": name, "run": run, "repeat": repeat}
                repeats.append(Presentation(responses, self._confounds(place, responses, seen)))
            words = self._words(name, run, len(files), seen)
            runs.append(Run(run, words, repeats, self._start(run)))
            self._note_coverage(runs[-1], seen)
        if mask:
            regions = _label_names(mask, self.regions) if self.regions else None
            return Subject(name, runs, regions, coordinates=mask.coordinates, mni=mask.mni)
        return self._labelled(name, runs, header)

    def _labelled(self, name: str, runs: Sequence[Run], header: Sequence[str] | None) -> Subject:
        if header and len(header) > MAX_NAMED_REGIONS and not self.regions:
            return Subject(name, runs, columns=header)
        if len(runs[0].responses.shape) == 3:
            return self._sensors_by_bins(name, runs, self.regions)
        return Subject(name, runs, header or self.regions or None, header)

    def _responses(self, path: Path, mask: Mask | None, seen: Seen) -> Responses:
        if mask is None:
            responses = open_responses(path, self.variable, self)
        else:
            responses, stated = mask.open(path)
            if self.tr and stated not in (0, 1) and abs(stated - self.tr) > 1e-3:
                note = f"`tr` is {self.tr:g} s, but the header of {path.name} says {stated:g} s."
                seen.notes.setdefault("tr", note)
        return self._checked(responses)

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

    def _confounds(
        self, place: Mapping[str, str], responses: Responses, seen: Seen
    ) -> np.ndarray | None:
        if not self.confounds:
            return None
        # A file must be this presentation's own: another's motion would remove nothing.
        own = {name for path in self.responses for name in patterns.fields(path) if place[name]}
        paths = [patterns.filled(p, place) for p in self.confounds if patterns.fields(p) == own]
        if not paths:
            names = listing(f"{{{name}}}" for name in sorted(own)) or "no field"
            raise InputError(f"{responses.path} needs a path in `confounds` with {names} in it.")
        path = next((path for path in paths if path.is_file()), None)
        if path is None:
            raise patterns.no_match(paths[0])
        seen.files.append(path)
        return read_confounds(path, self.confound_columns, self, responses)

    def _start(self, run: str) -> float:
        if not isinstance(self.start, dict):
            return self.start
        if run not in self.start:
            raise InputError(f"`start` has {listing(self.start)}, but not the run {run!r}.")
        return self.start[run]

    def _note_coverage(self, run: Run, seen: Seen) -> None:
        if self.tr:
            end, last = run.start + self.tr * run.responses.shape[0], run.words.offsets[-1]
            if not end - 60 < last < end + self.tr:
                note = (
                    f"The last word of {run.words.path.name} ends at {last:g} s, and the scans of "
                    f"{run.responses.path.name} at {end:g} s. Check `tr` and `start`."
                )
                seen.notes.setdefault("coverage", note)


def _label_names(mask: Mask, names: Sequence[str]) -> list[str]:
    if mask.labels.max() != len(names):
        raise InputError(
            f"{mask.path}: its labels go up to {mask.labels.max()}, but `regions` has {len(names)} "
            "names. Name every label from 1."
        )
    return [names[label - 1] for label in mask.labels]


def _check_lengths(subjects: Sequence[Subject]) -> None:
    """With one clock for all, another length suggests scans that only some files dropped."""
    first: dict[Words, Responses] = {}
    for run in (run for subject in subjects for run in subject.runs):
        other = first.setdefault(run.words, run.responses)
        if other.shape[0] != run.responses.shape[0]:
            raise InputError(
                f"{run.responses.path} has {run.responses.shape[0]} scans, but {other.path} has "
                f"{other.shape[0]}. If both start at the same moment, set `uneven: true`."
            )
