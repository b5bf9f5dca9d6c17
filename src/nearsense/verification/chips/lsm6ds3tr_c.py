"""The LSM6DS3TR-C, from DocID030071 Rev 3 and AN5130 Rev 1."""

import math
from typing import ClassVar

import numpy as np

from nearsense.verification.chips.chip import ACCELEROMETER, GYROSCOPE, Motion, Sensing, words
from nearsense.verification.chips.st import StChip

FIFO_CTRL1 = 0x06
FIFO_CTRL2 = 0x07
FIFO_CTRL3 = 0x08
FIFO_CTRL5 = 0x0A
INT1_CTRL = 0x0D
WHO_AM_I = 0x0F
CTRL1_XL = 0x10
CTRL2_G = 0x11
CTRL3_C = 0x12
CTRL6_C = 0x15
CTRL7_G = 0x16
STATUS_REG = 0x1E
OUTX_L_XL = 0x28
OUTZ_H_XL = 0x2D
FIFO_STATUS1 = 0x3A
FIFO_STATUS2 = 0x3B
FIFO_DATA_OUT_L = 0x3E
FIFO_WORDS = 2048
RATES_HZ = dict(enumerate((12.5, 26, 52, 104, 208, 416, 833, 1666, 3332, 6664, 1.6), start=1))
RANGES_G = (2, 16, 4, 8)
FINEST_DPS_PER_COUNT = 0.00875
# Outside high-performance mode, by rate: the accelerometer alone, the gyroscope alone, and both.
LOW_POWER_UA = {
    1.6: (4.5, 232, 240),
    12.5: (9, 232, 240),
    26: (14, 245, 260),
    52: (25, 270, 290),
    104: (44, 325, 360),
    208: (85, 430, 450),
}
HIGH_PERFORMANCE_UA = (150, 625, 900)
FASTEST_ACCELEROMETER_UA = 160
POWER_DOWN_UA = 3
GYROSCOPE_START_S = 0.07  # not in our source: an allowance


class Lsm6ds3trC(StChip):
    NAME = "LSM6DS3TR-C"
    MAX_CLOCK_MHZ: ClassVar = {"spi": 10, "i2c": 0.4}
    POWER_UP_S = 0.015
    RESET_VALUES: ClassVar = {WHO_AM_I: 0x6A, CTRL3_C: 0x04}
    FOLLOWED_BITS: ClassVar = {
        FIFO_CTRL1: 0xFF,
        FIFO_CTRL2: 0x07,
        FIFO_CTRL3: 0x09,
        FIFO_CTRL5: 0x7F,
        INT1_CTRL: 0x09,
        CTRL1_XL: 0xFC,
        CTRL2_G: 0xFC,
        CTRL3_C: 0x44,
        CTRL6_C: 0x10,
        CTRL7_G: 0x80,
    }
    INCREMENT_BIT = (CTRL3_C, 2)

    def current_ua(self) -> float:
        accelerometer_hz = self._rate_hz(CTRL1_XL)
        gyroscope_hz = self._rate_hz(CTRL2_G)
        rate_hz = gyroscope_hz or accelerometer_hz
        if not rate_hz:
            return POWER_DOWN_UA
        column = (2 if accelerometer_hz else 1) if gyroscope_hz else 0
        is_low_power = self.field(CTRL7_G, 7) if gyroscope_hz else self.field(CTRL6_C, 4)
        if is_low_power and rate_hz in LOW_POWER_UA:
            return LOW_POWER_UA[rate_hz][column]
        is_fastest = not gyroscope_hz and rate_hz >= 1666
        return FASTEST_ACCELEROMETER_UA if is_fastest else HIGH_PERFORMANCE_UA[column]

    def sensing_now(self) -> Sensing | None:
        rate_hz = self._rate_hz(CTRL1_XL)
        gyroscope_hz = self._rate_hz(CTRL2_G)
        if not rate_hz:
            return None
        fifo_hz = RATES_HZ.get(self.field(FIFO_CTRL5, 6, 3)) if self.is_fifo_on() else rate_hz
        if gyroscope_hz not in (0, rate_hz) or fifo_hz != rate_hz:
            raise self.forbidden("was given unlike rates, which its model does not follow")
        dps_per_count = FINEST_DPS_PER_COUNT * 2 ** self.field(CTRL2_G, 3, 2)
        return Sensing(
            rate_hz=rate_hz,
            bits=16,
            g_per_count=RANGES_G[self.field(CTRL1_XL, 3, 2)] / 2**15,
            dps_per_count=dps_per_count if gyroscope_hz else 0,
            unsettled_samples=math.ceil(GYROSCOPE_START_S * gyroscope_hz) + 1,
        )

    def fifo_mode(self) -> int:
        return self.field(FIFO_CTRL5, 2, 0)

    def capacity(self) -> int:
        return FIFO_WORDS // len(self._columns()) if self.is_fifo_on() else 1

    def interrupt_level(self) -> int | None:
        if not self.is_fifo_on():
            return self.field(INT1_CTRL, 0) or None
        if not self.field(INT1_CTRL, 3):
            return None
        return math.ceil(self._watermark_words() / len(self._columns()))

    def write(self, address: int, value: int) -> None:
        if address != CTRL3_C or not value & 1:
            self.store(address, value)
        elif self._rate_hz(CTRL2_G) or self.field(CTRL6_C, 4) or not self._rate_hz(CTRL1_XL):
            raise self.forbidden("resets only with just its accelerometer on, in high performance")
        else:
            self.reset(50e-6)

    def read(self, address: int) -> int:
        if OUTX_L_XL <= address <= OUTZ_H_XL and not self.is_fifo_on():
            self.flush()
        if address == STATUS_REG:
            return int(bool(self.queue))
        if address not in (FIFO_STATUS1, FIFO_STATUS2):
            return super().read(address)
        n_words = len(self.queue) * len(self._columns()) if self.is_fifo_on() else 0
        flags = (n_words >= self._watermark_words()) << 7 | self.has_overflowed << 6
        flags |= (not n_words) << 4
        return n_words & 0xFF if address == FIFO_STATUS1 else flags | n_words >> 8 & 7

    def read_samples(self, address: int, n_bytes: int, motion: Motion) -> bytes | None:
        if address != (FIFO_DATA_OUT_L if self.is_fifo_on() else OUTX_L_XL):
            return None
        columns = self._columns() if self.is_fifo_on() else [0, 1, 2]
        return words(self.take(self.frame_count(n_bytes, 2 * len(columns)), motion)[:, columns])

    def _columns(self) -> list[int]:
        """Return the axes of a frame in the FIFO, where the gyroscope comes first."""
        axes = np.arange(6)
        decimations = (self.field(FIFO_CTRL3, 5, 3), self.field(FIFO_CTRL3, 2, 0))
        if max(decimations) != 1:
            raise self.forbidden("must store every sample of a sensor for its model to follow")
        pairs = zip((GYROSCOPE, ACCELEROMETER), decimations, strict=True)
        return [axis for some, is_stored in pairs if is_stored for axis in axes[some].tolist()]

    def _watermark_words(self) -> int:
        return self.field(FIFO_CTRL2, 2, 0) << 8 | self.registers[FIFO_CTRL1]

    def _rate_hz(self, address: int) -> float:
        return self.choice({0: 0} | RATES_HZ, self.field(address, 7, 4), "rate")
