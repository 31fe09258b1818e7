"""Turns a suite into cells, each with the key that says whether its record is still current."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property

from harness.ceilings import CODE as CEILING_CODE
from harness.ceilings import check_ceiling
from harness.contracts import FitRequest, Learner, Metric, Model
from harness.controls import Controls, resolve_controls
from harness.entries import BenchmarkEntry, ModelEntry
from harness.errors import InputError
from harness.examples import example_arrays, example_features
from harness.extraction import Instance
from harness.keys import core_digest, digest, source_digest
from harness.options import current_scope, described
from harness.readout import Readout, Scorer
from harness.significance import check_significance
from harness.suite import Suite
from harness.task import Task

# Core code that decides scores, and so belongs in the keys beside the plugins' own.
_SCORING_CODE = (
    *("aggregation", "arrays", "columns", "controls", "evidence", "explanation", "readout"),
    *("scoring", "significance", "statistics", "summary", "targets", "task"),
    *("examples", "solvers/correlation", *CEILING_CODE),
)


@dataclass(frozen=True)
class LoadedBenchmark:
    """A benchmark with its data read: its tasks, and each one's metric and controls."""

    entry: BenchmarkEntry
    given: tuple[Task, ...]
    metrics: tuple[Metric, ...]
    controls: tuple[Controls, ...]

    @cached_property
    def tasks(self) -> tuple[Task, ...]:
        """The tasks that are scored. This reads every target, so a finished run never asks."""
        pairs = zip(self.given, self.metrics, strict=True)
        tasks = tuple(metric.prepared(task.screened()) for task, metric in pairs)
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
        return tasks

    @cached_property
    def comparable(self) -> str:
        """Results may be ranked together only if they share this: data, protocol and versions."""
        return digest(self.entry.plugin.version, self.given, described(self.metrics), self.controls)

    @cached_property
    def key(self) -> str:
        code = source_digest(type(self.entry.plugin)), core_digest(*_SCORING_CODE)
        rest = [(task.stimuli, task.protocol.significance) for task in self.given]
        examples = [(task.protocol.examples, example_features(task)) for task in self.given]
        return digest(self.comparable, self.metrics, rest, examples, code)


@dataclass(frozen=True)
class Cell:
    """One model and seed on one benchmark: the unit of work, of failure and of records."""

    model: ModelEntry
    seed: int
    benchmark: LoadedBenchmark
    reference: bool = False
    """Whether the protocol added the model, to show beside the ranking."""

    @property
    def instance(self) -> Instance:
        return Instance(self.model, self.seed)

    @property
    def label(self) -> str:
        return f"{self.instance.label} on {self.benchmark.entry.name}"

    @property
    def applicable(self) -> bool:
        plugin = self.model.plugin
        if isinstance(plugin, Learner):
            pairs = zip(self.benchmark.given, self.benchmark.metrics, strict=True)
            return all(isinstance(m, Readout) and plugin.applies(task) for task, m in pairs)
        return all(task.output in plugin.outputs() for task in self.benchmark.given)

    @cached_property
    def key(self) -> str:
        return digest(self.benchmark.key, [self.instance.key(t) for t in self.benchmark.given])


def load_benchmark(entry: BenchmarkEntry, models: Sequence[ModelEntry] = ()) -> LoadedBenchmark:
    tasks = tuple(entry.plugin.tasks(entry.protocol))
    if not tasks:
        raise InputError("The benchmark gave no task.")
    metrics = tuple(Metric.model_validate(task.protocol.metric) for task in tasks)
    controls = []
    for task, metric in zip(tasks, metrics, strict=True):
        wanted = task.protocol.controls
        if not (isinstance(metric, Readout) and metric.takes_controls()):
            if wanted and "controls" in task.protocol.overrides:
                raise InputError(
                    f"`controls` need a penalty for each set, which this {metric.use} does not "
                    "give. Use the `blocked` protocol, or `metric: ridge` with `folds: {inner: 5}`."
                )
            wanted = ()
        controls.append(Controls(task, resolve_controls(wanted, models, task.stimuli)))
    return LoadedBenchmark(entry, tasks, metrics, tuple(controls))


def blaming(suite: Suite, entry: ModelEntry | BenchmarkEntry) -> AbstractContextManager[None]:
    """Report bad input found in the block at this entry of the suite."""
    return suite.origin.at(entry.place, f"{entry.plugin.kind} {entry.name!r}")


def plan_cells(suite: Suite) -> list[Cell]:
    """Every cell, with those that share loaded weights next to each other."""
    benchmarks, cells, references = [], [], []
    for model in suite.models:
        with blaming(suite, model):
            _ = model.key
    for entry in suite.benchmarks:
        with blaming(suite, entry):
            benchmarks.append(loaded := load_benchmark(entry, suite.models))
            references += _leak_check(loaded)
            _ = loaded.key
    for model in suite.models:
        cells += [Cell(model, seed, loaded) for seed in model.seeds for loaded in benchmarks]
    return cells + references


def _leak_check(loaded: LoadedBenchmark) -> list[Cell]:
    """Shuffled folds leak wherever a document has several items. This cell shows by how much."""
    task = loaded.given[0]
    name = task.protocol.leak_check
    if not (
        name and task.protocol.folds.shuffled and len(task.stimuli) > len(task.stimuli.documents)
    ):
        return []
    model = ModelEntry(f"{name} (leak check)", Model.model_validate(name), place=loaded.entry.place)
    return [Cell(model, 0, loaded, reference=True)]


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
                    by_model[same] = _check_model(cell, task)
                tokens[cell.instance.cached(task).key] = by_model[same]
        _check_expectations(suite, cell)
        _check_pairs(suite, cell)
    return tokens


def _check_model(cell: Cell, task: Task) -> int | None:
    plugin = cell.model.plugin
    if isinstance(plugin, Learner):
        for split in task.splits:
            plugin.check_fit(FitRequest(task, split, cell.benchmark.tasks, cell.label))
    return plugin.check(cell.instance.request(task))


def _check_expectations(suite: Suite, cell: Cell) -> None:
    for index, wanted in enumerate(suite.expect):
        if (wanted.model, wanted.benchmark) == (cell.model.name, cell.benchmark.entry.name):
            with suite.origin.at(("expect", index), "expect"):
                if not cell.applicable:
                    raise InputError(f"{cell.label} is not applicable, so it has no score.")
                tasks = cell.benchmark.tasks
                layered = tasks[0].output == "layers" and not isinstance(cell.model.plugin, Learner)
                wanted.check_row(tasks, cell.instance.request(tasks[0]).layers if layered else ())


def _check_pairs(suite: Suite, cell: Cell) -> None:
    tasks, name = cell.benchmark.tasks, cell.benchmark.entry.name
    for index, pair in enumerate(suite.compare):
        covered = (
            pair.benchmark == name if pair.benchmark else tasks[0].protocol.aggregation.overall
        )
        if covered and cell.applicable and cell.model.name in (pair.a, pair.b):
            with suite.origin.at(("compare", index), f"compare on {name!r}"):
                pair.check_parcels([p for task in tasks for p in task.targets.parcels[0].tolist()])
                _check_scorer(pair.metric, cell.benchmark.metrics[0])


def _check_scorer(name: str | None, metric: Metric) -> None:
    """A scorer that is forgotten would cost the whole run again."""
    offered = [offer.name for offer in current_scope().registry.offers("metric")]
    if name not in offered or not isinstance(metric, Readout):
        return
    if name not in [scorer.use for scorer in metric.scorers]:
        Scorer.named(name)  # Refuses a metric that is no scorer.
        raise InputError(
            f"The benchmark does not report {name}. Give it `metric: {{scorers: [{name}]}}`."
        )


def fetch_suite(suite: Suite) -> Iterator[str]:
    """Download what each entry needs, giving its name when it is ready."""
    with suite.scope.entered():
        for benchmark in suite.benchmarks:
            with blaming(suite, benchmark):
                benchmark.plugin.fetch()
                for controls in load_benchmark(benchmark, suite.models).controls:
                    controls.fetch()
                    for feature in example_features(controls.task):
                        feature.fetch()
            yield benchmark.name
        for model in suite.models:
            with blaming(suite, model):
                model.plugin.fetch()
            yield model.name
