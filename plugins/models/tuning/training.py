"""Trains one stage: first the heads alone, then the encoder with them."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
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


class _Head:
    """One linear head, and its examples."""

    def __init__(self, lesson: Lesson, number: Mapping[Any, int], states: torch.Tensor, seed: int):
        inputs, device = lesson.inputs.select(lesson.kept), states.device
        responses = lesson.responses()
        self.mean = responses.mean(axis=0, dtype=float).astype(responses.dtype)
        self.scale = responses.std(axis=0, dtype=float).astype(responses.dtype)
        scaled = (responses - self.mean) / np.where(self.scale > 0, self.scale, 1)
        self.targets = torch.as_tensor(scaled, dtype=torch.float32, device=device)
        self.rows, self.positions = lesson.rows[1], inputs.positions
        self.examples = np.array([number[tokens] for tokens in inputs.tokens])
        self.frozen = states
        self.extras = torch.as_tensor(inputs.extras, device=device)
        shape = len(lesson.columns), states.shape[1] + self.extras.shape[1]
        random = torch.Generator().manual_seed(_seed(seed, "head", lesson.name))
        self.weight = (0.02 * torch.randn(shape, generator=random)).to(device).requires_grad_()
        self.bias = torch.zeros(shape[0], device=device, requires_grad=True)

    def loss(self, own: np.ndarray, states: torch.Tensor) -> torch.Tensor:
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
        sums, counts = np.zeros((2, len(self._heads)))
        batches = torch.randperm(len(self._examples)).split(how.batch_size)
        for step, batch in enumerate(batches, epoch * self._steps):
            attempt = partial(self._gradients, np.sort(batch.numpy()), epoch)
            (losses, sizes), self._at_once = halving(self._at_once, attempt, TOO_LARGE)
            sums += losses
            counts += sizes
            # The encoder counts its own steps, and so warms up when it is unfrozen.
            planned = len(self._losses) * self._steps
            peak = how.head_learning_rate or how.learning_rate
            self._optimizers[0].step(peak * rate_factor(step, planned))
            if full:
                since = step - how.head_epochs * self._steps
                self._optimizers[1].step(how.learning_rate * rate_factor(since, planned))
        self._losses[epoch] = torch.from_numpy(sums / counts)

    def _gradients(self, batch: np.ndarray, epoch: int, size: int) -> tuple[np.ndarray, np.ndarray]:
        """Those of one batch, summed over parts of `size` examples.

        Gives each head's summed loss and its number of rows.
        """
        for tensor in (self._own | self._body).values():
            tensor.grad = None  # An attempt that ran out of memory may have left some.
        full, sums = epoch >= self._how.head_epochs, np.zeros(len(self._heads))
        counts = np.array([np.isin(head.examples, batch).sum() for head in self._heads])
        for chosen in np.split(batch, range(size, len(batch), size)):
            owned = [np.flatnonzero(np.isin(head.examples, chosen)) for head in self._heads]
            total = torch.zeros((), device=self._encoder.device)
            for index, states in enumerate(self._states(chosen, owned, full)):
                if rows := len(states):
                    loss = self._heads[index].loss(owned[index], states)
                    total = total + float(self._shares[index] * (rows / counts[index])) * loss
                    sums[index] += loss.item() * rows
            if not total.item() < DIVERGED:
                raise self._diverged(total.item(), epoch)
            total.backward()
        return sums, counts

    def _states(
        self, chosen: np.ndarray, owned: Sequence[np.ndarray], full: bool
    ) -> Sequence[torch.Tensor]:
        """What each head is given of a batch."""
        pairs = list(zip(self._heads, owned, strict=True))
        if not full:
            return [head.frozen[own] for head, own in pairs]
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
