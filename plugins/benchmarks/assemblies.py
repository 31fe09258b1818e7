"""NetCDF files in Brain-Score's layout: presentations by neuroids, with fields on each."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from harness.api import Document, Download, InputError, Source, Stimuli, suggest

BUCKET = "https://brainscore-storage.s3.amazonaws.com/brainscore-language"


def brainscore_file(dataset: str, name: str, sha1: str, path: Path | None) -> Source:
    """The user's `path`, or the official file, from Brain-Score's own cache if it is there."""
    brainio = Path(os.environ.get("BRAINIO_HOME") or "~/.brainio").expanduser() / sha1 / name
    return Download(dataset, name, f"{BUCKET}/{name}", f"sha1:{sha1}").get(path, also_in=[brainio])


@dataclass(frozen=True)
class Assembly:
    """Rows keep the file's order, on which Brain-Score's shuffled folds depend."""

    path: Path
    values: np.ndarray
    row_fields: Mapping[str, np.ndarray]
    column_fields: Mapping[str, np.ndarray]

    def _field(self, fields: Mapping[str, np.ndarray], name: str) -> np.ndarray:
        if name not in fields:
            raise InputError(
                f"{self.path}: there is no field {name!r}. {suggest(name, fields)} "
                "Is this the right dataset's file?"
            )
        return fields[name]

    def row(self, name: str) -> np.ndarray:
        return self._field(self.row_fields, name)

    def column(self, name: str) -> np.ndarray:
        return self._field(self.column_fields, name)

    def row_labels(self, *names: str) -> list[str]:
        """Each row's values of these fields, joined by dots."""
        return [".".join(map(str, parts)) for parts in zip(*map(self.row, names), strict=True)]

    def column_labels(self, name: str) -> list[str]:
        return [str(value) for value in self.column(name)]

    def select_rows(self, rows: np.ndarray) -> "Assembly":
        fields = {name: values[rows] for name, values in self.row_fields.items()}
        return replace(self, values=self.values[rows], row_fields=fields)

    def select_columns(self, columns: np.ndarray) -> "Assembly":
        fields = {name: values[columns] for name, values in self.column_fields.items()}
        values = np.ascontiguousarray(self.values[:, columns])
        return replace(self, values=values, column_fields=fields)

    def stimuli(self, context: Sequence[str], order: Sequence[str] = ()) -> Stimuli:
        """A document for each value of the `context` fields, with its rows in file order.

        That order is checked against the `order` fields, as a wrong one would go unnoticed.
        """
        ids, texts = self.row_labels("stimulus_id"), self.row_labels("stimulus")
        places = list(zip(*map(self.row, order), strict=True))
        members: dict[str, list[int]] = defaultdict(list)
        for row, document in enumerate(self.row_labels(*context)):
            rows = members[document]
            if places and rows and places[row] < places[rows[-1]]:
                raise InputError(
                    f"{self.path}: {ids[row]!r} comes after {ids[rows[-1]]!r} in the file, but "
                    f"before it by {' and '.join(order)}. Put the rows in reading order."
                )
            rows.append(row)
        return Stimuli(
            tuple(
                Document.from_parts(name, [(ids[row], texts[row]) for row in rows])
                for name, rows in sorted(members.items())
            )
        )


def read_assembly(path: Path, columns: str = "neuroid") -> Assembly:
    import xarray

    try:
        dataset = xarray.load_dataset(path, engine="netcdf4", decode_timedelta=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"{path}: not a readable NetCDF file ({error}). Get it again.") from error
    dims = ("presentation", columns)
    matrices = [data for data in dataset.data_vars.values() if set(data.dims) == set(dims)]
    if len(matrices) != 1:
        raise InputError(
            f"{path}: expected one variable of {' by '.join(dims)}, but found {len(matrices)}; "
            f"the dimensions are {', '.join(map(str, dataset.sizes))}."
        )
    rows, neuroids = (
        {
            str(name): field.values
            for name, field in dataset.variables.items()
            if field.dims == (dim,)
        }
        for dim in dims
    )
    return Assembly(path, np.ascontiguousarray(matrices[0].transpose(*dims).values), rows, neuroids)
