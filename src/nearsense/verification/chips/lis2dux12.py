"""The LIS2DUX12, from AN5909 Rev 7."""

import math
from typing import ClassVar

from nearsense.hardware.bus import Bus
from nearsense.verification.chips.chip import (
    ACCELEROMETER,
    EPSILON_S,
    Motion,
    NoAnswer,
    Sensing,
    with_header,
    words,
)
from nearsense.verification.chips.st import StChip

WHO_AM_I = 0x0F
CTRL1 = 0x10
CTRL2 = 0x11
CTRL3 = 0x12
CTRL4 = 0x13
CTRL5 = 0x14
FIFO_CTRL = 0x15
FIFO_WTM = 0x16
FIFO_STATUS2 = 0x27
IF_WAKE_UP = 0x3E
FIFO_DATA_OUT_TAG = 0x40
SW_RESET = 0x20
ACCELERATION_TAG = 2 << 3
WAKE_UP_S = 0.025
# By the code of the rate: Hz, and µA outside high-performance mode at ±2 g and at ±8 g.
RATES = {
    1: (1.6, 3.0, 3.0),
    2: (3, 3.0, 3.0),
    3: (25, 4.0, 3.7),
    4: (6, 8.3, 6.5),
    5: (12.5, 8.3, 6.6),
    6: (25, 8.3, 6.5),
    7: (50, 8.3, 6.5),
    8: (100, 8.5, 6.8),
    9: (200, 9.0, 7.2),
    10: (400, 9.9, 8.1),
    11: (800, 11.0, 9.2),
}
LAST_ULTRALOW_POWER_CODE = 3
HIGH_PERFORMANCE_UA = 11.0
POWER_DOWN_UA = 2.17
DEEP_POWER_DOWN_UA = 0.02


class Lis2dux12(StChip):
    NAME = "LIS2DUX12"
    MAX_CLOCK_MHZ: ClassVar = {"spi": 10, "i2c": 0.4}
    POWER_UP_S = 0.0
    RESET_VALUES: ClassVar = {WHO_AM_I: 0x47, CTRL1: 0x10}
    FOLLOWED_BITS: ClassVar = {
        CTRL1: 0x10,
        CTRL2: 0x20,
        CTRL3: 0x04,
        CTRL4: 0x08,
        CTRL5: 0xFF,
        FIFO_CTRL: 0x07,
        FIFO_WTM: 0xFF,
        IF_WAKE_UP: 0x01,
    }
    INCREMENT_BIT = (CTRL1, 4)

    def __init__(self, bus: Bus) -> None:
        self._is_in_deep_power_down = True
        self._next_ctrl5_s = -math.inf
        super().__init__(bus)

    def current_ua(self) -> float:
        code = self.field(CTRL5, 7, 4)
        if not code:
            return DEEP_POWER_DOWN_UA if self._is_in_deep_power_down else POWER_DOWN_UA
        if self._is_high_performance():
            return HIGH_PERFORMANCE_UA
        _, usual_ua, at_8_g_ua = self.choice(RATES, code, "rate")
        return at_8_g_ua if self.field(CTRL5, 1, 0) == 2 else usual_ua

    def sensing_now(self) -> Sensing | None:
        code = self.field(CTRL5, 7, 4)
        if not code:
            return None
        bits = 16 if self._is_high_performance() else 12
        return Sensing(
            rate_hz=self.choice(RATES, code, "rate")[0],
            bits=bits,
            g_per_count=(4 << self.field(CTRL5, 1, 0)) / 2**bits,
        )

    def fifo_mode(self) -> int:
        return self.field(FIFO_CTRL, 2, 0) if self.field(CTRL4, 3) else 0

    def capacity(self) -> int:
        return 128 if self.is_fifo_on() else 1

    def interrupt_level(self) -> int | None:
        is_routed = self.field(CTRL2, 5) and self.is_fifo_on()
        return (self.field(FIFO_WTM, 6, 0) or None) if is_routed else None

    def exchange(self, sent: bytes, n_received: int, motion: Motion) -> bytes:
        if not self._is_in_deep_power_down:
            return super().exchange(sent, n_received, motion)
        if self.bus.kind == "i2c" or sent == bytes([IF_WAKE_UP, 1]):
            self._is_in_deep_power_down = False
            self.stay_busy(WAKE_UP_S, "waking from deep power-down")
        if self.bus.kind == "i2c":
            raise NoAnswer
        return bytes(n_received)

    def write(self, address: int, value: int) -> None:
        if address == CTRL1 and value & SW_RESET:
            self._require_power_down("a reset")
            self.reset(50e-6)
            self._next_ctrl5_s = -math.inf
            return
        if address == CTRL3 and (value ^ self.registers[CTRL3]) & 0x04:
            self._require_power_down("a change of HP_EN")
        if address == CTRL5:
            if self.now_s + EPSILON_S < self._next_ctrl5_s:
                raise self.forbidden("takes writes to CTRL5 only a sampling period apart")
            if code := value >> 4 or self.field(CTRL5, 7, 4):
                self._next_ctrl5_s = self.now_s + 1 / self.choice(RATES, code, "rate")[0]
        self.store(address, value)

    def read(self, address: int) -> int:
        if address == FIFO_STATUS2 and self.is_fifo_on():
            return len(self.queue)
        return super().read(address)

    def read_samples(self, address: int, n_bytes: int, motion: Motion) -> bytes | None:
        if address != FIFO_DATA_OUT_TAG or not self.is_fifo_on():
            return None
        self.choice({1: None}, self.field(FIFO_WTM, 7), "XL_ONLY_FIFO")
        counts = self.take(self.frame_count(n_bytes, 7), motion)[:, ACCELEROMETER]
        assert self.sensing is not None
        return with_header(ACCELERATION_TAG, words(counts << 16 - self.sensing.bits), len(counts))

    def _require_power_down(self, what: str) -> None:
        if self.field(CTRL5, 7, 4):
            raise self.forbidden(f"must be in power-down for {what}")

    def _is_high_performance(self) -> bool:
        return bool(self.field(CTRL3, 2)) and self.field(CTRL5, 7, 4) > LAST_ULTRALOW_POWER_CODE
