"""Features that a language model gives: its surprisal, and its count of tokens."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from pydantic import field_validator

from harness.api import (
    Added,
    Context,
    Feature,
    InputError,
    Reading,
    Request,
    Stimuli,
    cached_arrays,
    digest,
)

from ..models.hf.model import SURPRISAL, TOKEN_COUNT, HuggingFace

GPT2 = "openai-community/gpt2"


class _FromCheckpoint(Feature):
    """One of a checkpoint's outputs, computed on the CPU and cached."""

    output: ClassVar[str]
    unkeyed = frozenset({"checkpoint", "revision"})

    checkpoint: str | Path | None = None
    revision: str | None = None
    """A branch, tag or commit on the hub."""

    @field_validator("checkpoint")
    @classmethod
    def _as_a_model_takes_it(cls, value: str | Path | None) -> str | Path | None:
        return value and HuggingFace(checkpoint=value).checkpoint

    @cached_property
    def _model(self) -> HuggingFace:
        return HuggingFace.configured(
            "hf", {"checkpoint": self.checkpoint or GPT2, "revision": self.revision}
        )

    def _reading(self) -> Reading:
        return Reading(join="as-written")

    def fingerprint(self) -> dict[str, Any]:
        return super().fingerprint() | {"model": self._model}

    def fetch(self) -> None:
        self._model.fetch()

    def notes(self, stimuli: Stimuli) -> Sequence[str]:
        return self._model.notes(stimuli)

    def values(self, stimuli: Stimuli) -> np.ndarray:
        def fill(arrays: Mapping[str, np.ndarray]) -> None:
            if self.output not in self._model.outputs():
                raise InputError(
                    f"{self.checkpoint} is no causal language model, so it gives no surprisal. "
                    f"Name one, such as {GPT2}."
                )
            request = Request(stimuli, self._reading(), [self.output])
            arrays[self.output][:] = self._model.activations(request, Context())[self.output]

        key, label = digest(self, stimuli.text_digest), f"{self.output} of {self._model.checkpoint}"
        found = cached_arrays(key, label, {self.output: (len(stimuli), 1)}, fill)
        return found[self.output][:, 0].astype(float)


class Surprisal(_FromCheckpoint):
    """The surprisal of an item after the earlier text of its document, in bits.

    It is computed on the CPU, and cached. For another device, context or init, list the model in
    the suite and use `{model: NAME, layer: surprisal}` as the control. As a probe's target, its
    values enter the benchmark's key, so results from machines that round differently stay apart.
    """

    output = SURPRISAL
    exact = False

    checkpoint: str | Path = GPT2
    """A causal language model: a name on the hub, or a folder."""
    start_token: Added[bool] = False
    """Whether the whole text is read after the start-of-text token, and not just its first word."""
    word_boundary: Added[bool] = False
    """Whether to add the chance that a word ends where it does, less the chance that it begins."""

    def _reading(self) -> Reading:
        parts = {"start_token": self.start_token, "word_boundary": self.word_boundary}
        return super()._reading().changed(parts)


class TokenCount(_FromCheckpoint):
    """The number of an item's tokens. An untrained model's surprisal is little else.

    As a control it is the scored model's own count. Anywhere else it is GPT-2's.
    """

    output = TOKEN_COUNT

    checkpoint: str | Path | None = None
    """Whose tokenizer counts instead, for every model: a name on the hub, or a folder."""

    def model_output(self) -> str | None:
        return None if self.checkpoint else TOKEN_COUNT
