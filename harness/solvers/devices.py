"""Torch devices, and the matrix products that the solvers share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_ONEDNN_FROM = 2**21  # Multiplications. A smaller product does not repay oneDNN's set-up.


def resolve_device(name: str) -> str:
    """`auto` is CUDA where there is one, else the CPU. Raises `ValueError` if it is unusable."""
    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(str(error).splitlines()[0]) from error
    return name


def float64_device(device: str | torch.device) -> torch.device:
    """Where double precision runs: on the device, unless it is Apple's, which has none."""
    device = torch.device(device)
    return torch.device("cpu") if device.type == "mps" else device


@cache
def onednn_pays() -> bool:
    """Whether large float32 products go to oneDNN, which torch ships beside MKL.

    MKL leaves AVX-512 idle on AMD's processors, the only ones with SSE4a, so oneDNN is twice as
    fast there. Torch may change the operator, so it is first compared with the plain product.
    """
    cpu: Any = getattr(torch.cpu, "get_capabilities", dict)()
    if not (cpu.get("sse4a") and cpu.get("avx512_f") and torch.backends.mkldnn.is_available()):
        return False
    values = torch.arange(35.0, dtype=torch.float32, device="cpu").sin().view(5, 7)
    x, weight, bias = values[:, :5].T, values[:, 2:].T[:3], values[0, :3]
    try:
        with own_precision():
            return torch.allclose(_onednn(x, weight, bias), x @ weight.T + bias, atol=1e-5)
    except Exception:
        return False


def _onednn(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    # With any strides but these two kinds, oneDNN falls back to a loop that is far slower.
    weight = weight if weight.T.is_contiguous() else weight.contiguous()
    bias = bias if bias is None else bias.contiguous()
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def linear(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """`x @ weight.T + bias`, by the faster library."""
    given = [each for each in (x, weight, bias) if each is not None]
    if (
        x.ndim >= weight.ndim == 2
        and x.numel() * len(weight) >= _ONEDNN_FROM
        and (bias is None or bias.shape == weight.shape[:1])
        and all(map(_is_plain_float32, given))
        and not torch.is_autocast_enabled("cpu")
        and onednn_pays()
    ):
        return _onednn(x, weight, bias)
    return torch.nn.functional.linear(x, weight, bias)


def _is_plain_float32(x: torch.Tensor) -> bool:
    """On the CPU, neither sparse nor quantised, and with no gradient to track."""
    plain = type(x) in (torch.Tensor, torch.nn.Parameter) and x.layout == torch.strided
    tracked = x.requires_grad and torch.is_grad_enabled()
    return plain and x.is_cpu and x.dtype == torch.float32 and not tracked


def faster_products() -> AbstractContextManager[Any]:
    """Within it, a network's linear layers use `linear`. The network itself is not changed."""
    return _Products() if onednn_pays() else nullcontext()


class _Products(TorchFunctionMode):
    def __torch_function__(
        self, function: Callable[..., Any], _: Any, args: Sequence[Any] = (), named: Any = None
    ) -> Any:
        if function is torch.nn.functional.linear and not named:
            return linear(*args)
        if function is torch.addmm and not named and len(args) == 3:  # GPT-2's layers.
            bias, x, weight = args
            if bias.shape == weight.shape[1:]:
                return linear(x, weight.T, bias)
        return function(*args, **named or {})


def gram(x: torch.Tensor) -> torch.Tensor:
    """`x @ x.T`. Of the blocks off the diagonal only half are computed, and the rest mirrored."""
    product = x.new_empty(len(x), len(x))
    for columns, block in lower_gram(x):
        product[columns.start :, columns] = block
        product[columns, columns.start :] = block.T
    return product


def lower_gram(x: torch.Tensor) -> Iterator[tuple[slice, torch.Tensor]]:
    """Some columns of `x @ x.T` at a time, from the diagonal down."""
    step = max(len(x) // 16, 128) if x.is_cpu else max(len(x), 1)
    for start in range(0, len(x), step):
        yield slice(start, start + step), linear(x[start:], x[start : start + step])


@contextmanager
def own_precision() -> Iterator[None]:
    """Turns off a caller's `torch.autocast`, as in a training loop."""
    with ExitStack() as stack:
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            stack.enter_context(torch.autocast(kind, enabled=False))
        yield
