"""One model and seed as a source of activations: what to ask it for, and where that is cached."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from harness.base.digests import digest
from harness.base.errors import InputError
from harness.base.locations import is_caching
from harness.contracts.kinds import Context, Request
from harness.data.reading import Reading
from harness.data.stimuli import Stimuli
from harness.data.task import Task
from harness.extraction.cache import CacheEntry, uncached
from harness.options.live import is_live
from harness.suite.entries import ModelEntry

Report = Callable[[float], None]


@dataclass(frozen=True)
class Extraction:
    """What one model and seed makes of some stimuli: one entry of the cache."""

    entry: ModelEntry
    seed: int
    stimuli: Stimuli
    reading: Reading
    output: str = "layers"

    @property
    def cached(self) -> CacheEntry:
        plugin = self.entry.plugin
        return CacheEntry(
            digest(
                self.entry.key,
                self.seed if plugin.is_random() else None,
                self.stimuli if plugin.uses_annotations else self.stimuli.text_digest,
                self.reading if plugin.uses_reading else None,
            )
        )

    @property
    def layers(self) -> list[str]:
        if self.output != "layers":
            return [self.output]
        plugin, wanted = self.entry.plugin, self.entry.layers
        if wanted and set(wanted) <= set(plugin.outputs()) - {"layers"}:
            return list(wanted)
        return [str(k) for k in (plugin.select_layers(wanted) if wanted else plugin.layer_names())]

    @property
    def widths(self) -> dict[str, int | None]:
        width = self.entry.plugin.layer_width
        return {layer: width(layer) if self.output == "layers" else 1 for layer in self.layers}

    @property
    def times(self) -> Sequence[np.ndarray] | None:
        return self.entry.plugin.times(self.stimuli)

    @property
    def rows(self) -> int:
        times = self.times
        return len(self.stimuli) if times is None else sum(map(len, times))

    @property
    def request(self) -> Request:
        items = (item for document in self.stimuli.documents for item in document.items)
        if self.reading.lookahead and any(item.onset is not None for item in items):
            raise InputError("`lookahead` would show a model words that nobody has met yet.")
        return Request(self.stimuli, self.reading, self.layers)

    def read(self, context: Context, report: Report, label: str) -> dict[str, np.ndarray]:
        """Rows by units for each layer, from the cache where it has them."""
        if self.seed != context.seed:
            context = Context(context.device, self.seed)
        compute = partial(self.entry.plugin.activations, context=context)
        request = replace(self.request, report=report)
        if self.uses_cache:
            return self.cached.get(request, compute, self.rows, label)
        # A benchmark's tasks often share their stimuli, so the last reading is held.
        last: dict[Any, dict[str, np.ndarray]] = context.once("last reading", dict)
        if (key := (self.cached.key, *request.layers)) not in last:
            last.clear()
            last[key] = uncached(request, compute, self.rows)
        return last[key]

    @property
    def uses_cache(self) -> bool:
        return self.entry.cache and is_caching() and not is_live(self.entry.plugin)


@dataclass(frozen=True)
class SeededModel:
    """A model's entry at one of its seeds."""

    entry: ModelEntry
    seed: int

    @property
    def label(self) -> str:
        return self.entry.name + (f" (seed {self.seed})" if self.entry.is_random else "")

    @property
    def fitted(self) -> SeededModel:
        """The model whose activations the readout is fitted on."""
        if (other := self.entry.fit_on) is None:
            return self
        return SeededModel(other, self.seed if self.seed in other.seeds else other.seeds[0])

    def with_layers(self, layers: Sequence[str]) -> SeededModel:
        return SeededModel(replace(self.entry, layers=tuple(layers)), self.seed)

    def output(self, name: str, lags: tuple[int, ...]) -> SeededModel | None:
        """The model as a source of that output alone, if it has it."""
        if name not in self.entry.plugin.outputs():
            return None
        entry = replace(self.entry, layers=(name,), transforms=(), fit_on=None, lags=lags)
        return SeededModel(entry, self.seed)

    def on(self, task: Task) -> Extraction:
        entry = self.entry
        stimuli = entry.texts.apply(task.stimuli) if entry.texts else task.stimuli
        reading = task.protocol.reading.changed(entry.reading)
        return Extraction(
            entry, self.seed, stimuli, reading, task.output_among(entry.plugin.outputs)
        )

    def notes(self, task: Task) -> list[str]:
        entry = self.entry
        notes = list(entry.plugin.notes(self.on(task).stimuli))
        if entry.plugin.uses_reading:
            notes += entry.plugin.reading_notes(self.on(task).request)
        if entry.texts:
            notes.append(entry.texts.note(task.stimuli))
        if entry.fit_on:
            notes += self.fitted.notes(task)
        return notes

    def key(self, task: Task) -> str:
        """Covers all that decides the features which this model gives the task."""
        entry = self.entry
        return digest(
            self.on(task).cached.key,
            sorted(entry.layers or ()),
            entry.transforms,
            self.fitted.seed if any(each.random for each in entry.transforms) else None,
            entry.fit_on and self.fitted.key(task),
            *entry.lags,
        )
