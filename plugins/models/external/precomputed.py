"""Activations that were computed elsewhere."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal
from unicodedata import normalize

import numpy as np
from pydantic import Field

from harness.api import Citable, Context, InputError, Model, Request, Stimuli, listing

from .array_files import ArrayFile

_LABELS = {
    "id": ("id", "ids", "item", "items", "item_id", "item_ids"),
    "text": ("text", "texts"),
    "time": ("time", "times"),
    "document": ("document", "documents", "run", "runs"),
}


class Precomputed(Citable, Model):
    """Your own arrays, from npz, HDF5 or NetCDF-4: one of rows by units for each layer.

    Rows are found by an array `id` of item ids, or are frames with an array `time` in seconds and,
    for several runs, `document`. Their order never matters. `harness stimuli` writes the ids.
    """

    version = 2
    uses_reading = False
    uses_annotations = False
    looks_up_ids = True
    unkeyed = frozenset({"cite"})

    path: tuple[Path, ...] = Field(min_length=1)
    """A file, or a list of files that have the same layers and different rows."""
    key: Literal["id", "time"] | None = None
    """Which finds the rows. Needed only where a file has both."""

    @cached_property
    def _files(self) -> list[ArrayFile]:
        return [ArrayFile(path) for path in self.path]

    @property
    def _where(self) -> str:
        return listing(self.path, 2)

    def _labels(self, kind: str) -> np.ndarray | None:
        """One for each row of all the files."""
        parts = []
        for file in self._files:
            names = [
                n for n, s in file.shapes.items() if n.lower() in _LABELS[kind] and len(s) == 1
            ]
            if not names:
                return None
            parts.append(file.read(names[0]))
            if len(parts[-1]) != (rows := file.shapes[next(iter(self._widths))][0]):
                raise InputError(
                    f"{file.path}: {names[0]!r} has {len(parts[-1]):,} values, but the layers have "
                    f"{rows:,} rows. Each layer must be rows by units."
                )
        return np.concatenate(parts)

    @cached_property
    def _widths(self) -> dict[str, int]:
        found = []
        for file in self._files:
            layers = {name: shape for name, shape in file.shapes.items() if len(shape) > 1}
            for name, shape in layers.items():
                if any(name.lower() in names for names in _LABELS.values()):
                    raise InputError(
                        f"{file.path}: {name!r} has the shape {shape}. Save it with one dimension, "
                        "as `numpy.ravel` gives it."
                    )
            shapes = listing(f"{name} {shape}" for name, shape in file.shapes.items())
            flat = all(len(shape) == 2 and 0 not in shape for shape in layers.values())
            if not flat or len({shape[0] for shape in layers.values()}) != 1:
                raise InputError(
                    f"{file.path} has {shapes or 'no arrays'}. Give each layer an array of its "
                    "own, of rows by units, all with the same rows."
                )
            if "best" in layers:
                raise InputError(f"{file.path}: `best` is the headline's name. Rename that layer.")
            found.append({name: layers[name][1] for name in sorted(layers, key=_natural)})
            if found[-1] != found[0]:
                raise InputError(f"{file.path} and {self.path[0]} differ in layers or widths.")
        return found[0]

    @cached_property
    def _key(self) -> str:
        present = [key for key in ("id", "time") if self._labels(key) is not None]
        if self.key is None and len(present) == 2:
            raise InputError(f"{self._where} has `id` and `time`. Choose one with `key`.")
        if not present or (self.key or present[0]) not in present:
            raise InputError(
                f"{self._where} has no array {self.key or '`id` or `time`'}, and rows are never "
                "taken by position. Add the ids or times that `harness stimuli` writes."
            )
        return self.key or present[0]

    def layer_names(self) -> Sequence[str]:
        return list(self._widths)

    def layer_width(self, layer: str) -> int:
        return self._widths[layer]

    def times(self, stimuli: Stimuli) -> list[np.ndarray] | None:
        return (
            [self._clock[rows] for rows in self._frames(stimuli)] if self._key == "time" else None
        )

    def _rows(self, stimuli: Stimuli) -> np.ndarray:
        return (
            np.concatenate(self._frames(stimuli)) if self._key == "time" else self._items(stimuli)
        )

    def _items(self, stimuli: Stimuli) -> np.ndarray:
        ids = _names(self._labels("id"))
        if repeated := [name for name, count in Counter(ids).items() if count > 1]:
            raise InputError(
                f"{self._where} repeats ids: {listing(repeated)}. Keep one row of each."
            )
        row_of = {name: row for row, name in enumerate(ids)}
        if missing := [item for item in stimuli.ids if _composed(item) not in row_of]:
            raise InputError(
                f"{self._where} lacks {len(missing):,} of the {len(stimuli):,} items: "
                f"{listing(missing, 6)}. Its own ids are {listing(ids, 3)}. Take the ids from "
                "`harness stimuli`, or limit the entry's `benchmarks`."
            )
        rows = np.array([row_of[_composed(item)] for item in stimuli.ids])
        if (texts := self._labels("text")) is not None:  # Row numbers outlive an edit to a table.
            for item, ours, theirs in zip(stimuli.ids, stimuli.texts, texts[rows], strict=True):
                if _composed(ours).split() != _composed(theirs).split():
                    raise InputError(
                        f"{self._where} has the text {str(theirs)!r} for the id {item!r}, but the "
                        f"benchmark has {ours!r}. Compute it again; or, if that is meant, leave "
                        "out the array `text`."
                    )
        return rows

    @cached_property
    def _clock(self) -> np.ndarray:
        times = np.asarray(self._labels("time"))
        if times.dtype.kind not in "iuf" or not np.isfinite(times).all():
            raise InputError(f"{self._where}: `time` must be numbers of seconds, none missing.")
        return times.astype(float)

    def _frames(self, stimuli: Stimuli) -> list[np.ndarray]:
        """Each document's rows, in the order of time."""
        wanted = [document.id for document in stimuli.documents]
        if (labels := self._labels("document")) is None and len(wanted) > 1:
            raise InputError(
                f"{self._where} needs an array `document` that gives each frame's run: "
                f"{listing(wanted, 6)}."
            )
        owners = np.array(_names(np.repeat(wanted, len(self._clock)) if labels is None else labels))
        found = []
        for name in wanted:
            rows = np.flatnonzero(owners == _composed(name))
            if len(rows) == 0:
                known = listing(np.unique(owners))
                raise InputError(f"{self._where} has no frames of {name!r}, only of {known}.")
            found.append(rows := rows[np.argsort(self._clock[rows], kind="stable")])
            if len(twice := self._clock[rows[1:]][np.diff(self._clock[rows]) == 0]):
                raise InputError(
                    f"{self._where} repeats times in {name!r}: {listing(twice, 6)}. Keep one row "
                    "of each, and tell runs apart with an array `document`."
                )
        return found

    def _values(self, layer: str, rows: np.ndarray) -> np.ndarray:
        parts = [file.read(layer) for file in self._files]
        if any(part.dtype.kind not in "biuf" for part in parts):
            raise InputError(f"{self._where}: the layer {layer!r} does not hold numbers.")
        return (parts[0] if len(parts) == 1 else np.concatenate(parts))[rows]

    def check(self, request: Request) -> None:
        rows = self._rows(request.stimuli)
        for layer in request.layers:
            if len(bad := rows[~np.isfinite(self._values(layer, rows)).all(axis=1)]):
                keys = np.asarray(self._labels(self._key))[bad]
                raise InputError(
                    f"{self._where}: the layer {layer!r} has NaN or infinity at {self._key} "
                    f"{listing(keys, 6)}. Compute those rows again."
                )

    def activations(self, request: Request, context: Context) -> dict[str, np.ndarray]:
        rows, found = self._rows(request.stimuli), {}
        for layer in request.layers:
            found[layer] = values = self._values(layer, rows)
            if np.can_cast(values.dtype, np.float32):  # Others keep their digits, in memory.
                found[layer] = request.allocate(layer, values.shape)
                found[layer][:] = values
            request.report(len(found) / len(request.layers))
        return found


def _names(labels: np.ndarray | None) -> list[str]:
    """Whole numbers, as pandas makes of ids, are their digits."""
    values = np.asarray(labels).tolist()
    return [_composed(int(v) if isinstance(v, float) and v.is_integer() else v) for v in values]


def _composed(label: object) -> str:
    """As a table's cell would hold it."""
    return normalize("NFC", str(label)).strip()


def _natural(name: str) -> list[int | str]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]
