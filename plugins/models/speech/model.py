"""The model `speech`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, Field, PositiveInt

from harness.api import Audio, Context, Init, InputError, Model, Request, Stimuli, digest

from ..hf.model import Pretrained
from .checkpoint import SpeechCheckpoint

if TYPE_CHECKING:
    from .architecture import SpeechArchitecture

LONGEST_DEFAULT_STEP = 0.5
DEFAULT_WINDOW = 4.0


class Speech(Model):
    """Whisper's encoder, wav2vec 2.0, HuBERT or WavLM, trained or not, on a recording's `audio`.

    Layer 0 is the input to the first block, and layer k the output of block k; the last is read
    after any final norm. These networks attend both ways, so each row has a pass of its own over
    the sound before it. For scans a row is the mean over the last `step` of that window, and under
    `rows: words` the mean over a word at the window's end. A row is dated at the end of its step,
    so it lags the sound by half a step on average.

    `layers` takes numbers, and no module paths. It cannot be tuned or stored as an encoder. Under
    `train_on`, its frames are averaged within words before they become scans.
    """

    uses_reading = False
    uses_audio = True
    unkeyed = frozenset({"checkpoint", "revision", "batch_seconds", "allow_pickle"})
    trusting = frozenset({"allow_pickle"})

    checkpoint: Annotated[str | Path, AfterValidator(Pretrained._folder)]
    """A name on the hub, or a folder with safetensors and the feature extractor's settings."""
    revision: str | None = None
    """A branch, tag or commit on the hub. The record has the commit that was used."""
    allow_pickle: bool = False
    """Load `pytorch_model.bin` where there are no safetensors. Only for sources that you trust."""
    init: Init | None = None
    """Replaces the trained weights, or some of them: see `harness list inits`."""
    window: float | None = Field(None, ge=0.1, le=120)
    """The seconds of sound that a pass hears. Default: 4, but for Whisper the 30 that it was
    trained on. With fewer, Whisper uses only its first positions, and is faster."""
    step: float | None = Field(None, ge=0.01, le=5)
    """Seconds from one pass to the next, where rows are scans. Default: the longest, up to 0.5,
    that divides `tr` evenly."""
    dtype: Literal["float32", "float64", "bfloat16", "float16"] = "float32"
    """The precision of the forward pass, whatever the checkpoint's."""
    batch_seconds: PositiveInt | None = None
    """The most sound in one batch. Default: 16 on the CPU, and 240 on a GPU."""

    @cached_property
    def _files(self) -> SpeechCheckpoint:
        return SpeechCheckpoint(self.checkpoint, self.revision, self.allow_pickle, False, False)

    @cached_property
    def _architecture(self) -> SpeechArchitecture:
        from .architecture import SpeechArchitecture

        return SpeechArchitecture(self._files)

    @property
    def _trained(self) -> bool:
        return self.init is None or self.init.starts_trained()

    @property
    def _window(self) -> float:
        return self.window or self._architecture.longest or DEFAULT_WINDOW

    def _step(self, audio: Audio) -> float:
        return self.step or audio.even_step(min(LONGEST_DEFAULT_STEP, self._window))

    def fingerprint(self) -> dict[str, Any]:
        # A seed gives the same weights only under the same libraries.
        libraries = [version(name).split("+")[0] for name in ("torch", "transformers")]
        return super().fingerprint() | {
            "files": self._files.settings_digest,
            "weights": self._files.weights_identity if self._trained else None,
            "libraries": None if self.init is None else libraries,
        }

    def fetch(self) -> None:
        super().fetch()
        self._files.fetch(weights=self._trained)

    def is_random(self) -> bool:
        return self.init is not None

    def layer_names(self) -> Sequence[str]:
        return [str(layer) for layer in range(self._architecture.depth + 1)]

    def layer_width(self, layer: str) -> int:
        return self._architecture.config.hidden_size

    def details(self) -> Sequence[str]:
        if self.init is None:
            return ()
        return self.init.details(self._architecture.network(self._architecture.skeleton, seed=0))

    def _spans(self, stimuli: Stimuli) -> list[np.ndarray]:
        """For each document, the start and end of the sound that each row is the mean over."""
        pairs = zip(stimuli.documents, stimuli.audio(self.use), strict=True)
        return [audio.steps(self._step(audio)) if audio.tr else own.spans for own, audio in pairs]

    def times(self, stimuli: Stimuli) -> Sequence[np.ndarray] | None:
        if not all(audio.tr for audio in stimuli.audio(self.use)):
            return None
        return [spans[:, 1] for spans in self._spans(stimuli)]

    def notes(self, stimuli: Stimuli) -> Sequence[str]:
        audio = stimuli.audio(self.use)[0]
        last = f"its last {self._step(audio):g} s" if audio.tr else "the word that ends it"
        return [
            f"The network heard windows of {self._window:g} s of sound. Each gave its mean over "
            f"{last}, and heard nothing later."
        ]

    def reading_facts(self, request: Request) -> dict[str, Any]:
        audio = request.stimuli.audio(self.use)[0]
        return {"seconds": self._window, "step": self._step(audio) if audio.tr else None}

    def check(self, request: Request) -> None:
        architecture = self._architecture
        if architecture.longest and self._window > architecture.longest:
            raise InputError(
                f"`window` is {self._window:g} s, but {self.checkpoint} takes at most "
                f"{architecture.longest:g} s."
            )
        for audio in request.stimuli.audio(self.use):
            if audio.tr and self._step(audio) > min(audio.tr, self._window):
                raise InputError(
                    f"`step` is {self._step(audio):g} s, but may be no longer than a scan "
                    f"({audio.tr:g} s) or the `window` ({self._window:g} s). Shorten or remove it."
                )
        if self.init is not None:
            self.init.check(architecture.network(architecture.skeleton, seed=0))

    def activations(self, request: Request, context: Context) -> dict[str, np.ndarray]:
        architecture, spans = self._architecture, self._spans(request.stimuli)

        def load() -> Any:
            module = architecture.build(self.init, context.seed, self.dtype)
            architecture.fit_window(module, self._window)
            return module.to(context.device)

        module = context.once(("speech", id(self)), load)
        counts = [architecture.frames(end - start) for start, end in np.vstack(spans)]
        found = {k: request.allocate(k, (len(counts), self.layer_width(k))) for k in request.layers}
        seconds = self.batch_seconds or (16 if context.device == "cpu" else 240)
        size = max(int(seconds / self._window), 1)
        windows = self._windows(request.stimuli.audio(self.use), spans)
        for first in range(0, len(counts), size):
            batch, own = list(islice(windows, size)), counts[first : first + size]
            for layer, states in architecture.states(module, batch, [*map(int, found)]).items():
                last = states[:, -max(own) :].cpu().double().numpy()
                means = [each[-count:].mean(axis=0) for each, count in zip(last, own, strict=True)]
                found[str(layer)][first : first + size] = means
            request.report((first + len(batch)) / len(counts))
        return found

    def _windows(self, sounds: list[Audio], spans: list[np.ndarray]) -> Iterator[np.ndarray]:
        """Each is cut out before it is resampled, since the resampler looks ahead."""
        import soxr

        rate, length = self._architecture.rate, self._architecture.samples(self._window)
        for audio, own in zip(sounds, spans, strict=True):
            samples, count = audio.samples(), -(-length * audio.rate // rate)
            for end in own[:, 1]:
                yield soxr.resample(audio.heard(samples, end, count), audio.rate, rate)[-length:]

    def provenance(self) -> dict[str, Any]:
        return {
            "commit": self._files.commit,
            "settings_sha256": self._files.settings_digest,
            "architecture": self._architecture.config.model_type,
            "parameters": sum(each.numel() for each in self._architecture.skeleton.parameters()),
            "weights_sha256": self._files.weight_digests() if self._trained else None,
            "dtype": self.dtype,
            "family": digest(self._files.settings_digest, self._window, self.step),
            # A lesioned model is neither trained nor untrained.
            "trained": None if self.init and self._trained else self._trained,
        }
