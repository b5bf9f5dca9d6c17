"""The BMA400, from its data sheet, revision 1.8."""

import math
from typing import ClassVar

import numpy as np

from nearsense.verification.chips.bosch import BoschChip
from nearsense.verification.chips.chip import ACCELEROMETER, Motion, Sensing, with_header, words

CHIPID = 0x00
ACC_X_LSB = 0x04
INT_STAT0 = 0x0E
FIFO_LENGTH0 = 0x12
FIFO_LENGTH1 = 0x13
FIFO_DATA = 0x14
ACC_CONFIG0 = 0x19
ACC_CONFIG1 = 0x1A
INT_CONFIG0 = 0x1F
INT_CONFIG1 = 0x20
INT1_MAP = 0x21
INT12_IO_CTRL = 0x24
FIFO_CONFIG0 = 0x26
FIFO_CONFIG1 = 0x27
FIFO_CONFIG2 = 0x28
LOW_POWER = 1
NORMAL = 2
DATA_READY_BIT = 7
WATERMARK_BIT = 6
FIFO_BYTES = 1024
RATES_HZ = dict(enumerate((12.5, 25, 50, 100, 200, 400, 800), start=5))
LOW_POWER_HZ = 25
# By the oversampling.
LOW_POWER_UA = (0.85, 0.93, 1.1, 1.35)
NORMAL_UA = (3.5, 5.8, 9.5, 14.5)
SLEEP_UA = 0.16


class Bma400(BoschChip):
    NAME = "BMA400"
    MAX_CLOCK_MHZ: ClassVar = {"spi": 17, "i2c": 3.4}
    POWER_UP_S = 0.001
    RESET_S = 0.001
    SPI_SELECTION_S = 0.0
    RESET_VALUES: ClassVar = {CHIPID: 0x90, ACC_CONFIG1: 0x49, INT12_IO_CTRL: 0x22}
    FOLLOWED_BITS: ClassVar = {
        ACC_CONFIG0: 0x63,
        ACC_CONFIG1: 0xFF,
        INT_CONFIG0: 0xC0,
        INT_CONFIG1: 0x80,
        INT1_MAP: 0xC0,
        INT12_IO_CTRL: 0x02,
        FIFO_CONFIG0: 0xF1,
        FIFO_CONFIG1: 0xFF,
        FIFO_CONFIG2: 0x07,
    }

    def current_ua(self) -> float:
        if self._mode() == NORMAL:
            return NORMAL_UA[self.field(ACC_CONFIG1, 5, 4)]
        if self._mode() == LOW_POWER:
            return LOW_POWER_UA[self.field(ACC_CONFIG0, 6, 5)]
        return SLEEP_UA

    def sensing_now(self) -> Sensing | None:
        if self._mode() not in (LOW_POWER, NORMAL):
            return None
        rate_hz: float = LOW_POWER_HZ
        if self._mode() == NORMAL:
            rate_hz = self.choice(RATES_HZ, self.field(ACC_CONFIG1, 3, 0), "rate")
        counts_per_g = 1024 >> self.field(ACC_CONFIG1, 7, 6)
        return Sensing(rate_hz=rate_hz, bits=12, g_per_count=1 / counts_per_g, unsettled_samples=2)

    def capacity(self) -> int:
        return FIFO_BYTES // self._frame_bytes() if self._is_fifo_on() else 1

    def interrupt_level(self) -> int | None:
        bit = WATERMARK_BIT if self._is_fifo_on() else DATA_READY_BIT
        is_routed = self.field(INT_CONFIG0, bit) and self.field(INT1_MAP, bit)
        if not (is_routed and self.field(INT12_IO_CTRL, 1)):
            return None
        # Unlatched, data ready is a short pulse. Latched, a watermark would need clearing.
        if self.field(INT_CONFIG1, 7) != (bit == DATA_READY_BIT):
            raise self.forbidden("must latch data ready, and only that, for its model to follow")
        if bit == DATA_READY_BIT:
            return 1
        watermark_bytes = self.field(FIFO_CONFIG2, 2, 0) << 8 | self.registers[FIFO_CONFIG1]
        return math.ceil(watermark_bytes / self._frame_bytes()) or None

    def write(self, address: int, values: bytes) -> None:
        """Writes do not advance: each further value follows an address of its own."""
        if not len(values) % 2:
            raise self.forbidden("takes addresses and values in pairs")
        for target, value in zip(bytes([address]) + values[1::2], values[::2], strict=True):
            mode = self._mode()
            if target in (ACC_CONFIG1, FIFO_CONFIG0) and self._is_fifo_on():
                raise self.forbidden("would put a frame of settings into its running FIFO")
            self.store(target, value)
            is_kept = not self.field(FIFO_CONFIG0, 0) and LOW_POWER not in (mode, self._mode())
            if self._mode() != mode and not is_kept:
                self.flush()

    def read(self, address: int, n_bytes: int, motion: Motion) -> bytes:
        if address == FIFO_DATA:
            return self._read_fifo(n_bytes, motion)
        if address == ACC_X_LSB and not self._is_fifo_on():
            counts = self.take(self.frame_count(n_bytes, 6), motion)
            return words(counts[:, ACCELEROMETER] & 0x0FFF)  # the sign is not extended
        level = len(self.queue) * self._frame_bytes() if self._is_fifo_on() else 0
        is_ready = bool(self.queue) and self.field(INT_CONFIG0, DATA_READY_BIT)
        status = {
            INT_STAT0: is_ready << DATA_READY_BIT,
            FIFO_LENGTH0: level & 0xFF,
            FIFO_LENGTH1: level >> 8,
        }
        addresses = [min(each, 0xFF) for each in range(address, address + n_bytes)]
        return bytes(status.get(each, self.registers[each]) for each in addresses)

    def _read_fifo(self, n_bytes: int, motion: Motion) -> bytes:
        if not self._is_fifo_on():
            raise self.forbidden("fills and gives its FIFO only in normal mode")
        count = self.frame_count(n_bytes, self._frame_bytes())
        is_8_bits = self.field(FIFO_CONFIG0, 4)
        counts = self.take(count, motion, dropped_bits=4 * is_8_bits)[:, self._axes()]
        # The unused half of the first byte is not said to be 0, though Bosch's decoder takes it so.
        halves = counts if is_8_bits else np.stack([0xA0 | counts & 0x0F, counts >> 4], axis=2)
        header = 0x80 | (not is_8_bits) << 4 | self.field(FIFO_CONFIG0, 7, 5) << 1
        return with_header(header, halves.astype(np.uint8).tobytes(), count)

    def _mode(self) -> int:
        return self.field(ACC_CONFIG0, 1, 0)

    def _axes(self) -> list[int]:
        return [axis for axis in range(3) if self.field(FIFO_CONFIG0, 5 + axis)]

    def _is_fifo_on(self) -> bool:
        return self._mode() == NORMAL and bool(self._axes())

    def _frame_bytes(self) -> int:
        return 1 + len(self._axes()) * (1 if self.field(FIFO_CONFIG0, 4) else 2)
