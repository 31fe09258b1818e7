"""Simulated responses that tuning can, or cannot, help a tiny network to predict."""

import numpy as np
import pandas as pd
from support.builders import activations, sentences, stimuli_of

ROWS, TARGETS = 400, 6
KINDS = ["new-features", "frozen-features", "noise"]


def planted_suite(checkpoint, kind, seed):
    """Half of each response's variance is signal, unless it is all `noise`.

    `new-features` are random values of words, which 16 frozen units cannot span. `frozen-features`
    are sums of the last layer's own units. Writes the table to the working folder.
    """
    random = np.random.default_rng(seed)
    texts = list(dict.fromkeys(sentences(2 * ROWS, seed)))[:ROWS]
    untuned = {"name": "untuned", "use": "hf", "checkpoint": checkpoint, "layers": [3]}
    if kind == "frozen-features":
        model = {"use": "hf", "checkpoint": checkpoint}
        causes = activations(model, stimuli_of(*([text] for text in texts)), ["3"])["3"]
    else:
        words = pd.Series(texts).str.lower().str.findall(r"\w+").explode()
        causes = pd.get_dummies(words).groupby(level=0).mean().to_numpy()
    signal = causes @ random.normal(size=(causes.shape[1], TARGETS))
    signal = (signal - signal.mean(axis=0)) / signal.std(axis=0) * (kind != "noise")
    table = pd.DataFrame(signal + random.normal(size=signal.shape)).add_prefix("roi_")
    table.assign(text=texts).to_csv(path := f"{kind}-{seed}.csv", index=False)

    tuned = untuned | {"name": "tuned", "use": "tuned", "score_by": "readout"}
    tuned |= {"head_controls": True, "head_input": "mean", "head_epochs": 10, "full_epochs": 10}
    tuned |= {"head_learning_rate": 1e-2, "learning_rate": 3e-3}
    benchmark = {"use": "table", "path": path, "responses": ["roi_*"], "simulated": True}
    benchmark |= {"protocol": "blocked-v2", "folds": {"count": 4, "inner": 3}}
    return {"models": [untuned, tuned], "benchmarks": [benchmark]}
