"""The manual's error rates come from a quicker metric, which must give ridge's own `partial_r`."""

from dataclasses import replace
from importlib import import_module

import pytest
from support.doc_blocks import ROOT


@pytest.mark.parametrize("protocol", ["blocked", "blocked-v2"])
def test_the_quicker_metric_gives_the_scores_of_ridge(protocol, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "bench")
    monkeypatch.setenv("HARNESS_CACHE_DIR", str(tmp_path))  # The script changes it.
    script = import_module("calibration")
    case = replace(script.SERIES, subjects=3, signal=0.25)
    quick = script.PROTOCOLS[protocol] | script.partial_only(protocol)
    full = quick | {"metric": quick["metric"] | {"use": "ridge"}}
    found, expected = (
        script.scored(case, 1, "A", **options)[0].loc["partial_r", ["score", "ci_low"]].tolist()
        for options in (quick, full)
    )
    assert found == pytest.approx(expected, abs=1e-6)
