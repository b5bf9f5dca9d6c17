"""The LIS2DW12, from DS11811 Rev 9 and AN5038 Rev 2."""

from typing import ClassVar

from nearsense.verification.chips.chip import ACCELEROMETER, Motion, Sensing, words
from nearsense.verification.chips.st import StChip

WHO_AM_I = 0x0F
CTRL1 = 0x20
CTRL2 = 0x21
CTRL3 = 0x22
CTRL4 = 0x23
CTRL6 = 0x25
OUT_X_L = 0x28
FIFO_CTRL = 0x2E
FIFO_SAMPLES = 0x2F
BOOT = 0x80
SOFT_RESET = 0x40
LOW_POWER_HZ = {1: 1.6, 2: 12.5, 3: 25, 4: 50, 5: 100, 6: 200, 7: 200, 8: 200, 9: 200}
HIGH_PERFORMANCE_HZ = LOW_POWER_HZ | {1: 12.5, 7: 400, 8: 800, 9: 1600}
# By rate: LP1 to LP4, each without and with LOW_NOISE.
LOW_POWER_UA = {
    1.6: ((0.38, 0.4), (0.45, 0.5), (0.55, 0.6), (0.65, 0.7)),
    12.5: ((1, 1.1), (1.6, 2), (2.5, 3), (4, 5)),
    25: ((1.5, 2), (3, 3.5), (4.5, 6), (8.5, 10)),
    50: ((3, 3.5), (5.5, 7), (9, 11), (16, 20)),
    100: ((5, 6), (10.5, 13), (17.5, 21.5), (32, 39)),
    200: ((10, 12), (20.5, 25), (34.5, 42), (63, 77)),
}
HIGH_PERFORMANCE_UA = (90, 120)
POWER_DOWN_UA = 0.05
CONVERSION_S = (1.2e-3, 1.7e-3, 2.3e-3, 3.55e-3)


class Lis2dw12(StChip):
    NAME = "LIS2DW12"
    MAX_CLOCK_MHZ: ClassVar = {"spi": 10, "i2c": 0.4}
    POWER_UP_S = 0.02
    RESET_VALUES: ClassVar = {WHO_AM_I: 0x44, CTRL2: 0x04}
    FOLLOWED_BITS: ClassVar = {
        CTRL1: 0xFF,
        CTRL2: 0x1C,
        CTRL3: 0x08,
        CTRL4: 0x02,
        CTRL6: 0x34,
        FIFO_CTRL: 0xFF,
    }
    INCREMENT_BIT = (CTRL2, 2)

    def current_ua(self) -> float:
        sensing = self.sensing_now()
        if sensing is None:
            return POWER_DOWN_UA
        low_noise = self.field(CTRL6, 2)
        if self._is_high_performance():
            return HIGH_PERFORMANCE_UA[low_noise]
        return LOW_POWER_UA[sensing.rate_hz][self.field(CTRL1, 1, 0)][low_noise]

    def sensing_now(self) -> Sensing | None:
        code = self.field(CTRL1, 7, 4)
        if not code:
            return None
        is_high = self._is_high_performance()
        rate_hz = self.choice(HIGH_PERFORMANCE_HZ if is_high else LOW_POWER_HZ, code, "rate")
        low_power_mode = self.field(CTRL1, 1, 0)
        bits = 14 if is_high or low_power_mode else 12
        return Sensing(
            rate_hz=rate_hz,
            bits=bits,
            g_per_count=(4 << self.field(CTRL6, 5, 4)) / 2**bits,
            delay_s=0 if is_high else CONVERSION_S[low_power_mode],
            unsettled_samples=2 if rate_hz == 1600 else 1,  # the FIFO's first is always dropped
        )

    def fifo_mode(self) -> int:
        return self.field(FIFO_CTRL, 7, 5)

    def capacity(self) -> int:
        return 32 if self.is_fifo_on() else 1

    def interrupt_level(self) -> int | None:
        is_routed = self.field(CTRL4, 1) and not self.field(CTRL3, 3) and self.is_fifo_on()
        return (self.field(FIFO_CTRL, 4, 0) or None) if is_routed else None

    def write(self, address: int, value: int) -> None:
        if address != CTRL2 or not value & (BOOT | SOFT_RESET):
            self.store(address, value)
        elif not value & BOOT:
            self.reset(5e-6)
        elif not value & SOFT_RESET:
            self.stay_busy(self.POWER_UP_S, "BOOT")
        else:
            raise self.forbidden("was given BOOT and SOFT_RESET in one write")

    def read(self, address: int) -> int:
        if address != FIFO_SAMPLES or not self.is_fifo_on():
            return super().read(address)
        is_at_watermark = 0 < self.field(FIFO_CTRL, 4, 0) <= len(self.queue)
        return is_at_watermark << 7 | self.has_overflowed << 6 | len(self.queue)

    def read_samples(self, address: int, n_bytes: int, motion: Motion) -> bytes | None:
        if address != OUT_X_L:
            return None
        counts = self.take(self.frame_count(n_bytes, 6), motion)
        assert self.sensing is not None
        return words(counts[:, ACCELEROMETER] << 16 - self.sensing.bits)

    def _is_high_performance(self) -> bool:
        return self.choice({0: False, 1: True}, self.field(CTRL1, 3, 2), "MODE")
