"""BibTeX for the harness, and for the data, models and methods of some records."""

import inspect
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from harness.base.digests import digest
from harness.records.format import Record
from harness.report.pages.escape import latex
from harness.report.pages.methods.facts import Facts

# The key in references.bib for each family of checkpoints, by the start of their names on the hub.
_CHECKPOINTS = {
    r"(openai-community/)?gpt2": "radford2019",
    r"(distilbert/)?distil(bert|gpt2)": "sanh2019",
    r"(google-bert/)?bert-": "devlin2019",
    r"(FacebookAI/)?roberta-": "liu2019",
    r"(FacebookAI/)?xlm-roberta-(base|large)": "conneau2019",
    r"(google-t5/)?t5-": "raffel2020",
    r"google/flan-t5-": "chung2022",
    r"EleutherAI/pythia-": "biderman2023",
    r"HuggingFaceTB/SmolLM2-": "allal2025",
    r"facebook/opt-\d": "zhang2022",
    r"state-spaces/mamba-": "gu2023",
    r"sentence-transformers/": "reimers2019",
    r"openai/whisper-": "radford2022",
    r"facebook/wav2vec2-(base|large)(-960h|-lv60|$)": "baevski2020",
    r"facebook/hubert-": "hsu2021",
    r"microsoft/wavlm-": "chen2022",
}
_KEY = re.compile(r"@\w+\s*[{(]\s*([^,\s]+)\s*,")


def bibtex(records: Iterable[Record]) -> str:
    """Each key once. An entry in references.bib replaces a record's, which may be less complete."""
    every = list(records)
    entries = [*map(_harness, every[:1])]
    for record in every:
        given = record.benchmark.citation, record.benchmark.card.citation, record.model.citation
        own = str(record.model.options.get("cite") or "")
        entries += [entry for text in (*given, own, *record.citations) for entry in _split(text)]
        entries += [] if own else _checkpoint(record)
        entries += [_known()[key] for key in _methods(Facts(record))]
    found: dict[str, str] = {}
    for entry in entries:
        found.setdefault(key := _key(entry), _known().get(key, entry))
    return "\n\n".join(found.values())


def _key(entry: str) -> str:
    match = _KEY.search(entry)
    return match[1].casefold() if match else entry


@cache
def _known() -> dict[str, str]:
    text = Path(__file__).with_name("references.bib").read_text(encoding="utf-8")
    return {_key(entry): entry for entry in _split(text)}


def _split(text: str) -> list[str]:
    """Its entries. A citation that is no BibTeX becomes the note of one."""
    if not text.strip():
        return []
    if not _KEY.search(text):
        return [_misc(f"note{digest(text)[:6]}", key=_text(text[:20]), note=_text(text))]
    parts = (part.strip() for part in re.split(r"(?m)^\s*(?=@\w+\s*[{(])", text))
    return [_indented(part) for part in parts if _KEY.search(part)]


def _indented(entry: str) -> str:
    first, *rest = inspect.cleandoc(entry).splitlines()
    return "\n".join([first, *(line if line[:1] in " }" else f"  {line}" for line in rest)])


def _text(text: str) -> str:
    """BibTeX counts even escaped braces, so one without its partner would break the entry."""
    return latex(text.replace("{", "(").replace("}", ")"))


def _misc(name: str, **fields: str) -> str:
    lines = ",\n".join(f"  {field} = {{{text}}}" for field, text in fields.items() if text)
    return f"@misc{{{name},\n{lines}\n}}"


def _harness(record: Record) -> str:
    version = record.packages.get("lm-brain-harness", "")
    return _misc(
        "harness",
        author="{The harness developers}",
        title="{lm-brain-harness}: Scoring language models against brain recordings and "
        "linguistic features",
        howpublished="Python package" + f", version {_text(version)}" * bool(version),
        year="2026",
    )


def _checkpoint(record: Record) -> list[str]:
    """Only a checkpoint on the hub is known by its name. A folder's name proves nothing."""
    options, commit = record.model.options, record.provenance.get("commit")
    if not isinstance(name := options.get("checkpoint"), str) or "module" in options:
        return []
    on_hub = bool(commit) or "/" in name
    if on_hub and (keys := [k for start, k in _CHECKPOINTS.items() if re.match(start, name)]):
        return [_known()[keys[0]]]
    owner = name.partition("/")[0] if "/" in name else ""
    entry = _misc(
        f"model-{re.sub(r'[^A-Za-z0-9]+', '-', name)}-{digest(name)[:4]}",
        **({"author": f"{{{_text(owner)}}}"} if owner else {"key": "model"}),
        title=f"{{{_text(name)}}}",
        howpublished="Model on the Hugging Face Hub" if on_hub else "Local checkpoint",
        note=f"Commit {commit[:10]}" if commit else "",
    )
    return [f"% No publication is known for this checkpoint. Give it a `citation`.\n{entry}"]


def _methods(facts: Facts) -> Iterator[str]:
    """The keys of what the methods paragraphs cite, beyond the plugins' own citations."""
    record, options = facts.record, facts.record.model.options
    network, how = record.model.use in ("hf", "tuned", "speech"), facts.preparation
    init = options.get("init") if network else None
    inits = (init["use"], init["options"].get("base")) if init else ()
    stages = options.get("stages", ()) if record.model.use == "tuned" else ()
    shares = any(detail.proportion for detail in record.targets.values())
    intervals = any(row.ci_low is not None for row in record.scores)
    cited = {
        "wolf2020": network,
        "schrimpf2021": "untrained-2021" in inits or facts.info.protocol == "schrimpf2021",
        "ware2024": "gaussian" in inits,
        "hu2022": any(stage["lora"] for stage in stages),
        "pimentel2024": facts.reading.get("word_boundary"),
        "salazar2020": facts.output == "pseudo_surprisal",
        "glover1999": how and how.resample == "glover",
        "hewitt2019": facts.info.use == "probe" and facts.info.options["control_task"],
        "feghhi2024": facts.info.leak_check == "oasm" or "omega" in facts.metrics,
        "wilson1927": shares,
        "benjamini1995": intervals or facts.protocol.get("significance"),
    }
    return (key for key, used in cited.items() if used)
