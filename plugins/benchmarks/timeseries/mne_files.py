"""Recordings and epochs that MNE reads: their sensors, and their samples around each word."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harness.api import InputError, TableFormat, blaming, cached_arrays, digest, fits_glob

from ..continuous.extra import neuro
from ..continuous.responses import Responses, has_suffix
from ..continuous.words import Words
from .bins import Bins

FIF = (".fif", ".fif.gz")
MNE = (*FIF, ".edf", ".bdf", ".gdf", ".vhdr", ".set", ".sqd", ".con")
INTRACRANIAL = ("ecog", "seeg", "dbs")
BRAIN = ("mag", "grad", "eeg", "csd", *INTRACRANIAL)
OVERRUN_SECONDS = 2.0
_OF_BODY = re.compile(r"[hv]?eog|e[ckm]g", re.IGNORECASE)  # EDF calls every channel EEG.
_CHUNK_VALUES = 2**22
_HALF_LENGTH = 0.12  # Metres. It sets the hemispheres side by side, back to back.


@dataclass(frozen=True)
class Sensor:
    name: str
    kind: str
    bad: bool
    position: np.ndarray

    def fits(self, wanted: str) -> bool:
        """By its name, its type or, if it records the brain, a pattern."""
        by_pattern = self.kind in BRAIN and fits_glob(self.name, wanted)
        return by_pattern or wanted in (self.name, self.kind)

    @property
    def xy(self) -> tuple[float, float]:
        """Its place on the head seen from above, or on its hemisphere seen from the side."""
        x, y, z = self.position
        if not np.isfinite(self.position).all() or not self.position.any():
            return np.nan, np.nan
        if self.kind in INTRACRANIAL:
            return (y + _HALF_LENGTH) * (1 if x > 0 else -1), z
        from_top, around = np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)
        return from_top * np.cos(around), from_top * np.sin(around)


class MneFile:
    """The header of a file. Samples stay on disk."""

    def __init__(self, path: Path) -> None:
        mne, self.path = neuro("mne"), path
        with blaming(path, fix="Give continuous data, or epochs in a FIF file, with all its parts"):
            self.is_epochs = has_suffix(path, FIF) and mne.what(path) == "epochs"
            if self.is_epochs:
                self.data = mne.read_epochs(path, preload=False, verbose="error")
                parts = [part.fid.name for part in self.data._raw]  # MNE has no public list.
            else:
                self.data = mne.io.read_raw(path, verbose="error")
                parts = self.data.filenames
        self.files = [path, *(Path(part) for part in parts if not path.samefile(part))]
        self.rate = float(self.data.info["sfreq"])
        self._kinds = dict(zip(self.data.ch_names, self.data.get_channel_types(), strict=True))
        self._read_bids_channels()

    def _read_bids_channels(self) -> None:
        named = re.fullmatch(r"(.*?)(_split-\d+)?_(meg|i?eeg)\.[\w.]+", self.path.name)
        if named and (path := self.path.with_name(f"{named[1]}_channels.tsv")).is_file():
            self.files.append(path)
            table = TableFormat().read_table(path, ["name", "type"])
            stated = table.find("status") is not None
            states = table.texts("status") if stated else [""] * len(table)
            rows = zip(table.texts("name"), table.texts("type"), states, strict=True)
            for name, kind, state in (row for row in rows if row[0] in self._kinds):
                if self._kinds[name] == "eeg":  # MNE's guess, where the format has no types.
                    self._kinds[name] = kind.lower()
                if state.lower() == "bad" and name not in self.data.info["bads"]:
                    self.data.info["bads"].append(name)

    @property
    def sensors(self) -> dict[str, Sensor]:
        """Every channel, by name."""
        info = self.data.info
        return {
            name: Sensor(
                name,
                "misc" if kind == "eeg" and _OF_BODY.match(name) else kind,
                name in info["bads"],
                channel["loc"][:3],
            )
            for (name, kind), channel in zip(self._kinds.items(), info["chs"], strict=True)
        }

    def onset_samples(self, words: Words, zero: float, bins: Bins) -> np.ndarray:
        """The sample of each word's onset in continuous data whose first sample is at `zero`.

        NaN where the onset is a guess, or where the epoch is not whole or meets a BAD span.
        """
        raw, edges = self.data, bins.edges(self.rate)
        first, last, end = words.first, words.onsets.max(), zero + raw.n_times / self.rate
        if first < zero - OVERRUN_SECONDS or last > end + OVERRUN_SECONDS:
            hint = (
                f" Its first sample is {raw.first_time:g} s into the acquisition: check `clock`."
                * bool(raw.first_samp)
            )
            raise InputError(
                f"{words.path}: the words start from {first:g} to {last:g} s, but the "
                f"{raw.n_times:,} samples of {self.path} at {self.rate:g} Hz run from {zero:g} to "
                f"{end:g} s. Give each word's time in this recording.{hint}"
            )
        samples = np.round((words.onsets - zero) * self.rate)
        starts, stops = samples + edges[0], samples + edges[-1]
        unusable = (starts < 0) | (stops > raw.n_times)
        unusable |= False if words.guessed is None else words.guessed
        for span in raw.annotations:
            if span["description"].lower().startswith("bad"):
                # With or without a `meas_date`, MNE counts these from the acquisition's start.
                onset = (span["onset"] - raw.first_time) * self.rate
                unusable |= (onset < stops) & (onset + span["duration"] * self.rate > starts)
        return np.where(unusable, np.nan, samples)

    def responses(
        self, places: np.ndarray, names: Sequence[str], bins: Bins, code: str
    ) -> Responses:
        """Words by sensors by bins, kept in the cache. `places` has each word's epoch, or the
        sample of its onset, and NaN gives a row of NaN."""
        path, edges = self.path, bins.edges(self.rate)
        shape, part = (len(places), len(names), len(edges) - 1), [self.files, places, names, edges]

        def fill(arrays: Any) -> None:
            arrays["values"][np.isnan(places)] = np.nan
            for row, samples in MneFile(path)._windows(places, names, edges[0], edges[-1]):
                sums = np.add.reduceat(samples, edges[:-1] - edges[0], axis=1)
                arrays["values"][row] = sums / np.diff(edges)

        def read() -> np.ndarray:
            label = f"epochs of {path.name}"
            return cached_arrays(digest(part, code), label, {"values": shape}, fill)["values"]

        return Responses(path, shape, read, part)

    def _windows(
        self, places: np.ndarray, names: Sequence[str], start: int, stop: int
    ) -> Iterator[tuple[np.integer, np.ndarray]]:
        """Each word's row, and its sensors by samples, read a bounded piece at a time."""
        picks = [self.data.ch_names.index(name) for name in names]
        rows = np.flatnonzero(~np.isnan(places))
        at = places[rows].astype(int)
        if self.is_epochs:
            onset = -round(self.data.tmin * self.rate)
            for row, epoch in zip(rows, at, strict=True):
                [samples] = self.data.get_data(picks, item=[epoch], verbose="error")
                yield row, samples[:, onset + start : onset + stop]
            return
        self.data.apply_proj(verbose="error")  # As MNE's own epochs do.
        pieces = at // max(_CHUNK_VALUES // len(self.data.ch_names), stop - start)
        for own in (pieces == piece for piece in np.unique(pieces)):
            low, high = at[own].min(), at[own].max()
            samples = self.data.get_data(picks, low + start, high + stop, verbose="error")
            for row, offset in zip(rows[own], at[own] - low, strict=True):
                yield row, samples[:, offset : offset + stop - start]
