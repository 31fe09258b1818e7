"""Times computed ceilings from a cold cache.

python bench/ceilings.py FILE.nc    a file in the layout of Blank2014, under brainscore-linear
python bench/ceilings.py            simulated responses as large as Pereira's 384 sentences
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import xarray

import harness

ROWS, VOXELS, SUBJECTS = 384, 12_155, 9


def pereira_sized(path: Path) -> dict[str, str]:
    random = np.random.default_rng(0)
    signal = random.normal(size=(ROWS, 10)) @ random.normal(size=(10, VOXELS)) / 8
    fields = {
        "stimulus": ("presentation", ["word " * n for n in random.integers(3, 20, ROWS)]),
        "stimulus_id": ("presentation", np.arange(ROWS)),
        "passage": ("presentation", np.arange(ROWS) // 4),
        "neuroid_id": ("neuroid", np.arange(VOXELS)),
        "subject": ("neuroid", np.arange(VOXELS) * SUBJECTS // VOXELS),
    }
    values = signal + random.normal(size=signal.shape)
    xarray.DataArray(values, dims=("presentation", "neuroid"), coords=fields).to_netcdf(path)
    return {"use": "assembly", "path": str(path), "group": "passage", "subject": "subject"}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HARNESS_CACHE_DIR"] = folder
        if len(sys.argv) > 1:
            entry, protocols = {"use": "blank2014", "path": sys.argv[1]}, ["brainscore-linear"]
        else:
            entry = pereira_sized(Path(folder) / "simulated.nc")
            protocols = ["blocked", "brainscore-linear"]
        for protocol in protocols:
            suite = {
                "models": [{"use": "features", "features": ["word_count"]}],
                "benchmarks": [entry | {"protocol": protocol}],
            }
            started = time.perf_counter()
            record = harness.run(suite, out=Path(folder) / "out", progress=False).cells[0].record
            seconds = time.perf_counter() - started
            print(f"{protocol}: {record.ceiling_method} {record.ceiling:.4f}, {seconds:.1f} s")


if __name__ == "__main__":
    main()
