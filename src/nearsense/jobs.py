"""Running a search's long jobs here or on a Dask cluster, and keeping those that finish."""

import logging
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

import joblib
from platformdirs import user_cache_path

from nearsense.errors import InputError
from nearsense.threads import map_in_threads, single_threaded_blas

log = logging.getLogger("nearsense")

CONNECT_TIMEOUT_S = 10
WORKER_TIMEOUT_S = 60
CACHE_LIFETIME_S = 14 * 86_400
# Taken on import, so that it names the code that is running and not a later upgrade.
CODE_VERSION = (
    version("numpy"),
    version("numba"),
    max(path.stat().st_mtime for path in Path(__file__).parent.rglob("*.py")),
)


@dataclass
class _Run:
    """The same inputs give the same jobs in the same order, so a job is known by its number."""

    inputs: object
    n_jobs: int
    client: Any
    next_job: int = 0

    @cached_property
    def cache_folder(self) -> Path:
        """Results are pickles, so they stay in the user's own cache and out of run folders."""
        return _cache_root() / joblib.hash((self.inputs, CODE_VERSION))

    @cached_property
    def finished(self) -> Any:
        memory = joblib.Memory(None)
        with suppress(OSError):  # a cache that cannot be written must not stop the run
            self.cache_folder.mkdir(0o700, parents=True, exist_ok=True)
            memory = joblib.Memory(self.cache_folder, verbose=0)
        return memory.cache(_finished, ignore=["result"])


def _finished(job: int, result: object = None) -> Any:
    """Under joblib's cache, a first call stores a job's result and later ones return it."""
    return result


_current_run: ContextVar[_Run | None] = ContextVar("run", default=None)


@contextmanager
def resumable_run(inputs: object, n_jobs: int, scheduler: str | None) -> Iterator[None]:
    """Give `run_jobs` its cores or its cluster. `inputs` is all that the results depend on."""
    _remove_old_caches()
    with ExitStack() as stack:
        stack.enter_context(single_threaded_blas(n_jobs))
        client = stack.enter_context(_connected(scheduler)) if scheduler else None
        run = _Run(inputs, n_jobs, client)
        stack.enter_context(_current_run.set(run))
        try:
            yield
        except KeyboardInterrupt:
            if run.next_job:
                log.warning("Stopped. Run the same again to resume.")
            raise
        if run.next_job:
            shutil.rmtree(run.cache_folder, ignore_errors=True)


def inner_job() -> AbstractContextManager[object]:
    """Mark work as part of a job, so that its own jobs and steps are not kept or logged."""
    return _current_run.set(None)


def progress(message: str) -> None:
    """Log a step of the run. Steps inside a job repeat for each job, and are left out."""
    log.log(logging.INFO if _current_run.get() else logging.DEBUG, message)


def run_jobs[Shared, Item, Result](
    function: Callable[[Shared, Item], Result],
    shared: Shared,
    items: Sequence[Item],
    in_processes: bool = False,
) -> list[Result]:
    """Return `function(shared, item)` for each item. All must pickle, and results should be small.

    Only the outermost jobs of a run are kept, and sent to its cluster. Processes take a second to
    start and a copy of the data, but they share no GIL, which holds back small models.
    """
    run = _current_run.get()
    if run is None:
        return map_in_threads(lambda item: function(shared, item), items)
    numbers = range(run.next_job, run.next_job + len(items))
    run.next_job = numbers.stop
    cached = {job: run.finished(job) for job in numbers if run.finished.check_call_in_cache(job)}
    # A damaged entry is computed again, which gives None.
    results = {job: result for job, result in cached.items() if result is not None}
    if results:
        log.info("Resuming: %d of these %d jobs were finished before", len(results), len(items))
    pending = [(job, item) for job, item in zip(numbers, items, strict=True) if job not in results]

    finished_counts = count(len(results) + 1)

    def keep(job: int, result: Result) -> None:
        results[job] = result
        with suppress(OSError):
            run.finished.call(job, result)
        log.info("Finished %d of %d jobs", next(finished_counts), len(items))

    with inner_job():
        if pending and (run.client or (in_processes and run.n_jobs > 1)):
            for job, result in _run_elsewhere(run, function, shared, pending):
                keep(job, result)
        else:
            map_in_threads(lambda pair: keep(pair[0], function(shared, pair[1])), pending)
    return [results[job] for job in numbers]


def _run_elsewhere(
    run: _Run, function: Callable[[Any, Any], Any], shared: object, pending: list[tuple[int, Any]]
) -> Iterator[tuple[int, Any]]:
    tasks = [joblib.delayed(_run_one)(function, shared, job, item) for job, item in pending]
    options = {"return_as": "generator_unordered", "batch_size": 1}
    if run.client is None:
        # Arrays are copied, as kernels would compile again for the read-only ones of a memory map.
        n_processes = min(run.n_jobs, len(tasks))
        yield from joblib.Parallel(n_processes, "loky", max_nbytes=None, **options)(tasks)
        return
    from distributed import KilledWorker

    try:
        with joblib.parallel_config("dask", client=run.client, scatter=[shared]):
            yield from joblib.Parallel(-1, **options)(tasks)
    except CancelledError, KilledWorker:
        raise InputError(
            "The cluster lost its workers or its scheduler. Restore them and run this again: it "
            "will resume."
        ) from None


def _run_one(
    function: Callable[[Any, Any], Any], shared: object, job: int, item: object
) -> tuple[int, Any]:
    with single_threaded_blas(1):
        return job, function(shared, item)


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    if not find_spec("distributed"):
        raise InputError(
            '`scheduler` needs the cluster extra: pip install ".[cluster]" in the nearsense '
            "checkout, here and on each worker."
        )
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except OSError, ValueError:
        raise InputError(
            f"No Dask scheduler answers at {address}. Give its address, as in tcp://host:8786."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_TIMEOUT_S)
        except TimeoutError:
            raise InputError(
                "The Dask scheduler has no workers. Start some: dask worker."
            ) from None
        # Dask's memory manager would drop the spare copies of the data, needed if a worker dies.
        was_managed = client.amm.running()
        client.amm.stop()
        try:
            yield client
        finally:
            if was_managed and client.status == "running":
                client.amm.start()


def _cache_root() -> Path:
    return user_cache_path("nearsense") / "unfinished"


def _remove_old_caches() -> None:
    for folder in _cache_root().glob("*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > CACHE_LIFETIME_S:
                shutil.rmtree(folder)
