"""What Bosch Sensortec's sensors share: the framing of a transfer, and starting on I2C."""

from abc import abstractmethod
from typing import ClassVar

from nearsense.verification.chips.chip import Chip, Motion

READ_FLAG = 0x80
CMD = 0x7E
SOFT_RESET = 0xB6
FIFO_FLUSH = 0xB0


class BoschChip(Chip):
    """On SPI, the first transfer after a reset only selects SPI, which takes `SPI_SELECTION_S`."""

    RESET_S: ClassVar[float]
    SPI_SELECTION_S: ClassVar[float]

    @abstractmethod
    def write(self, address: int, values: bytes) -> None: ...

    @abstractmethod
    def read(self, address: int, n_bytes: int, motion: Motion) -> bytes: ...

    def reset(self, duration_s: float, cause: str = "a reset") -> None:
        super().reset(duration_s, cause)
        self._is_listening = self.bus.kind == "i2c"

    def exchange(self, sent: bytes, n_received: int, motion: Motion) -> bytes:
        if not self._is_listening:
            if not n_received:
                raise self.forbidden("is on I2C after a reset, until a read selects SPI")
            self._is_listening = True
            self.stay_busy(self.SPI_SELECTION_S, "selecting SPI")
            return bytes(n_received)
        address = sent[0] & ~READ_FLAG
        is_spi = self.bus.kind == "spi"
        is_read = bool(sent[0] & READ_FLAG) if is_spi else n_received > 0
        if is_read != (n_received > 0) or (is_read and len(sent) != 1 + is_spi):
            raise self.forbidden("reads after its address: on SPI with a flag and a dummy byte")
        if is_read:
            return self.read(address, n_received, motion)
        if address != CMD:
            self.write(address, sent[1:])
        elif sent[1:] == bytes([SOFT_RESET]):
            self.reset(self.RESET_S)
        elif sent[1:] == bytes([FIFO_FLUSH]):
            self.flush()
        else:
            raise self.forbidden(f"has no command {sent[1:3].hex(' ')}")
        return b""
