from pathlib import Path

import pytest
from support.builders import LENGTH, SMALL

from harness import InputError
from harness.suite.loading import load_suite
from harness.suite.matrix import expand


def test_whole_values_keep_their_type_and_other_braces_stay():
    entry = {"use": "m", "name": "s{step}", "a": "{step}", "b": ["{subject}/{step}", {"c": "{k}"}]}
    found = list(expand(entry | {"matrix": {"step": [0, 512], "k": [[1, 2]]}}))
    assert [each["name"] for each, _ in found] == ["s0-k=1+2", "s512-k=1+2"]
    assert (found[1][0]["a"], found[1][0]["b"]) == (512, ["{subject}/512", {"c": [1, 2]}])
    assert found[1][1].variables == {"step": 512, "k": "1+2"}


def test_a_placeholder_needs_no_quotes_and_a_revision_keeps_its_zeros():
    Path("s.yaml").write_text(
        "models:\n"
        "  - {use: hf, checkpoint: a/b, revision: {rev}, context: {words: {n}},\n"
        "     matrix: {rev: [007, 1e3], n: [4]}}\n"
        "benchmarks: [simulated]\n"
    )
    models = load_suite("s.yaml").models
    assert [model.plugin.revision for model in models] == ["007", "1e3"]
    assert [model.name for model in models] == ["hf-rev=007-n=4", "hf-rev=1e3-n=4"]
    assert models[0].reading["context"].words == 4


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ({"unused": [1, 2]}, "No option uses"),
        ({"layer": [1]}, "scores.csv has a column"),
        ({"n": [1, 1]}, "only once"),
        ({"n": 3}, "Give a list"),
        ({k: list(range(100)) for k in "nabcdefg"}, "limit of 10,000"),
    ],
)
def test_bad_sweeps_are_refused(matrix, message):
    model = {"use": "random_embedding", "width": "{n}", "matrix": matrix}
    with pytest.raises(InputError, match=message):
        load_suite({"models": [LENGTH, model], "benchmarks": [SMALL]})
