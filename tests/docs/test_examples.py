"""The suites in `examples/`, as they stand but for tiny models and simulated recordings."""

import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml
from support.builders import response_table, save_tiny_model, score
from support.doc_blocks import blocks_of, commands_of
from support.paths import ROOT
from support.sounds import save_speech_model
from support.stories import FEW, write_study

import harness
from harness.extraction.cache import entries

EXAMPLES = ROOT / "examples"


@pytest.fixture
def example(tiny):
    """Copies the examples here, with a tiny model for each checkpoint and a story for Alice."""
    shutil.copytree(EXAMPLES, ".", dirs_exist_ok=True)

    def example(name, **model_changes):
        suite = yaml.safe_load(Path(name).read_text())
        for model in (model for model in suite["models"] if model["use"] == "hf"):
            model |= {"checkpoint": tiny(), "layers": [0, 2]} | model_changes
        for index, entry in enumerate(suite["benchmarks"]):
            entry = {"use": entry} if isinstance(entry, str) else entry
            if entry["use"] == "alice":
                entry = {"name": "alice"} | entry | write_study("a", "1", scans=90)
                entry |= {"simulated": True, "high_pass": None, "trim": [6, 0]}
            suite["benchmarks"][index] = entry | {"folds": FEW}
        Path(name).write_text(yaml.safe_dump(suite).replace("layer: 6", "layer: 2"))
        return name

    return example


def finished(suite):
    results = harness.run(suite, out="out", progress=False)
    assert [cell.record.error for cell in results.failed] == []
    return results


def by_layer(results):
    rows = results.scores.query("target == 'all' and metric == 'r' and seed == 0")
    return rows.pivot(index="model", columns="layer", values="score")


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def test_each_is_valid_as_it_stands(command, path):
    assert command("validate", path, "--no-data")[0] == 0


def test_checkpoints(example):
    """A folder has no revisions, so each step is a folder."""
    steps = [0, 64, 512, 4000, 32000, 143000]
    for step in steps:
        save_tiny_model("gpt_neox", f"step{step}", seed=step)
    results = finished(example("checkpoints.yaml", checkpoint="step{step}", revision=None))
    assert sorted(results.scores["step"].dropna().unique()) == steps
    assert by_layer(results)["2"].nunique() == len(steps)
    assert not [entry.label for entry in entries() if "pythia" in entry.label]


def test_reinit(example, command):
    suite = example("reinit.yaml")
    assert "h.0.mlp.c_fc.weight, h.1.mlp.c_fc.weight" in command("run", suite, "--dry-run")[1]
    scores = by_layer(finished(suite))
    assert (scores["0"].nunique(), scores["2"].nunique()) == (1, 5)


def test_context(example, tmp_path):
    save_tiny_model("gpt2", "long", max_position_embeddings=256)
    results = finished(example("context.yaml", checkpoint="long"))
    assert sorted(results.scores["words"].dropna().unique()) == [0, 1, 4, 16, 64]
    assert by_layer(results)["2"].nunique() == 10


def test_scrambled(example, command):
    table = response_table().rename(columns={"text": "sentence", "roi_a": "lang_LH_a"})
    table.to_csv("bold_response_LH.csv", index=False)
    suite = example("scrambled.yaml")
    assert command("stimuli", suite)[0] == 0
    runpy.run_path("scramble.py")["main"]("stimuli/sentences.csv", "scrambled.csv")
    texts = pd.read_csv("scrambled.csv").map(lambda text: str(text).split())
    assert texts["shuffled"].map(sorted).equals(texts["bare"].map(sorted))
    assert (texts["shuffled"] != texts["bare"]).all()
    scores = by_layer(finished(suite))["2"]
    assert scores["bare-fit-on-bare"] == pytest.approx(scores["bare"], abs=1e-9)
    assert len(scores) == 9 and scores.round(6).nunique() == 8


def test_the_speech_guide_and_then_the_example_on_its_files(command, tiny):
    """The guide's example is run as it stands among the slow tests."""
    follow_speech_guide(command, save_speech_model("whisper", Path("whisper").resolve()))
    suite = yaml.safe_load((EXAMPLES / "speech.yaml").read_text().replace("layer: 6", "layer: 1"))
    speech, text = suite["models"]
    speech |= {"checkpoint": "./whisper", "window": 1, "layers": [1]}
    text |= {"checkpoint": tiny(), "layers": [1]}
    for entry in suite["benchmarks"]:
        entry |= {"regions": ["A1", "V1"], "delays": [2], "simulated": True}
    results = finished(suite)
    assert score(results, model="speech", benchmark="story", target="A1") > 0.7
    own = {"model": "speech", "benchmark": "beyond-speech", "target": "A1"}
    assert abs(score(results, metric="unique_r2", **own)) < 0.05


@pytest.mark.slow
def test_the_speech_guide_with_whisper(command):
    follow_speech_guide(command, "openai/whisper-tiny")


def follow_speech_guide(command, checkpoint):
    script, suite, commands, *_ = blocks_of(ROOT / "docs" / "speech.md")
    script.save()
    suite.file.write_text(suite.text.replace("openai/whisper-tiny", checkpoint))
    (_, path), (_, *arguments) = commands_of(commands.text)
    runpy.run_path(path)
    status, _, errors = command(*arguments)
    assert status == 0, errors
    results = harness.load("results/sound")
    for model in ("whisper", "untrained"):
        assert score(results, model=model, target="A1") > 0.7
        assert score(results, model=model, target="A1", metric="partial_r") < 0.35
        assert abs(score(results, model=model, target="V1")) < 0.25


def test_injection():
    suite = yaml.safe_load((EXAMPLES / "injection.yaml").read_text())
    save_tiny_model("gpt2", "wide", hidden_size=64, max_position_embeddings=256)
    for model in suite["models"]:
        model |= {"checkpoint": "wide", "layers": [1, 3]}
    suite["benchmarks"][0] |= {"corpus": "simulated", "sentences": 60, "skip": 5}
    rows = finished(suite).scores.query("target == 'tree_depth' and metric == 'accuracy'")
    scores = rows.pivot(index="model", columns="layer", values="score")
    assert scores.loc["64 units", "3"] > 0.9 > scores.loc["unchanged", "3"]
    assert scores.loc["16 units", "1"] > scores.loc["1 units", "1"] > scores.loc["unchanged", "1"]
