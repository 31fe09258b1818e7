"""Surprisal from a causal Hugging Face language model, without holding a whole text's logits."""

import math
from collections.abc import Iterable, Iterator, Sequence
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
from .trees import Sharing, inputs_of, predecessors, without_leaves
from .words import WordEdges

CHUNK_LOGITS = 2**25
_COLUMNS = 512  # Of the vocabulary at once, so that their logits stay in the processor's cache.


class Surprisal:
    """A network with its output head.

    The model's own forward pass runs on both sides of the head's matrix, since some architectures
    transform the states before it, and others scale or cap the logits after it. On a CPU, a
    head that is shown to be just its matrix is applied to a part of the vocabulary at a time.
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
        self._dtype = input_table(body).dtype
        self._sharing = Sharing(self._states, architecture.tokenizer.limit)
        self._in_parts = self._is_plain()
        self._at_once = max(
            CHUNK_LOGITS // (_COLUMNS if self._in_parts else len(self._head.weight)), 1
        )

    @torch.inference_mode()
    def _is_plain(self) -> bool:
        """Whether the logits are exactly the matrix's product, even where any cap would show."""
        head, kind = self._head, (self._device.type, self._dtype, self._head.weight.dtype)
        if type(head) is not torch.nn.Linear or kind != ("cpu", torch.float32, torch.float32):
            return False
        states = 1000 * torch.arange(head.in_features, dtype=torch.float32).sin()[None]
        return head.weight.is_cpu and torch.equal(
            self._whole_logits(states), torch.nn.functional.linear(states, head.weight, head.bias)
        )

    @torch.inference_mode()
    def read(self, passes: Sequence[Pass], request: Request, batch_tokens: int) -> np.ndarray:
        """Items by 1: the summed surprisal of each item's tokens, in bits."""
        bits = np.zeros(len(request.stimuli))
        corrected = request.reading.word_boundary and self._architecture.word_marks
        edges = WordEdges(request, passes) if corrected else None

        def add(batch: Sequence[Pass], _: set[str]) -> None:
            # Without word boundaries, nothing is asked of the state at a text's last token.
            run, earlier_of = list(batch), [predecessors(p) for p in batch]
            for row, each in enumerate(batch if edges is None else ()):
                run[row], index = without_leaves(each)
                earlier_of[row] = index[earlier_of[row]]
            states = self._states(run)
            rows = np.concatenate([np.full(len(p.items), row) for row, p in enumerate(batch)])
            places = np.concatenate([p.positions for p in batch])
            # A state predicts the next position. Position 0 has none, and gets the index -1.
            earlier = np.concatenate(earlier_of)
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
        marked, unmarked = -2, -1  # How `_nats` is asked for the two sets.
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
        """One row of logits, where nothing precedes: after the start-of-text token
        or, in a model that has none, with every token equally likely."""
        size = len(self._head.weight)
        start = getattr(self._model.config.get_text_config(), "bos_token_id", None)
        if start is None or not 0 <= start < size:
            return torch.zeros((1, size), device=self._device)
        none = np.zeros(0, int)
        return self._whole_logits(self._states([Pass((start,), none, none, none)])[0])

    def _states(self, batch: Sequence[Pass]) -> torch.Tensor:
        """What the head is given: passes by positions by units."""
        seen = []

        def keep(_: Any, args: tuple[torch.Tensor, ...]) -> None:
            seen.append(args[0])
            raise DeepEnoughError

        with self._head.register_forward_pre_hook(keep), suppress(DeepEnoughError):
            self._model(**inputs_of(batch, self._device, self._dtype))
        return seen[0]

    def _whole_logits(self, states: torch.Tensor) -> torch.Tensor:
        """Run one token through the model, and hand the head these states in its place."""
        with self._head.register_forward_pre_hook(lambda *_: (states[None],)):
            logits = self._model(**padded([[0]], True, self._device)).logits[0]
        require_finite(logits, logits.dtype)
        return logits.float()

    def _logits(self, states: torch.Tensor) -> Iterator[torch.Tensor]:
        """States by the vocabulary, in parts from left to right."""
        if not self._in_parts:
            yield self._whole_logits(states)
            return
        weight, bias = self._head.weight, self._head.bias
        for own in (slice(low, low + _COLUMNS) for low in range(0, len(weight), _COLUMNS)):
            yield torch.nn.functional.linear(
                states, weight[own], None if bias is None else bias[own]
            )

    def _nats(
        self, states: torch.Tensor, where: np.ndarray, what: np.ndarray, with_sets: bool = False
    ) -> np.ndarray:
        """The surprisal of each token of `what` after the state `where`, counted row by row.

        The head runs once for a state, however many tokens are asked of it.
        """
        nats, flat = np.zeros(len(what)), states.flatten(0, 1)
        needed = np.unique(where[where >= 0])

        def fill(chunk: np.ndarray, parts: Iterable[torch.Tensor]) -> None:
            asked = (chunk[0] <= where) & (where <= chunk[-1])
            rows, tokens = np.searchsorted(chunk, where[asked]), what[asked]
            picked, sums, low = np.zeros(len(rows)), [], 0
            for logits in parts:
                high = low + logits.shape[1]
                here = (low <= tokens) & (tokens < high)
                picked[here] = logits[rows[here], tokens[here] - low].cpu().numpy()
                sets = self._sets[:, low:high] if with_sets else ()
                among = [
                    logits.logsumexp(1),
                    *(logits.masked_fill(~flags, -math.inf).logsumexp(1) for flags in sets),
                ]
                sums.append(torch.stack(among, 1))
                low = high
            # A column for the whole vocabulary, and then one for each set.
            totals = torch.stack(sums).cpu().double().logsumexp(0).numpy()
            picked[tokens < 0] = totals[rows[tokens < 0], tokens[tokens < 0]]
            nats[asked] = totals[rows, 0] - picked

        def attempt(size: int) -> None:
            for low in range(0, len(needed), size):
                chunk = needed[low : low + size]
                fill(chunk, self._logits(flat[chunk]))

        _, self._at_once = halving(self._at_once, attempt, "one token's logits")
        if (where < 0).any():
            fill(np.array([-1]), [self._opening])
        return nats
