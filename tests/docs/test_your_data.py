"""Follows docs/your-data.md as it is written."""

import re
import runpy
from pathlib import Path

import pytest
from support.builders import score
from support.paths import ROOT
from support.readers import long_table

import harness

GUIDE = ROOT / "docs" / "your-data.md"


@pytest.mark.parametrize("size", ["tiny", pytest.param("real", marks=pytest.mark.slow)])
def test_the_guide_leads_from_files_to_scores(command, tiny, size):
    text = GUIDE.read_text(encoding="utf-8")
    if size == "tiny":
        text = text.replace("distilbert/distilgpt2", tiny())
    for language, block in re.findall(r"```(python|yaml|sh)\n(.*?)```", text, re.DOTALL):
        if language != "sh":
            Path(block.split()[1]).write_text(block, encoding="utf-8")
            continue
        for program, *arguments in map(str.split, block.splitlines()):
            if program == "python":
                runpy.run_path(*arguments)
            else:
                status, _, errors = command(*arguments)
                assert status == 0, errors

    results = harness.load("results/sentences", "results/story")
    assert "subject:03" in set(results.scores.target) and "flags" not in results.scores
    assert score(results, model="length", target="IFG") > 0.7
    assert score(results, model="word-rate", target="STG") > 0.5
    for model in ("distilgpt2", "untrained"):
        assert score(results, model=model, target="STG") > 0.3
        assert score(results, model=model, target="ATL") < 0.3
        assert abs(score(results, model=model, target="IFG", metric="partial_r")) < 0.15
        assert abs(score(results, model=model, target="V1")) < 0.15


@pytest.mark.figures
@pytest.mark.heavy
def test_the_reading_guide_leads_from_a_long_table_to_gain_against_perplexity(command, tiny):
    text = (ROOT / "docs" / "reading.md").read_text(encoding="utf-8")
    text = text.replace("distilbert/distilgpt2", tiny()).replace(
        "sentences: 120", "corpus: simulated"
    )
    text = text.replace("EleutherAI/pythia-70m", tiny("llama"))
    long_table().to_csv("long.csv", index=False)
    Path("reading.yaml").write_text(re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)[0])
    for line in re.findall(r"```sh\n(.*?)```", text, re.DOTALL)[0].splitlines():
        status, _, errors = command(*line.split()[1:])
        assert status == 0, errors
    quality = harness.load("results/reading").quality
    assert quality.metric.tolist() == ["delta_loglik"] * 3 and quality.bits_per_byte.notna().all()
    assert list(Path("results/reading/figures").glob("*quality*"))
    assert Path(re.search(r'read.csv\("(.*)"', text)[1]).is_file()
