"""Times the cases of cases.py, checks that each one's sides agree, and prints Markdown tables.

`make bench` and `make bench-growth` run this. Each side of each case gets a fresh process and an
empty cache. This process stays small, since a child's peak memory starts from its parent's.
"""

import argparse
import csv
import os
import platform
import re
import shutil
import subprocess
import sys
import time
import traceback
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from cases import BENCH, CASES, GROWTH, Case, Input, Side
from checks import Found
from stopwatch import CLOCKS

HERE = Path(__file__).parent
THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS")
LEAST = 3  # The smallest size that `--divide` makes.


@dataclass
class Row:
    case: str
    ours_s: float = np.nan
    other_s: float = np.nan
    peak_mb: float = np.nan
    other_mb: float = np.nan
    agreed: bool = False
    agreement: str = ""
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Bench:
    options: argparse.Namespace
    made: set[Path] = field(default_factory=set)
    """The folders of the inputs that this run has made."""

    def python(self, threads: int, script: str, *arguments: object) -> str:
        """Runs a script of this folder, with an empty cache. Gives what it prints."""
        peers, minutes = self.options.peers.absolute(), self.options.limit
        settings = dict.fromkeys(THREADS, str(threads)) | {"BENCH_PEERS": str(peers)}
        settings |= {"CUDA_VISIBLE_DEVICES": "", "TQDM_DISABLE": "1", "PYTHONWARNINGS": "ignore"}
        program = peers / "bin/python" if script == "peers.py" else sys.executable
        with TemporaryDirectory() as cache:
            return subprocess.run(
                [str(part) for part in (program, HERE / script, *arguments)],
                env=os.environ | settings | {"HARNESS_CACHE_DIR": cache, "HARNESS_MEMORY": "4GB"},
                capture_output=True,
                text=True,
                check=True,
                timeout=minutes and 60 * minutes,
            ).stdout

    def folder(self, given: Input, root: Path) -> Path:
        """`about.txt` is written last, and says where the data came from."""
        size = min(given.size, max(given.size // self.options.divide, LEAST))
        folder = root / f"{given.name}-{size}"
        if folder not in self.made and not (self.options.reuse and (folder / "about.txt").exists()):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            about = self.python(self.options.threads, given.script, given.name, size, folder)
            (folder / "about.txt").write_text(about.strip())
            self.made.add(folder)
        return folder

    def side(self, case: Case, side: Side, root: Path) -> Found:
        """A peer's answer stays beside its input, for `--reuse`."""
        folder = self.folder(side.given, root) if side.given else root
        threads, clock = case.threads or self.options.threads, case.clock or self.options.clock
        is_peer = side.script == "peers.py"
        every = [1 if self.options.whole else case.every] if is_peer and case.every else []
        output = folder / f"{'-'.join(map(str, [*side[:2], threads, clock, *every]))}.npz"
        if not (is_peer and self.options.reuse and output.exists()):
            self.python(threads, side.script, side.name, folder, output, clock, *every)
        return dict(np.load(output))

    def measure(self, name: str, root: Path) -> Row:
        case = CASES[name]
        if any(side.script == "peers.py" for side in case.others):
            root = self.options.out / "inputs"
        others = [self.side(case, side, root) for side in case.others]
        other = min(others, key=lambda each: each["seconds"], default={})
        ours, share = self.side(case, case.ours, root), float(other.get("share", 1))
        notes = [str(ours.get("note", ""))]
        if case.ours.given:
            notes.insert(0, (self.folder(case.ours.given, root) / "about.txt").read_text())
        if share < 1:
            scaled = f"so its {shown(other['seconds'])} s are scaled up"
            notes.append(f"The peer did {other['part']}, {scaled}.")
        notes += [f"{k.title()}: {v}." for k in ("threads", "clock") if (v := getattr(case, k))]
        return Row(
            name,
            float(ours["seconds"]),
            float(other.get("seconds", ours.get("other_seconds", np.nan))) / share,
            float(ours["peak_mb"]),
            float(other.get("peak_mb", np.nan)),
            *(case.check(ours, other) if case.check else (True, "")),
            [note for note in notes if note],
        )

    def row(self, name: str) -> Row:
        """A case that fails stops no other."""
        with TemporaryDirectory() as scratch:
            try:
                return self.measure(name, Path(scratch))
            except subprocess.TimeoutExpired:
                return Row(name, agreement=f"a side took over {self.options.limit:g} minutes")
            except Exception as error:
                print(getattr(error, "stderr", ""), traceback.format_exc(), file=sys.stderr)
                return Row(name, agreement="the error is printed above")


def goals(row: Row) -> Iterator[tuple[str, bool]]:
    case, ratio = CASES[row.case], row.other_s / row.ours_s
    if case.faster:
        yield f"at least {case.faster:g} times as fast", ratio >= case.faster
    if case.slower:
        yield f"at most {case.slower:g} times as long", 1 / ratio <= case.slower
    if case.seconds:
        yield f"{case.seconds:g} s", row.ours_s <= case.seconds
    if case.mb:
        yield f"{case.mb:,} MB", row.peak_mb <= case.mb


def shown(value: float | None, digits: int = 3) -> str:
    if value is None or not np.isfinite(value):
        return ""
    return f"{value:.0f}" if value >= 10**digits else f"{value:.{digits}g}"


HEAD = ["Case", "Ours (s)", "Other (s)", "Ratio", "Peak (MB)", "Other (MB)", "Goal", "Agreement"]


def cells(row: Row, judged: bool) -> list[str]:
    """The ratio is the one that the goal speaks of."""
    ratio = row.ours_s / row.other_s if CASES[row.case].slower else row.other_s / row.ours_s
    verdicts = (goal + (": met" if met else ": **missed**") * judged for goal, met in goals(row))
    return [
        f"`{row.case}`",
        *map(shown, (row.ours_s, row.other_s, ratio, row.peak_mb, row.other_mb)),
        "; ".join(verdicts),
        ("" if row.agreed else "**FAILS:** ") + row.agreement,
    ]


def table(lines: Sequence[Sequence[str]]) -> str:
    head, *body = (f"| {' | '.join(line)} |" for line in lines)
    return "\n".join([head, "|---" * len(lines[0]) + "|", *body])


def processor() -> str:
    """Its name, cores and widest vector instructions, as far as the system tells."""
    path = Path("/proc/cpuinfo")
    facts = path.read_text() if path.exists() else ""
    name = re.search(r"model name\s*: (.*)", facts)
    vectors = [own for flag, own in (("avx512f", "AVX-512"), ("avx2", "AVX2")) if flag in facts]
    parts = name[1] if name else platform.machine(), f"{os.cpu_count()} cores", *vectors[:1]
    return ", ".join(parts)


def parsed() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Cases: {', '.join(CASES)}.")
    add = parser.add_argument
    add("cases", nargs="*", help="with spaces or commas between them")
    add("--set", choices=[BENCH, GROWTH], default=BENCH, help="what runs if no case is named")
    add("--threads", type=int, default=os.cpu_count(), help="default: all cores")
    add("--clock", choices=CLOCKS, default="wall", help="on a busy machine: cpu, with one thread")
    add("--whole", action="store_true", help="slow peers do all their work, and not a share")
    add("--reuse", action="store_true", help="keep the peers' earlier inputs and times")
    add(
        "--divide",
        type=int,
        default=1,
        metavar="N",
        help="try out at 1/N of the size (probe: N <= 4)",
    )
    add("--limit", type=float, metavar="MINUTES", help="give up on a side that takes longer")
    add("--peers", type=Path, default=HERE / ".venv", help="their environment")
    add("--out", type=Path, default=HERE / "out")
    options = parser.parse_args()
    names = " ".join(options.cases).replace(",", " ").split()
    if unknown := [name for name in names if name not in CASES]:
        parser.error(f"No case {unknown[0]!r}. The cases are {', '.join(CASES)}.")
    options.cases = names or [n for n, case in CASES.items() if case.default_of == options.set]
    options.out = options.out.absolute()
    return options


def main() -> None:
    options, started = parsed(), time.perf_counter()
    bench, rows, lines = Bench(options), [], [HEAD]
    options.out.mkdir(parents=True, exist_ok=True)
    for name in options.cases:
        print(f"Timing {name}, after {time.perf_counter() - started:.0f} s", file=sys.stderr)
        rows.append(bench.row(name))
        lines.append(cells(rows[-1], judged=options.divide == 1))
        print(" ", " | ".join(lines[-1]), file=sys.stderr)
        with (options.out / f"{options.set}.csv").open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(lines)
    works = [[f"`{r.case}`", CASES[r.case].work, " ".join(r.notes)] for r in rows]
    print(
        f"Processor: {processor()}. Threads: {options.threads}. Clock: {options.clock}. "
        f"The run took {(time.perf_counter() - started) / 60:.1f} minutes."
        + f" Sizes were divided by {options.divide}, so no goal is judged."
        * (options.divide > 1),
        table(lines),
        table([["Case", "Work", "Notes"], *works]),
        sep="\n\n",
    )
    if failed := [row.case for row in rows if not row.agreed]:
        raise SystemExit(f"These failed, or their sides disagree: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
