"""Torch devices, and the fastest float32 product on each."""

from functools import cache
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


@cache
def onednn_pays() -> bool:
    """Torch gives float32 products to MKL, which leaves AVX-512 idle on AMD's processors (the only
    ones with SSE4a). oneDNN, which torch also ships, is twice as fast there, and elsewhere not."""
    cpu: Any = getattr(torch.cpu, "get_capabilities", dict)()
    return (
        bool(cpu.get("sse4a") and cpu.get("avx512_f"))
        and torch.backends.mkldnn.is_available()
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    )


def linear(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """`x @ weight.T + bias`."""
    if (
        x.is_cpu
        and x.dtype == weight.dtype == torch.float32
        and x.numel() * len(weight) > 2**22
        and not (torch.is_grad_enabled() and (x.requires_grad or weight.requires_grad))
        and onednn_pays()
    ):
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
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
