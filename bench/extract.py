"""Sets extraction beside the machine's float32 matrix-product rate.

    python bench/extract.py

GPT-2 reads 8,000 simulated words as one document, with the default window and stride. The time runs
from an unloaded model to all 13 layers in the cache. With one thread it is CPU time. The rate is
the best seen for square matrices, before and after, in the faster of torch and numpy.
"""

import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import torch
import transformers.models.gpt2.modeling_gpt2  # noqa: F401  Imports are left out of the time.
from harness_plugins.corpora.grammar import generate
from harness_plugins.models.hf import forward as hf_forward  # noqa: F401

from harness.api import Context, Document, Model, Pass, Request, Stimuli
from harness.base.memory import budget
from harness.extraction.cache import CacheEntry
from harness.solvers.devices import linear

GPT2 = {"use": "hf", "checkpoint": "openai-community/gpt2"}
WORDS, WIDTH, BLOCKS = 8000, 768, 12
SIDE = 2048


def simulated_text(count: int) -> Stimuli:
    """One document, whose items are words."""
    random, words = np.random.default_rng(0), []
    while len(words) < count:
        words += generate(random).text.split()
    parts = [(str(number), word) for number, word in enumerate(words[:count])]
    return Stimuli((Document.from_parts("text", parts),))


def operations(passes: Sequence[Pass], width: int, blocks: int) -> float:
    """Multiplications and additions in the matrix products that these passes cannot do without.

    A token attends only to its past, and in the last block mere context needs only keys and values.
    """
    total = 0.0
    for each in passes:
        cost = 24 * width**2 + 4 * width * np.arange(1.0, len(each.tokens) + 1)
        read = np.unique(each.positions)
        context = len(each.tokens) - len(read)
        total += (blocks - 1) * cost.sum() + cost[read].sum() + 4 * width**2 * context
    return total


def seconds(work: Callable[[], object]) -> float:
    clock = time.process_time if torch.get_num_threads() == 1 else time.perf_counter
    started = clock()
    work()
    return clock() - started


def product_seconds() -> dict[str, float]:
    a, b = torch.randn(2, SIDE, SIDE)
    ways = {"numpy": partial(np.matmul, a.numpy(), b.numpy()), "torch": partial(linear, a, b)}
    return {name: min(seconds(way) for _ in range(8)) for name, way in ways.items()}


def run() -> dict[str, float]:
    """`peer_s` is what the operations would take at the best rate that was seen."""
    Model.model_validate(GPT2).fetch()
    before = product_seconds()
    model = Model.model_validate(GPT2)
    request = Request(simulated_text(WORDS), layers=list(map(str, range(BLOCKS + 1))))
    compute = partial(model.activations, context=Context("cpu"))
    with TemporaryDirectory() as cold, patch.dict(os.environ, HARNESS_CACHE_DIR=cold), budget(None):
        ours = seconds(lambda: CacheEntry("extract").get(request, compute, WORDS, "extract"))
    rates = {name: 2 * SIDE**3 / min(s, before[name]) for name, s in product_seconds().items()}
    needed = operations(model._passes(request), WIDTH, BLOCKS)
    peer = needed / max(rates.values())
    found = {"ours_s": ours, "peer_s": peer, "ratio": peer / ours, "gflop": needed / 1e9}
    return found | {f"{name}, gflop/s": rate / 1e9 for name, rate in rates.items()}


if __name__ == "__main__":
    for name, value in run().items():
        print(f"{name}: {value:,.2f}")
