"""Times GPT-2-XL at stride 1 on a device, and checks its activations against the CPU's.

    python bench/gpt2_xl.py --device cuda --dtype bfloat16

Each token of a simulated text gets a full window of its own, and all layers are read. The network
is built untrained from GPT-2's configuration, which takes as long to run and needs no download of
weights. `--checkpoint openai-community/gpt2-xl` takes the trained one.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
import torch
from extract import GPT2, operations, simulated_text

from harness.api import Context, Model, Reading, Request
from harness.solvers.devices import resolve_device

XL = {"n_layer": 48, "n_embd": 1600, "n_head": 25}
CHECKED_PASSES = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto", type=resolve_device)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--words", default=8000, type=int)
    parser.add_argument("--window", default=512, type=int)
    parser.add_argument("--checkpoint")
    options = parser.parse_args()
    entry = GPT2 | ({"checkpoint": options.checkpoint} if options.checkpoint else {"config": XL})
    model = Model.model_validate(entry | {"dtype": options.dtype})
    reading = Reading(window=options.window, stride=1, pooling="last")
    whole = Request(simulated_text(options.words), reading, model.layer_names())
    passes = model._passes(whole)
    checked = int(np.sort([each.items.max() for each in passes])[:CHECKED_PASSES][-1]) + 1
    opening = replace(whole, stimuli=simulated_text(checked))

    context = Context(options.device)
    model.activations(replace(whole, stimuli=simulated_text(1)), context)  # Loads the weights.
    started = time.perf_counter()
    found = model.activations(whole, context)
    seconds = time.perf_counter() - started
    needed = operations(passes, found["0"].shape[1], len(found) - 1)
    print(f"{options.words:,} words in {len(passes):,} passes: {seconds:,.1f} s")
    print(f"{needed / seconds / 1e12:.3g} Tflop/s on {options.device} in {options.dtype}")
    if options.device.startswith("cuda"):
        peak = torch.cuda.max_memory_allocated(options.device)
        print(f"{torch.cuda.get_device_name(options.device)}, at most {peak / 1e9:.1f} GB")

    del context
    expected = Model.model_validate(entry).activations(opening, Context("cpu"))
    gap = max(
        np.linalg.norm(found[layer][:checked] - own) / np.linalg.norm(own)
        for layer, own in expected.items()
    )
    print(f"Against float32 on the CPU, the first {checked} words differ by at most {gap:.1g}")
    if not gap <= max(1e-4, 8 * torch.finfo(getattr(torch, options.dtype)).eps):
        raise SystemExit("That is more than rounding explains.")


if __name__ == "__main__":
    main()
