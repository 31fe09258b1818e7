"""What a speech checkpoint is, and how its network hears a window of sound."""

import copy
from collections.abc import Collection
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers

from harness.api import InputError
from harness.solvers.devices import faster_products

from ..hf.architecture import Architecture
from ..hf.checkpoint import Checkpoint

FAMILIES = ("whisper", "wav2vec2", "hubert", "wavlm")


class _Enough(Exception):
    """Ends a pass at the deepest layer that is wanted."""


class SpeechArchitecture(Architecture):
    """Weights are loaded and initialised as a text model's are. There is no tokenizer."""

    def __init__(self, files: Checkpoint) -> None:
        self._files, self._trust = files, {"trust_remote_code": False}
        with self._loading("configuration"):
            self.config = self._configuration()
        if self.config.model_type not in FAMILIES:
            raise InputError(
                f"{files.source} is a {self.config.model_type}, but `speech` takes Whisper, "
                "wav2vec 2.0, HuBERT and WavLM. For a text model, write `use: hf`."
            )
        self.is_whisper = self.config.model_type == "whisper"
        # Without masking there is no mask token, which many checkpoints lack. An adapter would
        # come after the last block, and thin its frames.
        self.config.update({"mask_time_prob": 0.0, "mask_feature_prob": 0.0, "add_adapter": False})
        with self._loading("feature extractor"):
            self._extractor = transformers.AutoFeatureExtractor.from_pretrained(
                files.folder, **self._trust
            )
        with self._loading("architecture"), torch.device("meta"):
            self.skeleton = self._from_config()
        self.depth = len(self.blocks(self.skeleton))
        self.rate: int = self._extractor.sampling_rate
        # In samples: from one frame to the next, and how much longer than that a frame is.
        if self.is_whisper:
            self._hop, self._overlap = 2 * self._extractor.hop_length, 0
        else:
            strides = np.cumprod([1, *self.config.conv_stride])
            self._hop = int(strides[-1])
            self._overlap = int(1 + (np.array(self.config.conv_kernel) - 1) @ strides[:-1])
            self._overlap -= self._hop

    def blocks(self, module: Any) -> list[torch.nn.Module]:
        return list(module.layers if self.is_whisper else module.encoder.layers)

    @property
    def longest(self) -> float | None:
        """The seconds of sound that Whisper has positions for."""
        return self.config.max_source_positions * self._hop / self.rate if self.is_whisper else None

    def frames(self, seconds: float) -> int:
        return max(round(seconds * self.rate / self._hop), 1)

    def samples(self, seconds: float) -> int:
        """The length of a window whose last frame ends with it."""
        return self.frames(seconds) * self._hop + self._overlap

    def fit_window(self, module: Any, seconds: float) -> None:
        """Whisper insists on as many frames as it has positions, so it keeps only the first."""
        if self.is_whisper:
            table = module.embed_positions.weight[: self.frames(seconds)]
            module.embed_positions = torch.nn.Embedding.from_pretrained(table)
            module.config = copy.copy(module.config)
            module.config.max_source_positions = len(table)

    def states(
        self, module: Any, windows: list[np.ndarray], layers: Collection[int]
    ) -> dict[int, torch.Tensor]:
        """Windows by frames by units. The feature extractor scales each window by itself alone."""
        inputs = self._extractor(
            windows, sampling_rate=self.rate, max_length=len(windows[0]), return_tensors="pt"
        )
        found = {}

        def keep(layer: int, _: Any, arguments: tuple[torch.Tensor, ...]) -> None:
            found[layer] = arguments[0]
            if layer == max(layers):
                raise _Enough

        with ExitStack() as hooks, suppress(_Enough), torch.inference_mode(), faster_products():
            for layer, block in enumerate(self.blocks(module)):
                if layer in layers:
                    hooks.enter_context(block.register_forward_pre_hook(partial(keep, layer)))
            sound = inputs[module.main_input_name].to(next(module.parameters()))
            found[self.depth] = module(sound, return_dict=True).last_hidden_state
        return {layer: found[layer] for layer in layers}
