"""How a model cuts a stream of samples into windows, and steadies its decisions."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field

from nearsense.arrays import Floats, Ints, Mask, latest
from nearsense.data.dataset import Timing, Windowing
from nearsense.data.limits import MAX_WINDOW_SAMPLES
from nearsense.data.windows import dropouts, stretch_starts, window_starts, windows_at
from nearsense.errors import InputError
from nearsense.hardware.sampling import RATE_TOLERANCE, Resampler
from nearsense.hardware.sections import Positive
from nearsense.model.record import Record

MAX_SMOOTHING = 1000


class Framing(Record):
    """The device takes `samples` at `rate_hz` from the start of each window.

    Attributes
    ----------
    window_s, hop_s, recorded_hz
        How recordings are cut, and the rate of those that it was trained on.
    is_filtered : tuple of bool
        For each input, whether its sensor filters before it samples.
    smoothing : int
        How many windows in a row must agree before the decision changes.
    """

    rate_hz: Positive
    samples: Annotated[int, Field(ge=2, le=MAX_WINDOW_SAMPLES)]
    window_s: Positive
    hop_s: Positive
    recorded_hz: Positive
    is_filtered: tuple[bool, ...]
    smoothing: Annotated[int, Field(ge=1, le=MAX_SMOOTHING)] = 1

    @classmethod
    def as_recorded(cls, windowing: Windowing, inputs: int, smoothing: int) -> Self:
        return cls(
            rate_hz=windowing.rate_hz,
            samples=windowing.samples,
            window_s=windowing.window_s,
            hop_s=windowing.hop_s,
            recorded_hz=windowing.rate_hz,
            is_filtered=(False,) * inputs,
            smoothing=smoothing,
        )

    @property
    def hop(self) -> int:
        """New samples for each decision."""
        return min(max(round(self.hop_s * self.rate_hz), 1), self.samples)

    @property
    def sleep_s(self) -> float:
        """How long no samples are needed after each decision."""
        spare_s = self.hop_s - self.samples / self.rate_hz
        return spare_s if spare_s * self.rate_hz >= 1 else 0.0

    @property
    def period_s(self) -> float:
        return self.hop / self.rate_hz + self.sleep_s

    def windowing(self, inputs: tuple[str, ...], rate_hz: float | None) -> Windowing:
        """How to cut a recording of the inputs at this rate, by default that of training."""
        rate_hz = rate_hz or self.recorded_hz
        if rate_hz * (1 + RATE_TOLERANCE) < self.rate_hz:
            raise InputError(
                f"A recording at {rate_hz:g} Hz is too slow for a point that samples at "
                f"{self.rate_hz:g} Hz. Check `rate_hz`, or choose another point."
            )
        units = (None,) * len(inputs)
        return Windowing(
            rate_hz=rate_hz, window_s=self.window_s, hop_s=self.hop_s, channels=inputs, units=units
        )

    def resampler(self, windowing: Windowing, channels: Ints) -> Resampler:
        return Resampler(
            windowing=windowing,
            channels=channels,
            is_filtered=np.array(self.is_filtered),
            rate_hz=self.rate_hz,
            samples=self.samples,
        )


def cut_recording(X: Floats, timing: Timing | None, windowing: Windowing) -> tuple[Floats, Mask]:
    """The windows of unlabelled samples, and which of them start a recording."""
    ticks = np.arange(len(X)) if timing is None else timing.ticks
    order = np.argsort(ticks, kind="stable")
    is_first = stretch_starts(ticks[order]) | dropouts(X)[order]
    if not len(starts := window_starts(is_first, windowing)):
        raise InputError(
            f"The recording never lasts a window: {windowing.samples} rows without a gap, at "
            f"{windowing.rate_hz:g} Hz. Give a longer one."
        )
    return windows_at("The recording", X, order, starts, windowing.samples), is_first[starts]


def smoothed(labels: Ints, is_first: Mask, needed: int) -> Ints:
    """Hold each decision until `needed` windows in a row agree on another."""
    runs = np.arange(len(labels)) + 1 - latest(is_first | (labels != np.roll(labels, 1)))
    return labels[latest(is_first | (runs >= needed))]
