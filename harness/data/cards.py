"""What a benchmark says of its data, for reports. Records keep it, and it is part of no key."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from harness.base.digests import Added
from harness.options.plugin import Options


class Citable(Options):
    """Gives a plugin the option `citation`. A model must list `cite` in its `unkeyed`."""

    cite: Added[str] = Field("", alias="citation")
    """BibTeX, or a reference as plain text, to add to the report's references."""

    @model_validator(mode="before")
    @classmethod
    def _by_either_name(cls, data: Any) -> Any:
        """The field cannot be named `citation`, which is the plugin's own BibTeX."""
        if not isinstance(data, Mapping) or "cite" not in data:
            return data
        return {"citation" if key == "cite" else key: value for key, value in data.items()}


class _Facts(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class DataCard(_Facts):
    """A plain account of a benchmark's data. Reports add the counts of what was scored."""

    summary: str = ""
    """Full sentences for a newcomer: what was recorded, from whom, and during what."""
    licence: str = ""
    """A sentence on the terms of use."""
    row: str = ""
    """What a row is, in the singular, such as `scan` or `sentence`."""
    target: str = ""
    """What a target is, such as `voxel` or `electrode`."""
    group: str = ""
    """What a group is, such as `passage` or `story`."""
    citation: str = ""
    """BibTeX that depends on the options, beside the benchmark's own `citation`."""


class Preparation(_Facts):
    """How a continuous recording became a task's rows, with every default resolved."""

    runs: int
    test_runs: int = 0
    """The runs that were set aside for the test, in place of cross-validation."""
    repeats: int = 1
    """The most presentations of one run that were averaged."""
    tr: float | None = None
    """Seconds between scans, or `None` where each row belongs to a word."""
    starts: tuple[float, float] = (0.0, 0.0)
    """The earliest and the latest time of a run's first scan, on the words' clock."""
    resample: str = ""
    step: float | None = None
    """The width of the filter or bin, in seconds."""
    delays: tuple[float, ...] = ()
    """In seconds."""
    scaled_by_run: bool = False
    """Whether the resampled features were z-scored within each run."""
    trim: tuple[int, int] = (0, 0)
    high_pass: float | None = None
    detrend: int = 0
    confounds: int = 0
    """The most nuisance regressors in one run."""
    epoch: tuple[float, float] | None = None
    """The seconds around each word's onset that its time bins cover."""
