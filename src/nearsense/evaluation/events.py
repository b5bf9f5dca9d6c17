"""How a stream of decisions does as a detector: events missed, delay and false alarms."""

import math
from dataclasses import astuple, dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel, NonNegativeFloat

from nearsense.arrays import Floats, Ints, Mask
from nearsense.data.framing import Windowing
from nearsense.data.recordings import Recordings
from nearsense.model.device import Decisions

CONFIDENCE = 0.95
SECONDS_PER_HOUR = 3600


class Events(BaseModel, frozen=True):
    """A figure is None where there was nothing to measure it on.

    Attributes
    ----------
    false_alarms_per_hour : float
        How often, in `background_s` of background time, the decision turns to another class or
        is still on one from before.
    false_alarm_share : float
        The share of that time in which it names another class.
    false_alarms_interval : tuple of float
        Its 95 % Poisson interval.
    delay_s : float
        The mean time from the start of an event to its first right decision.
    missed_share : float
        The events, of `count`, that got none by one window after their end.
    """

    false_alarms_per_hour: NonNegativeFloat | None = None
    false_alarms_interval: tuple[NonNegativeFloat, NonNegativeFloat] | None = None
    false_alarm_share: NonNegativeFloat | None = None
    background_s: NonNegativeFloat | None = None
    delay_s: NonNegativeFloat | None = None
    missed_share: NonNegativeFloat | None = None
    count: int | None = None

    def worse_of(self, other: Self) -> Self:
        """Return the higher of each figure."""
        pairs = {key: (value, getattr(other, key)) for key, value in self}
        higher = {key: max(pair) for key, pair in pairs.items() if None not in pair}
        return self.model_copy(update=higher)


@dataclass(frozen=True)
class EventCounts:
    """Sums over recordings, as a mean over draws."""

    false_alarms: float = 0.0
    false_alarm_s: float = 0.0
    background_s: float = 0.0
    events: float = 0.0
    missed: float = 0.0
    total_delay_s: float = 0.0

    def __add__(self, other: Self) -> Self:
        return type(self)(*np.add(astuple(self), astuple(other)).tolist())

    def figures(self) -> Events:
        figures: dict[str, object] = {"count": round(self.events)}
        if self.background_s:
            hours = self.background_s / SECONDS_PER_HOUR
            low, high = poisson_interval(self.false_alarms)
            figures["false_alarms_per_hour"] = self.false_alarms / hours
            figures["false_alarms_interval"] = (low / hours, high / hours)
            figures["false_alarm_share"] = self.false_alarm_s / self.background_s
            figures["background_s"] = self.background_s
        if self.events:
            figures["missed_share"] = self.missed / self.events
        if self.events > self.missed:
            figures["delay_s"] = self.total_delay_s / (self.events - self.missed)
        return Events.model_validate(figures)


def poisson_interval(count: float) -> tuple[float, float]:
    """Return the exact interval of a Poisson mean. With a count of 0 it is one-sided."""
    if not count:
        return 0.0, -math.log(1 - CONFIDENCE)
    from scipy.special import gammaincinv

    tail = (1 - CONFIDENCE) / 2
    return float(gammaincinv(count, tail)), float(gammaincinv(count + 1, 1 - tail))


def count_events(decisions: Decisions, recordings: Recordings, windowing: Windowing) -> EventCounts:
    """Score decisions against the recordings' intervals, of which all but background are events."""
    windows = decisions.windows
    assert windows is not None
    background = windowing.background
    intervals = recordings.intervals
    is_event = intervals.class_index != background
    # Passes over the recordings follow each other on one axis of time.
    length = recordings.signals.shape[1]
    offsets = length * np.arange(decisions.n_passes)[:, None]
    ends = recordings.stops[intervals.recording]
    deadlines = np.minimum(intervals.stops + windows.window_s * recordings.rate_hz, ends)
    starts = (intervals.starts[is_event] + offsets).ravel()
    stops = (intervals.stops[is_event] + offsets).ravel()
    deadlines = (deadlines[is_event] + offsets).ravel()
    classes = np.tile(intervals.class_index[is_event], decisions.n_passes)
    window_offsets = length * (windows.stream // len(recordings))
    times = windows.stop + window_offsets
    events_begun = np.searchsorted(starts, times, side="left")
    # Smoothing holds a decision until enough later windows agree.
    held = (windowing.smoothing - 1) * windows.period_s * recordings.rate_hz
    earliest = np.maximum(windows.start - held, recordings.starts[windows.recording])
    events_over = np.searchsorted(stops, earliest + window_offsets, side="right")
    is_quiet = (events_begun == events_over) & (background is not None)
    is_first_quiet = windows.is_first | ~np.roll(is_quiet, 1)

    n_draws = decisions.n_passes * len(decisions.labels)
    false_alarms = 0
    false_decisions = 0
    missed = 0
    total_delay = 0.0
    for labels in decisions.labels:
        is_false = is_quiet & (labels != background)
        is_new = is_first_quiet | (labels != np.roll(labels, 1))
        false_alarms += int(np.count_nonzero(is_false & is_new))
        false_decisions += int(np.count_nonzero(is_false))
        first_times, is_caught = _first_right(labels, times, classes, starts, deadlines)
        missed += int(np.count_nonzero(~is_caught))
        total_delay += float(np.sum((first_times - starts)[is_caught]))
    return EventCounts(
        false_alarms=false_alarms / n_draws,
        false_alarm_s=windows.period_s * false_decisions / n_draws,
        background_s=windows.period_s * int(np.count_nonzero(is_quiet)) / decisions.n_passes,
        events=int(np.count_nonzero(is_event)),
        missed=missed / n_draws,
        total_delay_s=total_delay / recordings.rate_hz / n_draws,
    )


def _first_right(
    labels: Ints, times: Floats, classes: Ints, starts: Ints, deadlines: Floats
) -> tuple[Floats, Mask]:
    """Return when each event's class is first decided after its start, and if that is in time."""
    first_times = np.full(len(starts), np.inf)
    for label in np.unique(classes):
        is_of_class = classes == label
        right_times = np.append(times[labels == label], np.inf)
        after_start = np.searchsorted(right_times, starts[is_of_class], side="right")
        first_times[is_of_class] = right_times[after_start]
    return first_times, first_times <= deadlines
