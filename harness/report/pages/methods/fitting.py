"""What was fitted, on which folds, and what the score is."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from harness.report.pages.methods.facts import Facts, names
from harness.report.pages.methods.wording import (
    capital,
    counted,
    feature,
    joined,
    numbers,
    plugin,
    plural,
)

_KERNELS = {
    "lanczos": "with a three-lobe Lanczos filter at a spacing of {step:g} s",
    "bin-sum": "by summing them in bins of {step:g} s",
    "bin-mean": "by averaging them in bins of {step:g} s",
    "spm": "by convolution with SPM's haemodynamic response function",
    "glover": "by convolution with the haemodynamic response function of Glover (1999)",
}
_SCORERS = {
    "pove": "the proportion of variance explained",
    "twenty_vs_twenty": "20-versus-20 accuracy (Schwartz et al. 2019)",
    "two_vs_two": "2-versus-2 accuracy (Mitchell et al. 2008)",
    "rank_accuracy": "rank accuracy (Pereira et al. 2018)",
}
_CHOICES = {
    "inner": "chosen within each fold, on the inner folds of its training data",
    "other-folds": "chosen for each fold by the scores on the other folds",
    "test": "chosen by the reported scores themselves, which biases that score upward",
}


def sentences(facts: Facts, every: Sequence[Facts]) -> Iterator[str]:
    yield from _resampling(facts)
    if facts.fitted and facts.metric != "rank_sum":
        yield folds_of(facts)
    if facts.predictor:
        yield from _regression(facts, [each for each in every if not each.led])
    elif facts.info.use == "probe":
        yield from _probes(facts)
    elif facts.metrics & {"r2", "matthews"}:
        yield from _readout(facts, [each for each in every if each.own_head])
    else:
        yield _measure(facts)
    used = facts.predictor or facts.metrics & {"partial_r", "unique_r2"}
    if used and any(control["use"] == "wordfreq" for control in facts.controls):
        yield "Word frequencies came from wordfreq (Speer 2022)."
    if chose := [each for each in every if len(each.layers) > 1 and not each.led]:
        whose = f"For {names(chose)}, the" if facts.predictor else "The"
        how = _CHOICES[facts.protocol["layer_choice"]]
        if facts.task.folds == 1:
            how = how.replace("within each fold, on the", "on").replace("its", "the")
        yield f"{whose} layer of the main score was {how}."


def _resampling(facts: Facts) -> Iterator[str]:
    """A model's own head reads the words before each scan, but the controls are resampled."""
    how, controlled = facts.preparation, bool(facts.metrics & {"partial_r", "unique_r2"})
    controlled &= bool(facts.controls)
    if not (how and how.tr) or (facts.own_head and not controlled):
        return
    what = "The controls" if facts.own_head else "Activations" + " and controls" * controlled
    text = f"{what} were resampled to the scans {_KERNELS[how.resample].format(step=how.step)}"
    text += " (each word counting at its midpoint)"
    text += f", and z-scored within each {facts.document}" * how.scaled_by_run
    if len(how.delays) > 1:
        yield f"{text}. Copies delayed by {numbers(how.delays)} s were then used side by side."
    else:
        yield text + f", with a delay of {numbers(how.delays)} s" * any(how.delays) + "."


def folds_of(facts: Facts) -> str:
    task, plan, rows, how = facts.task, facts.protocol["folds"], facts.rows, facts.preparation
    if other := facts.transfer:
        return (
            f"Models were fitted to {counted(other['training'], facts.row)} of {other['name']}, "
            f"and tested on all {counted(other['tested'], facts.row)} of {facts.info.name}. Each "
            "dataset's responses were z-scored, and the predictions were centred."
        )
    if task.folds == 1:
        if how and how.test_runs:
            trained = counted(how.runs - how.test_runs, facts.document)
            return f"Models were fitted to {trained}, and tested on {how.test_runs} set aside."
        if task.training and facts.counts:
            trained = counted(task.training, facts.row)
            return f"Models were fitted to {trained}, and tested on {facts.counts.tested:,} others."
        return "Models were fitted and tested on one fixed split."
    counts = sorted({each.folds for each in facts.info.tasks})
    start = f"Scores were cross-validated over {counted(counts[0], 'fold', counts[-1])}"
    if facts.info.use == "probe" and facts.protocol["name"] == "ware2024":
        return f"{start} of consecutive {rows}, stratified by class where the feature had classes."
    if not (task.planned or facts.info.use == "probe"):
        return f"{start}, which the benchmark defines."
    if plan["method"] == "contiguous":
        gap = counted(plan["gap"], facts.row)
        gap = f", with {gap} on each side of it kept out of training" * bool(plan["gap"])
        return f"{start}, each testing one block of consecutive {rows}{gap}."
    if not task.shuffled:
        whole = "whole " if task.groups < task.rows else "different "
        return f"{start}, each holding out {whole}{facts.groups}."
    drawn = (
        f"a random tenth of the {rows}" if plan["method"] == "shuffle-split" else f"random {rows}"
    )
    leak = f", so that {rows} of one {facts.document} were both trained and tested on"
    return f"{start}, each holding out {drawn}{leak * (task.groups < task.rows)}."


def controls_of(facts: Facts, lags: Sequence[int] = (0,)) -> str:
    """With their own lags, where those are not the usual ones. Only a tokenizer counts tokens."""
    own = [c for c in facts.controls if facts.reading or c["options"] or c["use"] != "token_count"]
    return joined(
        feature(c, scans=facts.scans, document=facts.document)
        + f" at lags {numbers(c.get('lags', [0]))}" * (list(c.get("lags", [0])) != list(lags))
        for c in own
    )


def _learner(metric: Mapping[str, Any], facts: Facts) -> str:
    """A noun phrase for a metric that is fitted."""
    use, options = metric["use"], metric["options"]
    scaled = " on standardised activations" * options.get("standardize", use == "logistic")
    if use == "ols":
        return f"ordinary least squares{scaled}"
    if use == "logistic":
        return f"multinomial logistic regression{scaled} (L2 penalty, C = {options['c']:g})"
    if use == "saga":
        return (
            f"logistic regression with an L1 penalty (SAGA, C = {options['c']:g}, stopped at a "
            f"tolerance of {options['tolerance']:g})"
        )
    if use not in ("ridge", "ridge_classifier"):
        return f"the metric {plugin(metric)}"
    alphas = options["alphas"]
    if len(alphas) == 1:
        return f"ridge regression{scaled}, with a penalty of {alphas[0]:,.10g}"
    by_rows = options["search"] == "leave-one-out"
    shared = by_rows or options.get("penalty") == "shared"
    which = "one penalty for all responses" if shared else f"a penalty for each {facts.target}"
    inner = facts.counts.inner if facts.counts else facts.protocol["folds"]["inner"]
    where = "by leave-one-out" if by_rows else f"on {counted(inner, 'inner fold')}"
    return (
        f"ridge regression{scaled}, with {'its penalty' if facts.task.targets == 1 else which} "
        f"chosen from {len(alphas)} values ({min(alphas):,.10g} to {max(alphas):,.10g}) {where} "
        f"{'within' if by_rows else 'of'} the training data"
    )


def _readout(facts: Facts, headed: Sequence[Facts]) -> Iterator[str]:
    metric, controls, rows = facts.protocol["metric"], controls_of(facts), facts.rows
    partial, classes = facts.headline == "partial_r" and controls, "matthews" in facts.metrics
    where = "within each dataset" if facts.transfer else "on the training data"
    removal = f"fitted by least squares {where}, and their predictions subtracted from"
    if partial:
        yield f"The controls ({controls}) were {removal} the training and test responses."
    if not facts.own_head:
        what = "The residuals" if partial else "Class indicators" if classes else "The responses"
        apart = ", for each layer separately," * (len(facts.layers) > 1)
        yield f"{what} were predicted{apart} by {_learner(metric, facts)}."
        if any(task.fits_group for task in facts.info.tasks):
            yield (
                "The regression was fitted to the mean over participants, and its predictions were "
                "scored against each participant. The group mean is the score against that mean."
            )
    if headed:
        yield (
            f"The predictions of {names(headed)} came from linear heads that were trained within "
            "each fold, with no separate regression."
        )
    if classes:
        yield f"The score is the share of test {rows} whose class had the highest prediction."
    elif partial:
        yield (
            "The score, partial r, is Pearson's correlation between the predictions and the "
            f"residuals of the test {rows}."
        )
    elif facts.headline in ("r", "partial_r"):
        yield f"The score is Pearson's r between predicted and observed responses to test {rows}."
    if controls and not partial and "partial_r" in facts.metrics:
        yield f"For partial r, the controls ({controls}) were first {removal} the responses."
    if "unique_r2" in facts.metrics:
        named = f" ({controls})" * ("partial_r" not in facts.metrics)
        yield (
            f"Unique R² is the held-out R² of the model together with the controls{named}, each "
            "with its own penalty, minus that of the controls alone."
        )
    if "omega" in facts.metrics:
        yield (
            "Omega is the fraction of the model's R² that the controls explain too (Feghhi et al. "
            "2024)."
        )
    if len(steps := facts.info.controls) > 1 and facts.metrics & {"partial_r", "unique_r2"}:
        yield f"The controls were also added in steps: {', then '.join(steps)}."
    if scorers := metric["options"].get("scorers"):
        yield f"We also report {joined(_SCORERS.get(s['use']) or plugin(s) for s in scorers)}."


def _regression(facts: Facts, lacking: Sequence[Facts]) -> Iterator[str]:
    lags, predictor = facts.protocol.get("spillover", 0), facts.predictor
    metric, trials = facts.protocol["metric"], bool(facts.counts and facts.counts.trials)
    if metric["use"] != "regression":
        yield f"What {predictor} adds to the controls was scored by {_learner(metric, facts)}."
        return
    if trials and metric["options"]["average"]:
        yield f"Each participant's mean was subtracted, and each {facts.row}'s trials averaged."
    single = trials and not metric["options"]["average"]
    nouns = {"document": facts.document} | ({"subject": "participant"} if single else {})
    within = [nouns[unit] for unit in metric["options"]["within"] if unit in nouns]
    intercept = f"an intercept for each {' in each '.join(within)}" if within else "an intercept"
    places = f"each {facts.row}" + f" and the {lags} before it" * bool(lags)
    controls = controls_of(facts, range(lags + 1))
    yield (
        f"The baseline was a least-squares fit{' of the single trials' * single} with {intercept}"
        + f" and these predictors for {places}: {controls}" * bool(controls)
        + "."
    )
    if within:
        yield (
            "These intercepts were removed by centring the training and the test data separately"
            + ", which left out any trial that shared its intercept with no other" * single
            + "."
        )
    if facts.led:
        yield f"The full model added the {predictor} of {places}."
    if facts.layers and facts.led:
        yield "Each layer was also scored by what it added to the full model."
    if lacking:
        whose = f"Models with no {predictor} ({names(lacking)})"
        yield f"{whose} were scored by what their activations added to the baseline."
    if facts.layers:
        yield "Activations of more than 24 units had a ridge penalty, chosen on inner folds."
    yield (
        "The score is the full model's gain in Gaussian log-likelihood over the baseline for each "
        "held-out observation, in nats, and unique R² is its gain in held-out R²."
    )


def _probes(facts: Facts) -> Iterator[str]:
    options = facts.info.options
    usual = {-1: "the previous word", 0: "the word that was read", 1: "the next word"}
    words = joined(usual.get(k, f"the word at {k:+}") for k in sorted(options["offsets"]))
    probed = (f"{feature(f)} ({f['use']})" for f in options["targets"])
    yield f"Activations were probed for these features of {words}: {joined(probed)}."
    metrics = [task.protocol["metric"] for task in facts.info.tasks]
    for metric in {str(m): m["options"].get("probe", m) for m in metrics}.values():
        numeric = metric["use"] == _use(options["regression"])
        what, score = ("Numbers", "Pearson's r") if numeric else ("Classes", "accuracy")
        yield f"{what} were predicted by {_learner(metric, facts)}, and scored by {score}."
    if options["identity"]:
        yield "One baseline knew only which word was read, and gave that word's usual value."
    if options["control_task"]:
        yield "A control task gave each word type a random value (Hewitt and Liang 2019)."


def _use(metric: str | Mapping[str, Any]) -> str:
    return metric if isinstance(metric, str) else metric["use"]


def _measure(facts: Facts) -> str:
    """For a metric that predicts no responses."""
    metric = facts.protocol["metric"]
    options, rows = metric["options"], facts.rows
    if facts.metric == "predictions":
        sets = plural(facts.card.target or "set")
        mean = f", averaged over {sets}" * (len(facts.info.tasks) > 1)
        return f"Nothing was fitted. The score is the share of {rows} that were right{mean}."
    if facts.metric == "bits_per_byte":
        return (
            "Nothing was fitted. The score is the total surprisal divided by the text's length in "
            "UTF-8 bytes, so lower is better."
        )
    if facts.metric == "pearson":
        size = "the absolute value of " * options["absolute"]
        value = "surprisal" if facts.output == "surprisal" else "the model's value"
        return (
            f"Nothing was fitted. The score is {size}Pearson's r between {value} and the "
            f"response, over {rows}."
        )
    if facts.metric == "rank_sum" and "samples" in facts.info.options:
        return _selectivity(facts.info.options, options)
    if facts.metric in ("rsa", "cka"):
        how = {
            "rsa": f"Spearman's correlation between the {options.get('distance')} distances of the "
            "activations and of the responses (Kriegeskorte et al. 2008)",
            "cka": "the linear centred kernel alignment of activations and responses (Kornblith et "
            "al. 2019)",
        }[facts.metric]
        within = {"subject": "participant"}.get(options["within"], "region of each participant")
        scaled = " Both were standardised first." * options["standardize"]
        return (
            f"The score is {how}, within each {within}, over pairs of a test and a training "
            f"{facts.row}.{scaled}"
        )
    return f"The score, {facts.headline}, was computed by {_learner(metric, facts)}."


def _selectivity(options: Mapping[str, Any], test: Mapping[str, Any]) -> str:
    training, *held_out = options["samples"]
    parts = [
        f"Words were classed by {feature(options['feature'])}, and {training:,} were drawn from "
        "each class. A unit was selective for the class with its highest mean response if "
        "two-sided rank-sum tests set that class apart from each of the others at "
        f"p < {test['alpha']:g}. The score is the share of a layer's units that were selective."
    ]
    if further := [count for count in held_out if count]:
        parts.append(
            f"Selective units were tested again at p < {test['held_out_alpha']:g}, on "
            f"{'samples' if len(further) > 1 else 'a sample'} of {numbers(further)} other words "
            "from each class."
        )
    repeats = {
        "types": "on the means of each class's {} commonest word types",
        "without_commonest": "without each class's {} commonest word types",
    }
    if done := [text.format(options[key]) for key, text in repeats.items() if options.get(key)]:
        parts.append(capital(f"as a control, the test was repeated {joined(done)}."))
    return " ".join(parts)
