"""The `tuned` model: its options, and what it answers as a plugin."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from harness.api import (
    Added,
    Context,
    FitRequest,
    Fitted,
    InputError,
    Learner,
    Request,
    Task,
    digest,
    listing,
)

from ..hf.model import HuggingFace, Pretrained
from .inputs import TaskInputs, WordHead
from .reader import read, untuned, with_weights
from .schedule import Schedule
from .stages import Stage, Training

_INNER_FOLDS_SEEN = (
    "The encoder was tuned on each fold's training rows, inner folds included, so the penalty and "
    "layer that those choose may suit new rows less well."
)


class Tuned(Training, Pretrained, Learner):
    """A Hugging Face model with a linear head for each subject, trained inside each fold.

    A head predicts a scan from the words just before it, a response to a word from that word's
    token, and any other row from its own text. To test whether tuning helps, set `score_by:
    readout` and compare with `hf`.

    The optimiser is BERT's Adam: no bias correction, weight decay 0.01, and each tensor's gradient
    clipped to norm 1. The heads' input has dropout 0.1, and several heads are weighted by the
    inverse of their numbers of examples. A loss that passes 10,000, or ends ten times above both 1
    and its start, fails the cell. The whole encoder trains on one device. When memory runs out, a
    batch's gradient is summed over parts. A seed repeats exactly only on the CPU.
    """

    citation = """@inproceedings{schwartz2019,
      author = {Schwartz, Dan and Toneva, Mariya and Wehbe, Leila},
      title = {Inducing brain-relevant bias in natural language processing models},
      booktitle = {Advances in Neural Information Processing Systems}, volume = {32}, year = {2019}
    }"""
    version = 2
    unkeyed = frozenset(
        {"checkpoint", "revision", "allow_pickle", "stages", "export", "keep_weights", "cite"}
    )

    score_by: Added[Literal["head", "readout"]] = "head"
    """`head` scores the last stage's heads. `readout` tunes one encoder in each fold, reads its
    layers as `hf` does, and fits the benchmark's own metric to them, with the controls."""
    head_controls: Added[bool] = False
    """Whether the benchmark's controls are fitted first, by least squares on the training rows,
    so that the heads learn only what those leave. Under `score_by: head` that fit is added back to
    the predictions, so `r` includes the controls' share and `partial_r` does not."""
    stages: tuple[Stage, ...] = Field((), min_length=1, max_length=20)
    """A schedule, whose last stage is scored. Default: one stage. A stage takes `subjects` (`each`,
    `all` or names), `data` (other benchmarks), `seed`, and any of the options from `head_epochs`
    to `shuffle`."""
    window: PositiveFloat = Field(10.1, le=600)
    """The seconds of words that the model sees, in a time series."""
    word_head: WordHead = WordHead()
    """For responses to single words, as in MEG: `features` to give the head beside the token,
    and a `tagger` with the `tags` of the words to train on."""
    precision: Literal["float32", "bfloat16"] = "float32"
    """Of the encoder's products. Weights are float32 either way. `bfloat16` is several times
    slower on a CPU that has no instructions for it."""
    export: Path | None = None
    """A folder in which to save each fold's encoder, for `hf` and other programs to load."""

    keep_weights: bool = True
    """Whether the last stage's weights stay in the cache. Without them it takes far less disk, but
    an interrupted cell trains that stage again in the folds that it had finished."""

    @model_validator(mode="before")
    @classmethod
    def _stages_inherit(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        own = {name: value for name, value in data.items() if name in Training.model_fields}
        stages = data.get("stages", {})
        listed = stages if isinstance(stages, list | tuple) else [stages]

        def inherit(stage: Mapping[str, Any]) -> dict[str, Any]:
            unsaid = stage.get("subjects") is None and not stage.get("data")
            shared = {"subjects": "all"} if unsaid and data.get("score_by") == "readout" else {}
            return {**own, **stage, **shared}

        return {**data, "stages": [inherit(s) if isinstance(s, Mapping) else s for s in listed]}

    @model_validator(mode="after")
    def _trains_what_is_scored(self) -> Self:
        if self.has_head() and self.stages[-1].scope == "named":
            raise ValueError(
                "The last stage's heads are scored, so it needs `subjects: each` or `subjects: "
                "all`. To score fewer subjects, choose them in the benchmark."
            )
        for how in self.stages:
            if how.head_epochs + how.full_epochs == 0:
                raise ValueError("A stage needs `head_epochs` or `full_epochs` above 0.")
            if how.lora and not find_spec("peft"):
                raise ValueError('`lora` needs peft. In a clone, run: pip install ".[tune]"')
        return self

    def has_head(self) -> bool:
        return self.score_by == "head"

    def takes_controls(self) -> bool:
        return self.head_controls

    @property
    def uses_reading(self) -> bool:  # type: ignore[override]
        return not self.has_head()

    @cached_property
    def _reader(self) -> HuggingFace:
        return untuned(self)

    def layer_names(self) -> Sequence[str]:
        return self._reader.layer_names()

    def select_layers(self, wanted: Sequence[str]) -> Sequence[str]:
        return self._reader.select_layers(wanted)

    def layer_width(self, layer: str) -> int | None:
        return self._reader.layer_width(layer)

    def check(self, request: Request) -> int:
        return self._reader.check(request)

    def reading_notes(self, request: Request) -> Sequence[str]:
        return self._reader.reading_notes(request)

    def reading_facts(self, request: Request) -> Mapping[str, Any]:
        return self._reader.reading_facts(request)

    @cached_property
    def _schedule(self) -> Schedule:
        tokenizer = self._architecture.tokenizer
        inputs = TaskInputs(tokenizer, self.window, self.word_head)
        return Schedule(self.stages, self._data, tokenizer, inputs)

    @cached_property
    def _has_pooler(self) -> bool:
        return self._architecture.has_pooler()

    @cached_property
    def _data(self) -> list[list[Task]]:
        """For each stage, the tasks of its other benchmarks."""
        return [
            [task for each in stage.data for task in each.tasks(each.protocols[0])]
            for stage in self.stages
        ]

    def _identity(self) -> list[Any]:
        """All that decides the weights, beside the stages and the seed."""
        libraries = [version(name).split("+")[0] for name in ("torch", "transformers")]
        files = self._files.settings_digest, self._files.weights_identity
        return [super().fingerprint()["code"], files, libraries, self.causal, self.precision]

    def fingerprint(self) -> dict[str, Any]:
        # Not `_schedule`, which loads the tokenizer: a finished run needs only the key.
        stages = [dict(stage) | {"data": None} for stage in self.stages]
        data = [[(task, task.stimuli) for task in tasks] for tasks in self._data]
        return super().fingerprint() | {
            "network": self._identity(),
            "stages": [stages, data],
            "export": self.export and str(self.export),
            **({} if self.has_head() else {"reader": self._reader}),
        }

    def fetch(self) -> None:
        self._files.weights()
        for feature in (*self.word_head.features, self.word_head.tagger):
            if feature is not None:
                feature.fetch()
        for benchmark in (each for stage in self.stages for each in stage.data):
            benchmark.fetch()
            benchmark.tasks(benchmark.protocols[0])  # Some files are downloaded as they are read.

    def is_random(self) -> bool:
        return True

    def applies(self, task: Task) -> bool:
        return task.output == "layers" and (task.timeline is not None or task.to_rows is None)

    def check_fit(self, request: FitRequest) -> None:
        if not all(self.applies(task) for tasks in self._data for task in tasks):
            raise InputError("A benchmark under `data` has no responses that a head could learn.")
        if not self.has_head() and len(subjects := self._schedule.encoders(request.task)) > 1:
            raise InputError(
                "`score_by: readout` reads one encoder in each fold, but `subjects: each` would "
                f"train one for each of {listing(subjects)}. Use `subjects: all`, or give each "
                "subject a benchmark entry of their own."
            )
        places = {how.head_input for how in self._schedule.trainings}
        if "first" in places and self._architecture.tokenizer.causal:
            raise InputError("A decoder's first token sees no other. Use `head_input: last`.")
        if "pooler" in places and not self._has_pooler:
            raise InputError(f"{self.checkpoint} has no trained pooler. Use `head_input: first`.")
        self._read_history()
        for subject, chain in self._schedule.chains(request, 0).items():
            self._export_folder(request, subject)
            for lesson in (lesson for course in chain for lesson in course.lessons):
                lesson.order()

    def _export_folder(self, request: FitRequest, subject: str) -> Path | None:
        from .export import folder_of

        task, several = request.task, len(request.tasks) > 1
        part = subject or (f"task {request.tasks.index(task) + 1}" if several else "")
        return self.export and folder_of(self.export, request.label, request.split.index, part)

    def fit(self, request: FitRequest, context: Context) -> Fitted:
        from .chain import FoldTraining
        from .convergence import convergence_notes, final_losses
        from .encoder import Encoder, Weights
        from .export import export

        task, test = request.task, request.split.test
        build = partial(Encoder, self._architecture, self.precision, context.device)
        encoder = context.once(("encoder", id(self)), build)
        chains = self._schedule.chains(request, context.seed)
        fold = FoldTraining(encoder, Weights(digest(self._identity())), request, chains.values())
        predicted = np.full((len(test), len(task.targets)), np.nan)
        inputs = self._schedule.inputs.scored(task)
        ends: list[tuple[float, float]] = []
        for subject, chain in chains.items():
            last = fold.train(chain)
            if folder := self._export_folder(request, subject):
                export(self._architecture, last.weights.file, chain, self._read_history(), folder)
            if self.has_head() or last.course.how.full_epochs:
                ends += final_losses(encoder, last)
            if self.has_head():
                for columns, values in last.predictions(encoder, request, inputs, subject):
                    predicted[:, columns] = values
            else:
                reader = with_weights(self._reader, last.weights.file)
            if not self.keep_weights and self.stages[-1].seed is None:
                last.discard()
        tables = {"losses": fold.losses()}
        notes = [*convergence_notes(ends), *self._schedule.notes(task)]
        if self.has_head():
            return Fitted(predicted, tables, notes)
        if any(stage.full_epochs and stage.subjects for stage in self.stages):
            notes.append(_INNER_FOLDS_SEEN)
        return Fitted(None, tables, notes, partial(read, reader, context))

    def provenance(self) -> dict[str, Any]:
        return self._described() | {
            "weights_sha256": self._files.weight_digests(),
            "head_input": [how.head_input for how in self._schedule.trainings],
            "data_sha256": {
                source.path.name: source.sha256
                for tasks in self._data
                for task in tasks
                for source in task.sources
            },
            "precision": self.precision,
        }
