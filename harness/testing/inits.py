"""Checks of an init, on a tiny GPT-2 and a tiny BERT."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import numpy as np

from harness.base.digests import digest
from harness.base.errors import InputError
from harness.contracts.kinds import Init, Network
from harness.testing.rules import Trial, difference, resolved, trial_of

_BLOCKS = {"gpt2": "h", "bert": "encoder.layer"}
_SIZES = {"vocab_size": 40, "max_position_embeddings": 12, "hidden_size": 8}
_SIZES |= {"num_attention_heads": 2, "intermediate_size": 16, "bos_token_id": 0, "eos_token_id": 0}
Weights = dict[str, np.ndarray]


def check_init(
    init: Init | str | Mapping[str, Any], *, blocks: int = 3, skip: Collection[str] = ()
) -> None:
    """Check an init on networks of this many blocks. It may refuse one of the two."""
    plugin = resolved(Init, init)  # type: ignore[type-abstract]
    with trial_of(plugin, skip) as trial:
        acts: dict[str, bool] = {}
        for family in _BLOCKS:
            skeleton = _network(family, blocks, 0)
            skeleton.module.to("meta")
            try:
                plugin.check(skeleton)
            except InputError as error:
                refusal = error
                continue
            acts[family] = _check_on(trial, family, blocks)
        if not acts:
            raise refusal
        for family in acts:
            finding = f"it changes no block of {family}, though it does those of another network."
            trial.require(acts[family] or not any(acts.values()), "architectures", finding)


def _check_on(trial: Trial[Init], family: str, blocks: int) -> bool:
    """Whether the init changes any block."""
    import torch

    init = trial.plugin

    def weights(seed: int, apply: bool = True) -> Weights:
        with torch.random.fork_rng(devices=[]):
            start = _network(family, blocks, 0 if init.starts_trained() else seed)
            torch.default_generator.manual_seed(seed)
            if apply:
                init.apply(Network(start.module, start.blocks, seed))
        return {f"{family}'s {k}": v.numpy() for k, v in start.module.named_parameters()}

    before, after = weights(0, apply=False), weights(0)
    trial.require(before.keys() == after.keys(), "shapes", f"it adds or drops tensors of {family}.")
    for name, values in before.items():
        trial.array(after[name], values.shape, name)
    trial.repeated(partial(weights, 0))

    changed = [name for name in before if difference(before[name], after[name])]
    drawn = [name for name in changed if len(np.unique(after[name])) > after[name].size / 2]
    other = weights(1)
    seen: dict[str, str] = {}
    for name in drawn:
        finding = f"{name} is the same for two seeds. Draw it from `network.generator(name)`."
        trial.require(difference(after[name], other[name]), "seeds", finding)
        twin = seen.setdefault(digest(after[name]), name)
        finding = f"{name} and {twin} get the same values. Give each its own generator."
        trial.require(twin == name, "seeds", finding)
    return any(name.startswith(f"{family}'s {_BLOCKS[family]}.") for name in changed)


def _network(family: str, blocks: int, seed: int) -> Network:
    import torch
    import transformers

    config = transformers.AutoConfig.for_model(family, num_hidden_layers=blocks, **_SIZES)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed + 1000)  # Not the stream that the init then gets.
        module = transformers.AutoModel.from_config(config).eval().requires_grad_(False)
    return Network(module, list(module.get_submodule(_BLOCKS[family])), seed)
