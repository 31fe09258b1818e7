"""What runs on a Dask worker. It is sent the suite as written, and plans the cells for itself."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from harness.base import memory
from harness.base.errors import InputError
from harness.extraction.devices import usable_device
from harness.plan.cells import Cell, plan_cells
from harness.plan.checks import check_cells
from harness.records.folder import ResultFolder
from harness.records.format import Outcome
from harness.suite.loading import Suite, SuiteSource, parse_suite

Score = Callable[[Iterable[Cell], str, ResultFolder, Any], Iterable[tuple[Cell, Outcome]]]

_BUSY = threading.Lock()  # Torch's seeds and threads belong to the whole process.


@dataclass(frozen=True)
class Job:
    """One run, as its workers know it."""

    id: str
    score: Score = field(compare=False)
    source: SuiteSource = field(compare=False)
    keys: Mapping[str, str] = field(compare=False)
    """Of the cells to score, by label."""
    folder: Path
    device: str
    memory: str | int | None
    threads: int | None = None
    """For the workers of `--jobs`, which share one machine. Others use all that they have."""

    def event(self, label: str) -> str:
        return f"{self.id} {label}"


def named(name: object, address: str) -> str:
    return address if name == address else f"{name} ({address})"


@lru_cache(1)
def _planned(job: Job) -> tuple[Suite, dict[str, Cell]]:
    suite = parse_suite(job.source)
    usable_device(job.device)
    with suite.scope.entered():
        cells = {cell.label: cell for cell in plan_cells(suite)}
    for label, key in job.keys.items():
        if label not in cells or cells[label].key != key:
            raise InputError(f"The data, weights or code for {label} differ from the client's.")
    return suite, cells


async def inspect(job: Job, mark: str | None) -> str | None:
    """Why this worker cannot take part, if it cannot."""
    if mark and not Path(mark).exists():
        return f"`save` writes to {job.folder}, which it does not share with the client."
    try:
        await asyncio.to_thread(_planned, job)  # Or the worker would miss its heartbeats.
    except (InputError, OSError) as error:
        return str(error)
    return None


def score_batch(job: Job, labels: Sequence[str]) -> None:
    """Sends each outcome as soon as it is known, so that this worker's death loses one at most.

    Before it begins a cell, it sends that cell's label with no outcome.
    """
    from distributed import Event, Queue, get_client, get_worker
    from distributed.protocol import serialize_bytes

    client, me = get_client(), get_worker()
    with _alone(job.threads or me.state.nthreads):
        try:
            suite, cells = _planned(job)
            with suite.scope.entered(), memory.budget(job.memory):
                check_cells(suite, [cells[label] for label in labels])
                queue = Queue(job.id, client)

                def wanted() -> Iterator[Cell]:
                    for label in labels:
                        if Event(job.event(label), client).is_set():
                            queue.put(serialize_bytes((label, None)))
                            yield cells[label]

                device = _own_gpu(job.device, me.name) if job.threads else job.device
                scored = job.score(
                    wanted(), device, ResultFolder(job.folder), lambda _: lambda _: None
                )
                for cell, outcome in scored:
                    queue.put(serialize_bytes((cell.label, outcome)))
                queue.close()
        except InputError as error:
            raise InputError(f"On worker {named(me.name, me.address)}: {error}") from None


@contextmanager
def _alone(threads: int) -> Iterator[None]:
    """A worker takes one model at a time, with all its threads, and hands other tasks back."""
    import torch
    from distributed import Reschedule
    from threadpoolctl import threadpool_limits

    if not _BUSY.acquire(timeout=1):
        raise Reschedule
    try:
        torch.set_num_threads(threads)
        with threadpool_limits(threads):
            yield
    finally:
        _BUSY.release()


def _own_gpu(device: str, index: Any) -> str:
    import torch

    shared = usable_device(device) == "cuda"
    return f"cuda:{index % torch.cuda.device_count()}" if shared else device
