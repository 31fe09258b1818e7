"""One pair of models on one benchmark: every table of the comparison, and its cautions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from harness.analysis.changes import voxels
from harness.analysis.changes.examples import Examples, changed_examples, prevalence
from harness.analysis.changes.participants import Participant, Seeds, gather, parcels_of
from harness.analysis.results import Results
from harness.base.errors import InputError
from harness.options.origin import Origin
from harness.records.pairs import Pair
from harness.records.statistics import benjamini_hochberg

CURVE_POINTS = 200


@dataclass(frozen=True, eq=False)
class Changes:
    """Model A minus model B. Each data frame is the CSV file of the same name."""

    results: Results
    pair: Pair
    benchmark: str
    metric: str
    _sides: Sequence[Seeds]
    _participants: Sequence[Participant]

    @cached_property
    def voxels(self) -> pd.DataFrame:
        """Both scores, their difference and its test, for each participant's targets."""
        return pd.concat([table for _, table in self.by_participant], ignore_index=True)

    @cached_property
    def by_participant(self) -> list[tuple[Participant, pd.DataFrame]]:
        return [(each, self._voxels(each)) for each in self._participants]

    def _voxels(self, participant: Participant) -> pd.DataFrame:
        a, b, places = participant.a, participant.b, participant.coordinates
        test = voxels.paper_test if self.pair.test == "paper" else voxels.fold_test
        untested = participant.shuffled and self.pair.test != "paper"
        p = np.full(a.shape[-1], np.nan) if untested else test(a, b)
        q, score_a, score_b = benjamini_hochberg(p), a.mean(axis=(0, 1)), b.mean(axis=(0, 1))
        return pd.DataFrame(
            {
                "participant": participant.name,
                "voxel": participant.voxels,
                "region": participant.regions,
                **({} if places is None else dict(zip("xyz", places.T, strict=True))),
                **{"score_a": score_a, "score_b": score_b, "difference": score_a - score_b},
                **{"p": p, "q": q, "significant": q <= self.pair.q},
            }
        )

    @cached_property
    def participants(self) -> pd.DataFrame:
        """The means of `voxels` for each participant, and how many favour each model."""
        meg = [participant.meg for participant in self._participants]
        return self._summary("participant").assign(meg=meg)

    @cached_property
    def regions(self) -> pd.DataFrame:
        """The means and counts of `voxels` for each participant and region."""
        return self._summary("participant", "region")

    def _summary(self, *keys: str) -> pd.DataFrame:
        table = self.voxels
        signs = np.sign(table["difference"]) * table["significant"]
        groups = table.assign(up=signs > 0, down=signs < 0).groupby(list(keys), sort=False)
        means = {name: (name, "mean") for name in ("score_a", "score_b", "difference")}
        counts = {"tested": ("p", "count"), "a_better": ("up", "sum"), "b_better": ("down", "sum")}
        return groups.agg(voxels=("voxel", "size"), **means, **counts).reset_index()

    @cached_property
    def sorted_on_other_folds(self) -> bool:
        return self.pair.sort != "paper" and all(p.a.shape[1] > 1 for p in self._participants)

    @cached_property
    def curves(self) -> pd.DataFrame:
        """For each participant, the mean difference over the `k` best-predicted voxels."""
        fewest = min(len(participant.voxels) for participant in self._participants)
        k = np.unique(np.geomspace(1, fewest, CURVE_POINTS).round().astype(int))
        frames = []
        for each in self._participants:
            lines = voxels.difference_curves(each.a, each.b, other_folds=self.sorted_on_other_folds)
            values = {"difference": lines[:, k - 1].mean(axis=0), "sd": lines[:, k - 1].std(axis=0)}
            frames.append(pd.DataFrame({"participant": each.name, "k": k, **values}))
        return pd.concat(frames, ignore_index=True)

    @cached_property
    def _examples(self) -> Examples | None:
        layers = self.pair.layer, self.pair.layer_b or self.pair.layer
        for seeds, layer in zip(self._sides, layers, strict=True):
            scored = set(next(iter(seeds[0].record.targets.values())).scores)
            if layer != "best" and scored != {layer, "best"}:
                return None
        return changed_examples(self._sides, self.pair)

    @cached_property
    def examples(self) -> pd.DataFrame:
        """How much each test row's error changed. The most changed come first."""
        if self._examples is None:
            return pd.DataFrame()
        table = self._examples.table
        return table.sort_values("change", key=lambda x: -x.abs(), kind="stable", ignore_index=True)

    @cached_property
    def prevalence(self) -> pd.DataFrame:
        """How common each feature is in the changed examples, and in the rest."""
        return prevalence(self._examples, self.pair.block) if self._examples else pd.DataFrame()

    @cached_property
    def warnings(self) -> list[str]:
        """Why the numbers may mislead."""
        tasks = self._sides[0][0].record.benchmark.tasks
        best = "best" in (self.pair.layer, self.pair.layer_b)
        cautions = {
            "The paper's test counts seeds and folds as independent, which they are not. It flags "
            "voxels where the models do not differ, far beyond q.": self.pair.test == "paper",
            "The curves are sorted on the scores that they plot, which favours the noisier "
            "model.": not self.sorted_on_other_folds,
            "The folds are shuffled, so both scores leak.": any(task.shuffled for task in tasks),
            "The layers were chosen on the test scores.": best
            and tasks[0].protocol["layer_choice"] == "test",
        }
        return [text for text, holds in cautions.items() if holds]

    @cached_property
    def notes(self) -> list[str]:
        """What was left out and why, and the notes of both models' records."""
        a, b = ({n: None for c in seeds for n in c.record.notes} for seeds in self._sides)
        whose = {note: self.pair.a if note in a else self.pair.b for note in a.keys() ^ b.keys()}
        own = [f"{whose[note]}: {note}" if note in whose else note for note in a | b]
        return list(dict.fromkeys([*self._test_notes(), *self._example_notes(), *own]))

    def _test_notes(self) -> Iterator[str]:
        for participant, table in self.by_participant:
            folds, tested = participant.a.shape[1], table["p"].notna().any()
            paper, least = self.pair.test == "paper", voxels.MIN_REPETITIONS
            if not tested and paper:
                yield f"The paper's test needs {least} repetitions (seeds times folds)."
            elif not tested:
                yield f"The voxel test needs {voxels.MIN_FOLDS} folds that are not shuffled."
            elif folds < 8 and not paper:
                yield (
                    f"A test over {folds} folds finds only large, steady differences. "
                    "A voxel that is not significant may still differ."
                )

    def _example_notes(self) -> Iterator[str]:
        if self._examples is None:
            yield (
                "There are no changed examples. They need predictions, at the layer `best`, "
                "in the chosen regions of the chosen subjects."
            )
            return
        if self._examples.features.columns.empty:
            yield "To see which features the changed examples have, give the benchmark `examples`."
        elif self.prevalence.empty:
            yield (
                "Features cannot be compared, since no words are left on one side of the "
                f"`threshold`. The largest change is {self.examples['change'].abs().max():.1%}."
            )
        elif (blocks := self.prevalence["blocks"].min()) < 10:
            yield f"The bootstrap has only {blocks} blocks in one set, so its errors are too small."
        yield from (f"Features of the examples: {note}" for note in self._examples.notes)


def benchmarks_of(results: Results, pair: Pair) -> list[str]:
    """The one that is named or else those with a target `all`, which probes lack."""
    if pair.benchmark is not None:
        return [pair.benchmark]
    own = [cell for cell in results.cells if cell.status != "not_applicable"]
    a, b = ({cell.benchmark for cell in own if cell.model == model} for model in (pair.a, pair.b))
    shared = (name for name in results.benchmarks if name in a & b)
    return [n for n in shared if "all" in results.headline(n) and not results.lower_is_better(n)]


def find_changes(results: Results, pair: Pair, benchmark: str) -> Changes:
    sides = []
    for model in (pair.a, pair.b):
        if model not in results.complete(benchmark):
            raise InputError(f"{model} has no complete result on {benchmark}.")
        sides.append(sorted(results.select(model=model, benchmark=benchmark), key=lambda c: c.seed))
    for stored in (cell.stored for seeds in sides for cell in seeds):
        if stored and stored.record.compact:
            raise InputError(
                f"{stored.path.name} is a compact record, which keeps nothing by voxel. Use the "
                "folder that it was made from, or run the suite with a new --out."
            )
        if stored and not stored.whole:
            raise InputError(f"The arrays of {stored.path} are damaged. Run its suite again.")
    ours, theirs = ([cell.seed for cell in seeds] for seeds in sides)
    if "paper" in (pair.test, pair.sort) and ours != theirs and min(len(ours), len(theirs)) > 1:
        raise InputError(
            f"`paper` pairs the models seed by seed, but {pair.a} has the seeds {ours} and "
            f"{pair.b} {theirs}. Give both the same."
        )
    pair.check_parcels(parcels_of(sides[0][0]))
    headline = next(iter(results.headline(benchmark).values()))
    if (metric := pair.metric or headline) == headline and results.lower_is_better(benchmark):
        raise InputError(
            f"The comparison by voxel takes a score for which higher is better, not {metric}. "
            "Name another `metric`, or use `harness compare` without --out."
        )
    return Changes(results, pair, benchmark, metric, sides, gather(sides, pair, metric))


def asked_changes(results: Results, options: Mapping[str, Any]) -> list[Changes]:
    """The comparison on each benchmark, from options as a user gave them."""
    with Origin("The comparison", {}).at(()):
        pair = Pair.model_validate(options)
        pair.check_names(results.models, results.benchmarks)
    if not (names := benchmarks_of(results, pair)):
        raise InputError(f"{pair.a} and {pair.b} share no brain benchmark. Name a `benchmark`.")
    return [find_changes(results, pair, name) for name in names]
