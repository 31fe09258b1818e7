"""What a Hugging Face checkpoint is (configuration, tokenizer, blocks), and how it is built."""

import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers

from harness.api import (
    Init,
    InputError,
    Network,
    Pass,
    Reading,
    Stimuli,
    Tokenizer,
    compile_passes,
    digest,
    listing,
    suggest,
)

from .batches import padded
from .checkpoint import Checkpoint
from .hub_kernels import hub_kernels
from .influence import Influence, trial_sequences
from .layers import Trace, find_layers, trace
from .placement import Spread, input_table
from .positions import position_tables, untrained_positions
from .stand_in import stand_in
from .unknown import unknown_words
from .words import WordMarks

DEFAULT_LIMIT = 2048  # For models that state no limit, having no position embeddings.


class _Head(NamedTuple):
    """How transformers puts a head that predicts tokens on a network."""

    auto: Any
    path: str
    """Of the network inside the whole. Empty where the network has the head already."""
    size: int


class Architecture:
    """Everything about a model that needs no weights."""

    kept_tokens = 2**18
    """The latest passes are kept up to this size, since checks, notes and the run all ask."""

    def __init__(self, files: Checkpoint, changes: Mapping[str, Any], causal: bool | None):
        self._files, self._causal = files, causal
        self._kept: dict[str, tuple[list[Pass], int]] = {}
        self._trust = {"trust_remote_code": files.trust_remote_code}
        with self._loading("configuration"):
            config = self._configuration()
            self.config = _changed(config, changes) if changes else config
        with self._loading("architecture"), torch.device("meta"):
            self.skeleton = self._from_config()
        if "input_ids" not in self.skeleton.main_input_name:
            raise InputError(f"{files.source} is not a text model.")
        with self._loading("token embeddings"):  # CLIP, for one, has no single network for text.
            self.skeleton.get_input_embeddings()
        self.depth: int = self.config.get_text_config().num_hidden_layers

    @contextmanager
    def _loading(self, part: str) -> Iterator[None]:
        """Words the errors of transformers."""
        try:
            with _quiet(), hub_kernels(allowed=self._files.use_kernels):
                yield
        except (InputError, MemoryError):
            raise
        except Exception as error:  # Transformers raises every kind for a bad checkpoint.
            cause = " ".join(str(error).split())[:400]
            raise InputError(f"Cannot load the {part} of {self._files.source}: {cause}") from error

    def _configuration(self) -> Any:
        return transformers.AutoConfig.from_pretrained(self._files.folder, **self._trust)

    def _from_config(self) -> Any:
        config = copy.deepcopy(self.config)
        return self._encoder(
            transformers.AutoModel.from_config(config, dtype=torch.float32, **self._trust)
        )

    def _encoder(self, module: Any) -> Any:
        # An encoder that was saved alone denies its decoder, which is built all the same.
        both = self.config.is_encoder_decoder or {"encoder", "decoder"} <= module._modules.keys()
        return module.get_encoder() if both else module

    def blocks(self, module: Any) -> list[torch.nn.Module]:
        """The list with one module per layer that is nearest the token embeddings, and so is not a
        vision tower's. Empty where layers share their weights, or lie in several such lists."""
        table = module.get_input_embeddings()
        for part in reversed([part for part in module.modules() if table in part.modules()]):
            lists = {
                path: child
                for path, child in part.named_modules()
                if isinstance(child, torch.nn.ModuleList) and len(child) == self.depth
            }
            if lists:
                largest = max(lists.values(), key=_size)
                outer = [child for path, child in lists.items() if path.count(".") == 0]
                return list(largest) if _size(largest) >= 0.9 * sum(map(_size, outer)) else []
        return []

    def network(self, module: torch.nn.Module, seed: int) -> Network:
        return Network(module, self.blocks(module), seed)

    @cached_property
    def _trace(self) -> Trace | None:
        """A pass with shapes but no values. None where the architecture's code needs values."""

        def run(sequences: list[list[int]]) -> None:
            from torch._subclasses import FakeTensorMode  # Private, so it may go.

            with FakeTensorMode(allow_non_fake_inputs=True):
                self.skeleton(input_ids=torch.tensor(sequences, device="meta"))

        limit = self.tokenizer.limit
        try:
            with _quiet():
                return trace(self.skeleton.eval(), limit, run)
        except Exception:  # The loaded network is traced in any case.
            return None

    def select_layers(self, patterns: Sequence[str]) -> list[str]:
        """Layer numbers and module paths, in the order in which a pass reaches them."""
        found = {name for p in patterns for name in find_layers(p, self.skeleton, self.depth)}
        if all(name.isdecimal() for name in found):
            return sorted(found, key=int)
        paths = {module: path for path, module in self.skeleton.named_modules()}
        order = list(paths.values())
        if self._trace is not None:
            for path in (path for path in order if path in found):
                self._trace.width(path)
            order = list(self._trace.widths)
        blocks = [paths[block] for block in self.blocks(self.skeleton)]
        for number, block in enumerate(blocks):
            own = [i for i, path in enumerate(order) if f"{path}.".startswith(f"{block}.")]
            order.insert(own[-1] + 1, str(number + 1))
            if number == 0:
                order.insert(own[0], "0")
        return [n for n in dict.fromkeys([*order, *map(str, range(self.depth + 1))]) if n in found]

    def width(self, layer: str) -> int | None:
        if layer == str(self.depth) and "last_hidden_state" in (self._trial or ()):
            return self._trial[0].shape[2]  # OPT-350m, for one, ends with a projection.
        if layer.isdecimal():
            return getattr(self.config.get_text_config(), "hidden_size", None)
        return None if self._trace is None else self._trace.width(layer)

    @cached_property
    def parameters(self) -> int:
        """As model cards count them: with a causal model's output head, unless that is tied."""
        return self._head.size if self.tokenizer.causal and self._head else _size(self.skeleton)

    @property
    def parameters_without_embeddings(self) -> int:
        """Without the token and position tables, or any output head."""
        tables = {m.weight for m in self.skeleton.modules() if isinstance(m, torch.nn.Embedding)}
        return sum(tensor.numel() for tensor in set(self.skeleton.parameters()) - tables)

    @cached_property
    def _auto_tokenizer(self) -> Any:
        with self._loading("tokenizer"):
            return transformers.AutoTokenizer.from_pretrained(self._files.folder, **self._trust)

    @property
    def _rows(self) -> int:
        return len(self.skeleton.get_input_embeddings().weight)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        source, tokenizer = self._files.source, self._auto_tokenizer
        if not tokenizer.is_fast:
            raise InputError(
                f"The tokenizer of {source} gives no offsets: it needs tokenizer.json."
            )
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise InputError(f"{source} has no tokenizer. Save one there with `save_pretrained`.")
        rows = self._rows
        if tokenizer.vocab_size > rows:
            raise InputError(
                f"The tokenizer of {source} has {tokenizer.vocab_size:,} tokens, "
                f"but the model has {rows:,} embeddings. Use the model's own tokenizer."
            )

        def require_embeddings(ids: Sequence[int]) -> None:
            if (last := max(ids, default=0)) >= rows:
                raise InputError(
                    f"The token {tokenizer.convert_ids_to_tokens(last)!r} was added to the "
                    f"tokenizer of {source}, but the model has no embedding for it. Use the "
                    "tokenizer that the model was trained with."
                )

        def encode(texts: list[str]) -> list[tuple[list[int], list[tuple[int, int]]]]:
            # A stimulus that happens to spell "[SEP]" is still text.
            batch = tokenizer(
                texts,
                add_special_tokens=False,
                split_special_tokens=True,
                return_offsets_mapping=True,
                verbose=False,
            )
            for ids in batch["input_ids"]:
                require_embeddings(ids)
            return list(zip(batch["input_ids"], batch["offset_mapping"], strict=True))

        marked = tokenizer("a", return_special_tokens_mask=True)
        ids = marked["input_ids"]
        text = [i for i, special in enumerate(marked["special_tokens_mask"]) if not special]
        require_embeddings(ids[: text[0]] + ids[text[-1] + 1 :])
        configured = getattr(self.config.get_text_config(), "bos_token_id", None)
        openers = tokenizer.bos_token_id, configured, tokenizer.eos_token_id
        return Tokenizer(
            encode,
            limit=self._limit,
            causal=self._is_causal() if self._causal is None else self._causal,
            start=tuple(ids[: text[0]]),
            end=tuple(ids[text[-1] + 1 :]),
            opening=tuple(i for i in openers if isinstance(i, int) and 0 <= i < rows)[:1],
        )

    def passes(self, stimuli: Stimuli, reading: Reading, *, owners: bool) -> list[Pass]:
        if (key := digest(stimuli.text_digest, reading, owners)) in self._kept:
            return self._kept[key][0]
        passes = compile_passes(stimuli, reading, self.tokenizer, owners=owners)
        self._kept[key] = passes, sum(len(each.tokens) for each in passes)
        while sum(size for _, size in self._kept.values()) > self.kept_tokens:
            del self._kept[next(iter(self._kept))]
        return passes

    @cached_property
    def word_marks(self) -> WordMarks | None:
        return WordMarks.of(self._auto_tokenizer, self.config.get_text_config())

    def unknown(self, stimuli: Stimuli) -> list[str]:
        """A note on the text that the tokenizer has no tokens for, if there is any."""
        return unknown_words(stimuli.texts, self.tokenizer, self._auto_tokenizer)

    def other_vocabulary(self) -> list[str]:
        """A note on a tokenizer with far fewer tokens than there are embeddings. Tables are often
        padded by a few percent, and some models were trained with a table much too large."""
        if (size := len(self._auto_tokenizer)) >= 0.9 * self._rows:
            return []
        return [
            f"The tokenizer has {size:,} tokens, but the model has {self._rows:,} embeddings. "
            "Unless it is the one that the model was trained with, the scores mean nothing."
        ]

    @cached_property
    def _limit(self) -> int:
        claimed = self._auto_tokenizer.model_max_length
        positions = getattr(self.config.get_text_config(), "max_position_embeddings", None) or -1
        table = getattr(getattr(self.skeleton, "embeddings", None), "position_embeddings", None)
        if (padding := getattr(table, "padding_idx", None)) is not None:
            positions -= padding + 1  # RoBERTa counts positions from after its padding index.
        return int(min((n for n in (positions, claimed) if 0 < n < 1e9), default=DEFAULT_LIMIT))

    @cached_property
    def _trial(self) -> Any:
        """A stand-in's output for `trial_sequences`. None where its code needs real weights."""
        inputs = padded(trial_sequences(self._limit), False, "cpu")
        with suppress(InputError), self._loading("stand-in"), torch.no_grad():
            return stand_in(self.skeleton, self.blocks)(**inputs, return_dict=True)
        return None

    def _is_causal(self) -> bool:
        """As the stand-in shows or, failing that, a guess. `confirm` tests the loaded network."""
        shown = None if self._trial is None else Influence.on(self._trial[0]).causal
        masked = type(self.config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
        return self.has_head and not masked if shown is None else shown

    def confirm(self, last_layer: torch.Tensor) -> None:
        """Refuse a loaded network whose states for `trial_sequences` belie its causality."""
        Influence.on(last_layer).confirm(self.tokenizer.causal, stated=self._causal is not None)

    @cached_property
    def _head(self) -> _Head | None:
        autos = transformers.AutoModelForCausalLM, transformers.AutoModelForImageTextToText
        return self._head_among(*autos)

    @cached_property
    def _masked_head(self) -> _Head | None:
        return self._head_among(transformers.AutoModelForMaskedLM)

    @cached_property
    def mask_token(self) -> int | None:
        """The token that hides another, if the checkpoint comes with a head that predicts it."""
        if self.tokenizer.causal or self.config.is_encoder_decoder:
            return None
        saved_as = (self.config.architectures or ["ForMaskedLM"])[0]
        # ELECTRA's pretraining head tells real tokens from false ones, and predicts none.
        kept = re.fullmatch(
            r"(?!ElectraForPre).*(ForMaskedLM|ForPreTraining|WithLMHeadModel)", saved_as
        )
        return self._auto_tokenizer.mask_token_id if kept and self._masked_head else None

    def _head_among(self, *autos: Any) -> _Head | None:
        for auto in autos:
            with suppress(InputError), torch.device("meta"):
                whole = self._head_from_config(auto, self.config, "float32")
                for path, part in whole.named_modules():
                    if type(part) is type(self.skeleton) and whole.get_output_embeddings():
                        return _Head(auto, path, _size(whole))
        return None

    @property
    def has_head(self) -> bool:
        """Whether the architecture comes with a head that predicts the next token."""
        return self._head is not None

    @cached_property
    def untrained_positions(self) -> int:
        """How many of the last positions the checkpoint's training never reached."""
        with self._loading("weights"):
            return untrained_positions(self._files.weights(), self.position_tables)

    @property
    def position_tables(self) -> tuple[str, ...]:
        """Only causal training can miss a position, since its last token predicts nothing."""
        return position_tables(self.skeleton, self._limit) if self.tokenizer.causal else ()

    def has_pooler(self) -> bool:
        """Whether the checkpoint has weights for BERT's layer on top of the first token."""
        if getattr(self.skeleton, "pooler", None) is None:
            return False
        # Weights that the checkpoint lacks are drawn afresh for each seed.
        first, second = (
            self.build(None, seed, "float32").get_submodule("pooler") for seed in (0, 1)
        )
        return all(map(torch.equal, first.parameters(), second.parameters()))

    def build(
        self, init: Init | None, seed: int, dtype: str, spread: Spread | None = None
    ) -> torch.nn.Module:
        """The network without an output head, with dropout off. It leaves torch's seed alone."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            if spread and init is None and not self.config.is_encoder_decoder:
                load = partial(self._pretrained, transformers.AutoModel, dtype)
                return spread.load(self.skeleton, load).eval().requires_grad_(False)
            if init is None or init.starts_trained():
                loaded = self._pretrained(transformers.AutoModel, "float32" if init else dtype)
                module = self._encoder(loaded)
            else:
                module = self._from_config()
            module.eval().requires_grad_(False)
            if init is not None:
                init.apply(self.network(module, seed))
                for tensor in module.parameters():  # Not buffers: rotary angles need float32.
                    tensor.data = tensor.data.to(getattr(torch, dtype))
        if spread is None:
            return module
        with self._loading("weights"):
            return spread.dispatch(module)

    def save(self, tensors: Mapping[str, torch.Tensor], folder: Path) -> None:
        """Write the checkpoint anew, with these tensors in the network that `build` gives."""
        with torch.random.fork_rng(devices=[]):
            whole = self._pretrained(transformers.AutoModel, "float32")
        for name, tensor in self._encoder(whole).named_parameters():
            tensor.data = tensors.get(name, tensor.data)
        if hasattr(whole, "pooler") and not self.has_pooler():
            whole.pooler = None  # Or random weights would pass for trained ones.
        with _quiet():
            whole.save_pretrained(folder)
            self._auto_tokenizer.save_pretrained(folder)

    def with_head(self, body: Any, trained: bool, seed: int, dtype: str) -> Any:
        """The language model around a network from `build`.

        A tied head follows that network's embeddings. Any other is trained or the seeded default.
        """
        if (found := self._head if self.tokenizer.causal else self._masked_head) is None:
            raise InputError(f"Cannot find the output head of {self._files.source}.")
        if not found.path:
            return body
        auto, config = found.auto, copy.deepcopy(self.config)
        # The blocks that come with the head are thrown away, so there are few.
        with suppress(AttributeError, NotImplementedError):
            config.get_text_config().num_hidden_layers = min(self.depth, 2)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(digest(seed, "head")[:15], 16))
            if trained:
                model = self._pretrained(auto, dtype, config)
            else:
                model = self._head_from_config(auto, config, dtype)
        head = model.get_output_embeddings()
        if head.weight is model.get_input_embeddings().weight:
            head.weight = input_table(body)
        model.set_submodule(found.path, body)
        return model.eval().requires_grad_(False)

    def _head_from_config(self, auto: Any, config: Any, dtype: str) -> Any:
        with self._loading("output head"):
            return auto.from_config(
                copy.deepcopy(config), dtype=getattr(torch, dtype), **self._trust
            )

    def _pretrained(self, auto: Any, dtype: str, config: Any = None, **placing: Any) -> Any:
        safetensors = self._files.weights()[0].suffix == ".safetensors"
        with self._loading("weights"):
            module, report = auto.from_pretrained(
                self._files.folder,
                config=copy.deepcopy(config or self.config),
                dtype=getattr(torch, dtype),
                use_safetensors=safetensors,
                output_loading_info=True,
                use_kernels=self._files.use_kernels,
                **placing,
                **self._trust,
            )
        unused = ("pooler.", "decoder.") if self.config.is_encoder_decoder else ("pooler.",)
        if missing := sorted(
            name for name in report["missing_keys"] if not name.startswith(unused)
        ):
            raise InputError(
                f"{self._files.source} lacks {len(missing)} tensors, which would be random: "
                f"{listing(missing, 4)}. Save the checkpoint again, whole."
            )
        return module


def _size(module: torch.nn.Module) -> int:
    return sum(tensor.numel() for tensor in module.parameters())


@contextmanager
def _quiet() -> Iterator[None]:
    """Quiets transformers, whose reports of unused heads would alarm."""
    logging = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _changed(config: Any, changes: Mapping[str, Any]) -> Any:
    """The configuration rebuilt with the changes, so that what derives from them follows."""
    known, aliases = config.to_dict(), config.attribute_map
    stated, _ = type(config).get_config_dict(config.name_or_path)
    for key, value in changes.items():
        if aliases.get(key, key) not in known:
            raise InputError(
                f"config: {config.model_type} has no setting {key!r}. {suggest(key, known)}"
            )
        stated[aliases.get(key, key)] = value
    return type(config).from_dict(stated)
