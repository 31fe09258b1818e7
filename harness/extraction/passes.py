"""Compiles a reading into token sequences, and the positions in them that belong to each item.

This is the one place where tokens are matched to character spans.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import accumulate, groupby, pairwise

import numpy as np

from harness.base.errors import InputError
from harness.data.reading import Extent, Reading, Tokens, Words
from harness.data.stimuli import Document, Stimuli
from harness.extraction.framing import Encoding, Frame, Framer, Span
from harness.extraction.sentences import sentence_starts

_MARK = 2**32  # Above any token id. A marked token has its item, from 1, times this added to it.
_Reads = list[tuple[int, int, float, int]]  # Item, position, weight and rank.


@dataclass(frozen=True)
class Tokenizer:
    """What compiling needs to know of a model."""

    encode: Callable[[list[str]], list[Encoding]]
    """Token ids and character offsets of each text, without special tokens or truncation."""
    limit: int
    causal: bool
    start: tuple[int, ...] = ()
    end: tuple[int, ...] = ()
    opening: tuple[int, ...] = ()
    """The token that came before each text in training, for `start_token` if `start` is empty."""


@dataclass(frozen=True)
class Pass:
    """One forward pass: add `weights[i]` times the state at `positions[i]` to row `items[i]`."""

    tokens: tuple[int, ...]
    items: np.ndarray
    positions: np.ndarray
    weights: np.ndarray
    ranks: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    """How many of its item's tokens come before each of these, in this pass or in others."""
    owners: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    """If they were asked for: each token's item, or -1 for a token of none."""


@dataclass(frozen=True)
class _View:
    """Tokens that an item is read in: it owns `tokens[first:stop]`."""

    tokens: list[int]
    first: int
    stop: int
    frame: Frame


class _Layout:
    """What a reading comes to for one model: a pass is `start`, a window of text, and `end`.

    Those two hold the special tokens and, inside them, the frame: the prefix and the suffix.
    """

    def __init__(self, reading: Reading, tokenizer: Tokenizer, frame: Frame) -> None:
        self.causal, self._reading = tokenizer.causal, reading
        start = tokenizer.start or (
            tokenizer.opening if reading.start_token and self.causal else ()
        )
        start = () if reading.special_tokens == "none" else start
        end = tokenizer.end if reading.special_tokens in ("context", "read") else ()
        self.start, self.end = (*start, *frame.before), (*frame.after, *end)
        read = reading.special_tokens == "read"
        self.ends_read = len(end) if read and reading.pooling != "first" else 0
        self.reads_start = read and reading.pooling == "first" and bool(start) and not self.causal
        self.context = (None if self.causal else reading.bidirectional_context) or reading.context
        self.room, self.stride = _room(reading, tokenizer, len(self.start) + len(self.end))

    def window(self, token: int, view: _View) -> Span:
        """The range of `view.tokens` in which this token is read."""
        if self.context == "document":
            if not self.causal and self._reading.lookahead:
                return _centred_window(token, len(view.tokens), self.room, self.stride)
            if self.causal and self._reading.overflow == "stride" and not self.ends_read:
                return _sliding_window(token, view.stop, self.room, self.stride)
        return _trailing_window(token, view.stop, self.room, self.stride)


def compile_passes(
    stimuli: Stimuli, reading: Reading, tokenizer: Tokenizer, *, owners: bool = False
) -> list[Pass]:
    """The fewest passes that give every item its reading, shortest first.

    An item's row is a weighted sum of its tokens' states. Each token is given a window of text that
    fits the model, and tokens with the same window share a pass. A causal model cannot see ahead,
    so there a pass also serves every window that it begins with.

    Take the items "a b", "c" and "d e", a token for each letter, mean pooling, a window of 4 and a
    stride of 2. A causal model needs two passes:

        tokens    a    b    c    d         c    d    e
        items     0    0    1    2                   2
        weights   1/2  1/2  1    1/2                 1/2

    With `owners`, passes say whose each token is, and so equal text of other items shares none.
    """
    layout_in = cache(lambda frame: _Layout(reading, tokenizer, frame))
    bare = layout_in(Frame())
    if reading.pooling == "mean-all" and reading.lookahead and not tokenizer.causal:
        raise InputError(
            "With `lookahead`, `pooling: mean-all` would give a passage's items the same row. "
            "Set `lookahead: false`."
        )
    sees_suffix = not tokenizer.causal or bare.ends_read or reading.pooling == "mean-all"
    suffix = reading.suffix if sees_suffix else ""
    framer = Framer(tokenizer.encode, reading.prefix, suffix, reading.leading_space)
    firsts = accumulate((len(document.items) for document in stimuli.documents), initial=0)
    views = (
        view
        for document, first in zip(stimuli.documents, firsts, strict=False)
        for view in _views(document, reading, bare.context, framer, first if owners else None)
    )
    # A window is known by its text and its range, so that its tokens are copied only once.
    texts: dict[int, _View] = {}
    windows: dict[tuple[int, int, int | None], _Reads] = defaultdict(list)
    for item, view in enumerate(views):
        layout = layout_in(view.frame)
        if reading.overflow == "refuse" and view.first and view.stop > layout.room:
            raise InputError(
                f"Item {stimuli.ids[item]!r} and its context take {view.stop:,} tokens, but the "
                f"window has room for {layout.room:,}. Ask for less context, or set "
                "`overflow: newest`."
            )
        if reading.pooling == "mean-all" and view.stop - view.first > layout.room:
            raise InputError(
                f"Item {stimuli.ids[item]!r} has {view.stop - view.first:,} tokens, but `pooling: "
                f"mean-all` needs it in one pass. Cut it with `item_tokens: {layout.room}`."
            )
        texts[id(view.tokens)] = view
        count = view.stop - view.first + layout.ends_read
        for low, high, positions in _places(view, layout, reading.pooling):
            weight = 1 / {"mean": count, "mean-all": len(positions)}.get(reading.pooling, 1)
            first = len(layout.start) + view.first - low
            own = [(item, at, weight, at - first) for at in positions]
            windows[id(view.tokens), low, high] += own

    reads: dict[tuple[int, ...], _Reads] = defaultdict(list)
    for (text, low, high), own in windows.items():
        tokens, layout = texts[text].tokens, layout_in(texts[text].frame)
        if high is None:
            length = max(position for _, position, *_ in own) + 1 - len(layout.start)
            reads[(*layout.start, *tokens[low : low + length])] += own
        else:
            reads[(*layout.start, *tokens[low:high], *layout.end)] += own
    passes = _merged(reads, tokenizer.causal)
    return [*map(_with_owners, passes)] if owners else passes


def _with_owners(marked: Pass) -> Pass:
    items, tokens = np.divmod(marked.tokens, _MARK)
    return replace(marked, tokens=tuple(tokens.tolist()), owners=items - 1)


def _mark(tokens: list[int], owned: Iterable[Span], first_item: int) -> None:
    for item, (first, stop) in enumerate(owned, first_item + 1):
        tokens[first:stop] = [token % _MARK + item * _MARK for token in tokens[first:stop]]


def _places(
    view: _View, layout: _Layout, pooling: str
) -> Iterator[tuple[int, int | None, list[int]]]:
    """Where an item is read: each window's `low` and `high`, and the positions in its pass.

    `high` is None where the pass can stop at the last position that any item reads.
    """
    if pooling == "mean-all":
        low = max(view.stop - layout.room, 0)
        yield low, view.stop, list(range(len(layout.start) + view.stop - low + len(layout.end)))
        return
    chosen = {"first": slice(1), "last": slice(-1, None)}.get(pooling, slice(None))
    owned = range(view.first, view.stop)[chosen]
    for (low, high), tokens in groupby(owned, lambda token: layout.window(token, view)):
        positions = [len(layout.start) + token - low for token in tokens]
        if reads_end := layout.ends_read and high == view.stop:
            length = len(layout.start) + high - low + len(layout.end)
            positions += range(length - layout.ends_read, length)
        whole = reads_end or not layout.causal
        yield low, high if whole else None, [0] if layout.reads_start else positions[chosen]


def _merged(reads: dict[tuple[int, ...], _Reads], causal: bool) -> list[Pass]:
    if causal:
        # In sorted order a prefix comes just before a sequence that extends it.
        for shorter, longer in pairwise(sorted(reads)):
            if longer[: len(shorter)] == shorter:
                reads[longer] += reads.pop(shorter)
    return [
        Pass(tokens, *(np.array(column) for column in zip(*reads[tokens], strict=True)))
        for tokens in sorted(reads, key=lambda tokens: (len(tokens), tokens))
    ]


def _room(reading: Reading, tokenizer: Tokenizer, specials: int) -> tuple[int, int]:
    """The room for text in one pass, and the stride."""
    full = reading.window or min(tokenizer.limit, reading.default_window or tokenizer.limit)
    if not specials < full <= tokenizer.limit:
        raise InputError(
            f"window is {full}, but this model needs {specials + 1} to {tokenizer.limit} tokens."
            + " That counts the `prefix` and `suffix`." * bool(reading.prefix or reading.suffix)
        )
    if reading.stride and reading.stride > full:
        raise InputError(f"stride {reading.stride} would skip text: the window is {full} tokens.")
    return full - specials, min(reading.stride or max(full // 2, 1), full - specials)


def _sliding_window(token: int, stop: int, window: int, stride: int) -> Span:
    """The first window on the stride's grid that holds the token, so the most context."""
    low = -(-max(token + 1 - window, 0) // stride) * stride
    return low, min(low + window, stop)


def _trailing_window(token: int, stop: int, window: int, stride: int) -> Span:
    """The window that ends with the item or, if the item overflows it, whole strides earlier."""
    high = stop if token >= stop - window else stop - (stop - 1 - token) // stride * stride
    return max(high - window, 0), high


def _centred_window(token: int, length: int, window: int, stride: int) -> Span:
    """The window on the stride's grid in which the token is nearest the middle."""
    nearest = max(token - (window - stride) // 2, 0) // stride * stride
    low = min(nearest, max(length - window, 0))
    return low, min(low + window, length)


def _views(
    document: Document, reading: Reading, context: Extent, framer: Framer, mark: int | None
) -> Iterator[_View]:
    """To have tokens marked with their items, give the position of the first item as `mark`."""
    if not document.items:
        return
    texts, spans = _joined(document, reading.join)
    if reading.join == "separate":
        views = _separate_views(document, context, framer)
    elif reading.join == "brainscore" or not (context == "document" or isinstance(context, Tokens)):
        lows = _context_starts(document, texts[-1], spans, context)
        views = _own_views(texts, spans, lows, reading.join, framer, mark)
    else:
        [(ids, offsets, frame)] = framer.encode(texts[:1])
        views = [_View(ids, *owned, frame) for owned in _align(texts[0], offsets, spans)]
    for item_at, view in enumerate(views, mark) if mark is not None else ():
        _mark(view.tokens, [(view.first, view.stop)], item_at)
    for item, part, view in zip(document.items, document.parts, views, strict=True):
        if view.first >= view.stop:
            raise InputError(
                f"The tokenizer gives no token for item {item.id!r} ({part!r}). "
                "Remove the item, or join it to its neighbour."
            )
        if reading.item_tokens:
            view = replace(view, stop=min(view.stop, view.first + reading.item_tokens))
        if isinstance(context, Tokens):
            low = max(view.first - context.tokens, 0)
            view = _View(
                view.tokens[low : view.stop], view.first - low, view.stop - low, view.frame
            )
        yield view


def text_as_read(document: Document, reading: Reading) -> str:
    """A document's text as this reading joins it, for a user to check."""
    text = _joined(document, reading.join)[0][-1]
    return " ".join(filter(None, (reading.prefix.rstrip(), text))) + reading.suffix


def _joined(document: Document, join: str) -> tuple[list[str], list[Span]]:
    """For each item, the text that it stands in and its span there."""
    if join == "brainscore":
        texts, spans, text, start = [], [], "", 0
        for part in document.parts:
            if part.strip():  # A blank part is read as the one before it.
                start = len(text.rstrip())
                text = re.sub(r"\s+(?=[.,!?;:])", "", f"{text} {part}" if text else part)
            texts.append(text)
            spans.append((start, len(text)))
        return texts, spans
    if join != "as-written":
        document = Document.from_parts("", [("", part.strip()) for part in document.parts])
    return [document.text] * len(document.items), [(i.start, i.end) for i in document.items]


def _context_starts(document: Document, text: str, spans: list[Span], context: Extent) -> list[int]:
    """Where each item's context begins in the text."""
    if context == "sentence":
        return sentence_starts(document, text, spans)
    starts = [end - len(text[start:end].lstrip()) for start, end in spans]
    if isinstance(context, Words):
        words = [word.start() for word in re.finditer(r"\S+", text)]
        words = sorted({*words, *starts}) if document.unspaced else words
        # An item may begin inside a word, as "n't" does. The rest of that word counts as one.
        counts = (max(bisect_left(words, start) - context.words, 0) for start in starts)
        pairs = zip(counts, starts, strict=True)
        return [min(words[i], start) if i < len(words) else start for i, start in pairs]
    return starts if context == "item" else [0] * len(spans)


def _own_views(
    texts: list[str],
    spans: list[Span],
    lows: list[int],
    join: str,
    framer: Framer,
    mark: int | None,
) -> list[_View]:
    """Tokenise each item afresh, with just its context."""
    pieces, starts = [], []
    for text, (start, end), low in zip(texts, spans, lows, strict=True):
        pieces.append(text[low:end])
        starts.append(end - len(text[start:end].lstrip()) - low)
    views = []
    for item, (ids, offsets, frame) in enumerate(framer.encode(pieces)):
        piece, start, low = pieces[item], starts[item], lows[item]
        if mark is not None:
            earliest = bisect_left(spans, low + 1, hi=item, key=lambda span: span[1])
            before = [(begin - low, end - low) for begin, end in spans[earliest:item]]
            _mark(ids, _align(piece, offsets, before), mark + earliest)
        [(first, stop)] = _align(piece, offsets, [(start, len(piece))])
        # Brain-Score reads the last position, even where that is a lone space.
        views.append(_View(ids, first, len(ids) if join == "brainscore" else stop, frame))
    return views


def _separate_views(document: Document, context: Extent, framer: Framer) -> list[_View]:
    if isinstance(context, Words):
        raise InputError("`join: separate` counts context in tokens: use `context: {tokens: N}`.")
    texts, spans = _joined(document, "separate")
    lows = _context_starts(document, texts[-1], spans, context)
    encodings, frame = framer.encode_apart([part.strip() for part in document.parts])
    views = []
    tokens: list[int] = []
    for ids, (start, _), low in zip(encodings, spans, lows, strict=True):
        if low == start:
            tokens = []
        tokens += ids
        views.append(_View(tokens, len(tokens) - len(ids), len(tokens), frame))
    return views


def _align(text: str, offsets: Sequence[Span], spans: Sequence[Span]) -> Iterator[Span]:
    """Each span's range of tokens: those whose first visible character it holds.

    A span in which no token begins, as the second half of a word that is one token, shares the
    token that covers it. A token that is only white space goes with the token after it.
    """
    visible = [i for i, (start, end) in enumerate(offsets) if text[start:end].strip()]
    anchors = [end - len(text[start:end].lstrip()) for start, end in (offsets[i] for i in visible)]
    for start, end in spans:
        low, high = bisect_left(anchors, start), bisect_left(anchors, end)
        if low == high and low > 0 and offsets[visible[low - 1]][1] > start and start < end:
            low -= 1
        yield (visible[low - 1] + 1 if low else 0, visible[high - 1] + 1) if low < high else (0, 0)
