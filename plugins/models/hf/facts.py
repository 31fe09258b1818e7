"""What checks and records need to know of a checkpoint, from the cache where it has been asked.

Finding a fact imports torch and transformers and builds the architecture, which takes seconds.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.api import Finding, Init, Reading, Stimuli, digest

if TYPE_CHECKING:
    from .architecture import Architecture


@cache
def own_source() -> str:
    """A digest of the code that finds the facts."""
    return digest(sorted(Path(__file__).parents[1].rglob("*.py")))


@dataclass(frozen=True)
class Facts:
    """Each question names all that its answer depends on, beyond the checkpoint's settings."""

    ask: Callable[[tuple[Any, ...], Callable[[Architecture], Any]], Any]

    def _attribute(self, name: str) -> Any:
        return self.ask((name,), lambda own: getattr(own, name))

    @property
    def depth(self) -> int:
        return self._attribute("depth")

    @property
    def limit(self) -> int:
        return self.ask(("limit",), lambda own: own.tokenizer.limit)

    @property
    def predicts(self) -> bool:
        """Whether it gives surprisal."""
        return self.ask(("predicts",), lambda own: own.tokenizer.causal and own.has_head)

    @property
    def fills(self) -> bool:
        """Whether it predicts a hidden token."""
        return self._attribute("mask_token") is not None

    @property
    def has_blocks(self) -> bool:
        return self.ask(("blocks",), lambda own: bool(own.blocks(own.skeleton)))

    @property
    def learns_positions(self) -> bool:
        return bool(self._attribute("position_tables"))

    @property
    def described(self) -> dict[str, Any]:
        return self.ask(
            ("described",),
            lambda own: {
                "architecture": own.config.model_type,
                "causal": own.tokenizer.causal,
                "token_limit": own.tokenizer.limit,
                "parameters": own.parameters,
                "parameters_without_embeddings": own.parameters_without_embeddings,
            },
        )

    def select_layers(self, patterns: Sequence[str]) -> list[str]:
        return self.ask(("layers", patterns), lambda own: own.select_layers(patterns))

    def width(self, layer: str) -> int | None:
        return self.ask(("width", layer), lambda own: own.width(layer))

    def check_init(self, init: Init) -> None:
        self.ask(("init", init), lambda own: init.check(own.network(own.skeleton, seed=0)))

    def init_details(self, init: Init) -> list[str]:
        return self.ask(
            ("details", init), lambda own: list(init.details(own.network(own.skeleton, seed=0)))
        )

    def other_vocabulary(self) -> list[str]:
        return self.ask(("vocabulary",), lambda own: own.other_vocabulary())

    def unknown(self, stimuli: Stimuli) -> list[str]:
        def labelled(own: Architecture) -> list[tuple[str | None, str]]:
            return [(getattr(note, "label", None), note) for note in own.unknown(stimuli)]

        notes = self.ask(("unknown", stimuli.text_digest), labelled)
        return [Finding(label, note) if label else note for label, note in notes]

    def untrained_positions(self, weights: Sequence[Path]) -> int:
        return self.ask(("untrained positions", weights), lambda own: own.untrained_positions)

    def tokens(self, stimuli: Stimuli, reading: Reading, *, owners: bool, hides: bool) -> int:
        """How many go through the network. A pass that `hides` runs once for each that it reads."""

        def count(own: Architecture) -> int:
            passes = own.passes(stimuli, reading, owners=owners)
            return sum(len(p.tokens) * (len(set(p.positions)) if hides else 1) for p in passes)

        return self.ask(("tokens", stimuli.text_digest, reading, owners, hides), count)

    def stranded(self, stimuli: Stimuli, reading: Reading, first: int, *, owners: bool) -> int:
        """The number of items that are read at the position `first`, or later."""

        def count(own: Architecture) -> int:
            from .positions import stranded

            return stranded(own.passes(stimuli, reading, owners=owners), first, len(stimuli))

        return self.ask(("stranded", stimuli.text_digest, reading, owners, first), count)
