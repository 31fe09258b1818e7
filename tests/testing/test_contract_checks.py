"""Each check of `harness.testing` passes a sound plugin, and fails one broken on purpose."""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch

from harness import InputError, api, testing
from harness.testing.rules import RULES


class Flawed(api.Options):
    flaw: str = ""


class Lengths(Flawed, api.Model):
    unkeyed = frozenset({"batch"})
    batch: int = 4

    def layer_names(self):
        return ["0", "0" if self.flaw == "twin layers" else "1"]

    def is_random(self):
        return self.flaw == "ignores the seed"

    def activations(self, request, context):
        stimuli = request.stimuli
        own = np.array([ord(text[0]) + len(text) for text in stimuli.texts], float)

        def first_letter(part):
            return [ord(doc.parts[part][0]) for doc in stimuli.documents for _ in doc.items]

        if self.flaw == "keeps state":
            self.__dict__["calls"] = 1
        extra = {
            "NaN": lambda: np.nan,
            "unseeded": random.random,
            "hash": lambda: hash("word") % 1000,
            "hidden seed": lambda: context.seed,
            "padding": lambda: self.batch,
            "other layers": lambda: len(request.layers),
            "centres": lambda: -own.mean(),
            "looks ahead": lambda: first_letter(-1),
            "always has context": lambda: first_letter(0),
        }.get(self.flaw, float)()
        values = (own + extra)[self.flaw == "drops a row" :, None]
        return dict.fromkeys(request.layers[self.flaw == "drops a layer" :], values)


class Undeclared(Lengths):
    uses_reading = uses_annotations = False

    def activations(self, request, context):
        used = {"reading": request.reading.final_norm, "annotations": request.stimuli.annotations}
        given = super().activations(request, context)
        return {name: values + bool(used.get(self.flaw)) for name, values in given.items()}


class Level(Flawed, api.SoundFeature):
    def frames(self, audio):
        samples, times = audio.samples(), audio.steps(0.1)[:, 1]
        ahead = 0.005 * (self.flaw == "centred frames")
        levels = np.array([[audio.heard(samples, time + ahead, 200).std()] for time in times])
        return times, levels / (samples.max() if self.flaw == "scales by the peak" else 1)


class Hearing(Flawed, api.Model):
    uses_audio = True
    uses_reading = False

    @property
    def uses_annotations(self):
        return self.flaw != "unkeyed audio"

    def activations(self, request, context):
        return {"0": Level(flaw=self.flaw).values(request.stimuli)}


class Means(Flawed, api.Learner):
    def fit(self, request, context):
        task, split = request.task, request.split
        mean = task.targets.values[slice(None) if self.flaw == "all targets" else split.train]
        mean = mean.mean(axis=0)
        if self.flaw == "all texts":
            mean = mean + sum(ord(text[0]) for text in task.stimuli.texts)
        return api.Fitted(np.tile(mean, (len(split.test) + (self.flaw == "extra row"), 1)))


class Normal(Flawed, api.Init):
    def apply(self, network):
        for name, tensor in network.module.named_parameters():
            owner = network.module.get_submodule(name.rpartition(".")[0])
            if self.flaw == "only Linear" and not isinstance(owner, torch.nn.Linear):
                continue
            seed = {"fixed seed": int(api.digest(name)[:8], 16), "one stream": network.seed}
            seed["unseeded"] = random.getrandbits(32)
            generator = network.generator(name)
            if self.flaw in seed:
                generator.manual_seed(seed[self.flaw])
            tensor.data.normal_(generator=generator)
            if self.flaw == "infinite":
                tensor.data /= 0


class FirstUnits(Flawed, api.Selection):
    def widths(self, given):
        return {"first": 3}

    def choose(self, units):
        taken = {
            "too few": [0, 1],
            "twice": [0, 1, 1],
            "from the end": [0, 1, -1],
            "unseeded": random.sample(range(20), 3),
            "hidden seed": [0, 1, 2 + units.seed],
        }.get(self.flaw, [0, 1, 2])
        return {"other" if self.flaw == "renames" else "first": {"0": np.array(taken)}}


class Centre(Flawed, api.Projection):
    _mean: np.ndarray

    def fit(self, training, context):
        self._mean = mean = training.mean(axis=0)
        if self.flaw == "in place":
            training -= mean
        return {
            "refits": lambda rows: rows - rows.mean(axis=0),
            "one state": lambda rows: rows - self._mean,
            "flat": lambda rows: rows[:, 0],
        }.get(self.flaw, lambda rows: rows - mean)


class Letters(Flawed, api.Feature):
    def values(self, stimuli):
        values = np.array([len(text) for text in stimuli.texts], float)
        return {
            "short": values[1:],
            "hash": [hash(text) % 1000 for text in stimuli.texts],
            "z-score": values / values.std(),
            "runs on": np.roll(values, 1),
        }.get(self.flaw, values)


def least_squares(x, y, fit, test):
    return x[test] @ np.linalg.lstsq(x[fit], y[fit])[0]


class Error(Flawed, api.Metric):
    def score(self, features, task, split, context):
        y, every = task.targets.values, np.arange(len(features))
        if self.flaw == "in place":
            features -= 1
        if self.flaw == "first layer kept":
            features = context.once("features", lambda: features)
        fit = every if self.flaw == "fits on all" else split.train
        error = ((least_squares(features, y, fit, split.test) - y[split.test]) ** 2).mean(axis=0)
        score = {"lower is better": error, "one number": -error.mean()}.get(self.flaw, -error)
        inner = score if self.flaw == "picks on test" else None
        return api.FoldScores({"fit": score}, inner=inner)


class Linear(Flawed, api.Readout):
    def predict(self, bands, targets, split, context):
        x, y = np.hstack(list(bands.values())), targets.values
        x = x - x[slice(None) if self.flaw == "centres on all" else split.train].mean(axis=0)
        mean = y[slice(None) if self.flaw == "mean of all" else split.train].mean(axis=0)
        values = least_squares(x, y - mean, split.train, split.test) + mean
        columns = slice(len(targets) - (self.flaw == "drops a target"))
        yield api.Prediction(columns, values[:, columns])


class Agreement(Flawed, api.Scorer):
    def score(self, predicted, observed):
        score = (predicted * observed).mean(axis=0)
        with np.errstate(invalid="ignore"):
            return {
                "negated": -score,
                "pools targets": score / observed.std(),
                "divides by zero": score / predicted.std(axis=0),
            }.get(self.flaw, score)


class Lazy:
    def __init__(self, values):
        self.values, self.shape = values, values.shape

    def __getitem__(self, index):
        return self.values[index] / self.values[index].std()


class Study(Flawed, api.Benchmark):
    def tasks(self, protocol):
        task = testing.sample_task()
        ids, values = task.stimuli.ids, task.targets.values
        changes = {
            "unseeded": {"targets": replace(task.targets, values=values + random.random())},
            "scales chunks": {"targets": replace(task.targets, values=Lazy(values), key="key")},
            "splits a group": {"folds": [api.Fold(ids[10:], ids[:10])]},
            "own protocol": {"protocol": api.Protocol()},
            "lambda": {"to_rows": lambda items: items},
        }.get(self.flaw, {})
        return [replace(task, **{"protocol": protocol} | changes)][self.flaw == "empty" :]


FLAWS = {
    Lengths: {
        "shapes": ["twin layers", "drops a row", "drops a layer", "NaN"],
        "key": ["keeps state"],
        "determinism": ["unseeded", "hash"],
        "seeds": ["hidden seed", "ignores the seed"],
        "batching": ["padding", "other layers"],
        "documents": ["centres"],
        "reading": ["looks ahead", "always has context"],
    },
    Undeclared: {"reading": ["reading", "annotations"]},
    Level: {"future": ["centred frames", "scales by the peak"]},
    Hearing: {"key": ["unkeyed audio"], "future": ["scales by the peak"]},
    Means: {"shapes": ["extra row"], "test-rows": ["all targets", "all texts"]},
    Normal: {
        "shapes": ["infinite"],
        "determinism": ["unseeded"],
        "seeds": ["fixed seed", "one stream"],
        "architectures": ["only Linear"],
    },
    FirstUnits: {
        "shapes": ["too few", "twice", "from the end", "renames"],
        "determinism": ["unseeded"],
        "seeds": ["hidden seed"],
    },
    Centre: {"shapes": ["flat"], "inputs": ["in place"], "test-rows": ["refits", "one state"]},
    Letters: {"shapes": ["short"], "determinism": ["hash"], "documents": ["z-score", "runs on"]},
    Error: {
        "shapes": ["one number"],
        "inputs": ["in place"],
        "determinism": ["first layer kept"],
        "signal": ["lower is better"],
        "test-rows": ["fits on all", "picks on test"],
    },
    Linear: {"shapes": ["drops a target"], "test-rows": ["centres on all", "mean of all"]},
    Agreement: {
        "shapes": ["divides by zero"],
        "batching": ["pools targets"],
        "signal": ["negated"],
    },
    Study: {
        "shapes": ["empty"],
        "determinism": ["unseeded"],
        "batching": ["scales chunks"],
        "folds": ["splits a group"],
        "protocol": ["own protocol"],
        "key": ["lambda"],
    },
}
CASES = [(cls, rule, flaw) for cls in FLAWS for rule, flaws in FLAWS[cls].items() for flaw in flaws]


def check(plugin, **options):
    getattr(testing, f"check_{plugin.kind}")(plugin, **options)


@pytest.mark.parametrize("cls", FLAWS)
def test_without_its_flaw_a_plugin_passes(cls):
    check(cls())


@pytest.mark.parametrize("cls, rule, flaw", CASES)
def test_a_flaw_breaks_its_rule(cls, rule, flaw):
    with pytest.raises(testing.ContractError, match=cls.__name__) as raised:
        check(cls(flaw=flaw))
    assert raised.value.rule == rule


def test_a_metric_may_declare_that_lower_is_better():
    class Loss(Error):
        def score(self, *arguments):
            return api.FoldScores(super().score(*arguments).values, lower_is_better=True)

    check(Loss(flaw="lower is better"))
    with pytest.raises(testing.ContractError, match="signal"):
        check(Loss())


def test_every_rule_is_shown_to_fail():
    assert {rule for _, rule, _ in CASES} == set(RULES)


@pytest.mark.parametrize(
    "plugin, rule", [(Letters(flaw="z-score"), "documents"), (Centre(flaw="refits"), "test-rows")]
)
def test_a_rule_may_be_skipped_by_name(plugin, rule):
    check(plugin, skip=[rule])
    with pytest.raises(InputError, match=f"Did you mean '{rule}'"):
        check(plugin, skip=[rule[:-1]])
