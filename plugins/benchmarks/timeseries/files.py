"""Finds each subject's files of words and responses, from paths with fields in them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import Field

from harness.api import Held, InputError, suggest

from ..continuous import patterns
from ..continuous.words import Words
from .seen import Seen
from .sensors import Sensors

ONLY_RUN = "1"
Found = dict[str, dict[str, dict[str, Path]]]  # By subject, run and repeat.


class Files(Sensors):
    words: Path | None = None
    """A TextGrid, or a table (BIDS events too) with a column of words, one of onsets, and
    optionally `offset` or `duration`, and `run`; or the JSON of Gentle, WhisperX or the Montreal
    Forced Aligner. Only MNE's epochs can do without it, since their metadata hold the words."""
    responses: tuple[Path, ...] = Field(min_length=1)
    """Text, .npy, HDF5 or .mat files with time down the rows; NIfTI, GIFTI or CIFTI images; or
    MNE's .fif files: a path, or several. Files that differ only in `{repeat}` are presentations of
    one run, and are averaged. `{hemi}` stands for both hemispheres."""
    subjects: tuple[str, ...] = ()
    """Default: all that the files have."""
    runs: tuple[str, ...] = ()
    """Default: all that the files have."""
    test_runs: tuple[str, ...] = ()
    """Runs to test on, after training on the others. Their repeats give a noise ceiling."""
    uneven: bool = False
    """Whether subjects may lack runs, or have other numbers of scans than each other."""

    def _check_fields(self) -> None:
        for name in ("subject", "run"):
            has = {name in patterns.fields(path) for path in self.responses}
            if len(has) > 1:
                raise InputError(f"Put {{{name}}} in every path of `responses`, or in none.")
            told = patterns.fields(self.words) if self.words else set()
            needed = name in told or len(getattr(self, f"{name}s")) > 1
            if needed and not any(has):
                raise InputError(f"Put {{{name}}} in `responses`, which needs a file for each.")

    def _files(self, named: Iterable[str], seen: Seen) -> Found:
        """The files of responses, once it is clear that none is missing, nor any `named` run."""
        known = {"subject": self.subjects, "run": self.runs}
        told = patterns.matches(self.words, known) if self.words else []
        if self.words and not told:
            raise patterns.no_match(self.words)
        runs = [values["run"] for values in told if "run" in values]
        if self.words and not runs:
            in_table = self._word_file(patterns.filled(self.words, told[0]), seen)
            runs = [run for run in in_table if run is not None]
        found: Found = defaultdict(lambda: defaultdict(dict))
        taken: set[Path] = set()
        # Paths with {repeat} go first, or a {run} in another could swallow their endings.
        for pattern in sorted(self.responses, key=lambda p: "repeat" not in patterns.fields(p)):
            # Known runs go first too, since they settle where a name with `_` in it ends.
            fits = patterns.matches(pattern, known | {"run": self.runs or runs})
            fits += patterns.matches(pattern, known)
            if not fits:
                raise patterns.no_match(pattern)
            for values in fits:
                values.pop("hemi", None)  # A run's two hemispheres stay one path.
                if (path := patterns.filled(pattern, values)) not in taken:
                    taken.add(path)
                    subject = values.get("subject", (*self.subjects, "")[0])
                    run = values.get("run", (*self.runs, *runs, ONLY_RUN)[0])
                    repeats, repeat = found[subject][run], values.get("repeat", "")
                    if repeat in repeats or (repeats and not repeat):
                        raise InputError(
                            f"{path} and {next(iter(repeats.values()))} are both run {run!r}. "
                            "Keep one, or name both in one path, with {repeat} if they are repeats "
                            "and {hemi} if they are hemispheres."
                        )
                    repeats[repeat] = path
        runs = patterns.natural_order(self.runs or [*runs, *(r for f in found.values() for r in f)])
        told_subjects = (values["subject"] for values in told if "subject" in values)
        subjects = patterns.natural_order(self.subjects or [*found, *told_subjects])
        for run in [*self.test_runs, *(() if self.runs else named)]:
            if run not in runs:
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
