"""How every Numba kernel is compiled, and how a short command does without Numba."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, cached_property
from threading import Lock
from typing import Any, cast

import numpy as np

_is_uncompiled = ContextVar("is_uncompiled", default=False)
_lock = Lock()  # threads that first call a kernel at once must not each compile it


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL so that threads share the cores.

    Numba's cache does not notice edits to other files. After editing this file, or a kernel that
    those of other files call, delete the `__pycache__` folders.
    """
    return cast(Function, _Kernel(function))


def float_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that may reorder sums, which lets them use vector instructions. It takes no NaN."""
    return cast(Function, _Kernel(function, fastmath={"reassoc", "contract", "nnan", "nsz"}))


def row_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel whose inner loops run `across` rows, so that NumPy can run it too.

    Numba widens integers to 64 bits and NumPy does not, so no value may leave its own type.
    """
    return cast(Function, _RowKernel(function))


def float_row_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A row kernel that may reorder sums, which lets them use vector instructions."""
    return cast(Function, _RowKernel(function, fastmath={"reassoc", "contract"}))


def rows_per_block(width: int) -> int:
    """Return how many rows of this width stay in the processor's cache as kernels pass them on."""
    if is_uncompiled():  # NumPy takes one input at a time, and each call must be worth making
        return min(2**23 // width + 1, 8192)
    return max(2**16 // width, 64)


def across(count: int) -> Iterable[Any]:
    """Compiled, each index in turn. Otherwise all of them at once."""
    return (slice(count),)


def where(condition: Any, one: Any, other: Any) -> Any:
    """`one if condition else other`, for a row or for all."""
    return np.where(condition, one, other)


@contextmanager
def uncompiled() -> Iterator[None]:
    """Leave row kernels to NumPy, which does millions of cells before Numba has started."""
    with _is_uncompiled.set(True):
        yield


def is_uncompiled() -> bool:
    return _is_uncompiled.get()


class _Kernel:
    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self.function = function
        self.options = options
        self.__module__ = function.__module__

    def __reduce__(self) -> str:
        """By name, as a function is."""
        return self.function.__name__

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled(*arguments)

    @cached_property
    def compiled(self) -> Any:
        with _lock:
            return _dispatcher(self)

    @property
    def _numba_type_(self) -> Any:
        """What Numba asks when another kernel calls this one."""
        return self.compiled._numba_type_


class _RowKernel(_Kernel):
    def __call__(self, *arguments: Any) -> Any:
        if not is_uncompiled():
            return self.compiled(*arguments)
        with np.errstate(over="ignore"):  # a huge reading saturates
            return self.function(*arguments)


@cache
def _dispatcher(of: _Kernel) -> Any:
    return _numba().njit(cache=True, nogil=True, error_model="numpy", **of.options)(of.function)


@cache
def _numba() -> Any:
    import numba
    from numba.extending import overload

    overload(across, inline="always")(lambda count: lambda count: range(count))
    overload(where)(
        lambda condition, one, other: lambda condition, one, other: one if condition else other
    )
    return numba
