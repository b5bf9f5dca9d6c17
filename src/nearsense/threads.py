"""Sharing the cores between our own threads and those of BLAS."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from itertools import batched, chain
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController

# Fewer blocks than this are done before threads have started.
MIN_BLOCKS_FOR_THREADS = 8

_n_threads: ContextVar[int | None] = ContextVar("n_threads", default=None)


class _BlasLimit:
    """BLAS threads belong to the process, so the limit lasts from its first holder to its last."""

    def __init__(self) -> None:
        self.lock = Lock()
        self.holders = 0

    @cached_property
    def libraries(self) -> Any:
        # Kernels multiply with the BLAS of SciPy, which must be loaded to be found.
        import scipy.linalg.cython_blas  # noqa: F401

        return ThreadpoolController().select(user_api="blas")

    def acquire(self) -> int:
        """Return the number of threads that this frees."""
        with self.lock:
            self.holders += 1
            if self.holders > 1:
                return 1
            freed = min((each.num_threads for each in self.libraries.lib_controllers), default=1)
            self.limiter = self.libraries.limit(limits=1)
            return freed

    def release(self) -> None:
        with self.lock:
            self.holders -= 1
            if not self.holders:
                self.limiter.restore_original_limits()


_blas_limit = _BlasLimit()


@contextmanager
def single_threaded_blas(n_threads: int | None = None) -> Iterator[int]:
    """Hold BLAS to one thread, and let our own code use `n_threads`: by default, what BLAS had.

    On small matrices its threads only get in each other's way, and they change the last digits.
    """
    freed = _blas_limit.acquire()
    allowed = n_threads or _n_threads.get() or freed
    try:
        with _n_threads.set(allowed):
            yield allowed
    finally:
        _blas_limit.release()


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> list[Result]:
    """Return `function` of each item. Each thread takes the next item when it is free."""
    items = list(items)
    with single_threaded_blas() as n_threads:
        if n_threads == 1 or len(items) <= 1:
            return list(map(function, items))
        with ThreadPoolExecutor(n_threads, initializer=_n_threads.set, initargs=(1,)) as pool:
            return list(pool.map(function, items))


def map_blocks[Result](
    function: Callable[[slice], Result], n_rows: int, block_rows: int
) -> list[Result]:
    """Return `function` of each block of rows. Each thread takes one run of blocks."""
    blocks = [slice(start, start + block_rows) for start in range(0, n_rows, block_rows)]
    if len(blocks) < MIN_BLOCKS_FOR_THREADS:
        return list(map(function, blocks))
    with single_threaded_blas() as n_threads:
        runs = batched(blocks, -(-len(blocks) // n_threads), strict=False)
        return list(chain(*map_in_threads(lambda run: list(map(function, run)), runs)))
