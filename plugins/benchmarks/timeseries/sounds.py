"""The sound that was played in each run."""

from harness.api import Protocol, Task

from ..continuous.benchmark import Continuous


class Sounds(Continuous):
    def tasks(self, protocol: Protocol) -> list[Task]:
        return super().tasks(protocol)
