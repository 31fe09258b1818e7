"""`harness init`: each starter runs as it is written, once its data are there."""

import re
from pathlib import Path

import pytest
import yaml
from support.builders import response_table, score
from support.readers import long_table
from support.stories import write_study

import harness
from harness import cli
from harness.cli.starters import STARTERS
from harness.suite.loading import load_suite


def write_data(kind):
    """Simulated files, under the names and columns that the starter's comments give."""
    if kind == "sentences":
        response_table().rename(columns={"text": "sentence"}).to_csv("responses.csv", index=False)
    elif kind == "reading-times":
        long_table(stories=4).to_csv("times.csv", index=False)
    elif kind == "story":
        write_study("ab", scans=40)
        for folder in ("words", "bold"):
            Path(folder).mkdir()
        for run in "123":
            Path(f"words_{run}.csv").rename(f"words/run-{run}.csv")
            for subject in "ab":
                Path(f"{subject}_{run}.npy").rename(f"bold/sub-{subject}_run-{run}.npy")


@pytest.mark.parametrize(
    "kind, planted, least",
    [
        ("sentences", {"model": "length", "target": "roi_a"}, 0.5),
        ("story", {"model": "word-rate"}, 0.4),
        ("reading-times", {"model": "distilgpt2", "metric": "r2_controls"}, 0.1),
        ("probes", {"model": "distilgpt2", "target": "pos12", "metric": "accuracy_identity"}, 0.8),
    ],
)
@pytest.mark.heavy
def test_a_starter_runs(command, tiny, kind, planted, least):
    assert command("init", kind)[0] == 0
    write_data(kind)
    suite = Path(f"{kind}.yaml")
    text = suite.read_text().replace("distilbert/distilgpt2", tiny())
    suite.write_text(text.replace("corpus: gum", "corpus: simulated"))
    for step in ("validate", "run"):
        status, _, errors = command(step, suite)
        assert status == 0, errors
    results = harness.load(f"results/{kind}")
    assert score(results, **planted) > least
    assert results.twins == {"untrained": "distilgpt2"}


@pytest.mark.parametrize("kind", STARTERS)
def test_a_starter_is_valid_with_the_options_that_its_comments_offer(command, kind):
    status, output, _ = command("init", kind, "--out", "my suite.yaml")
    assert status == 0 and "harness run 'my suite.yaml'" in output
    text = Path("my suite.yaml").read_text()
    offered = re.sub(r"^    # (\w+: )", r"    \1", text, flags=re.MULTILINE)
    assert yaml.safe_load(offered) != yaml.safe_load(text)
    for each in (text, offered):
        assert len(load_suite(yaml.safe_load(each)).benchmarks) == 1
    assert kind in cli.suites.init.__annotations__["kind"].__metadata__[0].help


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["story"], "story.yaml exists. Name a new file with --out."),
        (["probes", "--out", "."], "exists"),
        (["probes", "--out", "absent/p.yaml"], "Cannot write"),
        (["probe"], "Did you mean 'probes'?"),
        (["fmri"], "Choose from: probes, reading-times, sentences, story."),
    ],
)
def test_a_refusal_writes_nothing(command, arguments, message):
    Path("story.yaml").write_text("mine")
    status, _, errors = command("init", *arguments)
    assert (status, message in errors) == (2, True)
    assert {file.name: file.read_text() for file in Path().iterdir()} == {"story.yaml": "mine"}
