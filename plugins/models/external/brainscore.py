"""Any subject that is written for Brain-Score, as a model."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
from pydantic import Field, PrivateAttr, field_validator

from harness.api import Context, InputError, Model, Request, Stimuli, digest, suite_path

from . import brainscore_worker
from .brainscore_worker import SURPRISAL

_PROBE = ["The old man", "walked to the river", "and looked at the water."]
_Answer = dict[str, Any]


class BrainScoreSubject(Model):
    """A Brain-Score `ArtificialSubject`, run in a process of its own and in any environment.

    Each document is one call of `digest_text`, with its items as the parts. The layers are those
    that the subject names in its recordings. The subject's code is run: use one that you trust.
    """

    uses_reading = False
    uses_annotations = False
    unkeyed = frozenset({"python", "subject"})
    trusting = frozenset({"subject"})

    subject: str
    """A class or function that makes the subject: `package.module:name` or `file.py:name`."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for it. It runs in the suite's folder."""
    python: Path | None = None
    """The interpreter of an environment that has the subject. Default: the one that runs this."""
    gives: tuple[Literal["neural", "reading_times"], ...] = Field(("neural",), min_length=1)
    """What the subject can do. Reading times are scored where a benchmark asks for surprisal."""
    recording_target: str = "language_system"
    """For `start_neural_recording`."""
    recording_type: Literal["fMRI", "ECoG"] = "fMRI"
    """For `start_neural_recording`."""
    random: bool = False
    """Whether it draws from Python's, NumPy's or torch's global generator, and so takes `seeds`."""
    depends_on: tuple[Path, ...] = ()
    """Files or folders that it reads, such as word vectors, so that any edit to them is noticed."""

    _folder: Path = PrivateAttr(default_factory=lambda: suite_path("."))

    @field_validator("subject")
    @classmethod
    def _names_a_factory(cls, subject: str) -> str:
        if not re.fullmatch(r"(.+\.py|[\w.]+):[\w.]+", subject):
            raise ValueError("Write `package.module:name` or `file.py:name`.")
        source = subject.rpartition(":")[0]
        if source.endswith(".py") and not suite_path(source).is_file():
            raise ValueError(f"There is no file {suite_path(source)}.")
        return subject

    @cached_property
    def _probed(self) -> _Answer:
        """What the subject is, and how it responds to one sentence: its weights may be anywhere."""
        with self._run([_PROBE], self.gives, 0, lambda _: None) as (answer, files):
            responses = {name: _summary(np.load(file)) for name, file in files.items()}
        return answer | {"responses": responses}

    def fingerprint(self) -> dict[str, Any]:
        name = Path(self.subject).name
        return super().fingerprint() | {"factory": name, "subject": self._probed}

    def fetch(self) -> None:
        self.layer_names()  # This runs the subject once, and so lets it download what it needs.

    def is_random(self) -> bool:
        return self.random

    def layer_names(self) -> list[str]:
        return [name for name in self._probed["layers"] if name != SURPRISAL]

    def outputs(self) -> list[str]:
        return ["layers" if task == "neural" else SURPRISAL for task in dict.fromkeys(self.gives)]

    def activations(self, request: Request, context: Context) -> dict[str, np.ndarray]:
        tasks = ["reading_times" if name == SURPRISAL else "neural" for name in request.layers]
        documents, is_item = _parts(request.stimuli)
        seed, found = context.seed if self.random else 0, {}
        with self._run(documents, tasks, seed, request.report) as (_, files):
            for name in request.layers:
                values = np.load(files[name])
                found[name] = request.allocate(name, (len(request.stimuli), values.shape[1]))
                found[name][:] = values[is_item]
        return found

    def notes(self, stimuli: Stimuli) -> list[str]:
        return ["A Brain-Score subject reads and pools text its own way, whatever the protocol."]

    def provenance(self) -> dict[str, Any]:
        facts = self._probed
        return {
            "identifier": facts["identifier"],
            "code_sha256": digest(facts["code"]),
            "subject_versions": facts["versions"],
        }

    @contextmanager
    def _run(
        self,
        documents: list[list[str]],
        tasks: Sequence[str],
        seed: int,
        report: Callable[[float], None],
    ) -> Iterator[tuple[_Answer, dict[str, Path]]]:
        """The worker's answer, and each layer's file. No state passes from one run to another."""
        job = {"subject": self.subject, "arguments": self.arguments, "seed": seed}
        job |= {"target": self.recording_target, "type": self.recording_type}
        job |= {"documents": documents, "tasks": list(dict.fromkeys(tasks))}
        with TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "job.json").write_text(json.dumps(job), encoding="utf-8")
            self._wait(folder, report)
            answer = json.loads((folder / "answer.json").read_bytes())
            yield answer, {name: folder / f"{i}.npy" for i, name in enumerate(answer["layers"])}

    def _wait(self, folder: Path, report: Callable[[float], None]) -> None:
        python = self.python or Path(sys.executable)
        # Brain-Score would otherwise run pip in that environment when a model is loaded by name.
        variables = {"BS_INSTALL_DEPENDENCIES": "no", **os.environ, "PYTHONHASHSEED": "0"}
        with (folder / "log").open("wb") as log:
            try:
                process = subprocess.Popen(
                    [python, brainscore_worker.__file__, folder],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    cwd=self._folder,
                    env=variables,
                )
            except OSError as error:
                raise InputError(
                    f"Cannot run {python}: {error.strerror}. `python` is the path of an "
                    "interpreter, such as `env/bin/python`."
                ) from error
            with process:
                try:
                    for line in process.stdout or ():
                        if line.startswith(b"done "):
                            report(float(line.split()[1]))
                    process.wait()
                finally:
                    process.kill()
        if process.returncode or not (folder / "answer.json").is_file():
            said = (folder / "log").read_text(errors="replace").strip().splitlines()[-12:]
            if said and said[-1].startswith("ModuleNotFoundError"):
                said.append("Install it there, or set `python` to an interpreter that has it.")
            opening = f"{self.subject} failed in {python}, with status {process.returncode}:"
            raise InputError("\n".join([opening, *said]))


def _parts(stimuli: Stimuli) -> tuple[list[list[str]], np.ndarray]:
    """Each document's parts, and which are items. Text between items is a part too."""
    documents, is_item = [], []
    for document in (document for document in stimuli.documents if document.items):
        parts, end = [], 0
        for item, text in zip(document.items, document.parts, strict=True):
            if between := document.text[end : item.start].strip():
                parts.append(between)
                is_item.append(False)
            parts.append(text)
            is_item.append(True)
            end = max(end, item.end)
        documents.append(parts)
    return documents, np.array(is_item)


def _summary(values: np.ndarray) -> list[Any]:
    """A few numbers that follow the weights, rounded so as not to follow the processor."""
    weights = np.random.RandomState(0).uniform(size=(2, values.size))
    sizes = weights @ np.abs(values.ravel().astype(float))
    return [values.shape[1], *(f"{size:.4e}" for size in sizes)]
