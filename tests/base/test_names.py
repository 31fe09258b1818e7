"""Globs and file names, which suites and stored results depend on."""

import pytest
from harness_plugins.models.tuning.export import folder_of

from harness.base.file_names import file_stem
from harness.base.globs import fits_glob, selected
from harness.report.pages.site import slug


def test_a_name_comes_before_a_pattern_and_case_counts_unless_folded():
    names = ["IFG", "ifg", "a[1]", "a1"]
    assert selected("ifg", names, str.lower) == ["ifg"]
    assert selected("i*", names, str.lower) == ["IFG", "ifg"]
    assert selected("i*", names) == ["ifg"]
    assert selected("a[1]", names) == ["a[1]"]


def test_only_a_first_star_crosses_the_dots_of_a_dotted_name():
    name = "layer.0.attention.output"
    assert fits_glob(name, "layer.*.output")
    assert not fits_glob(name, "layer.*.output", dotted=True)
    assert fits_glob(name, "*.output", dotted=True)


@pytest.mark.parametrize(
    ("name", "saved", "page", "export"),
    [
        ("gpt2", "gpt2", "gpt2", "gpt2"),
        ("GPT2", "GPT2-4b0a0965", "GPT2-4b0a09", "GPT2-4b0a09"),
        ("2018", "2018", "2018-b1be2d", "2018"),
        (
            "tuned (seed 0) on alice",
            "tuned-seed-0-on-alice-182cc37c",
            "tuned-seed-0-on-alice-182cc3",
            "tuned-seed-0-on-alice",
        ),
        ("a/b", "a-b-1693b0cf", "a-b-1693b0", "a-b-1693b0"),
        ("模型", "unnamed-502fa1c3", "unnamed-502fa1", "-502fa1"),
    ],
)
def test_files_have_the_names_that_the_first_release_gave(name, saved, page, export, tmp_path):
    assert (file_stem(name), slug(name)) == (saved, page)
    assert folder_of(tmp_path, name, 0, "s22") == tmp_path / export / "fold-1-s22"
