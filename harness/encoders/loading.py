"""Opens a stored encoder."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from harness.encoders.encoder import Encoder
from harness.encoders.format import DESCRIPTION, read_encoder
from harness.encoders.storage import restored_reader
from harness.extraction.devices import usable_device
from harness.options.origin import Origin
from harness.options.plugin import Scope
from harness.options.registry import Registry


def load_encoder(
    folder: Path, model: Any, device: str, plugins: Sequence[str | PathLike[str]]
) -> Encoder:
    facts, arrays = read_encoder(folder := folder.absolute())
    with Scope(Registry([Path(each).absolute() for each in plugins]), Path.cwd()).entered():
        reader = restored_reader(folder, facts, arrays, model, usable_device(device))
        with Origin(str(folder / DESCRIPTION), {}).at(()):
            return Encoder(facts, arrays, reader)
