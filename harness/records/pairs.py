"""A pair of models to compare voxel by voxel and example by example, and how."""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from harness.base.errors import InputError, suggest
from harness.base.globs import selected
from harness.options.plugin import Options, option_error


class Pair(Options):
    a: str
    """A model's name in the suite."""
    b: str
    """The model to subtract from `a`."""
    benchmark: str | None = None
    """Default: every brain benchmark."""
    metric: str | None = None
    """Such as `twenty_vs_twenty` or `pove`. Default: the benchmark's headline."""
    layer: str = "best"
    """The layer of `a`."""
    layer_b: str | None = None
    """Default: `layer`."""
    subjects: tuple[str, ...] = ()
    """The participants to compare, by name or pattern. Default: all."""
    meg: tuple[str, ...] = ()
    """Participants to mark as having given MEG too."""
    test: Literal["folds", "paper"] = "folds"
    """`paper` counts every seed and fold as independent, and so finds too much."""
    q: float = Field(0.01, gt=0, lt=1)
    """The false discovery rate, over each participant's voxels."""
    sort: Literal["other-folds", "paper"] = "other-folds"
    """What orders the voxels of a curve. `paper` takes the scores that it plots."""
    regions: tuple[str, ...] = ()
    """Where the change of an example is measured, by name or pattern. Default: everywhere."""
    threshold: PositiveFloat = 0.1
    """An example has changed if its error grew or shrank by this fraction."""
    block: PositiveInt = 10
    """The consecutive examples that the bootstrap keeps together. The paper has 1."""

    def check_names(self, models: Collection[str], benchmarks: Collection[str]) -> None:
        for key, kind, names in (
            ("a", "model", models),
            ("b", "model", models),
            ("benchmark", "benchmark", benchmarks),
        ):
            if (name := getattr(self, key)) is not None and name not in names:
                raise option_error(key, f"There is no {kind} {name!r}. {suggest(name, names)}")

    def check_parcels(self, parcels: Sequence[Sequence[str]]) -> None:
        """Refuse subjects and regions that none of these (subject, region) pairs has."""
        subjects, regions = zip(*parcels, strict=True)
        matching("subject", self.subjects, subjects)
        matching("subject", self.meg, subjects)
        matching("region", self.regions, regions)


def matching(kind: str, patterns: Sequence[str], names: Iterable[str]) -> list[str]:
    """The distinct names that any pattern selects, in any letter case; with no pattern, all."""
    known, found = list(dict.fromkeys(names)), set()
    for pattern in patterns:
        if not (own := selected(pattern, known, str.lower)):
            hint = suggest(pattern, [name for name in known if name])
            raise InputError(f"The benchmark has no {kind} {pattern!r}. {hint}")
        found.update(own)
    return [name for name in known if name in found or not patterns]
