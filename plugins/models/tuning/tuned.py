"""The `tuned` model: its options, and its schedule on one fold."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, model_validator

from harness.api import (
    Added,
    Context,
    Feature,
    FitRequest,
    Fitted,
    InputError,
    Learner,
    Options,
    Request,
    Task,
    digest,
    listing,
    suggest,
)

from ..hf.model import HuggingFace, Pretrained
from .examples import Inputs, Lesson, tokenize
from .lessons import Holdout, subjects_of
from .reader import read, untuned, with_weights
from .stages import Stage, Training
from .windows import is_word_locked, scored_windows, sliding_windows

_Chain = list[tuple[Training, list[Lesson]]]
_UNCONVERGED = (
    "In some folds the heads have not converged: their training loss ends well above what ridge "
    "regression reaches from the same inputs. Raise `head_learning_rate` or `head_epochs`."
)
_WORSE_THAN_MEAN = (
    "In some folds the heads fit their training rows worse than the mean does. They may need more "
    "epochs, or another `head_learning_rate`."
)


class WordHead(Options):
    features: tuple[Feature, ...] = ()
    """Numbers that the head gets beside the word's token, such as its length."""
    tagger: Feature | None = None
    """With `tags`: only words to which this feature gives one of those classes are trained on."""
    tags: tuple[str, ...] = ()
    """The classes of `tagger` to train on."""

    @model_validator(mode="after")
    def _both(self) -> Self:
        if (self.tagger is None) != (not self.tags):
            raise ValueError("Give `tagger` and `tags` together.")
        return self


class Tuned(Training, Pretrained, Learner):
    """A Hugging Face model with a linear head for each subject, trained inside each fold.

    A head predicts a scan from the words just before it, a response to a word from that word's
    token, and any other row from its own text. To test whether tuning helps, set `score_by:
    readout` and compare with `hf`.
    """

    citation = """@inproceedings{schwartz2019,
      author = {Schwartz, Dan and Toneva, Mariya and Wehbe, Leila},
      title = {Inducing brain-relevant bias in natural language processing models},
      booktitle = {Advances in Neural Information Processing Systems}, volume = {32}, year = {2019}
    }"""
    version = 2
    unkeyed = frozenset(
        {"checkpoint", "revision", "allow_pickle", "stages", "export", "keep_weights"}
    )

    score_by: Added[Literal["head", "readout"]] = "head"
    """`head` scores the last stage's heads. `readout` tunes one encoder in each fold, reads its
    layers as `hf` does, and fits the benchmark's own metric to them, with the controls."""
    head_controls: Added[bool] = False
    """Whether the benchmark's controls are fitted first, by least squares on the training rows,
    so that the heads learn only what those leave."""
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
    """Of the encoder's products. Weights are float32 either way."""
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

    @cached_property
    def _schedule(self) -> list[Training]:
        """How each stage trains, with nothing left to a default."""
        tokenizer = self._architecture.tokenizer
        usual = "last" if tokenizer.causal else "first" if tokenizer.start else "mean"
        return [
            Training.model_validate(
                {name: getattr(stage, name) for name in Training.model_fields}
                | {"head_input": stage.head_input or usual}
            )
            for stage in self.stages
        ]

    @cached_property
    def _data(self) -> list[list[Task]]:
        """For each stage, the tasks of its other benchmarks."""
        return [
            [task for each in stage.data for task in each.tasks(each.protocols[0])]
            for stage in self.stages
        ]

    @cached_property
    def _screened(self) -> list[list[Task]]:
        return [[task.screened() for task in tasks] for tasks in self._data]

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
        parts = [*self.word_head.features, self.word_head.tagger]
        for plugin in (*parts, *(each for stage in self.stages for each in stage.data)):
            if plugin is not None:
                plugin.fetch()
        _ = self._data

    def is_random(self) -> bool:
        return True

    def applies(self, task: Task) -> bool:
        return task.output == "layers" and (task.timeline is not None or task.to_rows is None)

    def check_fit(self, request: FitRequest) -> None:
        subjects = subjects_of(request.task)
        if not self.has_head() and self._one_for_each and len(subjects) > 1:
            raise InputError(
                "`score_by: readout` reads one encoder in each fold, but `subjects: each` would "
                f"train one for each of {listing(subjects)}. Use `subjects: all`, or give each "
                "subject a benchmark entry of their own."
            )
        places = {how.head_input for how in self._schedule}
        if "first" in places and self._architecture.tokenizer.causal:
            raise InputError("A decoder's first token sees no other. Use `head_input: last`.")
        if "pooler" in places and not self._made.once("pooler", self._architecture.has_pooler):
            raise InputError(f"{self.checkpoint} has no trained pooler. Use `head_input: first`.")
        if not all(self.applies(task) for tasks in self._data for task in tasks):
            raise InputError("A benchmark under `data` has no responses that a head could learn.")
        self._read_history()
        for subject, chain in self._chains(request, 0):
            self._export_folder(request, subject)
            for lesson in (lesson for _, lessons in chain for lesson in lessons):
                lesson.order()

    def _export_folder(self, request: FitRequest, subject: str) -> Path | None:
        from .export import folder_of

        task, several = request.task, len(request.tasks) > 1
        part = subject or (f"task {request.tasks.index(task) + 1}" if several else "")
        return self.export and folder_of(self.export, request.label, request.split.index, part)

    @cached_property
    def _made(self) -> Context:
        return Context()

    def _inputs(self, task: Task, training: bool = True) -> Inputs:
        """A task's windows as tokens. Only responses to words have others for training."""
        sliding = training and is_word_locked(task)

        def make() -> Inputs:
            windows = (sliding_windows if sliding else scored_windows)(task, self.window)
            stimuli, head = task.stimuli, self.word_head
            if sliding and head.tagger:
                tags = np.asarray(head.tagger.values(stimuli), dtype=str)
                for tag in (tag for tag in head.tags if tag not in tags):
                    raise InputError(f"No word has the tag {tag!r}. {suggest(tag, set(tags))}")
                windows = windows.select(np.isin(tags[windows.words], head.tags))
            used = head.features if is_word_locked(task) else ()
            features = np.hstack([np.zeros((len(stimuli), 0)), *(f.columns(stimuli) for f in used)])
            return tokenize(stimuli, windows, features, self._architecture.tokenizer)

        return self._made.once((task.fingerprint(), digest(task.stimuli), sliding), make)

    @property
    def _one_for_each(self) -> bool:
        return any(stage.scope == "each" for stage in self.stages)

    def _chains(self, request: FitRequest, seed: int) -> Iterator[tuple[str, _Chain]]:
        """The stages of each encoder, with the subject that it is for, if it is for one."""
        scored = self._inputs(request.task, training=False).windows
        holdout = Holdout(request.tasks, request.task, request.split, scored, self._inputs)
        for subject in subjects_of(request.task) if self._one_for_each else [""]:
            chain = []
            for stage, how, data in zip(self.stages, self._schedule, self._screened, strict=True):
                shuffle = (how.shuffle, stage.seed_of(seed)) if how.shuffle else None
                chain.append((how, holdout.lessons(stage, data, subject, shuffle)))
            yield subject, chain

    def fit(self, request: FitRequest, context: Context) -> Fitted:
        from .chain import train_stage
        from .convergence import falls_short, reachable_by
        from .encoder import Encoder, Weights
        from .export import export

        task, test, seed = request.task, request.split.test, context.seed
        encoder = context.once(
            ("encoder", id(self)),
            lambda: Encoder(self._architecture, self.precision, context.device),
        )
        chains = list(self._chains(request, seed))
        predicted = np.full((len(test), len(task.targets)), np.nan)
        inputs, curves, done = self._inputs(task, training=False), {}, 0
        ends, reader = [], None

        def report(part: float) -> None:
            request.report((done + part) / (len(chains) * len(self.stages)))

        for subject, chain in chains:
            weights = Weights(digest(self._identity()))
            for number, (how, lessons) in enumerate(chain, 1):
                label = f"{request.label}: fold {request.split.index + 1}, stage {number}"
                own_seed = self.stages[number - 1].seed_of(seed)
                trained = train_stage(encoder, weights, lessons, how, own_seed, label, report)
                start, weights, done = weights, trained.weights, done + 1
                curves[trained.key] = _curve(number, how, lessons, trained.losses)
            if folder := self._export_folder(request, subject):
                export(self._architecture, weights.file, chain, self._read_history(), folder)
            if self.has_head() or how.full_epochs:
                reachable = [reachable_by(encoder, start, lesson, how) for lesson in lessons]
                ends += zip(trained.losses[-1], reachable, strict=True)
            reader = None if self.has_head() else with_weights(self._reader, weights.file)
            wanted = np.flatnonzero(task.targets.labels[:, 0] == subject) if subject else None
            for index, lesson in enumerate(lessons if self.has_head() else ()):
                own = np.isin(lesson.columns, lesson.columns if wanted is None else wanted)
                if lesson.task is task and own.any():
                    values = trained.predict(encoder, index, inputs, test)
                    predicted[:, lesson.columns[own]] = values[:, own]
            if not self.keep_weights and self.stages[-1].seed is None:
                trained.discard()
        tables, notes = {"losses": pd.concat(curves.values(), ignore_index=True)}, []
        loss, least = np.mean(ends, axis=0) if ends else (0, 0)
        if falls_short(loss, least):
            notes.append(_UNCONVERGED)
        elif loss > 1:
            notes.append(_WORSE_THAN_MEAN)
        notes += self._remarks(request)
        if reader is None:
            return Fitted(predicted, tables, notes)
        return Fitted(None, tables, notes, partial(read, reader, context))

    def _remarks(self, request: FitRequest) -> Iterator[str]:
        if not self.has_head() and any(stage.full_epochs for stage in self.stages):
            yield (
                "The encoder was tuned on each fold's training rows, inner folds included, so the "
                "penalty and layer that those choose may suit new rows less well."
            )
        for number, (stage, data) in enumerate(zip(self.stages, self._data, strict=True), 1):
            if stage.shuffle:
                yield f"A control: stage {number} trained on block-shuffled responses."
            if any(task.simulated for task in data):
                yield f"Stage {number} trained on simulated data."
            if own := [
                name for name in subjects_of(request.task) if name in (stage.subjects or ())
            ]:
                yield f"Stage {number} trained on {listing(own)}, whose own score is no transfer."

    def provenance(self) -> dict[str, Any]:
        return self._described() | {
            "weights_sha256": self._files.weight_digests(),
            "head_input": [how.head_input for how in self._schedule],
            "data_sha256": {
                source.path.name: source.sha256
                for tasks in self._data
                for task in tasks
                for source in task.sources
            },
            "precision": self.precision,
        }


def _curve(
    stage: int, how: Training, lessons: Sequence[Lesson], losses: np.ndarray
) -> pd.DataFrame:
    rows = [
        (stage, lesson.name, len(lesson.rows[0]), epoch + 1, epoch >= how.head_epochs, float(loss))
        for lesson, own in zip(lessons, losses.T, strict=True)
        for epoch, loss in enumerate(own)
    ]
    return pd.DataFrame(rows, columns=["stage", "head", "rows", "epoch", "full", "loss"])
