"""Any Hugging Face text model."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from pydantic import ByteSize, Field, PositiveInt, field_validator, model_validator

from harness.api import (
    Added,
    Citable,
    Context,
    Finding,
    Init,
    InputError,
    Model,
    Pass,
    Reading,
    Request,
    Selection,
    Stimuli,
    Units,
    digest,
    suite_path,
)

from .checkpoint import Checkpoint
from .facts import Facts, own_source
from .history import History, read_history
from .interventions import Change, Intervention
from .words import check_join, count_tokens

if TYPE_CHECKING:
    from .architecture import Architecture
    from .forward import Forward
    from .placement import Spread

SURPRISAL = "surprisal"
TOKEN_COUNT = "token_count"
PSEUDO_SURPRISAL = "pseudo_surprisal"
_SUMS = (SURPRISAL, PSEUDO_SURPRISAL, TOKEN_COUNT)  # Sums over all of an item's tokens.
DEFAULT_WINDOW = 8192  # At most, since the memory of a pass grows with its length.


class Pretrained(Citable, Model):
    """A model that starts from a Hugging Face checkpoint."""

    trusting = frozenset({"allow_pickle", "trust_remote_code", "use_kernels"})

    checkpoint: str | Path
    """A name on the hub, or a folder."""
    revision: str | None = None
    """A branch, tag or commit on the hub. The record has the commit that was used."""
    causal: bool | None = None
    """Whether a token sees only earlier ones. Default: as a trial of the architecture shows."""
    allow_pickle: bool = False
    """Load `pytorch_model.bin` where there are no safetensors. Only for sources that you trust."""
    trust_remote_code: bool = False
    """Run code that comes with the checkpoint. Only for sources that you trust."""
    use_kernels: Added[bool] = False
    """Let transformers download compiled kernels from the hub, and run them."""

    @field_validator("checkpoint")
    @classmethod
    def _folder(cls, value: str | Path) -> str | Path:
        text = str(value)
        is_path = text.startswith((".", "/", "~")) or text.count("/") > 1 or "\\" in text
        return suite_path(text) if is_path or suite_path(text).exists() else value

    @cached_property
    def _files(self) -> Checkpoint:
        allowed = self.allow_pickle, self.trust_remote_code, self.use_kernels
        return Checkpoint(self.checkpoint, self.revision, *allowed)

    @cached_property
    def _architecture(self) -> Architecture:
        from .architecture import Architecture

        return Architecture(self._files, self._changes(), self.causal)

    @property
    def _files_tell_all(self) -> bool:
        """A checkpoint's own code, or a kernel, may come from anywhere."""
        return not (self.trust_remote_code or self.use_kernels)

    @property
    def _facts(self) -> Facts:
        def basis() -> list[Any]:
            return [own_source(), self._files.text_files_digest, self._changes(), self.causal]

        def ask(question: tuple[Any, ...], find: Callable[[Architecture], Any]) -> Any:
            if not self._files_tell_all:
                return find(self._architecture)
            return self._remembered(lambda: [basis(), question], lambda: find(self._architecture))

        return Facts(ask)

    def _read_history(self) -> History:
        """What the checkpoint was tuned on. A damaged record of that is an `InputError`."""
        return read_history(self._files.folder)

    def notes(self, stimuli: Stimuli) -> Sequence[str]:
        tokens = [*self._facts.other_vocabulary(), *self._facts.unknown(stimuli)]
        return [*self._read_history().leakage(stimuli), *tokens]

    def _changes(self) -> Mapping[str, Any]:
        """To the configuration."""
        return {}

    def _described(self) -> dict[str, Any]:
        return {
            "commit": self._files.commit,
            "settings_sha256": self._files.settings_digest,
            **self._facts.described,
        }


class HuggingFace(Pretrained):
    """A causal or masked Hugging Face text model, trained or not; of T5 and its kin, the encoder.

    Layer 0 is the embedding output, and layer k the output of block k. `layers` also takes module
    paths, such as `h.*.mlp`. A causal model gives surprisal too: the sum over an item's tokens, in
    bits, which `layers` takes as `surprisal`. A masked model gives `pseudo_surprisal`, with each
    token hidden in turn. Every model gives those tokens' `token_count`.
    """

    version = 3
    in_memory = MappingProxyType({"module": f"{__package__}.live:LiveHuggingFace"})
    unkeyed = frozenset(
        {"checkpoint", "revision", "batch_tokens", "allow_pickle", "device_map", "max_memory"}
    ) | {"cite"}

    init: Init | None = None
    """Replaces the trained weights, or some of them: see `harness list inits`."""
    config: dict[str, Any] = Field(default_factory=dict)
    """Changes to the checkpoint's configuration, such as `{n_layer: 4}`, for an untrained model.
    `init` then defaults to `untrained`."""
    dtype: Literal["float32", "float64", "bfloat16", "float16"] = "float32"
    """The precision of the forward pass, whatever the checkpoint's."""
    batch_tokens: PositiveInt | None = None
    """The most tokens in one batch, halved whenever memory runs out. Default: 1,024 on the CPU, and
    16,384 on a GPU or with a `device_map`."""
    device_map: Literal["auto", "balanced", "sequential"] | dict[str, int | str] | None = None
    """Spreads the model over GPUs, `cpu` and `disk`, as transformers does, whatever `--device`."""
    max_memory: dict[int | str, ByteSize] | None = None
    """The most that a `device_map` may put on each device, such as `{0: 20GiB, cpu: 60GiB}`."""
    intervene: Added[tuple[Intervention, ...]] = Field((), max_length=100)
    """Changes to chosen units during the pass, each with `layers`, `units` and any `write`."""

    @property
    def _writes(self) -> bool:
        return any(each.write for each in self.intervene)

    @property
    def uses_annotations(self) -> bool:  # type: ignore[override]
        return self._writes

    @model_validator(mode="after")
    def _can_spread(self) -> Self:
        if self.max_memory and not isinstance(self.device_map, str):
            raise ValueError("`max_memory` needs `device_map: auto`, `balanced` or `sequential`.")
        if self.device_map and not find_spec("accelerate"):
            raise ValueError('`device_map` needs accelerate. In a clone, run: pip install ".[gpu]"')
        return self

    @property
    def _spread(self) -> Spread | None:
        if not self.device_map:
            return None
        from .placement import Spread

        return Spread.of(self.device_map, self.max_memory)

    @model_validator(mode="before")
    @classmethod
    def _untrained_with_config(cls, data: Any) -> Any:
        if isinstance(data, Mapping) and data.get("config") and data.get("init") is None:
            return {**data, "init": "untrained"}
        return data

    @property
    def _trained(self) -> bool:
        return self.init is None or self.init.starts_trained()

    def _changes(self) -> Mapping[str, Any]:
        return self.config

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

    def notes(self, stimuli: Stimuli) -> Sequence[str]:
        own = super().notes(stimuli) if self._trained else self._facts.unknown(stimuli)
        return [*own, *(each.note for each in self.intervene)]

    def reading_notes(self, request: Request) -> Sequence[str]:
        if PSEUDO_SURPRISAL in request.layers:
            return ["Scored by pseudo-log-likelihood, which is not a causal model's surprisal."]
        facts, items = self._facts, len(request.stimuli)
        # A token's surprisal comes from the state before it, and a word's end from its own.
        ends = SURPRISAL in request.layers and request.reading.word_boundary
        own_state = ends or set(request.layers) - set(_SUMS)
        if not (self._trained and own_state and facts.learns_positions):
            return ()
        reading = self._reading(replace(request, layers=()))
        stranded = partial(facts.stranded, request.stimuli, reading, owners=self._writes)
        many = max(3, 0.02 * items)  # By chance, an item or two end any window.
        # Without cause, `validate` downloads no weights.
        if not self._files.has_weights and stranded(facts.limit - 1) < many:
            return ()
        first = facts.limit - facts.untrained_positions(self._files.weights())
        if (count := stranded(first)) < many:
            return ()
        note = (
            f"{count:,} of {items:,} items are read at position {first}, which this model's "
            f"training never reached, so their states are unusual. Set `window: {first}`."
        )
        return [Finding("untrained position", note)]

    def reading_facts(self, request: Request) -> dict[str, Any]:
        reading, causal = self._reading(request), self._facts.described["causal"]
        window = reading.window or min(self._facts.limit, reading.default_window or DEFAULT_WINDOW)
        context = (None if causal else reading.bidirectional_context) or reading.context
        used = reading.changed({"window": window, "context": context, "default_window": None})
        return used.model_dump() | {"causal": causal}

    def is_random(self) -> bool:
        return self.init is not None or any(each.is_random for each in self.intervene)

    def layer_names(self) -> Sequence[str]:
        return [str(layer) for layer in range(self._facts.depth + 1)]

    def select_layers(self, wanted: Sequence[str]) -> Sequence[str]:
        layers = [name for name in wanted if name not in _SUMS]
        if SURPRISAL in wanted and SURPRISAL not in self.outputs():
            raise InputError("Only a causal language model gives `surprisal`. Remove that layer.")
        if PSEUDO_SURPRISAL in wanted and PSEUDO_SURPRISAL not in self.outputs():
            raise InputError("Only a masked language model gives `pseudo_surprisal`. Remove it.")
        return [*self._facts.select_layers(layers), *(k for k in _SUMS if k in wanted)]

    def layer_width(self, layer: str) -> int | None:
        return 1 if layer in _SUMS else self._facts.width(layer)

    def details(self) -> Sequence[str]:
        return () if self.init is None else self._facts.init_details(self.init)

    def outputs(self) -> Sequence[str]:
        if self._writes:  # A feature of a word would give that word away.
            return ["layers", TOKEN_COUNT]
        predicts, fills = self._facts.predicts, self._facts.fills
        return ["layers", *[SURPRISAL] * predicts, *[PSEUDO_SURPRISAL] * fills, TOKEN_COUNT]

    def _reading(self, request: Request) -> Reading:
        reading = request.reading
        reading = reading.changed({"default_window": reading.default_window or DEFAULT_WINDOW})
        if set(_SUMS) & set(request.layers):  # Every token counts, and no end token does.
            special = "context" if PSEUDO_SURPRISAL in request.layers else "start"
            special = "none" if reading.special_tokens == "none" else special
            whole = {"pooling": "sum", "item_tokens": None, "special_tokens": special}
            reading = reading.model_copy(update=whole)
        return reading

    def _passes(self, request: Request) -> list[Pass]:
        reading = self._reading(request)
        return self._architecture.passes(request.stimuli, reading, owners=self._writes)

    def check(self, request: Request) -> int:
        self._read_history()
        if self._spread:
            self._spread.check(self._architecture.skeleton)
        if self.init is not None:
            self._facts.check_init(self.init)
        for each in self.intervene:
            each.widths(self._facts)
            each.code(request.stimuli, 1, 0, "")
        if SURPRISAL in request.layers and request.reading.word_boundary:
            check_join(request.reading.join)
        hides, reading = PSEUDO_SURPRISAL in request.layers, self._reading(request)
        tokens = self._facts.tokens(request.stimuli, reading, owners=self._writes, hides=hides)
        return 0 if list(request.layers) == [TOKEN_COUNT] else tokens

    def activations(self, request: Request, context: Context) -> dict[str, np.ndarray]:
        from .hub_kernels import hub_kernels
        from .masked import PseudoSurprisal
        from .surprisal import Surprisal

        def load_head() -> Surprisal | PseudoSurprisal:
            body = forward.module
            model = self._architecture.with_head(body, self._trained, context.seed, self.dtype)
            if (mask := self._architecture.mask_token) is not None:
                return PseudoSurprisal(model, body, forward.device, mask)
            return Surprisal(model, body, forward.device, self._architecture)

        found: dict[str, np.ndarray] = {}
        if TOKEN_COUNT in request.layers:
            found[TOKEN_COUNT] = count_tokens(self._passes(request), request)[:, None].astype("f4")
            if len(request.layers) == 1:
                return found
        with hub_kernels(allowed=self.use_kernels):
            forward = self._forward(context)
            small = forward.device.type == "cpu" and not self.device_map
            size = self.batch_tokens or (1024 if small else 16_384)
            changes = list(self._changes_for(request, context, size))
            if layers := [name for name in request.layers if name not in _SUMS]:
                part = replace(request, layers=layers)
                found |= forward.read(self._passes(part), part, size, changes)
            for name in {SURPRISAL, PSEUDO_SURPRISAL}.intersection(request.layers):
                head = context.once(("head", id(self)), load_head)
                with forward.changed(changes):
                    found[name] = head.read(self._passes(request), request, size)
        return found

    def _forward(self, context: Context) -> Forward:
        from .forward import Forward

        def load() -> Forward:
            module = self._architecture.build(self.init, context.seed, self.dtype, self._spread)
            return Forward(module, self._architecture, None if self._placed else context.device)

        return context.once(("forward", id(self)), load)

    @property
    def _placed(self) -> bool:
        """Whether the network has its own place, whatever the run's device."""
        return self._spread is not None

    def _changes_for(self, request: Request, context: Context, size: int) -> Iterator[Change]:
        """A localiser chooses its units in the unchanged network."""
        for each in self.intervene:
            widths, responses = each.widths(self._facts), {}
            if isinstance(each.units, Selection) and (texts := each.units.stimuli()) is not None:
                reading = each.units.reading(request.reading).changed({"final_norm": False})
                own = Request(texts, reading, list(widths))
                read = partial(self._forward(context).read, self._passes(own), own, size)
                responses = context.once((id(each), reading), read)
            for layer, units in each.chosen(Units(widths, context.seed, responses)).items():
                yield Change(
                    layer, units, each.code(request.stimuli, len(units), context.seed, layer)
                )

    def identity(self, context: Context) -> str:
        from .hub_kernels import hub_kernels

        with hub_kernels(allowed=self.use_kernels):
            return self._forward(context).identity()

    def stored(self, folder: Path) -> Model:
        return self.model_copy(update={"revision": self._files.commit})

    def input_embeddings(self, texts: list[str]) -> Iterator[np.ndarray]:
        """Tokens by width for each text: the rows of the embedding table, without positions."""
        module: Any = self._architecture.build(self.init, 0, "float32")
        table = module.get_input_embeddings().weight.numpy()
        return (table[ids] for ids, _ in self._architecture.tokenizer.encode(texts))

    def provenance(self) -> dict[str, Any]:
        return self._described() | {
            "weights_sha256": self._files.weight_digests() if self._trained else None,
            "dtype": self.dtype,
            "family": digest(self._files.settings_digest, self.config),
            # A lesioned model is neither trained nor untrained.
            "trained": None if self.intervene or (self.init and self._trained) else self._trained,
        }
