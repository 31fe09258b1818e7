"""Where and how a run is carried out. None of it changes a score."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from harness.base.errors import InputError
from harness.base.file_names import safe_name
from harness.records.folder import ResultFolder
from harness.report.formats import EVERY_FORMAT, formats_of
from harness.suite.loading import Suite

MAX_JOBS = 256


@dataclass(frozen=True)
class Settings:
    out: str | PathLike[str] | None = None
    device: str = "auto"
    progress: bool = True
    memory: str | int | None = None
    jobs: int = 1
    scheduler: str | None = None
    shard: str | None = None
    wait: float = 60
    """Minutes for which a cluster may have no worker."""
    figures: str | Sequence[str] = EVERY_FORMAT

    def __post_init__(self) -> None:
        if not 1 <= self.jobs <= MAX_JOBS:
            raise InputError(f"--jobs must be from 1 to {MAX_JOBS}, not {self.jobs}.")
        if self.scheduler is not None and not self.scheduler.strip():
            raise InputError("--scheduler is empty. Give an address, such as tcp://node1:8786.")
        if self.scheduler and self.jobs > 1:
            raise InputError("--jobs starts workers here and --scheduler joins others. Give one.")
        if not self.wait > 0:
            raise InputError(f"--wait takes minutes, above 0, or inf, not {self.wait:g}.")
        _ = self.part, self.formats

    @property
    def formats(self) -> tuple[str, ...]:
        return formats_of(self.figures)

    @property
    def part(self) -> tuple[int, int]:
        """The shard's index from 0, and the number of shards."""
        found = re.fullmatch(r" *(\d{1,9}) */ *(\d{1,9}) *", self.shard or "0/1")
        index, count = map(int, found.groups()) if found else (0, 0)
        if count == 0 or index > count or self.shard == "":
            raise InputError(
                f"--shard takes I/N, with I from 1 to N or from 0 to N-1, not {self.shard!r}."
            )
        return index % count, count

    def folder(self, suite: Suite) -> ResultFolder:
        if self.out is not None:
            return ResultFolder(Path(self.out))
        index, count = self.part
        suffix = f"-shard-{index or count}-of-{count}" if self.shard else ""
        return ResultFolder(Path("results") / (safe_name(suite.name) + suffix))
