"""The stored form of an encoder: `encoder.json`, and `.npy` files of plain numbers beside it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from harness.base.digests import file_digest
from harness.base.errors import InputError, blaming

DESCRIPTION = "encoder.json"
ArrayName = Annotated[str, Field(pattern=r"^\w[\w.]*$")]


class Description(BaseModel):
    """A later format gets another number, and a migration from this one."""

    format: Literal[1]
    name: str
    """Says which model was fitted to which benchmark."""
    model: dict[str, Any] | None = None
    """Its entry, unless only the user can give it again."""
    seed: int
    weights: str | None
    reading: dict[str, Any]
    layer: str
    units: dict[str, list[int]]
    lags: list[int]
    timing: dict[str, Any] | None
    rate: list[float]
    """For each copy of the features, the mean number of items in a training row."""
    readout: dict[str, Any]
    targets: dict[Literal["target", "subject", "region"], list[str]]
    simulated: bool
    scores: dict[str, list[Any]]
    notes: list[str]
    arrays: dict[ArrayName, str] = {}
    """Each array's SHA-256."""


def write_encoder(folder: Path, facts: Description, arrays: Mapping[str, np.ndarray]) -> None:
    for name, values in arrays.items():
        np.save(folder / f"{name}.npy", values, allow_pickle=False)
    hashes = {name: file_digest(folder / f"{name}.npy") for name in arrays}
    text = facts.model_copy(update={"arrays": hashes}).model_dump_json()
    (folder / DESCRIPTION).write_text(text, encoding="utf-8")


def read_encoder(folder: Path) -> tuple[Description, dict[str, np.ndarray]]:
    """The arrays stay on disk until they are used."""
    if not (file := folder / DESCRIPTION).is_file():
        raise InputError(
            f"{folder} has no {DESCRIPTION}. Name a folder that an encoder was saved to."
        )
    try:
        facts = Description.model_validate_json(file.read_bytes())
    except ValidationError as error:
        raise InputError(
            f"{file} is damaged, or was written by a later version. Save it again, or upgrade."
        ) from error
    arrays = {}
    for name, expected in facts.arrays.items():
        if file_digest(path := folder / f"{name}.npy") != expected:
            raise InputError(f"{path} has changed since it was saved. Save the encoder again.")
        with blaming(path):
            arrays[name] = np.load(path, mmap_mode="r", allow_pickle=False)
    return facts, arrays
