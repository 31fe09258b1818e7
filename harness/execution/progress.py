"""Progress on standard error: bars on a terminal, and a line for each finished cell."""

from collections.abc import Callable, Mapping, Sequence
from typing import Self

from rich import progress
from rich.console import Console
from rich.table import Column

from harness.base.errors import listing
from harness.records.format import Outcome


class Progress:
    def __init__(self, cells: int, pending: int, *, show: bool) -> None:
        self._console = Console(stderr=True, quiet=not show, markup=False, highlight=False)
        self._bars = progress.Progress(
            progress.TextColumn(
                "{task.description}", markup=False, table_column=Column(ratio=2, no_wrap=True)
            ),
            progress.BarColumn(None, table_column=Column(ratio=1)),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            "left",
            console=self._console,
            transient=True,
            expand=True,
            speed_estimate_period=3600,
            disable=not (show and pending and self._console.is_interactive),
        )
        self._pending, self._done = pending, 0
        self._all = self._bars.add_task("All cells", total=pending)
        self._stage = self._bars.add_task("", total=1)
        self.say(f"{cells} cells: {cells - pending} done already, {pending} to score.")

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bars.disable:
            self._bars.stop()

    def say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True, emoji=False)

    def explain(self, stale: Mapping[str, str]) -> None:
        """Say why cells that have a record are scored again, given each one's reason by label."""
        for reason in dict.fromkeys(filter(None, stale.values())):
            labels = listing((label for label in stale if stale[label] == reason), 3)
            self.say(f"Stale, because {reason}: {labels}.")

    def warn(self, findings: Mapping[str, Sequence[str]]) -> None:
        """Show what looks wrong in each benchmark's data, while the run can still be stopped."""
        for benchmark, own in findings.items():
            for finding in own:
                self.say(f"Warning on {benchmark}: {finding}")

    def stage(self, description: str) -> Callable[[float], None]:
        """Start a stage of the current cell. The function takes the fraction that is done."""
        self._bars.reset(self._stage, description=description)
        return lambda fraction: self._bars.update(self._stage, completed=fraction)

    def finish(self, label: str, outcome: Outcome) -> None:
        self._done += 1
        self._bars.advance(self._all)
        ending = {
            "ok": f"{outcome.seconds:.1f} s",
            "failed": f"FAILED: {outcome.error}",
            "not_applicable": "not applicable",
        }
        self.say(f"[{self._done}/{self._pending}] {label}: {ending[outcome.status]}")
