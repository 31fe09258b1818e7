"""The base of the continuous benchmarks: from a recording to tasks."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat

from harness.api import (
    Benchmark,
    FoldPlan,
    InputError,
    Protocol,
    Reading,
    Stimuli,
    Targets,
    Task,
    cached_arrays,
    digest,
    listing,
)

from . import cleaning
from .division import GAP_ROWS, divide
from .extra import neuro
from .recording import Presentation, Recording, Run, Subject
from .resampling import HRFS, Resampling
from .words import Words

BLOCKED = Protocol(
    name="blocked",
    controls=[{"use": "word_count"}],  # Resampled to scans, it is the word rate.
    leak_check="oasm",
    reading=Reading.model_validate({"bidirectional_context": {"words": 31}}),
    folds=FoldPlan(gap=GAP_ROWS),
)
DELAY_SECONDS = (2, 4, 6, 8)
MIN_ROWS = 10


@dataclass(frozen=True, eq=False)
class _Rows:
    """The rows of a run that are scored."""

    numbers: np.ndarray
    """Which scans, or which words, they are."""
    in_file: np.ndarray
    times: np.ndarray


_Member = tuple[Subject, list[_Rows]]


class Continuous(Benchmark):
    """A subclass reads its files into a `Recording`. The rest is done here."""

    protocols: ClassVar[Sequence[Protocol]] = (BLOCKED,)

    resample: Literal["lanczos", "bin-sum", "bin-mean", "spm", "glover"] = "lanczos"
    """How words become scans: a three-lobe Lanczos filter, the sum or mean of the words within
    each scan, or convolution with the `spm` or `glover` haemodynamic response."""
    delays: tuple[Annotated[int, Field(ge=0, le=1000)], ...] | None = Field(
        None, min_length=1, max_length=32
    )
    """In scans; each gets its own copy of the features. Default: those nearest to 2, 4, 6 and
    8 s or, with a haemodynamic response, just 0."""
    trim: tuple[NonNegativeInt, NonNegativeInt] = (0, 0)
    """The rows to drop at the start and at the end of each run, before anything else."""
    high_pass: PositiveFloat | None = 128.0
    """Drift with a period of this many seconds or more is removed from each run's responses.
    `null` turns that off."""
    detrend: int = Field(2, ge=0, le=5)
    """The degree of the polynomial that is removed with it."""

    @abstractmethod
    def recording(self, protocol: Protocol) -> Recording:
        """Open the files. Responses are read later, and only if the cache lacks them."""

    def usable(self, run: Run, times: np.ndarray) -> np.ndarray:
        """A mask of the rows at these times to keep, for a dataset with a rule of its own."""
        return np.ones(len(times), dtype=bool)

    def tasks(self, protocol: Protocol) -> list[Task]:
        if self.resample in HRFS:
            neuro("nilearn")
        recording = self.recording(protocol)
        # Subjects with the same rows share a task, and so each fit's decomposition.
        alike: dict[str, list[_Member]] = defaultdict(list)
        for subject in recording.subjects:
            rows = [self._rows(run, recording.tr) for run in subject.runs]
            layout = [(run.name, run.words, len(run.repeats) > 1) for run in subject.runs]
            alike[digest(layout, [(r.numbers, r.times) for r in rows])].append((subject, rows))
        made = [self._task(recording, members, protocol) for members in alike.values()]
        tasks = [task for task, alive in made if alive] or [made[0][0]]
        notes = list(recording.notes)
        if dead := {s for task, alive in made if not alive for s in task.targets.subjects or ()}:
            notes.append(f"Left out subjects with no usable target: {listing(sorted(dead))}.")
        return [replace(tasks[0], notes=[*notes, *tasks[0].notes]), *tasks[1:]]

    def _rows(self, run: Run, tr: float | None) -> _Rows:
        count = run.responses.shape[0]
        if tr is None:
            rows = _word_rows(run)
        else:
            run.check_timing(tr)
            rows = _Rows(np.arange(count), np.arange(count), run.start + tr * np.arange(count))
        total = count if tr else len(run.words.texts)
        kept = (rows.numbers >= self.trim[0]) & (rows.numbers < total - self.trim[1])
        kept &= self.usable(run, rows.times)
        if kept.sum() < MIN_ROWS:
            raise InputError(
                f"{run.responses.path}: {kept.sum()} of its {count} rows are left with "
                f"`trim: {list(self.trim)}`, and a run needs {MIN_ROWS}."
            )
        return _Rows(rows.numbers[kept], rows.in_file[kept], rows.times[kept])

    def _task(
        self, recording: Recording, members: Sequence[_Member], protocol: Protocol
    ) -> tuple[Task, bool]:
        """The task of subjects with the same rows, and whether any target can be scored."""
        subject, rows = members[0]
        kept = {run.name: part for run, part in zip(subject.runs, rows, strict=True)}
        words = _words(recording, subject)
        unit = "scan" if recording.tr else "word"
        ids = [f"{run}:{unit}{number}" for run, part in kept.items() for number in part.numbers]
        runs = [run for run, part in kept.items() for _ in part.numbers]
        first = {tuple(each.texts): run for run, each in reversed(words.items())}
        stories = {run: first[tuple(each.texts)] for run, each in words.items()}
        step = recording.tr or min(each.pace for each in words.values())
        division = divide(protocol.folds, ids, runs, stories, step, recording.test_runs)
        targets, ceiling, alive = self._targets(members, recording.test_runs or list(kept))
        to_rows = None
        if recording.tr:
            to_rows = Resampling(
                tuple(each.midpoints for each in words.values()),
                tuple(kept[run].times if run in kept else np.empty(0) for run in words),
                recording.tr,
                self.resample,
                self._delays(recording.tr),
            )
        documents = tuple(each.document(run) for run, each in words.items())
        task = Task(
            stimuli=Stimuli(documents, recording.annotations),
            targets=targets,
            protocol=protocol.model_copy(update={"folds": division.plan}),
            rows=ids,
            to_rows=to_rows,
            groups=division.groups,
            folds=division.folds,
            planned=not recording.test_runs,
            ceiling=ceiling,
            ceiling_method="" if ceiling is None else "repeats",
            extras={"runs": runs, "times": np.concatenate([part.times for part in rows])},
            sources=recording.sources([subject for subject, _ in members]),
            simulated=recording.simulated,
            notes=division.notes,
        )
        return task, alive

    def _delays(self, tr: float) -> tuple[int, ...]:
        usual = [0] if self.resample in HRFS else [max(int(s / tr + 0.5), 1) for s in DELAY_SECONDS]
        return tuple(sorted(set(self.delays or usual)))

    def _targets(
        self, members: Sequence[_Member], tested: Sequence[str]
    ) -> tuple[Targets, np.ndarray | None, bool]:
        subjects = [subject for subject, _ in members]
        edges = np.cumsum([0, *(subject.width for subject in subjects)]).tolist()
        count = sum(len(rows.times) for rows in members[0][1])

        def fill(arrays: Mapping[str, np.ndarray]) -> None:
            for member, low, high in zip(members, edges, edges[1:], strict=False):
                self._store(member, tested, {k: array[low:high] for k, array in arrays.items()})

        data = [([run.repeats for run in subject.runs], rows) for subject, rows in members]
        key = digest(data, self.high_pass, self.detrend)
        # Stored by column, since targets are read a chunk of columns at a time.
        shapes = {"values": (edges[-1], count), "ceiling": (edges[-1],), "usable": (edges[-1],)}
        label = f"cleaned responses of {self.use}"
        arrays = cached_arrays(digest(key, tested, self.fingerprint()["code"]), label, shapes, fill)
        places = [s.coordinates for s in subjects if s.coordinates is not None]
        targets = Targets(
            np.asarray(arrays["values"]).T,
            [
                f"{s.name}:{column}" if s.name else str(column)
                for s in subjects
                for column in s.columns or range(s.width)
            ],
            subjects=[s.name for s in subjects for _ in range(s.width)],
            regions=[region for s in subjects for region in s.regions or [""] * s.width],
            coordinates=np.vstack(places) if len(places) == len(subjects) else None,
            key=key,
            mni=all(s.mni for s in subjects),
        )
        repeated = all(len(run.repeats) > 1 for run in subjects[0].runs if run.name in tested)
        ceiling = np.array(arrays["ceiling"], dtype=float) if repeated else None
        return targets, ceiling, bool(arrays["usable"].any())

    def _store(self, member: _Member, tested: Sequence[str], out: Mapping[str, np.ndarray]) -> None:
        """Clean a subject's runs, one file at a time."""
        subject, kept = member
        missing, dead = np.zeros((2, subject.width), dtype=bool)
        start, shares, sizes = 0, [], []
        for run, rows in zip(subject.runs, kept, strict=True):
            mean, share = cleaning.average(self._clean(repeat, rows) for repeat in run.repeats)
            out["values"][:, start : start + len(mean)] = mean.T
            start += len(mean)
            missing |= np.isnan(mean[0])
            dead |= ~mean.any(axis=0)
            if run.name in tested:
                shares.append(share)
                sizes.append(len(mean))
        out["values"][dead & ~missing] = 0  # Dead in one run is dead: the core then reports it.
        out["usable"][:] = ~(dead | missing)
        out["ceiling"][:] = cleaning.ceiling(np.average(shares, axis=0, weights=sizes))

    def _clean(self, repeat: Presentation, rows: _Rows) -> np.ndarray:
        confounds = None if repeat.confounds is None else repeat.confounds[rows.in_file]
        duration, count = rows.times[-1] - rows.times[0], len(rows.times)
        if self.high_pass and self.high_pass < 4 * duration / count:
            raise InputError(
                f"`high_pass: {self.high_pass:g}` would remove most of {repeat.responses.path}, "
                f"whose rows are {duration / (count - 1):.3g} s apart. It is a period in seconds, "
                "such as 128, and not a frequency."
            )
        drift = cleaning.drift_terms(rows.times, self.high_pass, self.detrend)
        basis = cleaning.nuisance_basis(drift, confounds)
        if 2 * basis.shape[1] > count:
            raise InputError(
                f"{repeat.responses.path}: {basis.shape[1]} drift terms and confounds would remove "
                f"most of its {count} rows. Use fewer `confound_columns`, or a longer `high_pass`."
            )
        return cleaning.clean(repeat.responses.load(), rows.in_file, basis)


def _words(recording: Recording, subject: Subject) -> dict[str, Words]:
    """Each run's words. Runs that only others have are included, to share one extraction."""
    everyone = sorted(recording.subjects, key=lambda each: -len(each.runs))
    words = {run.name: run.words for each in everyone for run in each.runs}
    own = {run.name: run.words for run in subject.runs}
    in_order = [run for run in words if run in own] == list(own)
    return words if in_order and all(words[run] is own[run] for run in own) else own


def _word_rows(run: Run) -> _Rows:
    """A row for each word, but for those whose epoch was rejected: all NaN, in any repeat."""
    words, count = run.words, run.responses.shape[0]
    if count not in (len(words.texts), len(words.kept)):
        raise InputError(
            f"{run.responses.path} has {count} rows, but {words.path} has {len(words.texts)} "
            "words. Give each word one row, with NaN throughout for a rejected epoch."
        )
    in_file = np.flatnonzero(words.kept) if count == len(words.kept) else np.arange(count)
    rejected = np.zeros(len(in_file), dtype=bool)
    for repeat in run.repeats:
        values = repeat.responses.load()
        suspects = np.flatnonzero(np.isnan(values[in_file, 0]))
        rejected[suspects] |= np.array([np.isnan(values[in_file[i]]).all() for i in suspects], bool)
    # A run with nothing in it keeps its rows, so that its subject is reported as left out.
    numbers = np.flatnonzero(~rejected | rejected.all())
    return _Rows(numbers, in_file[numbers], words.onsets[numbers])
