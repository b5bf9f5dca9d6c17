"""Sharing out a run's long jobs, here or on a cluster, and keeping those that finish."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import starmap
from typing import Any

from joblib import Parallel, delayed

from nearsense.search.cluster import Cluster
from nearsense.search.resuming import Checkpoints
from nearsense.threads import blas_threads_taken

log = logging.getLogger("nearsense")


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> list[Result]:
    """On this computer's threads: for short jobs, and those that return much."""
    if jobs == 1:
        return list(map(work, items))
    return Parallel(n_jobs=jobs, require="sharedmem")(map(delayed(work), items))


def long_jobs[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int, in_processes: bool = False
) -> list[Result]:
    """The same, but the outermost such jobs of a `run` go to its cluster, and are kept.

    So `work` must pickle, and so must its results, which should be small. Processes take a second
    to start and a copy of the data, but they share no GIL, which holds back small models.
    """
    if (current := _current.get()) is None:
        return in_parallel(work, items, jobs)
    token = _current.set(None)
    try:
        return current.map(work, list(items), jobs, in_processes and jobs > 1)
    finally:
        _current.reset(token)


@contextmanager
def run(scheduler: str | None, identity: Callable[[], object] | None = None) -> Iterator[None]:
    """`identity` gives all that the results depend on. Without it, the run cannot resume."""
    with ExitStack() as stack:
        stack.enter_context(blas_threads_taken(keep=1))
        cluster = stack.enter_context(Cluster(scheduler)) if scheduler else None
        checkpoints = Checkpoints(identity)
        stack.callback(_current.reset, _current.set(_Run(cluster, checkpoints)))
        try:
            yield
        except KeyboardInterrupt:
            if checkpoints.has_saved:
                log.warning("Stopped. Run the same again to resume.")
            raise
        checkpoints.discard()


class _Run:
    """The same inputs give the same jobs in the same order, so a job is known by its place."""

    def __init__(self, cluster: Cluster | None, checkpoints: Checkpoints) -> None:
        self.cluster, self.checkpoints, self.started = cluster, checkpoints, 0

    def map(
        self, work: Callable[[Any], Any], items: Sequence[Any], jobs: int, in_processes: bool
    ) -> list[Any]:
        places = range(self.started, self.started + len(items))
        self.started = places.stop
        results = self.checkpoints.load(places)
        left = {
            place: item for place, item in zip(places, items, strict=True) if place not in results
        }

        def keep(place: int, result: Any) -> None:
            results[place] = result
            self.checkpoints.save(place, result)

        if self.cluster or in_processes:
            elsewhere = self.cluster.as_finished if self.cluster else partial(_in_processes, jobs)
            for place, result in elsewhere(work, left):
                keep(place, result)
                log.info("Finished %d of %d jobs", len(results), len(places))
        else:
            in_parallel(lambda place: keep(place, work(left[place])), left, jobs)
        return [results[place] for place in places]


def _in_processes(
    jobs: int, work: Callable[[Any], Any], items: Mapping[int, Any]
) -> Iterator[tuple[int, Any]]:
    def alone(place: int, item: Any) -> tuple[int, Any]:
        with blas_threads_taken(keep=1):
            return place, work(item)

    # Arrays are copied, as kernels would be compiled again for the read-only ones of a memory map.
    pool = Parallel(min(jobs, len(items)) or 1, return_as="generator_unordered", max_nbytes=None)
    return pool(starmap(delayed(alone), items.items()))


_current: ContextVar[_Run | None] = ContextVar("run", default=None)
