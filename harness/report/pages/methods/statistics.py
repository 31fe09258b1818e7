"""How scores were combined, tested and checked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from harness.report.pages.methods.facts import Facts, names
from harness.report.pages.methods.wording import joined, plural

_CEILINGS = {
    "leave-one-subject-out": "how well the other participants' responses predicted each one's",
    "extrapolation": "extrapolated from how well pools of participants predicted another",
    "repeats": "from the agreement of repeated presentations",
    "split-half": "the split-half reliability over participants",
    "published": "as published",
    "given": "as given in the suite",
}


def sentences(facts: Facts, every: Sequence[Facts]) -> Iterator[str]:
    record, info = facts.record, facts.info
    yield from _aggregation(facts)
    if record.ceiling is not None:
        how = _CEILINGS.get(record.ceiling_method, record.ceiling_method)
        score = "r" if "r" in facts.metrics else "the score"
        clipped = ", and clipped to between 0 and 1" * facts.protocol["aggregation"]["clip"]
        own = " of each target" * (facts.protocol["aggregation"].get("normalize") == "targets")
        yield (
            f"For normalised scores, {score} was divided by the noise ceiling{own} "
            f"({record.ceiling:.3f} overall; {how}){clipped}."
        )
    if len({(each.name, each.record.seed) for each in every}) > len({each.name for each in every}):
        yield "A model's scores were averaged over its seeds."
    if any(row.ci_low is not None for row in record.scores):
        yield from _intervals(facts, compared=len({each.name for each in every}) > 1)
        if {True, False} <= {each.record.provenance.get("trained") for each in every}:
            yield (
                "Where a trained model had an untrained twin, it counted as better if both a "
                "permutation test and a t-test showed it, at a false discovery rate of 5% over "
                "those comparisons."
            )
    if draws := facts.protocol.get("significance"):
        yield (
            f"Each {facts.target} was tested against {draws:,} permutations of blocks of "
            "predictions, with the false discovery rate controlled within each participant "
            "(Benjamini and Hochberg 1995)."
        )
    if leak := info.leak_check:
        what = f"the model {leak}"
        if leak == "oasm":
            what = f"a model that knows only which {facts.rows} are neighbours (Feghhi et al. 2024)"
        yield f"To show how much these folds leak, we also scored {what}."
    yield from _flags(every)
    # Both are facts about the data, which earlier sentences have given.
    told = {"train_on"} | ({"aligned"} if facts.task.fits_group else set())
    changes = (key.replace("_", " ") for key in info.overrides if key not in told)
    changed = f", with these settings changed: {c}" if (c := joined(changes)) else ""
    version = record.packages.get("lm-brain-harness", "")
    yield (
        f"The analysis used {f'lm-brain-harness {version}'.strip()}, with the benchmark "
        f"{info.use} (version {info.version}) under its protocol “{info.protocol}”{changed}."
    )


def _aggregation(facts: Facts) -> Iterator[str]:
    how, task = facts.protocol["aggregation"], facts.task
    if "all" not in facts.record.targets or not facts.metrics & {"r", "rsa", "cka"}:
        return
    several, timed = facts.subjects > 1, facts.counts and facts.counts.labels.get("time")
    targets = plural(facts.target) + " and time bins" * bool(timed)
    own = facts.counts.per_subject[1] if facts.counts else task.targets
    steps = []
    if several and how["subjects"] == "pooled":
        steps.append(f"the {how['targets']} over all participants' {targets}")
    else:
        steps += [f"the {how['targets']} over {targets}"] * (own > 1)
        steps += [f"the {how['subjects']} over participants"] * several
    if task.folds > 1:
        step = "the mean over folds" + " (weighted by their size)" * how.get("by_rows", False)
        steps.insert(0 if how["folds"] == "first" else len(steps), step)
    if steps:
        yield f"For the overall score we took {', then '.join(steps)}."


def _intervals(facts: Facts, *, compared: bool) -> Iterator[str]:
    people = sum(bool(detail.subject) for detail in facts.record.targets.values()) > 1
    if any(detail.proportion for detail in facts.record.targets.values()):
        yield "The 95% intervals are those of Wilson (1927)."
    else:
        sampled = "participants and of " * people + facts.groups
        yield f"The 95% intervals are t intervals that reflect the sampling of {sampled}."
        if any(task.folds > 1 for task in facts.info.tasks):
            yield (
                f"The variance over {facts.groups} was doubled, because folds train on each "
                "other's test data."
            )
    if _tested_against_controls(facts):
        yield (
            "A model counted as beating the controls if a two-sided t-test put its score above 0, "
            "at a false discovery rate of 5% over all such tests."
        )
    if compared and "all" in facts.record.targets:
        yield (
            f"Two models were ranked apart only if both a permutation test over {facts.groups} and "
            "a t-test showed a difference, at a false discovery rate of 5% over all pairs "
            "(Benjamini and Hochberg 1995)."
        )


def _tested_against_controls(facts: Facts) -> bool:
    """Whether the finding tests the headline itself against 0, as `verdicts` decides."""
    return (
        bool(facts.controls)
        and facts.headline in ("partial_r", "delta_loglik", "unique_r2")
        and facts.protocol["layer_choice"] != "test"
        and not any(task.shuffled for task in facts.info.tasks)
    )


def _flags(every: Sequence[Facts]) -> Iterator[str]:
    """A regression's sentences have named the models that lack its predictor."""
    flagged: dict[str, list[Facts]] = defaultdict(list)
    for facts in every:
        for flag in facts.record.flags:
            flagged[flag] += [facts] * (flag != f"no {facts.predictor}")
    if leaked := flagged.pop("not held out", None):
        yield (
            f"The scores of {names(leaked)} are not held-out scores, because of earlier tuning on "
            "responses to some of these stimuli."
        )
    named = {flag: f" ({names(some)})" * (some != every) for flag, some in flagged.items() if some}
    if others := [flag + who for flag, who in named.items()]:
        yield f"The report warns of the following, which can change the scores: {joined(others)}."
