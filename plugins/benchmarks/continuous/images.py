"""NIfTI, GIFTI, CIFTI and FreeSurfer files, as surfaces and volumes whose values are read later."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from harness.api import InputError, blaming

from . import patterns
from .extra import neuro
from .responses import Responses, has_suffix

VOLUME = "volume"
CIFTI = (".dtseries.nii", ".dlabel.nii", ".dscalar.nii")
PARCELS = (".ptseries.nii",)
_MNI_CODE = 4
_CORTEX = {"CORTEX_LEFT": "L", "CORTEX_RIGHT": "R"}
_IN_NAME = re.compile(r"(?:^|[._-])(L|R|lh|rh|left|right)(?=[._])")


@dataclass(frozen=True, eq=False)
class Part:
    """What a file holds of one hemisphere's surface, or of a volume."""

    path: Path
    shape: tuple[int, ...]
    """The vertices of the whole mesh, or the voxels along each axis."""
    count: int
    """Of scans, or of maps."""
    read: Callable[[np.ndarray], np.ndarray]
    """Gives scans by columns, for positions in `places`."""
    held: np.ndarray | None = None
    """The `places`, if the file leaves some out, as CIFTI does the medial wall."""
    affine: np.ndarray | None = None
    mni: bool = False
    structures: np.ndarray | None = None
    """CIFTI's name for each of the `places`."""

    @property
    def places(self) -> np.ndarray:
        """The number of each vertex, or the flat index of each voxel."""
        return np.arange(math.prod(self.shape)) if self.held is None else self.held

    def __str__(self) -> str:
        return f"shape {self.shape}" if len(self.shape) > 1 else f"{self.shape[0]:,} vertices"


Image = dict[str, Part]
"""Under `L`, `R`, `VOLUME` or, for a surface whose hemisphere nothing tells, `""`."""


def open_image(pattern: Path) -> Image:
    """One file or, with `{hemi}`, the files of both hemispheres."""
    image: Image = {}
    for side, path in patterns.by_hemisphere(pattern).items():
        with blaming(path):
            parts = _open(path)
        if side and set(parts) not in ({side}, {""}):
            raise InputError(
                f"{path}: {{hemi}} makes this the surface {side}, but it has {described(parts)}. "
                "Check the files' names."
            )
        image |= {side or name: part for name, part in parts.items()}
    return image


def described(image: Image) -> str:
    kinds = {"L": "a left surface", "R": "a right surface", "": "a surface", VOLUME: "a volume"}
    return " and ".join(f"{kinds[name]} of {part}" for name, part in image.items())


def _open(path: Path) -> Image:
    if has_suffix(path, CIFTI):
        return _cifti(path)
    if has_suffix(path, (".gii",)):
        return _gifti(path)
    if has_suffix(path, (".annot",)):
        labels = read_annotation(path)[0]
        return {_side(path): Part(path, labels.shape, 1, lambda chosen: labels[None, chosen])}
    return _volume(path)


def _side(path: Path) -> str:
    found = re.search("hemi-([LR])", path.name) or _IN_NAME.search(path.name)
    return found[1][0].upper() if found else ""


def _volume(path: Path) -> Image:
    image = neuro("nibabel").load(path)
    if not hasattr(image, "affine") or len(image.shape) < 3 or math.prod(image.shape[4:]) > 1:
        raise InputError(
            f"{path}: a volume has 3 or 4 axes, but this has shape {image.shape}. The name of a "
            f"CIFTI file must end in one of {', '.join((*CIFTI, *PARCELS))}."
        )
    stored, shape = image.dataobj, tuple(map(int, image.shape[:3]))
    count = int(math.prod(image.shape[3:]))

    def read(chosen: np.ndarray) -> np.ndarray:
        with blaming(path):
            return np.asarray(stored)[np.unravel_index(chosen, shape)].reshape(-1, count).T

    if has_suffix(path, (".mgh", ".mgz")) and shape[1:] == (1, 1):  # As mri_vol2surf writes.
        return {_side(path): Part(path, shape[:1], count, read)}
    code = image.header.get("sform_code") or image.header.get("qform_code")
    mni = bool(code == _MNI_CODE) or "space-MNI" in path.name
    return {VOLUME: Part(path, shape, count, read, affine=image.affine, mni=mni)}


def _gifti(path: Path) -> Image:
    """nibabel has no way to read a header alone, and unpacks every scan of a run to open it."""
    with path.open("rb") as file:
        events = ElementTree.iterparse(file, ["start"])
        root = next(events)[1]
        first = next(element for _, element in events if element.tag == "DataArray")
    if first.get("Intent") == "NIFTI_INTENT_POINTSET":
        raise InputError(f"{path} has the shape of a surface, not values. Give it as `surface`.")
    facts = {each.findtext("Name"): each.findtext("Value") for each in root.iterfind("MetaData/MD")}
    stated = {"CortexLeft": "L", "CortexRight": "R"}.get(
        facts.get("AnatomicalStructurePrimary") or ""
    )
    each = int(first.attrib["Dim1"]) if first.get("Dimensionality") == "2" else 1
    count = int(root.attrib["NumberOfDataArrays"]) * each

    def read(chosen: np.ndarray) -> np.ndarray:
        with blaming(path):
            arrays = neuro("nibabel").load(path).darrays
            return np.column_stack([array.data[chosen] for array in arrays]).T

    return {stated or _side(path): Part(path, (int(first.attrib["Dim0"]),), count, read)}


def _cifti(path: Path) -> Image:
    image = neuro("nibabel").load(path)
    stored, axis = image.dataobj, image.header.get_axis(1)
    structures = np.char.replace(axis.name, "CIFTI_STRUCTURE_", "")

    def part(own: np.ndarray, shape: tuple[int, ...], held: np.ndarray, affine: Any = None) -> Part:
        columns = np.flatnonzero(own)

        def read(chosen: np.ndarray) -> np.ndarray:
            return np.asarray(stored)[:, columns[chosen]]

        mni = 32_492 in axis.nvertices.values() or "space-fsLR" in path.name
        names = np.char.lower(structures[own])
        return Part(path, shape, stored.shape[0], read, held, affine, mni, names)

    parts = {}
    for name, size in axis.nvertices.items():
        if (structure := name.removeprefix("CIFTI_STRUCTURE_")) not in _CORTEX:
            raise InputError(f"{path}: only the cortex can be read as a surface, not {structure}.")
        own = structures == structure
        parts[_CORTEX[structure]] = part(own, (size,), axis.vertex[own])
    if (own := axis.volume_mask).any():
        shape = tuple(map(int, axis.volume_shape))
        parts[VOLUME] = part(
            own, shape, np.ravel_multi_index(axis.voxel[own].T, shape), axis.affine
        )
    return dict(sorted(parts.items()))


def open_parcels(path: Path) -> Responses:
    """A CIFTI file of parcels, which reads like a table with their names as its header."""
    with blaming(path):
        image = neuro("nibabel").load(path)
        stored, names = image.dataobj, image.header.get_axis(1).name.tolist()
    return Responses(path, stored.shape, lambda: np.asarray(stored), names=names)


def read_annotation(path: Path) -> tuple[np.ndarray, dict[int, str]]:
    """Each vertex's row in FreeSurfer's colour table, or -1, and the name in each row."""
    # Left to itself, nibabel gives a colour that is not in the table the name of the next one.
    colours, table, names = neuro("nibabel.freesurfer").read_annot(path, orig_ids=True)
    rows = np.arange(len(table)) if len(table) == len(names) else np.flatnonzero(table.any(axis=1))
    row_of = {colour: row for row, colour in enumerate(table[:, -1].tolist()) if colour}
    labels = np.array([row_of.get(colour, -1) for colour in colours.tolist()])
    return labels, {int(row): name.decode() for row, name in zip(rows, names, strict=True)}
