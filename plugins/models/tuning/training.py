"""Trains one stage: first the heads alone, then the encoder with them."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from harness.api import InputError, digest, replacing

from ..hf.batches import halving
from .encoder import TOO_LARGE, Encoder, Weights
from .examples import Lesson
from .optimizer import BertAdam, rate_factor
from .stages import Lora, Training

HEADS, ENCODER, UNFINISHED = (f"{name}.safetensors" for name in ("heads", "encoder", "unfinished"))
DROPOUT = 0.1
SAVE_SECONDS = 120.0
DIVERGED = 1e4  # Responses are z-scored, so predicting their mean has a loss of 1.
Tensors = dict[str, torch.Tensor]


def is_whole(file: Path) -> bool:
    try:
        with safe_open(file, "pt"):
            return True
    except (OSError, SafetensorError):
        return False


def predict(heads: Tensors, index: int, states: torch.Tensor, extras: np.ndarray) -> np.ndarray:
    """A stored head's predictions, in the units of the responses."""
    given = torch.cat([states.cpu(), torch.from_numpy(extras)], dim=1)
    scaled = torch.nn.functional.linear(given, heads[f"{index}.weight"], heads[f"{index}.bias"])
    return (scaled * heads[f"{index}.scale"] + heads[f"{index}.mean"]).numpy()


def standardized(responses: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The responses as z-scores, with each column's mean and standard deviation."""
    mean = responses.mean(axis=0, dtype=float).astype(responses.dtype)
    scale = responses.std(axis=0, dtype=float).astype(responses.dtype)
    return (responses - mean) / np.where(scale > 0, scale, 1), mean, scale


@dataclass(frozen=True)
class _Part:
    """The losses of some examples. They stay on the device, so that no step waits for it."""

    losses: torch.Tensor
    """Each head's mean, and last the weighted sum that was trained on."""
    rows: list[int]
    """Each head's number."""


class _Head:
    """One linear head, and its examples."""

    def __init__(self, lesson: Lesson, number: Mapping[Any, int], states: torch.Tensor, seed: int):
        inputs, device = lesson.inputs.select(lesson.kept), states.device
        scaled, self.mean, self.scale = standardized(lesson.responses())
        self.targets = torch.as_tensor(scaled, dtype=torch.float32, device=device)
        self.rows, self.positions = torch.as_tensor(lesson.rows[1], device=device), inputs.positions
        self.examples = np.array([number[tokens] for tokens in inputs.tokens])
        self.frozen = states
        self.extras = torch.as_tensor(inputs.extras, device=device)
        shape = len(lesson.columns), states.shape[1] + self.extras.shape[1]
        random = torch.Generator().manual_seed(_seed(seed, "head", lesson.name))
        self.weight = (0.02 * torch.randn(shape, generator=random)).to(device).requires_grad_()
        self.bias = torch.zeros(shape[0], device=device, requires_grad=True)

    def loss(self, own: torch.Tensor, states: torch.Tensor) -> torch.Tensor:
        given = torch.nn.functional.dropout(torch.cat([states, self.extras[own]], dim=1), DROPOUT)
        predicted = torch.nn.functional.linear(given, self.weight, self.bias)
        return torch.nn.functional.mse_loss(predicted, self.targets[self.rows[own]])


class Trainer:
    """Each epoch has its own seed, so a resumed stage ends with the same weights."""

    def __init__(
        self, encoder: Encoder, start: Weights, lessons: Sequence[Lesson], how: Training, seed: int
    ) -> None:
        self._encoder, self._how, self._seed = encoder, how, seed
        # A window that several heads learn from is one example, and takes one pass.
        self._examples = list(dict.fromkeys(x.inputs.tokens[i] for x in lessons for i in x.kept))
        number = {tokens: index for index, tokens in enumerate(self._examples)}

        def frozen(lesson: Lesson) -> torch.Tensor:
            if how.head_epochs:
                return encoder.frozen(start, lesson.inputs, how.head_input)[lesson.kept]
            # One input is enough to tell the width.
            return encoder.frozen(start, lesson.inputs.select(lesson.kept[:1]), how.head_input)

        self._heads = [_Head(lesson, number, frozen(lesson), seed) for lesson in lessons]
        shares = np.array([1 / len(set(head.examples)) for head in self._heads])
        self._shares = shares / shares.sum()
        self._at_once = how.batch_size
        self._steps = math.ceil(len(self._examples) / how.batch_size)
        self._losses = torch.full((how.head_epochs + how.full_epochs, len(lessons)), math.nan)

        self._own = {
            f"{index}.{name}": getattr(head, name)
            for index, head in enumerate(self._heads)
            for name in ("weight", "bias")
        }
        self._module, self._body, rows = None, {}, {}
        if how.full_epochs:
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(_seed(seed, "lora"))
                self._module = _trainable(encoder.build(start), how.lora)
            self._body = {n: p for n, p in self._module.named_parameters() if p.requires_grad}
            table = self._module.get_input_embeddings().weight
            seen = torch.tensor(sorted(set().union(*self._examples)), device=encoder.device)
            rows = {name: seen for name, tensor in self._body.items() if tensor is table}
        self._optimizers = BertAdam(self._own), BertAdam(self._body, rows)

    def run(self, folder: Path, report: Callable[[float], None]) -> None:
        """Train, from the last saved epoch if the folder has one, and store the result there."""
        state = self._own | self._body | {"losses": self._losses}
        for optimizer in self._optimizers:
            state |= {f"moments.{name}": each for name, each in optimizer.moments.items()}
        if is_whole(folder / UNFINISHED):
            for name, stored in load_file(folder / UNFINISHED).items():
                state[name].data.copy_(stored)
        saved, epochs = time.monotonic(), len(self._losses)
        device = torch.device(self._encoder.device)
        for epoch in range(int(self._losses[:, 0].isfinite().sum()), epochs):
            others = [] if device.type == "cpu" else [device]
            with torch.random.fork_rng(others, device_type=device.type if others else "cuda"):
                torch.manual_seed(_seed(self._seed, "epoch", epoch))
                self._epoch(epoch)
            report((epoch + 1) / epochs)
            if epoch + 1 < epochs and time.monotonic() - saved >= SAVE_SECONDS:
                _save(state, folder / UNFINISHED)
                saved = time.monotonic()
        first, last = self._losses[[0, -1]].mean(dim=1).tolist()
        if last > 10 * max(first, 1):
            raise self._diverged(last, epochs - 1)
        self._store(folder)
        (folder / UNFINISHED).unlink(missing_ok=True)

    def _epoch(self, epoch: int) -> None:
        how = self._how
        full = epoch >= how.head_epochs
        parts: list[_Part] = []
        batches = torch.randperm(len(self._examples)).split(how.batch_size)
        for step, batch in enumerate(batches, epoch * self._steps):
            attempt = partial(self._gradients, np.sort(batch.numpy()), epoch)
            done, self._at_once = halving(self._at_once, attempt, TOO_LARGE)
            parts += done
            # The encoder counts its own steps, and so warms up when it is unfrozen.
            planned = len(self._losses) * self._steps
            peak = how.head_learning_rate or how.learning_rate
            self._optimizers[0].step(peak * rate_factor(step, planned))
            if full:
                since = step - how.head_epochs * self._steps
                self._optimizers[1].step(how.learning_rate * rate_factor(since, planned))
        losses = torch.stack([part.losses for part in parts]).cpu().numpy()
        for total in (total for total in losses[:, -1] if not total < DIVERGED):
            raise self._diverged(total, epoch)
        rows = np.array([part.rows for part in parts])
        self._losses[epoch] = torch.from_numpy(np.average(losses[:, :-1], axis=0, weights=rows))

    def _gradients(self, batch: np.ndarray, epoch: int, size: int) -> list[_Part]:
        """Those of one batch, summed over parts of `size` examples."""
        for tensor in (self._own | self._body).values():
            tensor.grad = None  # An attempt that ran out of memory may have left some.
        device, parts = self._encoder.device, []
        counts = np.array([np.isin(head.examples, batch).sum() for head in self._heads])
        for chosen in np.split(batch, range(size, len(batch), size)):
            owned = [np.flatnonzero(np.isin(head.examples, chosen)) for head in self._heads]
            rows = [len(own) for own in owned]
            places = torch.as_tensor(np.concatenate(owned), device=device).split(rows)
            states = self._states(chosen, owned) if epoch >= self._how.head_epochs else None
            total = torch.zeros((), device=device)
            losses = [total] * len(self._heads)
            for index in np.flatnonzero(rows).tolist():
                head, own = self._heads[index], places[index]
                losses[index] = head.loss(own, states[index] if states else head.frozen[own])
                share = self._shares[index] * (rows[index] / counts[index])
                total = total + float(share) * losses[index]
            total.backward()
            parts.append(_Part(torch.stack([*losses, total]).detach(), rows))
        return parts

    def _states(self, chosen: np.ndarray, owned: Sequence[np.ndarray]) -> Sequence[torch.Tensor]:
        """What each head is given of a batch by the encoder that is being trained."""
        pairs = list(zip(self._heads, owned, strict=True))
        owners = np.searchsorted(chosen, np.concatenate([h.examples[own] for h, own in pairs]))
        positions = np.concatenate([head.positions[own] for head, own in pairs])
        sequences = [self._examples[index] for index in chosen]
        states = self._encoder.read(
            self._module, sequences, owners, positions, self._how.head_input
        )
        return states.split([len(own) for own in owned])

    def _diverged(self, loss: float, epoch: int) -> InputError:
        return InputError(
            f"Training diverged: in epoch {epoch + 1} the loss is {loss:.3g}, where predicting the "
            f"mean gives 1. Lower `learning_rate` ({self._how.learning_rate:g}) or "
            "`head_learning_rate`."
        )

    def _store(self, folder: Path) -> None:
        if self._module is not None:
            module = self._module.merge_and_unload() if self._how.lora else self._module
            _save(dict(module.named_parameters()), folder / ENCODER)
        scales = {
            f"{index}.{name}": torch.from_numpy(getattr(head, name))
            for index, head in enumerate(self._heads)
            for name in ("mean", "scale")
        }
        _save(self._own | scales | {"losses": self._losses}, folder / HEADS)


def _trainable(module: Any, lora: Lora | None) -> Any:
    if lora is None:
        return module.requires_grad_(True).train()
    import peft
    from transformers.pytorch_utils import Conv1D

    kinds = {n: type(m) for n, m in module.named_modules() if type(m) in (torch.nn.Linear, Conv1D)}
    config = peft.LoraConfig(
        r=lora.rank,
        lora_alpha=lora.alpha,
        lora_dropout=lora.dropout,
        target_modules=list(kinds),
        fan_in_fan_out=Conv1D in kinds.values(),
    )
    return peft.get_peft_model(module, config).train()


def _save(tensors: Mapping[str, torch.Tensor], file: Path) -> None:
    with replacing(file) as scratch:
        save_file({name: each.detach().cpu() for name, each in tensors.items()}, scratch)


def _seed(*parts: Any) -> int:
    return int(digest(*parts)[:15], 16)
