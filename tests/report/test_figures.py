"""What the figures show, read back from their axes."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager, pyplot
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from support.builders import LENGTH, SMALL, score, sentences
from support.paths import ROOT

import harness
from harness import InputError, plots
from harness.report.figures import drawing, fonts
from harness.report.figures.explanation import explanation_figures
from harness.report.figures.layers import layer_figures
from harness.report.figures.ranking import ranking_figures
from harness.report.figures.targets import part_figures

NAMED = "simulated"


@pytest.fixture(scope="module")
def results(tmp_path_factory, tiny):
    """The names say nothing of which models are twins."""
    folder = tmp_path_factory.mktemp("figures")
    a, b = ({"use": "hf", "checkpoint": tiny(family)} for family in ("gpt2", "bert"))
    models = [
        a | {"name": "one", "init": "untrained", "seeds": [0, 1], "layers": [0, 1, 3]},
        b | {"name": "one-untrained", "layers": [1, 2]},
        a | {"name": "two", "layers": [0, 1, 3]},
        a | {"name": "_three", "init": "gaussian", "layers": [0, 1, 3]},
        LENGTH,
    ]
    text = {"use": "perplexity", "corpus": "simulated", "sentences": 12, "passage": 3}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HARNESS_CACHE_DIR", str(folder / "cache"))
        suite = {"models": models, "benchmarks": [SMALL, text]}
        return harness.run(suite, out=folder / "out", progress=False, figures="none")


@pytest.fixture
def ax():
    return Figure().add_subplot()


def lines(ax):
    return {line.get_label().strip("\u200b"): line for line in ax.lines}


def copies(results, model, count):
    cells = results.select(model=model, benchmark=NAMED)
    made = [replace(cell, model=f"copy {number}") for number in range(count) for cell in cells]
    return replace(results, cells=[*results.select(benchmark=NAMED), *made])


def test_twins_share_a_colour_and_no_other_models_do(results):
    styles = plots.model_styles(results)
    family = [styles[model] for model in ("two", "one", "_three")]
    assert len({style["color"] for style in family}) == 1
    assert [style["linestyle"] for style in family] == ["-", "--", ":"]
    assert styles["one-untrained"]["linestyle"] == "-"
    more = plots.model_styles(copies(results, "length", 500))
    assert {model: more[model] for model in styles} == styles
    assert len({style["color"] for style in more.values()}) == len(more) - 2


def test_a_curve_has_real_layers_its_interval_its_chosen_layer_and_the_controls(results, ax):
    assert plots.layers(results, NAMED, models=["two", "length"], ax=ax) is ax
    rows = results.scores.query("model == 'two' and benchmark == @NAMED and target == 'all'")
    curve = rows.query("metric == 'r' and layer != 'best'")
    assert lines(ax)["two"].get_xydata().tolist() == [
        *map(list, zip([0, 1, 3], curve.score, strict=True))
    ]
    band, ring = ax.collections
    assert set(band.get_paths()[0].vertices[:, 1]) == {*curve.ci_low, *curve.ci_high}
    row = results.leaderboard.query("benchmark == @NAMED").set_index("model").loc["two"]
    assert ring.get_offsets()[0, 0] == int(row.layer)
    assert lines(ax)["controls alone"].get_ydata()[0] == pytest.approx(row.baseline)
    assert lines(ax)["length"].get_ydata()[0] == score(results, model="length", benchmark=NAMED)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Layer", "Pearson r")


def test_every_plot_gives_a_model_the_same_colour(results):
    colour = plots.model_styles(results)["two"]["color"]
    for plot in (plots.layers, plots.by_target, plots.quality):
        ax = plot(results, NAMED, ax=Figure().add_subplot())
        assert lines(ax)["two"].get_color() == lines(ax)["one"].get_color() == colour
        assert any("_three" in text.get_text() for text in ax.legend().get_texts())


def test_the_ranking_is_the_leaderboards(results):
    for benchmark in results.benchmarks:
        board = results.leaderboard.query("benchmark == @benchmark and status == 'ok'")
        ax = plots.ranking(results, benchmark, ax=Figure().add_subplot())
        assert [text.get_text() for text in ax.get_yticklabels()] == list(board.model)
        ends = np.array(ax.collections[0].get_segments())[:, :, 0]
        np.testing.assert_allclose(ends, board[["ci_low", "ci_high"]].clip(lower=-1), atol=1e-9)


def test_maps_stacks_and_gains_hold_the_scores(results):
    def of(**which):
        return results.scores.query(" and ".join(f"{k} == {v!r}" for k, v in which.items())).score

    ax = plots.region_by_layer(results, NAMED, "one", ax=Figure().add_subplot())
    regions = [text.get_text() for text in ax.get_yticklabels()]
    expected = [
        [of(model="one", target=t, layer=k, metric="r").mean() for k in "013"] for t in regions
    ]
    np.testing.assert_allclose(ax.collections[0].get_array(), expected)
    assert ax.get_ylabel() == "Region"

    ax = plots.explanation(results, NAMED, "two", ax=Figure().add_subplot())
    added = next(each for each in ax.collections if "added" in each.get_label())
    unique = of(model="two", target="all", metric="unique_r2")[:3].clip(lower=0)
    np.testing.assert_allclose(
        [np.ptp(p.vertices[:, 1]) for p in added.get_paths()], unique, atol=1e-12
    )

    ax = plots.gain(results, NAMED, models=["one"], ax=Figure().add_subplot())
    a, b = (
        [of(model=m, target="all", layer=k, metric="r").mean() for k in "013"]
        for m in ("two", "one")
    )
    np.testing.assert_allclose(lines(ax)["two"].get_ydata(), np.subtract(a, b))


def test_the_report_draws_what_the_functions_do_and_explains_the_tables_layer(results, ax):
    [drawn] = layer_figures(results, NAMED)
    assert [panel.get_title() for panel in drawn.figure.axes] == ["two", "one-untrained"]
    own = lines(plots.layers(results, NAMED, ax=ax))["one"]
    np.testing.assert_array_equal(lines(drawn.figure.axes[0])["one"].get_xydata(), own.get_xydata())
    assert "Bands are 95% intervals" in drawn.caption and "inner folds" in drawn.caption


def test_a_caption_promises_no_interval_that_is_not_drawn(results):
    def bare(cell):
        rows = [
            row.model_copy(update={"ci_low": None, "ci_high": None}) for row in cell.record.scores
        ]
        record = cell.record.model_copy(update={"scores": rows, "arrays_sha256": None})
        return replace(cell, stored=replace(cell.stored, record=record))

    plain = replace(results, cells=[*map(bare, results.select(benchmark=NAMED))])
    for source in (layer_figures, ranking_figures, part_figures):
        assert {"interval" in each.caption for each in source(results, NAMED)} == {True}
        assert {"interval" in each.caption for each in source(plain, NAMED)} == {False}


@pytest.mark.parametrize("count", [45, 200])
def test_many_models_fit_a_page_and_the_caption_counts_those_left_out(results, count):
    many = copies(results, "one-untrained", count)
    sources = layer_figures, ranking_figures, part_figures, explanation_figures
    drawn = {each.name: each for source in sources for each in source(many, NAMED)}
    assert all((each.figure.get_size_inches() <= (7, 10)).all() for each in drawn.values())
    assert f"It shows 13 of the {count + 5} models" in drawn["layers"].caption
    assert len(drawn["ranking"].figure.axes[0].get_yticks()) == min(count + 5, 70)
    assert ("the best 70 of the 205" in drawn["parts"].caption) == (count == 200)
    assert isinstance(drawn["parts"].figure.axes[0].collections[0], QuadMesh)  # Not dots.


def test_an_interval_ends_at_1_and_a_tables_columns_are_measures(run):
    table = pd.DataFrame({"sentence": sentences(24), "passage": np.arange(24) // 8})
    noise = np.random.default_rng(0).normal(size=(2, 24))
    length = table["sentence"].str.len().to_numpy()
    table.assign(a=length + 3 * noise[0], b=length + 3 * noise[1]).to_csv("a.csv", index=False)
    entry = {"use": "table", "path": "a.csv", "text": "sentence", "responses": ["a", "b"]}
    results = run([LENGTH], [entry | {"folds": 3, "group": "passage", "controls": []}])
    assert results.scores.query("metric == 'r' and target != 'all'").ci_high.max() > 1
    ax = plots.by_target(results, "table", ax=Figure().add_subplot())
    assert np.array(ax.collections[0].get_segments())[:, :, 1].max() == 1
    assert ax.get_xlabel() == "Measure"


def test_without_axes_a_plot_makes_a_pyplot_figure(results):
    ax = harness.plots.layers(results, NAMED, relative=True)
    assert pyplot.gca() is ax and lines(ax)["two"].get_xdata().tolist() == [0, 1 / 3, 1]
    pyplot.close(ax.figure)


@pytest.mark.parametrize(
    ("plot", "arguments", "options", "message"),
    [
        ("layers", ["simulate"], {}, "Did you mean 'simulated'"),
        ("layers", [NAMED], {"models": ["tw0"]}, "Did you mean 'two'"),
        ("layers", [NAMED], {"target": "meanin"}, "Did you mean 'meaning'"),
        ("ranking", ["perplexity"], {"models": ["length"]}, r"length has no .*not applicable"),
        ("region_by_layer", ["perplexity", "two"], {}, "no score by layer"),
        ("explanation", ["perplexity"], {}, "needs `controls`"),
        ("gain", [NAMED], {"models": ["length"]}, "untrained twin"),
        ("tracking", [NAMED], {}, "a probe"),
        ("quality", [NAMED], {"against": "bits"}, "perplexity, parameters"),
        ("losses", [NAMED, "two"], {}, "no training loss"),
        ("sweep", [NAMED, "n"], {}, "no variable 'n'"),
        ("declared", [NAMED, "tags"], {}, "no figure 'tags'"),
    ],
)
def test_what_cannot_be_drawn_is_named(results, ax, plot, arguments, options, message):
    with pytest.raises(InputError, match=message):
        getattr(plots, plot)(results, *arguments, **options, ax=ax)


def test_the_guide_lists_every_function():
    guide = (ROOT / "docs" / "result-files.md").read_text(encoding="utf-8")
    figures = guide.split("## Figures")[1].split("\n## ")[0]
    assert set(plots.__all__) <= set(re.findall(r"`(\w+)`", figures))
    assert all(getattr(plots, name).__doc__ for name in plots.__all__)


@pytest.fixture
def installed(monkeypatch):
    """The system's fonts, which start as none."""
    files = []
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: files)
    monkeypatch.setattr(font_manager.fontManager, "ttflist", [*font_manager.fontManager.ttflist])

    def install(characters=""):
        if characters:
            pen, names = TTGlyphPen(None), [".notdef", "mark"]
            builder = FontBuilder(1000)
            builder.setupGlyphOrder(names)
            builder.setupCharacterMap(dict.fromkeys(map(ord, characters), "mark"))
            builder.setupGlyf(dict.fromkeys(names, pen.glyph()))
            builder.setupHorizontalMetrics(dict.fromkeys(names, (900, 0)))
            builder.setupHorizontalHeader(ascent=800, descent=-200)
            builder.setupNameTable({"familyName": "Made Up", "styleName": "Regular", "psName": "M"})
            builder.setupOS2()
            builder.setupPost()
            builder.save("made.ttf")
            Path("damaged.ttf").write_text("no font")
            files.extend(str(Path(name).resolve()) for name in ("damaged.ttf", "made.ttf"))
        fonts._installed.cache_clear()
        fonts._family_with.cache_clear()

    install()
    yield install
    install()


@pytest.mark.filterwarnings("error:Glyph")
def test_an_installed_font_draws_what_matplotlibs_lacks(installed, ax):
    ax.set_yticks([0], ["模型 é"])
    assert plots.fit_fonts(ax.figure) == "模型"
    installed("模型")
    assert plots.fit_fonts(ax.figure) == ""
    assert drawing.encoded(ax.figure).startswith(b"\x89PNG")  # And warns of no missing glyph.


@pytest.mark.figures
def test_the_report_says_when_a_font_is_missing_and_draws_again_once_it_is_there(installed):
    suite = {"models": [LENGTH | {"name": "模型"}], "benchmarks": [SMALL | {"controls": []}]}
    page = Path("out/pages/benchmark-simulated.html")
    with pytest.warns(UserWarning, match="No installed font has the characters 模型"):
        harness.run(suite, out="out", progress=False, figures="svg")
    assert "No installed font" in page.read_text(encoding="utf-8")
    installed("模型")
    harness.run(suite, out="out", progress=False, figures="svg")
    assert "No installed font" not in page.read_text(encoding="utf-8")
