"""Scores cells on Dask workers: one task for each model and seed, and results cell by cell."""

from __future__ import annotations

import logging
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.base import memory
from harness.base.errors import InputError, listing
from harness.execution import worker
from harness.execution.progress import Progress
from harness.execution.settings import Settings
from harness.plan.cells import Cell
from harness.records.format import Outcome
from harness.suite.loading import Suite

if TYPE_CHECKING:
    from distributed import Client

_POLL = 0.5  # Seconds between looks at the tasks, while no result comes.


def score_on_cluster(
    score: worker.Score,
    suite: Suite,
    batches: Sequence[Sequence[Cell]],
    settings: Settings,
    progress: Progress,
) -> Generator[tuple[Cell, Outcome], None, None]:
    if not batches:
        return
    if find_spec("distributed") is None:
        raise InputError('--jobs and --scheduler need Dask: `pip install ".[cluster]"` in a clone.')
    cells = {cell.label: cell for batch in batches for cell in batch}
    folder = settings.folder(suite).path.absolute()
    job = worker.Job(
        id=f"harness-{uuid.uuid4().hex}",
        score=score,
        source=suite.source,
        keys={label: cell.key for label, cell in cells.items()},
        folder=folder,
        device=settings.device,
        memory=settings.memory,
    )
    with ExitStack() as stack:
        if settings.scheduler:
            client = stack.enter_context(_joined(settings.scheduler, progress))
            saves = any(cell.model.save for cell in cells.values())
            _check_workers(client, job, folder if saves else None)
        else:
            import torch

            count = min(settings.jobs, len(batches))
            client = stack.enter_context(_started(count))
            share = max(memory.limit() // count, memory.SMALLEST)
            job = replace(job, threads=max(torch.get_num_threads() // count, 1), memory=share)
        labels = [[cell.label for cell in batch] for batch in batches]
        for label, outcome in stack.enter_context(_outcomes(client, job, labels)):
            yield cells[label], outcome


@contextmanager
def _started(count: int) -> Iterator[Client]:
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    # Dask would count the cache's mapped files as memory, and kill a worker for reading them.
    with (
        LocalCluster(n_workers=count, threads_per_worker=1, memory_limit=0, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def _joined(address: str, progress: Progress) -> Iterator[Client]:
    from distributed import Client

    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}: {error}. Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from error
    with client:
        if not client.nthreads():
            progress.say(f"Waiting for a worker to join {address}.")
            client.wait_for_workers(1)
        yield client


def _check_workers(client: Client, job: worker.Job, shared: Path | None) -> None:
    """Have each worker plan the suite for itself. One that joins later does so with its task."""
    with ExitStack() as stack:
        mark = shared and stack.enter_context(tempfile.NamedTemporaryFile(dir=shared, prefix="."))
        answers = client.run(worker.inspect, job, mark and mark.name, on_error="return")
    workers = client.scheduler_info(n_workers=-1)["workers"]
    faults = defaultdict(list)
    for address, answer in sorted(answers.items()):
        if answer is not None and address in workers:
            fault = answer if isinstance(answer, str) else f"harness did not start: {answer!r}"
            faults[fault].append(worker.named(workers[address]["name"], address))
    if faults:
        lines = [f"On worker {listing(names, 6)}: {fault}" for fault, names in faults.items()]
        fix = "Every worker needs the same packages, and the same files at the same paths."
        raise InputError("\n".join([*lines, fix]))


@contextmanager
def _outcomes(
    client: Client, job: worker.Job, batches: Sequence[Sequence[str]]
) -> Iterator[Iterator[tuple[str, Outcome]]]:
    """A cell's event is set for as long as its result is wanted.

    So when Dask runs a dead worker's task again, it skips the cells that have come back, and a
    task whose client has left stops after the cell at hand.
    """
    from distributed import Event, KilledWorker, Queue
    from distributed.protocol import deserialize_bytes

    queue = Queue(job.id, client)
    wanted = {label: Event(job.event(label), client) for batch in batches for label in batch}
    running: dict[Any, Sequence[str]] = {}

    def submit(batch: Sequence[str]) -> None:
        running[client.submit(worker.score_batch, job, batch, pure=False)] = batch

    def arrivals() -> Iterator[tuple[str, Outcome]]:
        while True:
            ended = [future for future in running if future.done()]
            with suppress(TimeoutError):  # After `ended`, so that all they sent is read first.
                for message in [queue.get(timeout=_POLL), *queue.get(batch=True)]:
                    yield deserialize_bytes(message)
            for future in ended:
                left = [label for label in running.pop(future) if label in wanted]
                if future.cancelled() or client.status != "running":
                    raise ConnectionError("The Dask scheduler has gone, or cancelled the work")
                if left and isinstance(error := future.exception(), KilledWorker):
                    why = f"Its workers died, the last {error.last_worker.address}. Out of memory?"
                    yield left[0], Outcome("failed", error=why)
                    submit(left[1:])
                elif left:
                    yield from ((label, Outcome("failed", error=str(error))) for label in left)

    def each_once() -> Iterator[tuple[str, Outcome]]:
        for label, outcome in arrivals():
            if label in wanted:
                wanted.pop(label).clear()
                yield label, outcome
            if not wanted:
                return

    try:
        for event in wanted.values():
            event.set()
        for batch in batches:
            submit(batch)
        yield each_once()
    finally:
        if client.status == "running":
            for event in wanted.values():
                event.clear()
            queue.close()
