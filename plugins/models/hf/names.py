"""Names of modules and tensors, as a checkpoint with an output head spells them."""

from typing import Any


def unprefixed(name: str, module: Any) -> str:
    """`transformer.h.0` as the network without a head calls it: `h.0`."""
    own = dict(module.named_children())
    # Of an encoder-decoder only the encoder is built, so that part of a name goes too.
    for prefix in (getattr(module, "base_model_prefix", ""), "encoder"):
        if prefix not in own:
            name = name.removeprefix(f"{prefix}.")
    return name
