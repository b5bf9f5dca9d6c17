"""From time stamps to gaps and sampling periods, whatever their jitter, rounding and bursts."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from nearsense.arrays import Floats, Ints, Mask, latest

# One lost sample is not a gap, but two are.
GAP_STEPS = 2.5
# A late stamp is no gap if the stamps have caught up within this many samples.
CATCH_UP_SAMPLES = 32
# Runs of samples are bursts from a buffer if they are very short, or fast and steady.
MAX_SHORT_BURST_SAMPLES = 16
MAX_BURST_SAMPLES = 300
MAX_BURST_STEP_S = 0.0025
MAX_UNSTEADY_PERIOD_S = 1.1
MAX_BURST_DEVIATION = 0.25
MIN_BURSTS = 3
MAX_REPEATED_SHARE = 0.05
# The rate counts as changing if the mean steps of slow and fast blocks differ by this factor.
MAX_UNEVENNESS = 1.4
MIN_BLOCK_SAMPLES = 48
BURSTS_PER_BLOCK = 20
MAX_COUNTED_STEPS = 3
# After a pause this long, the rate may be another.
PAUSE_STEPS = 20
# Streams share a rate within this, and within more if their stamps jitter or samples are lost.
SAME_RATE_TOLERANCE = 0.01
MAX_JITTER_TOLERANCE = 0.1
MIN_STEPS_FOR_OWN_RATE = 10
ERROR_DEVIATIONS = 4
MIN_ROUNDING = 2e-4
AUDIO_RATES_HZ = (11_025.0, 22_050.0)


@dataclass(frozen=True, kw_only=True, eq=False)
class Stamps:
    """What the stamps of rows in time order show. Times are in the stamps' own unit.

    Attributes
    ----------
    is_joined : ndarray of shape (rows - 1,)
        Whether the next row follows on.
    times : ndarray of shape (rows,)
        The stamps, with those of bursts spread out.
    periods, errors : ndarray
        Each distinct sampling period with its relative error, the commonest first.
    period_index : ndarray of shape (rows,)
    """

    is_joined: Mask
    times: Floats
    periods: Floats
    errors: Floats
    period_index: Ints
    is_uneven: bool


def rounded_rate(rate_hz: float, relative_error: float = 0.0) -> float:
    """Return the roundest rate that the measurement allows."""
    candidates = [*AUDIO_RATES_HZ, *(float(f"{rate_hz:.{digits}g}") for digits in range(2, 7))]
    tolerance = max(relative_error, MIN_ROUNDING)
    return next(rate for rate in candidates if abs(rate / rate_hz - 1) <= tolerance)


def measure_stamps(times: Floats, stream: Ints, unit_s: float | None) -> Stamps:
    """Measure streams that are numbered from 0 and laid end to end. Some step must be forward."""
    stamps = _measure(_Steps(times, stream), unit_s)
    if not stamps.is_uneven:
        return stamps
    steps = np.diff(times)
    is_cut = (np.diff(stream) != 0) | (np.abs(steps) > PAUSE_STEPS * np.median(steps[steps > 0]))
    in_pieces = _measure(_Steps(times, np.append(0, np.cumsum(is_cut))), unit_s)
    return stamps if in_pieces.is_uneven else in_pieces


class _Steps:
    """The steps between stamps, with sums and medians over each stream."""

    def __init__(self, times: Floats, stream: Ints) -> None:
        self.times = times
        self.stream = stream
        self.sizes = np.diff(times)
        self.owner = stream[1:]
        self.is_within = np.diff(stream) == 0
        self.n_streams = int(stream[-1]) + 1

    def counts(self, is_counted: Mask) -> Ints:
        return np.bincount(self.owner[is_counted], minlength=self.n_streams)

    def sums(self, values: Floats, is_counted: Mask) -> Floats:
        return np.bincount(self.owner[is_counted], values[is_counted], self.n_streams)

    def medians(self, is_counted: Mask) -> Floats:
        steps = pl.DataFrame({"stream": self.owner[is_counted], "size": self.sizes[is_counted]})
        found = steps.set_sorted("stream").group_by("stream").median()
        medians = np.full(self.n_streams, np.nan)
        medians[found["stream"].to_numpy()] = found["size"].to_numpy()
        return medians


@np.errstate(divide="ignore", invalid="ignore")  # a stream of one row has no steps
def _measure(steps: _Steps, unit_s: float | None) -> Stamps:
    stamp_periods, is_burst = _stamp_periods(steps, unit_s)
    stamp_period = stamp_periods[steps.owner]
    # A missing time gives a NaN step, which is no gap.
    is_late = steps.is_within & (steps.sizes > GAP_STEPS * stamp_period)
    is_joined = steps.is_within & ~is_late & ~(steps.sizes < -stamp_period)
    if is_late.any():
        is_counted = is_joined & ~np.isnan(steps.sizes)
        mean_steps = steps.sums(steps.sizes, is_counted) / steps.counts(is_counted)
        is_joined[_caught_up(steps, np.flatnonzero(is_late), mean_steps, stamp_periods)] = True
    n_repeats = steps.counts(is_joined & (steps.sizes == 0))
    is_shared = is_burst | (n_repeats > MAX_REPEATED_SHARE * steps.counts(is_joined))

    # Where samples share a stamp, only the first with each tells the time.
    is_first = np.append(True, ~is_joined)
    is_new_stamp = steps.sizes > np.where(is_burst, stamp_periods / 2, 0)[steps.owner]
    is_anchor = np.where(is_first, ~is_shared[steps.stream], np.append(False, is_new_stamp))
    spans = _Spans(steps, np.flatnonzero(is_anchor & ~np.isnan(steps.times)), is_first)
    periods, errors, index_of_stream = spans.distinct_periods(float(np.nanmedian(stamp_periods)))
    period_index = index_of_stream[steps.stream]
    times = steps.times
    if is_shared.any():
        first = latest(is_first)
        counted = times[first] + (np.arange(len(times)) - first) * periods[period_index]
        times = np.where(is_shared[steps.stream], counted, times)
    return Stamps(
        is_joined=is_joined,
        times=times,
        periods=periods,
        errors=errors,
        period_index=period_index,
        is_uneven=_is_uneven(steps, stamp_periods, periods[index_of_stream]),
    )


def _stamp_periods(steps: _Steps, unit_s: float | None) -> tuple[Floats, Mask]:
    """Return each stream's usual step or, if it comes in bursts, the time between those."""
    is_forward = steps.is_within & (steps.sizes > 0)
    short = steps.medians(is_forward)
    is_long = is_forward & (steps.sizes > GAP_STEPS * short[steps.owner])
    long = steps.medians(is_long)
    n_long = steps.counts(is_long)
    long_total = steps.sums(steps.sizes, is_long)
    samples_per_run = steps.counts(steps.is_within) / n_long
    is_burst = samples_per_run <= MAX_SHORT_BURST_SAMPLES
    if unit_s:
        deviation = steps.sums(np.abs(steps.sizes - long[steps.owner]), is_long) / long_total
        is_steady = (deviation < MAX_BURST_DEVIATION) | (long * unit_s < MAX_UNSTEADY_PERIOD_S)
        is_fast = short * unit_s < MAX_BURST_STEP_S
        is_burst |= is_fast & is_steady & (samples_per_run <= MAX_BURST_SAMPLES)
    is_burst &= n_long >= MIN_BURSTS
    is_burst &= long_total > steps.sums(steps.sizes, is_forward & ~is_long)
    return np.where(is_burst, long, short), is_burst


def _caught_up(steps: _Steps, late: Ints, mean_steps: Floats, stamp_periods: Floats) -> Ints:
    """Return those of the `late` steps that quick ones make up for, so that nothing was lost."""
    stream = steps.owner[late]
    is_caught_up = np.zeros(len(late), bool)
    for n_samples in range(2, CATCH_UP_SAMPLES):
        later = np.minimum(late + n_samples, len(steps.times) - 1)
        elapsed = steps.times[later] - steps.times[late]
        lag = elapsed - (later - late) * mean_steps[stream]
        is_in_turn = (steps.stream[later] == stream) & (elapsed >= steps.sizes[late])
        is_caught_up |= is_in_turn & (lag < stamp_periods[stream])
    return late[is_caught_up]


class _Spans:
    """Sums, for each stream, over the spans between rows whose stamps tell the time."""

    def __init__(self, steps: _Steps, anchors: Ints, is_first: Mask) -> None:
        is_unbroken = np.diff(np.cumsum(is_first)[anchors]) == 0
        stream = steps.stream[anchors[1:]][is_unbroken]
        durations = np.diff(steps.times[anchors])[is_unbroken]
        n_samples = np.diff(anchors)[is_unbroken]
        self.count = np.bincount(stream, minlength=steps.n_streams)
        self.duration = np.bincount(stream, durations, steps.n_streams)
        self.n_samples = np.bincount(stream, n_samples, steps.n_streams)
        self.period = self.duration / self.n_samples
        residuals = durations - n_samples * self.period[stream]
        self.jitter = np.sqrt(np.bincount(stream, residuals**2, steps.n_streams) / self.count)
        self.n_stretches = np.bincount(steps.stream[is_first], minlength=steps.n_streams)

    def distinct_periods(self, default: float) -> tuple[Floats, Floats, Ints]:
        """Return the periods that differ, their relative errors, and each stream's among them."""
        variation = self.jitter * self.count / self.duration
        tolerance = SAME_RATE_TOLERANCE + 2 * variation / np.sqrt(self.count)
        tolerance += np.minimum(variation / 3, MAX_JITTER_TOLERANCE)
        is_measured = self.period > 0
        is_left = is_measured & (self.count >= MIN_STEPS_FOR_OWN_RATE)
        if not is_left.any():
            is_left = is_measured
            tolerance[:] = np.inf
        periods = []
        errors = []
        while is_left.any():
            centre = np.quantile(
                self.period[is_left], 0.5, weights=self.n_samples[is_left], method="inverted_cdf"
            )
            is_near = is_left & (np.abs(self.period / centre - 1) <= tolerance)
            duration = self.duration[is_near].sum()
            periods.append(duration / self.n_samples[is_near].sum())
            end_variance = np.sum((self.n_stretches * self.jitter**2)[is_near])
            errors.append(ERROR_DEVIATIONS * np.sqrt(end_variance) / duration)
            is_left = is_left & ~is_near
        if not periods:
            return np.array([default]), np.zeros(1), np.zeros(len(self.period), np.int64)
        distances = np.abs(np.log(self.period[:, None] / periods))
        return np.array(periods), np.array(errors), np.nan_to_num(distances).argmin(axis=1)


def _is_uneven(steps: _Steps, stamp_periods: Floats, periods: Floats) -> bool:
    """Whether the mean step differs much between blocks of samples."""
    samples_per_stamp = np.fmax(stamp_periods / periods, 1)
    owner = steps.owner[steps.is_within]
    relative = np.nan_to_num(steps.sizes[steps.is_within] / periods[owner], nan=1)
    relative = np.clip(relative, 0, MAX_COUNTED_STEPS * samples_per_stamp[owner])
    block_size = max(MIN_BLOCK_SAMPLES, int(BURSTS_PER_BLOCK * samples_per_stamp.max()))
    n_blocks = len(relative) // block_size
    if not n_blocks:
        return False
    means = relative[: n_blocks * block_size].reshape(n_blocks, block_size).mean(axis=1)
    slow, fast = np.quantile(means, (0.95, 0.05))
    return bool(slow > MAX_UNEVENNESS * fast)
