"""A methods paragraph and its references, written from what a record says was done."""

import inspect
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from harness.records.format import ModelInfo, Record, TaskInfo
from harness.report.pages.sections import control_names

# Options that say how files are opened or work is batched, which no reader of a paper needs.
_PLUMBING = (
    *("sheet", "separator", "decimal", "encoding", "simulated"),
    *("batch_tokens", "allow_pickle", "trust_remote_code"),
)
_FOLDS = {
    "groups": "{count} folds that held out whole groups",
    "group-kfold": "{count} folds that held out whole groups",
    "contiguous": "{count} folds of contiguous rows",
    "shuffle-split": "{count} random splits that held out a tenth of the rows",
}
_POOLING = {
    "mean": "the mean over its tokens",
    "last": "its last token",
    "sum": "the sum over its tokens",
    "first": "its first token",
    "mean-all": "the mean over every token of its pass, context and special tokens included",
}
_CHOICES = {
    "inner": "chosen within each fold, on inner folds of its training rows",
    "other-folds": "chosen for each fold by the scores of the other folds",
    "test": "chosen on the test scores themselves, which biases it upward",
}


def benchmark_methods(record: Record) -> str:
    return " ".join(_benchmark_sentences(record))


def _benchmark_sentences(record: Record) -> Iterator[str]:
    info, protocol = record.benchmark, record.benchmark.tasks[0].protocol
    changes = f", with changes to its {', '.join(info.overrides)}" if info.overrides else ""
    yield (
        f"Models were scored on {info.name} with lm-brain-harness "
        f"{record.packages.get('lm-brain-harness', '')} (benchmark {info.use}, version "
        f"{info.version}), under the {info.protocol} protocol{changes}."
    )
    if settings := _settings(info.options, _PLUMBING):
        yield f"Its settings were {settings}."
    if info.simulated:
        yield "The data were simulated."
    if any(source.official is False for source in info.sources):
        yield "The data file was not the official release."
    reading = protocol["reading"]
    layered = any(detail.chosen[0] != "best" for detail in record.targets.values())
    if layered:
        yield (
            f"A language model read each item {_context(reading['context'])}, and an item's "
            f"activation was {_POOLING[reading['pooling']]}."
        )
        yield from _framing(reading)
        if reading["lookahead"]:
            yield "Bidirectional models also saw the text after the item."
        elif reading["bidirectional_context"]:
            yield f"Bidirectional models read it {_context(reading['bidirectional_context'])}."
    if proportion := any(detail.proportion for detail in record.targets.values()):
        yield from _shares(info.tasks, reading)
    else:
        yield from (_fit(task, len(info.tasks) > 1) for task in info.tasks)
    if "all" in record.targets and info.tasks[0].targets > 1:
        yield _aggregation(protocol["aggregation"], record)
    if predictor := protocol.get("predictor"):
        yield from _regression(predictor, protocol, info.controls)
    elif layered:
        yield f"The layer of the headline score was {_CHOICES[protocol['layer_choice']]}."
    if record.ceiling is not None:
        yield (
            f"Normalised scores were divided by the noise ceiling ({record.ceiling_method}; "
            f"{record.ceiling:.3f} overall)."
        )
    if any(task.fits_group for task in info.tasks):
        yield (
            "The readout was fitted to the mean of the subjects' responses, and its predictions "
            "were scored against each subject."
        )
    metrics = {row.metric for row in record.scores}
    if info.controls and "partial_r" in metrics:
        rows = "within each dataset" if _transfer(info.tasks[0]) else "on the training rows"
        yield (
            f"For partial r, the controls ({', '.join(control_names(info.controls))}) were "
            f"fitted by least squares {rows}, and taken out of the training and test "
            "responses. The model was then fitted to what was left, and correlated with it on the "
            "test rows."
        )
    if "unique_r2" in metrics and not predictor:
        yield (
            f"Unique R² is the held-out R² of the model together with the controls "
            f"({', '.join(control_names(info.controls))}), each with its own penalty, minus that "
            "of the controls alone."
        )
    if proportion:
        yield (
            "Scores were averaged over seeds first. The 95% intervals are Wilson's, and models "
            "were compared by permuting items."
        )
    elif any(row.ci_low is not None for row in record.scores):
        yield (
            "Scores were averaged over seeds first. The 95% intervals reflect the sampling of "
            "held-out groups and of any subjects. Models were compared by permuting groups, and "
            "were ranked apart only if the difference also held over any subjects."
        )


def _regression(predictor: str, protocol: dict[str, Any], controls: dict) -> Iterator[str]:
    lags, everyone = protocol.get("spillover", 0), [c for own in controls.values() for c in own]
    names = [
        name + (f" at lags {_setting(own)}" if own != [*range(lags + 1)] else "")
        for name, control in zip(control_names(controls), everyone, strict=True)
        for own in [list(control.get("lags", [0]))]
    ]
    places = f"of each word and of the {lags} before it" if lags else "of each word"
    yield (
        f"The baseline was a least-squares fit to {', '.join(names) or 'an intercept'} {places}, "
        f"and the full model added the {predictor} at the same places."
    )
    if protocol["reading"].get("word_boundary"):
        yield "Surprisal was corrected for word boundaries (Pimentel and Meister 2024)."
    yield (
        "The score is the full model's gain in Gaussian log-likelihood for each held-out "
        "observation, in nats, and unique R² is its gain in held-out R². A layer was scored by "
        "what it adds to the full model, under a ridge penalty chosen on inner folds. A model "
        f"without {predictor} was ranked by the layer {_CHOICES[protocol['layer_choice']]}."
    )


def _shares(tasks: Sequence[TaskInfo], reading: dict[str, Any]) -> Iterator[str]:
    """For a benchmark that fits nothing, and counts the items that a model gets right."""
    yield from _framing(reading)
    if tasks[0].protocol.get("output") == "surprisal":
        how = "was" if reading.get("word_boundary") else "was not"
        yield f"Surprisal {how} corrected at word boundaries."
    mean = f", as the mean over {len(tasks)} sets of items" * (len(tasks) > 1)
    yield f"The score is the share of {sum(t.rows for t in tasks):,} items that were right{mean}."


def _framing(reading: dict[str, Any]) -> Iterator[str]:
    """What a model was given beside the text. Records omit these parts at their defaults."""
    if reading["pooling"] == "first" and reading["special_tokens"] == "read":
        yield "For bidirectional models that was the start token."
    if reading.get("start_token") and reading["special_tokens"] != "none":
        yield "A start token preceded the text, as context."
    if reading.get("prefix"):
        yield f"The text followed the prefix “{reading['prefix']}”."
    elif reading.get("leading_space"):
        yield "Text that began in lower case was given a leading space."
    if reading.get("suffix"):
        yield f"The suffix “{reading['suffix']}” followed the text."
    if window := reading["window"] or reading.get("default_window"):
        yield f"A pass held at most {window:,} tokens."


def _context(context: Any) -> str:
    if isinstance(context, dict):
        [(unit, count)] = context.items()
        return f"after the {count} {unit} before it"
    return "on its own" if context == "item" else f"after the earlier text of its {context}"


def _transfer(task: TaskInfo) -> dict[str, Any] | None:
    return task.protocol.get("settings", {}).get("train_on")


def _fit(task: TaskInfo, several: bool) -> str:
    plan, metric = task.protocol["folds"], task.protocol["metric"]
    other = "{count} shuffled folds" if task.shuffled else "{count} folds"
    folds = (_FOLDS.get(plan["method"], other) if task.planned else other).format(count=task.folds)
    if plan["gap"] and plan["method"] == "contiguous" and task.planned:
        folds += f", with {plan['gap']} rows dropped on each side of a test block"
    settings = _settings(metric["options"])
    if other_data := _transfer(task):
        return (
            f"A readout ({metric['use']}; {settings}) was fitted to {other_data['training']:,} "
            f"rows of {other_data['name']}, and tested on all {other_data['tested']:,} rows of "
            f"{task.name or 'this dataset'}. Each dataset's responses were z-scored, and the "
            "predictions were centred."
        )
    return (
        f"{f'For {task.name}, the' if several and task.name else 'The'} {task.targets:,} "
        f"target{'s' * (task.targets != 1)} of {task.rows:,} rows in {task.groups:,} groups "
        f"{'were' if task.targets != 1 else 'was'} scored by {metric['use']}"
        f"{f' ({settings})' if settings else ''}"
        f"{f' over {folds}' if task.folds > 1 else ''}."
    )


def _settings(options: dict[str, Any], skipped: Collection[str] = ()) -> str:
    """The options that are set, as `key: value; ...`."""
    given = {k: v for k, v in options.items() if k not in skipped and v not in (None, [], {})}
    return "; ".join(f"{key}: {_setting(value)}" for key, value in given.items())


def _setting(value: Any) -> str:
    if isinstance(value, list) and len(value) > 6 and all(isinstance(v, float) for v in value):
        return f"{len(value)} from {min(value):g} to {max(value):g}"
    if isinstance(value, list):
        return ", ".join(map(_setting, value))
    if isinstance(value, dict) and "options" in value:  # A plugin.
        own = _settings(value["options"], _PLUMBING)
        return f"{value['use']} ({own})" if own else value["use"]
    if isinstance(value, dict):
        return f"({_settings(value, _PLUMBING)})"
    return {True: "yes", False: "no"}[value] if isinstance(value, bool) else str(value)


def _aggregation(how: dict[str, Any], record: Record) -> str:
    steps = [f"the {how['targets']} over targets"]
    if how["subjects"] != "pooled" and any(detail.subject for detail in record.targets.values()):
        steps = [
            f"the {how['targets']} over each subject's targets",
            f"the {how['subjects']} over subjects",
        ]
    if record.benchmark.tasks[0].folds > 1:
        step = "the mean over folds" + ", weighted by their rows" * how.get("by_rows", False)
        steps.insert(0 if how["folds"] == "first" else len(steps), step)
    return f"The overall {record.targets['all'].metric} is {', then '.join(steps)}."


def model_methods(record: Record, seeds: Iterable[int]) -> str:
    model = record.model
    options = {**model.options, **model.reading, "layers": model.layers and list(model.layers)}
    text = f"{model.name} is the model {model.use}, version {model.version}"
    if settings := _settings(options, _PLUMBING):
        text += f" ({settings})"
    if commit := record.provenance.get("commit"):
        text += f", at commit {commit[:10]}"
    listed = sorted(set(seeds))
    drawn = (
        f" It was drawn with the seeds {', '.join(map(str, listed))}." if len(listed) > 1 else ""
    )
    return " ".join([f"{text}.{drawn}", *entry_sentences(model)])


def entry_sentences(model: ModelInfo) -> Iterator[str]:
    """What stood between the benchmark's stimuli, the model and the readout."""
    if texts := model.entry.get("texts"):
        which = "some" if texts.get("missing") == "keep" else "the"
        yield (
            f"In place of {which} stimuli it read the texts of {texts['path']} (column "
            f"{texts['text']}); the responses and folds were unchanged."
        )
    if transforms := model.entry.get("transforms"):
        yield f"Its activations went through {', then '.join(map(_setting, transforms))}."
    if lags := model.entry.get("lags"):
        yield f"Its activations were taken at the lags {_setting(list(lags))}, counted in items."
    if source := model.entry.get("fit_on"):
        yield (
            f"In each fold the readout was fitted on the activations of {source}, and tested on "
            "this entry's."
        )


def bibtex(records: Iterable[Record]) -> str:
    entries: list[str] = []
    for record in records:
        version = record.packages.get("lm-brain-harness", "")
        own = f"@software{{harness,\n  title = {{lm-brain-harness}}, version = {{{version}}}\n}}"
        entries += [record.benchmark.citation, record.model.citation, own]
    return "\n\n".join(dict.fromkeys(inspect.cleandoc(entry) for entry in entries if entry))
