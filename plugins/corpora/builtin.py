"""The corpora that have a name."""

from functools import cache
from pathlib import Path

import numpy as np

from harness.api import Download, InputError

from .grammar import generate
from .sentence import Sentence
from .trees import tagged_sentence

_GUM = "https://raw.githubusercontent.com/amir-zeldes/gum/72ce5ac14978a324c2fd18d49484e65292cbe316"
_MASC = "https://raw.githubusercontent.com/oanc/masc/7a718b01af317f7ed8e330b0edd8db30c162da24"
_URLS = {"gum": _GUM, "masc": f"{_MASC}/1/ptb"}
_FOLDERS = {("gum", "penn"): "gum/const/", ("gum", "conllu"): "gum/dep/", ("masc", "penn"): "masc/"}

CREDITS = {
    "gum": "The corpus is GUM (Zeldes 2017): annotations CC BY 4.0, texts CC BY or CC BY-SA. "
    "Its tags are its annotators', and its trees a parser's.",
    "masc": "The corpus is MASC (Ide et al. 2008), CC BY 3.0 US.",
    "simulated": "The corpus is simulated: a small grammar made its sentences, tags and trees.",
}


def downloads(name: str, format: str) -> list[Download]:
    if (name, format) not in _FOLDERS:
        raise InputError(f"The corpus {name} does not come as {format}. Remove `format`.")
    rows = Path(__file__).with_name("pins.tsv").read_text(encoding="utf-8").splitlines()
    pins = dict(row.split("\t") for row in rows if row.startswith(_FOLDERS[name, format]))
    files = {file.removeprefix(f"{name}/"): pin for file, pin in pins.items()}
    return [Download(name, f, f"{_URLS[name]}/{f}", f"sha256:{pin}") for f, pin in files.items()]


@cache
def simulated_sentences() -> tuple[Sentence, ...]:
    random, made = np.random.default_rng(0), []
    for index in range(600):
        (first, *rest), tags, depths = zip(*generate(random).leaves(), strict=True)
        words, place = [first.capitalize(), *rest], f"sentence {index + 1}"
        made.append(tagged_sentence(words, tags, depths, place=place, document=str(index // 20)))
    return tuple(made)
