"""Keeps users' text as text in Markdown, LaTeX and spreadsheets."""

import re

import pandas as pd

_LATEX = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"±": r"$\pm$", "²": r"$^2$", "–": r"\textendash{}", "`": r"\textasciigrave{}"}
)


def latex(text: str) -> str:
    text = " ".join(text.split()).translate(_LATEX)
    text = re.sub(r"-(?=-)", "-{}", text)  # Two hyphens would join into a dash.
    return re.sub(r"(?<![^\s\[])-(?=\d)", "$-$", text)


def markdown(text: str) -> str:
    text = " ".join(text.split())
    return re.sub(r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def csv_text(frame: pd.DataFrame, *, header: bool = True) -> str:
    """CSV in which a text that a spreadsheet would run as a formula starts with an apostrophe."""

    def guarded(value: object) -> object:
        return (
            f"'{value}" if isinstance(value, str) and value.lstrip()[:1] in set("=+-@") else value
        )

    texts = {c: frame[c].map(guarded) for c in frame.select_dtypes(exclude="number")}
    return frame.assign(**texts).to_csv(index=False, header=header, lineterminator="\n")
