"""Features of a window of samples, in integers and with no division."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Literal, Self, get_args

import numpy as np
from pydantic import Field, model_validator

from nearsense.arrays import Ints
from nearsense.data.limits import MAX_WINDOW_SAMPLES
from nearsense.kernels import across, row_kernel
from nearsense.model.record import INT16, Bounds, Record, Stage, require

Kind = Literal[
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
KINDS: tuple[Kind, ...] = get_args(Kind)
MEAN, MIN, MAX, RANGE, SPREAD, CROSSINGS, CORRELATION, BAND = range(8)
Index = Annotated[int, Field(ge=0)]


class Feature(Record):
    """A correlation is of `signal` with `other`."""

    kind: Kind
    signal: Index
    other: Index | None = None


class Features(Stage):
    """From `samples` × `width` inputs, sample by sample. docs/formats.md defines each kind.

    A signal is one input, or the magnitude of three.
    """

    kind: Literal["features"] = "features"
    samples: Annotated[int, Field(ge=2, le=MAX_WINDOW_SAMPLES)]
    width: Annotated[int, Field(ge=1)]
    signals: tuple[tuple[Index, ...], ...]
    features: Annotated[tuple[Feature, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        used = _signals_of(self.features)
        require(used == list(range(len(self.signals))), "features and signals differ")
        require(all(len(each) in (1, 3) for each in self.signals), "a signal needs 1 or 3 inputs")
        require(max(map(max, self.signals)) < self.width, "a signal has no input")
        for each in self.features:
            require((each.other is not None) == (each.kind == "correlation"), "bad correlation")
            require(self.samples >= min_samples(each.kind), "the window is too short for a band")
        return self

    def take(self, indices: Ints) -> Self:
        """Return a stage with some of the features, and only the signals that they need."""
        kept = [self.features[index] for index in indices]
        used = _signals_of(kept)
        index_of: dict[int | None, int] = {signal: index for index, signal in enumerate(used)}
        return type(self)(
            samples=self.samples,
            width=self.width,
            signals=tuple(self.signals[signal] for signal in used),
            features=tuple(
                Feature(
                    kind=each.kind, signal=index_of[each.signal], other=index_of.get(each.other)
                )
                for each in kept
            ),
        )

    def signals_for(self, *kinds: str) -> list[int]:
        return _signals_of([each for each in self.features if each.kind in kinds])

    @property
    def mean_terms(self) -> tuple[int, int]:
        """The shift and the multiplier that stand in for dividing by `samples`."""
        shift = (self.samples - 1).bit_length() - 1
        return shift, 2 ** (15 + shift) // self.samples

    @cached_property
    def _plan(self) -> tuple[Ints, Ints]:
        """Each signal's three inputs, padded with −1, and each feature's kind and signals."""
        signals = np.array([(*signal, -1, -1)[:3] for signal in self.signals])
        rows = [(KINDS.index(f.kind), f.signal, f.other or 0) for f in self.features]
        return signals, np.array(rows)

    def apply(self, values: Ints) -> Ints:
        return _features(values, self.samples, self.width, *self._plan, *self.mean_terms)

    def bounds(self, inputs: Bounds) -> Bounds:
        require(len(inputs[0]) == self.samples * self.width, "the window has the wrong size")
        return np.full(len(self.features), INT16.min), np.full(len(self.features), INT16.max)

    @property
    def operations(self) -> int:
        return self.samples * (len(self.signals) + len(self.features))

    @property
    def data_bytes(self) -> int:
        return 0

    @property
    def ram_bytes(self) -> int:
        return 2 * (self.samples * len(self.signals) + len(self.features))


def _signals_of(features: Sequence[Feature]) -> list[int]:
    return sorted({s for each in features for s in (each.signal, each.other) if s is not None})


def min_samples(kind: Kind) -> int:
    return 2 << int(kind[-1]) if kind.startswith("band") else 2


@row_kernel
def _features(
    values: Ints, samples: int, width: int, signals: Ints, plan: Ints, shift: int, multiplier: int
) -> Ints:
    """Compute the features. Every loop runs along the rows, to use vector instructions."""
    rows = values.shape[1]
    series = np.empty((len(signals), samples, rows), np.int32)
    means = np.zeros((len(signals), rows), np.int32)
    for signal in range(len(signals)):
        first, second, third = signals[signal]
        mean = means[signal]
        for sample in range(samples):
            x = values[sample * width + first]
            out = series[signal, sample]
            if second >= 0:
                _magnitude(x, values[sample * width + second], values[sample * width + third], out)
            else:
                for row in across(rows):
                    out[row] = x[row]
            for row in across(rows):
                mean[row] += out[row]
        for row in across(rows):
            mean[row] = (mean[row] >> shift) * multiplier >> 15
    features = np.zeros((len(plan), rows), np.int32)
    scratch = np.empty((2, rows), np.int32)
    for index in range(len(plan)):
        kind, signal, other = plan[index]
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
            _correlation(x, mean, series[other], means[other], scratch[0], out)
        else:
            _band(x, 1 << (kind - BAND), scratch[0], out)
    return features


@row_kernel
def _log(value: int) -> np.int64:
    """Return about 16 × log2(1 + value / 16)."""
    biased = np.int64(value) + 16
    # A double holds it exactly, so its exponent field gives its length in bits.
    shift = (np.float64(biased).view(np.int64) >> 52) - 1027
    return (biased >> shift) + 16 * shift - 16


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
            out[row] = _log(high[row] - low[row])


@row_kernel
def _spread(x: Ints, mean: Ints, out: Ints) -> None:
    for sample in range(len(x)):
        for row in across(len(out)):
            out[row] += abs(x[sample, row] - mean[row])
    for row in across(len(out)):
        out[row] = _log(out[row])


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
        out[row] = _log(out[row]) - _log(opposed[row])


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
        out[row] = _log(out[row])
