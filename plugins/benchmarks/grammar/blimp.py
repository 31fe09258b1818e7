"""BLiMP: the minimal pairs of Warstadt et al. (2020)."""

from dataclasses import replace
from itertools import islice

from pydantic import PositiveInt

from harness.api import DataCard, Protocol, Task

from ..pins import Pins
from .benchmark import SURPRISAL, Grammar

_SOURCE = (
    "https://raw.githubusercontent.com/alexwarstadt/blimp/"
    "3e56b06fcabca9b30822fc66435fca6b1aa40bb1/data"
)


class Blimp(Grammar):
    """67 paradigms of 1,000 minimal pairs, each a well-formed English sentence and a faulty one.

    A pair is right if the well-formed one has less surprisal, and the score is the mean over
    paradigms. The data are under CC BY 4.0.
    """

    protocols = (SURPRISAL,)
    pins = Pins("blimp", lambda name: f"{_SOURCE}/{name}")
    unit = "paradigm"
    citation = """
        @article{warstadt2020blimp,
          title = {{BLiMP}: The Benchmark of Linguistic Minimal Pairs for {E}nglish},
          author = {Warstadt, Alex and Parrish, Alicia and Liu, Haokun and Mohananey, Anhad and
                    Peng, Wei and Wang, Sheng-Fu and Bowman, Samuel R.},
          journal = {Transactions of the Association for Computational Linguistics},
          volume = {8}, year = {2020}
        }
    """

    paradigms: tuple[str, ...] = ()
    """Such as `[passive_1, wh_island]`. Default: all."""
    pairs: PositiveInt | None = None
    """Score only so many of each paradigm's first pairs. Default: all."""

    def data_card(self) -> DataCard:
        return DataCard(
            summary="Each item is a minimal pair: a well-formed sentence, and one that differs "
            "by a fault of grammar. A model is right if it finds the first more probable."
            + " The pairs are BLiMP's, in English (Warstadt et al. 2020)."
            * (not self.path),
            licence="" if self.path else "The data are under CC BY 4.0.",
            row="pair",
            target="paradigm",
        )

    def tasks(self, protocol: Protocol) -> list[Task]:
        suites = self._suites(self.paradigms)
        cut = [replace(s, items=dict(islice(s.items.items(), self.pairs))) for s in suites]
        return self._tasks(cut, protocol)
