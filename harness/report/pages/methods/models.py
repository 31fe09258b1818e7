"""What a model is, and what its entry in the suite did to it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from harness.records.format import ModelInfo, Record
from harness.report.pages.methods.wording import (
    capital,
    counted,
    feature,
    joined,
    numbers,
    plugin,
    settings,
)

_HEAD_INPUTS = {
    "first": "the first token",
    "last": "the last token",
    "mean": "the mean over tokens",
    "pooler": "the pooler's output",
}
_POOLING = {
    "mean": "An item of several words got the mean of their vectors",
    "sum": "An item of several words got the sum of their vectors",
    "last": "An item of several words got the last of their vectors",
}


def sentences(record: Record, seeds: Sequence[int]) -> Iterator[str]:
    model = record.model
    if model.use in ("hf", "tuned", "speech"):
        yield from _network(record)
    else:
        yield f"{model.name} {_baseline(model)}."
    if model.use == "tuned":
        yield from _tuning(model.options, record.provenance)
    yield from map(_intervention, model.options.get("intervene", ()) if model.use == "hf" else ())
    if model.layers:
        yield f"We scored layer{'s' * (len(model.layers) > 1)} {joined(model.layers)}."
    for source in model.sources:
        yield f"The SHA-256 hash of {source.file} begins {source.sha256[:12]}."
    if len(seeds) > 1:
        yield f"Its scores are means over {len(seeds)} random seeds ({joined(seeds)})."


def _network(record: Record) -> Iterator[str]:
    options, known = record.model.options, record.provenance
    kind = "speech" if record.model.use == "speech" else "language"
    if "causal" in known:
        kind = "causal language" if known["causal"] else "bidirectional language"
    details = [f"{known['architecture']} architecture"] if "architecture" in known else []
    if size := known.get("parameters"):
        details.append(f"{size / 1e6:,.0f} million" if size >= 1e7 else f"{size:,}")
        details[-1] += " parameters"
    if commit := known.get("commit"):
        details.append(f"commit {commit[:10]}")
    source = f"from {'' if commit else 'the folder '}{options['checkpoint']}"
    source = "held in memory" if "module" in options else source
    yield (
        f"{record.model.name} is a {kind} model {source}"
        + f" ({', '.join(details)})" * bool(details)
        + f", run in {options.get('dtype') or options['precision']} with Transformers (Wolf et "
        "al. 2020)."
    )
    if changes := settings(options.get("config", {})):
        yield f"Its configuration was changed ({changes})."
    if record.model.use != "tuned":
        yield _weights(options["init"])
    if record.model.use != "tuned" or options.get("score_by") == "readout":
        first = "input to the first block" if record.model.use == "speech" else "embedding output"
        yield f"Layer 0 is the {first}, and layer k the output of block k."


def _weights(init: Mapping[str, Any] | None) -> str:
    if init is None:
        return "Its weights were the checkpoint's own."
    bases = {
        "untrained": "It was untrained: its weights were drawn by the architecture's own "
        "initialisation.",
        "untrained-2021": "It was untrained: its matrices and embeddings were drawn from "
        "N(0, 0.02²), with zero biases and norm gains of 1, as in Schrimpf et al. (2021).",
        "pretrained": "It began with its trained weights.",
    }
    if init["use"] != "gaussian":
        return bases.get(init["use"]) or f"Its weights were set by the init {plugin(init)}."
    own = init["options"]
    blocks = own["blocks"] if own["blocks"] is not None or own.get("tensors") else [0]
    text = f"the tensors {joined(own['tensors'])}" if own.get("tensors") else "all tensors"
    if blocks == "all":
        text += " of every block"
    elif blocks:
        text += f" of block{'s' * (len(blocks) > 1)} {numbers(blocks)} (counted from 0)"
    text += " and the embeddings" * own["embeddings"]
    text += f", except {joined(own.get('exclude', ()))}," * bool(own.get("exclude"))
    return (
        f"{bases[own['base']]} Then {text} were drawn again from N({own['mean']:g}, "
        f"{own['std']:g}²), following Ware (2024)."
    )


def _intervention(given: Mapping[str, Any]) -> str:
    units = given["units"]
    which = _selection(units) if isinstance(units, Mapping) else f"the units {joined(units)}"
    what = "were set to 0"
    if given["write"]:
        code = f"a code for {feature(given['write'])}"
        what = f"were overwritten with {code} (scale {given['scale']:g})"
    return f"During each pass, in layer {joined(given['layers'])}, {which} {what}."


def _tuning(options: Mapping[str, Any], known: Mapping[str, Any]) -> Iterator[str]:
    stages, readout = options["stages"], options.get("score_by") == "readout"
    yield (
        "Within each fold it was tuned without that fold's test data, through linear heads "
        "(Schwartz et al. 2019)."
    )
    reads = known.get("head_input") or [""] * len(stages)
    for number, (stage, read) in enumerate(zip(stages, reads, strict=True), 1):
        text = _stage(stage, _HEAD_INPUTS.get(read, ""))
        yield f"In stage {number}, {text}." if len(stages) > 1 else f"{capital(text)}."
    if extra := options["word_head"]["features"]:
        yield f"A head for single words also got {joined(map(feature, extra))}."
    if tags := options["word_head"]["tags"]:
        yield f"Such heads were trained only on words with the tags {joined(tags)}."
    if options.get("head_controls"):
        yield "The heads learnt only what a least-squares fit of the controls had left."
    yield (
        "The heads were then discarded, and the tuned layers were scored like any other model's."
        if readout
        else "The heads' own predictions were scored."
    )


def _stage(stage: Mapping[str, Any], read: str) -> str:
    subjects, data = stage["subjects"], [each["use"] for each in stage["data"]]
    taught = [f"the benchmark {each}" for each in data]
    apart = subjects == ["each"] or (subjects is None and not data)
    if subjects or not data:
        who = "all participants" if subjects == ["all"] else joined(subjects or ())
        taught.insert(0, f"the responses of {'each participant separately' if apart else who}")
    epochs = [f"the heads alone for {counted(stage['head_epochs'], 'epoch')}"]
    epochs *= bool(stage["head_epochs"])
    if stage["full_epochs"]:
        lora = stage["lora"]
        what = "the whole network"
        if lora:
            what = (
                f"the heads with LoRA adapters (rank {lora['rank']}, alpha {lora['alpha']:g}, "
                f"dropout {lora['dropout']:g}; Hu et al. 2022)"
            )
        epochs.append(f"{what} for {counted(stage['full_epochs'], 'epoch')}")
    heads = f" ({rate:g} for the heads)" if (rate := stage["head_learning_rate"]) else ""
    shuffled = f"; as a control, responses were shuffled in blocks of {stage['shuffle']}"
    return (
        f"we trained {' and then '.join(epochs)} on {joined(taught)}, by Adam in batches of "
        f"{stage['batch_size']} at a peak learning rate of {stage['learning_rate']:g}{heads}"
        + f"; the heads read {read} of the last layer" * bool(read)
        + shuffled * bool(stage["shuffle"])
    )


def _baseline(model: ModelInfo) -> str:
    """What follows the model's name."""
    options = model.options
    match model.use:
        case "features":
            features = joined(map(feature, options["features"]))
            return f"is a baseline with only these features: {features}"
        case "random_embedding":
            return (
                f"is a baseline that gives each word a fixed random vector of {options['width']:,} "
                f"dimensions. {_POOLING[options['pooling']]}"
            )
        case "static_embedding":
            pooling = _POOLING[options["pooling"]]
            source = options["path"] or f"the input embeddings of {options['checkpoint']}"
            return f"is a baseline of vectors without context, from {source}. {pooling}"
        case "oasm":
            return (
                "knows only which items are neighbours (Feghhi et al. 2024). Its layers are an "
                f"identity matrix smoothed by Gaussians with SDs of {numbers(options['sigmas'])} "
                "items"
            )
        case "precomputed":
            return (
                f"consists of activations that were computed elsewhere: {joined(options['path'])}"
            )
        case "brainscore":
            return f"is the Brain-Score subject {options['subject']}"
    if "function" in options:
        return "is a Python function from texts to activations"
    own = settings(options)
    return f"is the model {model.use}, version {model.version}" + f" ({own})" * bool(own)


def entry_sentences(model: ModelInfo) -> Iterator[str]:
    """What stood between the benchmark's stimuli, the model and the readout."""
    if texts := model.entry.get("texts"):
        which = "some" if texts.get("missing") == "keep" else "the"
        yield (
            f"In place of {which} stimuli it read the texts of {texts['path']} (column "
            f"{texts['text']}); the responses and folds were unchanged."
        )
    if transforms := model.entry.get("transforms"):
        yield f"Its activations were {', then '.join(map(_transform, transforms))}."
    if lags := model.entry.get("lags"):
        yield f"Its activations were taken at the lags {numbers(lags)}, counted in items."
    if source := model.entry.get("fit_on"):
        yield (
            f"In each fold the readout was fitted on the activations of {source}, and tested on "
            "this entry's."
        )


def _transform(given: Mapping[str, Any]) -> str:
    use, options = given["use"], given["options"]
    if use == "concat":
        layers = (
            "all layers" if options["layers"] == ["*"] else f"layers {joined(options['layers'])}"
        )
        return f"concatenated over {layers}"
    if use == "pca":
        size = options["components"]
        kept = f"{size:g} principal component{'s' * (size != 1)}"
        if size < 1:
            kept = f"the principal components that held {size:.0%} of the variance"
        return f"reduced to {kept}, fitted on each fold's training data"
    if use in ("localize", "random_units"):
        return f"reduced to {_selection(given)}"
    return f"passed through {plugin(given)}"


def _selection(given: Mapping[str, Any]) -> str:
    use, options = given["use"], given["options"]
    if use not in ("localize", "random_units"):
        return f"the units chosen by {plugin(given)}"
    size = options["units"]
    units = f"{100 * size:g}% of units" if size < 1 else counted(int(size), "unit")
    if use == "random_units":
        return f"{units} drawn at random" + " across layers" * options["across_layers"]
    return (
        f"the {units} that most preferred a localiser's positive texts to its negative ones, by "
        "Welch's t (AlKhamissi et al. 2024)"
    )
