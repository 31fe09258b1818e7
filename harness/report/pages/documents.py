"""The leaderboard in Markdown and LaTeX."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from harness.analysis.results import Results
from harness.report.pages.boards import Board, Standing, Table, overview, overview_legend
from harness.report.pages.escape import latex, markdown
from harness.report.pages.finding import named
from harness.report.pages.site import Shown
from harness.report.pages.terms import definitions

TERMS_HEADING = "## Terms used in this leaderboard"
LATEX_ROWS = 30  # That fit on a page beside their caption.
_CAPTIONED = ("Rank", "Brackets", "±", "Not held out")


def markdown_page(results: Results, boards: Sequence[Board], figures: Sequence[Shown]) -> str:
    opening = "The terms are defined at the end." + " `index.html` has every figure." * bool(
        figures
    )
    lines = [f"# {markdown(results.name)}\n", f"{opening}\n", *_markdown_overview(results, boards)]
    for board in boards:
        lines += _markdown_section(board)
        lines += (_image(f) for f in figures if f.benchmark == board.name and not f.model)
    if across := [_image(figure) for figure in figures if figure.spans]:
        lines += ["## Across benchmarks\n", *across]
    words = chain(*(board.words for board in boards), (figure.caption for figure in figures))
    terms = definitions(words) | {term: text for b in boards for term, text in b.features.items()}
    lines += [
        f"{TERMS_HEADING}\n",
        *(f"- **{markdown(t)}**: {markdown(text)}" for t, text in terms.items()),
    ]
    return "\n".join(lines) + "\n"


def _image(figure: Shown) -> str:
    link = f"![]({figure.image})" if figure.image else f"[PDF]({figure.stem}.pdf)"
    return f"{link}\n\n{markdown(figure.caption)}\n"


def _markdown_table(header: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    lines = map(markdown, header), ["---"] * len(header), *rows
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def _markdown_overview(results: Results, boards: Sequence[Board]) -> Iterator[str]:
    def text(cell: Standing | None) -> str:
        if cell is None:
            return "–"
        score = f"**{cell.score.text}**" if cell.first else cell.score.text
        return f"{score} {markdown(cell.marks + _remark(cell.flags))}".strip()

    if len(boards) > 1 and (columns := overview(results, boards)):
        header = [
            f"{c.board.name} {c.target}".strip() + _remark([c.metric, *c.board.section.flags])
            for c in columns
        ]
        rows = ([markdown(m), *(text(c.cells.get(m)) for c in columns)] for m in results.models)
        yield _markdown_table(["Model", *header], rows)
        yield f"{markdown(overview_legend(columns))}\n"


def _remark(parts: Sequence[str]) -> str:
    return f" ({'; '.join(parts)})" * bool(parts)


def _markdown_section(board: Board) -> Iterator[str]:
    section, table = board.section, board.table
    yield f"## {markdown(board.name)}\n"
    yield from (f"{markdown(text)}\n" for text in (board.account, board.meaning) if text)
    yield f"**Finding.** {markdown(board.finding)}\n"
    yield markdown(f"{section.heading} {board.held_out}") + "\n"
    if table.rows:
        rows = ([f"{markdown(v.text)} {v.interval}".strip() for v in row] for row in table.rows)
        yield _markdown_table(table.header, rows)
    absent = [f"Not applicable: {named(own, 12)}. {why}" for why, own in board.absent.items()]
    if remarks := [*section.levels, *absent, *section.notes]:
        yield "".join(f"- {markdown(remark)}\n" for remark in remarks)


def latex_tables(board: Board) -> str:
    """The page's table: one for each target, in parts that fit on a page."""
    parts = [
        r"% Needs \usepackage{booktabs,graphicx}, and LuaLaTeX or XeLaTeX for non-Latin names."
    ]
    for target, table in board.by_target.items():
        name = board.name + f", {target}" * (target != "all")
        for start in range(0, len(table.rows), LATEX_ROWS):
            caption = f"{name}, continued. {board.section.heading}"
            caption = caption if start else _caption(name, board, table)
            parts.append(_latex_table(caption, table.header, table.rows[start:][:LATEX_ROWS]))
            if len(parts) % 12 == 0:  # LaTeX can hold only so many tables that wait for a place.
                parts.append(r"\clearpage")
    return "\n".join(parts) + "\n"


def _caption(name: str, board: Board, table: Table) -> str:
    words = [*table.words, *table.entries["flags"].unique()]
    shown = [title.casefold() for title in table.header]
    terms = [
        f"{term}: {text}"
        for term, text in definitions(words).items()
        if term in _CAPTIONED or (term.casefold() in shown[3:] and term != "Layer")
    ]
    terms += ["Layer: the one chosen most often."] * ("Layer" in table.header)
    said = board.section.heading, board.meaning, board.held_out, *board.section.levels
    return " ".join([f"{name}.", *said, *terms])


def _latex_table(caption: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    def line(cells: Sequence[object]) -> str:
        # Braces keep a leading [ or * from being read as an argument of the line before.
        return "  {}" + " & ".join(latex(str(cell)) for cell in cells) + r" \\"

    lines = [
        r"\begin{table}[htbp]",
        r"\centering\small\setlength{\belowcaptionskip}{6pt}",
        rf"\caption{{{latex(caption)}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{'l' * len(header)}}}",
        r"  \toprule",
        line(header),
        r"  \midrule",
        *map(line, rows),
        r"  \bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines)
