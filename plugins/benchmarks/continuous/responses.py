"""Arrays of responses in text, .npy, HDF5 and .mat files. Values are read on demand."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harness.api import Held, InputError, Table, TableFormat, blaming, listing, suggest

from .matlab import matlab_shapes, read_matlab
from .numbers import read_numbers

TEXT = (".txt", ".csv", ".tsv", ".1d", ".dat", ".par")
HDF5 = (".h5", ".hf5", ".hdf5", ".hdf")
NIFTI = (".nii", ".nii.gz")
IMAGES = (*NIFTI, ".gii", ".mgh", ".mgz")


@dataclass(frozen=True, eq=False)
class Responses:
    """Rows (scans or words) by one or two further axes."""

    path: Path | Held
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
        with blaming(self.path):
            values = np.asarray(self.read())
        if values.dtype.kind not in "biuf":
            raise InputError(f"{self.path}: the array holds {values.dtype}, not real numbers.")
        return values.reshape(self.shape[0], self.width)

    @property
    def header(self) -> Table:
        """Finds a text file's columns by name or pattern, as any table does."""
        return Table(self.path, self.names or (), lines=(), cells=())

    def columns(self, names: Sequence[str]) -> "Responses":
        """The columns of a text file with these names, in this order."""
        index: list[Any] = list(map(self.header.find, names))
        if None in index:
            name = names[index.index(None)]
            raise InputError(f"{self.path}: no column {name!r}. {suggest(name, self.names or ())}")
        shape = self.shape[0], len(index)
        return Responses(self.path, shape, lambda: self.load()[:, index], [self.part, index], names)

    def fingerprint(self) -> list[Any]:
        return [self.path, self.shape, self.part]


def has_suffix(path: Path | Held, suffixes: tuple[str, ...]) -> bool:
    return path.name.lower().endswith(suffixes)


def open_responses(
    path: Path, variable: str | None = None, form: TableFormat | None = None
) -> Responses:
    """A text, .npy, .mat or HDF5 file with time down the rows. `variable` names its array."""
    with blaming(path):
        if has_suffix(path, TEXT):
            form = form or TableFormat()
            values, names = read_numbers(path, form)
            part = [form.decimal, form.separator]
            return Responses(path, values.shape, lambda: values, part, names)
        if has_suffix(path, (".npy",)):
            shape = np.lib.format.open_memmap(path, "r").shape
            return Responses(path, shape, lambda: np.load(path, mmap_mode="r"))
        if has_suffix(path, (".mat",)):
            return _matlab(path, variable)
        if has_suffix(path, HDF5):
            shapes = hdf5_shapes(path)
            name = _chosen(path, shapes, variable and variable.lstrip("/"))
            return Responses(path, shapes[name], lambda: read_hdf5(path, name), name)
    raise InputError(
        f"{path}: cannot read this kind of file. "
        f"Use one of {listing([*TEXT, '.npy', *HDF5, '.mat', *IMAGES], 20)}."
    )


def _chosen(path: Path, shapes: Mapping[str, tuple[int, ...]], variable: str | None) -> str:
    if variable is not None:
        if variable not in shapes:
            raise InputError(f"{path}: no array {variable!r}. {suggest(variable, shapes)}")
        return variable
    arrays = [name for name, shape in shapes.items() if math.prod(shape) > 1]
    if not arrays:
        raise InputError(f"{path}: it has no array of numbers. Save the responses as a plain one.")
    if len(arrays) > 1:
        found = listing(f"{name} {shapes[name]}" for name in arrays)
        raise InputError(f"{path}: it has {len(arrays)} arrays ({found}). Name 1 with `variable`.")
    return arrays[0]


def _matlab(path: Path, variable: str | None) -> Responses:
    variable = variable and variable.strip("/").replace("/", ".")
    shapes = matlab_shapes(path, fields=False)
    if not (variable in shapes if variable else any(math.prod(x) > 1 for x in shapes.values())):
        shapes = matlab_shapes(path, fields=True)
    name = _chosen(path, shapes, variable)
    shape = shapes[name]
    if len(shape) == 2 and shape[0] == 1:  # A vector is one column, whichever way it lies.
        shape = shape[::-1]
    return Responses(path, shape, lambda: read_matlab(path, name), name)


def hdf5_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    """The shape of each numeric dataset."""
    import h5py

    with blaming(path), h5py.File(path, "r") as file:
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
