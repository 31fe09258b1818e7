"""Runs a Hugging Face network over compiled passes, and pools the layers that are wanted."""

from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, nullcontext, suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch

from harness.api import InputError, Pass, Request, digest

from .architecture import Architecture
from .batches import padded, require_finite, run_batches
from .influence import Influence, tolerance, trial_sequences
from .interventions import Change, applied
from .layers import Trace, no_states, token_states, trace
from .placement import input_table, moved
from .shortcuts import skipping, use_cheaper_gelu

Take = Callable[[str, torch.Tensor], None]


class DeepEnoughError(Exception):
    """Ends a forward pass once the deepest wanted layer has been read."""


class Forward:
    """A loaded network, ready to be read. With no `device`, a device map has placed it."""

    def __init__(self, module: Any, architecture: Architecture, device: str | None) -> None:
        self.module = module if device is None else moved(module, device)
        table = input_table(module)
        self.device, self._dtype = table.device, table.dtype
        self._skips: dict[tuple[int, bool], bool] = {}
        self._depth, self._causal = architecture.depth, architecture.tokenizer.causal
        self._blocks = architecture.blocks(module)
        self._limit = architecture.tokenizer.limit
        self._hooked = self._verify(architecture)
        self._pads = self._causal or self._ignores_padding()
        use_cheaper_gelu(module)

    @cached_property
    def _trace(self) -> Trace:
        def run(sequences: list[list[int]]) -> None:
            self.module(**padded(sequences, self._causal, self.device))

        return trace(self.module, self._limit, run)

    def read(
        self,
        passes: Sequence[Pass],
        request: Request,
        batch_tokens: int,
        changes: Sequence[Change] = (),
    ) -> dict[str, np.ndarray]:
        for path in (name for name in request.layers if not name.isdecimal()):
            self._trace.width(path)
        pooled: dict[str, np.ndarray] = {}
        run_batches(
            passes,
            batch_tokens,
            request,
            lambda batch, owed: self._read_batch(batch, owed, request, pooled, changes),
            pad=self._pads,
        )
        return pooled

    def _read_batch(
        self,
        batch: Sequence[Pass],
        owed: set[str],
        request: Request,
        pooled: dict[str, np.ndarray],
        changes: Sequence[Change],
    ) -> None:
        items, owner = np.unique(np.concatenate([p.items for p in batch]), return_inverse=True)
        reads = [
            torch.as_tensor(values)
            for values in (
                np.repeat(np.arange(len(batch)), [len(p.items) for p in batch]),
                np.concatenate([p.positions for p in batch]),
                np.concatenate([p.weights for p in batch]).astype(np.float32),
                owner,
            )
        ]

        def take(name: str, states: torch.Tensor) -> None:
            sequences, positions, weights, owners = (each.to(states.device) for each in reads)
            read = states[sequences, positions].float().mul_(weights[:, None])
            sums = read.new_zeros(len(items), read.shape[1]).index_add_(0, owners, read)
            require_finite(sums, self._dtype)
            if name not in pooled:
                pooled[name] = request.allocate(name, (len(request.stimuli), read.shape[1]))
            pooled[name][items] += sums.cpu().numpy()
            owed.remove(name)

        inputs = padded([each.tokens for each in batch], self._causal, self.device)
        if hooked := {name for name in owed if self._hooked or not name.isdecimal()}:
            wanted = torch.zeros(inputs["input_ids"].shape, dtype=torch.bool)
            wanted[reads[0], reads[1]] = True
            final_norm = request.reading.final_norm
            with self._shortcut(hooked, wanted, final_norm), self.changed(changes, batch):
                self._with_hooks(inputs, hooked, final_norm, take)
        if owed:
            with self.changed(changes, batch):
                states = self._hidden_states(inputs)
            for name in list(owed):
                take(name, states[int(name)])

    def changed(self, changes: Sequence[Change], batch: Sequence[Pass] = ()) -> Any:
        return applied(changes, self.module, self._blocks, batch)

    def identity(self) -> str:
        """A digest of the weights that are read, but for those that a device map left on disk."""
        read = (tensor for name, tensor in self.module.named_parameters() if "pooler." not in name)
        held = (tensor.detach().cpu().float().numpy() for tensor in read if not tensor.is_meta)
        return digest(sorted(map(digest, held)))  # Without names, which transformers may change.

    def _shortcut(self, layers: Collection[str], read: torch.Tensor, final_norm: bool) -> Any:
        """Spares the deepest block the positions that are only context, if they are many."""
        deepest = max(map(int, layers)) if all(name.isdecimal() for name in layers) else 0
        if not deepest or read.float().mean() > 0.6:
            return nullcontext()
        if (key := (deepest, final_norm)) not in self._skips:
            self._skips[key] = self._can_skip(*key)
        return skipping(self._blocks[deepest - 1], read) if self._skips[key] else nullcontext()

    def _can_skip(self, layer: int, final_norm: bool) -> bool:
        """Whether `skipping` leaves the positions that are read as they were."""
        block: Any = self._blocks[layer - 1]
        inner = block.mlp.modules() if hasattr(block, "mlp") else ()
        if any(part._forward_hooks or part._forward_pre_hooks for part in inner):
            return False  # A user's hook may count positions, beyond those of this trial.
        inputs = padded([[5, 6, 7, 8], [9, 8, 7, 6]], self._causal, self.device)
        read = torch.tensor([[0, 1, 0, 1], [0, 0, 1, 1]], dtype=torch.bool)
        seen: list[torch.Tensor] = []
        try:
            for way in (nullcontext(), skipping(block, read)):
                with way:
                    self._with_hooks(
                        inputs, [str(layer)], final_norm, lambda _, x: seen.append(x.cpu()[read])
                    )
        except Exception:  # An MLP may take or give anything, as Bloom's takes the residual.
            return False
        return _close(*seen)

    @torch.inference_mode()
    def _hidden_states(self, inputs: dict[str, Any]) -> Sequence[torch.Tensor]:
        return self.module(**inputs, output_hidden_states=True).hidden_states

    @torch.inference_mode()
    def _with_hooks(
        self, inputs: dict[str, Any], layers: Collection[str], final_norm: bool, take: Take
    ) -> None:
        """Hand each layer to `take` as it appears, keeping none, and stop at the deepest."""
        waiting = set(layers)

        def after(name: str, _: Any, __: Any, output: Any) -> None:
            if (states := token_states(output, inputs["input_ids"].shape)) is None:
                raise no_states(name)
            waiting.remove(name)
            take(name, states)
            if not waiting:
                raise DeepEnoughError

        def before(block: Any, args: tuple[Any, ...], named: dict[str, Any]) -> None:
            after("0", block, args, args[0] if args else named["hidden_states"])

        with ExitStack() as hooks, suppress(DeepEnoughError):
            for name in layers:
                if name == "0":
                    hook = self._blocks[0].register_forward_pre_hook(before, with_kwargs=True)
                else:
                    source = self._source(name, final_norm)
                    hook = source.register_forward_hook(partial(after, name))
                hooks.enter_context(hook)
            self.module(**inputs)
            # An expert, say, may run for some texts and not for others.
            raise InputError(f"The module {min(waiting)} is not called for every text.")

    def _source(self, layer: str, final_norm: bool) -> Any:
        """The module whose output is that layer."""
        if not layer.isdecimal():
            return self.module.get_submodule(layer)
        last = final_norm and int(layer) == self._depth
        return self.module if last else self._blocks[int(layer) - 1]

    @torch.inference_mode()
    def _verify(self, architecture: Architecture) -> bool:
        """Test on a few tokens what is assumed of the network. Gives whether hooks serve.

        Layer k must be the output of block k. Hooks on the blocks may miss that, where blocks do
        not pass plain states along, and so may the library's `hidden_states`: Mamba's begins with
        block 1. Where the two disagree, the one that is used must begin with no context.
        """
        inputs = padded(trial_sequences(self._limit), self._causal, self.device)
        output = self.module(**inputs, output_hidden_states=True)
        if not output[0].isfinite().all():
            _require_finite_weights(self.module)
        architecture.confirm(output[0])
        stated, found = list(output.get("hidden_states") or ()), self._through_blocks(inputs)
        usable = len(stated) == self._depth + 1 and all(
            state.ndim == 3 and state.shape[:2] == inputs["input_ids"].shape for state in stated
        )
        if found and usable and all(map(_close, found, stated)):
            return True
        shifted = found and all(map(_parallel, found[1:-1], stated))
        if usable and not shifted and not Influence.on(stated[0]).has_context:
            return False
        if found and not Influence.on(found[0]).has_context:
            return True
        raise InputError(
            "This architecture does not give one state per token for its embeddings and for each "
            "block, so its layers cannot be numbered."
        )

    @torch.inference_mode()
    def _ignores_padding(self) -> bool:
        """A mask hides padding from attention, but not from a convolution or FNet's transform."""
        tokens = trial_sequences(self._limit)[0]
        short = tokens[:2]
        alone, beside = (
            self.module(**padded([short, other], False, self.device))[0][0, : len(short)]
            for other in (short, tokens)
        )
        return _close(beside, alone)

    def _through_blocks(self, inputs: dict[str, Any]) -> list[torch.Tensor]:
        """Every numbered layer as hooks give it. Empty unless the blocks run in their order."""
        layers, found = [*map(str, range(self._depth + 1))], {}
        if self._blocks:
            with suppress(KeyError, InputError):
                self._with_hooks(inputs, layers, True, lambda k, x: found.update({k: x.clone()}))
        return list(found.values()) if list(found) == layers else []


def _require_finite_weights(module: Any) -> None:
    for name, tensor in module.named_parameters():
        if not (tensor.is_meta or tensor.isfinite().all()):
            require_finite(tensor, tensor.dtype)
            raise InputError(
                f"The tensor {name} holds NaN or infinity, as after training that diverged. Use "
                "an earlier checkpoint."
            )


def _close(found: torch.Tensor, expected: torch.Tensor) -> bool:
    """Equal but for rounding. The two may differ in type, as Mamba's do under half precision."""
    allowed = max(tolerance(found), tolerance(expected))
    found, expected = found.cpu().double(), expected.cpu().double()
    # An untrained network's states are far smaller than 1.
    size = min(float(expected.nan_to_num().square().mean().sqrt()), 1)
    return found.shape == expected.shape and torch.allclose(
        found, expected, rtol=allowed, atol=allowed * size
    )


def _parallel(found: torch.Tensor, expected: torch.Tensor) -> bool:
    """Equal but for a factor, since RWKV halves its states between some blocks."""
    return _close(*(torch.nn.functional.normalize(each, dim=-1) for each in (found, expected)))
