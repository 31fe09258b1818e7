"""The kinds of plugin, and what passes between them and the scoring loop."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np

from harness.base.digests import digest
from harness.base.errors import InputError
from harness.base.globs import matching
from harness.data.cards import DataCard
from harness.data.folds import Split
from harness.data.protocol import Protocol, blocked_v2
from harness.data.reading import Reading
from harness.data.stimuli import Stimuli
from harness.data.task import Task, TimedRows
from harness.files.held import Held
from harness.options.plugin import Plugin

if TYPE_CHECKING:
    import pandas as pd
    import torch

T = TypeVar("T")


@dataclass(frozen=True)
class Context:
    """What a plugin may know of the run.

    A model's context lasts for all the benchmarks of one seed; a metric's for one task.
    """

    device: str = "cpu"
    seed: int = 0
    controls: Mapping[str, Sequence[np.ndarray]] = field(default_factory=dict)
    """For a metric that takes controls: the bands, rows by columns, of each step of the ladder."""
    _kept: dict[Hashable, Any] = field(default_factory=dict, repr=False)
    observe: Callable[[Any], None] = lambda _: None
    """A readout shows it each `Prediction` as it is scored, so that nothing is fitted again."""
    choosing: bool = True
    """Whether a layer has to be chosen. If not, a metric may leave out its `inner` scores."""

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """The result of `make()`, made the first time that `key` is asked for."""
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]


@dataclass(frozen=True)
class Request:
    """The activations that are wanted of a model."""

    stimuli: Stimuli
    reading: Reading = field(default_factory=Reading)
    layers: Sequence[str] = ("0",)
    allocate: Callable[[str, tuple[int, int]], np.ndarray] = lambda _, shape: np.zeros(shape, "f4")
    """Gives float32 zeros for a layer, on disk. Fill and return them to keep memory low."""
    report: Callable[[float], None] = lambda _: None
    """Takes the fraction of the work that is done, for the progress bar."""


class Model(Plugin):
    """Gives one row of activations per item, for each layer."""

    kind = "model"
    uses_reading: ClassVar[bool] = True
    """Whether activations depend on the reading. Turn it off to share more of the cache."""
    uses_annotations: ClassVar[bool] = True
    """The same, for the stimuli's annotations."""
    uses_audio: ClassVar[bool] = False
    """Whether it hears each document's `audio`, and so applies only where there is some. Keep
    `uses_annotations` on, since the audio is keyed with the annotations."""
    looks_up_ids: ClassVar[bool] = False
    """Whether rows are found by item id, so that an id must mean one text in all the tasks."""

    @abstractmethod
    def activations(self, request: Request, context: Context) -> Mapping[str, np.ndarray]:
        """An array of items by units for each of `request.layers`."""

    def layer_names(self) -> Sequence[str]:
        """The names of all its layers, in order."""
        return ["0"]

    def select_layers(self, wanted: Sequence[str]) -> Sequence[str]:
        """The layers that a suite's `layers` mean, in the model's order. Each may be a glob."""
        return matching(wanted, [str(name) for name in self.layer_names()], "layer")

    def layer_width(self, layer: str) -> int | None:
        """A layer's number of units, if that is known without any work. It sizes the cache."""
        return None

    def times(self, stimuli: Stimuli) -> Sequence[np.ndarray] | None:
        """For a model whose rows are frames and not items: each document's rising times."""
        return None

    def details(self) -> Sequence[str]:
        """Lines for `--dry-run`, such as the tensors that an init's globs match."""
        return ()

    def outputs(self) -> Sequence[str]:
        """What a task may ask for. Any but `layers` is requested as a layer of that name."""
        return ["layers"]

    def is_random(self) -> bool:
        """Whether `context.seed` matters. Only then may a suite give `seeds`."""
        return False

    def check(self, request: Request) -> int | None:
        """Raise `InputError` if the request cannot be met. May return the tokens that it takes."""
        return None

    def provenance(self) -> Mapping[str, Any]:
        """Plain facts for the record, such as the hash of the weights."""
        return {}

    def identity(self, context: Context) -> str | None:
        """A digest of the weights themselves, by which an encoder refuses any others."""
        return None

    def stored(self, folder: Path) -> Model:
        """The same model, with options that a file can hold and that will mean it later too. One
        that is only in memory may write itself to `folder`, which does not exist yet."""
        return self

    def notes(self, stimuli: Stimuli) -> Sequence[str]:
        """What a reader of the scores on these stimuli must know, for the record."""
        return ()

    def reading_notes(self, request: Request) -> Sequence[str]:
        """Notes that depend on the reading too. Only a model with `uses_reading` is asked."""
        return ()

    def reading_facts(self, request: Request) -> Mapping[str, Any]:
        """How it really reads, for the methods paragraph: the reading, with defaults resolved."""
        return request.reading.model_dump() if self.uses_reading else {}


@dataclass(frozen=True)
class FitRequest:
    """One fold of one task, for a learner to train on and predict."""

    task: Task
    split: Split
    tasks: Sequence[Task]
    """All of the benchmark's tasks, `task` itself among them. The others' folds may differ."""
    label: str = ""
    """Names the model, seed and benchmark."""
    report: Callable[[float], None] = lambda _: None
    """Takes the fraction of the fold's work that is done, for the progress bar."""


@dataclass(frozen=True)
class Fitted:
    """What a learner gives for one fold."""

    predictions: np.ndarray | None = None
    """The rows of `split.test` by the task's targets, from a learner that `has_head`."""
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """Kept with the record. The report draws `losses`: `stage`, `head`, `epoch` and `loss`."""
    notes: Sequence[str] = ()
    activations: Callable[[Request], Mapping[str, np.ndarray]] | None = None
    """From a learner without a head: reads the model as this fold has trained it."""


class Learner(Model):
    """A model that learns from the targets, fold by fold."""

    @abstractmethod
    def fit(self, request: FitRequest, context: Context) -> Fitted:
        """Of the task's targets, only those of `request.split.train` may be used."""

    def has_head(self) -> bool:
        """Whether it predicts the targets itself. If not, the benchmark's metric is fitted to its
        layers, with the controls, as for any other model."""
        return True

    def takes_controls(self) -> bool:
        """Whether it learns only what the benchmark's controls leave. Their least-squares fit is
        then taken out of the targets of `request.task`, and added to its predictions."""
        return False

    def applies(self, task: Task) -> bool:
        """Whether it can learn such a task at all. If not, the cell is not applicable."""
        return task.output == "layers"

    def check_fit(self, request: FitRequest) -> None:
        """Raise `InputError` if the fold cannot be trained. This runs before any training."""

    def activations(self, request: Request, context: Context) -> Mapping[str, np.ndarray]:
        raise NotImplementedError(f"{self.use} has no activations outside a fold.")


@dataclass(frozen=True)
class Network:
    """A torch network as an init sees it, whatever its architecture."""

    module: torch.nn.Module
    blocks: Sequence[torch.nn.Module]
    seed: int

    def generator(self, name: str) -> torch.Generator:
        """Random numbers that depend only on the seed and `name`, such as a tensor's."""
        import torch

        return torch.Generator().manual_seed(int(digest(self.seed, name)[:15], 16))


class Init(Plugin):
    """A seeded way to set a network's weights."""

    kind = "init"

    @abstractmethod
    def apply(self, network: Network) -> None:
        """Change the weights in place. They start as the architecture's default for the seed."""

    def starts_trained(self) -> bool:
        """Whether `apply` should get the trained weights instead."""
        return False

    def check(self, network: Network) -> None:
        """Raise `InputError` if this init does not fit. The tensors have shapes but no values."""

    def details(self, network: Network) -> Sequence[str]:
        """Lines for `--dry-run`. The network is as for `check`."""
        return ()


@dataclass(frozen=True)
class FoldScores:
    """What a metric found for one layer on one fold."""

    values: Mapping[str, np.ndarray]
    """A score per target under each name. The first is the headline."""
    weights: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For scores that pool over folds: this fold's weight per target, the same at every layer."""
    inner: np.ndarray | None = None
    """Per target, a score from the training rows alone, by which layers are chosen."""
    rows: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For intervals and tests: test rows by sets (`Targets.pool`), whose mean is the score."""
    errors: np.ndarray | None = None
    """Test rows by sets."""
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """Kept with the record, with columns added for the task, layer and fold."""
    notes: Sequence[str] = ()
    lower_is_better: bool = False
    """Whether the headline, and `inner`, is a loss. Layers, ranks and gains then follow that."""
    per_set: Collection[str] = ()
    """The scores that belong to sets of targets, and so have a value for each of `Targets.parcels`.
    If the headline is one, so is `inner`."""
    group: FoldScores | None = None
    """Under `aligned`, the same scores for the subjects' mean."""
    proportion: bool = False
    """Whether the headline is the share of rows that are right, with each row a group of its own.
    Its interval is then Wilson's, which keeps a width at 0 and at 1."""


class Metric(Plugin):
    """Scores features against targets, one fold at a time."""

    kind = "metric"
    predicts: ClassVar[bool] = False
    """Whether it fits on training rows and is scored on test rows, as `fit_on` needs."""

    @abstractmethod
    def score(self, features: np.ndarray, task: Task, split: Split, context: Context) -> FoldScores:
        """`features` has all the task's rows. Whatever learns may use only `split.train`."""

    def check(self, task: Task) -> None:
        """Raise `InputError` if the task cannot be scored. This runs before any extraction."""

    def takes_controls(self) -> bool:
        """Whether it scores what the features add to `context.controls`."""
        return False

    def prepared(self, task: Task) -> Task:
        """The task as this metric scores and reports it, such as without labels that it ignores."""
        return task


class Benchmark(Plugin):
    """A dataset: it reads its files, and gives tasks to score models on."""

    kind = "benchmark"
    protocols: ClassVar[Sequence[Protocol]] = (Protocol(), blocked_v2())
    """Those that a suite may name. The first is the default, and a new one goes last."""

    @abstractmethod
    def tasks(self, protocol: Protocol) -> Sequence[Task]:
        """Read the data, raising `InputError` for any fault. `protocol` has the suite's changes."""

    def data_card(self) -> DataCard:
        """A plain account of the data, with which its page and its methods paragraph open."""
        return DataCard()

    @classmethod
    def timed_rows(cls, words: Path | Held, timing: Mapping[str, Any]) -> TimedRows:
        """The rows of a table of new words, under the options of a task's `timing`."""
        raise InputError("This benchmark reads no timed words.")
