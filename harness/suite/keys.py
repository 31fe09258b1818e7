"""The keys of a suite file, beside the options of its plugins."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from harness.contracts.transforms import Projection, Selection, Transform
from harness.data.lags import Lags
from harness.options.plugin import Options
from harness.records.expectations import Expectation
from harness.records.pairs import Pair
from harness.suite.texts import Replacement

Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]*$")]
Saved = tuple[Literal["activations", "predictions", "alphas", "weights", "design"], ...]


class SuiteFile(Options):
    name: Name | None = None
    """Default: the file's name."""
    plugins: tuple[Path, ...] = ()
    """Local `.py` files of plugins. They run as code."""
    models: tuple[Any, ...] = Field(min_length=1)
    """Entries: a model's name, or `{use: NAME, ...}` with its options."""
    benchmarks: tuple[Any, ...] = Field(min_length=1)
    """Entries, likewise. Each model is scored on each."""
    expect: tuple[Expectation, ...] = ()
    """Scores that the run must give, or exit with status 1. A failed cell is a miss too. Changing
    them scores nothing again."""
    compare: tuple[Pair, ...] = Field((), max_length=100)
    """Pairs of models whose differences the report shows by voxel and by example."""
    save: Saved = ()
    """What to write for every cell, in the result folder's `saved`: `design` as CSV, and the others
    as NetCDF."""
    cache: bool = True
    """`false` holds activations in memory: none is read from the cache, and none written to it."""


class EntryKeys(Options):
    name: Name | None = None
    """Default: the plugin's name."""
    matrix: dict[str, list[Any]] | None = None
    """A sweep: one entry for each combination of values, with `{variable}` filled in. A value
    that is just `"{variable}"` keeps its type, and may be a list or a mapping. A variable that the
    name lacks is added to it, as in `-words=4`."""


class ModelKeys(EntryKeys):
    """What any model's entry may say, beside the parts of a reading."""

    seeds: tuple[Annotated[int, Field(ge=0, lt=2**32)], ...] = Field((0,), min_length=1)
    """A list of seeds, for a model that is random. Each is scored on its own."""
    layers: tuple[str, ...] | None = Field(None, min_length=1)
    """The layers to score, by name or glob. Default: all."""
    transforms: tuple[Transform, ...] = Field((), max_length=20)
    """Applied in order, between the activations and the metric. The units that one chooses are in
    the record's table `selected_units`."""
    texts: Replacement | None = None
    """A table of other text to read for each item id."""
    lags: Lags | None = None
    """Adds the activations of earlier items: `2` for the two before each, or a list such as
    `[0, 2]`. An item gets zeros for what would lie before its document's start."""
    fit_on: Name | None = None
    """Fit the readout on that entry's activations, and test it on this one's. The two need the same
    units. Layers and transforms are that entry's, and seeds are paired."""
    benchmarks: tuple[Name, ...] | None = Field(None, min_length=1)
    """The benchmarks that it is for, by name or glob. On the rest it is not applicable."""
    save: Saved | None = None
    """Default: the suite's."""
    cache: bool | None = None
    """Default: the suite's."""

    @field_validator("transforms")
    @classmethod
    def _selections_first(cls, transforms: tuple[Transform, ...]) -> tuple[Transform, ...]:
        for first, second in pairwise(transforms):
            if isinstance(first, Projection) and isinstance(second, Selection):
                raise ValueError(f"{first.use} is fitted in each fold: put it after {second.use}.")
        return transforms

    @field_validator("seeds", "layers", mode="before")
    @classmethod
    def _distinct_list(cls, value: Any) -> Any:
        if isinstance(value, int):
            raise ValueError(f"Give a list: [{value}] for just that one, or such as [0, 1, 2].")
        if isinstance(value, list | tuple) and len(set(map(str, value))) < len(value):
            raise ValueError("Each may be listed only once.")
        return value


class TrainOn(Options):
    """Training leaves out any whole item and any run of eight words that both benchmarks have, and
    each scan that draws on those. Both datasets' responses are held in memory, and there is no
    noise ceiling."""

    benchmark: Name
    """The name of another benchmark in the suite."""
    targets: dict[str, str] = Field(default_factory=dict)
    """For each target or region to score, the target or region there that it is fitted to, or
    `all` for their mean. Default: the target of the same name, or else the mean of the region of
    that name. Targets with no partner are left out, with a note."""


class BenchmarkKeys(EntryKeys):
    """What any benchmark's entry may say, beside the parts of a protocol and of its reading."""

    protocol: str | None = None
    """One of the benchmark's protocols. Default: its first."""
    train_on: Name | TrainOn | None = None
    """Fit on the benchmark of this name, and test on all of this one. To pair targets of different
    names, write `{benchmark: NAME, targets: {HERE: THERE}}`."""

    @property
    def training(self) -> TrainOn | None:
        given = self.train_on
        return TrainOn(benchmark=given) if isinstance(given, str) else given
