"""A reading: what a model sees of a document, and where its activations are read."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveInt

from harness.base.digests import Added
from harness.options.plugin import Options


class Words(Options):
    words: NonNegativeInt
    """The number of words before the item."""


class Tokens(Options):
    tokens: NonNegativeInt
    """The number of tokens before the item."""


Extent = Literal["document", "sentence", "item"] | Words | Tokens


class Reading(Options):
    """Set by the protocol. A benchmark's entry, and then a model's, may override any part."""

    context: Extent = "document"
    """The text before an item that the model sees: `document`, `sentence`, `item` (none),
    `{words: N}` or `{tokens: N}`."""
    overflow: Literal["stride", "newest", "refuse"] = "stride"
    """For a context that the window cannot hold. `stride`: a causal model reads a document in
    windows that many items share. `newest`: each item gets a full window of its own. `refuse`: an
    error. A model's own `context` sets it to `newest` for a document, else to `refuse`."""
    bidirectional_context: Extent | None = None
    """Replaces `context` for bidirectional models, which need a pass for every item. An entry that
    gives `context` alone resets it."""
    lookahead: bool = False
    """Whether a bidirectional model also sees the text after an item (`context: document`)."""
    join: Literal["as-written", "space", "brainscore", "separate"] = "space"
    """`space`: stripped items with one space between. `as-written`: the document's own text.
    `brainscore`: unstripped items with a space between, but none before punctuation, each prefix
    tokenised afresh. `separate`: each stripped item tokenised on its own."""
    window: PositiveInt | None = None
    """The most tokens in one pass, special ones included. Default: the model's limit, and for
    `hf` at most 8,192."""
    stride: PositiveInt | None = None
    """Tokens between the starts of windows. Default: half the window."""
    special_tokens: Literal["context", "start", "read", "none"] = "context"
    """`context`: the tokenizer's start and end tokens are added, but never read. `start`: start
    tokens alone. `read`: an end token counts as the item's last. `none`: none are added."""
    pooling: Literal["mean", "last", "sum", "first", "mean-all"] = "mean"
    """How an item's tokens become one row. With `special_tokens: read`, `first` is a bidirectional
    model's start token, such as [CLS]. `mean-all` is the mean over the item's whole pass, with its
    context and special tokens: under `context: item`, the mean of sentence-transformers."""
    item_tokens: PositiveInt | None = None
    """Read only so many of an item's first tokens. The rest are still context for later items.
    Default: all."""
    final_norm: bool = True
    """Whether the last layer is read after the network's final normalisation."""
    start_token: Added[bool] = False
    """Whether a causal model whose tokenizer adds no start token, as GPT-2's adds none, is given
    its start-of-text token before every pass, as context. `special_tokens: none` overrules it."""
    word_boundary: Added[bool] = False
    """Whether surprisal includes the chance that a word ends where it does, less the chance that it
    begins there. It matters only where the tokenizer marks a word's start with a space."""
    leading_space: Added[bool] = False
    """Whether text that begins in lower case, with no `prefix`, gets a space before it, so that
    its first word has the tokens that it has in running text. WordPiece and SentencePiece need no
    such space, and get none."""
    default_window: Added[PositiveInt | None] = None
    """The window where `window` is not set, or the model's limit if that is less."""
    prefix: Added[str] = ""
    """Text before the document in every pass, as context: a prompt, or the start of a carrier
    sentence. A space is put after it if it ends in a letter, a digit or one of `.,:;!?`."""
    suffix: Added[str] = ""
    """Text at the end of every pass, as context. A causal model cannot see it from the item. A
    bidirectional one sees it straight after the item or, with `lookahead`, after the window. A
    space is put before it if it begins with a letter or a digit."""

    def changed(self, changes: Mapping[str, Any]) -> "Reading":
        """A new `context` holds for every model, unless `bidirectional_context` is given too."""
        reset = {"bidirectional_context": None} if "context" in changes else {}
        return Reading.model_validate(dict(self) | reset | dict(changes))
