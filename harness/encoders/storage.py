"""Saves an encoder with the entry of its model, and finds that model again on loading."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from harness.base.errors import InputError
from harness.base.ownership import OwnedFolder
from harness.contracts.kinds import Context, Model
from harness.data.reading import Reading
from harness.encoders.format import DESCRIPTION, Description, write_encoder
from harness.encoders.reader import Mark, Reader
from harness.options.live import is_live, parts_of
from harness.options.origin import Origin
from harness.options.plugin import Plugin, Scope, current_scope, written
from harness.suite.loading import load_model

NETWORK = "network"


def check_folder(folder: Path) -> OwnedFolder:
    owned = OwnedFolder(folder, fix="choose another folder")
    owned.check([folder / DESCRIPTION])
    return owned


def save(
    folder: Path, facts: Description, arrays: Mapping[str, np.ndarray], reader: Reader
) -> bool:
    """Gives whether the model can be made again from the folder alone."""
    owned = check_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".new") as scratch:
        staged = Path(scratch)
        model = reader.model.stored(staged / NETWORK)
        entry = (
            None if is_live(model) else written(model, staged if is_live(reader.model) else folder)
        )
        if entry and is_live(reader.model) and not _serves(entry, staged, facts, arrays, reader):
            entry = None
            shutil.rmtree(staged / NETWORK, ignore_errors=True)
        write_encoder(staged, facts.model_copy(update={"model": entry}), arrays)
        new = {folder / f.relative_to(staged): f for f in staged.rglob("*") if f.is_file()}
        owned.check(new)
        replaced = (staged / NETWORK).exists()
        owned.remove([*folder.glob("*.npy"), *(folder.glob(f"{NETWORK}/*") if replaced else ())])
        for file, source in new.items():
            file.parent.mkdir(exist_ok=True)
            source.replace(file)
        owned.adopt(new)
    return entry is not None


def _serves(
    entry: Any, folder: Path, facts: Description, arrays: Mapping[str, np.ndarray], reader: Reader
) -> bool:
    """Whether the copy of a network reads as it does. Its hooks and adapters are not copied."""
    try:
        copy = replace(
            reader,
            model=_stored_model(entry, folder),
            context=Context(reader.context.device, facts.seed),
        )
        Mark(facts.weights, arrays["probe"]).confirm(copy, same_pass=True)
    except InputError:
        return False
    return True


def restored_reader(
    folder: Path, facts: Description, arrays: Mapping[str, np.ndarray], given: Any, device: str
) -> Reader:
    """With the user's model if one is given, and else the stored one. Any other is refused."""
    if given is None and facts.model is None:
        raise InputError(
            f"{folder}: its model was in memory, and was not saved. In Python, give it again as "
            "`harness.load_encoder(folder, model=...)`."
        )
    model = _stored_model(facts.model, folder) if given is None else load_model(given).plugin
    with Origin(str(folder), {}).at(()):
        reading = Reading.model_validate(facts.reading)
        reader = Reader(model, Context(device, facts.seed), reading, facts.units, (*facts.lags,))
        Mark(facts.weights, arrays["probe"]).confirm(reader, same_pass=False)
    return reader


def _stored_model(entry: Any, folder: Path) -> Model:
    origin = Origin(str(folder / DESCRIPTION), {})
    with Scope(current_scope().registry, folder).entered(), origin.at((), "model"):
        model = Model.model_validate(entry)
        for plugin in (part for part in parts_of(model) if isinstance(part, Plugin)):
            for option in (name for name in plugin.trusting if getattr(plugin, name)):
                raise InputError(
                    f"Its `{option}` lets foreign code run, which a file cannot ask for. If you "
                    "trust it, give the model yourself: `harness.load_encoder(folder, model=...)`."
                )
    return model
