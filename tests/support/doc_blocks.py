"""The fenced blocks of the README and the docs, and the suites and commands that they stand for."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt
from support.paths import ROOT

from harness.options.yamlfile import read_yaml
from harness.suite.loading import SuiteFile

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]

MODEL = {"use": "hf", "checkpoint": "some/model"}
BENCHMARK = {"use": "simulated"}
# Entries that a fragment of options may belong to.
HOSTS = [
    BENCHMARK,
    MODEL,
    MODEL | {"use": "tuned"},
    {"use": "probe", "corpus": "gum"},
    {"use": "table", "path": "t.csv", "responses": "a"},
    {"use": "timeseries", "words": "w.csv", "responses": "r.npy", "tr": 2},
]


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    text: str
    excuse: str
    """The reason in a comment `<!-- not run: ... -->` just above the block."""

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    @property
    def file(self):
        """The file that the block is, if its first line is such as `# story.yaml`."""
        named = re.match(r"# ([\w./-]+\.(py|ya?ml|toml))\n", self.text)
        return Path(named[1]) if named else None

    def save(self):
        if self.file:
            self.file.parent.mkdir(parents=True, exist_ok=True)
            self.file.write_text(self.text, encoding="utf-8")


def blocks_of(page):
    tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.type in ("fence", "code_block"):
            comment = before.content if before and before.type == "html_block" else ""
            excuse = re.search(r"<!-- not run: (.+?) -->", comment, re.DOTALL)
            language = token.info.strip() or "text"
            yield Block(
                page, token.map[0] + 1, language, token.content, excuse[1] if excuse else ""
            )


def commands_of(text):
    """Each command's words, without its variables, its folder and its redirections."""
    for line in text.replace("\\\n", " ").splitlines():
        for part in re.split(r" (?:&&|\|\|?) |; ", re.sub(r"(^|\s)#.*", "", line)):
            words = shlex.split(re.sub(r"^\s*(\$ )?(\w+=\S* +)*| (2?>|&$).*", "", part))
            if words:
                yield [Path(words[0]).name, *words[1:]]


def readings_of(text):
    """The YAML of a block or, where each line gives the same key, of each of these choices."""
    lines = text.splitlines()
    choices = len({line.split(":")[0] for line in lines}) == 1 and not text.startswith("-")
    for part in lines if choices else [text]:
        Path("block.yaml").write_text(part, encoding="utf-8")
        data = read_yaml(Path("block.yaml"))[0]
        yield from ([entry] for entry in data) if isinstance(data, list) else [data]


def suites_around(data):
    """The whole suites of which this may be a part."""
    if isinstance(data, list):
        yield _completed({"models": data})
        yield _completed({"benchmarks": data})
    elif data.keys() & (SuiteFile.model_fields.keys() - {"name"}) and "use" not in data:
        yield _completed(data)
    else:
        for host in [{}] if "use" in data else HOSTS:
            yield from suites_around([host | data])


def _completed(suite):
    """With an entry for each name that `expect` or `compare` uses, where the suite lists none."""
    uses = [*suite.get("expect", ()), *suite.get("compare", ())]

    def entries(entry, *keys):
        names = {use[key] for use in uses for key in keys if key in use}
        return [entry | {"name": name} for name in sorted(names)] or [entry]

    models, benchmarks = entries(MODEL, "model", "a", "b"), entries(BENCHMARK, "benchmark")
    return {"models": models, "benchmarks": benchmarks} | suite
