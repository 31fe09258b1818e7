"""Finds the confounds of each file of responses."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from harness.api import Added, InputError, TableFormat, listing, suggest

from ..continuous import patterns
from ..continuous.confounds import read_confounds
from ..continuous.recording import Presentation
from ..continuous.responses import Responses, open_responses
from .seen import Seen

Matched = dict[Path, set[str]]  # Those of `confound_columns` that each file has.


class Nuisance(TableFormat):
    confounds: tuple[Path, ...] = ()
    """Files of nuisance regressors to remove from the responses, such as fMRIPrep's."""
    confound_columns: tuple[str, ...] = ()
    """Names, which every file must have, or patterns such as `"motion_outlier*"`, which must match
    in at least one. Default: all."""
    censor: Added[tuple[str, ...]] = ()
    """Columns of `confounds`, such as `"motion_outlier*"`, that are 1 at the scans to leave out and
    0 elsewhere."""

    def _with_confounds(
        self,
        place: Mapping[str, str],
        responses: Responses,
        trim: tuple[int, int],
        matched: Matched,
    ) -> Presentation:
        """`place` has the fields that tell these responses from the others."""
        if not self.confounds:
            return Presentation(responses)
        # A file must be this presentation's own: another's motion would remove nothing.
        own = set(place)
        paths = [patterns.filled(p, place) for p in self.confounds if patterns.fields(p) == own]
        if not paths:
            names = listing(f"{{{name}}}" for name in sorted(own)) or "no field"
            raise InputError(f"{responses.path} needs a path in `confounds` with {names} in it.")
        path = next((path for path in paths if path.is_file()), None)
        if path is None:
            raise patterns.no_match(paths[0])
        has = matched.setdefault(path, set())
        if self.censor:
            marks = read_confounds(path, self.censor, self, responses, trim, has)
            if not np.isin(marks, (0, 1)).all():
                raise InputError(
                    f"{path}: a column of `censor` ({listing(self.censor)}) has other values than "
                    "0 and 1. Add a column that is 1 where such a measure passes your threshold."
                )
            responses = _censored(responses, marks.sum(axis=1) > 0)
        confounds = read_confounds(path, self.confound_columns, self, responses, trim, has)
        return Presentation(responses, confounds)

    def _check_matched(self, matched: Matched, seen: Seen) -> None:
        """Once every file of confounds has been read."""
        seen.files += matched
        for pattern in dict.fromkeys([*self.confound_columns, *self.censor]):
            lacking = [path for path, has in matched.items() if pattern not in has]
            if lacking and len(lacking) == len(matched):
                header = open_responses(lacking[0], form=self).names or ()
                others = f" and the {len(lacking) - 1} other files" * (len(lacking) > 1)
                raise InputError(
                    f"{lacking[0]}{others}: no column matches {pattern!r} and has values. "
                    + suggest(pattern, header)
                )
            if lacking:
                seen.notes[f"confounds {pattern}"] = (
                    f"The confounds {pattern} are in {len(matched) - len(lacking)} of the "
                    f"{len(matched)} files, and not in {listing([p.name for p in lacking], 3)}."
                )


def _censored(responses: Responses, rows: np.ndarray) -> Responses:
    def read() -> np.ndarray:
        return np.where(rows[:, None], np.float32("nan"), responses.load())

    return replace(responses, read=read, part=[responses.part, rows]) if rows.any() else responses
