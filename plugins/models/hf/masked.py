"""A masked model's pseudo-log-likelihood (Salazar et al. 2020), as a surprisal in bits."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from harness.api import InputError, Pass, Request

from .batches import padded, require_finite, run_batches
from .placement import moved


class PseudoSurprisal:
    """A network with its head for masked tokens. Each token is hidden in turn, and predicted."""

    def __init__(self, model: Any, body: Any, device: torch.device, mask: int) -> None:
        """The network inside, `body`, is in place already, and takes its input on `device`."""
        for part in model.children():
            if body not in part.modules():
                moved(part, device)
        self._model, self._body, self._device, self._mask = model, body, device, mask

    @torch.inference_mode()
    def read(self, passes: Sequence[Pass], request: Request, batch_tokens: int) -> np.ndarray:
        """Items by 1: the sum over each item's tokens."""
        bits = np.zeros(len(request.stimuli))

        def add(batch: Sequence[Pass], _: set[str]) -> None:
            hidden = [(each.tokens, int(each.positions[0])) for each in batch]
            copies = [(*tokens[:at], self._mask, *tokens[at + 1 :]) for tokens, at in hidden]
            logs = self._log_probabilities(copies, [at for _, at in hidden])
            nats = -logs[range(len(batch)), [tokens[at] for tokens, at in hidden]].cpu().numpy()
            for each, own in zip(batch, nats, strict=True):
                np.add.at(bits, each.items, own / math.log(2))

        # Texts that are the same share a pass, so a position may be read for several items.
        singly = [
            Pass(each.tokens, each.items[own], each.positions[own], each.weights[own])
            for each in passes
            for own in each.positions == np.unique(each.positions)[:, None]
        ]
        run_batches(singly, batch_tokens, request, add, pad=False)
        return bits[:, None]

    def _log_probabilities(self, texts: Sequence[Sequence[int]], places: list[int]) -> torch.Tensor:
        """Texts by the vocabulary. The head is given only the one place of each."""

        def narrow(_: Any, __: Any, output: Any) -> None:
            output["last_hidden_state"] = output[0][range(len(texts)), places][:, None]

        with self._body.register_forward_hook(narrow):
            logits = self._model(**padded(texts, False, self._device), return_dict=True).logits
        if logits.shape[:2] != (len(texts), 1):
            raise InputError("This model's head does not read its last layer token by token.")
        require_finite(logits, logits.dtype)
        return logits[:, 0].float().log_softmax(dim=-1)
