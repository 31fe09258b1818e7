"""Responses to single words: MEG, EEG and ECoG."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, FiniteFloat, model_validator

from harness.api import Added, Exclusion, Finding, InputError, Protocol, Task, listing

from ..continuous.recording import Presentation, Run, Subject
from ..continuous.responses import has_suffix
from ..continuous.words import Words
from .bins import Bins, bins_of_array, bins_of_samples, is_whole
from .epochs import ASSUMED_PACE, Epochs
from .mne_files import BRAIN, MNE, MneFile, Sensor
from .seen import Seen
from .transcripts import Transcripts

MAX_EPOCH_SECONDS = 30
_Placed = tuple[str, Words, list[tuple[MneFile, np.ndarray]]]
"""A run, its words, and for each repeat the place of each word in its file."""


def is_mne(path: Path) -> bool:
    return has_suffix(path, MNE)


class Sensors(Transcripts):
    epoch: Added[tuple[FiniteFloat, FiniteFloat] | None] = None
    """With `rows: words`, the start and end of each response in seconds from the word's onset, such
    as `[-0.5, 1.0]`. A continuous recording is cut so, MNE's epochs are cropped to it, and the last
    axis of an array is taken to cover it."""
    bin: Added[Annotated[FiniteFloat, Field(gt=0)] | None] = None
    """The seconds over which samples are averaged, or an array's step in time. Default: each sample
    is scored alone."""
    sensors: Added[tuple[str, ...] | dict[str, tuple[str, ...]]] = ()
    """The channels to read from MNE's files, as names, patterns such as `"LG*"` or types such as
    `mag`; or a mapping of regions to such lists. Default: all of MEG, EEG and intracranial EEG."""
    clock: Added[Literal["file", "acquisition"]] = "file"
    """Where the words' times start in a continuous recording: at the file's first sample, as in
    BIDS, or `first_samp` samples before it, as MNE's events and annotations do."""

    @model_validator(mode="after")
    def _timed(self) -> Self:
        given = {name for name in ("epoch", "bin", "sensors") if getattr(self, name)}
        if given and dict(self).get("rows") != "words":
            raise InputError(f"Set `rows: words`, or remove {listing(sorted(given))}.")
        if self.epoch:
            start, stop = self.epoch
            if not 0 < stop - start <= MAX_EPOCH_SECONDS:
                raise InputError(
                    f"`epoch` runs from {start:g} to {stop:g} s. Give its start and then its end, "
                    f"in seconds and at most {MAX_EPOCH_SECONDS} apart, such as [-0.5, 1.0]."
                )
            if self.bin and not is_whole((stop - start) / self.bin):
                raise InputError(
                    f"`epoch` lasts {stop - start:g} s, which is {(stop - start) / self.bin:g} "
                    f"bins of {self.bin:g} s. Give both in seconds, and make that a whole number."
                )
        return self

    def tasks(self, protocol: Protocol) -> list[Task]:
        tasks = super().tasks(protocol)
        if (self.epoch or self.bin or self.sensors) and "latency" not in tasks[0].targets.layout:
            raise InputError(
                "The responses have 2 axes, and so no time axis. Give words by sensors by time "
                "bins, or remove `epoch`, `bin` and `sensors`."
            )
        return tasks

    def _mne_subject(
        self,
        name: str,
        files: Mapping[str, Mapping[str, Path]],
        words_of: Callable[[str], Words] | None,
        regions: Sequence[str],
        seen: Seen,
    ) -> Subject:
        """From a subject's files by run and repeat. `words_of` gives a run's words from `words`."""
        opened = {run: [*map(MneFile, paths.values())] for run, paths in files.items()}
        every = [file for repeats in opened.values() for file in repeats]
        seen.files += [part for file in every for part in file.files]
        [bins, *_] = [self._bins(file, seen) for file in every]
        sensors = [file.sensors for file in every]
        region_of = self._regions(every[0].path, sensors[0], regions, seen)
        names = [k for k in region_of if all(k in own and not own[k].bad for own in sensors)]
        if not names:
            raise InputError(
                f"{listing(file.path for file in every)}: each of the {len(region_of)} sensors is "
                "marked bad, or is not in every file."
            )
        code = self.fingerprint()["code"]
        runs, lost = [], []
        for run, words, placed in self._placed(opened, words_of, bins, seen):
            cut = [file.responses(places, names, bins, code) for file, places in placed]
            runs.append(Run(run, words, [*map(Presentation, cut)]))
            lost.append(np.isnan([places for _, places in placed]).any(axis=0))
        bad = [k for k in region_of if k not in names]
        _note_losses(name, bad, len(region_of), np.concatenate(lost), seen)
        facts = {
            "sensor_type": np.array([sensors[0][k].kind for k in names]),
            "sensor_xy": np.array([sensors[0][k].xy for k in names], np.float32),
        }
        return _subject(name, runs, names, [region_of[k] for k in names], bins, facts)

    def _bins(self, file: MneFile, seen: Seen) -> Bins:
        """The same for every file."""
        epoch, data = self.epoch, file.data
        if epoch is None:
            if not file.is_epochs:
                raise InputError(
                    f"{file.path} is a continuous recording. Say how to cut it around each word, "
                    "such as with `epoch: [-0.5, 1.0]` and `bin: 0.05`."
                )
            epoch = data.tmin, data.tmax + bool(self.bin) / file.rate
        bins = bins_of_samples(file.path, file.rate, epoch, self.bin)
        if file.is_epochs:
            first, last = bins.edges(file.rate)[[0, -1]] - round(data.tmin * file.rate)
            if first < 0 or last > len(data.times):
                raise InputError(
                    f"{file.path}: its epochs run from {data.tmin:g} to {data.tmax:g} s, but "
                    f"`epoch` from {epoch[0]:g} to {epoch[1]:g} s. Shorten it, or remove it."
                )
        note = f"Each word's response has {bins}."
        if (earlier := seen.notes.setdefault("bins", note)) != note:
            raise InputError(
                f"{file.path}, sampled at {file.rate:g} Hz, has {bins}, unlike the files before "
                f"it. ({earlier}) Set `epoch` and `bin`, to give all the same."
            )
        return bins

    def _regions(
        self, path: Path, sensors: Mapping[str, Sensor], regions: Sequence[str], seen: Seen
    ) -> dict[str, str]:
        """The region, or `""`, of each sensor that is asked for, in the file's order."""
        asked = self.sensors if isinstance(self.sensors, dict) else {"": self.sensors or BRAIN}
        found: dict[str, str] = {}
        for region, wanted in ((region, each) for region, own in asked.items() for each in own):
            fitting = [name for name, sensor in sensors.items() if sensor.fits(wanted)]
            if self.sensors and not fitting:
                note = f"{path.name} has no channel {wanted!r}, which `sensors` asks for."
                seen.notes.setdefault(f"sensor {wanted}", note)
            for name in fitting:
                if found.setdefault(name, region) != region:
                    raise InputError(
                        f"{path}: `sensors` puts {name!r} in both {found[name]!r} and {region!r}."
                    )
        if not found:
            kinds = listing(sorted({sensor.kind for sensor in sensors.values()}))
            raise InputError(
                f"{path}: none of its {len(sensors)} channels is among "
                f"{listing(each for own in asked.values() for each in own)}. Choose with "
                f"`sensors`, from the types {kinds} or the names {listing(sensors)}."
            )
        found = {name: found[name] for name in sensors if name in found}
        if regions and isinstance(self.sensors, dict):
            raise InputError("`sensors` names the regions already. Remove `regions`.")
        _check_regions(path, len(found), regions)
        return dict(zip(found, regions, strict=True)) if regions else found

    def _placed(
        self,
        opened: Mapping[str, Sequence[MneFile]],
        words_of: Callable[[str], Words] | None,
        bins: Bins,
        seen: Seen,
    ) -> Iterator[_Placed]:
        for run, files in opened.items():
            if words_of:
                words = words_of(run)
                yield run, words, [(file, self._places(file, words, bins, seen)) for file in files]
            elif files[0].is_epochs and len(files) == 1:
                for own, words, places in self._own_words(files[0], seen):
                    name = own if len(opened) == 1 else own and f"{run}-{own}"
                    yield name or run, words, [(files[0], places)]
            else:
                what = "has repeats" if files[0].is_epochs else "is a continuous recording"
                raise InputError(
                    f"{files[0].path} {what}. Give `words`, the words and their times."
                )

    @property
    def _metadata_columns(self) -> tuple[str, str, float]:
        return self.text, self.onset, 1e-3 if self.time_unit == "ms" else 1.0

    def _places(self, file: MneFile, words: Words, bins: Bins, seen: Seen) -> np.ndarray:
        if file.is_epochs:
            return Epochs.of(file.path, file.data).places(words, *self._metadata_columns)
        if file.data.first_samp and self.clock == "file":
            note = (
                f"The words' times count from the first sample of {file.path.name}, which is "
                f"{file.data.first_time:g} s into the acquisition. If they come from MNE's events "
                "or annotations, set `clock: acquisition`."
            )
            seen.notes.setdefault("clock", note)
        return file.onset_samples(words, file.data.first_time * (self.clock != "file"), bins)

    def _own_words(
        self, file: MneFile, seen: Seen
    ) -> Iterator[tuple[str | None, Words, np.ndarray]]:
        """Each run in the epochs' metadata, its words, and their epochs."""
        epochs = Epochs.of(file.path, file.data)
        if epochs.dropped:
            note = (
                f"{epochs.dropped} epochs were dropped from {file.path.name}, and their words are "
                "not in its metadata, so the model reads a text with holes. Give `words`."
            )
            seen.notes.setdefault("holes", Finding("dropped epochs", note))
        if epochs.events is None and epochs.column(self.onset) is None:
            note = (
                f"The epochs of {file.path.name} have no times, so drift and the folds' gap take "
                f"them to be {ASSUMED_PACE:g} s apart."
            )
            seen.notes.setdefault("pace", note)
        for run, table, places in epochs.transcripts(*self._metadata_columns):
            [words] = self._word_file(table, seen).values()
            yield run, words, places[words.kept].astype(float)

    def _sensors_by_bins(self, name: str, runs: Sequence[Run], regions: Sequence[str]) -> Subject:
        """From arrays. Each time bin is reported apart, which gives the score's time course."""
        path, (_, sensors, count) = runs[0].responses.path, runs[0].responses.shape
        _check_regions(path, sensors, regions)
        if self.sensors or (self.bin and not self.epoch):
            raise InputError(
                f"{path} is an array: it takes no `sensors`, nor `bin` without `epoch`."
            )
        if self.epoch:
            bins = bins_of_array(path, count, self.epoch, self.bin)
            return _subject(name, runs, [*map(str, range(sensors))], regions, bins, {})
        steps = [f"bin{index:0{len(str(count - 1))}}" for index in range(count)]
        columns = [f"{sensor}/{step}" for sensor in range(sensors) for step in steps]
        own = [region for region in regions for _ in steps]
        return Subject(name, runs, own or None, columns, times=steps * sensors)


def _check_regions(path: object, sensors: int, regions: Sequence[str]) -> None:
    if regions and len(regions) != sensors:
        raise InputError(f"{path} has {sensors} sensors, but `regions` has {len(regions)} names.")


def _note_losses(subject: str, bad: list[str], sensors: int, lost: np.ndarray, seen: Seen) -> None:
    start, count = "Left out" + f" for subject {subject}" * bool(subject), np.count_nonzero(lost)
    if bad:
        note = f"{start}: {len(bad)} of {sensors} sensors as bad ({listing(bad, 6)})."
        seen.notes[f"bad {subject}"] = Exclusion(note, len(bad), "sensor", "marked as bad")
    if count:
        note = f"{start}: {count:,} of {len(lost):,} words without a usable epoch."
        seen.notes[f"lost {subject}"] = Exclusion(note, count, "epoch", "rejected or incomplete")


def _subject(
    name: str,
    runs: Sequence[Run],
    sensors: Sequence[str],
    regions: Sequence[str],
    bins: Bins,
    facts: Mapping[str, np.ndarray],
) -> Subject:
    """With a column for each sensor and bin. `facts` are further arrays by sensor."""
    times, by_sensor = bins.names, {"sensor": np.array(sensors), **facts}
    layout = {key: np.repeat(own, len(times), axis=0) for key, own in by_sensor.items()}
    return Subject(
        name,
        runs,
        [region for region in regions for _ in times] or None,
        [f"{sensor}/{time}" for sensor in sensors for time in times],
        times=times * len(sensors),
        layout=layout | {"latency": np.tile(bins.latencies, len(sensors))},
        span=bins.span,
    )
