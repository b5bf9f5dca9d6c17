"""The ADXL362, from its data sheet, Rev. F."""

import math
from typing import ClassVar

import numpy as np

from nearsense.verification.chips.chip import ACCELEROMETER, Chip, Motion, Sensing, words

WRITE = 0x0A
READ = 0x0B
READ_FIFO = 0x0D
FIFO_ENTRIES_L = 0x0C
FIFO_ENTRIES_H = 0x0D
SOFT_RESET = 0x1F
FIFO_CONTROL = 0x28
FIFO_SAMPLES = 0x29
INTMAP1 = 0x2A
FILTER_CTL = 0x2C
POWER_CTL = 0x2D
RESET_KEY = 0x52
MIN_FIFO_CLOCK_MHZ = 1
RATES_HZ = dict(enumerate((12.5, 25, 50, 100, 200, 400)))
COUNTS_PER_G = {0: 1000, 1: 500, 2: 235}
# By LOW_NOISE, at 100 Hz. Slower rates have no figure of their own.
MEASURING_UA = {0: 1.8, 1: 3.3, 2: 13}
ABOVE_100_HZ_UA = 3.0
WAKE_UP_UA = 0.27
WAKE_UP_HZ = 6
STANDBY_UA = 0.01


class Adxl362(Chip):
    NAME = "ADXL362"
    MAX_CLOCK_MHZ: ClassVar = {"spi": 8}
    POWER_UP_S = 0.005
    RESET_VALUES: ClassVar = {
        0x00: 0xAD,
        0x01: 0x1D,
        0x02: 0xF2,
        FIFO_SAMPLES: 0x80,
        FILTER_CTL: 0x13,
    }
    FOLLOWED_BITS: ClassVar = {
        FIFO_CONTROL: 0x0B,
        FIFO_SAMPLES: 0xFF,
        INTMAP1: 0x84,
        FILTER_CTL: 0xD7,
        POWER_CTL: 0x3B,
    }

    def current_ua(self) -> float:
        sensing = self.sensing_now()
        if sensing is None:
            return STANDBY_UA
        if self.field(POWER_CTL, 3):
            return WAKE_UP_UA
        current_ua = self.choice(MEASURING_UA, self.field(POWER_CTL, 5, 4), "LOW_NOISE")
        return max(current_ua, ABOVE_100_HZ_UA) if sensing.rate_hz > 100 else current_ua

    def sensing_now(self) -> Sensing | None:
        if not self.choice({0: False, 2: True}, self.field(POWER_CTL, 1, 0), "MEASURE"):
            return None
        g_per_count = 1 / self.choice(COUNTS_PER_G, self.field(FILTER_CTL, 7, 6), "range")
        if self.field(POWER_CTL, 3):
            return Sensing(rate_hz=WAKE_UP_HZ, bits=12, g_per_count=g_per_count)
        rate_hz = self.choice(RATES_HZ, self.field(FILTER_CTL, 2, 0), "rate")
        return Sensing(rate_hz=rate_hz, bits=12, g_per_count=g_per_count, unsettled_samples=4)

    def capacity(self) -> int:
        return 512 // 3 if self._is_fifo_on() else 1

    def interrupt_level(self) -> int | None:
        if not (self.field(INTMAP1, 2) and self._is_fifo_on()) or self.field(INTMAP1, 7):
            return None
        return math.ceil((self.field(FIFO_CONTROL, 3) << 8 | self.registers[FIFO_SAMPLES]) / 3)

    def exchange(self, sent: bytes, n_received: int, motion: Motion) -> bytes:
        match list(sent), n_received:
            case [command], _ if command == READ_FIFO:
                return self._read_fifo(n_received, motion)
            case [command, address], _ if command == READ:
                return bytes(self._read(min(address + each, 0x3F)) for each in range(n_received))
            case [command, address, *values], 0 if command == WRITE:
                for place, value in enumerate(values):
                    self._write(address + place, value)
                return b""
        raise self.forbidden(f"has no command {sent[:3].hex(' ')}")

    def _read(self, address: int) -> int:
        n_words = 3 * len(self.queue) if self._is_fifo_on() else 0
        entries = {FIFO_ENTRIES_L: n_words & 0xFF, FIFO_ENTRIES_H: n_words >> 8}
        return entries.get(address, self.registers[address])

    def _write(self, address: int, value: int) -> None:
        if (address, value) == (SOFT_RESET, RESET_KEY):
            self.reset(0.5e-3)
            return
        if address != POWER_CTL and self.field(POWER_CTL, 1, 0):
            raise self.forbidden(f"takes a write to 0x{address:02X} only in standby")
        was_on = self._is_fifo_on()
        self.store(address, value)
        if self._is_fifo_on() != was_on:
            self.flush()

    def _read_fifo(self, n_bytes: int, motion: Motion) -> bytes:
        if self.bus.clock_mhz < MIN_FIFO_CLOCK_MHZ or not self._is_fifo_on():
            raise self.forbidden("needs its FIFO on, and a clock of 1 MHz or more to read it")
        counts = self.take(self.frame_count(n_bytes, 6), motion)[:, ACCELEROMETER]
        return words(np.arange(3) << 14 | counts & 0x3FFF)

    def _is_fifo_on(self) -> bool:
        return self.choice({0: False, 2: True}, self.field(FIFO_CONTROL, 1, 0), "FIFO mode")
