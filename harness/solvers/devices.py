"""Torch devices, and the matrix products that the solvers share."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch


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


def onednn_pays() -> bool:
    """Whether this is an AMD processor with AVX-512, which oneDNN uses and torch's own products
    do not. It is kept for plugins that ask: nothing here depends on it."""
    cpu: Any = getattr(torch.cpu, "get_capabilities", dict)()
    return bool(cpu.get("sse4a") and cpu.get("avx512_f") and torch.backends.mkldnn.is_available())


def linear(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """`x @ weight.T + bias`."""
    return torch.nn.functional.linear(x, weight, bias)


def gram(x: torch.Tensor) -> torch.Tensor:
    """`x @ x.T`. Of the blocks off the diagonal only half are computed, and the rest mirrored."""
    product = x.new_empty(len(x), len(x))
    step = max(len(x) // 8, 128) if x.is_cpu else max(len(x), 1)
    for start in range(0, len(x), step):
        rows = slice(start, start + step)
        product[rows, start:] = block = linear(x[rows], x[start:])
        product[start:, rows] = block.T
    return product


@contextmanager
def own_precision() -> Iterator[None]:
    """Turns off a caller's `torch.autocast`, as in a training loop."""
    with ExitStack() as stack:
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            stack.enter_context(torch.autocast(kind, enabled=False))
        yield
