"""Ways to set a network's weights without training."""

from collections.abc import Iterable
from typing import Literal

from pydantic import NonNegativeInt, PositiveFloat

from harness.api import Init, InputError, Network


class Untrained(Init):
    """The architecture's own initialisation, in the installed version of transformers."""

    def apply(self, network: Network) -> None:
        """Nothing is left to do: every init is given the seeded default weights."""


class Untrained2021(Init):
    """Every matrix and embedding from N(0, 0.02²), with zero biases and norm gains of 1.

    This is the untrained model of Schrimpf et al. (2021). Today's GPT-2 default differs: it scales
    each block's two output projections by 1 / sqrt(2 x blocks).
    """

    def apply(self, network: Network) -> None:
        for name, tensor in network.module.named_parameters():
            if tensor.ndim > 1:
                tensor.data.normal_(0, 0.02, generator=network.generator(name))
            elif name.endswith("bias"):
                tensor.data.zero_()


class Gaussian(Init):
    """`untrained-2021`, with every tensor of some blocks redrawn, norm gains and biases included.

    The defaults are those of Ware (2024). For Hosseini et al., set `std: 0.02`, `blocks: all` and
    `embeddings: true`.
    """

    std: PositiveFloat = 0.2
    """The standard deviation of the new values, whose mean is 0."""
    blocks: tuple[NonNegativeInt, ...] | Literal["all"] = (0,)
    """The blocks to redraw, from 0. Block 0 gives layer 1."""
    embeddings: bool = False
    """Whether the token and position embeddings are redrawn too."""

    def _blocks(self, network: Network) -> Iterable[int]:
        return range(len(network.blocks)) if self.blocks == "all" else self.blocks

    def check(self, network: Network) -> None:
        if not network.blocks and self.blocks:
            raise InputError("gaussian: this architecture has no separate blocks to redraw.")
        for block in self._blocks(network):
            if block >= len(network.blocks):
                last = len(network.blocks) - 1
                raise InputError(f"gaussian: there is no block {block}. They are 0 to {last}.")

    def apply(self, network: Network) -> None:
        import torch

        Untrained2021().apply(network)
        parts = [network.blocks[block] for block in self._blocks(network)]
        if self.embeddings:
            parts += [m for m in network.module.modules() if isinstance(m, torch.nn.Embedding)]
        chosen = {id(tensor) for part in parts for tensor in part.parameters()}
        for name, tensor in network.module.named_parameters():
            if id(tensor) in chosen:
                tensor.data.normal_(0, self.std, generator=network.generator(f"gaussian {name}"))
