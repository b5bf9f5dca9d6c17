"""Running jobs on a Dask cluster, to whose workers each large array goes once."""

import io
import pickle
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from importlib.util import find_spec
from typing import Any, Self

import numpy as np

from nearsense.errors import InputError
from nearsense.threads import blas_threads_taken

LARGE_BYTES = 2**16
WAIT_S = 10


class Cluster:
    def __init__(self, address: str) -> None:
        if not find_spec("distributed"):
            raise InputError(
                '`scheduler` needs the cluster extra: pip install ".[cluster]" in the nearsense '
                "checkout, here and on each worker."
            )
        from distributed import Client

        try:
            self.client = Client(address, timeout=WAIT_S, set_as_default=False)
        except OSError, ValueError:
            raise InputError(
                f"No Dask scheduler answers at {address}. Give its address, as in tcp://host:8786."
            ) from None
        # Each array is kept with its future, so that no other can take over its id.
        self.sent: dict[int, tuple[Any, Any]] = {}

    def __enter__(self) -> Self:
        try:
            self.client.wait_for_workers(1, timeout=6 * WAIT_S)
        except TimeoutError:
            self.client.close()
            raise InputError(
                "The Dask scheduler has no workers. Start some: dask worker."
            ) from None
        # Dask would otherwise drop the spare copies of what we send, which a dead worker needs.
        if was_managed := self.client.amm.running():
            self.client.amm.stop()
        self.was_managed = was_managed
        return self

    def __exit__(self, *_: object) -> None:
        with self.client:
            if self.was_managed and self.client.status == "running":
                self.client.amm.start()

    def as_finished(
        self, work: Callable[[Any], Any], items: Mapping[int, Any]
    ) -> Iterator[tuple[int, Any]]:
        """The scheduler gives the jobs of a worker that dies to the others."""
        from distributed import KilledWorker, as_completed

        places = {
            self.client.submit(_unpack_and_run, *self._packed((work, item)), pure=False): place
            for place, item in items.items()
        }
        for future in as_completed(places, loop=self.client.loop):
            try:
                yield places[future], future.result()
            except CancelledError, KilledWorker:
                raise InputError(
                    "The cluster lost its workers or its scheduler. Restore them and run this "
                    "again: it will resume."
                ) from None

    def _packed(self, job: object) -> tuple[bytes, list[Any]]:
        """The job without its large arrays, and those as the workers already hold them."""
        import cloudpickle

        arrays: dict[int, Any] = {}

        def place_of(value: object) -> int | None:
            if not isinstance(value, np.ndarray) or value.nbytes < LARGE_BYTES:
                return None
            if id(value) not in self.sent:
                self.sent[id(value)] = (
                    value,
                    self.client.scatter([value], broadcast=True, hash=False)[0],
                )
            arrays[id(value)] = self.sent[id(value)][1]
            return list(arrays).index(id(value))

        class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
            persistent_id = staticmethod(place_of)

        Pickler(stream := io.BytesIO()).dump(job)
        return stream.getvalue(), list(arrays.values())


def _unpack_and_run(job: bytes, arrays: list[Any]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return arrays[place]

    work, item = Unpickler(io.BytesIO(job)).load()
    with blas_threads_taken(keep=1):
        return work(item)
