"""The IIS3DWB, from DS12569 Rev 6 and its maker's list of registers."""

from typing import ClassVar

from nearsense.verification.chips.chip import ACCELEROMETER, Motion, Sensing, with_header, words
from nearsense.verification.chips.st import StChip

FIFO_CTRL1 = 0x07
FIFO_CTRL2 = 0x08
FIFO_CTRL3 = 0x09
FIFO_CTRL4 = 0x0A
INT1_CTRL = 0x0D
WHO_AM_I = 0x0F
CTRL1_XL = 0x10
CTRL3_C = 0x12
FIFO_STATUS1 = 0x3A
FIFO_STATUS2 = 0x3B
FIFO_DATA_OUT_TAG = 0x78
ACCELERATION_TAG = 2 << 3
STORES_SAMPLES = 10
RANGES_G = (2, 16, 4, 8)
RATE_HZ = 26_667
RUNNING_UA = 1100
POWER_DOWN_UA = 5  # not in our source: second-hand


class Iis3dwb(StChip):
    NAME = "IIS3DWB"
    MAX_CLOCK_MHZ: ClassVar = {"spi": 10}
    POWER_UP_S = 0.01
    RESET_VALUES: ClassVar = {WHO_AM_I: 0x7B, CTRL3_C: 0x04}
    FOLLOWED_BITS: ClassVar = {
        FIFO_CTRL1: 0xFF,
        FIFO_CTRL2: 0x01,
        FIFO_CTRL3: 0x0F,
        FIFO_CTRL4: 0x07,
        INT1_CTRL: 0x08,
        CTRL1_XL: 0xEC,
        CTRL3_C: 0x44,
    }
    INCREMENT_BIT = (CTRL3_C, 2)

    def current_ua(self) -> float:
        return RUNNING_UA if self.sensing_now() else POWER_DOWN_UA

    def sensing_now(self) -> Sensing | None:
        if not self.choice({0: False, 5: True}, self.field(CTRL1_XL, 7, 5), "XL_EN"):
            return None
        g_per_count = RANGES_G[self.field(CTRL1_XL, 3, 2)] / 2**15
        return Sensing(rate_hz=RATE_HZ, bits=16, g_per_count=g_per_count)

    def fifo_mode(self) -> int:
        is_stored = self.field(FIFO_CTRL3, 3, 0) == STORES_SAMPLES
        return self.field(FIFO_CTRL4, 2, 0) if is_stored else 0

    def capacity(self) -> int:
        return 512 if self.is_fifo_on() else 1

    def interrupt_level(self) -> int | None:
        if not (self.field(INT1_CTRL, 3) and self.is_fifo_on()):
            return None
        return self.field(FIFO_CTRL2, 0) << 8 | self.registers[FIFO_CTRL1]

    def write(self, address: int, value: int) -> None:
        if address == CTRL3_C and value & 1:
            self.reset(50e-6)
        else:
            self.store(address, value)

    def read(self, address: int) -> int:
        level = len(self.queue) if self.is_fifo_on() else 0
        status = {FIFO_STATUS1: level & 0xFF, FIFO_STATUS2: self.has_overflowed << 6 | level >> 8}
        return status.get(address, super().read(address))

    def read_samples(self, address: int, n_bytes: int, motion: Motion) -> bytes | None:
        if address != FIFO_DATA_OUT_TAG or not self.is_fifo_on():
            return None
        counts = self.take(self.frame_count(n_bytes, 7), motion)[:, ACCELEROMETER]
        return with_header(ACCELERATION_TAG, words(counts), len(counts))
