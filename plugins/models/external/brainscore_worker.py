"""Runs a Brain-Score subject, as a script of whichever Python has it. It needs only NumPy.

Its argument is a folder with `job.json`, to which it adds `answer.json` and an `.npy` per layer.
Standard output gives the share of the work that is done, and all else goes to standard error.
"""

from __future__ import annotations

import hashlib
import importlib
import json
import os
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import reduce
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

SURPRISAL = "surprisal"
LIBRARIES = ("brainscore-language", "numpy", "torch", "transformers")


def find_factory(name: str) -> Callable[..., Any]:
    source, _, attribute = name.rpartition(":")
    if source.endswith(".py"):
        file = Path(source).expanduser().absolute()
        sys.path.insert(0, str(file.parent))
        source = file.stem
        if source in sys.modules:
            raise ImportError(f"{file.name} has the name of another module. Rename it.")
    module: Any = importlib.import_module(source)
    return reduce(getattr, attribute.split("."), module)


def start(factory: Callable[..., Any], job: dict[str, Any], task: str) -> Any:
    """A new subject, since no call ends a recording or a task."""
    random.seed(job["seed"])
    np.random.seed(job["seed"])  # noqa: NPY002
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(job["seed"])
    subject = factory(**job["arguments"])
    if task == "neural":
        subject.start_neural_recording(recording_target=job["target"], recording_type=job["type"])
    else:
        subject.start_behavioral_task(task)
    return subject


def respond(subject: Any, task: str, parts: list[str]) -> Iterator[tuple[str, np.ndarray]]:
    """Parts by units, for each layer."""
    key = "neural" if task == "neural" else "behavior"
    given = subject.digest_text(np.array(parts)).get(key)
    if given is None or len(given) == 0:
        raise ValueError(f"digest_text gave no {key!r}. Check the model's `gives`.")
    if task == "neural":
        given = given.transpose("presentation", "neuroid")
    values = np.array(given, dtype=np.float32)
    if len(values) != len(parts):
        raise ValueError(f"digest_text gave {len(values)} rows for {len(parts)} parts.")
    if task != "neural":
        values[:1] = np.nan_to_num(values[:1])  # Nothing predicts the first word.
        yield SURPRISAL, values.reshape(len(parts), 1)
        return
    try:
        layers = np.asarray(given["layer"]).astype(str)
    except KeyError:
        layers = np.array("0")
    layers = np.broadcast_to(layers, values.shape[1])
    for layer in dict.fromkeys(layers.tolist()):
        yield layer, values[:, layers == layer]


def own_code(classes: list[Any]) -> dict[str, str]:
    """Hashes of the loaded modules that are the subject's, or are not part of an installation."""
    packages = {getattr(each, "__module__", "").split(".")[0] for each in classes}
    found = {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and name != "__main__" and Path(file).is_file():
            installed = "-packages" in file or file.startswith(str(Path(os.__file__).parent))
            if not installed or name.split(".")[0] in packages:
                found[name] = hashlib.sha256(Path(file).read_bytes()).hexdigest()
    return found


def work(folder: Path, report: Callable[[float], None]) -> dict[str, Any]:
    job = json.loads((folder / "job.json").read_text(encoding="utf-8"))
    factory, documents = find_factory(job["subject"]), job["documents"]
    total = sum(len(parts) for parts in documents)
    arrays: dict[str, Any] = {}
    for turn, task in enumerate(job["tasks"]):
        subject, done, first = start(factory, job, task), 0, None
        for parts in documents:
            layers = dict(respond(subject, task, parts))
            widths = {name: values.shape[1] for name, values in layers.items()}
            if widths != (first := first or widths):
                raise ValueError(f"The subject's units change between texts: {first}, {widths}.")
            for name, values in layers.items():
                if name not in arrays:
                    file, shape = folder / f"{len(arrays)}.npy", (total, widths[name])
                    arrays[name] = np.lib.format.open_memmap(file, "w+", np.float32, shape)
                arrays[name][done : done + len(parts)] = values
            done += len(parts)
            report((turn + done / total) / len(job["tasks"]))
        classes, identifier = type(subject).__mro__, subject.identifier
        identifier = str(identifier() if callable(identifier) else identifier)
        del subject
    for array in arrays.values():
        array.flush()
    versions = {}
    for library in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library).split("+")[0]
    return {
        "layers": list(arrays),
        "identifier": identifier,
        "code": own_code([factory, *classes]),
        "versions": versions,
    }


def main() -> None:
    sys.path[0] = str(Path.cwd())  # The suite's folder, in place of this file's.
    sys.dont_write_bytecode = True  # Bytecode is keyed by whole seconds, and can miss an edit.
    progress = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    folder = Path(sys.argv[1])
    answer = work(folder, lambda share: print("\ndone", share, file=progress, flush=True))
    (folder / "answer.json").write_text(json.dumps(answer), encoding="utf-8")


if __name__ == "__main__":
    main()
