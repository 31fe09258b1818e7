"""The activation cache: a folder per content key, and a memory-mapped file per layer."""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from harness.base.digests import digest, file_digest
from harness.base.facts import forget
from harness.base.locations import cache_dir, is_caching, replacing, scratch_folder, write_text
from harness.contracts.kinds import Request

_HASHES = ".hashes.json"
_Compute = Callable[[Request], Mapping[str, np.ndarray]]


@dataclass(frozen=True)
class CacheEntry:
    """The activations of one model and seed on one set of stimuli, under one reading."""

    key: str

    @property
    def folder(self) -> Path:
        return cache_dir() / "activations" / self.key

    def _file(self, layer: str) -> Path:
        return self.folder / f"{layer if layer.isdecimal() else 'layer-' + digest(layer)[:16]}.npy"

    def _lock(self) -> FileLock:
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder.with_suffix(".lock"))

    @contextmanager
    def _held(self, label: str) -> Iterator[None]:
        """For this process alone, labelled, and without what a killed one left or what is damaged.

        Each file's hash is listed when the process that wrote it lets go of the entry.
        """
        with self._lock():
            for leftover in self.folder.glob(".*.partial*"):
                leftover.unlink()
            write_text(self.folder / "label.json", json.dumps(label))
            listed: dict[str, str] = {}
            with suppress(OSError, ValueError):
                listed = json.loads((self.folder / _HASHES).read_bytes())
            sound = {}
            for file in (file for file in self._contents() if file.name in listed):
                if file_digest(file) == listed[file.name]:
                    sound[file, file.stat().st_ctime_ns] = listed[file.name]
                else:
                    file.unlink()
            try:
                yield
            finally:
                files = self._contents()
                hashes = {
                    f.name: sound.get((f, f.stat().st_ctime_ns)) or file_digest(f) for f in files
                }
                if hashes != listed:
                    write_text(self.folder / _HASHES, json.dumps(hashes))

    def _contents(self) -> list[Path]:
        return [f for f in self.folder.glob("[!.]*") if f.is_file() and f.name != "label.json"]

    def find(self, layers: Sequence[str]) -> dict[str, np.ndarray]:
        """Those of the layers that are stored whole."""
        found = {}
        for layer in layers:
            with suppress(OSError, ValueError, EOFError):
                found[layer] = np.load(self._file(layer), mmap_mode="r")
        return found

    def get(
        self, request: Request, compute: _Compute, rows: int, label: str
    ) -> dict[str, np.ndarray]:
        """The layers asked for, computing just the missing ones, in one process at a time."""
        with self._held(label):
            found = self.find(request.layers)
            if missing := [layer for layer in request.layers if layer not in found]:
                self._store(replace(request, layers=missing), compute, rows)
            return {layer: np.load(self._file(layer), mmap_mode="r") for layer in request.layers}

    def _store(self, request: Request, compute: _Compute, rows: int) -> None:
        with ExitStack() as stack:
            scratch = {k: stack.enter_context(replacing(self._file(k))) for k in request.layers}
            mapped: dict[str, np.memmap] = {}

            def allocate(layer: str, shape: tuple[int, int]) -> np.ndarray:
                mapped[layer] = _zeros_on_disk(scratch[layer], shape)
                return mapped[layer]

            arrays = dict(compute(replace(request, allocate=allocate)))
            for layer in request.layers:
                _check(layer, arrays.get(layer), request, rows)
                if arrays[layer] is not mapped.get(layer):
                    np.save(scratch[layer], _floats(arrays[layer]))
            # Unmapped before the files are renamed, which Windows insists on.
            arrays.clear()
            mapped.clear()

    @property
    def label(self) -> str | None:
        """Every entry gets one first, so a folder without it is not the product's."""
        with suppress(OSError, ValueError):
            label = json.loads((self.folder / "label.json").read_text(encoding="utf-8"))
            return label if isinstance(label, str) and not self.folder.is_symlink() else None
        return None

    @property
    def size(self) -> int:
        return sum(file.stat().st_size for file in self.folder.iterdir())

    @property
    def last_used(self) -> float:
        return self.folder.stat().st_mtime

    def remove(self) -> bool:
        """Delete the entry, unless a run is writing to it."""
        try:
            with self._lock().acquire(timeout=0):
                shutil.rmtree(self.folder)
        except Timeout:
            return False
        return True


def uncached(request: Request, compute: _Compute, rows: int) -> dict[str, np.ndarray]:
    """As `CacheEntry.get`, but nothing is read from the cache or written to it."""
    arrays = compute(request)
    for layer in request.layers:
        _check(layer, arrays.get(layer), request, rows)
    return {layer: _floats(arrays[layer]) for layer in request.layers}


def cached_arrays(
    key: str,
    label: str,
    shapes: Mapping[str, tuple[int, ...]],
    fill: Callable[[Mapping[str, np.ndarray]], None],
) -> dict[str, np.ndarray]:
    """Read-only float32 arrays on disk. The first time, `fill` gets them as zeros to write to.

    `key` is a `digest` of all that decides the values, and `label` is what `harness cache` shows.
    """
    if not is_caching():
        fill(arrays := {name: np.zeros(shape, np.float32) for name, shape in shapes.items()})
        return arrays
    entry, names = CacheEntry(key), list(shapes)
    with entry._held(label):
        if len(entry.find(names)) < len(names):
            with ExitStack() as stack:
                scratch = {k: stack.enter_context(replacing(entry._file(k))) for k in names}
                fill({name: _zeros_on_disk(scratch[name], shapes[name]) for name in names})
        return {name: np.load(entry._file(name), mmap_mode="r") for name in names}


@contextmanager
def cache_folder(key: str, label: str) -> Iterator[Path]:
    """A folder in the cache for a plugin's own files, held by one process at a time.

    `key` and `label` are as for `cached_arrays`. Write each file through `replacing`.
    """
    if scratch := scratch_folder():
        yield scratch
    else:
        with (entry := CacheEntry(key))._held(label):
            yield entry.folder


def _zeros_on_disk(path: Path, shape: tuple[int, ...]) -> np.memmap:
    mapped = np.lib.format.open_memmap(path, "w+", np.float32, shape)
    if hasattr(os, "posix_fallocate"):  # Or a full disk is a bus error, later.
        with path.open("rb+") as file:
            os.posix_fallocate(file.fileno(), 0, path.stat().st_size)
    return mapped


def _floats(values: np.ndarray) -> np.ndarray:
    values = np.asarray(values)
    return values.astype(np.result_type(values, np.float32), copy=False)


def _check(layer: str, values: np.ndarray | None, request: Request, rows: int) -> None:
    if values is None:
        raise ValueError(f"The model gave nothing for layer {layer!r}.")
    shape, by_item = np.shape(values), rows == len(request.stimuli)
    if len(shape) != 2 or shape[0] != rows or shape[1] == 0:
        unit = "items" if by_item else "frames"
        raise ValueError(f"Layer {layer!r} has shape {shape}, not ({rows} {unit}, units).")
    finite = np.isfinite(np.asarray(values)).all(axis=1)
    if not finite.all():
        row = int(finite.argmin())
        place = f"item {request.stimuli.ids[row]!r}" if by_item else f"frame {row}"
        raise ValueError(f"Layer {layer!r} is not finite at {place}.")


def entries() -> Iterator[CacheEntry]:
    found = (CacheEntry(folder.name) for folder in sorted((cache_dir() / "activations").glob("*")))
    return (entry for entry in found if entry.label is not None)


def prune(days: float) -> tuple[int, int]:
    """Remove what was unused for this many days. Gives the number of entries, and the bytes."""
    old = [(e, e.size) for e in entries() if time.time() - e.last_used >= days * 86400]
    sizes = [size for entry, size in old if entry.remove()]
    return len(sizes), sum(sizes) + forget(days)
