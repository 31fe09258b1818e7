"""A small grammar that generates sentences together with their trees, for the demo."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

PEOPLE = (
    "farmer teacher doctor sailor baker pilot nurse lawyer painter soldier waiter judge singer "
    "dancer student captain butcher priest driver poet actor miner tailor chemist banker clerk "
    "guard hunter dentist writer plumber surgeon merchant scholar coach cook tourist widow "
    "stranger neighbor girl boy woman man child uncle aunt cousin queen mayor"
).split()
THINGS = (
    "hammer table bottle ladder basket wagon candle mirror kettle rope engine blanket pencil "
    "bucket window shovel carpet lamp barrel clock bicycle knife pillow helmet wheel fence "
    "letter coin boat drum chair spoon jacket anchor brick camera crate curtain flag key map "
    "needle oven pipe plate ribbon saddle statue tent truck"
).split()
_LEXICON = {
    "DT": "the the the a this that every".split(),
    "JJ": "small tall quiet young strange heavy famous bright dirty large plain tiny".split(),
    "VBD": "saw found moved followed pushed lifted watched carried hit passed lost hid".split(),
    "IN": "near behind beside under with without".split(),
    "RB": "slowly suddenly often finally never carefully".split(),
    "NN": PEOPLE + THINGS,
    ".": ["."],
}
_RULES = {
    "S": ["NP VP ."],
    "NP": ["DT NN", "DT NN", "DT NN", "DT JJ NN", "DT JJ NN", "DT NN PP"],
    "VP": ["VBD NP", "VBD NP", "RB VBD NP", "VBD NP PP"],
    "PP": ["IN NP"],
}


@dataclass(frozen=True)
class Tree:
    """A phrase with its parts, or a Penn tag with its word."""

    label: str
    content: "str | tuple[Tree, ...]"

    def leaves(self, depth: int = 2) -> Iterator[tuple[str, str, int]]:
        """Each word, its tag and its depth, which counts a root above the tree as treebanks do."""
        if isinstance(self.content, str):
            yield self.content, self.label, depth
        else:
            for part in self.content:
                yield from part.leaves(depth + 1)

    def words(self) -> list[str]:
        return [word for word, _, _ in self.leaves()]

    @property
    def text(self) -> str:
        return " ".join(self.words()).replace(" .", ".").capitalize()


def generate(random: np.random.Generator, label: str = "S") -> Tree:
    if label in _LEXICON:
        return Tree(label, str(random.choice(_LEXICON[label])))
    parts = str(random.choice(_RULES[label])).split()
    return Tree(label, tuple(generate(random, part) for part in parts))
