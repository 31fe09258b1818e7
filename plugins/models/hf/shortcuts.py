"""The same activations for less work. Each shortcut is first compared with what it replaces."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode


def use_cheaper_gelu(network: torch.nn.Module) -> None:
    """Replace GPT-2's GELU, wherever the network's own gives the same values from -12 to 12."""
    grid = torch.linspace(-12, 12, 961, dtype=torch.float32)
    for module in network.modules():
        # A device map has put its own `forward` on the modules that it manages.
        if type(module).__name__ == "NewGELUActivation" and "forward" not in vars(module):
            with suppress(Exception):  # Whatever the class has become, it then stays as it is.
                if torch.allclose(module(grid.clone()), _gelu(grid), rtol=1e-6, atol=1e-6):
                    module.forward = _gelu


def _gelu(x: torch.Tensor) -> torch.Tensor:
    """x (1 + tanh u) / 2 is x sigmoid(2u), and on a CPU the sigmoid costs far less."""
    if not (x.is_cpu and x.dtype == torch.float32):
        return functional.gelu(x, approximate="tanh")
    twice = x.new_tensor(2 * math.sqrt(2 / math.pi))
    return torch.addcmul(twice, x, x, value=0.044715 * float(twice)).mul_(x).sigmoid_().mul_(x)


@contextmanager
def skipping(block: Any, read: torch.Tensor) -> Iterator[None]:
    """In the last block to run, give no MLP to the positions that are not `read`, and no attention
    to those before the first that is. `read` is sequences by positions, on the CPU.

    They still serve as keys and values, but their own outputs are then meaningless.
    """
    first, places = int(read.any(0).int().argmax()), read.flatten().nonzero()[:, 0]
    with ExitStack() as stack:

        def begin(*_: Any) -> None:
            if first:
                stack.enter_context(_CausalAttention(first))

        def cut(_: Any, args: tuple[torch.Tensor]) -> torch.Tensor:
            [states] = args
            return states.flatten(0, 1)[places.to(states.device)][None]

        def restore(_: Any, __: Any, states: torch.Tensor) -> torch.Tensor:
            whole = states.new_zeros(read.numel(), states.shape[2])
            return whole.index_copy_(0, places.to(states.device), states[0]).view(*read.shape, -1)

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
        places = torch.arange(key.shape[2], device=key.device)
        mask = {"is_causal": False, "attn_mask": places <= places[first:, None]}
        late = function(query[:, :, first:], key, value, **named | mask)
        return functional.pad(late, (0, 0, first, 0))
