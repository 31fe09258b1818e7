"""Uses a network that is in a user's memory, and gives it back exactly as it was."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch
import transformers

from harness.api import Init, InputError, digest
from harness.solvers.devices import own_precision

from .architecture import Architecture
from .checkpoint import Checkpoint
from .placement import Spread


@contextmanager
def borrowed(network: torch.nn.Module) -> Iterator[None]:
    """In evaluation mode. Afterwards each module has the attributes, hooks and buffers that it had,
    and torch its random state. Transformers itself adds hooks on first giving hidden states."""
    attributes = [vars(module) for module in network.modules()]
    # Hooks lie in dictionaries that their handles point to, so those are refilled and not replaced.
    inner = [each for own in attributes for each in own.values() if isinstance(each, dict | set)]
    before = [(each, each.copy()) for each in (*attributes, *inner)]
    cards = {tensor.device for tensor in network.parameters() if tensor.device.type == "cuda"}
    try:
        with torch.random.fork_rng(devices=cards), own_precision():
            network.eval()
            yield
    finally:
        for container, content in before:
            container.clear()
            container.update(content)


class NoFiles(Checkpoint):
    """Stands for the files of a network that has none."""

    commit = weights_identity = None
    settings_digest = ""
    has_weights = True

    def weight_digests(self) -> dict[str, str]:
        return {}

    def fetch(self, *, weights: bool) -> list:
        return []


class LiveArchitecture(Architecture):
    """Its trained network is the user's own, found inside any wrapper such as PEFT's or DDP's."""

    position_tables = ()  # They are checked in a checkpoint's files.
    kept_tokens = 2**23  # A training loop asks for the same passes at every step.

    def __init__(self, files: Checkpoint, network: Any, tokenizer: Any, causal: bool | None):
        parts = network.modules() if isinstance(network, torch.nn.Module) else ()
        self.whole: Any = next(
            (m for m in parts if isinstance(m, transformers.PreTrainedModel)), None
        )
        if self.whole is None:
            raise InputError("`module` takes a transformers network. Give any other as a function.")
        if not isinstance(tokenizer, transformers.PreTrainedTokenizerBase):
            raise InputError("`tokenizer` takes what `AutoTokenizer.from_pretrained` gives.")
        if getattr(getattr(network, "active_peft_config", None), "is_prompt_learning", False):
            raise InputError("A learnt prompt or prefix cannot be read. Give it as a function.")
        self._given, self._tokens = tokenizer, len(tokenizer)
        # Every call sets a tokenizer's padding and truncation.
        self._auto_tokenizer = copy.deepcopy(tokenizer)
        with torch.random.fork_rng(devices=[]):
            super().__init__(files, {}, causal)

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        if len(self._given) != self._tokens:
            raise InputError("The tokenizer has other tokens than when it was given. Start again.")
        with borrowed(self.whole):
            yield

    def _configuration(self) -> Any:
        config = copy.deepcopy(self.whole.config)
        config.architectures = [type(self.whole).__name__]
        return config

    @cached_property
    def settings_digest(self) -> str:
        return digest(self.config.to_json_string(), self._auto_tokenizer.get_vocab())

    @property
    def has_head(self) -> bool:
        return self.whole.get_output_embeddings() is not None and super().has_head

    def build(
        self, init: Init | None, seed: int, dtype: str, spread: Spread | None = None
    ) -> torch.nn.Module:
        return super().build(init, seed, dtype) if init else self._encoder(self.whole.base_model)

    def with_head(self, body: Any, trained: bool, seed: int, dtype: str) -> Any:
        own = body is self.whole.base_model
        return self.whole if own else super().with_head(body, trained, seed, dtype)

    def _pretrained(self, auto: Any, dtype: str, config: Any = None, **placing: Any) -> Any:
        """A copy, for an init to change."""
        part = self.whole.base_model if auto is transformers.AutoModel else self.whole
        return copy.deepcopy(part).to("cpu", getattr(torch, dtype))

    def write(self, folder: Any) -> None:
        """From a copy of the configuration, since saving writes to it."""
        with borrowed(self.whole), self._loading("copy"):
            self.whole.config = self._configuration()
            self.whole.save_pretrained(folder)
            self._auto_tokenizer.save_pretrained(folder)
