"""Keeps transformers from downloading compiled kernels, which are remote code."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from typing import Any, NoReturn
from unittest.mock import patch

_FETCHERS = ("transformers.integrations.hub_kernels", "kernels")


@contextmanager
def hub_kernels(*, allowed: bool) -> Iterator[None]:
    """`use_kernels=False` is not enough: a kernel is also fetched if config.json names one, when
    GPT-Neo's code is imported, and when RWKV is built beside a GPU. Only the first needs it."""
    with ExitStack() as patches:
        for name in () if allowed else _FETCHERS:
            with suppress(ImportError, AttributeError):
                patches.enter_context(patch.object(import_module(name), "get_kernel", _refuse))
        yield


def _refuse(name: str, *_: Any, **__: Any) -> NoReturn:
    raise ImportError(
        f"It asks for the kernel {name}, which is code from the hub. If you trust that, set "
        "`use_kernels: true`."
    )
