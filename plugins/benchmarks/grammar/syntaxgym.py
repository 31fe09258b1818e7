"""SyntaxGym: the test suites of Hu et al. (2020)."""

import re
from dataclasses import replace

from harness.api import DataCard, Protocol, Reading, Task

from ..pins import Pins
from .benchmark import SURPRISAL, Grammar
from .suites import Suite

_SOURCE = (
    "https://raw.githubusercontent.com/cpllab/syntactic-generalization/"
    "43f1f86b746254406dafc89bd17b9d4976607ef6/test_suites/json"
)
BRAINSCORE = SURPRISAL.model_copy(
    update={
        "name": "brainscore",
        "reading": Reading(join="brainscore"),
        "fallback_output": "",
        "settings": {"without": ("fgd-embed3", "fgd-embed4", "nn-nv-rpl")},
    }
)
# The authors' "circuits", by the first word of a suite's name.
_PHENOMENA = {
    "number": "agreement",
    "center": "center_embedding",
    "mvrr": "garden_path_effects",
    "npz": "garden_path_effects",
    "subordination": "gross_syntactic_state",
    "npi": "licensing",
    "reflexive": "licensing",
    "cleft": "long_distance_dependencies",
    "fgd": "long_distance_dependencies",
}


class SyntaxGym(Grammar):
    """34 suites that predict in which region of which sentence a model is the more surprised.

    An item is right if all its suite's predictions hold, and the score is the mean over suites.
    The data are under the MIT licence.
    """

    protocols = (SURPRISAL, BRAINSCORE)
    pins = Pins("syntaxgym", lambda name: f"{_SOURCE}/{name}")
    unit = "suite"
    citation = """
        @inproceedings{hu2020systematic,
          title = {A Systematic Assessment of Syntactic Generalization in Neural Language Models},
          author = {Hu, Jennifer and Gauthier, Jon and Qian, Peng and Wilcox, Ethan and
                    Levy, Roger},
          booktitle = {Proceedings of ACL}, year = {2020}
        }
    """

    suites: tuple[str, ...] = ()
    """Such as `[mvrr, cleft]`. Default: all or, under `brainscore`, the 31 that it uses."""

    def data_card(self) -> DataCard:
        return DataCard(
            summary="Each item is a set of sentences that differ in their grammar, with "
            "predictions of where a reader would be more surprised. A model is right if its own "
            "surprisal meets all of them."
            + " The items are SyntaxGym's, in English (Hu et al. 2020)."
            * (not self.path),
            licence="" if self.path else "The data are under the MIT licence.",
            row="item",
            target="suite",
        )

    def tasks(self, protocol: Protocol) -> list[Task]:
        suites = self._suites(self.suites, protocol.settings.get("without", ()))
        published = [each.name for each in self.pins.downloads()]
        labelled = [_labelled(s) if f"{s.name}.json" in published else s for s in suites]
        return self._tasks(labelled, protocol)


def _labelled(suite: Suite) -> Suite:
    usual = _PHENOMENA.get(re.split("[-_]", suite.name)[0], "")
    return replace(suite, phenomenon=suite.phenomenon or usual)
