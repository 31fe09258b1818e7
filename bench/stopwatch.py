"""Measures one side of one case, in a process of its own. Both environments import this."""

import resource
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

CLOCKS = {"wall": time.perf_counter, "cpu": time.process_time}

Answer = Mapping[str, np.ndarray | float]
Work = Callable[[], Answer]


def peak_mb() -> float:
    """The most that this process has had in memory, with the pages of files that it mapped."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def main(cases: Mapping[str, Callable[[Path], Work]]) -> None:
    """Arguments: CASE INPUT OUTPUT CLOCK. A case imports what it needs, then gives its work."""
    case, given, output, clock = sys.argv[1:]
    work = cases[case](Path(given))
    started = CLOCKS[clock]()
    answer = work()
    measured = {"seconds": CLOCKS[clock]() - started, "peak_mb": peak_mb()}
    np.savez(output, **{**measured, **answer})
