"""How often the test of tuning finds a gain, on simulated responses with and without one.

PYTHONPATH=tests python bench/planted_tuning.py --datasets 20 --jobs 4
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from multiprocessing import get_context
from tempfile import TemporaryDirectory

import pandas as pd
import torch
from support.builders import save_tiny_model
from support.planted_tuning import KINDS, planted_suite

import harness


def gain(case: tuple[str, int]) -> pd.DataFrame:
    """Tuned minus untuned, on one dataset with a network of its own."""
    kind, seed = case
    torch.set_num_threads(1)
    with TemporaryDirectory() as folder, chdir(folder):
        os.environ["HARNESS_CACHE_DIR"] = f"{folder}/cache"
        save_tiny_model("bert", "network", seed=1234 + seed)
        suite = planted_suite(f"{folder}/network", kind, seed)
        results = harness.run(suite, out="out", device="cpu", progress=False)
        return results.compare("tuned", "untuned").assign(kind=kind, seed=seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", default=20, type=int)
    parser.add_argument("--jobs", default=1, type=int)
    options = parser.parse_args()
    cases = [(kind, seed) for kind in KINDS for seed in range(options.datasets)]
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        table = pd.concat(pool.map(gain, cases)).set_index("kind")
    table = table.rename(columns={"score_a": "tuned", "score_b": "untuned"})
    table = table.assign(gains=table["ci_low"] > 0, losses=table["ci_high"] < 0)
    first = table[table["seed"] == 0][["untuned", "tuned", "difference", "ci_low", "ci_high", "p"]]
    summary = dict.fromkeys(["untuned", "tuned", "difference"], "mean")
    summary |= dict.fromkeys(["gains", "losses"], "sum")
    print(f"The first dataset:\n{first.round(4)}\n")
    print(f"Means, and intervals that exclude 0:\n{table.groupby('kind').agg(summary).round(4)}")


if __name__ == "__main__":
    main()
