"""Identifies held-out stimuli from the pattern of responses over a region or a subject."""

import numpy as np

from harness.api import Decoder


class TwoVsTwo(Decoder):
    """How often two held-out patterns correlate more with their own predictions than with each
    other's. Chance: 0.5.

    Patterns are taken less the mean of the training rows, and compared within a fold. A tie counts
    half. A region is scored within each subject, and needs three targets.
    """

    citation = """@article{mitchell2008,
      author = {Mitchell, Tom M. and Shinkareva, Svetlana V. and Carlson, Andrew and
        Chang, Kai-Min and Malave, Vicente L. and Mason, Robert A. and Just, Marcel Adam},
      title = {Predicting human brain activity associated with the meanings of nouns},
      journal = {Science}, volume = {320}, pages = {1191--1195}, year = {2008}
    }"""

    def margins(self, similarity: np.ndarray) -> np.ndarray:
        own = similarity.diagonal()
        return own[:, None] + own - similarity - similarity.T


class RankAccuracy(Decoder):
    """The share of a fold's other predictions that correlate less with a held-out pattern than
    its own does. Chance: 0.5. Patterns are formed as for `two_vs_two`."""

    citation = """@article{pereira2018,
      author = {Pereira, Francisco and Lou, Bin and Pritchett, Brianna and Ritter, Samuel and
        Gershman, Samuel J. and Kanwisher, Nancy and Botvinick, Matthew and Fedorenko, Evelina},
      title = {Toward a universal decoder of linguistic meaning from brain activation},
      journal = {Nature Communications}, volume = {9}, pages = {963}, year = {2018}
    }"""

    def margins(self, similarity: np.ndarray) -> np.ndarray:
        return similarity.diagonal()[:, None] - similarity
