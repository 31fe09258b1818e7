"""Lookup tables, which give the name of each of an atlas's labels."""

import re
from pathlib import Path
from xml.etree import ElementTree

from harness.api import InputError, TableFormat, blaming, read_text

LOOKUP = (".txt", ".tsv", ".csv", ".xml", ".lut", ".ctab")
_Entry = tuple[str, str, str]  # Its place in the file, its label and its name.


def read_lookup(path: Path) -> dict[int, str]:
    """In the order of the labels, without 0, which is the background."""
    names: dict[int, str] = {}
    for place, label, name in _xml(path) if path.suffix.lower() == ".xml" else _text(path):
        if not (re.fullmatch(r"\d+(\.0*)?", label) and name):
            raise InputError(
                f"{place}: a lookup table needs a label's number and then its name, but this has "
                f"{label!r} and {name!r}. A header needs the columns `index` and `name`."
            )
        if names.setdefault(number := int(float(label)), name) != name:
            raise InputError(f"{place}: {number} is both {names[number]!r} and {name!r}. Keep one.")
    if not (names := {label: names[label] for label in sorted(names) if label}):
        raise InputError(f"{path}: it names no label.")
    return names


def _xml(path: Path) -> list[_Entry]:
    """FSL numbers the volumes of a probabilistic atlas from 0, and their labels from 1."""
    with blaming(path, fix="Give the XML file of an FSL atlas"):
        root = ElementTree.parse(path).getroot()
        kind = root.findall("header/type")[0].text or ""
        offset = kind.strip().lower() != "label"
        return [
            (
                str(path),
                str(int(each.get("index") or each.findtext("index", "")) + offset),
                (each.findtext("name") or each.text or "").strip(),
            )
            for each in root.iter("label")
        ]


def _text(path: Path) -> list[_Entry]:
    """A table as in BIDS, or FreeSurfer's lines of a label, a name and perhaps a colour."""
    lines = enumerate(read_text(path).split("\n"), 1)
    rows = [(n, re.split(r"[\s,;]+", line.partition("#")[0].strip(" \t,;"))) for n, line in lines]
    rows = [(n, [cell.strip('"') for cell in cells]) for n, cells in rows if any(cells)]
    if any("index" in map(str.lower, cells) for _, cells in rows if not cells[0].isdecimal()):
        table = TableFormat().read_table(path, ["index"])
        name = "label" if table.find("name") is None and table.find("label") is not None else "name"
        places = map(table.place, range(len(table)))
        return list(zip(places, table.texts("index"), table.texts(name), strict=True))
    return [
        (f"{path}, line {n}", label, re.sub(r"( [\d.]+){3,4}$", "", " ".join(rest)))
        for n, (label, *rest) in rows
    ]
