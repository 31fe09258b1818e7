"""Every link and every fenced block of the README and the docs.

| Block | Checked | Run |
|---|---|---|
| `yaml` | as a suite, an entry or an entry's options | a suite of simulated data, on a tiny model |
| `sh` | commands, options, make targets, extras | `harness` commands that need no download |
| `python` | compiled | always, beside stand-ins for `suite.yaml` and `results/NAME` |
| `text` | not at all | never |

A page's blocks run in order in one folder. One whose first line is such as `# story.yaml` is saved
as that file. To leave a block out, put `<!-- not run: the reason -->` on the line above it.
"""

import json
import re
import runpy
import shutil
import tomllib
from contextlib import chdir, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import pytest
import typer
import yaml
from support.builders import LENGTH
from support.doc_blocks import PAGES, ROOT, blocks_of, commands_of, readings_of, suites_around
from support.stories import FEW, RATE, write_study

import harness
from harness import InputError, cli
from harness.options.registry import Registry
from harness.suite.loading import load_suite

# Pages whose code another test follows step by step. Their suites and commands are still checked.
RUN_ELSEWHERE = {
    "tutorial.md": "test_first_steps.py",
    "your-data.md": "test_your_data.py",
    "fmri-files.md": "test_fmri_files.py",
    "transcripts.md": "test_transcripts.py",
    "meg-eeg.md": "test_sensors.py",
    "speech.md": "test_examples.py",
}
ADVICE = (
    "Correct it or, if it cannot work here, put `<!-- not run: the reason -->` on the line above. "
    "The top of tests/docs/test_docs.py says how blocks are checked."
)

BLOCKS = [block for page in PAGES for block in blocks_of(page)]
COMMAND_LINE = typer.main.get_command(cli.app)


@contextmanager
def blaming(block):
    try:
        yield
    except Exception as error:
        error.add_note(f"This is the {block.language} block at {block}. {ADVICE}")
        raise


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_names_of_commands_resolve(page):
    text = page.read_text(encoding="utf-8")
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), f"{page.name} links to {path}, which does not exist."
        assert not anchor or anchor in anchors(target), f"{target.name} has no #{anchor}."
    for name, rest in re.findall(r"`harness ([a-z][\w-]*)([^`]*)`", text):
        options = {option for each in command_named(name).params for option in each.opts}
        assert set(re.findall(r"--[\w-]+", rest)) <= options | {"--help"}, f"{name}{rest}"
    for target in re.findall(r"`make ([a-z][\w-]*)", text):
        check_command(["make", target])


def command_named(name):
    assert name in COMMAND_LINE.commands, f"There is no command `harness {name}`."
    return COMMAND_LINE.commands[name]


def check_command(words, files=()):
    program, *arguments = words
    if program == "harness":
        if "--help" not in arguments:
            name, *rest = arguments
            suite = command_named(name).make_context(name, rest).params.get("suite")
            built_in = [offer.name for offer in Registry().offers("suite")]
            assert not suite or suite.endswith(".yaml") or suite in built_in, suite
            assert not str(suite).startswith("suites/") or (ROOT / suite).is_file(), suite
    elif program == "make":
        targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
        assert {word for word in arguments if "=" not in word} <= set(targets)
    elif program == "pip":
        project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        for extras in re.findall(r"\[(.*?)\]", " ".join(arguments)):
            assert set(extras.split(",")) <= set(project["optional-dependencies"])
    elif program.startswith("python"):
        script = Path(arguments[0])
        known = arguments[0] in ("-m", "-c") or script in files or (ROOT / script).is_file()
        assert known, f"Neither the repository nor the page has {script}."
    elif program == "pytest":
        for name in (word.split("::")[0] for word in arguments if word.startswith("tests/")):
            assert (ROOT / name).exists(), f"There is no {name}."


def check_yaml(data):
    faults = []
    for suite in suites_around(data):
        for file in suite.get("plugins", ()):
            if not Path(file).exists():  # The reader's own.
                Path(file).write_text(
                    "import harness\n@harness.hookimpl\n"
                    "def harness_features(): return {'mine': 'harness.api:Column'}"
                )
        try:
            return load_suite(suite)
        except InputError as error:
            faults.append(str(error))
    raise AssertionError("It is no part of a valid suite:\n" + "\n".join(dict.fromkeys(faults)))


def check_block(block, beside):
    if block.language == "yaml":
        for other in beside:
            other.save()
        for data in readings_of(block.text):
            check_yaml(data)
    elif block.language == "sh":
        for words in commands_of(block.text):
            check_command(words, [other.file for other in beside])
    elif block.language == "text":  # Output, a layout or a diagram.
        assert not re.match(r"(\$ )?(harness|make|pip) ", block.text), "Mark commands as `sh`."
    else:
        parsers = {"python": lambda text: compile(text, str(block), "exec")}
        parsers |= {"toml": tomllib.loads, "json": json.loads}
        assert block.language in parsers, "Mark it as sh, yaml, python, toml, json or text."
        parsers[block.language](block.text)


@pytest.mark.parametrize("block", [block for block in BLOCKS if not block.excuse], ids=str)
def test_a_block_is_valid(block):
    with blaming(block):
        check_block(block, [other for other in BLOCKS if other.page == block.page])


@pytest.mark.parametrize(
    "fenced",
    [
        "yaml\nmodels: [{use: hf, checkpoint: a, layer: 1}]",
        "yaml\n- {use: alice, fold: 3}",
        "yaml\ncorpus: gum\ncorpus: {sorce: gum}",
        "sh\nharness run demo --output here",
        "sh\nmake test && .venv/bin/harness run dmeo",
        "sh\nmake tests",
        'sh\npip install ".[brain]"',
        "sh\npython bench/absent.py",
        "\nharness run demo",
        "rust\nfn main() {}",
    ],
)
def test_a_wrong_block_is_noticed(fenced):
    Path("page.md").write_text(f"- A list.\n\n  ```{fenced}\n```\n".replace("\n", "\n  "))
    [block] = blocks_of(Path("page.md"))
    with pytest.raises(Exception, match=r"block at page\.md:3"), blaming(block):
        check_block(block, [])


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory, tiny):
    """A suite, run on demand, with the names of models, regions and metrics that the docs use."""
    folder = tmp_path_factory.mktemp("stand-in")
    with chdir(folder):
        study = write_study("ab", scans=70) | {"regions": ["LATL", "LPTL", "LIFG"], "folds": FEW}
    study |= {key: str(folder / study[key]) for key in ("words", "responses")}
    deep = {"use": "hf", "checkpoint": tiny(), "config": {"n_layer": 6}, "layers": [0, 6]}
    untrained = [
        {"name": n, "use": "random_embedding", "width": 4} for n in ("untrained", "gpt2-untrained")
    ]
    models = [deep | {"name": "gpt2"}, *untrained, RATE, LENGTH]
    study |= {"metric": {"scorers": ["twenty_vs_twenty", "pove"]}, "controls": []}
    units = {"use": "selectivity", "corpus": "simulated", "skip": 0, "samples": [8, 4, 4]}

    def results(path, text):
        benchmark = units | {"sentences": 100} if "selectivity" in text else study
        if not (out := folder / benchmark["use"]).exists():
            suite = {"models": models, "benchmarks": [benchmark]}
            assert not harness.run(suite, out=out, progress=False).failed
        shutil.copytree(out, path)

    return {"models": models, "benchmarks": [study]}, results


def is_local(suite):
    """Whether a whole suite needs no dataset, and no model that a tiny one cannot stand for."""
    if not (isinstance(suite, dict) and {"models", "benchmarks"} <= suite.keys()):
        return False
    named = (b if isinstance(b, dict) else {"use": b} for b in suite["benchmarks"])
    return all("simulated" in (b["use"], b.get("corpus")) for b in named)


def steps_of(page):
    """The page's blocks, if any of them can be run."""
    blocks = [b for b in BLOCKS if b.page == page and not b.excuse]
    signs = {"python": r"\A(?!# \S+\.py\n)", "sh": r"harness |python", "yaml": r"\bsimulated\b"}
    runnable = any(re.search(signs.get(b.language, "(?!)"), b.text) for b in blocks)
    return blocks if runnable and page.name not in RUN_ELSEWHERE else []


def can_run(arguments):
    """Whether a `harness` command needs no download, no cluster and nothing of the repository."""
    name, *rest = arguments
    if {"--scheduler", "--jobs", "--device", "--check"} & set(rest) or "$" in "".join(rest):
        return False
    options = command_named(name).make_context(name, rest, resilient_parsing=True).params
    if options.get("suite") in (None, "suite.yaml"):
        return not any((ROOT / word).is_dir() for word in rest if not word.startswith("results"))
    with suppress(OSError):
        return is_local(yaml.safe_load(Path(options["suite"]).read_bytes()))
    return False


def run_block(block, names, command):
    if block.file:
        block.save()
    if block.language == "python" and not block.file:
        exec(compile(block.text, str(block), "exec"), names)
    elif block.language == "yaml" and not block.file:  # A later block runs a saved one.
        for data in filter(is_local, readings_of(block.text)):
            assert [cell.record.error for cell in harness.run(data, progress=False).failed] == []
    elif block.language == "sh":
        for program, *arguments in commands_of(block.text):
            if program == "harness" and can_run(arguments):
                status, _, errors = command(*arguments)
                assert status == 0, errors
            elif program == "python" and Path(arguments[0]).is_file():
                runpy.run_path(arguments[0], run_name="__main__")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if steps_of(page)], ids=lambda page: page.name
)
def test_a_pages_examples_run(page, stand_in, tiny, command):
    suite, results = stand_in
    Path("suite.yaml").write_text(yaml.safe_dump(suite))
    names = {"harness": harness}
    for block in steps_of(page):
        text = re.sub(r'(checkpoint"?: "?)\w[\w-]*/[\w.-]+', rf"\g<1>{tiny()}", block.text)
        text = re.sub(r"(results/[\w-]+)\*", r"\g<1>1", text)  # No shell expands it here.
        for folder in re.findall(r"(?<!--out )\bresults/[\w-]+", text):
            if not Path(folder).exists() and block.language != "yaml":
                results(folder, text)
        with blaming(block):
            run_block(replace(block, text=text), names, command)
