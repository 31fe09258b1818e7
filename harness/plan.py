"""Turns a suite into cells, each with the key that says whether its record is still current."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property

from harness.cache import CacheEntry
from harness.ceilings import CODE as CEILING_CODE
from harness.ceilings import check_ceiling
from harness.contracts import Learner, Metric, Request
from harness.errors import InputError, listing
from harness.keys import core_digest, digest, source_digest
from harness.options import described
from harness.readout import Readout
from harness.suite import BenchmarkEntry, ModelEntry, Suite
from harness.task import Task

# Core code that decides numbers, and so belongs in the keys beside the plugins' own.
_READING_CODE = ("passes",)
_SCORING_CODE = ("readout", "scoring", "summary", "targets", "task", "solvers/correlation")


@dataclass(frozen=True)
class LoadedBenchmark:
    """A benchmark with its data read."""

    entry: BenchmarkEntry
    given: tuple[Task, ...]
    metrics: tuple[Metric, ...]

    @cached_property
    def tasks(self) -> tuple[Task, ...]:
        """The tasks that are scored. This reads every target, so a finished run never asks."""
        pairs = zip(self.given, self.metrics, strict=True)
        tasks = tuple(metric.prepared(task.screened()) for task, metric in pairs)
        for task, metric in zip(tasks, self.metrics, strict=True):
            metric.check(task)
            check_ceiling(task)
            if task.protocol.layer_choice == "inner" and not task.folds[0].inner:
                raise InputError(
                    "The layer is chosen on inner folds, but there are none. "
                    "Set `folds: {inner: 5}`, or `layer_choice: other-folds`."
                )
        return tasks

    @cached_property
    def comparable(self) -> str:
        """Results may be ranked together only if they share this: data, protocol and versions."""
        return digest(self.entry.plugin.version, self.given, described(self.metrics))

    @cached_property
    def key(self) -> str:
        code = source_digest(type(self.entry.plugin)), core_digest(*_SCORING_CODE, *CEILING_CODE)
        return digest(self.entry.plugin.version, self.given, self.metrics, code)


@dataclass(frozen=True)
class Cell:
    """One model and seed on one benchmark: the unit of work, of failure and of records."""

    model: ModelEntry
    model_key: str
    seed: int
    benchmark: LoadedBenchmark

    @property
    def label(self) -> str:
        seed = f" (seed {self.seed})" if self.model.plugin.is_random() else ""
        return f"{self.model.name}{seed} on {self.benchmark.entry.name}"

    @property
    def applicable(self) -> bool:
        plugin = self.model.plugin
        if isinstance(plugin, Learner):
            return all(isinstance(metric, Readout) for metric in self.benchmark.metrics)
        return all(task.output in plugin.outputs() for task in self.benchmark.given)

    @cached_property
    def key(self) -> str:
        activations = [self.activations(task).key for task in self.benchmark.given]
        return digest(self.benchmark.key, activations, sorted(self.model.layers or ()))

    def activations(self, task: Task) -> CacheEntry:
        plugin = self.model.plugin
        return CacheEntry(
            digest(
                self.model_key,
                self.seed if plugin.is_random() else None,
                task.stimuli if plugin.uses_annotations else task.stimuli.text_digest,
                self._request(task).reading if plugin.uses_reading else None,
            )
        )

    def _request(self, task: Task) -> Request:
        return Request(task.stimuli, task.protocol.reading.model_copy(update=self.model.reading))

    def request(self, task: Task) -> Request:
        layers = [task.output]
        if task.output == "layers":
            names = [str(name) for name in self.model.plugin.layer_names()]
            layers = [name for name in names if name in (self.model.layers or names)]
            if unknown := [name for name in self.model.layers or () if name not in names]:
                raise InputError(
                    f"There is no layer {listing(unknown)}. The layers are {listing(names, 100)}."
                )
        return replace(self._request(task), layers=layers)


def load_benchmark(entry: BenchmarkEntry) -> LoadedBenchmark:
    tasks = tuple(entry.plugin.tasks(entry.protocol))
    if not tasks:
        raise InputError("The benchmark gave no task.")
    metrics = tuple(Metric.model_validate(task.protocol.metric) for task in tasks)
    return LoadedBenchmark(entry, tasks, metrics)


def blaming(suite: Suite, entry: ModelEntry | BenchmarkEntry) -> AbstractContextManager[None]:
    """Report bad input found in the block at this entry of the suite."""
    return suite.origin.at(entry.place, f"{entry.plugin.kind} {entry.name!r}")


def model_key(model: ModelEntry) -> str:
    return digest(model.plugin, core_digest(*_READING_CODE))


def plan_cells(suite: Suite) -> list[Cell]:
    """Every cell, with those that share loaded weights next to each other."""
    benchmarks, cells = [], []
    for entry in suite.benchmarks:
        with blaming(suite, entry):
            benchmarks.append(load_benchmark(entry))
    for model in suite.models:
        with blaming(suite, model):
            key = model_key(model)
        cells += [Cell(model, key, seed, loaded) for seed in model.seeds for loaded in benchmarks]
    return cells


def check_cells(suite: Suite, cells: Sequence[Cell]) -> dict[str, int | None]:
    """Find all bad input before any long work. Gives the tokens that each cache entry takes."""
    tokens: dict[str, int | None] = {}
    by_model: dict[tuple[str, int], int | None] = {}
    for cell in cells:
        with blaming(suite, cell.benchmark.entry):
            tasks = cell.benchmark.tasks
        subject = f"model {cell.model.name!r} on {cell.benchmark.entry.name!r}"
        with suite.origin.at(cell.model.place, subject):
            for task in tasks if cell.applicable else ():
                same = cell.model.name, id(task)  # Seeds do not change what is read.
                if same not in by_model:
                    by_model[same] = cell.model.plugin.check(cell.request(task))
                tokens[cell.activations(task).key] = by_model[same]
        _check_expectations(suite, cell)
    return tokens


def _check_expectations(suite: Suite, cell: Cell) -> None:
    for index, wanted in enumerate(suite.expect):
        if (wanted.model, wanted.benchmark) == (cell.model.name, cell.benchmark.entry.name):
            with suite.origin.at(("expect", index), "expect"):
                if not cell.applicable:
                    raise InputError(f"{cell.label} is not applicable, so it has no score.")
                tasks = cell.benchmark.tasks
                layered = tasks[0].output == "layers" and not isinstance(cell.model.plugin, Learner)
                wanted.check_row(tasks, cell.request(tasks[0]).layers if layered else ())


def fetch_suite(suite: Suite) -> Iterator[str]:
    """Download what each entry needs, giving its name when it is ready."""
    with suite.scope.entered():
        for benchmark in suite.benchmarks:
            with blaming(suite, benchmark):
                benchmark.plugin.fetch()
                load_benchmark(benchmark)
            yield benchmark.name
        for model in suite.models:
            with blaming(suite, model):
                model.plugin.fetch()
            yield model.name
