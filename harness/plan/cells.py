"""Turns a suite into cells, each with the key that says whether its record is still current."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property

from harness.base import versions
from harness.base.digests import digest
from harness.base.errors import InputError
from harness.base.findings import Finding
from harness.base.globs import selected
from harness.contracts.kinds import Context, Metric, Model
from harness.data.task import Task
from harness.extraction.instances import Extraction, Report, SeededModel
from harness.options.plugin import described
from harness.plan.inspection import inspect_task
from harness.plan.transfer import trained_on
from harness.scoring.ceilings import check_ceiling, with_ceiling
from harness.scoring.controls import Controls
from harness.scoring.examples import example_arrays, example_features
from harness.scoring.fitting import prepared, uses_controls
from harness.scoring.significance import check_significance
from harness.scoring.strategies import Job, Strategy
from harness.suite.controls import resolve_controls
from harness.suite.entries import BenchmarkEntry, ModelEntry
from harness.suite.loading import Suite


@dataclass(frozen=True)
class LoadedBenchmark:
    """A benchmark with its data read: its tasks, and each one's metric and controls."""

    entry: BenchmarkEntry
    given: tuple[Task, ...]
    metrics: tuple[Metric, ...]
    controls: tuple[Controls, ...]
    _made: Context = field(default_factory=Context)

    @property
    def name(self) -> str:
        return self.entry.name

    @cached_property
    def tasks(self) -> tuple[Task, ...]:
        """The tasks that are scored. This reads every target, so a finished run never asks."""
        pairs = zip(self.given, self.metrics, strict=True)
        tasks = tuple(prepared(task, metric) for task, metric in pairs)
        for task, metric, controls in zip(tasks, self.metrics, self.controls, strict=True):
            metric.check(task)
            controls.check()
            check_ceiling(task)
            example_arrays(task)
            check_significance(task, metric)
            if task.protocol.layer_choice == "inner" and not task.folds[0].inner:
                raise InputError(
                    "The layer is chosen on inner folds, but there are none. "
                    "Set `folds: {inner: 5}`, or `layer_choice: other-folds`."
                )
        looks = map(inspect_task, tasks, self.controls)
        return tuple(
            replace(t, notes=(*t.notes, *own)) if own else t
            for t, own in zip(tasks, looks, strict=True)
        )

    def with_ceiling(self, index: int, device: str, report: Report) -> Task:
        task, metric = self.tasks[index], self.metrics[index]
        return self._made.once(index, lambda: with_ceiling(task, metric, device, report))

    @cached_property
    def findings(self) -> list[Finding]:
        """What looks wrong in the data or the controls, and can change every model's score."""
        notes = [
            *(n for t in self.tasks for n in t.notes),
            *(n for c in self.controls for n in c.notes()),
        ]
        return [note for note in dict.fromkeys(notes) if isinstance(note, Finding)]

    @cached_property
    def comparable(self) -> str:
        """Results may be ranked together only if they share this: data, protocol and versions."""
        return digest(self.entry.plugin.version, self.given, described(self.metrics), self.controls)

    @cached_property
    def key(self) -> str:
        code = self.entry.plugin.fingerprint()["code"], versions.SCORING
        rest = [(task.stimuli, task.protocol.significance) for task in self.given]
        examples = [(task.protocol.examples, example_features(task)) for task in self.given]
        return digest(self.comparable, self.metrics, rest, examples, code)

    @cached_property
    def parts(self) -> dict[str, str]:
        """The key in pieces, by which a later run can tell a user what changed."""
        tasks = self.given
        return {
            "stimuli": digest([task.stimuli for task in tasks]),
            "responses": digest([(task.targets, task.rows, task.to_rows) for task in tasks]),
            "folds": digest([(task.folds, list(task.groups)) for task in tasks]),
            "metric": digest(self.metrics),
            "controls": digest(self.controls),
        }


@dataclass(frozen=True)
class Cell:
    """One model and seed on one benchmark: the unit of work, of failure and of records."""

    model: ModelEntry
    seed: int
    benchmark: LoadedBenchmark
    reference: bool = False
    """Whether the protocol added the model, to show beside the ranking."""

    @property
    def seeded(self) -> SeededModel:
        return SeededModel(self.model, self.seed)

    @property
    def strategy(self) -> Strategy:
        return Strategy.of(self.seeded)

    @property
    def label(self) -> str:
        return f"{self.seeded.label} on {self.benchmark.name}"

    @property
    def network_key(self) -> tuple[int, int]:
        """Equal for cells that can use one loaded model: equal plugins are one object."""
        return id(self.model.plugin), self.seed

    @property
    def included(self) -> bool:
        name, wanted = self.benchmark.name, self.model.benchmarks
        return not wanted or any(selected(each, [name]) for each in wanted)

    @property
    def obstacle(self) -> str:
        """Why it is not applicable. Empty if it is."""
        if not self.included:
            return "The suite does not run this model on this benchmark."
        pairs = zip(self.benchmark.given, self.benchmark.metrics, strict=True)
        return next(filter(None, (self.strategy.obstacle(*pair) for pair in pairs)), "")

    @property
    def applicable(self) -> bool:
        return not self.obstacle

    def job(self, index: int, task: Task | None = None) -> Job:
        """One of the benchmark's tasks or, in its place, the same with its ceiling."""
        tasks = list(self.benchmark.tasks)
        tasks[index] = task or tasks[index]
        metric, controls = self.benchmark.metrics[index], self.benchmark.controls[index]
        return Job(tasks[index], tasks, metric, controls.for_model(self.seeded), self.label)

    def extractions(self) -> Iterator[Extraction]:
        """All that will be read for it, controls included."""
        for controls in self.benchmark.controls if self.applicable else ():
            yield from self.strategy.extractions(controls.for_model(self.seeded))

    @cached_property
    def key(self) -> str:
        tasks = self.benchmark.given if self.included else ()
        return digest(self.benchmark.key, [self.seeded.key(task) for task in tasks])


def tasks_of(entry: BenchmarkEntry) -> tuple[Task, ...]:
    tasks = tuple(entry.plugin.tasks(entry.protocol))
    if not tasks:
        raise InputError("The benchmark gave no task.")
    if entry.train_on and (source := entry.source):
        sources = source.plugin.tasks(source.protocol)
        tasks = tuple(trained_on(sources, task, entry.train_on) for task in tasks)
    return tasks


def load_benchmark(entry: BenchmarkEntry, models: Sequence[ModelEntry] = ()) -> LoadedBenchmark:
    tasks = tasks_of(entry)
    metrics = tuple(Metric.model_validate(task.protocol.metric) for task in tasks)
    controls = []
    for task, metric in zip(tasks, metrics, strict=True):
        protocol, used = task.protocol, uses_controls(task, metric)
        if not used and protocol.controls and "controls" in protocol.overrides:
            raise InputError(
                f"`controls` need a penalty for each set, which this {metric.use} does not "
                "give. Use `blocked-v2`, or `metric: ridge` with `folds: {inner: 5}`."
            )
        steps = resolve_controls(protocol, models, task.stimuli) if used else {}
        controls.append(Controls.of(task, steps))
    return LoadedBenchmark(entry, tasks, metrics, tuple(controls))


def blaming(suite: Suite, entry: ModelEntry | BenchmarkEntry) -> AbstractContextManager[None]:
    """Report bad input found in the block at this entry of the suite."""
    return suite.origin.at(entry.place, f"{entry.plugin.kind} {entry.name!r}")


def blaming_cell(suite: Suite, cell: Cell) -> AbstractContextManager[None]:
    subject = f"model {cell.model.name!r} on {cell.benchmark.name!r}"
    return suite.origin.at(cell.model.place, subject)


def make_key(part: ModelEntry | LoadedBenchmark | Cell) -> str:
    """Keys are made once, from files. Making one early shows whose file is at fault."""
    return part.key


def plan_cells(suite: Suite, models: Sequence[ModelEntry] = ()) -> list[Cell]:
    """Every cell, or just those of these models, by model and then seed."""
    benchmarks, cells, references = [], [], []
    for model in (models := models or suite.models):
        with blaming(suite, model):
            make_key(model)
    for entry in suite.benchmarks:
        with blaming(suite, entry):
            benchmarks.append(loaded := load_benchmark(entry, suite.models))
            references += leak_check(loaded)
            make_key(loaded)
    for model in models:
        cells += [Cell(model, seed, loaded) for seed in model.seeds for loaded in benchmarks]
    for cell in cells:
        with blaming_cell(suite, cell):
            make_key(cell)
    return cells + references


def leak_check(loaded: LoadedBenchmark) -> list[Cell]:
    """Shuffled folds leak wherever a document has several items. This cell shows by how much."""
    task = loaded.given[0]
    name = task.protocol.leak_check
    if not (
        name and task.protocol.folds.shuffled and len(task.stimuli) > len(task.stimuli.documents)
    ):
        return []
    model = ModelEntry(f"{name} (leak check)", Model.model_validate(name), place=loaded.entry.place)
    return [Cell(model, 0, loaded, reference=True)]


def fetch_suite(suite: Suite) -> Iterator[str]:
    """Download what each entry needs, giving its name when it is ready."""
    with suite.scope.entered():
        for benchmark in suite.benchmarks:
            with blaming(suite, benchmark):
                benchmark.plugin.fetch()
                for controls in load_benchmark(benchmark, suite.models).controls:
                    for plugin in (*controls.plugins, *example_features(controls.task)):
                        plugin.fetch()
            yield benchmark.name
        for model in suite.models:
            with blaming(suite, model):
                model.plugin.fetch()
            yield model.name
