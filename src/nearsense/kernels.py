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

CACHED_BLOCK_CELLS = 2**16
MIN_BLOCK_ROWS = 64
MAX_BLOCK_CELLS = 2**21
NUMPY_BLOCK_CELLS = 2**23
MAX_NUMPY_BLOCK_ROWS = 8192


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, cache on disk, and release the GIL so that threads share the cores.

    Numba's cache does not notice edits to other files. After editing this file, or a kernel that
    those of other files call, delete the `__pycache__` folders.
    """
    return cast(Function, _Kernel(function))


def float_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a kernel that may reorder sums to vectorise them. Its inputs must hold no NaN."""
    return cast(Function, _Kernel(function, fastmath={"reassoc", "contract", "nnan", "nsz"}))


def row_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a kernel whose inner loops run `across` rows, so that NumPy can run it too.

    Numba widens integers to 64 bits and NumPy does not, so no value may leave its own type.
    """
    return cast(Function, _RowKernel(function))


def float_row_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a row kernel that may reorder sums to vectorise them."""
    return cast(Function, _RowKernel(function, fastmath={"reassoc", "contract"}))


def rows_per_block(width: int) -> int:
    """Return how many rows of this width stay in the processor's cache as kernels pass them on."""
    if is_uncompiled():  # NumPy takes one input at a time, and each call must be worth making
        return min(NUMPY_BLOCK_CELLS // width + 1, MAX_NUMPY_BLOCK_ROWS)
    return min(max(CACHED_BLOCK_CELLS // width, MIN_BLOCK_ROWS), MAX_BLOCK_CELLS // width + 1)


def across(count: int) -> Iterable[Any]:
    """Return `range(count)` when compiled, and otherwise one slice of all the indices."""
    return (slice(count),)


def where(condition: Any, one: Any, other: Any) -> Any:
    """Return `one if condition else other`, for a row or for all."""
    return np.where(condition, one, other)


@contextmanager
def uncompiled() -> Iterator[None]:
    """Run row kernels with NumPy, which does millions of cells in the time Numba takes to load."""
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
        """Pickle by name, like a function."""
        return self.function.__name__

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled(*arguments)

    @cached_property
    def compiled(self) -> Any:
        with _lock:
            return _dispatcher(self)

    @property
    def _numba_type_(self) -> Any:
        """The type that Numba looks up when another kernel calls this one."""
        return self.compiled._numba_type_


class _RowKernel(_Kernel):
    def __call__(self, *arguments: Any) -> Any:
        if not is_uncompiled():
            return self.compiled(*arguments)
        with np.errstate(over="ignore"):  # a huge reading saturates
            return self.function(*arguments)


@cache
def _dispatcher(wrapper: _Kernel) -> Any:
    njit = _numba().njit(cache=True, nogil=True, error_model="numpy", **wrapper.options)
    return njit(wrapper.function)


@cache
def _numba() -> Any:
    """Import Numba, and register the compiled forms of `across` and `where`."""
    import numba
    from numba.extending import overload

    overload(across, inline="always")(lambda count: lambda count: range(count))
    overload(where)(
        lambda condition, one, other: lambda condition, one, other: one if condition else other
    )
    return numba
