"""Which encoders a schedule trains on one fold, and what each of their stages learns from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.api import FitRequest, Task, Tokenizer, listing

from .examples import Lesson
from .inputs import TaskInputs
from .lessons import Holdout, subjects_of
from .stages import Stage, Training


@dataclass(frozen=True)
class Course:
    """One stage of one encoder on one fold."""

    how: Training
    lessons: Sequence[Lesson]
    seed: int


def resolved(stage: Stage, tokenizer: Tokenizer) -> Training:
    """How a stage trains, with nothing left to a default."""
    usual = "last" if tokenizer.causal else "first" if tokenizer.start else "mean"
    options = {name: getattr(stage, name) for name in Training.model_fields}
    return Training.model_validate(options | {"head_input": stage.head_input or usual})


class Schedule:
    """`data` has, for each stage, the tasks of its other benchmarks."""

    def __init__(
        self,
        stages: Sequence[Stage],
        data: Sequence[Sequence[Task]],
        tokenizer: Tokenizer,
        inputs: TaskInputs,
    ) -> None:
        self._stages, self.inputs = stages, inputs
        self._data = [[task.screened() for task in tasks] for tasks in data]
        self.trainings = [resolved(stage, tokenizer) for stage in stages]

    def encoders(self, task: Task) -> list[str]:
        """The subject whom each encoder is for, or `""` for one that serves all."""
        return subjects_of(task) if any(stage.scope == "each" for stage in self._stages) else [""]

    def chains(self, request: FitRequest, seed: int) -> dict[str, list[Course]]:
        """The stages of each of the `encoders`."""
        scored = self.inputs.scored(request.task).windows
        holdout = Holdout(request.tasks, request.task, request.split, scored, self.inputs.trained)

        def chain(subject: str) -> Iterator[Course]:
            for stage, how, data in zip(self._stages, self.trainings, self._data, strict=True):
                own = seed if stage.seed is None else stage.seed
                shuffle = (how.shuffle, own) if how.shuffle else None
                yield Course(how, holdout.lessons(stage, data, subject, shuffle), own)

        return {subject: list(chain(subject)) for subject in self.encoders(request.task)}

    def notes(self, task: Task) -> Iterator[str]:
        """What a reader of this task's scores must know of the stages."""
        for number, (stage, data) in enumerate(zip(self._stages, self._data, strict=True), 1):
            if stage.shuffle:
                yield f"A control: stage {number} trained on block-shuffled responses."
            if any(other.simulated for other in data):
                yield f"Stage {number} trained on simulated data."
            if own := [name for name in subjects_of(task) if name in (stage.subjects or ())]:
                yield f"Stage {number} trained on {listing(own)}, whose own score is no transfer."
