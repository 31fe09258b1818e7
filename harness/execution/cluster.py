"""Scores cells on Dask workers: one task for each model and seed, and results cell by cell."""

from __future__ import annotations

import logging
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Container, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from harness.base import memory
from harness.base.errors import InputError, listing
from harness.execution import worker
from harness.execution.progress import Progress
from harness.execution.settings import Settings
from harness.plan.cells import Cell
from harness.records.format import Outcome
from harness.suite.loading import Suite

if TYPE_CHECKING:
    from distributed import Client, Future, Queue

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
            client = _join(stack, settings.scheduler, progress)
            saves = any(cell.model.save for cell in cells.values())
            _check_workers(client, job, folder if saves else None)
        else:
            import torch

            count = min(settings.jobs, len(batches))
            client = _start(stack, count)
            share = max(memory.limit() // count, memory.SMALLEST)
            job = replace(job, threads=max(torch.get_num_threads() // count, 1), memory=share)
        labels = [[cell.label for cell in batch] for batch in batches]
        for label, outcome in stack.enter_context(closing(_outcomes(client, job, labels))):
            yield cells[label], outcome


def _start(stack: ExitStack, count: int) -> Client:
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    # Dask would count the cache's mapped files as memory, and kill a worker for reading them.
    cluster = LocalCluster(n_workers=count, threads_per_worker=1, memory_limit=0, **options)
    return stack.enter_context(Client(stack.enter_context(cluster), set_as_default=False))


def _join(stack: ExitStack, address: str, progress: Progress) -> Client:
    from distributed import Client

    try:
        client = stack.enter_context(Client(address, set_as_default=False))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}: {error}. Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from error
    if not client.nthreads():
        progress.say(f"Waiting for a worker to join {address}.")
        client.wait_for_workers(1)
    return client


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


def _outcomes(
    client: Client, job: worker.Job, batches: Sequence[Sequence[str]]
) -> Generator[tuple[str, Outcome], None, None]:
    """Each cell's label and outcome, exactly once, in the order in which they arrive.

    The client and `worker.score_batch` talk through a queue and an event for each cell, which the
    scheduler holds. A task's own return value is not used.

    1. The client sets every cell's event, which means "wanted", and submits a task for each batch.
    2. A worker scores those cells of its batch whose events are still set, in order, and puts each
       outcome on the queue at once.
    3. The client takes an outcome off the queue and clears that cell's event. So when Dask runs a
       dead worker's task again, the new worker skips what has come back. A cell that was scored
       twice all the same counts the first time.
    4. A client that leaves early clears every event, so each task stops after the cell at hand.
    """
    from distributed import Event, Queue

    queue = Queue(job.id, client)
    wanted = {label: Event(job.event(label), client) for batch in batches for label in batch}
    try:
        for event in wanted.values():
            event.set()
        arrivals = _arrivals(client, job, batches, queue, wanted)
        while wanted:
            label, outcome = next(arrivals)
            if label in wanted:
                wanted.pop(label).clear()
                yield label, outcome
    finally:
        if client.status == "running":
            for event in wanted.values():
                event.clear()
            queue.close()


def _arrivals(
    client: Client,
    job: worker.Job,
    batches: Sequence[Sequence[str]],
    queue: Queue,
    wanted: Container[str],
) -> Iterator[tuple[str, Outcome]]:
    """Submit the tasks, and yield what they send, with a failure for each cell that they cannot.

    It never ends by itself. The caller takes cells out of `wanted` as they arrive.
    """
    from distributed import KilledWorker
    from distributed.protocol import deserialize_bytes

    def submit(batch: Sequence[str]) -> Future:
        return client.submit(worker.score_batch, job, batch, pure=False)

    running = {submit(batch): batch for batch in batches}
    while True:
        # Note the ended tasks before reading the queue: all that they sent is then in it.
        ended = [task for task in running if task.done()]
        with suppress(TimeoutError):
            yield from map(deserialize_bytes, [queue.get(timeout=_POLL), *queue.get(batch=True)])
        for task in ended:
            if task.cancelled() or client.status != "running":
                raise ConnectionError("The Dask scheduler has gone, or cancelled the work")
            if not (unsent := [label for label in running.pop(task) if label in wanted]):
                continue
            if isinstance(error := task.exception(), KilledWorker):
                # Dask has given up trying it again. Blame the cell at hand, and go on without it.
                culprit, *rest = unsent
                why = f"Its workers died, the last {error.last_worker.address}. Out of memory?"
                yield culprit, Outcome("failed", error=why)
                running[submit(rest)] = rest
            else:
                yield from ((label, Outcome("failed", error=str(error))) for label in unsent)
