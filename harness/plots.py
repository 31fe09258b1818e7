"""The report's figures, as functions that draw on matplotlib axes: see docs/python.md.

Each takes results, or a comparison from `results.changes`, draws one panel on `ax` and returns it.
Without `ax` it makes a pyplot figure. Lines are labelled, so `ax.legend()` names them.
"""

from harness.report.changes.figures import (
    changed_examples,
    difference_by_region,
    difference_by_voxels,
    prevalence,
)
from harness.report.figures.declared import declared
from harness.report.figures.drawing import styled
from harness.report.figures.explanation import explanation
from harness.report.figures.fonts import fit_fonts
from harness.report.figures.layers import layers, losses
from harness.report.figures.looks import model_styles
from harness.report.figures.quality import quality
from harness.report.figures.ranking import ranking
from harness.report.figures.sweeps import sweep, sweep_by_layer
from harness.report.figures.targets import by_target, region_by_layer
from harness.report.figures.time_course import sensors, time_course
from harness.report.figures.training import gain, gain_by_target, tracking

__all__ = [
    "by_target",
    "changed_examples",
    "declared",
    "difference_by_region",
    "difference_by_voxels",
    "explanation",
    "fit_fonts",
    "gain",
    "gain_by_target",
    "layers",
    "losses",
    "model_styles",
    "prevalence",
    "quality",
    "ranking",
    "region_by_layer",
    "sensors",
    "styled",
    "sweep",
    "sweep_by_layer",
    "time_course",
    "tracking",
]
