"""Ways to set a network's weights without training."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator

from harness.api import Init, InputError, Network, matching

from .hf.names import unprefixed


class Untrained(Init):
    """The architecture's own initialisation, in the installed version of transformers.

    That can change: versions 5.0 to at least 5.10 omit GPT-2's scaling of its output projections.
    """

    def apply(self, network: Network) -> None:
        """Nothing is left to do: every init is given the seeded default weights."""


class Untrained2021(Init):
    """Every matrix and embedding from N(0, 0.02²), with zero biases and norm gains of 1.

    This is the untrained model of Schrimpf et al. (2021). Today's GPT-2 default differs: it scales
    each block's two output projections by 1 / sqrt(2 x blocks). Constants that the architecture
    sets to values of one sign, such as Mamba's and RWKV's time constants, stay as they are.
    """

    version = 2

    def apply(self, network: Network) -> None:
        for name, tensor in network.module.named_parameters():
            if not tensor.numel() or _is_constant(tensor):
                continue
            if tensor.ndim > 1:
                tensor.data.normal_(0, 0.02, generator=network.generator(name))
            elif name.endswith("bias"):
                tensor.data.zero_()


def _is_constant(default: Any) -> bool:
    """Whether a tensor starts with one sign and is not small, as decay rates and gains do."""
    return bool((default.min() >= 0 or default.max() <= 0) and default.abs().max() > 0.5)


def _gain_offset(module: Any, name: str) -> float:
    """1 for the tensor w of a norm that multiplies by 1 + w, as Gemma's does, and otherwise 0.

    Such a norm gives twice as much with w = 1 as with w = 0, where a usual one gives nothing.
    """
    import torch

    path, _, own = name.rpartition(".")
    norm, tensor = module.get_submodule(path), module.get_parameter(name)
    if tensor.ndim != 1 or own == "bias" or any(each.ndim > 1 for each in norm.parameters()):
        return 0.0
    zeros = {key: torch.zeros_like(value) for key, value in norm.named_parameters()}
    states = torch.linspace(-1, 2, len(tensor))[None, None]
    try:
        without, doubled = (
            torch.func.functional_call(norm, zeros | {own: zeros[own] + w}, states) for w in (0, 1)
        )
        return float(without.any() and torch.allclose(2 * without, doubled))
    except Exception:  # A module that takes or gives something else is no such norm.
        return 0.0


class Gaussian(Init):
    """Some tensors redrawn from a normal distribution, in an untrained or a trained network.

    The defaults are those of the code of Ware (2024): all of block 0, norm gains and biases
    included. The thesis's text gives a `std` of 0.02, which does not give its result. For
    Hosseini et al., set `std: 0.02`, `blocks: all` and `embeddings: true`. What is drawn for a norm
    is its gain, even where the architecture stores the gain less 1. A tensor's new values depend
    only on its name and the seed, and a tied output head follows the token embeddings.
    """

    version = 2

    base: Literal["untrained-2021", "untrained", "pretrained"] = "untrained-2021"
    """The weights that are not redrawn. `pretrained` makes a lesion."""
    mean: float = 0.0
    """The mean of the new values."""
    std: NonNegativeFloat = 0.2
    """Their standard deviation. With 0, every value is `mean`."""
    blocks: tuple[NonNegativeInt, ...] | Literal["all"] | None = None
    """The blocks to redraw, from 0. Block 0 gives layer 1. Default: block 0, unless there are
    `tensors`."""
    tensors: tuple[str, ...] | None = Field(None, min_length=1)
    """Names or globs of the tensors to redraw, such as `h.*.attn.c_proj.weight` or `*.bias`.
    With `blocks`, only those inside the blocks."""
    embeddings: bool = False
    """Whether the token and position embeddings are redrawn too."""
    exclude: tuple[str, ...] = ()
    """Names or globs of tensors to leave as `base` has them."""

    @model_validator(mode="before")
    @classmethod
    def _first_block(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and data.get("blocks") is None and not data.get("tensors"):
            return {**data, "blocks": [0]}
        return data

    def starts_trained(self) -> bool:
        return self.base == "pretrained"

    def _blocks(self, network: Network) -> list[Any]:
        if not network.blocks and self.blocks:
            raise InputError(
                "gaussian: this architecture has no separate blocks to redraw. Give `tensors`."
            )
        numbers = range(len(network.blocks)) if self.blocks == "all" else self.blocks or ()
        for block in numbers:
            if block >= len(network.blocks):
                last = len(network.blocks) - 1
                raise InputError(f"gaussian: there is no block {block}. They are 0 to {last}.")
        return [network.blocks[block] for block in numbers]

    def _chosen(self, network: Network) -> list[str]:
        import torch

        module = network.module
        names = {id(tensor): name for name, tensor in module.named_parameters()}
        every = list(names.values())

        def inside(parts: Sequence[Any]) -> list[str]:
            return [names[id(tensor)] for part in parts for tensor in part.parameters()]

        def matches(option: str, patterns: Sequence[str], among: list[str]) -> list[str]:
            try:
                return matching([unprefixed(p, module) for p in patterns], among, "tensor")
            except InputError as error:
                raise InputError(f"gaussian, {option}: {error}") from error

        chosen = inside(self._blocks(network))
        if self.tensors and self.blocks:
            chosen = matches("`tensors` inside `blocks`", self.tensors, chosen)
        elif self.tensors:
            chosen = matches("`tensors`", self.tensors, every)
        if self.embeddings:
            chosen += inside([m for m in module.modules() if isinstance(m, torch.nn.Embedding)])
        kept = set(chosen) - set(matches("`exclude`", self.exclude, every))
        if self.exclude and not kept:
            raise InputError("gaussian: `exclude` leaves no tensor to redraw.")
        return [name for name in every if name in kept]

    def check(self, network: Network) -> None:
        self._chosen(network)

    def details(self, network: Network) -> Sequence[str]:
        names = self._chosen(network)
        size = sum(network.module.get_parameter(name).numel() for name in names)
        return [
            f"gaussian redraws {len(names)} tensors ({size:,} values) of the {self.base} weights "
            f"from N({self.mean:g}, {self.std:g}²): {', '.join(names)}"
        ]

    def apply(self, network: Network) -> None:
        if self.base == "untrained-2021":
            Untrained2021().apply(network)
        for name in self._chosen(network):
            tensor = network.module.get_parameter(name)
            mean = self.mean - _gain_offset(network.module, name)
            tensor.data.normal_(mean, self.std, generator=network.generator(f"gaussian {name}"))
