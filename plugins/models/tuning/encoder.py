"""The network under the heads, with the weights of any stage."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file

from ..hf.architecture import Architecture
from ..hf.batches import halving, padded
from ..hf.influence import trial_sequences
from ..hf.placement import moved
from .examples import POOLED, Inputs

READ_BATCH = 32
TOO_LARGE = "a single example. Set `lora: true`, `precision: bfloat16` or a shorter `window`"


@dataclass(frozen=True)
class Weights:
    """A state of the encoder: the checkpoint's own, or those that a stage stored."""

    key: str
    file: Path | None = None


class Encoder:
    """Builds the network when it is needed, and remembers what frozen weights gave."""

    def __init__(self, architecture: Architecture, precision: str, device: str):
        self.architecture, self.device = architecture, device
        self._half = precision == "bfloat16"
        self._states: dict[Weights, dict[Hashable, torch.Tensor]] = {}

    def build(self, weights: Weights) -> Any:
        """A network of its own, with dropout off and no gradients."""
        module = self.architecture.build(None, 0, "float32")
        stored = load_file(weights.file) if weights.file else None
        for name, tensor in module.named_parameters():
            # Copied, since loaded tensors may be views of their file.
            tensor.data = (tensor.data if stored is None else stored[name]).clone().contiguous()
        module, tokenizer = moved(module, self.device), self.architecture.tokenizer
        inputs = padded(trial_sequences(tokenizer.limit), tokenizer.causal, self.device)
        self.architecture.confirm(module(**inputs)[0])
        return module

    def read(
        self,
        module: Any,
        sequences: Sequence[Sequence[int]],
        owners: Any,
        positions: np.ndarray,
        pooling: str | None,
    ) -> torch.Tensor:
        """The last layer at `positions[i]` of sequence `owners[i]`."""
        causal = self.architecture.tokenizer.causal
        # A copy to a GPU waits for the work before it, so these go at once, and before the pass.
        given = [[len(each) for each in sequences], owners, positions]
        indices = torch.as_tensor(np.concatenate(given), device=self.device)
        lengths, owner, position = indices.split([len(each) for each in given])
        with torch.autocast(torch.device(self.device).type, torch.bfloat16, enabled=self._half):
            output = module(**padded(sequences, causal, self.device))
        states = output.last_hidden_state.float()
        if pooling == "pooler":
            pooled = output.pooler_output.float()
        elif pooling == "mean":
            real = torch.arange(states.shape[1], device=self.device) < lengths[:, None]
            pooled = (states * real[:, :, None]).sum(dim=1) / lengths[:, None]
        else:
            place = lengths - 1 if pooling == "last" else torch.zeros_like(lengths)
            pooled = states[torch.arange(len(states), device=self.device), place]
        return torch.where((position == POOLED)[:, None], pooled[owner], states[owner, position])

    def frozen(self, weights: Weights, inputs: Inputs, pooling: str | None) -> torch.Tensor:
        """Inputs by units. Kept for the checkpoint's weights, and for the latest others."""
        if weights not in self._states and weights.file:
            self._states = {w: kept for w, kept in self._states.items() if w.file is None}
        kept = self._states.setdefault(weights, {})
        if (key := (inputs.key, pooling)) not in kept:
            read = partial(self._read_all, self.build(weights), inputs, pooling)
            kept[key], _ = halving(READ_BATCH, read, TOO_LARGE)
        return kept[key]

    @torch.no_grad()
    def _read_all(
        self, module: Any, inputs: Inputs, pooling: str | None, size: int
    ) -> torch.Tensor:
        distinct = sorted(set(inputs.tokens), key=lambda tokens: (len(tokens), tokens))
        number = {tokens: index for index, tokens in enumerate(distinct)}
        owners = np.array([number[tokens] for tokens in inputs.tokens])
        parts, order = [], []
        for start in range(0, len(distinct), size):
            own = np.flatnonzero((owners >= start) & (owners < start + size))
            batch = distinct[start : start + size]
            places = owners[own] - start, inputs.positions[own]
            parts.append(self.read(module, batch, *places, pooling))
            order.append(own)
        return torch.cat(parts)[np.argsort(np.concatenate(order))]
