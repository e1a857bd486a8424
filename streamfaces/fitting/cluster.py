"""Running a fit's partitions on Dask, and merging their partial fits in a tree."""

import logging
import tempfile
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from operator import call
from typing import Any

from streamfaces.errors import SourceError, StreamfacesError, UnreachableFileError
from streamfaces.system.extras import require
from streamfaces.system.log import log
from streamfaces.system.pool import Runner
from streamfaces.system.urls import without_secrets

LEAVES = 8  # of one tree. Its root comes back, so that a checkpoint can be written.
CONNECT_SECONDS = 10
LOCAL_SETTINGS = {
    "distributed.comm.timeouts.connect": "5s",  # how long a killed worker holds the others up
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "logging.distributed": "critical",
}


@contextmanager
def dask_cluster(workers: int | None = None, scheduler: str | None = None) -> Iterator[Runner]:
    """Starts so many worker processes on loopback, or joins a scheduler."""
    distributed = require("distributed", "dask")
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    name = without_secrets(scheduler) if scheduler else "The local cluster"
    with ExitStack() as stack:
        try:
            target = scheduler or stack.enter_context(_local_cluster(distributed, workers))
            client = stack.enter_context(distributed.Client(target, timeout=CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError, RuntimeError) as error:
            way_out = "Check the address, as in tcp://host:8786." if scheduler else "Try without --workers."
            raise StreamfacesError(f"{name}: no Dask scheduler can be reached ({error}). {way_out}") from error
        if not client.nthreads():
            log.info("%s has no workers yet. Waiting for one.", name)
        try:
            yield partial(_in_trees, client)
        except UnreachableFileError as error:
            raise SourceError(f"{error} Every worker needs the inputs at the same paths as this command.") from None
        except distributed.KilledWorker, distributed.client.FutureCancelledError, distributed.comm.CommClosedError:
            raise StreamfacesError(
                f"{name} lost its scheduler, or the same work killed several workers. Check that each worker has "
                "this version of streamfaces and the memory that --memory names."
            ) from None


@contextmanager
def _local_cluster(distributed: Any, workers: int | None) -> Iterator[Any]:
    with (
        require("dask", "dask").config.set(LOCAL_SETTINGS),
        tempfile.TemporaryDirectory(prefix="streamfaces-") as scratch,
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit=0,  # so nothing is spilled to disk
            local_directory=scratch,
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


def _in_trees[T](client: Any, tasks: Iterable[Callable[[], T]], merge: Callable[[T, T], T]) -> Generator[T]:
    """Tasks have no side effects, so Dask may repeat those of a lost worker and each still counts once."""
    tasks, roots = iter(tasks), deque[Any]()
    while level := [client.submit(call, task, pure=False) for task in islice(tasks, LEAVES)]:
        while len(level) > 1:
            pairs = zip(level[::2], level[1::2], strict=False)
            merged = [client.submit(merge, a, b, pure=False, priority=1) for a, b in pairs]
            level = merged + level[2 * len(merged) :]
        roots.append(level[0])
        while roots and (roots[0].done() or len(roots) > 1 + 2 * sum(client.nthreads().values()) // LEAVES):
            yield roots.popleft().result()
    while roots:
        yield roots.popleft().result()
