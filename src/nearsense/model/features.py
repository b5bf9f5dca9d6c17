"""Features of a window of samples, in integers and with no division."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Literal, Self, get_args

import numpy as np
from pydantic import Field, model_validator

from nearsense.arrays import Ints
from nearsense.kernels import across, row_kernel
from nearsense.model.arithmetic import integer_hypot, integer_log, mean_terms
from nearsense.model.convolution import MAX_BYTE, Kernels
from nearsense.model.record import INT16, Bounds, Index, Record, Stage, require

SummaryKind = Literal[
    "mean",
    "min",
    "max",
    "range",
    "spread",
    "crossings",
    "correlation",
    "band0",
    "band1",
    "band2",
    "band3",
]
Kind = Literal[SummaryKind, "segment_mean", "segment_spread", "tone"]
KINDS: tuple[Kind, ...] = get_args(Kind)
SUMMARY_KINDS: tuple[Kind, ...] = get_args(SummaryKind)
MEAN, MIN, MAX, RANGE, SPREAD, CROSSINGS, CORRELATION, BAND = range(8)
SEGMENT_MEAN, SEGMENT_SPREAD, TONE = range(len(SUMMARY_KINDS), len(KINDS))
SEGMENT_KINDS = ("segment_mean", "segment_spread")
# Sums over a window fit 31 bits up to these lengths.
MAX_STORED_SAMPLES = 8192
MAX_TONE_SAMPLES = 256
# A turn and a quarter, so that the cosine is there too. A phase has 16 bits to the turn.
SINE = np.rint(127 * np.sin(2 * np.pi * np.arange(80) / 64)).astype(np.int32)
PHASE_STEPS = 2**16


class Feature(Record):
    """A correlation is of `signal` with `other`.

    A `segment` gives its first sample and its stop. A tone's phase rises by `phase_step` a sample.
    With `n_tones` it is the strongest of so many, each one more cycle a window than the last.
    """

    kind: Kind
    signal: Index
    other: Index | None = None
    segment: tuple[Index, Index] | None = None
    phase_step: Annotated[int, Field(gt=0, le=PHASE_STEPS // 2)] | None = None
    n_tones: Annotated[int, Field(ge=2, le=MAX_TONE_SAMPLES)] | None = None


class Features(Stage):
    """From `samples` × `width` inputs, sample by sample. docs/formats.md defines each kind.

    A signal is one input, or the magnitude of three. With a `dynamic_range`, signals are taken
    relative to the highest value in any of them, and held to at most that far below it. The
    features of the `kernels` follow the others.
    """

    kind: Literal["features"] = "features"
    samples: Annotated[int, Field(ge=2, le=MAX_STORED_SAMPLES)]
    width: Annotated[int, Field(ge=1)]
    signals: Annotated[tuple[tuple[Index, ...], ...], Field(min_length=1)]
    features: tuple[Feature, ...]
    kernels: Kernels | None = None
    dynamic_range: Annotated[int, Field(gt=0, le=INT16.max)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        used = _signals_of(self.features, self.kernels)
        require(used and used[-1] < len(self.signals), "a feature has no signal")
        require(self.dynamic_range or len(used) == len(self.signals), "a signal has no feature")
        require(all(len(each) in (1, 3) for each in self.signals), "a signal needs 1 or 3 inputs")
        require(max(map(max, self.signals)) < self.width, "a signal has no input")
        if self.kernels:
            require(self.kernels.samples_needed <= self.samples <= MAX_BYTE + 1, "bad lags")
        for each in self.features:
            require((each.other is not None) == (each.kind == "correlation"), "bad correlation")
            require(self.samples >= min_samples(each.kind), "the window is too short for a band")
            require((each.segment is not None) == (each.kind in SEGMENT_KINDS), "bad segment")
            require((each.phase_step is not None) == (each.kind == "tone"), "bad tone")
            require(each.phase_step or not each.n_tones, "bad tone")
            start, stop = each.segment or (0, 1)
            require(start < stop <= self.samples, "a segment is outside the window")
            require(not each.phase_step or self.samples <= MAX_TONE_SAMPLES, "a tone overflows")
        return self

    @property
    def n_features(self) -> int:
        return len(self.features) + (self.kernels.n_features if self.kernels else 0)

    @property
    def used_inputs(self) -> list[int]:
        return sorted({index for signal in self.signals for index in signal})

    def take(self, indices: Ints) -> Self:
        """Return a stage with some features, in rising order, and the signals that they need."""
        n_plain = len(self.features)
        kept = [self.features[index] for index in indices[indices < n_plain]]
        kernels = None
        if self.kernels and len(kept) < len(indices):
            kernels = self.kernels.take(indices[len(kept) :] - n_plain)
        # Every signal counts towards the highest value.
        used = range(len(self.signals)) if self.dynamic_range else _signals_of(kept, kernels)
        index_of: dict[int | None, int] = {signal: index for index, signal in enumerate(used)}
        return self.replacing(
            signals=[self.signals[signal] for signal in used],
            features=[
                each.model_copy(
                    update={"signal": index_of[each.signal], "other": index_of.get(each.other)}
                )
                for each in kept
            ],
            kernels=kernels and kernels.replacing(signals=np.searchsorted(used, kernels.signals)),
        )

    def without_unused_inputs(self) -> Self:
        """Return the stage for a row that holds only the `used_inputs`."""
        used = self.used_inputs
        signals = [np.searchsorted(used, signal).tolist() for signal in self.signals]
        return self.replacing(width=len(used), signals=signals)

    def signals_for(self, *kinds: str) -> list[int]:
        return _signals_of([each for each in self.features if each.kind in kinds], None)

    @property
    def centred_signals(self) -> list[int]:
        """The signals whose mean is needed."""
        kinds = ("mean", "spread", "crossings", "correlation", "tone", *SEGMENT_KINDS)
        return _signals_of([each for each in self.features if each.kind in kinds], self.kernels)

    @cached_property
    def _plan(self) -> tuple[Ints, Ints]:
        """Each signal's three inputs, padded with −1, and a row of numbers for each feature."""
        signals = np.array([(*signal, -1, -1)[:3] for signal in self.signals])
        rows = []
        for each in self.features:
            start, stop = each.segment or (0, 0)
            argument = segment_shift(stop - start) if stop else each.other or each.phase_step or 0
            stop = stop or each.n_tones or 1
            rows.append((KINDS.index(each.kind), each.signal, argument, start, stop))
        return signals, np.array(rows, np.int64).reshape(-1, 5)

    def series(self, values: Ints) -> tuple[Ints, Ints]:
        """Return the signals, of shape (signals, samples, rows), and their means."""
        series = _signals(values, self.samples, self.width, self._plan[0])
        if self.dynamic_range:
            series -= series.max(axis=(0, 1))
            np.maximum(series, -self.dynamic_range, out=series)
        shift, multiplier = mean_terms(self.samples)
        return series, (series.sum(axis=1, dtype=np.int32) >> shift) * multiplier >> 15

    def apply(self, values: Ints) -> Ints:
        series, means = self.series(values)
        features = _features(series, means, self._plan[1], SINE)
        if self.kernels is None:
            return features
        series -= means[:, None]
        return np.concatenate([features, self.kernels.apply(series)])

    def bounds(self, inputs: Bounds) -> Bounds:
        require(len(inputs[0]) == self.samples * self.width, "the window has the wrong size")
        return np.full(self.n_features, INT16.min), np.full(self.n_features, INT16.max)

    @property
    def operations(self) -> int:
        return self.samples * (len(self.signals) + self.n_features)

    @property
    def data_bytes(self) -> int:
        sine_bytes = len(SINE) if self.signals_for("tone") else 0
        return sine_bytes + (self.kernels.data_bytes if self.kernels else 0)

    @property
    def ram_bytes(self) -> int:
        n_copies = 2 if self.dynamic_range else 1
        stored = n_copies * self.samples * len(self.signals) + self.n_features
        if self.kernels is None:
            return 2 * stored
        return 2 * (stored + len(self.signals)) + 4 * int(self.kernels.n_outputs.max())


def _signals_of(features: Sequence[Feature], kernels: Kernels | None) -> list[int]:
    named = {s for each in features for s in (each.signal, each.other) if s is not None}
    return sorted(named.union(kernels.used_signals if kernels else ()))


def min_samples(kind: Kind) -> int:
    return 2 << int(kind[-1]) if kind.startswith("band") else 2


def segment_shift(n_samples: int) -> int:
    """Return the shift that brings the sum of so many deviations from a mean within int16."""
    return (n_samples - 1).bit_length() + 1


@row_kernel
def _signals(values: Ints, samples: int, width: int, signals: Ints) -> Ints:
    rows = values.shape[1]
    series = np.empty((len(signals), samples, rows), np.int32)
    for signal in range(len(signals)):
        first, second, third = signals[signal]
        for sample in range(samples):
            x = values[sample * width + first]
            out = series[signal, sample]
            if second >= 0:
                _magnitude(x, values[sample * width + second], values[sample * width + third], out)
            else:
                for row in across(rows):
                    out[row] = x[row]
    return series


@row_kernel
def _features(series: Ints, means: Ints, plan: Ints, sine: Ints) -> Ints:
    """Compute the features. Every loop runs along the rows, to use vector instructions."""
    rows = series.shape[2]
    features = np.zeros((len(plan), rows), np.int32)
    scratch = np.empty((2, rows), np.int32)
    for index in range(len(plan)):
        kind, signal, argument, start, stop = plan[index]
        out = features[index]
        x = series[signal]
        mean = means[signal]
        scratch.fill(0)
        if kind == MEAN:
            for row in across(rows):
                out[row] = mean[row]
        elif kind in (MIN, MAX, RANGE):
            _extremes(x, kind, scratch[0], scratch[1], out)
        elif kind == SPREAD:
            _spread(x, mean, out)
        elif kind == CROSSINGS:
            _crossings(x, mean, out)
        elif kind == CORRELATION:
            _correlation(x, mean, series[argument], means[argument], scratch[0], out)
        elif kind == SEGMENT_MEAN:
            _segment_mean(x[start:stop], mean, np.int32(argument), out)
        elif kind == SEGMENT_SPREAD:
            _spread(x[start:stop], mean, out)
        elif kind == TONE:
            for tone in range(stop):
                scratch.fill(0)
                phase_step = argument + tone * (PHASE_STEPS // len(x))
                _raise_to_tone(x, mean, phase_step, sine, scratch, out)
        else:
            _band(x, 1 << (kind - BAND), scratch[0], out)
    return features


@row_kernel
def _magnitude(x: Ints, y: Ints, z: Ints, out: Ints) -> None:
    """Approximate half the length within 9 %: (largest + 11/32 × the other two) / 2."""
    for row in across(len(out)):
        a, b, c = abs(x[row]), abs(y[row]), abs(z[row])
        out[row] = (21 * np.maximum(a, np.maximum(b, c)) + 11 * (a + b + c)) >> 6


@row_kernel
def _extremes(x: Ints, kind: int, low: Ints, high: Ints, out: Ints) -> None:
    low.fill(32767)
    high.fill(-32768)
    for sample in range(len(x)):
        for row in across(len(out)):
            low[row] = np.minimum(low[row], x[sample, row])
            high[row] = np.maximum(high[row], x[sample, row])
    for row in across(len(out)):
        if kind == MIN:
            out[row] = low[row]
        elif kind == MAX:
            out[row] = high[row]
        else:
            out[row] = integer_log(high[row] - low[row])


@row_kernel
def _spread(x: Ints, mean: Ints, out: Ints) -> None:
    for sample in range(len(x)):
        for row in across(len(out)):
            out[row] += abs(x[sample, row] - mean[row])
    for row in across(len(out)):
        out[row] = integer_log(out[row])


@row_kernel
def _crossings(x: Ints, mean: Ints, out: Ints) -> None:
    for sample in range(1, len(x)):
        for row in across(len(out)):
            out[row] += (x[sample, row] < mean[row]) != (x[sample - 1, row] < mean[row])


@row_kernel
def _correlation(x: Ints, x_mean: Ints, y: Ints, y_mean: Ints, opposed: Ints, out: Ints) -> None:
    """Compare the sum of |x + y| with that of |x − y|, about their means, as a log ratio."""
    for sample in range(len(x)):
        for row in across(len(out)):
            a = x[sample, row] - x_mean[row]
            b = y[sample, row] - y_mean[row]
            out[row] += abs(a + b)
            opposed[row] += abs(a - b)
    for row in across(len(out)):
        out[row] = integer_log(out[row]) - integer_log(opposed[row])


@row_kernel
def _band(x: Ints, size: int, change: Ints, out: Ints) -> None:
    for start in range(size, len(x) - size + 1, size):
        change.fill(0)
        for sample in range(start, start + size):
            now, before = x[sample], x[sample - size]
            for row in across(len(out)):
                change[row] += now[row] - before[row]
        for row in across(len(out)):
            out[row] += abs(change[row])
    for row in across(len(out)):
        out[row] = integer_log(out[row])


@row_kernel
def _segment_mean(x: Ints, mean: Ints, shift: np.int32, out: Ints) -> None:
    for sample in range(len(x)):
        for row in across(len(out)):
            out[row] += x[sample, row] - mean[row]
    for row in across(len(out)):
        out[row] >>= shift


@row_kernel
def _raise_to_tone(x: Ints, mean: Ints, phase_step: int, sine: Ints, sums: Ints, out: Ints) -> None:
    real, imaginary = sums[0], sums[1]
    for sample in range(len(x)):
        place = (sample * phase_step % PHASE_STEPS) >> 10
        for row in across(len(out)):
            deviation = x[sample, row] - mean[row]
            imaginary[row] += deviation * sine[place]
            real[row] += deviation * sine[place + 16]
    for row in across(len(out)):
        magnitude = integer_hypot(real[row] >> 6, imaginary[row] >> 6)
        out[row] = np.maximum(out[row], integer_log(magnitude))
