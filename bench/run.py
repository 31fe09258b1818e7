"""Times the harness beside its peers, checks that they agree, and prints a Markdown table.

`make bench` runs this. Each side of each case gets a fresh process and an empty cache. This
process stays small, since a child's peak memory starts from its parent's.
"""

import argparse
import csv
import hashlib
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from stopwatch import CLOCKS

HERE = Path(__file__).parent
THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")

Found = Mapping[str, np.ndarray]
Check = Callable[[Found, Found], tuple[bool, str]]


def within(limit: float, label: str, *names: str) -> Check:
    def check(ours: Found, peer: Found) -> tuple[bool, str]:
        gap = np.max([np.abs(ours[name] - peer[name]).max() for name in names])
        return bool(gap <= limit), f"{label} within {gap:.1g}"

    return check


def same_ridge(ours: Found, peer: Found) -> tuple[bool, str]:
    """Where two penalties tie, float32 rounding chooses, on both sides."""
    same = np.isclose(ours["alphas"], peer["alphas"], rtol=1e-4)
    gap = np.abs(ours["predicted"] - peer["predicted"])[:, same].max(initial=0)
    agreed = same.mean() >= 0.99 and gap <= 0.01
    return bool(agreed), f"{same.mean():.2%} of penalties; their predictions within {gap:.1g}"


@dataclass(frozen=True)
class Case:
    file: str | None = None
    """What bench/inputs.py makes for it."""
    peers: Sequence[str] = ()
    """Cases of bench/peers.py. The fastest counts."""
    check: Check | None = None
    goal: float | None = None
    default: bool = False


CASES = {
    "pereira": Case("pereira.nc", ["pereira"], within(0.003, "r", "r"), 20, default=True),
    "blank": Case("blank.nc", ["blank"], within(0.003, "r", "r"), 3),
    "ceiling": Case("blank.nc", ["ceiling"], within(0.01, "ceiling", "ceiling"), 20, default=True),
    "ridge": Case("ridge.npz", ["ridge-numpy", "ridge-torch"], same_ridge, 3, default=True),
    "probe": Case(
        "probe.npz", ["probe"], within(0.005, "scores", "trained", "untrained"), 15, default=True
    ),
    "extract": Case(goal=0.7, default=True),
    "report": Case("pereira.nc"),
    "layer": Case(),
    "ceiling-blocked": Case("pereira384.nc"),
    "ceiling-large": Case("pereira384.nc"),
    "help": Case(),
    "list": Case(),
}


def python(options: argparse.Namespace, program: object, script: str, *arguments: object) -> str:
    """Runs a script of this folder, with an empty cache. Gives what it prints."""
    settings = dict.fromkeys(THREADS, str(options.threads))
    settings |= {"CUDA_VISIBLE_DEVICES": "", "TQDM_DISABLE": "1", "PYTHONWARNINGS": "ignore"}
    with TemporaryDirectory() as cache:
        line = [str(part) for part in (program, HERE / script, *arguments)]
        environment = os.environ | settings | {"HARNESS_CACHE_DIR": cache}
        done = subprocess.run(line, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{done.stderr}\nThis failed: {' '.join(line)}")
    return done.stdout.strip()


def peer_result(options: argparse.Namespace, name: str, given: Path) -> Found:
    """Each is kept, under a name that tells its input, threads and clock apart."""
    with given.open("rb") as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()[:12]
    kept = options.out / f"peer-{name}-{content}-{options.threads}-{options.clock}.npz"
    if not (options.reuse and kept.exists()):
        python(options, options.peers / "bin/python", "peers.py", name, given, kept, options.clock)
    return np.load(kept)


def measure(options: argparse.Namespace, name: str) -> dict:
    case = CASES[name]
    given = options.out / (case.file or "")
    if case.file and not (options.reuse and given.exists()):
        print(
            f"  {python(options, sys.executable, 'inputs.py', case.file, given)} input",
            file=sys.stderr,
        )
    output = options.out / f"ours-{name}.npz"
    python(options, sys.executable, "ours.py", name, given, output, options.clock)
    ours = np.load(output)
    peers = [peer_result(options, peer, given) for peer in case.peers]
    peer = min(peers, key=lambda each: each["seconds"], default=None)
    theirs = ours.get("peer_seconds", np.nan) if peer is None else peer["seconds"]
    agreed, agreement = case.check(ours, peer) if case.check else (True, "")
    return {
        "case": name,
        "ours_s": float(ours["seconds"]),
        "peer_s": float(theirs),
        "ratio": float(theirs / ours["seconds"]),
        "peak_mb": float(ours["peak_mb"]),
        "agreed": agreed,
        "agreement": agreement,
    }


def shown(value: float | None, digits: int = 3) -> str:
    if value is None or not np.isfinite(value):
        return ""
    return f"{value:.0f}" if value >= 10**digits else f"{value:.{digits}g}"


def write_csv(path: Path, rows: Sequence[dict]) -> None:
    columns = ["ours_s", "peer_s", "ratio", "peak_mb"]
    with path.open("w", newline="") as file:
        cells = ([row["case"], *(shown(row[name], 4) for name in columns)] for row in rows)
        csv.writer(file, lineterminator="\n").writerows([["case", *columns], *cells])


def markdown(rows: Sequence[dict]) -> str:
    lines = [["Case", "Ours (s)", "Peer (s)", "Ratio", "Goal", "Our peak (MB)", "Agreement"]]
    for row in rows:
        numbers = row["ours_s"], row["peer_s"], row["ratio"], CASES[row["case"]].goal
        agreement = ("" if row["agreed"] else "**DISAGREES:** ") + row["agreement"]
        lines.append([f"`{row['case']}`", *map(shown, (*numbers, row["peak_mb"])), agreement])
    return table(lines)


def table(lines: Sequence[Sequence[str]]) -> str:
    head, *body = (f"| {' | '.join(cells)} |" for cells in lines)
    return "\n".join([head, "|---" * len(lines[0]) + "|", *body])


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("cases", nargs="*", help="with spaces or commas between them")
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="default: all cores")
    parser.add_argument(
        "--clock", choices=CLOCKS, default="wall", help="on a busy machine: cpu, with one thread"
    )
    parser.add_argument("--out", type=Path, default=HERE / "out")
    return parser


def chosen(options: argparse.Namespace, known: Mapping[str, object]) -> list[str]:
    names = " ".join(options.cases).replace(",", " ").split()
    if unknown := [name for name in names if name not in known]:
        raise SystemExit(f"No case {unknown[0]!r}. The cases are {', '.join(known)}.")
    options.out.mkdir(parents=True, exist_ok=True)
    return names


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--peers", type=Path, default=HERE / ".venv", help="their environment")
    parser.add_argument("--reuse", action="store_true", help="keep earlier inputs and peer runs")
    options = parser.parse_args()
    names = chosen(options, CASES) or [name for name, case in CASES.items() if case.default]
    if {"pereira", "blank", "report"} & set(names):
        python(options, sys.executable, "inputs.py", "weights", "")
    rows = []
    for name in names:
        print(f"Timing {name}", file=sys.stderr)
        rows.append(measure(options, name))
        write_csv(options.out / "results.csv", rows)
    print(f"Threads: {options.threads}. Clock: {options.clock}.\n\n{markdown(rows)}")
    if not all(row["agreed"] for row in rows):
        raise SystemExit("The two sides do not agree.")


if __name__ == "__main__":
    main()
