"""The least that a subclass of each base had to define in the first release. Never modernise it."""

import numpy as np

from harness import api, hookimpl


class Lengths(api.Model):
    def activations(self, request, context):
        return {
            "0": np.array([[len(t), t.count(" "), t.count("e")] for t in request.stimuli.texts])
        }


class Oracle(api.Learner):
    def fit(self, request, context):
        texts = request.task.stimuli.texts
        return api.Fitted(np.array([[len(texts[row])] for row in request.split.test], float))


class Halved(api.Init):
    def apply(self, network):
        for tensor in network.module.parameters():
            tensor.data /= 2


class FirstTwo(api.Selection):
    def widths(self, given):
        return dict.fromkeys(given, 2)

    def choose(self, units):
        return {layer: {layer: np.arange(2)} for layer in units.widths}


class Centred(api.Projection):
    def fit(self, training, context):
        return lambda rows: rows - training.mean(axis=0)


class Letters(api.Feature):
    def values(self, stimuli):
        return np.array([len(text) for text in stimuli.texts])


class Agreement(api.Metric):
    def score(self, features, task, split, context):
        pair = features[split.test, 0], task.targets.values[split.test, 0]
        r = np.corrcoef(*pair)[0, 1:]
        return api.FoldScores({"r": r}, inner=r)


class LeastSquares(api.Readout):
    def predict(self, bands, targets, split, context):
        x = np.column_stack([*bands.values(), np.ones(len(targets.values))])
        for columns, y in targets.chunks():
            weights = np.linalg.lstsq(x[split.train], y[split.train])[0]
            yield api.Prediction(columns, x[split.test] @ weights)


class Error(api.Scorer):
    def score(self, predicted, observed):
        return np.abs(predicted - observed).mean(axis=0)


class Counted(api.Benchmark):
    """The target is the length of the text."""

    def tasks(self, protocol):
        texts = [" ".join(["bee" + "s" * (row % 3)] * (1 + row % 5)) for row in range(24)]
        documents = [api.Document.from_parts(f"d{i}", [(f"i{i}", t)]) for i, t in enumerate(texts)]
        targets = api.Targets(np.array([[len(text)] for text in texts], float), ["length"])
        stimuli = api.Stimuli(tuple(documents))
        return [api.Task(stimuli=stimuli, targets=targets, protocol=protocol)]


class Ours(api.Dataset):
    def options(self, folder):
        return {"path": folder / "table.csv", "text": "sentence", "responses": ["roi_a"]}


@hookimpl
def harness_models():
    return {"lengths": Lengths, "oracle": Oracle}


@hookimpl
def harness_inits():
    return {"halved": Halved}


@hookimpl
def harness_transforms():
    return {"first_two": FirstTwo, "centred": Centred}


@hookimpl
def harness_features():
    return {"letters": Letters}


@hookimpl
def harness_metrics():
    return {"agreement": Agreement, "least_squares": LeastSquares, "error": Error}


@hookimpl
def harness_benchmarks():
    return {"counted": Counted, "ours": Ours}
