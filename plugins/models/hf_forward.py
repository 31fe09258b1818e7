"""Runs a Hugging Face network over compiled passes, and pools the layers that are wanted."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from harness.api import InputError, Pass, Request
from harness.solvers.devices import linear

from .hf_architecture import Architecture
from .hf_layers import Trace, no_states, token_states, trace

Take = Callable[[str, torch.Tensor], None]


class DeepEnoughError(Exception):
    """Ends a forward pass once the deepest wanted layer has been read."""


class Reader:
    """A loaded network, ready to be read."""

    def __init__(self, module: Any, architecture: Architecture, device: str) -> None:
        self.module, self._device = module.to(device), device
        self._depth, self._causal = architecture.depth, architecture.tokenizer.causal
        self._blocks = architecture.blocks(module)
        self._limit = architecture.tokenizer.limit
        _use_fast_kernels(module)
        self._hooked = self._verify()

    @cached_property
    def _trace(self) -> Trace:
        def run(sequences: list[list[int]]) -> None:
            self.module(**padded(sequences, self._causal, self._device))

        return trace(self.module, self._limit, run)

    def read(
        self, passes: Sequence[Pass], request: Request, batch_tokens: int
    ) -> dict[str, np.ndarray]:
        pooled: dict[str, np.ndarray] = {}
        layers = set(request.layers)
        for path in (name for name in request.layers if not name.isdecimal()):
            self._trace.width(path)
        total, done = sum(len(each.tokens) for each in passes), 0
        for batch in batches(passes, batch_tokens):
            self._read_batch(batch, layers, request, pooled)
            done += sum(len(each.tokens) for each in batch)
            request.report(done / total)
        return pooled

    def _read_batch(
        self,
        batch: Sequence[Pass],
        layers: Collection[str],
        request: Request,
        pooled: dict[str, np.ndarray],
    ) -> None:
        items, owner = np.unique(np.concatenate([p.items for p in batch]), return_inverse=True)
        sequences, positions, weights, owners = (
            torch.as_tensor(values, device=self._device)
            for values in (
                np.repeat(np.arange(len(batch)), [len(p.items) for p in batch]),
                np.concatenate([p.positions for p in batch]),
                np.concatenate([p.weights for p in batch]).astype(np.float32),
                owner,
            )
        )

        def take(name: str, states: torch.Tensor) -> None:
            read = states[sequences, positions].float() * weights[:, None]
            sums = read.new_zeros(len(items), read.shape[1]).index_add_(0, owners, read)
            if name not in pooled:
                pooled[name] = request.allocate(name, (len(request.stimuli), read.shape[1]))
            pooled[name][items] += sums.cpu().numpy()

        inputs = padded([each.tokens for each in batch], self._causal, self._device)
        numbered = set() if self._hooked else {name for name in layers if name.isdecimal()}
        if hooked := set(layers) - numbered:
            self._with_hooks(inputs, hooked, request.reading.final_norm, take)
        if numbered:
            states = self._hidden_states(inputs)
            for name in numbered:
                take(name, states[int(name)])

    @torch.inference_mode()
    def _hidden_states(self, inputs: dict[str, Any]) -> Sequence[torch.Tensor]:
        return self.module(**inputs, output_hidden_states=True).hidden_states

    @torch.inference_mode()
    def _with_hooks(
        self, inputs: dict[str, Any], layers: Collection[str], final_norm: bool, take: Take
    ) -> None:
        """Hand each layer to `take` as it appears, keeping none, and stop at the deepest."""
        waiting = set(layers)

        def after(name: str, _: Any, __: Any, output: Any) -> None:
            if (states := token_states(output, inputs["input_ids"].shape)) is None:
                raise no_states(name)
            waiting.remove(name)
            take(name, states)
            if not waiting:
                raise DeepEnoughError

        def before(block: Any, args: tuple[Any, ...], named: dict[str, Any]) -> None:
            after("0", block, args, args[0] if args else named["hidden_states"])

        with ExitStack() as hooks, suppress(DeepEnoughError):
            for name in layers:
                if name == "0":
                    hook = self._blocks[0].register_forward_pre_hook(before, with_kwargs=True)
                else:
                    source = self._source(name, final_norm)
                    hook = source.register_forward_hook(partial(after, name))
                hooks.enter_context(hook)
            self.module(**inputs)
            # An expert, say, may run for some texts and not for others.
            raise InputError(f"The module {min(waiting)} is not called for every text.")

    def _source(self, layer: str, final_norm: bool) -> Any:
        """The module whose output is that layer."""
        if not layer.isdecimal():
            return self.module.get_submodule(layer)
        last = final_norm and int(layer) == self._depth
        return self.module if last else self._blocks[int(layer) - 1]

    def _verify(self) -> bool:
        """Test on a few tokens what is assumed of the architecture. Gives whether hooks serve.

        They do where blocks pass plain states along. Elsewhere `hidden_states` is read instead.
        """
        length = min(self._limit, 4)
        sequences = [[5, 6, 7, last][-length:] for last in (8, 9)]
        inputs = padded(sequences, self._causal, self._device)
        expected = self._hidden_states(inputs)
        if len(expected) != self._depth + 1 or any(
            state.shape[:2] != (2, length) for state in expected
        ):
            raise InputError("This architecture does not give one state per token and layer.")
        first, second = expected[-1][:, :-1].float()
        tolerance = max(1e-4, 8 * torch.finfo(expected[-1].dtype).eps)
        if self._causal and (first - second).norm() > tolerance * first.norm():
            raise InputError("This model's tokens see later ones. Set `causal: false`.")
        found: dict[str, torch.Tensor] = {}
        if self._blocks:
            with suppress(KeyError, InputError):
                keep = lambda layer, states: found.update({layer: states.clone()})  # noqa: E731
                self._with_hooks(inputs, [*map(str, range(self._depth + 1))], True, keep)
        return all(
            layer in found
            and found[layer].shape == state.shape
            and torch.allclose(found[layer], state, rtol=tolerance, atol=tolerance)
            for layer, state in ((str(n), state) for n, state in enumerate(expected))
        )


def padded(sequences: Sequence[Sequence[int]], causal: bool, device: str) -> dict[str, Any]:
    """Padded on the right and masked, so the tokenizer's own habits of padding never matter."""
    width = max(map(len, sequences))
    ids = torch.tensor([[*s, *[s[-1]] * (width - len(s))] for s in sequences])
    mask = torch.arange(width) < torch.tensor([len(s) for s in sequences])[:, None]
    # A causal model cannot see the padding, and without a mask attention is faster.
    mask = torch.ones_like(mask) if causal else mask
    inputs = {"input_ids": ids.to(device), "attention_mask": mask.long().to(device)}
    return inputs | ({"use_cache": False} if causal else {})


def batches(passes: Sequence[Pass], batch_tokens: int) -> Iterator[list[Pass]]:
    """Runs of passes, which come shortest first, with little padding."""
    batch: list[Pass] = []
    used = 0
    for each in passes:
        size = (len(batch) + 1) * len(each.tokens)
        if batch and (size > batch_tokens or size - used - len(each.tokens) > batch_tokens / 32):
            yield batch
            batch, used = [], 0
        batch.append(each)
        used += len(each.tokens)
    if batch:
        yield batch


def _use_fast_kernels(module: Any) -> None:
    """The same functions, computed by faster code."""
    for child in module.modules():
        if type(child) is torch.nn.Linear:
            child.forward = partial(linear, weight=child.weight, bias=child.bias)  # type: ignore[method-assign]
        elif type(child) is Conv1D:
            child.weight.data = child.weight.data.T.contiguous().T
            child.forward = partial(linear, weight=child.weight.T, bias=child.bias)
        elif type(child) is NewGELUActivation:
            child.forward = partial(torch.nn.functional.gelu, approximate="tanh")
