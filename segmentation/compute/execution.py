"""Waiting for Dask's results, without waiting for ever on a cluster that cannot deliver them."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import dask
import dask.threaded

from segmentation.compute.sizing import Resources, active_client
from segmentation.core.errors import MEMORY_ADVICE, ClusterError

T = TypeVar("T")
_POLL_SECONDS = 1
_SECONDS_WITHOUT_WORKERS = 20
_MOST_IN_FLIGHT = 16


def compute(tasks: Sequence[Any], watch: "Watch | None" = None) -> list[Any]:
    """The results of some Delayed objects. Raises `ClusterError` if the workers keep dying."""
    client = active_client()
    if client is None or not tasks:
        return list(dask.compute(*tasks, optimize_graph=False))
    from distributed import wait

    watch, futures = watch or Watch(), client.compute(list(tasks), optimize_graph=False)
    try:
        while not any(future.status in ("error", "cancelled") for future in futures):
            try:
                wait(futures, _POLL_SECONDS)
                if all(future.status == "finished" for future in futures):
                    break
            except TimeoutError:
                watch.check(client)
        return list(client.gather(futures))
    except BaseException:
        for future in futures:  # which a stored traceback would keep on the cluster
            future.release()
        raise


def keep_and_add(tasks: Sequence[Any]) -> tuple[list[Any], Counter[Any]]:
    """Of tasks that give a result and counts: the results, kept where they are, and the total."""
    halves = dask.persist(*(task[half] for task in tasks for half in (0, 1)))
    total: Counter[Any] = Counter()
    for counts in compute(halves[1::2]):
        total.update(counts)
    return list(halves[::2]), total


def compute_each(function: Callable[..., T], *arguments: Sequence[Any]) -> list[T]:
    """`map`, where the Delayed `arguments` lie."""
    return compute(list(map(dask.delayed(function), *arguments)))


def on_threads(calls: Sequence[Callable[[], T]]) -> list[T]:
    """Run calls on this process's threads, even if a cluster is active: their data is here."""
    if len(calls) == 1:
        return [calls[0]()]
    graph = {("call", index): (call,) for index, call in enumerate(calls)}
    return list(dask.threaded.get(graph, list(graph)))


def stream(tasks: Sequence[Any], per_thread: int = 2) -> Iterator[Any]:
    """The results in order, computed a few at a time. Persist any inputs that they share."""
    step, watch = min(Resources.current().threads * per_thread, _MOST_IN_FLIGHT), Watch()
    for start in range(0, len(tasks), step):
        yield from compute(tasks[start : start + step], watch)


class Watch:
    """Keeps count of the workers that die during one step of a job.

    Dask gives up only on a task that kills several workers. When the shuffle or stored results
    do, it starts again for ever.
    """

    def __init__(self) -> None:
        self.last_working = time.monotonic()
        self.dead_before: set[str] | None = None

    def check(self, client: Any) -> None:
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        dead = {
            event["worker"]
            for _, event in client.get_events("all")
            if event.get("action") == "remove-worker" and not event.get("expected")
        }
        self.dead_before = dead if self.dead_before is None else self.dead_before
        if (deaths := len(dead - self.dead_before)) > max(2, len(workers)):
            raise ClusterError(
                f"Workers died {deaths} times, most likely for lack of memory. {MEMORY_ADVICE}"
            )
        if any(worker["status"] != "paused" for worker in workers):
            self.last_working = time.monotonic()
        elif time.monotonic() - self.last_working > _SECONDS_WITHOUT_WORKERS:
            raise ClusterError(
                f"No worker is left running, perhaps for lack of memory. {MEMORY_ADVICE}"
            )
