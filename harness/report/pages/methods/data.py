"""What the data are, how they were prepared, and what was left out."""

from collections import Counter
from collections.abc import Iterator, Sequence

from harness.data.cards import DataCard, Preparation
from harness.records.format import ScoredTask, TaskInfo
from harness.report.pages.methods.facts import Facts
from harness.report.pages.methods.wording import (
    counted,
    joined,
    plural,
    settings,
)

MOST_NAMED = 8


def opening(facts: Facts) -> Iterator[str]:
    info = facts.info
    if summary := facts.card.summary:
        yield summary if summary.rstrip("”\"')").endswith((".", "!", "?")) else f"{summary}."
    else:
        yield _summary(facts)
    if info.simulated:
        yield "The data are simulated."
    if any(source.official is False for source in info.sources):
        yield "The files that were read are not the official release."
    if facts.scored:
        yield from _counts(facts, facts.scored.tasks)
    if facts.scored and facts.card == DataCard() and (options := settings(info.options)):
        yield f"The benchmark was run with these options: {options}."


def _summary(facts: Facts) -> str:
    """For data that come with no account. A table's `domain` may be only its default."""
    info, files = facts.info, [source.file for source in facts.info.sources]
    source = info.options.get("dataset") or (joined(files) if 0 < len(files) < 3 else "")
    start = f"The benchmark {info.name}" + f", read from {source}," * bool(source)
    met = "heard" if info.options.get("audio") else "heard or read"
    if facts.preparation:
        what = "brain scans that were taken" if facts.scans else "the brain's response to each word"
        return f"{start} holds {what} while participants {met} a text."
    if info.use == "text_task":
        return f"{start} asks for each {facts.row}'s “{info.options['label']}”."
    if facts.scored and info.domain in ("brain", "behaviour"):
        kind = "behavioural responses" if info.domain == "behaviour" else "responses"
        return f"{start} holds {kind} to {plural(facts.item)}."
    return f"The data are those of the benchmark {info.use}{f', from {source}' * bool(source)}."


def _counts(facts: Facts, scored: Sequence[ScoredTask]) -> Iterator[str]:
    tasks = facts.info.tasks
    if facts.metric == "predictions":
        sets = counted(len(tasks), facts.card.target or "set")
        yield f"We scored {counted(sum(task.rows for task in tasks), facts.row)} in {sets}."
    elif len(tasks) > 1 and all(task.name for task in tasks):
        each = (
            f"in {task.name}, {_sizes(facts, [task], [own], own.subjects)}"
            for task, own in zip(tasks, scored, strict=True)
        )
        yield f"The analysis has {len(tasks)} parts, each fitted alone: {joined(each, ';')}."
    else:
        yield f"The analysis covers {_sizes(facts, tasks, scored, facts.subjects)}."


def _sizes(
    facts: Facts, tasks: Sequence[TaskInfo], scored: Sequence[ScoredTask], subjects: int
) -> str:
    """Several tasks here are other targets of the same rows, or subjects with other runs."""
    first, sizes = scored[0], [facts.transfer.get("tested") or task.rows for task in tasks]
    text = counted(min(sizes), facts.row, max(sizes))
    if runs := [task.preparation.runs for task in tasks if task.preparation]:
        text += f" in {counted(min(runs), facts.document, max(runs))}"
    elif not facts.transfer and 1 < first.documents < first.items:
        text += f" in {counted(first.documents, facts.document)}"
    if facts.row != "word" and not facts.transfer:
        text += f" ({counted(first.words, 'word')})"
    if subjects > 1 or (subjects and first.targets > 1):  # A lone column may be a group's mean.
        text += f" from {counted(subjects, 'participant')}"
    if first.trials:
        text += f", in {counted(first.trials, 'single trial')}"
    nameless = first.per_subject == (1, 1) and not first.labels
    if nameless or facts.info.use == "probe":
        return text
    each = " for each participant" * (subjects > 1 and not first.trials)
    return f"{text}, with {_targets(facts, scored)}{each}"


def _targets(facts: Facts, scored: Sequence[ScoredTask]) -> str:
    fewest, most = min(s.per_subject[0] for s in scored), max(s.per_subject[1] for s in scored)
    labels = scored[0].labels
    if bins := labels.get("time"):
        if fewest % bins or most % bins:
            return f"{counted(fewest, 'combination', most)} of {facts.target} and time bin"
        return f"{counted(fewest // bins, facts.target, most // bins)} in each of {bins} time bins"
    text = counted(fewest, facts.target, most)
    named = [detail.region for detail in facts.record.targets.values() if detail.region]
    if len(named) != most and labels.get("region"):
        text += f" in {counted(labels['region'], 'region')}"
    return text + f" ({joined(named)})" * (0 < len(named) <= MOST_NAMED)


def preparation(facts: Facts) -> Iterator[str]:
    options = facts.info.options
    if facts.info.use == "table" and options.get("log"):
        yield "The natural logarithm of each response was taken."
    if facts.info.domain == "features" and options.get("skip"):
        yield f"The first {counted(options['skip'], 'word')} of the text served only as context."
    if (how := facts.preparation) is None:
        return
    each = f"each {facts.document}" if how.runs > 1 else f"the {facts.document}"
    if how.tr:
        first, last = how.starts
        start = f"at {first:g}" if first == last else f"between {first:g} and {last:g}"
        yield (
            f"Scans were {how.tr:g} s apart (TR). On the clock of the word onsets, the first scan "
            f"of {each} was {start} s."
        )
    if how.epoch and facts.counts:
        bins, (first, last) = facts.counts.labels["time"], how.epoch
        yield (
            f"The response to each word ran from {1000 * first:g} to {1000 * last:g} ms after its "
            f"onset, in {counted(bins, 'bin')} of {1000 * (last - first) / bins:.4g} ms."
        )
    ends = zip(("first", "last"), how.trim, strict=True)
    if cut := [
        f"the {end} {counted(n, facts.row) if n > 1 else facts.row}" for end, n in ends if n
    ]:
        yield f"We discarded {joined(cut)} of {each}."
    if options.get("full_windows"):
        yield "Only the scans whose last 10 s began with a word were kept."
    if censor := options.get("censor"):
        yield f"The {facts.rows} that were marked under {joined(censor)} were treated as missing."
    yield _cleaning(how, each, options.get("confound_columns", ()))
    if how.repeats > 1:
        yield f"Repeated presentations, up to {how.repeats} of one {facts.document}, were averaged."


def _cleaning(how: Preparation, each: str, columns: Sequence[str]) -> str:
    trends = {0: [], 1: ["a linear trend"]}
    removed = trends.get(how.detrend, [f"a polynomial trend of degree {how.detrend}"])
    if how.high_pass:
        removed.append(f"drift with a period of {how.high_pass:g} s or more (a cosine high-pass)")
    if how.confounds:
        named = f" ({joined(columns)})" * bool(columns)
        removed.append(f"up to {counted(how.confounds, 'confound')}{named}")
    if not removed:
        return f"Responses were z-scored within {each}."
    return f"Within {each}, we regressed out {joined(removed)}, and z-scored the residuals."


def exclusions(facts: Facts) -> Iterator[str]:
    counts, totals = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for each in facts.scored.exclusions if facts.scored else ():
        counts[each.unit, each.why] += each.count
        totals[each.unit, each.why] += each.of or 0
    timed = facts.counts and facts.counts.labels.get("time")
    nouns = {"target": f"{facts.target} time bin" if timed else facts.target, "row": facts.row}
    parts, gaps = [], []
    # A response outside `bounds` becomes a missing one, and so is in the later counts too.
    bounded = any(count for (unit, _), count in counts.items() if unit == "response")
    for (unit, why), count in counts.items():
        noun, total = nouns.get(unit, unit), totals[unit, why]
        amount = f"{count:,} of {counted(total, noun)}" if total else counted(count, noun)
        if unit == "value":
            gaps.append(amount)
        elif count:
            over = facts.subjects > 1 and unit in ("target", "sensor", "epoch")
            emptied = bounded and (unit, why) == ("word", "with no response")
            parts.append(
                f"{amount} {why}"
                + " (counted over all participants)" * over
                + " (including those whose only responses were outside that range)" * emptied
            )
    if parts:
        yield f"We left out {joined(parts, ';')}."
    for amount in gaps:
        where = f"In the {facts.rows}" if bounded else "Of the responses"
        why = "missing" + " or outside that range" * bounded
        yield f"{where} that remained, {amount} were {why}, and counted in no score."
