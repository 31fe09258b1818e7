"""The report's pages, opened from files in headless Chromium."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlparse

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from support.builders import ARRAYS_PLUGIN, LENGTH, SMALL

import harness
from harness.report.pages.escape import latex

HOSTILE = '<img src=x onerror="document.title=1"></script>{{ 7*7 }} $\\x & 5%'
ODD_BENCHMARK = "../a b#c?'d"


@pytest.fixture(scope="module")
def site(tmp_path_factory, tiny):
    folder = tmp_path_factory.mktemp("site")
    trained = {"name": "trained", "use": "hf", "checkpoint": tiny()}
    models = [
        trained,
        trained | {"name": HOSTILE, "init": "untrained", "seeds": [0, 1]},
        LENGTH,
        "broken",
    ]
    probe = {"name": "words", "use": "probe", "corpus": "simulated", "sentences": 60, "skip": 0}
    benchmarks = [
        SMALL | {"name": ODD_BENCHMARK, "ceiling": 0.5},
        probe | {"targets": ["pos7", "word_length"], "offsets": [0]},
    ]
    suite = {
        "name": HOSTILE,
        "models": models,
        "benchmarks": benchmarks,
        "plugins": [ARRAYS_PLUGIN],
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_CACHE_DIR", str(folder / "cache"))
        harness.run(suite, out=folder / "out", progress=False)
    return folder / "out"


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, site):
    """The leaderboard. No page may log an error, or ask for anything but a file."""
    page, faults = browser.new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("requestfailed", faults.append)
    page.route(re.compile("^http"), lambda route: route.abort())
    page.goto((site / "index.html").as_uri())
    yield page
    page.close()
    assert faults == []


def names(page, section=0):
    rows = page.locator("section").nth(section).locator("tbody tr:visible th a")
    return rows.all_text_contents()


def test_sorting(page, site):
    board = harness.load(site).leaderboard.query("benchmark == @ODD_BENCHMARK")
    assert names(page) == board["model"].tolist()
    heading = page.locator("section").first.get_by_role("button", name="Unique R²")
    rising = board.dropna(subset="score").sort_values("unique_r2")["model"].tolist()
    for expected in (rising[::-1], rising):
        heading.click()
        assert names(page) == [*expected, "broken"]
    page.locator("section").first.get_by_role("button", name="Model").click()
    assert names(page) == [HOSTILE, "broken", "length", "trained"]


def test_filtering(page):
    page.fill("#model", "LENG")
    assert names(page) == ["length"]
    page.select_option("#benchmark", "words")
    assert page.locator("section:visible h2").all_text_contents() == ["words"]
    assert page.locator("section tbody tr:visible").get_attribute("data-target") == "pos7"
    page.select_option("[data-targets]", "word_length")
    assert page.locator("section tbody tr:visible").get_attribute("data-target") == "word_length"
    assert page.locator("#overview tbody :is(th, td):visible").count() == 1 + 2
    assert page.locator(".empty:visible").count() == 0
    page.fill("#model", "nobody")
    assert page.locator(".empty:visible").count() == 2


def test_escape_closes_a_menu(page):
    page.locator("nav summary").first.click()
    assert page.locator("nav details[open]").count() == 1
    page.keyboard.press("Escape")
    assert page.locator("nav details[open]").count() == 0


def test_a_phone_shows_each_name_with_its_score(page, site):
    page.set_viewport_size({"width": 390, "height": 700})
    for file in site.rglob("*.html"):
        page.goto(file.as_uri())
        scores = page.locator(".ranking tbody tr:visible .name + td").all()
        boxes = [score.bounding_box() for score in scores]
        assert boxes and max(box["x"] + box["width"] for box in boxes) <= 390, file.name


def test_a_page_defines_its_terms_and_has_the_numbers_by_layer(page, site):
    page.goto((site / "pages/benchmark-words.html").as_uri())
    terms = set(page.locator(".terms dt").all_text_contents())
    assert {"pos7", "r", "Accuracy", "Rank", "Brackets", "Protocol “contiguous”"} <= terms
    assert "Omega" not in terms
    scores = harness.load(site).scores.query("model == 'trained' and target == 'pos7'")
    expected = scores.query("metric == 'accuracy'")["score"].map("{:.3f}".format).tolist()
    table = page.locator("details.detail").first
    column = table.locator("thead th").all_text_contents().index("trained ") + 1
    shown = table.locator(f"tbody td:nth-child({column})").all_text_contents()
    assert [text.split()[0] for text in shown] == expected


def test_the_leaderboard_marks_what_a_reader_must_know(page):
    text = page.locator("section").first.inner_text()
    for mark in (
        "simulated data",
        "failed",
        "Noise ceiling (given)",
        "Controls alone",
        "on purpose",
    ):
        assert mark in text


def test_every_link_and_figure_resolves_and_names_stay_text(page, site):
    pages = sorted(site.rglob("*.html"))
    assert len(pages) == 1 + 2 + 4
    page.set_viewport_size({"width": 375, "height": 700})
    for file in pages:
        page.goto(file.as_uri())
        assert HOSTILE in page.title()
        assert page.locator("nav .home").text_content() == HOSTILE
        assert page.locator("script").count() == 1
        assert page.evaluate("[...document.images].every((i) => i.naturalWidth > 100)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        for link in page.evaluate("[...document.links].map((a) => a.href)"):
            target = Path(unquote(urlparse(link).path))
            assert target.is_file()
            assert site in target.parents
    page.goto((site / "index.html").as_uri())
    page.locator("section").first.get_by_role("link", name=HOSTILE).click()
    assert page.locator("h1").text_content() == HOSTILE


def test_a_benchmarks_page_has_its_figures_methods_and_references(site):
    [text] = [file.read_text() for file in site.glob("pages/benchmark-a-b*.html")]
    for part in ("layers", "explanation", "parts", "gain", "tracking"):
        [svg] = site.glob(f"figures/a-b*.{part}.svg")
        assert svg.name in text
        assert svg.with_suffix(".pdf").read_bytes().startswith(b"%PDF")
    assert "The data are simulated." in text
    assert "3 folds, each holding out whole" in text
    assert "@misc{harness" in text


def test_a_models_page_shows_only_figures_that_it_is_in(site):
    assert "figures/words.layers.png" in (site / "pages/model-length.html").read_text()
    assert "figures/" not in (site / "pages/model-broken.html").read_text()


def test_latex_escapes_names(site):
    text = (site / "latex/words.tex").read_text()
    assert r"\textless{}img" in text
    assert r"\{\{ 7*7 \}\} \$\textbackslash{}x \& 5\%" in text
    rows = [line for line in text.splitlines() if line.endswith(r"\\")]
    assert len({row.replace(r"\&", "").count("&") for row in rows}) == 1
    assert latex("-0.1 [-2, 1–2] pos12-1 a--b") == r"$-$0.1 [$-$2, 1\textendash{}2] pos12-1 a-{}-b"


def test_the_latex_table_is_the_page_s_and_is_captioned(page, site):
    page.goto((site / "pages/benchmark-words.html").as_uri())
    tables = (site / "latex/words.tex").read_text().split(r"\begin{table}")[1:]
    for target, table in zip(("pos7", "word_length"), tables, strict=True):
        page.select_option("[data-targets]", target)
        scores = page.locator("section tbody tr:visible td:nth-child(3)").all_text_contents()
        rows = table.partition("midrule")[2].splitlines()[1:5]
        assert [row.split(" & ")[2] for row in rows] == [latex(score) for score in scores]
        assert (
            "".join(rows).count("[") >= 3
            and "Rank: The places" in table
            and "95\\% interval" in table
        )


def test_latex_compiles_within_the_page(site):
    if shutil.which("pdflatex") is None:
        pytest.skip("needs pdflatex")
    if subprocess.run(["kpsewhich", "booktabs.sty"], capture_output=True).returncode:
        pytest.skip("needs LaTeX's booktabs, as in texlive-latex-recommended")
    tables = "".join(file.read_text(encoding="utf-8") for file in site.glob("latex/*.tex"))
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    Path("paper.tex").write_text(f"{start}\n{tables}\\end{{document}}", encoding="utf-8")
    line = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(line, capture_output=True, text=True)
    assert (done.returncode, "Overfull" in done.stdout) == (0, False), done.stdout


def test_probe_scores_are_tracked_against_brain_scores(site):
    results = harness.load(site)
    rows = results.scores.query("model == 'trained' and layer != 'best'")
    brain = rows.query("target == 'all' and metric == 'r'")["score"]
    probe = rows.query("target == 'pos7' and metric == 'accuracy'")["score"]
    found = results.tracking.set_index(["target", "model"])
    assert found["r"]["pos7", "trained"] == pytest.approx(np.corrcoef(brain, probe)[0, 1])
    assert found["points"]["pos7", ""] == 4 + 4 + 1


@pytest.mark.heavy
def test_the_site_is_rebuilt_byte_for_byte_without_torch(site):
    line = [sys.executable, "-X", "importtime", "-m", "harness", "leaderboard", site, "--check"]
    done = subprocess.run(line, capture_output=True, text=True)
    assert (done.returncode, " torch\n" in done.stderr) == (0, False), done.stdout


def test_pages_of_a_dropped_model_go_and_the_users_own_files_stay(run):
    run([LENGTH, "random_embedding"], [SMALL])
    Path("out/pages/mine.html").write_text("mine")
    run([LENGTH], [SMALL])
    left = sorted(file.name for file in Path("out/pages").iterdir())
    assert left == ["benchmark-simulated.html", "mine.html", "model-length.html"]
