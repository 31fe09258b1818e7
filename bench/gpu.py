"""Times whole runs on the CPU and on a GPU, and checks that their scores agree.

    python bench/gpu.py [CASE ...] [--device cuda]

All responses are simulated. The network is GPT-2 with random weights, which takes as long to run
and needs no download of weights. Each device draws its own dropout, so tuning has none here.
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
import transformers
from harness_plugins.models.tuning import training
from run import table

import harness
from suites import Suite, probe, story

GPT2 = "openai-community/gpt2"
V2 = {"protocol": "blocked-v2"}


def network(folder: Path) -> dict:
    if not (saved := folder.parent / "network").exists():
        plain = dict.fromkeys(["attn_pdrop", "embd_pdrop", "resid_pdrop"], 0.0)
        torch.manual_seed(0)
        config = transformers.AutoConfig.from_pretrained(GPT2, **plain)
        transformers.AutoModel.from_config(config).save_pretrained(saved)
        transformers.AutoTokenizer.from_pretrained(GPT2).save_pretrained(saved)
    return {"use": "hf", "checkpoint": str(saved)}


def changed(suite: Suite, model: dict | None = None, **options: object) -> Suite:
    [benchmark] = suite["benchmarks"]
    return {"models": [model] if model else suite["models"], "benchmarks": [benchmark | options]}


def tuning(folder: Path) -> Suite:
    model = network(folder) | {"use": "tuned", "score_by": "readout", "layers": [12]}
    model |= {"head_epochs": 1, "full_epochs": 1, "keep_weights": False}
    return changed(story(300, 100, folder), model, **V2, folds=3)


CASES = {
    "layers": lambda folder: changed(story(600, 1000, folder), network(folder), **V2),
    "ridge": lambda folder: story(1500, 30_000, folder),
    "ridge-v2": lambda folder: changed(story(1500, 30_000, folder), **V2),
    "probe": lambda folder: probe(network(folder) | {"layers": [4, 8, 12]}, 8000, folder),
    "tuning": tuning,
}


def timed(suite: Suite, folder: Path, device: str) -> tuple[float, pd.DataFrame]:
    """From an empty cache to the records."""
    with TemporaryDirectory(dir=folder) as own:
        os.environ["HARNESS_CACHE_DIR"] = f"{own}/cache"
        results = harness.run(suite, out=f"{own}/out", device=device, progress=False)
        for cell in results.failed:
            raise SystemExit(cell.record.traceback or cell.record.error)
        return sum(cell.record.seconds for cell in results.cells), results.scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--device", default="cuda")
    options = parser.parse_args()
    training.DROPOUT = 0.0
    lines, gaps = [["Case", "CPU (s)", "GPU (s)", "Ratio", "Scores", "Largest difference"]], []
    with TemporaryDirectory() as root:
        for name in ["warm-up", *options.cases]:
            (folder := Path(root, name)).mkdir()
            os.chdir(folder)
            suite = CASES[name](folder) if name in options.cases else story(100, 10, folder)
            (slow, expected), (fast, found) = (
                timed(suite, folder, d) for d in ("cpu", options.device)
            )
            if name in options.cases:
                gaps.append(np.abs(found["score"] - expected["score"]).max(skipna=False))
                shown = f"{slow:.1f}", f"{fast:.1f}", f"{slow / fast:.1f}", f"{len(found)}"
                lines.append([f"`{name}`", *shown, f"{gaps[-1]:.1g}"])
                print(*lines[-1], flush=True)
    print(f"\nThreads: {torch.get_num_threads()}.\n\n{table(lines)}")
    if not max(gaps) <= 0.005:
        raise SystemExit("The two devices do not agree.")


if __name__ == "__main__":
    main()
