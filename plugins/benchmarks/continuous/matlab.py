"""The numeric arrays of a MATLAB file, under the same names and shapes in every version.

A struct's field is named as in MATLAB: `data.bold`. Text, cells, sparse arrays and objects are not
offered.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

Shapes = dict[str, tuple[int, ...]]
_WHOLE = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
_NUMBERS = {"double", "single", "logical", *_WHOLE}


def matlab_shapes(path: Path, fields: bool) -> Shapes:
    """Of the variables and, with `fields`, of what structs hold, which takes longer."""
    import h5py
    from scipy.io import loadmat, whosmat

    if h5py.is_hdf5(path):
        with h5py.File(path, "r") as file:
            found = dict(_hdf5_shapes(file))
    else:
        if not fields:
            with suppress(TypeError):  # Only `loadmat` gets past an object, such as a "string".
                listed = whosmat(path)
                return {n: shape for n, shape, kind in listed if kind in _NUMBERS and n[0] != "_"}
        found = {name: values.shape for name, values in _arrays(loadmat(path))}
    return {name: shape for name, shape in found.items() if fields or "." not in name}


def read_matlab(path: Path, name: str) -> np.ndarray:
    import h5py
    from scipy.io import loadmat

    if not h5py.is_hdf5(path):
        return dict(_arrays(loadmat(path, variable_names=name.split(".")[:1])))[name]
    with h5py.File(path, "r") as file:
        return file[name.replace(".", "/")][()].T


def _arrays(variables: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, values in variables.items():
        if type(values) is not np.ndarray or name.startswith("__"):
            continue
        if values.dtype.kind in "biufc":
            yield prefix + name, values
        elif values.dtype.names and values.size == 1:
            own = dict(zip(values.dtype.names, values.item(), strict=True))
            yield from _arrays(own, f"{prefix}{name}.")


def _hdf5_shapes(group: Any, prefix: str = "") -> Iterator[tuple[str, tuple[int, ...]]]:
    """Version 7.3 is HDF5 with the axes reversed. It stores text and objects as integers."""
    for name, node in group.items():
        kind = np.bytes_(node.attrs.get("MATLAB_class", b"")).decode()
        if name.startswith("#") or "MATLAB_empty" in node.attrs:
            continue
        if isinstance(node, Mapping):
            if kind in ("struct", ""):
                yield from _hdf5_shapes(node, f"{prefix}{name}.")
        elif kind in _NUMBERS or (not kind and node.dtype.kind in "biuf"):
            yield prefix + name, node.shape[::-1]
