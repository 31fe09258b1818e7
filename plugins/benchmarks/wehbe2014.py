"""Wehbe et al. (2014): a chapter of a novel, read one word at a time."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import NonNegativeInt

from harness.api import DataCard, InputError, Protocol, blaming, fits_glob, suggest

from .continuous import patterns
from .continuous.benchmark import Continuous
from .continuous.recording import Presentation, Recording, Run, Subject
from .continuous.responses import Responses, open_responses
from .continuous.words import Words

TR = 2.0
_PUBLISHED = [340, 352, 279, 380], 5176  # Scans in each run, and items.
_SPELLING = str.maketrans({"@": "", "^": "", "\\": "", "…": "...", "‘": "'", "—": "--"})


class Wehbe2014(Continuous):
    """fMRI of the whole brain in eight people who read a chapter of Harry Potter, in four runs.

    It reads your copy of the public files. Story features become annotations such as `Motion/fly`.
    """

    citation = """@article{wehbe2014,
      author = {Wehbe, Leila and Murphy, Brian and Talukdar, Partha and Fyshe, Alona and
        Ramdas, Aaditya and Mitchell, Tom},
      title = {Simultaneously uncovering the patterns of brain regions involved in different story
        reading subprocesses},
      journal = {PLoS ONE}, volume = {9}, pages = {e112575}, year = {2014}
    }"""

    path: Path
    """The folder with `subject_1.mat`, ... and, for the annotations, `story_features.mat`."""
    subjects: tuple[str, ...] = ()
    """Their numbers. Default: all in the folder."""
    regions: tuple[str, ...] = ()
    """AAL regions to keep: names, or patterns such as `"Temporal_*"`. Default: every voxel."""
    trim: tuple[NonNegativeInt, NonNegativeInt] = (20, 15)
    """The scans to drop at the start and at the end of each run."""
    full_windows: bool = False
    """Keep only the scans whose last 10 s begin with a word, as Schwartz et al. (2019) did."""
    simulated: bool = False
    """Marks the results as coming from simulated files."""

    def data_card(self) -> DataCard:
        return DataCard(
            summary="Participants read a chapter of Harry Potter and the Sorcerer's Stone, one "
            "word at a time, while their brain activity was recorded with fMRI (Wehbe "
            "et al. 2014). The data are the time courses of single voxels.",
            licence="The authors' public files state no licence that we know of.",
            row="scan",
            target="voxel",
            group="run",
        )

    def recording(self, protocol: Protocol) -> Recording:
        pattern = self.path / "subject_{subject}.mat"
        names = self.subjects or [found["subject"] for found in patterns.matches(pattern, {})]
        paths = {n: patterns.filled(pattern, {"subject": n}) for n in patterns.natural_order(names)}
        if not paths:
            raise patterns.no_match(pattern)
        # Files spell dashes and ellipses differently, so the first one's words serve for all.
        first = next(iter(paths.values()))
        clock, labels, times = _timing(first)
        words = _words_by_run(first, clock, labels, times)
        subjects = []
        for name, path in paths.items():
            own_clock, _, own_times = _timing(path)
            _check_same(path, first, "scans", own_clock, clock)
            _check_same(path, first, "words", own_times, times)
            subjects.append(self._subject(name, path, clock, words))

        layout = [int((clock[:, 1] == run).sum()) for run in words], len(labels)
        notes = []
        if layout != _PUBLISHED:
            notes.append(
                f"{first.name} has runs of {layout[0]} scans and {layout[1]} items, where the "
                f"public files have {_PUBLISHED[0]} and {_PUBLISHED[1]}."
            )
        features = [path for path in [self.path / "story_features.mat"] if path.is_file()]
        kept = np.concatenate([each.kept for each in words.values()])
        annotations = {
            name: values[kept].tolist()
            for path in features
            for name, values in story_features(path, len(labels)).items()
        }
        return Recording(
            subjects,
            TR,
            annotations=annotations,
            other_files=features,
            simulated=self.simulated,
            notes=notes,
        )

    def usable(self, run: Run, times: np.ndarray) -> np.ndarray:
        if not self.full_windows:
            return super().usable(run, times)
        ages = (times[:, None] - run.words.onsets).round(6)
        return ((ages >= 9.6) & (ages <= 10.1)).any(axis=1)

    def _subject(
        self, name: str, path: Path, clock: np.ndarray, words: dict[int, Words]
    ) -> Subject:
        data = open_responses(path, "data")
        if data.shape[0] != len(clock):
            raise InputError(f"{path}: `data` has {data.shape[0]} rows, but `time` {len(clock)}.")
        regions, coordinates = _voxels(path, data.width)
        chosen = np.full(data.width, not self.regions)
        for pattern in self.regions:
            found = [each for each in set(regions) if fits_glob(each, pattern, str.lower)]
            if not found:
                hint = suggest(pattern, sorted(set(regions)))
                raise InputError(f"{path}: no voxel lies in a region {pattern!r}. {hint}")
            chosen |= np.isin(regions, found)
        columns = np.flatnonzero(chosen)

        def run(number: int) -> Run:
            rows = np.flatnonzero(clock[:, 1] == number)
            part, shape = np.ix_(rows, columns), (len(rows), len(columns))
            responses = Responses(path, shape, lambda: data.load()[part], part)
            return Run(str(number), words[number], [Presentation(responses)], clock[rows[0], 0])

        return Subject(
            name,
            [run(number) for number in words],
            regions=[regions[column] for column in columns.tolist()],
            columns=[str(column) for column in columns],
            coordinates=coordinates[columns],
            mni=True,
        )


def _variables(path: Path, *names: str) -> list[Any]:
    from scipy.io import loadmat

    with blaming(path):
        found = loadmat(path, variable_names=names, simplify_cells=True)
    if absent := [name for name in names if name not in found]:
        raise InputError(f"{path}: it has no variable {absent[0]!r}, which the public file has.")
    return [found[name] for name in names]


def _timing(path: Path) -> tuple[np.ndarray, list[str], np.ndarray]:
    """Each scan's time and run, and each item's text, onset and offset."""
    clock, items = _variables(path, "time", "words")
    with blaming(path):
        clock = np.asarray(clock, dtype=float)[:, [0, 1]]
        labels = [
            str(item["text"]).translate(_SPELLING) if len(item["text"]) else "" for item in items
        ]
        times = np.array([[item["start"], item["length"]] for item in items], float).cumsum(axis=1)
    steps = np.diff(clock[:, 0])[np.diff(clock[:, 1]) == 0]
    for step in steps[np.abs(steps - TR) > 0.01][:1]:
        raise InputError(f"{path}: `time` has scans {step:g} s apart, not {TR:g} s.")
    return clock, labels, times


def _words_by_run(
    path: Path, clock: np.ndarray, labels: list[str], times: np.ndarray
) -> dict[int, Words]:
    whole = Words.checked(path, labels, times, lambda i: f"{path}, item {i + 1}", ["+"])
    scan = np.searchsorted(clock[:, 0], times[:, 0], side="right") - 1
    runs = clock[np.maximum(scan, 0), 1].astype(int)
    return {run: whole.part(runs == run) for run in dict.fromkeys(clock[:, 1].astype(int).tolist())}


def _check_same(path: Path, first: Path, what: str, own: np.ndarray, other: np.ndarray) -> None:
    if len(own) != len(other):
        raise InputError(f"{path} has {len(own)} {what}, but {first} has {len(other)}.")
    for row in np.flatnonzero(np.abs(own - other).max(axis=1) > 0.01)[:1]:
        raise InputError(
            f"{path}: number {row + 1} of its {what} has {own[row].tolist()}, but {first} has "
            f"{other[row].tolist()}. Score these subjects as separate benchmarks."
        )


def _voxels(path: Path, count: int) -> tuple[list[str], np.ndarray]:
    """Each column's AAL region, and its MNI coordinates. All of the file's indices count from 1."""
    [meta] = _variables(path, "meta")
    with blaming(path):
        grid = np.asarray(meta["colToCoord"], dtype=int).reshape(-1, 3)
        numbers = np.asarray(meta["colToROInum"], dtype=int).ravel()
        for name, found in (("colToCoord", grid), ("colToROInum", numbers)):
            if len(found) != count:
                raise InputError(f"{path}: `data` has {count} columns, but `{name}` {len(found)}.")
        back = np.asarray(meta["coordToCol"])[tuple((grid - 1).T)]
        for column in np.flatnonzero(back != np.arange(1, count + 1))[:1]:
            raise InputError(
                f"{path}: `colToCoord` puts column {column + 1} where `coordToCol` has "
                f"{back[column]}. The file is damaged, or not in the public layout."
            )
        affine = np.asarray(meta["matrix"], dtype=float)
        # Region 0 is no region, and its name comes last.
        regions = [str(meta["ROInumToName"][number - 1]).strip() for number in numbers]
        return regions, grid @ affine[:3, :3].T + affine[:3, 3]


def story_features(path: Path, items: int) -> dict[str, np.ndarray]:
    """A count or value for every item, `+` included, under names such as `Emotion/fear`."""
    [groups] = _variables(path, "features")
    columns = {}
    with blaming(path):
        for group in groups:
            names, values = np.atleast_1d(group["names"]), np.asarray(group["values"], dtype=float)
            if len(values) != items:
                raise InputError(
                    f"{path}: {group['type']} has {len(values)} rows, but the subjects' files have "
                    f"{items} items. Use the files of one release."
                )
            for name, column in zip(names, values.reshape(items, -1).T, strict=True):
                columns[f"{group['type']}/{name}"] = column
    return columns
