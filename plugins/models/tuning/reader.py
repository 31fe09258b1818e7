"""Reads a tuned encoder's layers with the code of `hf`, so that the two compare fairly."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from harness.api import Context, Init, Network, Request

from ..hf.model import HuggingFace, Pretrained


class _Stored(Init):
    """The weights that a stage left."""

    tensors: dict[str, Any]

    def starts_trained(self) -> bool:
        return True

    def apply(self, network: Network) -> None:
        for name, tensor in network.module.named_parameters():
            tensor.data = self.tensors[name]


def untuned(model: Pretrained) -> HuggingFace:
    """The `hf` model of the same checkpoint."""
    options = {name: getattr(model, name) for name in Pretrained.model_fields}
    reader = HuggingFace.model_construct(**options)  # The paths are resolved already.
    reader._use = "hf"
    return reader


def with_weights(reader: HuggingFace, file: Path | None) -> HuggingFace:
    """The weights are read at once, so their file may then be removed."""
    from safetensors.torch import load

    if file is None:
        return reader
    return reader.model_copy(update={"init": _Stored(tensors=load(file.read_bytes()))})


def read(reader: HuggingFace, context: Context, request: Request) -> Mapping[str, np.ndarray]:
    """In a context of its own, so that no fold's network outlasts the fold."""
    return reader.activations(request, Context(context.device, context.seed))
