"""Limits on the memory that a model may take."""

from dataclasses import dataclass
from typing import Self

from pydantic import ByteSize, TypeAdapter, ValidationError

from nearsense.errors import InputError

DEFAULT_FLASH_BYTES = 32_000
Size = int | str | None


@dataclass(frozen=True)
class Memory:
    """Bytes for a model's constant data, and for the values that pass between its stages."""

    flash_bytes: float = float("inf")
    ram_bytes: float = float("inf")

    @classmethod
    def of(cls, max_flash: Size, max_ram: Size, is_trained: bool) -> Self:
        """Only models whose size is ours to choose have a limit by default."""
        usual = DEFAULT_FLASH_BYTES if is_trained else cls.flash_bytes
        return cls(_parsed("flash", max_flash) or usual, _parsed("RAM", max_ram) or cls.ram_bytes)

    def within(self, flash_bytes: float, ram_bytes: float = float("inf")) -> Self:
        return type(self)(min(self.flash_bytes, flash_bytes), min(self.ram_bytes, ram_bytes))

    def holds(self, data_bytes: int, ram_bytes: int) -> bool:
        return data_bytes <= self.flash_bytes and ram_bytes <= self.ram_bytes

    @property
    def options(self) -> dict[str, float | None]:
        limits = {"max_flash": self.flash_bytes, "max_ram": self.ram_bytes}
        return {key: None if size == float("inf") else size for key, size in limits.items()}

    def too_small(self, what: str) -> InputError:
        limits = {"max_flash": (self.flash_bytes, "flash"), "max_ram": (self.ram_bytes, "RAM")}
        given = {
            key: f"{size:,.0f} bytes of {kind}"
            for key, (size, kind) in limits.items()
            if size < float("inf")
        }
        options = " or ".join(f"`{key}`" for key in given)
        return InputError(
            f"{what} does not fit {' and '.join(given.values())}. Raise {options}: a size is in "
            "bytes, or such as 64kB."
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
