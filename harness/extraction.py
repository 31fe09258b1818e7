"""One model and seed as a source of activations: what to ask it for, and where that is cached."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from harness.cache import CacheEntry
from harness.contracts import Context, Request
from harness.entries import ModelEntry
from harness.errors import InputError
from harness.keys import digest
from harness.reading import Reading
from harness.task import Task


@dataclass(frozen=True)
class Instance:
    entry: ModelEntry
    seed: int

    @property
    def label(self) -> str:
        return self.entry.name + (f" (seed {self.seed})" if self.entry.plugin.is_random() else "")

    def _reading(self, task: Task) -> Reading:
        return task.protocol.reading.changed(self.entry.reading)

    def cached(self, task: Task) -> CacheEntry:
        plugin = self.entry.plugin
        return CacheEntry(
            digest(
                self.entry.key,
                self.seed if plugin.is_random() else None,
                task.stimuli if plugin.uses_annotations else task.stimuli.text_digest,
                self._reading(task) if plugin.uses_reading else None,
            )
        )

    def key(self, task: Task) -> str:
        """Covers all that decides the features which this model gives the task."""
        return digest(self.cached(task).key, sorted(self.entry.layers or ()))

    def request(self, task: Task) -> Request:
        layers = [task.output]
        if task.output == "layers":
            plugin, wanted = self.entry.plugin, self.entry.layers
            names = plugin.select_layers(wanted) if wanted else plugin.layer_names()
            layers = [str(name) for name in names]
        reading, documents = self._reading(task), task.stimuli.documents
        if reading.lookahead and any(i.onset is not None for d in documents for i in d.items):
            raise InputError("`lookahead` would show a model words that nobody has met yet.")
        return Request(task.stimuli, reading, layers)

    def read(
        self, task: Task, context: Context, report: Callable[[float], None], label: str
    ) -> dict[str, np.ndarray]:
        """Items by units for each layer, from the cache where it has them."""
        compute = partial(self.entry.plugin.activations, context=context)
        return self.cached(task).get(replace(self.request(task), report=report), compute, label)
