"""Measures time and peak memory at a usual size and at ten times it, and prints a Markdown table.

`make bench-growth` runs this. Each size is a whole run, in a fresh process with an empty cache.
"""

import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from run import chosen, parser_for, python, shown, table


@dataclass(frozen=True)
class Case:
    unit: str
    sizes: tuple[int, ...]
    most_mb: float = np.inf


CASES = {
    "voxels": Case("voxels", (10_000, 100_000)),
    "words": Case("words", (8_000, 80_000)),
    "models": Case("models", (1, 10)),
    "whole-brain": Case("voxels", (100_000,), 6_000),
    "gpt2-xl": Case("words", (4_000,), 12_000),
}


def main() -> None:
    options = parser_for(__doc__).parse_args()
    lines, over = [["Case", "Size", "Time (s)", "Peak (MB)", "Goal (MB)"]], []
    for name in chosen(options, CASES) or CASES:
        case = CASES[name]
        for size in case.sizes:
            with TemporaryDirectory() as folder:
                suite, output = Path(folder, "suite.json"), Path(folder, "found.npz")
                python(options, sys.executable, "suites.py", name, size, suite)
                python(options, sys.executable, "ours.py", "suite", suite, output, options.clock)
                found = dict(np.load(output))
            numbers = found["seconds"], found["peak_mb"], case.most_mb
            lines.append([f"`{name}`", f"{size:,} {case.unit}", *map(shown, numbers)])
            print(*lines[-1], file=sys.stderr)
            if found["peak_mb"] > case.most_mb:
                over.append(name)
    print(f"Threads: {options.threads}. Clock: {options.clock}.\n\n{table(lines)}")
    if over:
        raise SystemExit(f"Over the memory goal: {', '.join(over)}.")


if __name__ == "__main__":
    main()
