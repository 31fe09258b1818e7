"""Features that need no knowledge of language."""

import numpy as np

from harness.api import Feature, Stimuli


class WordCount(Feature):
    """The number of words in an item, as separated by white space."""

    def values(self, stimuli: Stimuli) -> np.ndarray:
        return np.array([len(text.split()) for text in stimuli.texts])


class CharCount(Feature):
    """The number of characters in an item, without the white space at its ends."""

    def values(self, stimuli: Stimuli) -> np.ndarray:
        return np.array([len(text.strip()) for text in stimuli.texts])


class Position(Feature):
    """An item's place in its document, from 0: a sentence's in its passage, for one."""

    def values(self, stimuli: Stimuli) -> np.ndarray:
        return np.concatenate([np.arange(len(document.items)) for document in stimuli.documents])
