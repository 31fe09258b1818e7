"""Results from several machines: their keys, merged folders, and compact ones."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.builders import LENGTH, SMALL, response_table

import harness
from harness.options import source

RANDOM = {"name": "random", "use": "random_embedding", "width": 8, "seeds": [0, 1]}
PAIR = [{"a": "random", "b": "length"}]
# The oldest kernels of OpenBLAS, NumPy and the C library, which round otherwise than the newest.
OTHER_MACHINE = {
    "OPENBLAS_CORETYPE": "Nehalem",
    "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4",
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-FMA,-AVX2",
    "OMP_NUM_THREADS": "3",
    "PYTHONHASHSEED": "7",
    "TZ": "Asia/Kathmandu",
    "LC_ALL": "C",
}


def files(folder):
    found = (file for file in Path(folder).rglob("*") if file.is_file() and file.name[0] != ".")
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in found}


def elsewhere(folder, *arguments):
    environment = os.environ | OTHER_MACHINE | {"HARNESS_CACHE_DIR": str(Path(folder, "cache"))}
    line = [sys.executable, "-m", "harness", *arguments]
    done = subprocess.run(line, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_digest_of_code_is_the_same_in_every_python():
    code = b"""def f(x, *a):\n    return f"{x['k']!r:>{a[0]}} {x:.2f}", {**x, 0: ''}, None\n"""
    assert source._parse(code)[0][:16] == "726a9eb2a6881c60"  # From Python 3.11, 3.12 and 3.13.
    for old, new in ((b"0: ''", b"False: ''"), (b"''}", b"None}"), (b"!r", b""), (b".2f", b".3f")):
        assert source._parse(code.replace(old, new))[0] != source._parse(code)[0]


@pytest.mark.heavy
def test_another_machine_has_nothing_to_score_and_the_same_ranking(command, suite_file, tmp_path):
    response_table().to_csv("table.csv", index=False)
    table = {"use": "table", "path": "table.csv", "text": "text", "responses": "roi_*"}
    rarity = {"use": "unigram", "corpus": "simulated"}
    table |= {"group": "passage", "folds": 3, "controls": [rarity, "position"]}
    assert command("run", suite_file([RANDOM, LENGTH], [SMALL, table]), "--out", "out")[0] == 0
    assert command("leaderboard", "out", "--out", "there/board", "--compact")[0] == 0
    for name in ("table.csv", "suite.yaml"):
        shutil.copy(name, "there")
    elsewhere(tmp_path / "there", "leaderboard", "board", "--check")
    plan = elsewhere(tmp_path / "there", "run", "suite.yaml", "--out", "board", "--dry-run")
    assert "6 cells, 6 done" in plan


def test_parts_of_a_run_merge_to_the_same_bytes_in_any_order(run, command):
    run([RANDOM, LENGTH], [SMALL], out="whole", compare=PAIR)
    for index, record in enumerate(sorted(Path("whole/records").glob("*.json"))):
        Path(f"part{index}/records").mkdir(parents=True)
        shutil.copy("whole/manifest.json", f"part{index}")
        for suffix in (".json", ".npz"):
            shutil.copy(record.with_suffix(suffix), f"part{index}/records")
    parts = ["part0", "part1", "part2"]
    assert command("leaderboard", *parts, "--out", "a")[0] == 0
    assert command("leaderboard", *parts[::-1], "--out", "b")[0] == 0
    assert files("a") == files("b") == files("whole")
    assert command("leaderboard", *parts, "--out", "a", "--check")[0] == 0
    status, out, _ = command("leaderboard", *parts[1:], "--out", "a", "--check")
    assert (status, "leaderboard.csv differs" in out, ",missing," in out) == (1, True, True)
    assert files("a") == files("b")


def test_entries_that_share_a_name_stay_apart_in_the_merged_folder(run, command):
    pair = [PAIR[0] | {"benchmark": "simulated"}]
    run([RANDOM, LENGTH], [SMALL], out="a", compare=pair)
    run([RANDOM, LENGTH], [SMALL | {"seed": 1}], out="b")
    assert command("leaderboard", "a", "b", "--out", "both")[0] == 0
    expected, found = harness.load("a", "b"), harness.load("both")
    assert found.leaderboard.equals(expected.leaderboard)
    assert found.leaderboard["status"].tolist() == ["ok"] * 4
    assert [p.benchmark for p in found.pairs] == [found.benchmarks[0]] != ["simulated"]


def test_only_a_compact_folder_drops_records(run, command):
    run([RANDOM, LENGTH], [SMALL], out="a")
    run(["oasm"], [SMALL], out="b")
    before = files("a/records")
    for arguments in (["b", "--out", "a"], ["a"]):
        status, _, error = command("leaderboard", *arguments, "--compact")
        assert (status, "a new folder" in error, files("a/records")) == (2, True, before)
    assert command("leaderboard", "a", "b", "--out", "a")[0] == 0
    assert harness.load("a").models == ["random", "length", "oasm"]
    assert command("leaderboard", "a", "--out", "board", "--compact")[0] == 0
    assert command("leaderboard", "b", "--out", "a")[0] == 0
    assert before.items() < files("a/records").items()

    assert "is left over" in command("leaderboard", "b", "--out", "board", "--check")[1]
    assert command("leaderboard", "b", "--out", "board")[0] == 0
    assert [name[:4] for name in files("board/records")] == ["oasm", "oasm"]
    assert harness.load("board").cells[0].record.compact


def test_a_compact_folder_ranks_alike_and_keeps_nothing_by_voxel_or_row(run, command):
    benchmark = SMALL | {"examples": {"text": True}}
    whole = run([RANDOM, LENGTH], [benchmark], compare=PAIR)
    assert command("leaderboard", "out", "--out", "board", "--compact")[0] == 0
    kept = files("board")
    assert {name for name in kept if "/" not in name} == {
        *("manifest.json", "leaderboard.csv", "leaderboard.md")
    }
    assert kept["leaderboard.csv"] == Path("out/leaderboard.csv").read_bytes()
    compact = harness.load("board")
    assert compact.compare("random", "length").equals(whole.compare("random", "length"))
    assert "row_texts" in whole.cells[0].arrays("task0/")
    assert not [name for name in compact.cells[0].arrays("task0/") if name[:3] in ("row", "sco")]
    with pytest.raises(harness.InputError, match="compact record"):
        compact.changes("random", "length")

    for again in (["board"], ["board", "--check"], ["out", "--out", "board", "--compact"]):
        assert (command("leaderboard", *again)[0], files("board")) == (0, kept)
    assert command("leaderboard", "board", "--out", "site")[0] == 0
    assert Path("site/index.html").read_bytes() == Path("out/index.html").read_bytes()

    arrays = next(Path("board/records").glob("length.*.npz"))
    np.savez(arrays, other=[0])
    status, out, _ = command("leaderboard", "board", "--check")
    assert (status, "missing" in out) == (1, True)


def test_a_run_that_starts_from_a_compact_folder_scores_only_new_cells(run, command):
    run([RANDOM], [SMALL])
    command("leaderboard", "out", "--out", "board", "--compact")
    before = files("board/records")
    shutil.copytree("board", "next")
    run([RANDOM, LENGTH], [SMALL], out="next")
    assert command("leaderboard", "next", "--out", "board", "--compact")[0] == 0
    assert before.items() < files("board/records").items()
    assert harness.load("board").leaderboard["status"].tolist() == ["ok", "ok"]
