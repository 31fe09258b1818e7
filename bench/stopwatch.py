"""Measures one side of one case, in a process of its own. Both environments import this."""

import csv
import resource
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

Answer = Mapping[str, np.ndarray | float | str]
Work = Callable[[], Answer]


def processor_seconds() -> float:
    """Of this process, and of the children that it has waited for."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


CLOCKS = {"wall": time.perf_counter, "cpu": processor_seconds}


def peak_mb() -> float:
    """The most that this process or one child has had in memory, with pages of mapped files."""
    peak = max(
        resource.getrusage(who).ru_maxrss
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def scores_in(table: Path) -> Answer:
    """The scores of a `scores.csv` or a `leaderboard.csv`, each under a name."""
    with table.open(newline="", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["score"]]
    parts = ("model", "benchmark", "target", "layer", "metric")
    return {
        "names": np.array(["|".join(row[part] for part in parts) for row in rows]),
        "scores": np.array([float(row["score"]) for row in rows]),
    }


def main(cases: Mapping[str, Callable[..., Work]]) -> None:
    """Arguments: CASE FOLDER OUTPUT CLOCK [EVERY].

    A case takes the folder of its input, does what is not to be timed, and gives its work.
    """
    case, folder, output, clock, *every = sys.argv[1:]
    work = cases[case](Path(folder), *map(int, every))
    started = CLOCKS[clock]()
    answer = work()
    measured = {"seconds": CLOCKS[clock]() - started, "peak_mb": peak_mb()}
    np.savez(output, **{**measured, **answer})
