"""The leaderboard in Markdown and LaTeX."""

from collections.abc import Iterator, Sequence

from harness.report.pages.escape import latex, markdown
from harness.report.pages.sections import LEGEND, Section
from harness.report.pages.site import Shown


def markdown_page(name: str, sections: Sequence[Section], figures: Sequence[Shown]) -> str:
    lines = [
        f"# {markdown(name)}\n",
        LEGEND + " `index.html` has every figure." * bool(figures) + "\n",
    ]
    for section in sections:
        lines += _markdown_section(section)
        lines += (_image(f) for f in figures if f.benchmark == section.benchmark and not f.model)
    if across := [_image(figure) for figure in figures if figure.spans]:
        lines += ["## Across benchmarks\n", *across]
    return "\n".join(lines)


def _image(figure: Shown) -> str:
    link = f"![]({figure.image})" if figure.image else f"[PDF]({figure.stem}.pdf)"
    return f"{link}\n\n{markdown(figure.caption)}\n"


def _markdown_section(section: Section) -> Iterator[str]:
    yield f"## {markdown(section.benchmark)}\n\n{markdown(section.heading)}\n"
    yield f"| {' | '.join(map(markdown, section.header))} |"
    yield "| --- " * len(section.header) + "|"
    for row in section.rows:
        yield f"| {' | '.join(f'{markdown(v.text)} {v.interval}'.strip() for v in row)} |"
    yield ""
    if remarks := [*section.levels, *section.notes]:
        yield "".join(f"- {markdown(remark)}\n" for remark in remarks)


def latex_table(section: Section) -> str:
    def line(cells: Sequence[object]) -> str:
        # Braces keep a leading [ or * from being read as an argument of the line before.
        return "  {}" + " & ".join(latex(str(cell)) for cell in cells) + r" \\"

    caption = " ".join([f"{section.benchmark}.", section.heading, *section.levels])
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}, and LuaLaTeX or XeLaTeX for non-Latin names.",
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{latex(caption)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * len(section.header)}}}",
        r"  \toprule",
        line(section.header),
        r"  \midrule",
        *map(line, section.rows),
        r"  \bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"
