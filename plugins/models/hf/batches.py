"""Passes in batches, which shrink when a device runs out of memory."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import torch

from harness.api import InputError, Pass, Request
from harness.solvers.devices import faster_products

T = TypeVar("T")


def padded(sequences: Sequence[Sequence[int]], causal: bool, device: Any) -> dict[str, Any]:
    """Padded on the right and masked, so the tokenizer's own habits of padding never matter."""
    width = max(map(len, sequences))
    ids = torch.tensor([[*s, *[s[-1]] * (width - len(s))] for s in sequences])
    mask = torch.arange(width) < torch.tensor([len(s) for s in sequences])[:, None]
    # A causal model cannot see the padding, and without a mask attention is faster.
    mask = torch.ones_like(mask) if causal else mask
    inputs = {"input_ids": ids.to(device), "attention_mask": mask.long().to(device)}
    return inputs | ({"use_cache": False} if causal else {})


def batches(passes: Sequence[Pass], batch_tokens: int, *, pad: bool = True) -> Iterator[list[Pass]]:
    """Runs of passes, which come shortest first, with little padding or none."""
    batch: list[Pass] = []
    used = 0
    for each in passes:
        size = (len(batch) + 1) * len(each.tokens)
        padding = size - used - len(each.tokens)
        if batch and (size > batch_tokens or padding > pad * batch_tokens / 32):
            yield batch
            batch, used = [], 0
        batch.append(each)
        used += len(each.tokens)
    if batch:
        yield batch


def out_of_memory(error: RuntimeError) -> bool:
    """CUDA's error has a class. Those of MPS and the CPU are known only by their words."""
    words = "out of memory", "can't allocate memory"
    return isinstance(error, torch.OutOfMemoryError) or any(each in str(error) for each in words)


def halving(size: int, attempt: Callable[[int], T], smallest: str) -> tuple[T, int]:
    """What `attempt` gives at the first of `size`, half of it, ... that fits, and that size.

    `smallest` says what size 1 is, and what to do if even that fails.
    """
    while True:
        try:
            return attempt(size), size
        except RuntimeError as error:
            if not out_of_memory(error):
                raise
            if size == 1:
                raise InputError(f"Out of memory on {smallest}.") from error
        size = (size + 1) // 2


def require_finite(values: torch.Tensor, dtype: torch.dtype) -> None:
    if dtype == torch.float16 and not values.isfinite().all():
        raise InputError("This model overflows float16. Set `dtype: bfloat16`, or `float32`.")


def run_batches(
    passes: Sequence[Pass],
    batch_tokens: int,
    request: Request,
    work: Callable[[Sequence[Pass], set[str]], None],
    *,
    pad: bool = True,
) -> None:
    """Give `work` every pass, and halve the batches from the time that one does not fit.

    `work` also gets the layers that its batch still owes, and removes each one as it stores it.
    So a batch that fails midway adds nothing twice.
    """
    planned = batches(passes, batch_tokens, pad=pad)
    pending = deque((batch, set(request.layers)) for batch in planned)
    total, done = sum(len(each.tokens) for each in passes), 0
    while pending:
        batch, owed = pending.popleft()
        size = len(batch) * len(batch[-1].tokens)
        if size > batch_tokens and (half := len(batch) // 2):
            pending.extendleft([(batch[half:], set(owed)), (batch[:half], owed)])
            continue
        try:
            with faster_products():
                work(batch, owed)
        except RuntimeError as error:
            if not out_of_memory(error):
                raise
            if len(batch) == 1:
                raise InputError(
                    f"Out of memory on a single pass of {size:,} tokens. Set `dtype: bfloat16`, a "
                    "`device_map` or a smaller `window`."
                ) from error
            batch_tokens = size // 2
            pending.appendleft((batch, owed))
        else:
            done += sum(len(each.tokens) for each in batch)
            request.report(done / total)
