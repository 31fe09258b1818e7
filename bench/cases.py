"""The table of cases: the work, its two sides, how their answers are compared, and the goals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from checks import (
    Check,
    finds_planted,
    same_items,
    same_ridge,
    same_scores,
    same_text,
    same_voxels,
    within,
)


class Input(NamedTuple):
    """A function of inputs.py or suites.py, which fills a folder."""

    script: str
    name: str
    size: int = 0


class Side(NamedTuple):
    """A function of ours.py, commands.py or peers.py, and the input whose folder it gets."""

    script: str
    name: str
    given: Input | None = None


@dataclass(frozen=True)
class Case:
    work: str
    ours: Side
    others: Sequence[Side] = ()
    """They run first, and the fastest counts."""
    check: Check | None = None
    default_of: str = ""
    """The target of `make` that runs it when no case is named."""
    every: int = 0
    """A slow peer does one in so many alike and independent parts, and its time is scaled up."""
    threads: int | None = None
    clock: str | None = None
    faster: float | None = None
    """Goal: the other side's time over ours is at least this."""
    slower: float | None = None
    """Goal: our time over the other side's is at most this."""
    seconds: float | None = None
    mb: float | None = None


def data(name: str, size: int = 0) -> Input:
    return Input("inputs.py", name, size)


def suite(name: str, size: int) -> Input:
    return Input("suites.py", name, size)


def ours(name: str, given: Input | None = None) -> Side:
    return Side("ours.py", name, given)


def peered(name: str, given: Input, *peers: str) -> tuple[Side, list[Side]]:
    return ours(name, given), [Side("peers.py", peer, given) for peer in peers or [name]]


def commands(name: str, before: str, given: Input | None = None) -> tuple[Side, list[Side]]:
    return Side("commands.py", name, given), [Side("commands.py", before, given)]


def tenfold(name: str, size: int) -> tuple[Side, list[Side]]:
    return ours("suite", suite(name, size)), [ours("suite", suite(name, size // 10))]


def gaps(kind: str, protocol: str, default_of: str = "") -> Case:
    """The figures would take as long on both sides, and so flatter the ratio."""
    return Case(
        f"a `{kind}` of 100 subjects who each lack other rows, beside the same with no gaps, "
        f"under `{protocol}` and without the report",
        ours(f"scores-{protocol}", suite(f"{kind}-gaps", 100)),
        [ours(f"scores-{protocol}", suite(kind, 100))],
        same_scores(0.02, r"\|all\|best\|(partial_)?r$"),
        default_of,
        slower=5,
    )


def backends(name: str) -> list[str]:
    return [f"{name}-numpy", f"{name}-torch"]


BENCH, GROWTH = "bench", "bench-growth"
PEREIRA, LARGE = data("pereira", 8031), data("pereira384", 12_155)
BLANK, CONCEPTS = data("blank"), data("concepts", 15)
# Ten times the size may take ten times as long, and repeats differ by up to a fifth.
LINEAR: dict[str, Any] = {"slower": 12}

CASES = {
    "pereira": Case(
        "distilgpt2's 6 layers on 243 sentences by 8,031 voxels under `brainscore-linear`, from "
        "text to score, beside Brain-Score",
        *peered("pereira", PEREIRA),
        within(0.003, "r", "r"),
        BENCH,
        faster=20,
    ),
    "blank": Case(
        "as `pereira`, on 1,317 fragments of stories",
        *peered("blank", BLANK),
        within(0.003, "r", "r"),
        faster=3,
    ),
    "ceiling": Case(
        "the extrapolated ceiling of the responses of `blank`, beside Brain-Score",
        *peered("ceiling", BLANK),
        within(0.01, "ceiling", "ceiling"),
        BENCH,
        faster=50,
    ),
    "ridge": Case(
        "1,200 rows, 3,072 features and 30,000 voxels, each with its own penalty, beside himalaya",
        *peered("ridge", data("ridge", 30_000), *backends("ridge")),
        same_ridge,
        BENCH,
        faster=3,
    ),
    "probe": Case(
        "a layer of GPT-2, trained and untrained, probed for 27 targets of 8,000 words in 5 folds, "
        "beside scikit-learn",
        *peered("probe", data("probe", 8000)),
        within(0.005, "each fold's scores", "trained", "untrained"),
        BENCH,
        every=5,
        faster=20,
    ),
    "extract": Case(
        "GPT-2's 13 layers for 8,000 words, beside its matrix products at the machine's best rate",
        ours("extract"),
        default_of=BENCH,
        faster=0.7,
    ),
    "syntaxgym": Case(
        "distilgpt2 on the 31 suites that come with Brain-Score, beside its own class",
        *peered("syntaxgym", data("syntaxgym", 31)),
        same_items,
        BENCH,
        every=16,
        faster=10,
    ),
    "voxels": Case(
        "one layer on `pereira2018_concepts` under `blocked-v2`, from arrays to every score with "
        "controls, beside himalaya's `partial_r` alone, with a shared penalty on the same folds",
        *peered("voxels", CONCEPTS, *backends("voxels")),
        within(0.001, "each voxel's partial r", "r"),
        BENCH,
        threads=1,
        faster=10,
    ),
    # The goal is half of 16 s, on a machine where himalaya took 9.5 s.
    "voxels-blocked": Case(
        "as `voxels` under `blocked`, beside himalaya's r alone, with a penalty for each voxel",
        *peered("voxels-blocked", CONCEPTS, *backends("voxels-blocked")),
        same_voxels,
        BENCH,
        threads=1,
        faster=1.2,
    ),
    "voxels-ceiling": Case(
        "the leave-one-subject-out ceiling of `voxels`, beside himalaya on one subject at a time",
        *peered("voxels-ceiling", CONCEPTS),
        within(0.001, "each voxel's ceiling", "ceiling"),
        BENCH,
        every=8,
        threads=1,
        seconds=3,
    ),
    "cached": Case(
        "`harness run` of distilgpt2's 7 layers on `simulated` with cached activations, beside the "
        "run that cached them",
        *commands("run", "run", suite("checkpoint", 40)),
        same_scores(1e-6),
        BENCH,
        seconds=7,
    ),
    "validate": Case(
        "`harness validate` on the suite of `cached` after a run, beside the same before it",
        *commands("validate-after-run", "validate", suite("checkpoint", 40)),
        same_text,
        BENCH,
        seconds=3,
    ),
    "leaderboard": Case(
        "`harness leaderboard leaderboard --out NEW`, whose ranking must be the committed one",
        *commands("leaderboard", "committed"),
        same_scores(1e-6),
        BENCH,
        seconds=10,
    ),
    "add-model": Case(
        "`harness run` with one cheap model added to 50, beside the run of those 50",
        *commands("add-model", "run", suite("models", 50)),
        same_scores(0),
        BENCH,
        seconds=8,
    ),
    "report": Case("`pereira` with all 7 layers and the report", ours("report", PEREIRA)),
    "layer": Case("one layer of `pereira` over ten folds, from its activations", ours("layer")),
    "ceiling-blocked": Case(
        "the ceiling of 384 sentences by 12,155 voxels under `blocked`",
        ours("ceiling-blocked", LARGE),
    ),
    "ceiling-large": Case("the same under `brainscore-linear`", ours("ceiling-large", LARGE)),
    "help": Case("`harness --help`, the median of five", Side("commands.py", "help")),
    "list": Case("`harness list`, the median of five", Side("commands.py", "list")),
    "whole-brain": Case(
        "3,000 scans, 3,072 features and 100,000 voxels under `blocked-v2`",
        ours("suite", suite("whole-brain", 100_000)),
        check=finds_planted,
        default_of=GROWTH,
        threads=1,
        clock="cpu",
        seconds=100,
        mb=6000,
    ),
    "resampling": Case(
        "one feature and 10 voxels in four runs of 5,000 scans, beside runs of 500",
        *tenfold("resampling", 5000),
        finds_planted,
        GROWTH,
        **LINEAR,
    ),
    "words": Case(
        "a layer of distilgpt2 probed on 80,000 words under a budget of 4 GB, beside 8,000",
        *tenfold("words", 80_000),
        same_scores(0.05, r"\|best\|(r|accuracy)$"),
        GROWTH,
        mb=4000,
        **LINEAR,
    ),
    "columns": Case(
        "a table of 200 sentences and 2,000 response columns, beside its first 200 columns",
        *tenfold("table", 2000),
        same_scores(0.001, r"\|column\d+\|best\|r$"),
        GROWTH,
        **LINEAR,
    ),
    "models": Case(
        "500 cheap models with their ranking and report, beside the first 50",
        *tenfold("models", 500),
        same_scores(1e-6),
        GROWTH,
        **LINEAR,
    ),
    "gaps-timeseries": gaps("timeseries", "blocked-v2", GROWTH),
    "gaps-table": gaps("table", "blocked-v2", GROWTH),
    "gaps-timeseries-blocked": gaps("timeseries", "blocked"),
    "gaps-table-blocked": gaps("table", "blocked"),
    "podcast": Case(
        "5,100 words, 200 electrodes, 129 lags and 768 precomputed features under `blocked-v2`",
        ours("suite", suite("podcast", 200)),
        check=finds_planted,
        default_of=GROWTH,
        seconds=300,
        mb=4000,
    ),
    "more-voxels": Case(
        "600 scans, 3,072 features and 100,000 voxels under `blocked`, beside 10,000 voxels",
        *tenfold("voxels", 100_000),
        finds_planted,
        **LINEAR,
    ),
    "seeds": Case(
        "ten seeds of untrained distilgpt2 on the data of `pereira`, beside one",
        *tenfold("seeds", 10),
        **LINEAR,
    ),
    "gpt2-xl": Case(
        "all 49 layers of an untrained GPT-2-XL, probed on 4,000 words",
        ours("suite", suite("gpt2-xl", 4000)),
        mb=12_000,
    ),
}
