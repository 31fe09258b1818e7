"""What each stage of a schedule may learn from, on one fold."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.api import InputError, Split, Task, overlap, suggest

from .examples import Inputs, Lesson
from .stages import Stage
from .windows import Windows, is_word_locked

MIN_ROWS = 4


def subjects_of(task: Task) -> list[str]:
    """A task that names none has one subject, `""`."""
    return list(dict.fromkeys(task.targets.labels[:, 0].tolist()))


@dataclass(frozen=True, eq=False)
class Holdout:
    """One fold of the scored task. No example of any stage holds an item that its test rows see."""

    tasks: Sequence[Task]
    task: Task
    split: Split
    scored: Windows
    inputs: Callable[[Task], Inputs]
    """Gives a task's training inputs, before anything is held out."""

    @cached_property
    def _items(self) -> np.ndarray:
        return self.scored.select(self.split.test).items(len(self.task.stimuli))

    @cached_property
    def _phrases(self) -> overlap.Phrases:
        return overlap.phrases([(self.task.stimuli, self._items)])

    def kept(self, task: Task) -> np.ndarray:
        """The positions of the task's inputs that may be trained on."""
        windows = self.inputs(task).windows
        same = task.stimuli.text_digest == self.task.stimuli.text_digest
        held = self._items if same else np.zeros(len(task.stimuli), dtype=bool)
        if task is self.task:
            allowed = np.isin(windows.rows, self.split.train)
        else:
            # What the fold sets aside of the scored task, a gap included, is set aside here too.
            aside = set(self.task.rows) - {self.task.rows[row] for row in self.split.train}
            allowed = np.array([not (same and row in aside) for row in task.rows])[windows.rows]
            held = held | overlap.covered(task.stimuli, self._phrases)
        kept = np.flatnonzero(allowed & ~windows.touch(held))
        if (left := len(set(windows.rows[kept]))) < MIN_ROWS:
            raise InputError(
                f"In fold {self.split.index + 1}, only {left} of {len(task.rows)} rows are left to "
                "train on, since the others share words with held-out ones. Hold out whole runs "
                "or long blocks (`folds: {method: contiguous}`), or shorten `window`."
            )
        return kept

    def lessons(
        self, stage: Stage, data: Sequence[Task], subject: str, shuffle: tuple[int, int] | None
    ) -> list[Lesson]:
        """`data` has the tasks of the stage's other benchmarks; `subject` is the one scored."""
        if stage.scope == "each":
            chosen = [(self.task, [subject])]
        else:
            known = [name for task in self.tasks for name in subjects_of(task)]
            names = known if stage.scope == "all" else stage.subjects or ()
            for name in (name for name in names if name not in known):
                raise InputError(f"The benchmark has no subject {name!r}. {suggest(name, known)}")
            chosen = [(task, [s for s in subjects_of(task) if s in names]) for task in self.tasks]
        chosen += [(task, subjects_of(task)) for task in data]
        return [
            Lesson(name, task, columns, self.inputs(task), kept, shuffle)
            for task, subjects in chosen
            if subjects
            for kept in [self.kept(task)]
            for name, columns in _heads(task, subjects)
        ]


def _heads(task: Task, subjects: Sequence[str]) -> Iterator[tuple[str, np.ndarray]]:
    """A head for each subject but, as in the paper, one for all responses to single words."""
    for members in [subjects] if is_word_locked(task) else [[subject] for subject in subjects]:
        name = "+".join(members) or task.name or "all"
        yield name, np.flatnonzero(np.isin(task.targets.labels[:, 0], members))
