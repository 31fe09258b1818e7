"""A `timeseries` whose responses are arrays in memory."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import PlainValidator

from harness.api import Held, InputError, listing, suite_path

from ..continuous.recording import Presentation, Run, Subject
from ..continuous.responses import Responses
from .benchmark import TimeSeries
from .files import ONLY_RUN
from .seen import Seen

_OF_FILES = {"subjects", "runs", "variable", "mask", "confounds", "confound_columns"}
_OF_FILES |= {"atlas", "average_regions", "surface", "censor"}


def _words(given: Any) -> Path | Held:
    is_file = isinstance(given, str | PathLike)
    return suite_path(Path(given)) if is_file else Held.frame(given, "the data frame of words")


def _by_subject(given: Any) -> dict[str, dict[str, Held]]:
    """From an array, a mapping of subjects to arrays, or a mapping of subjects to runs to arrays.
    An empty name stands for the only subject or run."""

    def named(part: Any) -> dict[str, Any]:
        return {str(k): v for k, v in part.items()} if isinstance(part, Mapping) else {"": part}

    found = {
        subject: {run: _held(values, subject, run) for run, values in named(runs).items()}
        for subject, runs in named(given).items()
    }
    if not (found and all(found.values())):
        raise InputError("`responses` has no array.")
    return found


def _held(values: Any, subject: str, run: str) -> Held:
    whose = [f"{kind} {name!r}" for kind, name in (("subject", subject), ("run", run)) if name]
    name = " of ".join(["the array", *whose[::-1]])
    if isinstance(values, pd.DataFrame):
        return Held(name, values.copy(deep=True))
    if not hasattr(values, "shape"):
        raise InputError(
            "With `words` or `responses` in memory, `responses` takes an array, a mapping of "
            "subjects to arrays, or a mapping of subjects to runs to arrays."
        )
    return Held(name, np.asarray(values).copy())


class Arrays(TimeSeries):
    """`words` is a data frame or one file, and a data frame of responses names its regions."""

    words: Annotated[Path | Held, PlainValidator(_words)]  # type: ignore[assignment]
    responses: Annotated[dict[str, dict[str, Held]], PlainValidator(_by_subject)]  # type: ignore[assignment]

    def _check_paths(self) -> None:
        if unused := _OF_FILES & self.model_fields_set:
            raise InputError(f"Arrays in memory are taken as they are: remove {listing(unused)}.")
        if self.rows == "scans" and self.tr is None:
            raise InputError("Give `tr`, the seconds between scans, or `rows: words`.")

    def _subjects(self, seen: Seen) -> tuple[list[Subject], float | None]:
        told = [run or ONLY_RUN for run in self._word_file(self.words, seen)]
        if unknown := set(self.test_runs) - set(told):
            raise InputError(f"{self.words} has no run {min(unknown)!r}, but {listing(told)}.")
        return [self._held_subject(name, told, seen) for name in self.responses], self.tr

    def _held_subject(self, subject: str, told: list[str], seen: Seen) -> Subject:
        arrays, runs, header = self.responses[subject], [], None
        regions = self._listed_regions(seen)
        if len(arrays) < len(told) and ("" in arrays or not self.uneven):
            raise InputError(
                f"{self.words} has {len(told)} runs, but beside {next(iter(arrays.values()))} some "
                "are missing. Give {subject: {run: array}} with every run, or set `uneven: true`."
            )
        for name, held in arrays.items():
            is_frame = isinstance(held.values, pd.DataFrame)
            names = [*map(str, held.values)] if is_frame else None
            responses = self._checked(
                Responses(held, held.values.shape, held.values.__array__, None, names)
            )
            if names:
                responses = responses.columns(header := header or regions or names)
            name = name or told[0]
            words = self._of_run(self.words, name, len(arrays), seen)
            runs.append(Run(name, words, [Presentation(responses)], self._start(name)))
        return self._labelled(subject, runs, regions, header)
