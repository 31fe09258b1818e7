"""distilgpt2 against the scores of brainscore-language 2.3.0, on files in Brain-Score's layout.

The files' responses are simulated, except Tuckute's. Run with `-s` to see the differences.
"""

import pandas as pd
import pytest
from support.builders import LENGTH, score

DISTILGPT2 = {"use": "hf", "checkpoint": "distilbert/distilgpt2", "layers": [3, 6]}
FILES = {
    "pereira2018": "assy_Pereira2018_language.nc",
    "fedorenko2016": "assy_Fedorenko2016_language.nc",
    "tuckute2024": "assy_Tuckute2024_language.nc",
    "blank2014": "assy_Blank2014_fROI.nc",
}
TOLERANCES = {"brainscore-ridge": 0.0005, "brainscore-linear": 0.003}
# Repeated first words make this fit rank-deficient, and Brain-Score solves it in float32.
RANK_DEFICIENT = ("fedorenko2016", "brainscore-linear", 6)


def entry(real_data, dataset, protocol):
    path = real_data(f"brainscore_standin/{FILES[dataset]}")
    return {"name": protocol, "use": dataset, "protocol": protocol, "path": str(path)}


@pytest.mark.parametrize(
    "dataset",
    [
        "pereira2018",
        "fedorenko2016",
        "tuckute2024",
        pytest.param("blank2014", marks=pytest.mark.slow),
    ],
)
def test_scores_match_brainscores(run, real_data, dataset):
    peer = pd.read_csv(real_data("brainscore_standin/peer_scores.csv")).fillna("all")
    peer = peer[peer.benchmark == dataset]
    entries = [entry(real_data, dataset, name) | {"ceiling": "none"} for name in TOLERANCES]
    results = run([DISTILGPT2], entries)
    peer["difference"] = [
        score(results, benchmark=row.protocol, target=row.experiment, layer=str(row.layer))
        - row.score
        for row in peer.itertuples()
    ]
    print(peer.to_string())
    assert len(peer) >= 4
    for row in peer.itertuples():
        excepted = (dataset, row.protocol, row.layer) == RANK_DEFICIENT
        assert abs(row.difference) < (0.04 if excepted else TOLERANCES[row.protocol]), row


@pytest.mark.slow
def test_openai_gpt_gives_its_published_score_on_tuckutes_real_responses(run, real_data):
    model = {"use": "hf", "checkpoint": "openai-community/openai-gpt", "layers": [12]}
    results = run([model], [entry(real_data, "tuckute2024", "brainscore-ridge")])
    assert score(results) == pytest.approx(0.337, abs=0.0005)


def test_the_extrapolated_ceiling_matches_brainscores(run, real_data):
    results = run([LENGTH], [entry(real_data, "blank2014", "brainscore-linear")])
    assert results.cells[0].record.ceiling == pytest.approx(0.4414, abs=0.01)
