"""What all chip models share: registers, a clock, a queue of samples and a count of charge."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from nearsense.arrays import Floats, Ints, Mask
from nearsense.hardware.bus import Bus

ACCELEROMETER = slice(0, 3)
GYROSCOPE = slice(3, 6)
# Keeps a sample that is due at this very moment from being lost to rounding.
EPSILON_S = 1e-9

type Motion = Callable[[Floats], Floats]
"""From times in seconds to (times, 6): X, Y and Z in g, and then in degrees a second."""


class Forbidden(Exception):
    """Firmware did what the datasheet forbids, or what the model cannot follow."""


class NoAnswer(Exception):
    """A chip did not acknowledge its I2C address."""


@dataclass(frozen=True, kw_only=True)
class Sensing:
    """How a chip samples. Sample `k`, from 1, comes `delay_s + k / rate_hz` after the start."""

    rate_hz: float
    bits: int
    g_per_count: float
    dps_per_count: float = 0.0
    delay_s: float = 0.0
    unsettled_samples: int = 0


@dataclass(frozen=True, kw_only=True, eq=False)
class Samples:
    """Those of one read. `values` are what the bytes stand for, laid out as `Motion` is."""

    times_s: Floats
    values: Floats
    is_settled: Mask
    rate_hz: float


class Chip(ABC):
    """A sensor that was powered up at time 0.

    Attributes
    ----------
    samples_read : list of Samples
        Grows with each read, until the caller takes it.
    lost_samples : int
        Those that did not fit, in a stream that was then read on.
    """

    NAME: ClassVar[str]
    MAX_CLOCK_MHZ: ClassVar[Mapping[str, float]]
    POWER_UP_S: ClassVar[float]
    RESET_VALUES: ClassVar[Mapping[int, int]]
    FOLLOWED_BITS: ClassVar[Mapping[int, int]]
    """For each register that can be written, the bits that may differ from their reset value."""

    def __init__(self, bus: Bus) -> None:
        self.bus = bus
        self.now_s = 0.0
        self.charge_uc = 0.0
        self.awake_s = 0.0
        self.lost_samples = 0
        self.samples_read: list[Samples] = []
        self.sensing: Sensing | None = None
        self.queue: deque[float] = deque()
        self.has_overflowed = False
        self._newly_lost = 0
        self._first_period_s = 0.0
        self._settled_s = 0.0
        self._n_taken = 0
        self.reset(self.POWER_UP_S, "power-up")
        self._current_ua = self.current_ua()

    @abstractmethod
    def current_ua(self) -> float:
        """Return what it draws with its registers as they are."""

    @abstractmethod
    def sensing_now(self) -> Sensing | None:
        """Return how its registers tell it to sample, or None if it sleeps."""

    @abstractmethod
    def capacity(self) -> int:
        """Return how many samples it can keep: those of a FIFO that is on, or else one."""

    @abstractmethod
    def interrupt_level(self) -> int | None:
        """Return how many waiting samples make INT1 high, or None if none do."""

    @abstractmethod
    def exchange(self, sent: bytes, n_received: int, motion: Motion) -> bytes:
        """Take the bytes of one transfer, and return those that follow."""

    def transfer(self, sent: bytes, n_received: int, motion: Motion) -> bytes:
        if self.bus.clock_mhz > self.MAX_CLOCK_MHZ.get(self.bus.kind, 0):
            raise self.forbidden(f"cannot take {self.bus}")
        if self.now_s + EPSILON_S < self._ready_s:
            raise self.forbidden(f"was addressed too soon after {self._busy_with}")
        if not sent:
            raise self.forbidden("was sent no address")
        if n_received:
            self.lost_samples += self._newly_lost
            self._newly_lost = 0
        received = self.exchange(sent, n_received, motion)
        if not n_received:
            self._follow_registers()
        return received

    def advance(self, now_s: float) -> None:
        """Let time pass."""
        elapsed_s = now_s - self.now_s
        self.now_s = now_s
        self.charge_uc += self._current_ua * elapsed_s
        if self.sensing is None:
            return
        self.awake_s += elapsed_s
        n_due = math.floor((now_s + EPSILON_S - self._first_period_s) * self.sensing.rate_hz)
        if n_due <= self._n_taken:
            return
        capacity = self.capacity()
        n_lost = max(len(self.queue) + n_due - self._n_taken - capacity, 0)
        numbers = range(self._n_taken + 1, n_due + 1)[-capacity:]
        self.queue.extend(map(self.sample_s, numbers))
        self._n_taken = n_due
        while len(self.queue) > capacity:
            self.queue.popleft()
        self._newly_lost += n_lost
        self.has_overflowed |= n_lost > 0

    def interrupt_s(self) -> float:
        """Return when INT1 is next high, if nothing is read until then."""
        level = self.interrupt_level()
        if level is None or level > self.capacity():
            return math.inf
        if level <= len(self.queue):
            return self.now_s
        return self.sample_s(self._n_taken + level - len(self.queue))

    def sample_s(self, number: int) -> float:
        """Return when it takes a sample, counted from 1 since it was started."""
        return self._first_period_s + number / self.sensing.rate_hz if self.sensing else math.inf

    def reset(self, duration_s: float, cause: str = "a reset") -> None:
        self.registers = bytearray(256)
        for address, value in self.RESET_VALUES.items():
            self.registers[address] = value
        self.flush()
        self.stay_busy(duration_s, cause)

    def stay_busy(self, duration_s: float, cause: str) -> None:
        self._ready_s = self.now_s + duration_s
        self._busy_with = cause

    def flush(self) -> None:
        self.queue.clear()
        self.has_overflowed = False

    def store(self, address: int, value: int) -> None:
        if address not in self.FOLLOWED_BITS:
            raise self.forbidden(f"has no register 0x{address:02X} that its model can write")
        if others := (value ^ self.RESET_VALUES.get(address, 0)) & ~self.FOLLOWED_BITS[address]:
            raise self.forbidden(
                f"had bits 0x{others:02X} of register 0x{address:02X} changed, which its model "
                "does not follow"
            )
        self.registers[address] = value

    def field(self, address: int, high: int, low: int | None = None) -> int:
        """Return the bits from `high` down to `low` of a register, or just bit `high`."""
        low = high if low is None else low
        return self.registers[address] >> low & (1 << high - low + 1) - 1

    def choice[T](self, options: Mapping[int, T], code: int, what: str) -> T:
        if code not in options:
            raise self.forbidden(f"has no {what} {code}, or none that its model follows")
        return options[code]

    def frame_count(self, n_bytes: int, frame_bytes: int) -> int:
        if n_bytes % frame_bytes:
            raise self.forbidden(f"was read {n_bytes} bytes, where a frame has {frame_bytes}")
        if n_bytes // frame_bytes > len(self.queue):
            raise self.forbidden("was read past the last sample that it held")
        return n_bytes // frame_bytes

    def take(self, count: int, motion: Motion, dropped_bits: int = 0) -> Ints:
        """Return the counts of the oldest samples, laid out as `Motion` is, and let them go."""
        sensing = self.sensing
        if sensing is None:
            raise self.forbidden("was read while it slept")
        times_s = np.array([self.queue.popleft() for _ in range(count)])
        self.has_overflowed = False
        is_settled = times_s > self._settled_s
        steps = np.repeat([sensing.g_per_count, sensing.dps_per_count or math.inf], 3)
        limit = 2 ** (sensing.bits - 1)
        counts = np.rint(motion(times_s) / steps).clip(-limit, limit - 1).astype(np.int64)
        counts = counts * is_settled[:, None] >> dropped_bits << dropped_bits
        values = counts * np.repeat([sensing.g_per_count, sensing.dps_per_count], 3)
        self.samples_read.append(
            Samples(times_s=times_s, values=values, is_settled=is_settled, rate_hz=sensing.rate_hz)
        )
        return counts >> dropped_bits

    def forbidden(self, what: str) -> Forbidden:
        return Forbidden(f"The {self.NAME} {what}")

    def _follow_registers(self) -> None:
        sensing = self.sensing_now()
        self._current_ua = self.current_ua()
        if sensing == self.sensing:
            return
        self.sensing = sensing
        self._n_taken = 0
        self._newly_lost = 0
        if sensing:
            self._first_period_s = self.now_s + sensing.delay_s
            unsettled_s = (sensing.unsettled_samples + 0.5) / sensing.rate_hz
            self._settled_s = self._first_period_s + unsettled_s


def words(counts: Ints) -> bytes:
    """Return 16-bit words, low byte first."""
    return counts.astype("<u2").tobytes()


def with_header(header: int, frames: bytes, count: int) -> bytes:
    rows = np.frombuffer(frames, np.uint8).reshape(count, -1)
    return np.insert(rows, 0, header, axis=1).tobytes()
