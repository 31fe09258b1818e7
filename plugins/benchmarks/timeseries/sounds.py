"""The sound that was played in each run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from harness.api import Added, Audio, Document, Finding, InputError, Protocol, Source, Task, listing

from ..continuous import patterns
from ..continuous.benchmark import Continuous

SLACK_SECONDS = 0.5  # Aligners round, and often let the last word run on.
EXCESS_SECONDS = 30.0
BANDS = (8, 4, 2)
ROWS_PER_COLUMN = 4  # Least squares on fewer would add more noise than it takes out.
_LISTENED, _BLOCK, _FARTHEST = 180.0, 0.05, 30.0  # Seconds, for the check of the clock.


def _acoustic(bands: int) -> list[dict[str, Any]]:
    return [{"use": "loudness"}, *[{"use": "mel", "bands": bands}] * bool(bands)]


@dataclass(frozen=True)
class _Protocols:
    """With audio, the acoustic controls are part of each protocol, so a suite's replace them."""

    usual: Sequence[Protocol]

    def __get__(self, benchmark: "Sounds | None", _: type) -> Sequence[Protocol]:
        if benchmark is None or benchmark.audio is None:
            return self.usual
        return [
            each.model_copy(update={"controls": [*each.controls, *_acoustic(BANDS[0])]})
            for each in self.usual
        ]


class Sounds(Continuous):
    audio: Added[Path | None] = None
    """The sound that was played, with `{run}` if there are several: WAV, FLAC, Ogg, MP3 or any
    other file that soundfile reads. The model `speech` hears it, and `loudness` and `mel` join the
    default controls."""
    audio_start: Added[float | dict[str, float]] = 0.0
    """The time at which the sound starts on the words' clock, in seconds; or that for each run."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        super().__pydantic_init_subclass__(**options)
        cls.protocols = _Protocols(cls.protocols)  # type: ignore[assignment]

    @model_validator(mode="after")
    def _one_sound_for_all(self) -> Self:
        if self.audio is None and self.audio_start:
            raise InputError("`audio_start` needs `audio`, the sound that was played.")
        if self.audio and patterns.fields(self.audio) - {"run"}:
            raise InputError(
                "`audio` may hold only {run}. Give subjects who heard other sounds their own entry."
            )
        return self

    def tasks(self, protocol: Protocol) -> list[Task]:
        tasks = super().tasks(protocol)
        if self.audio is None:
            return tasks
        runs = dict.fromkeys(each.id for task in tasks for each in task.stimuli.documents)
        if len(runs) > 1 and not patterns.fields(self.audio):
            raise InputError(
                f"There are {len(runs)} runs, but {self.audio} is 1 file. "
                "Give each run its own, with {run} in `audio`."
            )
        timing = tasks[0].timing or {}
        tr = min((timing[key] for key in ("tr", "step") if key in timing), default=None)
        sounds = {run: self._sound(self.audio, run, tr) for run in runs}
        heard = [_with_sounds(task, sounds) for task in tasks]
        documents = dict.fromkeys(each for task in heard for each in task.stimuli.documents)
        notes = [note for each in documents for note in _other_clock(each, sounds[each.id])]
        if "controls" not in protocol.overrides:
            heard, narrowed = _narrowed(heard)
            notes += narrowed
        return [replace(heard[0], notes=[*heard[0].notes, *notes]), *heard[1:]]

    def _sound(self, pattern: Path, run: str, tr: float | None) -> Audio:
        if not (path := patterns.filled(pattern, {"run": run})).is_file():
            raise patterns.no_match(path)
        starts = self.audio_start
        if isinstance(starts, dict) and run not in starts:
            raise InputError(f"`audio_start` has {listing(starts)}, but not the run {run!r}.")
        return Audio.open(path, starts[run] if isinstance(starts, dict) else starts, tr)


def _with_sounds(task: Task, sounds: dict[str, Audio]) -> Task:
    assert task.timeline is not None
    runs, documents = np.asarray(task.timeline.runs), []
    for document in task.stimuli.documents:
        _check_fit(document, sounds[document.id], task.timeline.times[runs == document.id])
        documents.append(replace(document, audio=sounds[document.id]))
    sources = [Source(Path(each.path), each.sha256) for each in sounds.values()]
    stimuli = replace(task.stimuli, documents=tuple(documents))
    return replace(task, stimuli=stimuli, sources=list(dict.fromkeys([*task.sources, *sources])))


def _check_fit(document: Document, audio: Audio, rows: np.ndarray) -> None:
    """Refuse a sound that lacks some words, or that goes on long before or after all else."""
    spans = document.spans
    first, last = spans.min(), spans.max()
    lacks = first < audio.start - SLACK_SECONDS or last > audio.end + SLACK_SECONDS
    excess = max(rows.min(initial=first) - audio.start, audio.end - rows.max(initial=last))
    # A run that only other subjects have has no rows here, and is checked with theirs.
    if lacks or (len(rows) and excess > EXCESS_SECONDS):
        scans = f", and its scans from {rows[0]:g} to {rows[-1]:g} s" if len(rows) else ""
        raise InputError(
            f"{audio.path}: the sound runs from {audio.start:g} to {audio.end:g} s at "
            f"{audio.rate:,} Hz, but the words of run {document.id!r} from {first:g} to {last:g} s"
            f"{scans if audio.tr else ''}. Check `audio_start`, the sample rate, and that the "
            "files belong together. Cut a longer sound to the part that this run played."
        )
    if audio.tr is None and not np.median(spans[:, 1] - spans[:, 0]):
        raise InputError(
            f"With `rows: words`, a word's sound lasts from its onset to its end, but the words of "
            f"run {document.id!r} have no ends. Give them `offset` or `duration`."
        )


def _other_clock(document: Document, audio: Audio) -> Iterator[str]:
    """Whether the pauses between the words match the sound's far better after some shift."""
    samples, size = audio.samples(_LISTENED), round(_BLOCK * audio.rate)
    level = samples[: len(samples) // size * size].reshape(-1, size).std(axis=1) ** 0.6
    if not level.any():
        raise InputError(
            f"{audio.path}: its first {len(samples) / audio.rate:g} s are silent, once the "
            "channels are averaged. Check the file, or save one channel alone."
        )
    times = audio.start + (np.arange(len(level)) + 0.5) * size / audio.rate
    onsets, offsets = document.spans.T
    offsets = np.where(offsets > onsets, offsets, onsets + 0.2)
    spoken = ((onsets[:, None] <= times) & (times < offsets[:, None])).any(axis=0)
    if not (spread := len(level) * level.std() * spoken.std()):
        return
    r = np.correlate(spoken - spoken.mean(), level - level.mean(), "full") / spread
    shifts = np.arange(1 - len(level), len(level)) * size / audio.rate
    best = np.where(np.abs(shifts) <= _FARTHEST, r, -1).argmax()
    if r[best] > 0.3 and r[best] > r[np.abs(shifts) < 0.21].max() + 0.15:
        yield Finding(
            "audio on another clock",
            f"The sound of {Path(audio.path).name} follows the words' times with r = "
            f"{r[len(level) - 1]:.2f} from `audio_start` {audio.start:g} s, but with r = "
            f"{r[best]:.2f} from {audio.start + shifts[best]:.2f} s. Check `audio_start`.",
        )


def _narrowed(tasks: list[Task]) -> tuple[list[Task], list[str]]:
    """With as many mel bands among the default controls as the shortest task has rows for."""
    rows = min(len(fold.train) for task in tasks for fold in task.folds)
    delays = tasks[0].features(np.ones((len(tasks[0].stimuli), 1))).shape[1]
    protocol = tasks[0].protocol
    others = [each for each in protocol.controls if each not in _acoustic(BANDS[0])]
    room = rows / ROWS_PER_COLUMN / delays - len(others) - 1
    if (bands := next((count for count in BANDS if count <= room), 0)) == BANDS[0]:
        return tasks, []
    controls = {"controls": [*others, *_acoustic(bands)]}
    note = f"The controls have {bands or 'no'} mel bands, since a fold trains on only {rows} rows."
    return [replace(t, protocol=t.protocol.model_copy(update=controls)) for t in tasks], [note]
