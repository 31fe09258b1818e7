"""NetCDF files in Brain-Score's layout: presentations by neuroids, with fields on each."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from harness.api import Download, InputError, Source, blaming, listing, suggest

BUCKET = "https://brainscore-storage.s3.amazonaws.com/brainscore-language"
MAX_VALUES = 2**29

Fields = Mapping[str, np.ndarray]


def brainscore_file(dataset: str, name: str, sha1: str, path: Path | None) -> Source:
    """The user's `path`, or the official file, from Brain-Score's own cache if it is there."""
    brainio = Path(os.environ.get("BRAINIO_HOME") or "~/.brainio").expanduser() / sha1 / name
    return Download(dataset, name, f"{BUCKET}/{name}", f"sha1:{sha1}").get(path, also_in=[brainio])


@dataclass(frozen=True)
class Assembly:
    """Rows keep the file's order, on which Brain-Score's shuffled folds depend."""

    path: Path
    values: np.ndarray
    row_fields: Fields
    column_fields: Fields

    def _field(self, fields: Fields, name: str, along: str) -> np.ndarray:
        if name not in fields:
            raise InputError(
                f"{self.path}: the {along} have no field {name!r}. {suggest(name, fields)}"
            )
        return fields[name]

    def row(self, name: str) -> np.ndarray:
        return self._field(self.row_fields, name, "presentations")

    def column(self, name: str) -> np.ndarray:
        return self._field(self.column_fields, name, "neuroids")

    def _labels(self, name: str, values: np.ndarray) -> list[str]:
        if (missing := np.flatnonzero(values != values)).size:
            raise InputError(
                f"{self.path}: the field {name!r} lacks {len(missing):,} of its {len(values):,} "
                "values. Fill them in, or name another field."
            )
        return [_text(value) for value in values]

    def row_labels(self, *names: str) -> list[str]:
        """Each row's values of these fields as text, joined by dots."""
        columns = [self._labels(name, self.row(name)) for name in names]
        return [".".join(parts) for parts in zip(*columns, strict=True)]

    def column_labels(self, name: str) -> list[str]:
        return self._labels(name, self.column(name))

    def row_ids(self, name: str) -> list[str]:
        ids = self.row_labels(name)
        if repeated := [id for id, count in Counter(ids).items() if count > 1]:
            raise InputError(
                f"{self.path}: {name!r} must differ from row to row, but these repeat: "
                f"{listing(repeated, 6)}. Average repeated presentations, or name another field."
            )
        return ids

    def select_rows(self, rows: np.ndarray) -> "Assembly":
        fields = {name: values[rows] for name, values in self.row_fields.items()}
        return replace(self, values=self.values[rows], row_fields=fields)

    def select_columns(self, columns: np.ndarray) -> "Assembly":
        fields = {name: values[columns] for name, values in self.column_fields.items()}
        values = np.ascontiguousarray(self.values[:, columns])
        return replace(self, values=values, column_fields=fields)

    def where(self, name: str, wanted: Sequence[str]) -> "Assembly":
        """The rows or the columns, whichever have this field, with one of these values in it."""
        fields = {**self.column_fields, **self.row_fields}
        labels = [_text(v) for v in self._field(fields, name, "presentations and neuroids")]
        for value in wanted:
            if value not in labels:
                choices = suggest(value, dict.fromkeys(labels))
                raise InputError(f"{self.path}: {name!r} is nowhere {value!r}. {choices}")
        select = self.select_rows if name in self.row_fields else self.select_columns
        return select(np.isin(labels, wanted))


def _text(value: object) -> str:
    """A whole number reads the same whether it was stored as an integer or a float."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def read_assembly(path: Path, columns: str = "neuroid") -> Assembly:
    import xarray

    if not path.is_file():
        raise InputError(f"{path}: no such file. Paths start at the suite's folder.")
    dims = ("presentation", columns)
    with (
        blaming(path, "not a readable NetCDF file", "Get it again"),
        xarray.open_dataset(path, engine="netcdf4", decode_timedelta=False) as dataset,
    ):
        # Brain-Score gives some recordings a time axis of one bin.
        lone = [dim for dim, size in dataset.sizes.items() if size == 1 and dim not in dims]
        data = dataset.squeeze(lone)
        matrices = [each for each in data.data_vars.values() if set(each.dims) == set(dims)]
        if len(matrices) != 1 or matrices[0].dtype.kind not in "fiub":
            sizes = ", ".join(f"{dim} ({size:,})" for dim, size in dataset.sizes.items())
            raise InputError(
                f"{path}: expected one variable of numbers, {' by '.join(dims)}, but found "
                f"{len(matrices)} of that shape. The dimensions are {sizes}."
            )
        if not 0 < matrices[0].size <= MAX_VALUES:
            raise InputError(
                f"{path}: there are {matrices[0].size:,} values, and an assembly may have 1 "
                f"to {MAX_VALUES:,}. Split a larger one by subject."
            )
        values = np.ascontiguousarray(matrices[0].transpose(*dims).values, dtype=float)
        return Assembly(path, values, *(_fields(data, dim) for dim in dims))


def _fields(data: Any, dim: str) -> Fields:
    found = {str(name): v.values for name, v in data.variables.items() if v.dims == (dim,)}
    return {k: np.char.decode(v, "utf-8") if v.dtype.kind == "S" else v for k, v in found.items()}
