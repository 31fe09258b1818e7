"""What each model was shown, and what was read from it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from operator import itemgetter

from harness.report.pages.methods.facts import Facts, names
from harness.report.pages.methods.wording import capital, counted, joined, plural

_POOLING = {
    "mean": "the mean over its tokens",
    "last": "that of its last token",
    "sum": "the sum over its tokens",
    "first": "that of its first token",
    "mean-all": "the mean over every token of its pass, context and special tokens included",
}


def sentences(every: Sequence[Facts]) -> Iterator[str]:
    """Each statement once, with the models that it holds for unless it holds for all."""
    readers = [facts for facts in every if "causal" in facts.reading]
    for verb, some in _alike(readers, lambda facts: [_context(facts)]):
        yield f"{capital(_who(some, readers))} {verb}."
    for clause, some in _alike(readers, _details):
        yield f"{capital(clause)}." if some == readers else f"For {_who(some, readers)}, {clause}."
    for verb, some in _alike(every, lambda facts: [_asked(facts), _hearing(facts), _tuned(facts)]):
        yield f"The model{'s' * (len({each.name for each in some}) > 1)} {names(some)} {verb}."


def _alike(
    every: Sequence[Facts], say: Callable[[Facts], list[str]]
) -> list[tuple[str, list[Facts]]]:
    """Each text that is not empty, with those of whom it is said, in the order of `say`'s list."""
    found = defaultdict(list)
    for facts in every:
        for place, text in enumerate(say(facts)):
            found[place, text].append(facts)
    return [(text, found[at, text]) for at, text in sorted(found, key=itemgetter(0)) if text]


def _kind(facts: Facts) -> str:
    return "causal" if facts.reading["causal"] else "bidirectional"


def _who(some: Sequence[Facts], readers: Sequence[Facts]) -> str:
    kinds, several = {*map(_kind, some)}, len({facts.name for facts in some}) > 1
    kind = f"{kinds.pop()} " if len(kinds) == 1 else ""
    if several and len(some) == sum(f"{_kind(facts)} ".endswith(kind) for facts in readers):
        return f"the {kind or 'language '}models"
    return f"the {kind}model{'s' * several} {names(some)}"


def _whole(facts: Facts) -> bool:
    """Whether each item is a text of its own."""
    alone = facts.counts and facts.counts.documents == facts.counts.items
    return bool(alone) or (facts.metric == "predictions" and facts.reading["context"] == "document")


def _context(facts: Facts) -> str:
    reading, start = facts.reading, f"read each {facts.item}"
    context, blind = reading["context"], ", and saw nothing later" * (not reading.get("causal", 1))
    if context == "item" or _whole(facts):
        return f"{start} on its own"
    if isinstance(context, Mapping):
        [(unit, count)] = context.items()
        before = f"after at most the {counted(count, unit.removesuffix('s'))} before it"
        return f"{start} {before if count else 'on its own'}{blind * bool(count)}"
    if blind and reading["lookahead"] and context == "document":
        return f"{start} with the text on both sides of it"
    within = "its sentence" if context == "sentence" else f"its {facts.document}"
    if context == "document" and facts.counts and facts.counts.documents == 1:
        return f"{start} after the text before it{blind}"
    return f"{start} after the earlier text of {within}{blind}"


def _details(facts: Facts) -> list[str]:
    """Always as many clauses, in one order. One that does not apply is empty."""
    reading, item = facts.reading, facts.item
    special, states = reading["special_tokens"], bool(facts.layers)
    surprisal = facts.led or facts.output == "surprisal" or "surprisal" in facts.layers
    pooling = _POOLING[reading["pooling"]]
    if special == "read" and reading["pooling"] == "first" and not reading["causal"]:
        pooling = "that of the start token"
    elif special == "read" and reading["pooling"] != "first":
        pooling += ", with any end token counted among them"
    joins = {
        "separate": f"each {item} was tokenised on its own",
        "brainscore": f"{plural(item)} were joined and tokenised as Brain-Score does",
    }
    opened = reading["start_token"] and special != "none" and reading["causal"]
    unit = "part of a sentence" if facts.info.use == "syntaxgym" else item
    return [
        _window(facts),
        joins.get(reading["join"], ""),
        "no special tokens were added" * (special == "none"),
        "a start token preceded the text" * opened,
        f"the text followed the prefix “{reading['prefix']}”" * bool(reading["prefix"]),
        f"the suffix “{reading['suffix']}” followed the text" * bool(reading["suffix"]),
        "text that began in lower case was given a leading space"
        * (reading["leading_space"] and not reading["prefix"]),
        f"only the first {counted(reading['item_tokens'] or 0, 'token')} of each {item} were read"
        * bool(reading["item_tokens"] and states),
        f"the activation for each {item} was {pooling}" * states,
        _layers(facts),
        "the last layer was read before the final normalisation"
        * (states and not reading["final_norm"]),
        (
            f"the surprisal of each {unit} was the sum over its tokens, in bits, "
            + (
                "corrected for word boundaries (Pimentel and Meister 2024)"
                if reading["word_boundary"]
                else "with no correction for word boundaries"
            )
        )
        * surprisal,
        "surprisal was replaced by the negative pseudo-log-likelihood, with each token masked in "
        "turn (Salazar et al. 2020)" * (facts.output == "pseudo_surprisal"),
    ]


def _layers(facts: Facts) -> str:
    """Where the suite named them, since a reader would otherwise assume every layer."""
    layers = [layer for layer in facts.layers if layer.isdigit()]
    if not (facts.record.model.layers and layers):
        return ""
    return f"activations were taken from layer{'s' * (len(layers) > 1)} {joined(layers)}"


def _window(facts: Facts) -> str:
    reading = facts.reading
    # A context of a few words, or none, leaves the window nothing to decide.
    if not (window := reading["window"]) or reading["context"] != "document" or _whole(facts):
        return ""
    text = f"a window held at most {counted(window, 'token')}"
    strides = reading["overflow"] == "stride" if reading["causal"] else reading["lookahead"]
    if strides:
        stride = reading["stride"] or max(window // 2, 1)
        return f"{text}, and moved through longer texts in steps of {stride:,}"
    return text


def _asked(facts: Facts) -> str:
    """Nothing shows that another's plugin follows the reading."""
    if "causal" in facts.reading or "context" not in facts.reading:
        return ""
    pooled = f", with an activation that is {_POOLING[facts.reading['pooling']]}"
    return f"had the instruction to {_context(facts)}{pooled * bool(facts.layers)}"


def _tuned(facts: Facts) -> str:
    if facts.record.model.use != "tuned" or not facts.preparation:
        return ""
    seconds, when = facts.record.model.options["window"], "in tuning, " * (not facts.own_head)
    return f"saw, {when}for each {facts.row}, the words of the last {seconds:g} s"


def _hearing(facts: Facts) -> str:
    if "seconds" not in facts.reading:
        return ""
    seconds, step = facts.reading["seconds"], facts.reading["step"]
    part = f"its last {step:g} s" if step else "the word that ended it"
    return (
        f"heard windows of {seconds:g} s of the sound, and nothing later. The activation for a "
        f"window was the mean over {part}"
    )
