"""What a benchmark's score means, and the definitions of the terms that a page shows."""

import re
from collections.abc import Iterable, Iterator

from harness.analysis.results import Results
from harness.report.pages.methods import fitting
from harness.report.pages.methods.facts import Facts
from harness.report.pages.methods.wording import capital, feature
from harness.report.pages.sections import in_prose

# Each follows "The score is".
_SCORES = {
    "r": "Pearson's correlation between the predicted and the observed values, from -1 to 1",
    "partial_r": "the correlation between the predicted and the observed responses, once what the "
    "controls predict has been taken out of them",
    "r2": "the fraction of the responses' variance that is predicted, which is below 0 where their "
    "mean predicts better",
    "unique_r2": "what a model adds to the R² of the controls, which the cost of fitting more "
    "weights can push below 0",
    "omega": "the fraction of a model's R² that the controls explain too, shown where that R² is "
    "clearly above 0",
    "delta_loglik": "how much more likely each response becomes when the model is added to the "
    "controls, as a gain in log-likelihood, in nats",
    "accuracy": "the share of right answers, from 0 to 1",
    "bits_per_byte": "the model's surprisal at a text, in bits for each of its bytes",
    "selective_fraction": "the share of a layer's units that respond more to one class of words "
    "than to every other",
    "rsa": "the rank correlation between the distances among stimuli in the model and in the brain",
    "cka": "the linear centred kernel alignment of activations and responses, which is about 0 for "
    "unrelated data",
    "pove": "the proportion of variance explained within each fold's test rows",
    "twenty_vs_twenty": "how often 20 responses lie closer to their own predictions than to 20 "
    "others, where chance is 0.5",
    "two_vs_two": "how often two patterns of response match their own predictions better than each "
    "other's, where chance is 0.5",
    "rank_accuracy": "the share of other predictions that match a pattern of response less well "
    "than its own does, where chance is 0.5",
}
# Each term, the words that call for it, and its definition.
_TERMS = {
    "Clearly": (
        "clearly|told from|cannot tell",
        "A test shows the difference, at a false discovery rate of 5%. A difference that is not "
        "clear may still exist: these data do not show it.",
    ),
    "Rank": (
        "ranks?|tied",
        "The places that a model could hold. A range such as 1–3 means that a paired test cannot "
        "tell it from some other models, with which it is tied.",
    ),
    "Brackets": (
        r"intervals?",
        "A 95% interval for the score with new stimuli and, where there are several, new "
        "participants. Two intervals can overlap although a paired test tells the models apart.",
    ),
    "±": ("seeds", "The standard deviation over seeds, which are a model's random draws."),
    "Plain r": ("plain r", "r with the responses themselves, with no controls taken out."),
    "Group mean": (
        "group.mean",
        "The score for the participants' mean response, which is less noisy than one person's.",
    ),
    "Normalised": ("normalised", "Divided by the noise ceiling."),
    "Noise ceiling": ("ceiling", "An estimate of the best score that the data's noise allows."),
    "Baseline": ("baseline", "The score of the controls alone or, without those, of chance."),
    "Controls": (
        "controls",
        "Trivial predictors, such as the number or the length of words. A model beats them if it "
        "predicts something that they do not.",
    ),
    "Chance": (
        "chance",
        "The score without any knowledge: 0 for a correlation, and for an accuracy that of "
        "guessing, or of always giving the commonest class.",
    ),
    "Leak check": (
        "leak check",
        "A model that knows only which rows are neighbours. Whatever it scores has leaked from "
        "the training rows.",
    ),
    "Untrained twin": ("twins?", "The same network as a trained model, with random weights."),
    "Training gain": ("training gain", "How much better a model scores than its untrained twin."),
    "Layer": (
        "layers?",
        "Layer 0 is a network's embeddings, and layer k the output of its block k. Each fold "
        "chooses a layer, and a ranking names the one that was chosen most often.",
    ),
    "Relative depth": (
        "relative depth|depth",
        "A layer's place in its network, from 0 at the first to 1 at the last.",
    ),
    "Surprisal": (
        "surprisal",
        "How unexpected a model finds a word: minus the logarithm of its probability.",
    ),
    "Target": (
        "targets?",
        "Something to predict, such as a brain region or a word's part of speech.",
    ),
    "Voxel": ("voxels?", "One place at which responses were recorded, such as a point in a scan."),
    "Fold": (
        "folds?",
        "One division of the data into rows to fit on and rows to test on. Inner folds divide the "
        "rows to fit on again, so that a layer can be chosen without the test rows.",
    ),
    "Shuffled folds": (
        "shuffled",
        "Rows are tested whose neighbours were fitted on, so what they share leaks into the score.",
    ),
    "Held out": ("held.out", "Kept out of all fitting, and used only to test."),
    "Not held out": (
        "not held out",
        "The model was tuned on responses to these stimuli, so its score may be far too high.",
    ),
    "Protocol": (
        "protocol",
        "A named set of rules for scoring, which the benchmark's methods give. One that is called "
        "“blocked” tests on whole blocks of rows, so that their neighbours cannot leak.",
    ),
}
_CALLS = {
    **{
        name: re.compile(rf"\b({name}|{in_prose(name)})(?!\w)", re.IGNORECASE * (name != "r"))
        for name in _SCORES
    },
    **{name: re.compile(rf"\b({words})\b", re.IGNORECASE) for name, (words, _) in _TERMS.items()},
}
_CALLS["delta_loglik"] = re.compile("delta_loglik|log-likelihood")


def definitions(texts: Iterable[str]) -> dict[str, str]:
    """The terms that these texts use, and those that their definitions use in turn."""
    every = {name: f"{capital(meaning)}." for name, meaning in _SCORES.items()}
    every |= {name: meaning for name, (_, meaning) in _TERMS.items()}
    text, used = " ".join(dict.fromkeys(texts)), set[str]()
    while new := {name for name in every.keys() - used if _CALLS[name].search(text)}:
        text, used = " ".join(every[name] for name in new), used | new
    return {_heading(name): meaning for name, meaning in every.items() if name in used}


def _heading(name: str) -> str:
    title = in_prose(name)
    plain = title == name or name in ("r2", "unique_r2") or title == name.replace("_", " ")
    return name if name == "r" else capital(title) + f" ({name})" * (not plain)


def _facts(results: Results, benchmark: str) -> Facts | None:
    cells = results.select(benchmark=benchmark)
    return next((Facts(cell.record) for cell in cells if cell.status == "ok"), None)


def score_meaning(results: Results, benchmark: str) -> str:
    if (facts := _facts(results, benchmark)) is None:
        return ""
    metrics, sentences = dict.fromkeys(results.headline(benchmark).values()), []
    for metric in metrics:
        meaning = _SCORES.get(metric, f"what the metric {facts.metric} reports under that name")
        if facts.metric == "pearson":
            value = "surprisal" if facts.output == "surprisal" else "value"
            size = "the size of " * facts.protocol["metric"]["options"]["absolute"]
            meaning = f"{size}Pearson's correlation between a model's {value} and the response"
        elif metric == "partial_r" and not facts.controls:
            meaning = f"{_SCORES['r']}, since there are no controls to take out"
        start = "The score, {}," if len(metrics) == 1 else "The score named {}"
        sentences.append(f"{start.format(in_prose(metric))} is {meaning}.")
    sentences.append(f"{'Lower' if results.lower_is_better(benchmark) else 'Higher'} is better.")
    if controls := fitting.controls_of(facts, range(facts.protocol.get("spillover", 0) + 1)):
        sentences.append(f"The controls are these: {controls}.")
    return " ".join(sentences)


def protocol_definition(results: Results, benchmark: str) -> dict[str, str]:
    if (facts := _facts(results, benchmark)) is None:
        return {}
    rules = "The name of this benchmark's rules of scoring."
    if facts.fitted and facts.metric != "rank_sum":
        rules += f" {fitting.folds_of(facts)}"
    return {f"Protocol “{facts.info.protocol}”": rules}


def feature_definitions(results: Results, benchmark: str) -> Iterator[tuple[str, str]]:
    """What the names of a probe's targets stand for."""
    if (info := results.info(benchmark)) is None or info.use != "probe":
        return
    options = info.options
    for given in options["targets"]:
        name = given["options"].get("name") or given["use"]
        if (meaning := feature(given)) != name:
            yield name, f"A feature of each word: {meaning}."
    if any(options["offsets"]):
        yield "-1, +1", "After a feature's name: that of the previous word, or of the next."
