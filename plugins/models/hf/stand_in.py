"""Runs an architecture of any size without its weights, to see how its tokens affect each other.

The stand-in has the architecture's own code and widths. It is cheap because its tensors take no
memory, its linear layers multiply no matrices, and only its first blocks run.
"""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

_BLOCKS = 2


def stand_in(skeleton: Any, blocks_of: Callable[[Any], Sequence[Any]]) -> Any:
    """A copy on the CPU of a network on the meta device. It leaves torch's seed alone."""
    network = copy.deepcopy(skeleton).eval()
    network.config.get_text_config().use_cache = False
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        for module in network.modules():
            for name, buffer in list(module.named_buffers(recurse=False)):
                setattr(module, name, torch.zeros_like(buffer, device="cpu"))
        network.initialize_weights()  # For the buffers, among which are masks and rotary angles.
        for module in network.modules():
            _fill(module)
    blocks, outputs = blocks_of(network), []
    for block in blocks[:_BLOCKS]:
        block.register_forward_hook(lambda _, __, output: outputs.append(output))
    for block in blocks[_BLOCKS:]:
        block.forward = lambda *_, **__: outputs[-1]
    return network


def _fill(module: Any) -> None:
    """Give a module random tensors, and a cheap `forward` if it treats each token on its own."""
    tensors = dict(module.named_parameters(recurse=False))
    for name, tensor in tensors.items():
        values = torch.randn(sum(tensor.shape) + 1)
        if tensor.ndim < 2:
            values = 0.5 + 0.1 * values
        elif not isinstance(module, torch.nn.Embedding):
            values /= tensor.shape[-1] ** 0.5
        # With every stride 1, the rows are overlapping views of one short vector.
        values = values.as_strided(tensor.shape, [1] * tensor.ndim)
        setattr(module, name, torch.nn.Parameter(values, requires_grad=False))
    stacks = [tensor for tensor in tensors.values() if tensor.ndim == 3]
    if type(module).forward is torch.nn.Linear.forward:
        outputs, inputs = module.weight.shape
        module.forward = partial(_some_units, torch.randint(inputs, [outputs]))
    elif len(stacks) > 1 and len(tensors) == len(list(module.parameters())):  # A bank of experts.
        module.forward = lambda states, *_, **__: states


def _some_units(units: torch.Tensor, states: torch.Tensor) -> torch.Tensor:
    return 0.5 * states[..., units]
