"""GPT-2 on the mean response of Pereira et al.'s language network, against independent scripts."""

import pytest
from support.builders import LENGTH, score

GPT2 = {"use": "hf", "checkpoint": "openai-community/gpt2", "layers": [0, 3, 6, 9, 12]}
EXPECTED = {
    "trained": [0.42, 0.46, 0.48, 0.44, 0.35],
    "untrained": [0.41, 0.35, 0.32, 0.32, 0.33],
}


@pytest.fixture
def pereira(real_data):
    path = real_data("pereira2018/language_network_mean.csv")
    return {
        "use": "table",
        "path": path,
        "text": "sentence",
        "responses": "response",
        "group": "passage",
    }


def test_length_and_position(run, pereira):
    both = {"name": "both", "use": "features", "features": [*LENGTH["features"], "position"]}
    results = run([LENGTH, both], [pereira])
    assert score(results, model="length") == pytest.approx(0.43, abs=0.05)
    assert score(results, model="both") == pytest.approx(0.48, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPECTED)
def test_gpt2(run, pereira, name):
    results = run([GPT2 | {"init": None if name == "trained" else name}], [pereira])
    scores = [score(results, layer=str(layer)) for layer in GPT2["layers"]]
    assert scores == pytest.approx(EXPECTED[name], abs=0.05)
