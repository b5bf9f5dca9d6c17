"""What STMicroelectronics' sensors share: the framing of a transfer, and the FIFO's modes."""

from abc import abstractmethod
from typing import ClassVar

from nearsense.verification.chips.chip import Chip, Motion

READ_FLAG = 0x80
FIFO_IS_ON = {0: False, 6: True}  # bypass, and continuous


class StChip(Chip):
    """`INCREMENT_BIT` is the register and the bit that make a burst advance."""

    INCREMENT_BIT: ClassVar[tuple[int, int]]

    @abstractmethod
    def write(self, address: int, value: int) -> None: ...

    @abstractmethod
    def read_samples(self, address: int, n_bytes: int, motion: Motion) -> bytes | None:
        """Return a burst from this address, or None if it holds no samples."""

    @abstractmethod
    def fifo_mode(self) -> int: ...

    def read(self, address: int) -> int:
        return self.registers[address]

    def is_fifo_on(self) -> bool:
        return self.choice(FIFO_IS_ON, self.fifo_mode(), "FIFO mode")

    def exchange(self, sent: bytes, n_received: int, motion: Motion) -> bytes:
        address = sent[0] & ~READ_FLAG
        is_read = bool(sent[0] & READ_FLAG) if self.bus.kind == "spi" else n_received > 0
        if is_read != (n_received > 0) or (is_read and len(sent) > 1):
            raise self.forbidden("reads after one byte, which on SPI has its top bit set")
        stride = self.field(*self.INCREMENT_BIT)
        if not is_read:
            was_on = self.is_fifo_on()
            for place, value in enumerate(sent[1:]):
                self.write(address + stride * place, value)
            if self.is_fifo_on() != was_on:
                self.flush()
            return b""
        if stride and (samples := self.read_samples(address, n_received, motion)):
            return samples
        return bytes(self.read((address + stride * place) % 256) for place in range(n_received))
