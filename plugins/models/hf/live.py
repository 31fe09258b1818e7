"""The model `hf` for a network and a tokenizer that are in memory."""

from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from harness.api import Context, Live, Model, Request, listing

from .borrowing import LiveArchitecture, NoFiles
from .checkpoint import Checkpoint
from .history import History
from .model import HuggingFace

_OF_FILES = {"checkpoint", "revision", "config", "device_map", "max_memory"}


class LiveHuggingFace(HuggingFace):
    """The network runs as it is: on its own device, in its own type, and with its own hooks."""

    checkpoint: str | Path = "the network in memory"
    module: Live
    tokenizer: Live

    @model_validator(mode="after")
    def _as_it_is(self) -> Self:
        if unused := (_OF_FILES | (set() if self.init else {"dtype"})) & self.model_fields_set:
            raise ValueError(f"`module` is used as it is. Remove {listing(sorted(unused))}.")
        return self

    @cached_property
    def _files(self) -> Checkpoint:
        return NoFiles(self.checkpoint, None, False, self.trust_remote_code, self.use_kernels)

    @cached_property
    def _architecture(self) -> LiveArchitecture:
        return LiveArchitecture(self._files, self.module.value, self.tokenizer.value, self.causal)

    @property
    def _files_tell_all(self) -> bool:
        return False

    @property
    def _placed(self) -> bool:
        return self.init is None

    def _read_history(self) -> History:
        return History(format=1, stages=[], phrases={})

    def activations(self, request: Request, context: Context) -> dict[str, np.ndarray]:
        # In a context of its own, since the network may have moved or changed since the last call.
        with self._architecture.borrowed():
            return super().activations(request, Context(context.device, context.seed))

    def identity(self, context: Context) -> str:
        with self._architecture.borrowed():
            return super().identity(Context(context.device, context.seed))

    def stored(self, folder: Path) -> Model:
        self._architecture.write(folder)
        kept = {name: getattr(self, name) for name in ("init", "causal", "intervene")}
        return HuggingFace.configured(self.use, kept | {"checkpoint": folder, "dtype": self._dtype})

    @property
    def _dtype(self) -> str:
        return self.dtype if self.init else str(self._architecture.whole.dtype).split(".")[1]

    def provenance(self) -> dict[str, Any]:
        settings = self._architecture.settings_digest
        own = {"dtype": self._dtype, "settings_sha256": settings, "family": settings}
        return super().provenance() | own
