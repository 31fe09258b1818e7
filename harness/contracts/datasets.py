"""A named dataset, in a layout that another benchmark already reads."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from harness.base.errors import InputError
from harness.contracts.kinds import Benchmark
from harness.data.protocol import Protocol
from harness.data.task import Task
from harness.files.downloads import Download, Source
from harness.options.origin import Origin
from harness.options.plugin import declared_versions


class _ReadersProtocols:
    """Looked up when asked for: a class may be defined while the registry is still loading."""

    def __get__(self, _: object, owner: type["Dataset"]) -> Sequence[Protocol]:
        return Benchmark.named(owner.reader).protocols


class Dataset(Benchmark):
    """A benchmark that fetches its files, and has another read them under that one's protocols."""

    reader: ClassVar[str] = "table"
    """The benchmark that reads the files, such as `table`, `timeseries` or `assembly`."""
    downloads: ClassVar[Sequence[Download]] = ()
    """Every file, all of one dataset. With none, a suite must give `path`."""
    protocols: ClassVar[Any] = _ReadersProtocols()

    path: Path | None = None
    """A folder with your own copy of the files. Default: downloaded."""

    @abstractmethod
    def options(self, folder: Path) -> Mapping[str, Any]:
        """The reader's own options, for the files in `folder`."""

    def fingerprint(self) -> dict[str, Any]:
        own, reader = super().fingerprint(), Benchmark.named(self.reader)
        return own | {"code": [own["code"], declared_versions(reader, self.reader)]}

    def tasks(self, protocol: Protocol) -> Sequence[Task]:
        sources = [each.get(self.path and self.path / each.name) for each in self.downloads]
        folder = (self.path or self._folder(sources)).absolute()
        with Origin(f"{type(self).__name__}.options", {}).at((), self.reader):
            reader = Benchmark.named(self.reader).configured(self.reader, self.options(folder))
        tasks = reader.tasks(protocol)
        if not sources:
            return tasks
        # A pattern may match a file that has no pin.
        pinned = {source.sha256 for source in sources if source.official}
        return [
            replace(task, sources=[replace(s, official=s.sha256 in pinned) for s in task.sources])
            for task in tasks
        ]

    def _folder(self, sources: Sequence[Source]) -> Path:
        folders = {
            source.path.parents[len(Path(each.name).parts) - 1]
            for each, source in zip(self.downloads, sources, strict=True)
        }
        if len(folders) != 1:
            places = " and ".join(sorted(map(str, folders)))
            fault = f"Its files are divided between {places}" if folders else "It has no download"
            raise InputError(f"{fault}. Give `path`, a folder that holds all of its files.")
        return folders.pop()
