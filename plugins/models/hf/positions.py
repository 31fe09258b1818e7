"""Finds positions that training never reached, as GPT-2's last, and the items read at them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open

from harness.api import Pass


def position_tables(skeleton: Any, limit: int) -> tuple[str, ...]:
    """How the names end of the embeddings that have a row for each position."""
    return tuple(
        f".{path}.weight"
        for path, module in skeleton.named_modules()
        if isinstance(module, torch.nn.Embedding)
        and module is not skeleton.get_input_embeddings()
        and 0 <= len(module.weight) - limit <= 2
    )


def untrained_positions(files: Sequence[Path], tables: tuple[str, ...]) -> int:
    """How many of the last positions have a learned embedding of under a quarter the usual norm.

    A training text's last token predicts nothing, so its position may never get a gradient. Only
    the `tables` are read from the files.
    """
    for table in (table for file in files for table in _tensors(file, tables)):
        norms = table.float().norm(dim=1)
        if untrained := int((norms < norms.median() / 4).flip(0).cumprod(0).sum()):
            return untrained
    return 0


def _tensors(file: Path, endings: tuple[str, ...]) -> list[torch.Tensor]:
    if file.suffix != ".safetensors":
        stored = torch.load(file, map_location="cpu", weights_only=True)
        return [tensor for name, tensor in stored.items() if f".{name}".endswith(endings)]
    with safe_open(file, "pt") as stored:
        names = stored.keys()
        return [stored.get_tensor(name) for name in names if f".{name}".endswith(endings)]


def stranded(passes: Sequence[Pass], first: int, items: int) -> int:
    """The number of items that reach the position `first` in every pass that reads them.

    That leaves out an item that merely straddles two windows.
    """
    reach = np.full(items, np.inf)
    for each in passes:
        furthest = dict(sorted(zip(each.items.tolist(), each.positions.tolist(), strict=True)))
        np.minimum.at(reach, list(furthest), list(furthest.values()))
    return int((reach >= first).sum())
