"""Checks that a plugin keeps its contract, for its author's tests. The built-ins pass them too.

Each function takes a plugin, or its entry as a suite would have it, and raises `ContractError` at
the first rule that is broken. `skip` names rules that the plugin breaks on purpose.
"""

from harness.testing.benchmarks import check_benchmark
from harness.testing.inits import check_init
from harness.testing.metrics import check_metric
from harness.testing.models import check_feature, check_model
from harness.testing.rules import ContractError
from harness.testing.samples import sample_stimuli, sample_task
from harness.testing.transforms import check_transform

__all__ = [
    "ContractError",
    "check_benchmark",
    "check_feature",
    "check_init",
    "check_metric",
    "check_model",
    "check_transform",
    "sample_stimuli",
    "sample_task",
]
