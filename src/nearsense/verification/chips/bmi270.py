"""The BMI270, from its data sheet, revision 1.5."""

import math
from dataclasses import replace
from typing import ClassVar

import numpy as np

from nearsense.arrays import Ints
from nearsense.verification.chips.bosch import BoschChip
from nearsense.verification.chips.chip import EPSILON_S, Motion, Sensing, words

CHIP_ID = 0x00
INTERNAL_STATUS = 0x21
FIFO_LENGTH_0 = 0x24
FIFO_LENGTH_1 = 0x25
FIFO_DATA = 0x26
FEAT_PAGE = 0x2F
GYR_CAS = 0x3C
ACC_CONF = 0x40
ACC_RANGE = 0x41
GYR_CONF = 0x42
GYR_RANGE = 0x43
FIFO_WTM_0 = 0x46
FIFO_WTM_1 = 0x47
FIFO_CONFIG_0 = 0x48
FIFO_CONFIG_1 = 0x49
INT1_IO_CTRL = 0x53
INT_MAP_DATA = 0x58
INIT_CTRL = 0x59
INIT_ADDR_0 = 0x5B
INIT_ADDR_1 = 0x5C
INIT_DATA = 0x5E
PWR_CONF = 0x7C
PWR_CTRL = 0x7D
FIFO_BYTES = 2048
# Bosch's data are not ours to ship, so the model expects these in their place.
STAND_IN_INIT_DATA = np.random.default_rng(0).bytes(8192)
INITIALISATION_S = 0.02
POWER_SAVE_WRITE_S = 450e-6
WRITE_S = 2e-6
ACCELEROMETER_START_S = 0.002
GYROSCOPE_START_S = 0.045
# Each chip has its own. This one is large and negative, so that a wrong sign shows.
CROSS_AXIS_FACTOR = -37
RATES_HZ = {code: 100 * 2.0 ** (code - 8) for code in range(1, 13)}
SUSPEND_UA = 3.5
CONFIGURATION_UA = 120
# In low-power, normal and performance mode.
ACCELEROMETER_UA = (10, 210, 210)
GYROSCOPE_UA = (400, 600, 900)
BOTH_UA = (420, 685, 970)


class Bmi270(BoschChip):
    NAME = "BMI270"
    MAX_CLOCK_MHZ: ClassVar = {"spi": 10, "i2c": 1}
    POWER_UP_S = 0.002
    RESET_S = 0.002
    SPI_SELECTION_S = 200e-6
    RESET_VALUES: ClassVar = {
        CHIP_ID: 0x24,
        ACC_CONF: 0xA8,
        ACC_RANGE: 0x02,
        GYR_CONF: 0xA9,
        FIFO_WTM_1: 0x02,
        FIFO_CONFIG_0: 0x02,
        FIFO_CONFIG_1: 0x10,
        PWR_CONF: 0x03,
    }
    FOLLOWED_BITS: ClassVar = {
        FEAT_PAGE: 0x07,
        ACC_CONF: 0x8F,
        ACC_RANGE: 0x03,
        GYR_CONF: 0xCF,
        GYR_RANGE: 0x07,
        FIFO_WTM_0: 0xFF,
        FIFO_WTM_1: 0x1F,
        FIFO_CONFIG_0: 0x02,
        FIFO_CONFIG_1: 0xD0,
        INT1_IO_CTRL: 0x0E,
        INT_MAP_DATA: 0x02,
        INIT_CTRL: 0x01,
        INIT_ADDR_0: 0x0F,
        INIT_ADDR_1: 0xFF,
        PWR_CONF: 0x03,
        PWR_CTRL: 0x06,
    }

    def reset(self, duration_s: float, cause: str = "a reset") -> None:
        super().reset(duration_s, cause)
        self._uploaded = bytearray(len(STAND_IN_INIT_DATA))
        self._initialised_s = math.inf

    def current_ua(self) -> float:
        has_accelerometer = self.field(PWR_CTRL, 2)
        if self.field(PWR_CTRL, 1):
            mode = self.field(GYR_CONF, 7) and 1 + self.field(GYR_CONF, 6)
            return (BOTH_UA if has_accelerometer else GYROSCOPE_UA)[mode]
        idle_ua = SUSPEND_UA if self._is_saving_power() else CONFIGURATION_UA
        return max(idle_ua, has_accelerometer * ACCELEROMETER_UA[self.field(ACC_CONF, 7)])

    def sensing_now(self) -> Sensing | None:
        if not self.field(PWR_CTRL, 2, 1):
            return None
        if not self._is_initialised():
            raise self.forbidden("was started without its initialisation data")
        rate_hz = self.choice(RATES_HZ, self.field(ACC_CONF, 3, 0), "rate")
        sensing = Sensing(
            rate_hz=rate_hz,
            bits=16,
            g_per_count=2 ** self.field(ACC_RANGE, 1, 0) / 16_384,
            delay_s=ACCELEROMETER_START_S,
        )
        if not self.field(PWR_CTRL, 1):
            return sensing
        if self.field(GYR_CONF, 3, 0) != self.field(ACC_CONF, 3, 0):
            raise self.forbidden("needs equal rates for frames without headers")
        return replace(
            sensing,
            dps_per_count=2000 / 2 ** self.field(GYR_RANGE, 2, 0) / 2**15,
            unsettled_samples=math.floor((GYROSCOPE_START_S - ACCELEROMETER_START_S) * rate_hz),
        )

    def capacity(self) -> int:
        return FIFO_BYTES // self._frame_bytes() if self._columns() else 1

    def interrupt_level(self) -> int | None:
        is_driven = self.field(INT1_IO_CTRL, 3, 1) == 0b101  # on, push-pull and active high
        if not (is_driven and self.field(INT_MAP_DATA, 1) and self._columns()):
            return None
        return self._watermark_frames()

    def write(self, address: int, values: bytes) -> None:
        was_saving_power = self._is_saving_power()
        sensors_on = self.field(PWR_CTRL, 2, 1)
        if address == INIT_DATA:
            self._upload(values)
        else:
            for place, value in enumerate(values):
                self.store(address + place, value)
        if address == INIT_CTRL and values[0] and self._uploaded == STAND_IN_INIT_DATA:
            self._initialised_s = self.now_s + INITIALISATION_S
        if self.field(PWR_CTRL, 2, 1) != sensors_on:
            self.flush()
        is_slow = was_saving_power or self._is_saving_power()
        self.stay_busy(POWER_SAVE_WRITE_S if is_slow else WRITE_S, "a write")

    def read(self, address: int, n_bytes: int, motion: Motion) -> bytes:
        if address == FIFO_DATA:
            return self._read_fifo(n_bytes, motion)
        level = len(self.queue) * self._frame_bytes()
        is_on_first_page = self._is_initialised() and not self.registers[FEAT_PAGE]
        status = {
            INTERNAL_STATUS: int(self._is_initialised()),
            FIFO_LENGTH_0: level & 0xFF,
            FIFO_LENGTH_1: level >> 8,
            GYR_CAS: CROSS_AXIS_FACTOR & 0x7F if is_on_first_page else 0,
        }
        addresses = [min(each, 0xFF) for each in range(address, address + n_bytes)]
        return bytes(status.get(each, self.registers[each]) for each in addresses)

    def _upload(self, values: bytes) -> None:
        start = 2 * (self.registers[INIT_ADDR_1] << 4 | self.field(INIT_ADDR_0, 3, 0))
        if self._is_saving_power() or self.registers[INIT_CTRL]:
            raise self.forbidden("takes its data only out of power save, with INIT_CTRL at 0")
        if len(values) % 2 or start + len(values) > len(self._uploaded):
            raise self.forbidden("takes its data in whole words, and 8,192 bytes of them")
        self._uploaded[start : start + len(values)] = values

    def _read_fifo(self, n_bytes: int, motion: Motion) -> bytes:
        if not self._columns():
            raise self.forbidden("has no sensor that fills its FIFO")
        is_woken = self.field(PWR_CONF, 1) and len(self.queue) >= self._watermark_frames()
        if self._is_saving_power() and not is_woken:
            raise self.forbidden("gives its FIFO in power save only after a watermark")
        counts = self.take(self.frame_count(n_bytes, self._frame_bytes()), motion)
        return words(self._with_cross_axis_error(counts)[:, self._columns()])

    def _with_cross_axis_error(self, counts: Ints) -> Ints:
        """The gyroscope's X picks up some of its Z. What saturates then cannot be undone."""
        assert self.sensing is not None
        error = np.trunc(CROSS_AXIS_FACTOR * counts[:, 5] / 512).astype(np.int64)
        counts[:, 3] = (counts[:, 3] + error).clip(-(2**15), 2**15 - 1)
        corrected = (counts[:, 3] - error).clip(-(2**15), 2**15 - 1)
        self.samples_read[-1].values[:, 3] = corrected * self.sensing.dps_per_count
        return counts

    def _columns(self) -> list[int]:
        """Return the axes of a frame, where the gyroscope comes first."""
        has_gyroscope = self.field(FIFO_CONFIG_1, 7) and self.field(PWR_CTRL, 1)
        has_accelerometer = self.field(FIFO_CONFIG_1, 6) and self.field(PWR_CTRL, 2)
        columns = [3, 4, 5] * has_gyroscope + [0, 1, 2] * has_accelerometer
        if columns and self.field(FIFO_CONFIG_1, 4):
            raise self.forbidden("must give frames without headers for its model to follow")
        return columns

    def _frame_bytes(self) -> int:
        return 2 * len(self._columns())

    def _watermark_frames(self) -> int:
        watermark_bytes = self.field(FIFO_WTM_1, 4, 0) << 8 | self.registers[FIFO_WTM_0]
        return math.ceil(watermark_bytes / self._frame_bytes())

    def _is_saving_power(self) -> bool:
        return bool(self.field(PWR_CONF, 0))

    def _is_initialised(self) -> bool:
        return self.now_s + EPSILON_S >= self._initialised_s
