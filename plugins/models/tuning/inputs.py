"""What the heads are given for the rows of a task."""

from typing import Self

import numpy as np
from pydantic import model_validator

from harness.api import Feature, InputError, Options, Task, Tokenizer, digest, suggest

from .examples import Inputs, tokenize
from .windows import Windows, is_word_locked, scored_windows, sliding_windows


class WordHead(Options):
    """A window ends every 2 s, and the head is trained at each of its words. A stage's subjects
    share the head, with outputs of their own. An encoder reads a word at its longest opening piece,
    and a decoder at its last. A word that is scored is read in a window that ends with it."""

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


class TaskInputs:
    """Turns each task's windows into tokens, once for all folds and seeds."""

    def __init__(self, tokenizer: Tokenizer, seconds: float, word_head: WordHead) -> None:
        self._tokenizer, self._seconds, self._word_head = tokenizer, seconds, word_head
        self._made: dict[tuple[str, str, bool], Inputs] = {}

    def scored(self, task: Task) -> Inputs:
        """One input for each row."""
        return self._inputs(task, sliding=False)

    def trained(self, task: Task) -> Inputs:
        """The same, but a response to a word is learnt in several windows."""
        return self._inputs(task, sliding=is_word_locked(task))

    def _inputs(self, task: Task, sliding: bool) -> Inputs:
        stimuli = task.stimuli
        if (key := (task.fingerprint(), digest(stimuli), sliding)) not in self._made:
            windows = self._sliding(task) if sliding else scored_windows(task, self._seconds)
            used = self._word_head.features if is_word_locked(task) else ()
            features = np.hstack([np.zeros((len(stimuli), 0)), *(f.columns(stimuli) for f in used)])
            self._made[key] = tokenize(stimuli, windows, features, self._tokenizer)
        return self._made[key]

    def _sliding(self, task: Task) -> Windows:
        windows, head = sliding_windows(task, self._seconds), self._word_head
        if head.tagger is None:
            return windows
        tags = np.asarray(head.tagger.values(task.stimuli), dtype=str)
        for tag in (tag for tag in head.tags if tag not in tags):
            raise InputError(f"No word has the tag {tag!r}. {suggest(tag, set(tags))}")
        return windows.select(np.isin(tags[windows.words], head.tags))
