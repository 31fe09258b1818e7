"""The README's first suite and docs/tutorial.md, on the real data, as they are written."""

import html
import re
from pathlib import Path

import pytest
from support.doc_blocks import ROOT, blocks_of, commands_of

import harness

NUMBER = r"-?\d+\.\d+"


def plain(text):
    return " ".join(text.replace("−", "-").split())


def shows(output, quoted):
    """Whether the output has this text. Another processor may change a number's last digit."""
    pattern = f"({NUMBER})".join(map(re.escape, re.split(NUMBER, plain(quoted))))
    numbers = [float(number) for number in re.findall(NUMBER, plain(quoted))]
    return any(
        [float(number) for number in found.groups()] == pytest.approx(numbers, abs=0.0011)
        for found in re.finditer(pattern, plain(output))
    )


def test_only_the_last_digit_of_a_quotation_may_differ():
    output = "Rank  Model\n 1    a   0.129 [-0.047, 0.212]"
    assert shows(output, "1 a 0.130 [−0.047, 0.212]")
    for wrong in ("1 a 0.132 [-0.047, 0.212]", "1 a 0.129 [0.047, 0.212]", "2 a 0.129"):
        assert not shows(output, wrong)


@pytest.mark.heavy
@pytest.mark.figures
def test_the_tutorial_shows_what_the_product_gives(command, real_data, monkeypatch):
    monkeypatch.setenv("HARNESS_DATA_DIR", str(real_data("alice").parent))
    if command("fetch", "alice")[0]:
        pytest.skip("needs distilgpt2")
    page, output = ROOT / "docs" / "tutorial.md", ""
    for block in blocks_of(page):
        if block.language == "yaml":
            assert block.text in (ROOT / "suites/alice.yaml").read_text(encoding="utf-8")
        elif block.language == "text":
            for line in block.text.splitlines():
                for part in line.split("..."):
                    assert shows(output, part), f"{block} should be from:\n{output}"
        for program, *arguments in commands_of(block.text) if block.language == "sh" else ():
            if program == "harness":
                status, output, errors = command(*arguments)
                assert status == 0, errors

    pages = [Path("results/alice/index.html"), *Path("results/alice/pages").glob("*.html")]
    report = "".join(each.read_text(encoding="utf-8") for each in pages)
    report = html.unescape(re.sub(r"<[^>]+>", "", report))
    text = page.read_text(encoding="utf-8")
    quotations = re.findall(r"(?:^> .*\n)+", text, re.MULTILINE)
    assert quotations
    for quotation in quotations:
        for part in re.sub(r"^> ", "", quotation, flags=re.MULTILINE).split("..."):
            assert shows(report, part), f"The report does not say: {part}"
    for name in re.findall(r"`(results/alice/[\w./-]+)`", text):
        assert Path(name).exists(), name


@pytest.mark.heavy
def test_the_readmes_first_suite_needs_no_file_of_the_readers(
    command, real_data, monkeypatch, tiny
):
    monkeypatch.setenv("HARNESS_DATA_DIR", str(real_data("pieman").parent))
    suite = next(block for block in blocks_of(ROOT / "README.md") if block.language == "yaml")
    Path("suite.yaml").write_text(suite.text.replace("EleutherAI/pythia-70m", tiny("gpt_neox")))
    status, _, errors = command("run", "suite.yaml")
    assert status == 0, errors
    assert harness.load("results/suite").leaderboard.score.notna().tolist() == [True, True]
