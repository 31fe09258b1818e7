"""Subjects' runs as targets: cleaned a file at a time, and kept in the cache."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from harness.api import InputError, Targets, cached_arrays, digest

from . import cleaning
from .recording import Presentation
from .rows import Member, Rows


@dataclass(frozen=True)
class Cleaner:
    high_pass: float | None
    detrend: int
    owner: str
    """The benchmark's name, for the cache's listing."""
    code: str
    """The digest of the benchmark's code, which reads the files."""

    def targets(
        self, members: Sequence[Member], tested: Sequence[str]
    ) -> tuple[Targets, np.ndarray | None, bool]:
        """The targets, their ceiling if the tested runs repeat, and whether any can be scored."""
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
        label = f"cleaned responses of {self.owner}"
        arrays = cached_arrays(digest(key, tested, self.code), label, shapes, fill)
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
            sites=[name for s in subjects for name in s.columns or ()]
            if all(s.columns for s in subjects)
            else None,
            mni=all(s.mni for s in subjects),
            layout={
                name: np.concatenate([s.layout[name] for s in subjects])
                for name in subjects[0].layout
                if all(name in s.layout for s in subjects)
            },
        )
        if any(s.times for s in subjects):
            times = [time for s in subjects for time in s.times or [""] * s.width]
            regions = targets.named["region"]
            targets = targets.labelled(
                {"region": regions, "time": times} if any(regions) else {"time": times}
            )
        repeated = all(len(run.repeats) > 1 for run in subjects[0].runs if run.name in tested)
        ceiling = np.array(arrays["ceiling"], dtype=float) if repeated else None
        return targets, ceiling, bool(arrays["usable"].any())

    def _store(self, member: Member, tested: Sequence[str], out: Mapping[str, np.ndarray]) -> None:
        """Clean a subject's runs, one file at a time."""
        subject, kept = member
        missing, dead = np.zeros((2, subject.width), dtype=bool)
        start, shares, sizes = 0, [], []
        for run, rows in zip(subject.runs, kept, strict=True):
            mean, share = cleaning.average(self._clean(repeat, rows) for repeat in run.repeats)
            out["values"][:, start : start + len(mean)] = mean.T
            start += len(mean)
            seen = ~np.isnan(mean)
            missing |= ~seen.any(axis=0)
            dead |= ~mean.any(axis=0, where=seen)
            if run.name in tested:
                shares.append(share)
                sizes.append(len(mean))
        out["values"][dead & ~missing] = 0  # Dead in one run is dead: the core then reports it.
        out["usable"][:] = ~(dead | missing)
        out["ceiling"][:] = cleaning.ceiling(np.average(shares, axis=0, weights=sizes))

    def _clean(self, repeat: Presentation, rows: Rows) -> np.ndarray:
        confounds = None if repeat.confounds is None else repeat.confounds[rows.in_file]
        duration, count = np.ptp(rows.times), len(rows.times)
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
