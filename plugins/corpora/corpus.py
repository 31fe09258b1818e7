"""The `corpus` option: finds a corpus's files, and reads each in its format."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from os.path import commonpath
from pathlib import Path
from typing import Any, Literal

from pydantic import model_validator

from harness.api import InputError, Options, Source, digest, fits_glob, listing, read_text

from . import builtin
from .dependencies import read_conllu
from .ontonotes import read_gold_conll, read_saved
from .plain import read_plain
from .sentence import Sentence
from .trees import read_trees

# Each format's reader, and the endings of its files.
_FORMATS = {
    "penn": (read_trees, (".mrg", ".ptb", ".penn", ".parse", ".tree", ".trees")),
    "conllu": (read_conllu, (".conllu",)),
    "gold_conll": (read_gold_conll, ("gold_conll",)),
    "datasets": (read_saved, (".parquet", ".arrow")),
    "text": (read_plain, (".txt", ".text")),
}
# Annotation in a file named as text would otherwise be read as prose.
_LOOKS = {
    "penn": re.compile(r"^\s*\(\s*[A-Z\d-]*\s*\([A-Z]", re.MULTILINE),
    "conllu": re.compile(r"^1\t([^\t\n]*\t){8}", re.MULTILINE),
    "gold_conll": re.compile(r"^#begin document", re.MULTILINE),
}
_BESIDE_A_CORPUS = re.compile(r"\.|(licen[sc]e|readme)\b|cache-.*\.arrow", re.IGNORECASE)


@dataclass(frozen=True)
class CorpusFile:
    name: str
    """Its path within the corpus."""
    sentences: tuple[Sentence, ...]
    source: Source | None = None


class Corpus(Options):
    """A built-in name, a file, a folder or a glob; or a mapping with that as `source`."""

    source: Literal["gum", "masc", "simulated"] | Path
    """Write `./gum` for a folder of that name."""
    files: str = "*"
    """A pattern that the files' names must match, such as `GUM_news*`."""
    format: Literal["penn", "conllu", "gold_conll", "datasets", "text"] | None = None
    """Default: by the files' endings. The built-in `gum` comes as `penn` or `conllu`."""
    encoding: str = "utf-8-sig"
    """The encoding of the files, such as `cp1252`."""

    @model_validator(mode="before")
    @classmethod
    def _from_source(cls, data: Any) -> Any:
        return data if isinstance(data, Mapping | Corpus) else {"source": data}

    @property
    def name(self) -> str:
        name = self.source if isinstance(self.source, str) else self.source.name
        return name if self.files == "*" else f"{name} ({self.files})"

    @property
    def credit(self) -> list[str]:
        return [builtin.CREDITS[self.source]] if isinstance(self.source, str) else []

    @property
    def account(self) -> str:
        """Sentences for a benchmark's card."""
        known = builtin.ACCOUNTS.get(str(self.source))
        chosen = f" Only the files named {self.files} were used." * (self.files != "*")
        return known + chosen if known else f"The text is that of {self.name}."

    @property
    def licence(self) -> str:
        return builtin.LICENCES.get(str(self.source), "")

    @property
    def citation(self) -> str:
        return builtin.CITATIONS.get(str(self.source), "")

    def read(self) -> Iterator[CorpusFile]:
        """The files in the order of their paths, each read only when it is reached."""
        if self.source == "simulated":
            yield CorpusFile("simulated", builtin.simulated_sentences())
            return
        format, sources = self._located
        root = commonpath([source.path.parent for source in sources])
        for source in sources:
            path = source.path
            name = path.name if source.official else path.relative_to(root).as_posix()
            yield CorpusFile(name, _read(source, format, self.encoding), source)

    def words(self) -> tuple[str, ...]:
        """Every word, read once however many features count in the corpus."""
        return _words(self, digest(self))

    def fingerprint(self) -> list[Any]:
        if self.source == "simulated":
            return [self.source]
        format, sources = self._located
        return [format, self.encoding, [source.sha256 for source in sources]]

    @cached_property
    def _located(self) -> tuple[str, list[Source]]:
        if isinstance(self.source, Path):
            format, paths = self._chosen(self.source)
            return format, [Source.of(path) for path in paths]
        offered = builtin.downloads(self.source, self.format or "penn")
        names = [Path(download.name).name for download in offered]
        wanted = [d for d, name in zip(offered, names, strict=True) if self._matches(name)]
        if not wanted:
            raise InputError(f"No file of {self.source} is {self.files}. It has {listing(names)}.")
        return self.format or "penn", [download.get() for download in wanted]

    def _matches(self, name: str) -> bool:
        return fits_glob(name, self.files, str.casefold)

    def _chosen(self, source: Path) -> tuple[str, list[Path]]:
        paths = [source] if source.is_file() else _files(source)
        paths = [path for path in paths if self._matches(path.name)]
        if not paths:
            named = "" if self.files == "*" else f" named {self.files}"
            raise InputError(
                f"{source}: there is no such file{named}. Paths start at the suite's folder. "
                f"The built-in corpora are {listing(builtin.CREDITS)}."
            )
        found = defaultdict(list)
        for path in paths:
            found[_format_by_ending(path)].append(path)
        if self.format:
            return self.format, found[self.format] or found[None] + found["text"] or paths
        formats = found.keys() - {None, "text"}
        if not formats:
            for path in found.pop("text", None) or (paths if source.is_file() else []):
                found[self._format_by_content(path)].append(path)
            formats = found.keys() - {None}
        if len(formats) != 1:
            fault = "mixes formats" if formats else "has no known ending"
            choices = listing(sorted(map(str, formats)) or _FORMATS)
            raise InputError(
                f"{source} {fault}. Write `corpus: {{source: ..., format: ...}}` with one of: "
                f"{choices}."
            )
        [format] = formats
        return str(format), found[format]

    def _format_by_content(self, path: Path) -> str | None:
        start = read_text(path, self.encoding)[:20_000]
        looks = (name for name, look in _LOOKS.items() if look.search(start))
        return next(looks, _format_by_ending(path))


def _files(source: Path) -> list[Path]:
    """The files under a folder, or under whatever a glob matches, sorted alike on any system."""
    root = next(folder for folder in (source, *source.parents) if folder.is_dir())
    matches = [root] if root == source else root.glob(source.relative_to(root).as_posix())
    paths = {path for match in matches for path in (match, *match.rglob("*")) if path.is_file()}
    wanted = (
        path
        for path in paths
        if not _BESIDE_A_CORPUS.match(path.name)
        and not any(part.startswith(".") for part in path.relative_to(root).parts)
    )
    return sorted(wanted, key=Path.as_posix)


def _format_by_ending(path: Path) -> str | None:
    name = path.name.lower()
    return next((format for format, (_, ends) in _FORMATS.items() if name.endswith(ends)), None)


@lru_cache(maxsize=256)
def _read(source: Source, format: str, encoding: str) -> tuple[Sentence, ...]:
    reader, _ = _FORMATS[format]
    return tuple(reader(source.path, encoding))


@lru_cache(maxsize=4)
def _words(corpus: Corpus, content: str) -> tuple[str, ...]:
    return tuple(word for file in corpus.read() for s in file.sentences for word in s.words)
