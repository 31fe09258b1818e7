"""A language model's surprisal as a feature."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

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

from ..models.hf.model import SURPRISAL, HuggingFace


class Surprisal(Feature):
    """The surprisal of an item after the earlier text of its document, in bits.

    It is computed on the CPU, and cached. For another device, context or init, list the model in
    the suite and use `{model: NAME, layer: surprisal}` as the control.
    """

    exact = False
    unkeyed = frozenset({"checkpoint", "revision"})

    checkpoint: str | Path = "openai-community/gpt2"
    """A causal language model: a name on the hub, or a folder."""
    revision: str | None = None
    """A branch, tag or commit on the hub."""
    start_token: Added[bool] = False
    """Whether the whole text is read after the start-of-text token, and not just its first word."""
    word_boundary: Added[bool] = False
    """Whether to add the chance that a word ends where it does, less the chance that it begins."""

    @field_validator("checkpoint")
    @classmethod
    def _as_a_model_takes_it(cls, value: str | Path) -> str | Path:
        return HuggingFace(checkpoint=value).checkpoint

    @cached_property
    def _model(self) -> HuggingFace:
        return HuggingFace.configured(
            "hf", {"checkpoint": self.checkpoint, "revision": self.revision}
        )

    def fingerprint(self) -> dict[str, Any]:
        return super().fingerprint() | {"model": self._model}

    def fetch(self) -> None:
        self._model.fetch()

    def notes(self, stimuli: Stimuli) -> Sequence[str]:
        return self._model.notes(stimuli)

    def values(self, stimuli: Stimuli) -> np.ndarray:
        def fill(arrays: Mapping[str, np.ndarray]) -> None:
            if SURPRISAL not in self._model.outputs():
                raise InputError(
                    f"{self.checkpoint} is no causal language model, so it gives no surprisal. "
                    "Name one, such as openai-community/gpt2."
                )
            parts = {"start_token": self.start_token, "word_boundary": self.word_boundary}
            request = Request(stimuli, Reading(join="as-written").changed(parts), [SURPRISAL])
            arrays[SURPRISAL][:] = self._model.activations(request, Context())[SURPRISAL]

        key, label = digest(self, stimuli.text_digest), f"surprisal of {self.checkpoint}"
        found = cached_arrays(key, label, {SURPRISAL: (len(stimuli), 1)}, fill)
        return found[SURPRISAL][:, 0].astype(float)
