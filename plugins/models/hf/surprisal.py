"""Surprisal from a causal Hugging Face language model, without holding a whole text's logits."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch

from harness.api import Pass, Request

from .batches import halving, padded, require_finite, run_batches
from .forward import DeepEnoughError
from .placement import moved

CHUNK_LOGITS = 2**25


class Surprisal:
    """A network with its output head.

    The model's own forward pass runs on both sides of the head's matrix, since some architectures
    transform the states before it, and others scale or cap the logits after it.
    """

    def __init__(self, model: Any, device: torch.device) -> None:
        """The network inside is in place already, and takes its input on `device`."""
        for part in model.children():
            if part is not model.base_model:
                moved(part, device)
        self._model, self._device = model, device
        self._head = model.get_output_embeddings()
        self._at_once = max(CHUNK_LOGITS // len(self._head.weight), 1)

    @torch.inference_mode()
    def read(self, passes: Sequence[Pass], request: Request, batch_tokens: int) -> np.ndarray:
        """Items by 1: the summed surprisal of each item's tokens, in bits."""
        bits = np.zeros(len(request.stimuli))

        def add(batch: Sequence[Pass], _: set[str]) -> None:
            states = self._states([each.tokens for each in batch])
            before = torch.cat([s[p.positions - 1] for s, p in zip(states, batch, strict=True)])
            tokens = np.concatenate([np.array(p.tokens)[p.positions] for p in batch])
            attempt, smallest = partial(self._nats, before, tokens), "one token's logits"
            nats, self._at_once = halving(self._at_once, attempt, smallest)
            first = np.concatenate([p.positions == 0 for p in batch])
            if first.any():
                nats[first] = self._opening[tokens[first]]
            np.add.at(bits, np.concatenate([p.items for p in batch]), nats / math.log(2))

        run_batches(passes, batch_tokens, request, add)
        return bits[:, None]

    @cached_property
    def _opening(self) -> np.ndarray:
        """Each token's surprisal in nats where nothing precedes it: after the start-of-text token
        or, in a model that has none, with every token equally likely."""
        size = len(self._head.weight)
        start = getattr(self._model.config.get_text_config(), "bos_token_id", None)
        if start is None or not 0 <= start < size:
            return np.full(size, math.log(size))
        return -self._log_probabilities(self._states([[start]])[0])[0].cpu().numpy()

    def _states(self, sequences: Sequence[Sequence[int]]) -> torch.Tensor:
        """What the head is given: sequences by positions by units."""
        seen = []

        def keep(_: Any, args: tuple[torch.Tensor, ...]) -> None:
            seen.append(args[0])
            raise DeepEnoughError

        with self._head.register_forward_pre_hook(keep), suppress(DeepEnoughError):
            self._model(**padded(sequences, True, self._device))
        return seen[0]

    def _log_probabilities(self, states: torch.Tensor) -> torch.Tensor:
        """Run one token through the model, and hand the head these states in its place."""
        with self._head.register_forward_pre_hook(lambda *_: (states[None],)):
            logits = self._model(**padded([[0]], True, self._device)).logits[0]
        require_finite(logits, logits.dtype)
        return logits.float().log_softmax(dim=-1)

    def _nats(self, states: torch.Tensor, tokens: np.ndarray, size: int) -> np.ndarray:
        wanted = torch.as_tensor(tokens, device=self._device)[:, None]
        chunks = zip(states.split(size), wanted.split(size), strict=True)
        found = [self._log_probabilities(chunk).gather(1, ids) for chunk, ids in chunks]
        return -torch.cat(found)[:, 0].cpu().numpy().astype(float)
