"""Masks and atlases: the label of each vertex and voxel of a run, and the labels' names."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from harness.api import InputError, blaming, fits_glob, listing, suggest

from .extra import neuro
from .images import VOLUME, Image, Part, described, open_image, read_annotation
from .lookup import read_lookup
from .responses import has_suffix

OUTSIDE = -1
Names = dict[tuple[str, int], str]  # By part and label.
Regions = Sequence[str] | Mapping[int, str] | Path
_NO_REGION = re.compile(r"\?+|(.*[._-])?unknown|background|.*medial.?wall", re.IGNORECASE)
_SIDE = {"L": "lh-", "R": "rh-"}
_MIN_PARCELS = 50


@dataclass(frozen=True, eq=False)
class Atlas:
    """A mask is an atlas too."""

    path: Path
    labels: Mapping[str, np.ndarray]
    """For each part of the run, the label at each of its places, or `OUTSIDE`."""
    own: Names
    """All of the file's labels, with the names that it gives them, or else `""`."""
    files: Sequence[Path] = ()
    mni: bool = False

    @classmethod
    def read(cls, path: Path, run: Image) -> "Atlas":
        image = open_image(path)
        if len(image) == len(run) == 1 and "" in (*image, *run) and VOLUME not in (*image, *run):
            image = dict(zip(run, image.values(), strict=True))
        if not image.keys() & run.keys():
            raise InputError(
                f"{path} has {described(image)}, but {next(iter(run.values())).path} has "
                f"{described(run)}. Give both in one space, and a file for each hemisphere with "
                "{hemi}."
            )
        labels = {name: np.full(len(part.places), OUTSIDE) for name, part in run.items()}
        own: Names = {}
        files = list(dict.fromkeys(part.path for part in image.values()))
        tables = {file: _label_table(file) for file in files}
        for name, part in image.items():
            values, table = _labels(part, tables[part.path]), tables[part.path]
            own |= {(name, x): table.get(x, "") for x in np.unique(values[values >= 0]).tolist()}
            if name in run:
                labels[name] = _on_grid(values, part, run[name]).ravel()[run[name].places]
        if len(files) > 1:  # FreeSurfer gives the two hemispheres' parcels the same names.
            left, right = ({own[key] for key in own if key[0] == side} for side in _SIDE)
            both = (left & right) - {""}
            own = {key: _SIDE[key[0]] * (name in both) + name for key, name in own.items()}
        return cls(path, labels, own, files, any(part.mni for part in image.values()))

    @classmethod
    def of_structures(cls, run: Image) -> "Atlas":
        """The hemispheres and, in CIFTI, the structures beneath the cortex."""
        labels = {}
        own: Names = {}
        for name, part in run.items():
            whole = {"L": "cortex_left", "R": "cortex_right"}.get(name, "cortex")
            named = np.full(len(part.places), whole) if part.structures is None else part.structures
            kinds, labels[name] = np.unique(named, return_inverse=True)
            own |= {(name, label): kind for label, kind in enumerate(kinds.tolist())}
        return cls(next(iter(run.values())).path, labels, own)

    def shared_with(self, other: "Atlas") -> "Atlas":
        """Only the places that have the same label in both."""
        same = {k: np.where(x == other.labels[k], x, OUTSIDE) for k, x in self.labels.items()}
        files = [*self.files, *other.files]
        return replace(self, labels=same, own=self.own | other.own, files=files)

    @property
    def is_named(self) -> bool:
        return any(self.own.values())

    def names(self, regions: Regions) -> Names:
        """The region of each label that is to be read."""
        if isinstance(regions, Path):
            regions = self._looked_up(regions)
        elif not isinstance(regions, Mapping):
            own = {key: name or f"label{key[1]}" for key, name in self.own.items()}
            if not regions or self.is_named:
                return _picked(self.path, own, regions) if regions else own
            regions = self._listed(regions)
        if not regions.keys() & set(self._numbers):
            raise InputError(
                f"{self.path} has the labels {listing(self._numbers)}, but `regions` names "
                f"{listing(regions)}."
            )
        return {key: regions[key[1]] for key in self.own if key[1] in regions}

    @property
    def _numbers(self) -> list[int]:
        return sorted({label for _, label in self.own})

    def _listed(self, names: Sequence[str]) -> dict[int, str]:
        numbers = self._numbers
        for labels in (numbers, range(1, max(numbers, default=0) + 1)):
            if len(labels) == len(names):
                return dict(zip(labels, names, strict=True))
        raise InputError(
            f"{self.path}: its {len(numbers)} labels go up to {max(numbers, default=0)}, but "
            f"`regions` has {len(names)} names. Name each label in rising order, or give a mapping "
            "of labels to names, or a lookup table."
        )

    def _looked_up(self, path: Path) -> dict[int, str]:
        if self.is_named:
            raise InputError(
                f"{self.path} names its own labels. Remove {path.name} from `regions`."
            )
        table, numbers = read_lookup(path), self._numbers
        if unnamed := [label for label in numbers if label not in table]:
            raise InputError(
                f"{path} names {len(table):,} labels, but not {len(unnamed):,} of the "
                f"{len(numbers):,} in {self.path}: {listing(unnamed)}. Give this atlas's own table "
                "or, to read only some labels, a mapping."
            )
        # Parcellations come in sizes, and a larger one's table would give every label a wrong name.
        counted = max(table) == len(table) and max(numbers, default=0) == len(numbers)
        if counted and _MIN_PARCELS <= len(numbers) <= 0.9 * len(table):
            raise InputError(
                f"{path} names the labels 1 to {len(table)}, but {self.path} has 1 to "
                f"{len(numbers)}. Give the table of this size of the atlas."
            )
        return table


def _picked(path: Path, own: Names, patterns: Sequence[str]) -> Names:
    """The labels with these names, in either hemisphere unless a name says which."""
    picked: Names = {}
    for pattern in patterns:
        picked |= (found := _fitting(own, pattern))
        if not found:
            raise InputError(
                f"{path} names its own regions, and `regions` picks among them, but none is "
                f"{pattern!r}. {suggest(pattern, dict.fromkeys(own.values()))}"
            )
    return {key: name for key, name in own.items() if key in picked}


def _fitting(own: Names, pattern: str) -> Names:
    return {
        (part, label): name
        for (part, label), name in own.items()
        for form in (name, name.removeprefix(_SIDE.get(part, "")))
        if form == pattern or fits_glob(form, pattern, str.casefold)
    }


def _label_table(path: Path) -> dict[int, str]:
    with blaming(path):
        if has_suffix(path, (".annot",)):
            return read_annotation(path)[1]
        if has_suffix(path, (".gii",)):
            labels = neuro("nibabel").load(path).labeltable.labels
            return {each.key: getattr(each, "label", None) or "" for each in labels if each.key}
        if has_suffix(path, (".dlabel.nii",)):
            table = neuro("nibabel").load(path).header.get_axis(0).label[0]
            return {key: name for key, (name, _) in table.items() if key}
    return {}


def _labels(part: Part, table: Mapping[int, str]) -> np.ndarray:
    """Over the whole mesh or grid. Only in FreeSurfer's annotations can 0 be a region."""
    if part.count != 1:
        raise InputError(
            f"{part.path}: a mask or atlas is 1 map, but this has {part.count}, each of {part}. "
            "Give one that has a label at each place, such as FSL's `maxprob` image."
        )
    with blaming(part.path):
        values = np.nan_to_num(part.read(np.arange(len(part.places)))[0])
    inside = (values != 0) | (0 in table)
    if table:
        none = [OUTSIDE, *(key for key, name in table.items() if _NO_REGION.fullmatch(name))]
        inside &= ~np.isin(values, none)
    found = values[inside].astype(float)
    if len(found) and (found.min() < 0.5 - (0 in table) or abs(found - found.round()).max() > 0.01):
        raise InputError(
            f"{part.path}: a mask holds 0 and whole positive numbers, but this has values from "
            f"{found.min():g} to {found.max():g}. Threshold it first or, if it is an atlas that "
            "was resampled, do that by nearest neighbour."
        )
    labels = np.full(math.prod(part.shape), OUTSIDE, np.int32)
    labels[part.places[inside]] = found.round()
    return labels.reshape(part.shape)


def _on_grid(labels: np.ndarray, part: Part, run: Part) -> np.ndarray:
    """With the run's order and direction of axes, in which FSL and FreeSurfer differ from most."""
    affine, fix = part.affine, "Give both on the same mesh."
    if affine is not None:
        turns = neuro("nibabel.orientations")
        with blaming(part.path, "its affine has no orientation"):
            turn = turns.ornt_transform(*map(turns.io_orientation, (affine, run.affine)))
        affine = affine @ turns.inv_ornt_aff(turn, labels.shape)
        labels = turns.apply_orientation(labels, turn)
        fix = (
            "If both are in one space, resample the mask or atlas to the run, for instance with "
            'nilearn.image.resample_to_img and interpolation="nearest".'
        )
    check_same_grid(replace(part, shape=labels.shape, affine=affine), run, fix)
    return labels


def check_same_grid(part: Part, other: Part, fix: str) -> None:
    if part.shape != other.shape:
        raise InputError(f"{part.path} has {part}, but {other.path} has {other}. {fix}")
    if part.affine is None or other.affine is None:
        return
    if not np.allclose(part.affine, other.affine, atol=1e-3):
        ours, theirs = ((x[:3].round(3) + 0.0).tolist() for x in (part.affine, other.affine))
        raise InputError(f"{part.path} has the affine {ours}, but {other.path} has {theirs}. {fix}")
