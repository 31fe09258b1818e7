"""Named arrays in an npz or HDF5 file, read one at a time. Nothing is ever unpickled."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile

from harness.api import InputError


@dataclass(frozen=True)
class ArrayFile:
    path: Path

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        """An `NpzFile` or an HDF5 file. A fault in it, whenever it shows, names the file."""
        import h5py

        if not self.path.is_file():
            raise InputError(f"{self.path}: no such file. Paths start at the suite's folder.")
        try:
            if not (is_hdf5 := h5py.is_hdf5(self.path)) and not zipfile.is_zipfile(self.path):
                raise InputError(
                    f"{self.path} is neither npz nor HDF5, or is cut short. Save it as "
                    "`numpy.savez(path, id=ids, layer0=values, ...)`."
                )
            with (
                h5py.File(self.path) if is_hdf5 else np.load(self.path, allow_pickle=False) as file
            ):
                yield file
        except InputError:
            raise
        except UnicodeError as error:
            raise InputError(f"{self.path}: its text is not UTF-8. Save it as UTF-8.") from error
        except (OSError, ValueError, zlib.error, zipfile.BadZipFile) as error:
            raise InputError(f"{self.path} is damaged or cut short ({error}).") from error

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        with self._opened() as file:
            if not isinstance(file, NpzFile):
                names: list[str] = []
                file.visit(names.append)
                return {name: file[name].shape for name in names if hasattr(file[name], "shape")}
            return {name: self._shape(file.zip, name) for name in file.files}

    def _shape(self, archive: Any, name: str) -> tuple[int, ...]:
        """From the header of an npz file's array."""
        if f"{name}.npy" not in archive.namelist():
            raise InputError(f"{self.path} is no npz file. Save it with `numpy.savez`.")
        with archive.open(f"{name}.npy") as file:
            if np.lib.format.read_magic(file) == (1, 0):
                return np.lib.format.read_array_header_1_0(file)[0]
            return np.lib.format.read_array_header_2_0(file)[0]

    def read(self, name: str) -> np.ndarray:
        import h5py

        with self._opened() as file:
            if not isinstance(file, NpzFile):
                data = file[name]
                is_text = h5py.check_string_dtype(data.dtype)
                return np.array(data.asstr("utf-8")[()], dtype=str) if is_text else data[()]
            try:
                values = file[name]
            except (ValueError, zipfile.BadZipFile) as error:
                raise InputError(
                    f"{self.path}: {name!r} is damaged, or holds Python objects, which would be a "
                    "pickle. Save text as `numpy.array(values, dtype=str)`."
                ) from error
            return np.char.decode(values, "utf-8") if values.dtype.kind == "S" else values
