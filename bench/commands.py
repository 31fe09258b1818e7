"""Sides that are whole commands, imports included. Those of one case share a folder and a cache."""

import json
import os
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
from stopwatch import Answer, Work, main, scores_in

LEADERBOARD = Path(__file__).parents[1] / "leaderboard"


def _harness(folder: Path, *arguments: object) -> str:
    line = [sys.executable, "-m", "harness", *map(str, arguments)]
    environment = os.environ | {"HARNESS_CACHE_DIR": str(folder / "cache")}
    return subprocess.check_output(line, cwd=folder, env=environment, text=True)


def _run(folder: Path, out: Path) -> Answer:
    _harness(folder, "run", "suite.json", "--out", out)
    return scores_in(out / "scores.csv")


def run(folder: Path) -> Work:
    """Each time into a new folder, so that every cell is scored."""
    out = Path(mkdtemp(prefix="out", dir=folder))

    def work() -> Answer:
        scores, records = _run(folder, out), out.glob("records/*.json")
        seconds = sum(json.loads(record.read_bytes())["seconds"] for record in records)
        return {**scores, "note": f"Its cells took {seconds:.1f} s."}

    return work


def add_model(folder: Path) -> Work:
    [out], suite = folder.glob("out*"), json.loads((folder / "suite.json").read_text())
    suite["models"].append({"name": "added", "use": "features", "features": ["char_count"]})
    (folder / "suite.json").write_text(json.dumps(suite))
    return partial(_run, folder, out)


def validate(folder: Path) -> Work:
    """A peak would be that of any earlier command."""
    return lambda: {"text": _harness(folder, "validate", "suite.json"), "peak_mb": np.nan}


def validate_after_run(folder: Path) -> Work:
    run(folder)()
    return validate(folder)


def leaderboard(folder: Path) -> Work:
    def work() -> Answer:
        _harness(folder, "leaderboard", LEADERBOARD, "--out", out := folder / "site")
        note = f"It drew {len(list(out.glob('figures/*')))} files of figures."
        return {**scores_in(out / "leaderboard.csv"), "note": note}

    return work


def committed(_: Path) -> Work:
    untimed = {"seconds": np.nan, "peak_mb": np.nan}
    return lambda: {**scores_in(LEADERBOARD / "leaderboard.csv"), **untimed}


def quick(argument: str, folder: Path) -> Work:
    def once() -> float:
        started = time.perf_counter()
        _harness(folder, argument)
        return time.perf_counter() - started

    return lambda: {"seconds": statistics.median(once() for _ in range(5))}


if __name__ == "__main__":
    named = run, add_model, validate, validate_after_run, leaderboard, committed
    cases = {case.__name__.replace("_", "-"): case for case in named}
    main(cases | {"help": partial(quick, "--help"), "list": partial(quick, "list")})
