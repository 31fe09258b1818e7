"""Scores cells on Dask workers: one task for each model and seed, and results cell by cell."""

from __future__ import annotations

import logging
import tempfile
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Collection, Generator, Iterator, Sequence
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
MAX_STARTS = 10  # Of one cell. A cell that outlasts every worker would else be tried for ever.
_SUSPECT = 4  # Starts of one cell, from which the death of its worker is put down to it.


class _Watch:
    """Dask waits for ever on a cluster with no worker, as when its jobs have all ended."""

    def __init__(self, client: Client, minutes: float, progress: Progress) -> None:
        self._client, self._minutes, self._progress = client, minutes, progress
        self._empty_since: float | None = None

    def has_worker(self) -> bool:
        """Raises `ConnectionError` once there has been none for too long."""
        if self._client.nthreads():
            self._empty_since = None
            return True
        address, limit = self._client.scheduler.address, f"{self._minutes:g} minutes"
        if self._empty_since is None:
            self._empty_since = time.monotonic()
            self._progress.say(f"Waiting up to {limit} for a worker to join {address}.")
        if time.monotonic() - self._empty_since > 60 * self._minutes:
            raise ConnectionError(
                f"The cluster at {address} has had no worker for {limit}. Its jobs may be queued, "
                "or have reached their walltime. Start more workers, or raise --wait"
            )
        return False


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
            client = _join(stack, settings.scheduler)
            watch = _Watch(client, settings.wait, progress)
            while not watch.has_worker():
                time.sleep(_POLL)
            saves = any(cell.model.save for cell in cells.values())
            _check_workers(client, job, folder if saves else None)
        else:
            import torch

            count = min(settings.jobs, len(batches))
            client = _start(stack, count)
            watch = _Watch(client, settings.wait, progress)
            share = max(memory.limit() // count, memory.SMALLEST)
            job = replace(job, threads=max(torch.get_num_threads() // count, 1), memory=share)
        labels = [[cell.label for cell in batch] for batch in batches]
        for label, outcome in stack.enter_context(closing(_outcomes(client, job, labels, watch))):
            yield cells[label], outcome


def _start(stack: ExitStack, count: int) -> Client:
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    # Dask would count the cache's mapped files as memory, and kill a worker for reading them.
    cluster = LocalCluster(n_workers=count, threads_per_worker=1, memory_limit=0, **options)
    return stack.enter_context(Client(stack.enter_context(cluster), set_as_default=False))


def _join(stack: ExitStack, address: str) -> Client:
    from distributed import Client

    try:
        return stack.enter_context(Client(address, set_as_default=False))
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}: {error}. Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from error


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
    client: Client, job: worker.Job, batches: Sequence[Sequence[str]], watch: _Watch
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
        arrivals = _arrivals(client, job, batches, queue, wanted, watch)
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
    wanted: Collection[str],
    watch: _Watch,
) -> Iterator[tuple[str, Outcome]]:
    """Submit the tasks, and yield what they send, with a failure for each cell that they cannot.

    It never ends by itself. The caller takes cells out of `wanted` as they arrive.
    """
    from distributed import KilledWorker
    from distributed.protocol import deserialize_bytes

    running: dict[Future, tuple[Sequence[str], int]] = {}
    starts = Counter[str]()

    def submit(batch: Sequence[str]) -> None:
        running[client.submit(worker.score_batch, job, batch, pure=False)] = batch, len(wanted)

    for batch in batches:
        submit(batch)
    while True:
        # Note the ended tasks before reading the queue: all that they sent is then in it.
        ended = [task for task in running if task.done()]
        sent = []
        with suppress(TimeoutError):
            sent = [queue.get(timeout=_POLL), *queue.get(batch=True)]
        for label, outcome in map(deserialize_bytes, sent):
            if outcome is not None:
                yield label, outcome
                continue
            starts[label] += 1
            if starts[label] > MAX_STARTS:
                why = f"{MAX_STARTS} workers ended before it did. Give them a longer walltime."
                yield label, Outcome("failed", error=why)
        for task in ended:
            if task.cancelled() or client.status != "running":
                raise ConnectionError("The Dask scheduler has gone, or cancelled the work")
            batch, wanted_then = running.pop(task)
            if not (unsent := [label for label in batch if label in wanted]):
                continue
            if not isinstance(error := task.exception(), KilledWorker):
                yield from ((label, Outcome("failed", error=str(error))) for label in unsent)
            elif len(wanted) < wanted_then and starts[unsent[0]] < _SUSPECT:
                submit(unsent)  # Dask counts a task's deaths together, whichever cell they cut off.
            else:  # Blame the cell at hand, and go on without it.
                last = error.last_worker.address
                why = f"Its workers died, the last {last}. Out of memory, or of walltime?"
                yield unsent[0], Outcome("failed", error=why)
                submit(unsent[1:])
        watch.has_worker()
