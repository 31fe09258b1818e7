"""The same activations for less work: faster kernels, and none for positions that nobody reads."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from itertools import product
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from harness.solvers.devices import linear, onednn_pays

QUERY_BLOCK = 256
_PACKED_ROWS = 2048  # A hint to oneDNN. Packed weights take any number of rows.


def use_fast_kernels(module: Any) -> None:
    """For inference only, and for good: GPT-2's matrices are given up for packed ones."""
    # A device map has its own `forward` on the modules that it manages.
    children = [child for child in module.modules() if not hasattr(child, "_hf_hook")]
    packed = set()
    for child in children:
        if type(child) is torch.nn.Linear and child.weight.is_cpu:
            child.forward = partial(linear, weight=child.weight, bias=child.bias)  # type: ignore[method-assign]
        elif type(child) is Conv1D and _for_onednn(child.weight):
            weight = torch.ops.mkldnn._reorder_linear_weight(child.weight.T, _PACKED_ROWS)
            child.forward, child.weight = partial(_product, weight=weight, bias=child.bias), None
            packed.add(child)
        elif type(child) is NewGELUActivation:
            child.forward = _gelu
    for mlp in (child for child in children if type(child).__name__ == "GPT2MLP"):
        if mlp.c_fc in packed and type(mlp.act) is NewGELUActivation:
            mlp.forward = partial(_fused_mlp, mlp.c_fc, mlp.act, mlp.c_proj, mlp.dropout)


def _gelu(x: torch.Tensor) -> torch.Tensor:
    """x (1 + tanh u) / 2 is x sigmoid(2u), and on a CPU the sigmoid costs far less."""
    if not (x.is_cpu and x.dtype == torch.float32):
        return functional.gelu(x, approximate="tanh")
    twice = x.new_tensor(2 * math.sqrt(2 / math.pi))
    return torch.addcmul(twice, x, x, value=0.044715 * float(twice)).mul_(x).sigmoid_().mul_(x)


def _for_onednn(tensor: torch.Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.float32 and onednn_pays()


def _product(
    x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None, gelu: bool = False
) -> torch.Tensor:
    after: tuple[Any, ...] = ("gelu", [], "tanh") if gelu else ("none", [], "")
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, *after)


def _fused_mlp(up: Any, act: Any, down: Any, dropout: Any, states: torch.Tensor) -> torch.Tensor:
    """The first product and its GELU in one step, unless either is being read."""
    watched = up._forward_hooks or act._forward_hooks
    return dropout(down(act(up(states)) if watched else up.forward(states, gelu=True)))


def fast_attention(device: torch.device, length: int) -> AbstractContextManager[Any]:
    """For a forward pass over sequences of this length."""
    return _CausalAttention(0) if device.type == "cpu" and _blocks_pay(length) else nullcontext()


def _blocks_pay(length: int) -> bool:
    """Blocks are too small to keep many threads busy."""
    return onednn_pays() and length >= 2 * QUERY_BLOCK and torch.get_num_threads() <= 2


@contextmanager
def skipping(block: Any, first: int) -> Iterator[None]:
    """In the last block to run, give positions before `first` no attention and no MLP.

    They still serve as keys and values, but their own outputs are then meaningless.
    """
    with ExitStack() as stack:

        def begin(*_: Any) -> None:
            stack.enter_context(_CausalAttention(first))

        def cut(_: Any, args: tuple[torch.Tensor]) -> torch.Tensor:
            [states] = args
            return states[:, first:].contiguous()

        def restore(_: Any, __: Any, states: torch.Tensor) -> torch.Tensor:
            return functional.pad(states, (0, 0, first, 0))

        stack.enter_context(block.register_forward_pre_hook(begin))
        if hasattr(block, "mlp"):
            stack.enter_context(block.mlp.register_forward_pre_hook(cut))
            stack.enter_context(block.mlp.register_forward_hook(restore))
        yield


class _CausalAttention(TorchFunctionMode):
    """Computes plain causal attention for the queries from `first` on. The others get zeros."""

    def __init__(self, first: int) -> None:
        self._first = first

    def __torch_function__(
        self, function: Callable[..., Any], _: Any, args: Sequence[Any] = (), named: Any = None
    ) -> Any:
        named, first = named or {}, self._first
        if (
            function is not functional.scaled_dot_product_attention
            or not named.get("is_causal")
            or named.get("attn_mask") is not None
            or len(args) != 3
            or args[0].ndim != 4
            or args[0].shape[2] != args[1].shape[2]
        ):
            return function(*args, **named)
        query, key, value = args
        if _for_onednn(query) and _blocks_pay(query.shape[2] - first):
            return _in_blocks(query, key, value, named.get("scale"), first)
        if not first:
            return function(*args, **named)
        places = torch.arange(key.shape[2], device=key.device)
        mask = {"is_causal": False, "attn_mask": places <= places[first:, None]}
        late = function(query[:, :, first:], key, value, **named | mask)
        return functional.pad(late, (0, 0, first, 0))


def _in_blocks(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float | None, first: int
) -> torch.Tensor:
    """Each is sequences by heads by positions by units. Several heads may share keys and values."""
    count, heads, length, width = query.shape
    scale, sharing = width**-0.5 if scale is None else scale, heads // key.shape[1]
    future = torch.full((QUERY_BLOCK, QUERY_BLOCK), -torch.inf).triu(1)
    found = query.new_zeros(count, length, heads, value.shape[3]).transpose(1, 2)
    for sequence, head in product(range(count), range(heads)):
        queries, own = query[sequence, head] * scale, found[sequence, head]
        keys, values = (each[sequence, head // sharing].contiguous() for each in (key, value))
        for low in range(first, length, QUERY_BLOCK):
            high = min(low + QUERY_BLOCK, length)
            scores = _product(queries[low:high], keys[:high])
            scores[:, low:].add_(future[: high - low, : high - low])
            own[low:high] = _product(torch.softmax(scores, 1, out=scores), values[:high].T)
    return found
