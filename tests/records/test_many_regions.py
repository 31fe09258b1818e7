"""Regions are summarised in batches, which must not mix them."""

import numpy as np
import pandas as pd
import pytest
from support.builders import ARRAYS_PLUGIN, sentences

from harness.scoring import summary


def test_each_of_many_regions_scores_as_it_does_alone(run, monkeypatch):
    monkeypatch.setattr(summary, "_AT_ONCE", 3)
    random, names = np.random.default_rng(0), [f"c{index}" for index in range(7)]
    np.save("x.npy", layers := random.normal(size=(3, 48, 2)))
    table = pd.DataFrame({"text": sentences(48), "group": np.arange(48) // 4})
    for index, name in enumerate(names):
        table[name] = layers[index % 3, :, 0] + random.normal(size=48) * (index + 1) / 8
    table.to_csv("y.csv", index=False)
    entry = {"use": "table", "path": "y.csv", "text": "text", "group": "group"}
    entry |= {"controls": ["char_count"], "folds": {"count": 3, "inner": 2}}
    entries = [entry | {"name": name, "responses": [name]} for name in ("c1", "c5", "c6")]
    model = {"use": "layers", "path": "x.npy"}
    results = run([model], [entry | {"responses": names}, *entries], plugins=[ARRAYS_PLUGIN])
    [together, *alone] = results.cells
    assert list(together.record.targets) == ["all", *names]
    for cell in alone:
        name = cell.benchmark
        assert together.record.targets[name].chosen == [str(names.index(name) % 3)] * 3
        ours, theirs = (
            results.scores.query(f"benchmark == '{benchmark}' and target == '{target}'")
            .set_index(["metric", "layer"])[["score", "ci_low", "ci_high"]]
            .astype(float)
            for benchmark, target in (("table", name), (name, "all"))
        )
        assert ours.index.equals(theirs.index)
        assert ours.to_numpy() == pytest.approx(theirs.to_numpy(), abs=1e-5, nan_ok=True)
