"""Named arrays in an npz or HDF5 file, read one at a time. Nothing is ever unpickled."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from harness.api import InputError


@dataclass(frozen=True)
class ArrayFile:
    path: Path

    @cached_property
    def _is_npz(self) -> bool:
        import h5py

        if not self.path.is_file():
            raise InputError(f"{self.path}: no such file. Paths start at the suite's folder.")
        if h5py.is_hdf5(self.path):
            return False
        if not zipfile.is_zipfile(self.path):
            raise InputError(
                f"{self.path} is neither npz nor HDF5, or is cut short. Save it as "
                "`numpy.savez(path, id=ids, layer0=values, ...)`."
            )
        return True

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        with self._faults_named():
            return self._shapes()

    def read(self, name: str) -> np.ndarray:
        with self._faults_named():
            return self._read(name)

    @contextmanager
    def _faults_named(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except UnicodeError as error:
            raise InputError(f"{self.path}: its text is not UTF-8. Save it as UTF-8.") from error
        except (OSError, ValueError, zlib.error, zipfile.BadZipFile) as error:
            raise InputError(f"{self.path} is damaged or cut short ({error}).") from error

    def _shapes(self) -> dict[str, tuple[int, ...]]:
        import h5py

        shapes = {}
        if self._is_npz:
            with zipfile.ZipFile(self.path) as archive:
                for name in archive.namelist():
                    if not name.endswith(".npy"):
                        raise InputError(f"{self.path} is no npz file. Save it with `numpy.savez`.")
                    with archive.open(name) as file:
                        old = np.lib.format.read_magic(file) == (1, 0)
                        header = getattr(np.lib.format, f"read_array_header_{1 if old else 2}_0")
                        shapes[name.removesuffix(".npy")] = header(file)[0]
        else:
            with h5py.File(self.path) as file:
                names: list[str] = []
                file.visit(names.append)
                shapes = {n: file[n].shape for n in names if isinstance(file[n], h5py.Dataset)}
        return shapes

    def _read(self, name: str) -> np.ndarray:
        import h5py

        if not self._is_npz:
            with h5py.File(self.path) as file:
                data = file[name]
                is_text = h5py.check_string_dtype(data.dtype)
                return np.array(data.asstr("utf-8")[()], dtype=str) if is_text else data[()]
        try:
            with np.load(self.path, allow_pickle=False) as file:
                values = file[name]
        except (ValueError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{self.path}: {name!r} is damaged, or holds Python objects, which would be a "
                "pickle. Save text as `numpy.array(values, dtype=str)`."
            ) from error
        return np.char.decode(values, "utf-8") if values.dtype.kind == "S" else values
