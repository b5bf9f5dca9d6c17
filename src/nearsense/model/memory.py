"""The memory that a model takes, and limits on it."""

import math
from dataclasses import dataclass
from typing import Self

from pydantic import ByteSize, TypeAdapter, ValidationError

from nearsense.errors import InputError

DEFAULT_FLASH_BYTES = 32_000
SCORE_BYTES = 4
type Size = int | str | None


@dataclass(frozen=True)
class Footprint:
    """Bytes of constant data, and of the values that pass between stages."""

    data_bytes: int = 0
    ram_bytes: int = 0

    @classmethod
    def of_scores(cls, n_classes: int) -> Self:
        return cls(ram_bytes=SCORE_BYTES * n_classes)

    def __add__(self, other: Self) -> Self:
        return type(self)(self.data_bytes + other.data_bytes, self.ram_bytes + other.ram_bytes)


class DoesNotFitError(InputError):
    """A model is too large for the limits on memory."""


@dataclass(frozen=True)
class Memory:
    """Limits on a `Footprint`."""

    flash_bytes: float = math.inf
    ram_bytes: float = math.inf

    @classmethod
    def of(cls, max_flash: Size, max_ram: Size, is_trained: bool) -> Self:
        """Parse the user's limits. Only models whose size is ours to choose have one by default."""
        default_flash_bytes = DEFAULT_FLASH_BYTES if is_trained else math.inf
        flash_bytes = _parsed("flash", max_flash) or default_flash_bytes
        return cls(flash_bytes, _parsed("RAM", max_ram) or math.inf)

    def within(self, flash_bytes: float, ram_bytes: float = math.inf) -> Self:
        return type(self)(min(self.flash_bytes, flash_bytes), min(self.ram_bytes, ram_bytes))

    def less(self, footprint: Footprint) -> Self:
        flash_bytes = self.flash_bytes - footprint.data_bytes
        return type(self)(flash_bytes, self.ram_bytes - footprint.ram_bytes)

    def holds(self, footprint: Footprint) -> bool:
        return footprint.data_bytes <= self.flash_bytes and footprint.ram_bytes <= self.ram_bytes

    def check(self, footprint: Footprint) -> None:
        if not self.holds(footprint):
            raise self.too_small(f"A model of {footprint.data_bytes:,} bytes")

    @property
    def options(self) -> dict[str, float | None]:
        """What `front.json` keeps of it."""
        limits = {"max_flash": self.flash_bytes, "max_ram": self.ram_bytes}
        return {key: None if math.isinf(size) else size for key, size in limits.items()}

    def too_small(self, what: str) -> DoesNotFitError:
        kinds = {"max_flash": "flash", "max_ram": "RAM"}
        limits = {key: size for key, size in self.options.items() if size is not None}
        sizes = " and ".join(f"{size:,.0f} bytes of {kinds[key]}" for key, size in limits.items())
        parameters = " or ".join(f"`{key}`" for key in limits)
        return DoesNotFitError(
            f"{what} does not fit {sizes}. Raise {parameters}: a size is in bytes, or such as 64kB."
        )


UNLIMITED = Memory()


def _parsed(what: str, size: Size) -> int | None:
    if size is None:
        return None
    try:
        size_bytes = int(TypeAdapter(ByteSize).validate_python(str(size)))
    except ValidationError:
        size_bytes = 0
    if size_bytes <= 0 or "," in str(size):
        raise InputError(f"{size!r} is no size of {what}. Give bytes, or such as 32kB or 16KiB.")
    return size_bytes
