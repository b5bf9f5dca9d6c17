"""How a stream of samples is cut into windows: as the user asks, and as a device does it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field

from nearsense.data.limits import MAX_WINDOW_SAMPLES
from nearsense.errors import InputError

MAX_SMOOTHING = 1000
# The firmware counts its sleep in 32 bits of milliseconds.
MAX_HOP_S = 7 * 86_400
# Two rates this close count as one.
RATE_TOLERANCE = 0.002
# Clips with no rate still need a time base, if nothing is priced by it.
ASSUMED_RATE_HZ = 100.0
Positive = Annotated[float, Field(gt=0)]


@dataclass(frozen=True, kw_only=True)
class Windowing:
    """The windows that the user asks for, on recordings at `rate_hz`.

    `background` is the index of the class that means "none of these". Where each recording is
    one gesture or word, it `pads_clips` and `crops_clips` to the length of a window.
    """

    rate_hz: float
    window_s: float
    hop_s: float
    smoothing: int = 1
    background: int | None = None
    pads_clips: bool = False
    crops_clips: bool = False

    @property
    def samples(self) -> int:
        """Recorded samples in a window."""
        return max(round(self.window_s * self.rate_hz), 1)

    def for_new_data(self, fastest_hz: float | None) -> Self:
        """Faster recordings are filtered down to this rate. Slower ones stay as they are."""
        return replace(self, rate_hz=min(fastest_hz or math.inf, self.rate_hz))

    def check(self) -> None:
        """Refuse a window, hop or smoothing that no model can have."""
        if self.smoothing not in range(1, MAX_SMOOTHING + 1):
            raise InputError(
                f"Cannot smooth over {self.smoothing} windows. Give 1 to {MAX_SMOOTHING}."
            )
        if self.hop_s > MAX_HOP_S:
            raise InputError(f"A hop of {self.hop_s:g} s is over a week. Give a shorter one.")
        limits = (
            ("window", self.window_s, 2, MAX_WINDOW_SAMPLES),
            ("hop", self.hop_s, 1, math.inf),
        )
        for name, seconds, min_samples, max_samples in limits:
            samples = seconds * self.rate_hz
            if not min_samples - 0.5 <= samples < max_samples + 0.5:
                raise InputError(
                    f"A {name} of {seconds:g} s is {samples:,.0f} samples at {self.rate_hz:g} Hz. "
                    f"Give seconds that make at least {min_samples}, and for a window at most "
                    f"{MAX_WINDOW_SAMPLES:,}."
                )


class Framing(BaseModel):
    """A device takes `samples` at `rate_hz` for each decision.

    Attributes
    ----------
    window_s, hop_s, recorded_hz
        What the user asked for, and the rate of the recordings that it was trained on.
    is_filtered : tuple of bool
        For each input, whether its sensor filters before it samples.
    is_audio : bool or None
        Whether the samples are PCM, behind a filter that removes what their rate cannot hold.
    smoothing : int
        How many windows in a row must agree before the decision changes.
    restart_s : float or None
        For real parts: the shortest time without samples in which they can sleep and start again.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    rate_hz: Positive
    samples: Annotated[int, Field(ge=2, le=MAX_WINDOW_SAMPLES)]
    window_s: Positive
    hop_s: Positive
    recorded_hz: Positive
    is_filtered: tuple[bool, ...]
    is_audio: bool | None = None
    smoothing: Annotated[int, Field(ge=1, le=MAX_SMOOTHING)] = 1
    restart_s: Positive | None = None

    @classmethod
    def as_recorded(cls, windowing: Windowing, n_inputs: int) -> Self:
        """Return the framing of a device that takes every recorded sample."""
        return cls(
            rate_hz=windowing.rate_hz,
            samples=windowing.samples,
            window_s=windowing.window_s,
            hop_s=windowing.hop_s,
            recorded_hz=windowing.rate_hz,
            is_filtered=(False,) * n_inputs,
            smoothing=windowing.smoothing,
        )

    @property
    def hop(self) -> int:
        """New samples for each decision."""
        return min(max(round(self.hop_s * self.rate_hz), 1), self.samples)

    @property
    def sleep_s(self) -> float:
        """How long no samples are needed after each decision."""
        spare_s = self.hop_s - self.samples / self.rate_hz
        is_enough = spare_s * self.rate_hz >= 1 and spare_s >= (self.restart_s or 0)
        return spare_s if is_enough else 0.0

    @property
    def period_s(self) -> float:
        """The time between decisions, which whole samples may keep from being `hop_s`."""
        return self.hop / self.rate_hz + self.sleep_s

    def step(self, recorded_hz: float) -> float:
        """Return the device's sampling period, in samples of a recording at this rate."""
        step = recorded_hz / self.rate_hz
        return 1.0 if abs(step - 1) <= RATE_TOLERANCE else step

    def decimation(self, recorded_hz: float) -> float:
        """Return how many times narrower than such a recording's an anti-alias filter's band is."""
        return max(self.step(recorded_hz), 1.0) if self.is_audio else 1.0

    def cell_names(self, channels: tuple[str, ...]) -> tuple[str, ...]:
        """Return a name for each value of a window: all channels of one sample, then the next."""
        return tuple(f"{name}@{sample}" for sample in range(self.samples) for name in channels)


def timer_period_s(framings: Sequence[Framing]) -> float:
    """Return the period on which these windows can take turns, with a restart for each."""
    return max(
        max(each.period_s, each.hop_s, each.samples / each.rate_hz + (each.restart_s or 0))
        for each in framings
    )
