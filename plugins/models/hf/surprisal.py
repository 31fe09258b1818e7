"""Surprisal from a causal Hugging Face language model, without holding a whole text's logits."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import torch

from harness.api import Pass, Request

from .architecture import Architecture
from .batches import halving, padded, require_finite, run_batches
from .forward import DeepEnoughError
from .placement import input_table, moved
from .trees import Sharing, inputs_of, predecessors
from .words import WordEdges

CHUNK_LOGITS = 2**25


class Surprisal:
    """A network with its output head.

    The model's own forward pass runs on both sides of the head's matrix, since some architectures
    transform the states before it, and others scale or cap the logits after it.
    """

    def __init__(
        self, model: Any, body: Any, device: torch.device, architecture: Architecture
    ) -> None:
        """The network inside, `body`, is in place already, and takes its input on `device`."""
        for part in model.children():
            if model is not body and body not in part.modules():
                moved(part, device)
        self._model, self._device, self._architecture = model, device, architecture
        self._head = model.get_output_embeddings()
        self._at_once = max(CHUNK_LOGITS // len(self._head.weight), 1)
        self._dtype = input_table(body).dtype
        self._sharing = Sharing(self._states, architecture.tokenizer.limit)

    @torch.inference_mode()
    def read(self, passes: Sequence[Pass], request: Request, batch_tokens: int) -> np.ndarray:
        """Items by 1: the summed surprisal of each item's tokens, in bits."""
        bits = np.zeros(len(request.stimuli))
        corrected = request.reading.word_boundary and self._architecture.word_marks
        edges = WordEdges(request, passes) if corrected else None

        def add(batch: Sequence[Pass], _: set[str]) -> None:
            states = self._states(batch)
            rows = np.concatenate([np.full(len(p.items), row) for row, p in enumerate(batch)])
            places = np.concatenate([p.positions for p in batch])
            # A state predicts the next position. Position 0 has none, and gets the index -1.
            earlier = np.concatenate([predecessors(p) for p in batch])
            before = np.where(earlier >= 0, rows * states.shape[1] + earlier, -1)
            tokens = np.concatenate([np.array(p.tokens)[p.positions] for p in batch])
            if edges is None:
                nats = self._nats(states, before, tokens)
            else:
                begins = np.concatenate([edges.begins(p) for p in batch])
                ends = np.concatenate([edges.ends(p) for p in batch])
                after = rows * states.shape[1] + places
                nats = self._word_nats(states, before, after, tokens, begins, ends)
            np.add.at(bits, np.concatenate([p.items for p in batch]), nats / math.log(2))

        run_batches(self._sharing.merged(passes, batch_tokens), batch_tokens, request, add)
        return bits[:, None]

    def _word_nats(
        self,
        states: torch.Tensor,
        before: np.ndarray,
        after: np.ndarray,
        tokens: np.ndarray,
        begins: np.ndarray,
        ends: np.ndarray,
    ) -> np.ndarray:
        """Each token's surprisal, with the terms of `words.py` where it begins or ends a word.

        A token's own state says what follows it, so every term comes from the token's own pass.
        """
        marked, unmarked = -2, -1  # The columns that `_nats` adds after the vocabulary's.
        opened = np.where(self._sets[0].cpu().numpy()[tokens[begins]], marked, unmarked)
        where = np.concatenate([before, before[begins], after[ends]])
        what = np.concatenate([tokens, opened, np.full(ends.sum(), marked)])
        found = self._nats(states, where, what, with_sets=True)
        nats, beginning, ending = np.split(found, np.cumsum([len(tokens), len(opened)]))
        nats[begins] -= beginning
        nats[ends] += ending
        return nats

    @cached_property
    def _sets(self) -> torch.Tensor:
        marks = self._architecture.word_marks
        assert marks is not None
        return torch.as_tensor(marks.sets(len(self._head.weight)), device=self._device)

    @cached_property
    def _opening(self) -> torch.Tensor:
        """One row of log probabilities, where nothing precedes: after the start-of-text token
        or, in a model that has none, with every token equally likely."""
        size = len(self._head.weight)
        start = getattr(self._model.config.get_text_config(), "bos_token_id", None)
        if start is None or not 0 <= start < size:
            return torch.full((1, size), -math.log(size), device=self._device)
        none = np.zeros(0, int)
        return self._log_probabilities(self._states([Pass((start,), none, none, none)])[0])

    def _states(self, batch: Sequence[Pass]) -> torch.Tensor:
        """What the head is given: passes by positions by units."""
        seen = []

        def keep(_: Any, args: tuple[torch.Tensor, ...]) -> None:
            seen.append(args[0])
            raise DeepEnoughError

        with self._head.register_forward_pre_hook(keep), suppress(DeepEnoughError):
            self._model(**inputs_of(batch, self._device, self._dtype))
        return seen[0]

    def _log_probabilities(self, states: torch.Tensor) -> torch.Tensor:
        """Run one token through the model, and hand the head these states in its place."""
        with self._head.register_forward_pre_hook(lambda *_: (states[None],)):
            logits = self._model(**padded([[0]], True, self._device)).logits[0]
        require_finite(logits, logits.dtype)
        return logits.float().log_softmax(dim=-1)

    def _nats(
        self, states: torch.Tensor, where: np.ndarray, what: np.ndarray, with_sets: bool = False
    ) -> np.ndarray:
        """The surprisal of each token of `what` after the state `where`, counted row by row.

        The head runs once for a state, however many tokens are asked of it.
        """
        nats, flat = np.zeros(len(what)), states.flatten(0, 1)
        needed = np.unique(where[where >= 0])

        def fill(chunk: np.ndarray, logs: torch.Tensor) -> None:
            if with_sets:
                sums = [logs.masked_fill(~flags, -math.inf).logsumexp(1) for flags in self._sets]
                logs = torch.cat([logs, torch.stack(sums, 1)], 1)
            asked = (chunk[0] <= where) & (where <= chunk[-1])
            nats[asked] = -logs[np.searchsorted(chunk, where[asked]), what[asked]].cpu().numpy()

        def attempt(size: int) -> None:
            for low in range(0, len(needed), size):
                chunk = needed[low : low + size]
                fill(chunk, self._log_probabilities(flat[chunk]))

        _, self._at_once = halving(self._at_once, attempt, "one token's logits")
        if (where < 0).any():
            fill(np.array([-1]), self._opening)
        return nats
