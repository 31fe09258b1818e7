"""The base of the continuous benchmarks: from a recording to tasks."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat

from harness.api import (
    Added,
    Benchmark,
    Exclusion,
    FoldPlan,
    InputError,
    Preparation,
    Protocol,
    Reading,
    Stimuli,
    Task,
    Timeline,
    blocked_v2,
    digest,
    listing,
)

from .. import protocols as sentences
from .cleaned import Cleaner
from .division import GAP_ROWS, divide
from .extra import neuro
from .recording import Recording, Run, Subject
from .resampling import HRFS, Resampling
from .rows import Member, Rows, rejected_words, word_rows
from .words import Words

BLOCKED = Protocol(
    name="blocked",
    controls=[{"use": "word_count"}],  # Resampled to scans, it is the word rate.
    leak_check="oasm",
    reading=Reading.model_validate({"bidirectional_context": {"words": 31}}),
    folds=FoldPlan(gap=GAP_ROWS),
    note=sentences.BLOCKED.note,
)
ONE_RUN = BLOCKED.model_copy(update={"folds": FoldPlan(method="contiguous", gap=GAP_ROWS)})
# For users' own files, in which a censored scan or an empty cell leaves out only itself.
WITH_GAPS = tuple(
    sentences.variant(each, missing="auto") for each in (BLOCKED, blocked_v2(BLOCKED))
)
DELAY_SECONDS = (2, 4, 6, 8)
MIN_ROWS = 10

# The types of the options to which a dataset may give defaults of its own.
Resample = Literal["lanczos", "bin-sum", "bin-mean", "spm", "glover"]
Delays = Annotated[
    tuple[Annotated[int, Field(ge=0, le=1000)], ...] | None, Field(min_length=1, max_length=32)
]
Trim = tuple[NonNegativeInt, NonNegativeInt]
Degree = Annotated[int, Field(ge=0, le=5)]


class Continuous(Benchmark):
    """A subclass reads its files into a `Recording`. The rest is done here."""

    protocols: ClassVar[Sequence[Protocol]] = (BLOCKED, blocked_v2(BLOCKED))

    resample: Resample = "lanczos"
    """How words become scans: a three-lobe Lanczos filter, the sum or mean of the words within
    each scan, or convolution with the `spm` or `glover` haemodynamic response."""
    delays: Delays = None
    """In scans, or in units of `step`; each gets its own copy of the features. Default: those
    nearest to 2, 4, 6 and 8 s or, with a haemodynamic response, just 0."""
    step: Added[Annotated[float, Field(ge=0.01, le=30)] | None] = None
    """The width in seconds of the filter or bin, and the unit of `delays`. Default: one scan, but
    2 s for shorter scans under the default `delays`, so that no word falls between two delays."""
    trim: Trim = (0, 0)
    """The rows to drop at the start and at the end of each run, before anything else. Default:
    none, unless the protocol has its own."""
    high_pass: PositiveFloat | None = 128.0
    """Drift with a period of this many seconds or more is removed from each run's responses.
    `null` turns that off."""
    detrend: Degree = 2
    """The degree of the polynomial that is removed with it."""

    @abstractmethod
    def recording(self, protocol: Protocol) -> Recording:
        """Open the files. Responses are read later, and only if the cache lacks them."""

    def usable(self, run: Run, times: np.ndarray) -> np.ndarray:
        """A mask of the rows at these times to keep, for a dataset with a rule of its own."""
        return np.ones(len(times), dtype=bool)

    def tasks(self, protocol: Protocol) -> list[Task]:
        if "trim" in protocol.settings and "trim" not in self.model_fields_set:
            return self.model_copy(update={"trim": protocol.settings["trim"]}).tasks(protocol)
        if self.resample in HRFS:
            neuro("nilearn")
        recording = self.recording(protocol)
        # Subjects with the same rows share a task, and so each fit's decomposition.
        alike: dict[str, list[Member]] = defaultdict(list)
        # A rejected epoch is no row. To be averaged, though, subjects need the same rows.
        together = protocol.aligned and protocol.missing in ("auto", "skip")
        rejected = rejected_words(recording.subjects, together) if recording.tr is None else {}
        for subject in recording.subjects:
            rows = [self._rows(run, recording.tr, rejected) for run in subject.runs]
            layout = [(run.name, run.words, len(run.repeats) > 1) for run in subject.runs]
            alike[digest(layout, [(r.numbers, r.times) for r in rows])].append((subject, rows))
        made = [self._task(recording, members, protocol) for members in alike.values()]
        tasks = [task for task, alive in made if alive] or [made[0][0]]
        notes = list(recording.notes)
        ends = zip(("first", "last"), self.trim, strict=True)
        if trimmed := " and ".join(f"the {end} {count}" for end, count in ends if count):
            notes.append(f"Left out {trimmed} rows of each run.")
        if dead := {s for task, alive in made if not alive for s in task.targets.subjects or ()}:
            note = f"Left out subjects with no usable target: {listing(sorted(dead))}."
            notes.append(Exclusion(note, len(dead), "participant", "with no usable response"))
        return [replace(tasks[0], notes=[*notes, *tasks[0].notes]), *tasks[1:]]

    def _rows(self, run: Run, tr: float | None, rejected: Mapping[Run, np.ndarray]) -> Rows:
        count = run.responses.shape[0]
        if tr is None:
            rows = word_rows(run, rejected[run])
        else:
            run.check_timing(tr)
            rows = Rows(np.arange(count), np.arange(count), run.start + tr * np.arange(count))
        total = count if tr else len(run.words.texts)
        kept = (rows.numbers >= self.trim[0]) & (rows.numbers < total - self.trim[1])
        kept &= self.usable(run, rows.times)
        if kept.sum() < MIN_ROWS:
            raise InputError(
                f"{run.responses.path}: {kept.sum()} of its {count} rows are left with "
                f"`trim: {list(self.trim)}`, and a run needs {MIN_ROWS}."
            )
        return Rows(rows.numbers[kept], rows.in_file[kept], rows.times[kept])

    def _task(
        self, recording: Recording, members: Sequence[Member], protocol: Protocol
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
        span = max(each.span for each, _ in members)
        division = divide(protocol.folds, ids, runs, stories, step, recording.test_runs, span)
        cleaner = Cleaner(self.high_pass, self.detrend, self.use, self.fingerprint()["code"])
        targets, ceiling, alive = cleaner.targets(members, recording.test_runs or list(kept))
        to_rows = None
        if recording.tr:
            to_rows = Resampling(
                tuple(each.midpoints for each in words.values()),
                tuple(kept[run].times if run in kept else np.empty(0) for run in words),
                self._step(recording.tr),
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
            timeline=Timeline(runs, np.concatenate([part.times for part in rows])),
            timing={"use": "timeseries", **self._timing(), **self._sampling(recording.tr)},
            preparation=self._preparation(recording, [subject for subject, _ in members]),
            domain="brain",
            sources=recording.sources([subject for subject, _ in members]),
            simulated=recording.simulated,
            notes=division.notes,
        )
        return task, alive

    def _preparation(self, recording: Recording, subjects: Sequence[Subject]) -> Preparation:
        first, runs = subjects[0], [run for subject in subjects for run in subject.runs]
        confounds = [each.confounds for run in runs for each in run.repeats]
        facts: dict[str, Any] = {}
        if tr := recording.tr:
            starts, step = [run.start for run in runs], self._step(tr)
            facts = {"tr": tr, "starts": (min(starts), max(starts)), "step": step}
            facts |= {"resample": self.resample, "delays": [k * step for k in self._delays(tr)]}
        elif (latency := first.layout.get("latency")) is not None:
            middle = (latency.min() + latency.max()) / 2000
            facts = {
                "epoch": np.round([middle - first.span / 2, middle + first.span / 2], 6).tolist()
            }
        return Preparation(
            runs=len(first.runs),
            test_runs=sum(run.name in recording.test_runs for run in first.runs),
            repeats=max(len(run.repeats) for run in runs),
            trim=self.trim,
            high_pass=self.high_pass,
            detrend=self.detrend,
            confounds=max(0 if each is None else each.shape[1] for each in confounds),
            **facts,
        )

    def _timing(self) -> dict[str, Any]:
        """The options of `timeseries` by which an encoder should read new words."""
        return {}

    def _sampling(self, tr: float | None) -> dict[str, Any]:
        if tr is None:
            return {"rows": "words"}
        step = {} if self._step(tr) == tr else {"step": self._step(tr)}
        return {"tr": tr, "resample": self.resample, "delays": self._delays(tr), **step}

    def _step(self, tr: float) -> float:
        widened = not self.delays and self.resample not in HRFS
        return self.step or max(tr, float(DELAY_SECONDS[0]) * widened)

    def _delays(self, tr: float) -> tuple[int, ...]:
        nearest = [max(int(seconds / self._step(tr) + 0.5), 1) for seconds in DELAY_SECONDS]
        return tuple(sorted(set(self.delays or ([0] if self.resample in HRFS else nearest))))


def _words(recording: Recording, subject: Subject) -> dict[str, Words]:
    """Each run's words. Runs that only others have are included, to share one extraction."""
    everyone = sorted(recording.subjects, key=lambda each: -len(each.runs))
    words = {run.name: run.words for each in everyone for run in each.runs}
    own = {run.name: run.words for run in subject.runs}
    in_order = [run for run in words if run in own] == list(own)
    return words if in_order and all(words[run] is own[run] for run in own) else own
