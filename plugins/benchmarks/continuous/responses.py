"""Arrays of responses in text, .npy, HDF5, .mat and NIfTI files. Values are read on demand."""

import csv
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harness.api import InputError, Table, TableFormat, listing, read_text, suggest

from .extra import neuro

TEXT = (".txt", ".csv", ".tsv", ".1d", ".dat", ".par")
HDF5 = (".h5", ".hf5", ".hdf5", ".hdf")
NIFTI = (".nii", ".nii.gz")
_MISSING = {"", "n/a", "NA"}
_NOT_NUMBERS = {"char", "cell", "struct", "object", "function", "sparse"}


@dataclass(frozen=True, eq=False)
class Responses:
    """Rows (scans or words) by one or two further axes."""

    path: Path
    shape: tuple[int, ...]
    read: Callable[[], Any]
    part: Any = None
    """What, beside the file's content, decides the values."""
    names: Sequence[str] | None = None
    """The header of a text file."""

    def __post_init__(self) -> None:
        if not 1 <= len(self.shape) <= 3 or 0 in self.shape:
            raise InputError(
                f"{self.path}: the array has shape {self.shape}. Give rows by columns or, for "
                "word-locked data, words by sensors by time bins."
            )

    @property
    def width(self) -> int:
        return math.prod(self.shape[1:])

    def load(self) -> np.ndarray:
        """Rows by columns."""
        with reading(self.path):
            values = np.asarray(self.read())
        if values.dtype.kind not in "biuf":
            raise InputError(f"{self.path}: the array holds {values.dtype}, not real numbers.")
        return values.reshape(self.shape[0], self.width)

    def columns(self, names: Sequence[str]) -> "Responses":
        """The columns of a text file with these names, in this order."""
        folded = {name.casefold(): index for index, name in enumerate(self.names or ())}
        exact = {name: index for index, name in enumerate(self.names or ())}
        index = [exact.get(name, folded.get(name.casefold(), -1)) for name in names]
        if -1 in index:
            name = names[index.index(-1)]
            raise InputError(f"{self.path}: no column {name!r}. {suggest(name, exact)}")
        shape = self.shape[0], len(index)
        return Responses(self.path, shape, lambda: self.load()[:, index], [self.part, index], names)

    def fingerprint(self) -> list[Any]:
        return [self.path, self.shape, self.part]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn any library's error for a damaged file into one that names the file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"{path}: cannot read it ({error}). Save it again.") from error


def has_suffix(path: Path, suffixes: tuple[str, ...]) -> bool:
    return path.name.lower().endswith(suffixes)


def open_responses(
    path: Path, variable: str | None = None, form: TableFormat | None = None
) -> Responses:
    """Any format but NIfTI, which needs a mask."""
    with reading(path):
        if has_suffix(path, TEXT):
            return _text(path, form or TableFormat())
        if has_suffix(path, (".npy",)):
            shape = np.lib.format.open_memmap(path, "r").shape
            return Responses(path, shape, lambda: np.load(path, mmap_mode="r"))
        if has_suffix(path, (*HDF5, ".mat")):
            import h5py

            matlab = has_suffix(path, (".mat",))
            if matlab and not h5py.is_hdf5(path):
                return _matlab(path, variable)
            return _hdf5(path, variable, transposed=matlab)
    raise InputError(
        f"{path}: cannot read this kind of file. "
        f"Use one of {listing([*TEXT, '.npy', *HDF5, '.mat', *NIFTI], 20)}."
    )


def _chosen(path: Path, shapes: Mapping[str, tuple[int, ...]], variable: str | None) -> str:
    if variable is not None:
        if variable not in shapes:
            raise InputError(f"{path}: no array {variable!r}. {suggest(variable, shapes)}")
        return variable
    arrays = [name for name, shape in shapes.items() if math.prod(shape) > 1]
    if len(arrays) != 1:
        found = listing(f"{name} {shapes[name]}" for name in arrays)
        raise InputError(f"{path}: it has {len(arrays)} arrays ({found}). Name 1 with `variable`.")
    return arrays[0]


def _matlab(path: Path, variable: str | None) -> Responses:
    from scipy.io import loadmat, whosmat

    shapes = {name: shape for name, shape, kind in whosmat(path) if kind not in _NOT_NUMBERS}
    name = _chosen(path, shapes, variable)
    return Responses(path, shapes[name], lambda: loadmat(path, variable_names=[name])[name], name)


def hdf5_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    """The shape of each numeric dataset."""
    import h5py

    with reading(path), h5py.File(path, "r") as file:
        names: list[str] = []
        file.visit(names.append)
        return {
            name: file[name].shape
            for name in names
            if isinstance(file[name], h5py.Dataset) and file[name].dtype.kind in "biuf"
        }


def read_hdf5(path: Path, name: str, index: Any = ()) -> np.ndarray:
    import h5py

    with h5py.File(path, "r") as file:
        return file[name][index]


def _hdf5(path: Path, variable: str | None, transposed: bool) -> Responses:
    """MATLAB's version 7.3 is HDF5 with the axes reversed."""
    shapes = hdf5_shapes(path)
    name = _chosen(path, shapes, variable and variable.lstrip("/"))
    if transposed:
        return Responses(path, shapes[name][::-1], lambda: read_hdf5(path, name).T, name)
    return Responses(path, shapes[name], lambda: read_hdf5(path, name), name)


def _text(path: Path, form: TableFormat) -> Responses:
    rows = _cells(path, read_text(path, form.encoding))
    first = next((i for i, (_, cells) in enumerate(rows) if _is_data(cells)), None)
    if first is None:
        raise InputError(f"{path}: no row holds only numbers. Remove any column of text.")
    numbered = _is_numbering(path, rows[first:])
    heads, rows = rows[: first + numbered], rows[first + numbered :]
    if not rows:
        raise InputError(f"{path}: there are no rows under the header.")
    header = _header(path, heads, len(rows[0][1]))
    width = len(header or rows[0][1])
    for line, cells in rows:
        if len(cells) < width or any(cells[width:]):
            raise InputError(f"{path}, line {line}: {len(cells)} values, not {width} as above.")
    # A column without a name is a saved index, and one without any value a trailing separator.
    columns = {
        i: column
        for i, column in enumerate(zip(*(cells[:width] for _, cells in rows), strict=True))
        if (header[i] if header else any(column))
    }
    names = [header[i] if header else f"column {i + 1}" for i in columns]
    if len(set(names)) < len(names):
        raise InputError(f"{path}: {len(names)} columns have {len(set(names))} distinct names.")
    try:
        if form.decimal == ",":
            raise ValueError("A point may mark thousands.")
        values = np.array([["nan" if c in _MISSING else c for c in x] for x in columns.values()])
        values = values.astype(float).T
    except ValueError:  # The slower reader knows decimal commas, and names the faulty line.
        lines = [line for line, _ in rows]
        values = Table(path, names, lines, list(columns.values()), form.decimal).numbers(names)
    given = names if header and not numbered else None
    return Responses(path, values.shape, lambda: values, form.decimal, given)


_Rows = list[tuple[int, list[str]]]


def _cells(path: Path, text: str) -> _Rows:
    lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip(" \t,;|")]
    if not lines:
        raise InputError(f"{path}: the file is empty.")
    typical = lines[len(lines) // 2][1]
    separator = next((mark for mark in "\t;|," if mark in typical), None)
    if separator is None or (separator == "," and " " in typical.replace(", ", ",").strip()):
        return [(n, [cell.strip('"') for cell in line.split()]) for n, line in lines]
    reader = csv.reader((line for _, line in lines), delimiter=separator, skipinitialspace=True)
    return [(lines[reader.line_num - 1][0], [cell.strip() for cell in row]) for row in reader]


def _is_data(cells: Sequence[str]) -> bool:
    def is_number(cell: str) -> bool:
        try:
            float(cell.replace(",", "").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            return False
        return True

    # Most cells, so that a first row with one bad value is reported and not taken for a header.
    filled = [cell for cell in cells if cell]
    return 2 * sum(cell in _MISSING or is_number(cell) for cell in filled) >= len(filled) > 0


def _is_numbering(path: Path, rows: _Rows) -> bool:
    """Whether the first row is 0, 1, 2, ..., which is how pandas heads unnamed columns."""
    line, cells = rows[0]
    if cells == ["0"] and len(rows) > 1 and not rows[1][1][0].lstrip("-").isdecimal():
        raise InputError(
            f"{path}, line {line}: 0 may be the column's name or its first value. "
            "Give the column another name, or write the value as 0.0."
        )
    filled = [cell for cell in cells if cell]
    return len(cells) > 1 and filled == [str(index) for index in range(len(filled))]


def _header(path: Path, heads: _Rows, width: int) -> list[str] | None:
    """The last line above the numbers, unless it is a title."""
    if not heads:
        return None
    line, cells = heads[-1]
    cells = [cells[0].lstrip("# "), *cells[1:]]  # As numpy.savetxt writes a header.
    if len(cells) == width + 1 and not cells[0]:
        cells = cells[1:]
    named = sum(map(bool, cells))
    if named == 1 and width > 2:
        return None
    if named > width or len(cells) < width - 1:
        raise InputError(
            f"{path}, line {line}: {named} names stand above {width} columns of numbers. Give "
            "each column one name, or remove the line."
        )
    return cells if len(cells) >= width else [*cells, ""]


@dataclass(frozen=True, eq=False)
class Mask:
    """The voxels to read from NIfTI images, in the order that nilearn reads them."""

    path: Path
    image: Any
    labels: np.ndarray
    coordinates: np.ndarray
    """In the images' world space, in millimetres."""

    @classmethod
    def read(cls, path: Path) -> "Mask":
        nibabel = neuro("nibabel")
        with reading(path):
            image = nibabel.squeeze_image(nibabel.load(path))
            values = np.nan_to_num(np.asarray(image.dataobj))
        if values.ndim != 3:
            raise InputError(f"{path}: a mask has 3 axes, but this has shape {values.shape}.")
        inside, labels = values != 0, values[values != 0]
        if not inside.any():
            raise InputError(f"{path}: the mask selects 0 of its {values.size:,} voxels.")
        if labels.min() < 0.5 or np.abs(labels - labels.round()).max() > 0.01:
            raise InputError(
                f"{path}: a mask holds 0 and whole positive numbers, but this has values from "
                f"{labels.min():g} to {labels.max():g}. Threshold it first."
            )
        places = nibabel.affines.apply_affine(image.affine, np.argwhere(inside))
        binary = nibabel.Nifti1Image(inside.astype(np.uint8), image.affine)
        return cls(path, binary, labels.round().astype(int), places)

    def open(self, path: Path) -> tuple[Responses, float]:
        """An image's responses, and the time between scans that its header states."""
        with reading(path):
            image = neuro("nibabel").load(path)
        if len(image.shape) != 4:
            raise InputError(f"{path}: a run has 4 axes, but this has shape {image.shape}.")
        fix = "Resample the mask to the image, for instance with nilearn.image.resample_to_img."
        if image.shape[:3] != self.image.shape:
            raise InputError(
                f"{self.path}: the mask has shape {self.image.shape}, but {path} has "
                f"{image.shape[:3]}. {fix}"
            )
        if not np.allclose(image.affine, self.image.affine, atol=1e-3):
            ours, theirs = (x.affine[:3].round(3).tolist() for x in (self.image, image))
            raise InputError(
                f"{self.path}: the mask has the affine {ours}, but {path} has {theirs}. {fix}"
            )

        def read() -> np.ndarray:
            mask = neuro("nibabel").Nifti1Image(np.asarray(self.image.dataobj), image.affine)
            return neuro("nilearn.masking").apply_mask(path, mask, ensure_finite=False)

        unit = 1e-3 if image.header.get_xyzt_units()[1] == "msec" else 1.0
        responses = Responses(path, (image.shape[3], len(self.labels)), read, self.path)
        return responses, float(image.header.get_zooms()[3]) * unit
