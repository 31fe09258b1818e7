"""Times the headline cases of docs/performance.md. Run it on an idle machine.

    python bench/speed.py

The Pereira case takes its sentences from `brainscore_standin/` in `HARNESS_DATA_DIR` where that
has them, and otherwise generates 243. Responses are random, at the real size. The ceiling is a
constant, as it is for the official file.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import transformers.models.gpt2.modeling_gpt2  # noqa: F401  Imports count as start-up.
import xarray
from harness_plugins.benchmarks.grammar import generate
from harness_plugins.benchmarks.protocols import BRAINSCORE_LINEAR
from harness_plugins.metrics.linear import Ols

import harness
from harness.api import Context, Document, Stimuli, Targets, Task

ROWS, VOXELS = 243, 8031
random = np.random.default_rng(0)


def timed(work: Callable[[], object], repeats: int) -> str:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return f"{statistics.median(times):.2f} s (median of {repeats}; first {times[0]:.2f} s)"


def pereira_file(path: Path) -> None:
    data = Path(os.environ.get("HARNESS_DATA_DIR", ""))
    standin = data / "brainscore_standin/assy_Pereira2018_language.nc"
    if standin.is_file():
        source = xarray.load_dataset(standin).drop_dims("neuroid")
        source = source.isel(presentation=source["experiment"].values == "243sentences")
        rows = {name: field.values for name, field in source.coords.items()}
    else:
        number = np.arange(ROWS)
        rows = {
            "stimulus": [generate(random).text for _ in number],
            "stimulus_id": number.astype(str),
            "stimulus_num": number,
            "experiment": ["243sentences"] * ROWS,
            "passage_index": number * 72 // ROWS,
            "passage_label": number * 24 // ROWS,
        }
    voxel = np.arange(VOXELS)
    columns = {"neuroid_id": voxel, "subject": voxel * 6 // VOXELS, "roi": voxel % 12}
    coords = {name: ("presentation", values) for name, values in rows.items()}
    coords |= {name: ("neuroid", values) for name, values in columns.items()}
    values = random.standard_normal((ROWS, VOXELS))
    xarray.Dataset({"data": (("presentation", "neuroid"), values)}, coords).to_netcdf(path)


def pereira(path: Path) -> None:
    entry = {"use": "pereira2018", "experiment": "243sentences", "protocol": "brainscore-linear"}
    suite = {
        "models": [{"use": "hf", "checkpoint": "distilbert/distilgpt2"}],
        "benchmarks": [entry | {"path": path, "ceiling": 0.35}],
    }
    with tempfile.TemporaryDirectory() as cold:
        os.environ["HARNESS_CACHE_DIR"] = cold
        if harness.run(suite, out=Path(cold) / "out", progress=False).failed:
            raise SystemExit("The Pereira case failed.")


def one_layer() -> Callable[[], object]:
    document = Document.from_parts("d", [(str(row), "word") for row in range(ROWS)])
    targets = Targets(random.standard_normal((ROWS, VOXELS)), [str(v) for v in range(VOXELS)])
    task = Task(stimuli=Stimuli((document,)), targets=targets, protocol=BRAINSCORE_LINEAR)
    features = random.standard_normal((ROWS, 768), dtype=np.float32)
    return lambda: [Ols().score(features, task, split, Context()) for split in task.splits]


def command(*arguments: str) -> Callable[[], object]:
    line = [sys.executable, "-m", "harness", *arguments]
    return lambda: subprocess.run(line, check=True, capture_output=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        pereira_file(file := Path(folder) / "pereira.nc")
        print("Pereira 243, 7 layers, text to leaderboard:", timed(lambda: pereira(file), 3))
    print("One layer, 768 features, 8,031 voxels, 10 folds:", timed(one_layer(), 5))
    print("harness --help:", timed(command("--help"), 5))
    print("harness list:", timed(command("list"), 5))
