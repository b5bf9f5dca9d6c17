"""Sharing the cores between our own threads and those of BLAS."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from threading import Lock
from typing import Any

from threadpoolctl import ThreadpoolController

MIN_BLOCKS = 8


_taken: ContextVar[int] = ContextVar("taken", default=0)


class _Blas:
    """Its threads belong to the process, so the first holder limits them, until the last."""

    def __init__(self) -> None:
        self.lock, self.holders = Lock(), 0

    @cached_property
    def libraries(self) -> Any:
        # Kernels multiply with the BLAS of SciPy, which must be loaded to be found.
        import scipy.linalg.cython_blas  # noqa: F401

        return ThreadpoolController().select(user_api="blas")

    def hold(self) -> int:
        """Gives the threads that are free to use."""
        with self.lock:
            self.holders += 1
            if self.holders > 1:
                return 1
            count = min((each.num_threads for each in self.libraries.lib_controllers), default=1)
            self.limiter = self.libraries.limit(limits=1)
            return count

    def release(self) -> None:
        with self.lock:
            self.holders -= 1
            if not self.holders:
                self.limiter.restore_original_limits()


_blas = _Blas()


@contextmanager
def blas_threads_taken(keep: int | None = None) -> Iterator[int]:
    """Hold BLAS to one thread, and give the number it had, or `keep`, to use in their place.

    On small matrices its threads only get in each other's way, and they change the last digits.
    """
    free = _blas.hold()
    token = _taken.set(_taken.get() or keep or free)
    try:
        yield _taken.get()
    finally:
        _taken.reset(token)
        _blas.release()


def over_shares[Result](work: Callable[[range], Result], starts: range) -> list[Result]:
    """Deal the starts of blocks to as many threads as BLAS may use."""
    if len(starts) < MIN_BLOCKS:
        return [work(starts)]
    with blas_threads_taken() as count:
        shares = [starts[index::count] for index in range(min(count, len(starts)))]
        with ThreadPoolExecutor(count) as pool:
            others = pool.map(work, shares[1:])
            return [work(shares[0]), *others]
