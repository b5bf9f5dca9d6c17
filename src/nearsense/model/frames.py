"""A stage that reduces a stream to a few values for each frame, so that no window is stored."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from nearsense.arrays import Ints
from nearsense.data.limits import MAX_WINDOW_SAMPLES
from nearsense.kernels import across, row_kernel
from nearsense.model.arithmetic import integer_log, mean_terms
from nearsense.model.record import INT16, Bounds, Index, Record, Stage, require
from nearsense.model.spectrum import (
    MAX_FFT_SIZE,
    MAX_SUMMED_BINS,
    MIN_FFT_SIZE,
    band_sums,
    envelope,
    hartley_transform,
)

# The steps between this many int16 samples add up within 31 bits.
MAX_FRAME_SAMPLES = 2**14
BYTES_PER_BAND = 4
BYTES_PER_FRAME_VALUE = 6
type FrameValueKind = Literal["mean", "change", "band", "envelope_band"]
SPECTRAL_KINDS = ("band", "envelope_band")


class FrameValue(Record):
    """One value of each frame, from one input. A band has `bins`: its first, and its stop."""

    kind: FrameValueKind
    input: Index
    bins: tuple[Index, Index] | None = None


def order_of(value: FrameValue) -> tuple[int, int, bool]:
    """Return a key that sorts means first, then changes, then the bands of each FFT in turn."""
    if value.bins is None:
        return int(value.kind == "change"), value.input, False
    return 2, value.input, value.kind == "envelope_band"


class Frames(Stage):
    """From `samples` × `width` inputs to the `values` of each frame in turn.

    A frame is `gap` samples that are skipped, then `n_blocks` blocks of `block` samples. A block is
    what one FFT takes. The last frame ends with the window. The samples of a `hop` that fill no
    frame are skipped too, so that windows which overlap share their frames.
    """

    kind: Literal["frames"] = "frames"
    samples: Annotated[int, Field(ge=2, le=MAX_WINDOW_SAMPLES)]
    hop: Annotated[int, Field(ge=2)]
    width: Annotated[int, Field(ge=1)]
    block: Annotated[int, Field(ge=2)]
    n_blocks: Annotated[int, Field(ge=1)] = 1
    gap: Index = 0
    values: Annotated[tuple[FrameValue, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(self.period <= self.hop <= self.samples, "a frame must fit the hop")
        require(self.length <= MAX_FRAME_SAMPLES, "a frame is too long")
        require(list(self.values) == sorted(self.values, key=order_of), "values are out of order")
        is_fft_size = MIN_FFT_SIZE <= self.block <= MAX_FFT_SIZE and self.block.bit_count() == 1
        for value in self.values:
            require(value.input < self.width, "a frame's value has no input")
            require((value.bins is None) != (value.kind in SPECTRAL_KINDS), "only bands have bins")
            if value.bins:
                first, stop = value.bins
                require(is_fft_size and 0 < first < stop <= self.block // 2, "a band has bad bins")
                require((stop - first) * self.n_blocks <= MAX_SUMMED_BINS, "a band overflows")
        return self

    @property
    def length(self) -> int:
        """The samples of a frame that are read."""
        return self.n_blocks * self.block

    @property
    def period(self) -> int:
        return self.gap + self.length

    @property
    def frames_per_hop(self) -> int:
        return self.hop // self.period

    @property
    def n_frames(self) -> int:
        """The frames in a window."""
        n_hops, rest = divmod(self.samples, self.hop)
        return n_hops * self.frames_per_hop + rest // self.period

    @cached_property
    def starts(self) -> Ints:
        """The first sample that each frame reads."""
        n_hops, n_periods = np.divmod(np.arange(self.n_frames)[::-1], self.frames_per_hop)
        return self.samples - n_hops * self.hop - n_periods * self.period - self.length

    @cached_property
    def transforms(self) -> dict[tuple[int, FrameValueKind], list[int]]:
        """For each FFT, by its input and its kind, which of the values are its bands."""
        bands: dict[tuple[int, FrameValueKind], list[int]] = {}
        for index, value in enumerate(self.values):
            if value.bins:
                bands.setdefault((value.input, value.kind), []).append(index)
        return bands

    @property
    def buffered_inputs(self) -> list[int]:
        return sorted({index for index, _ in self.transforms})

    def take(self, indices: Sequence[int]) -> Self:
        """Return a stage with only some of the values."""
        return self.replacing(values=[self.values[index] for index in indices])

    def apply(self, values: Ints) -> Ints:
        rows = values.shape[1]
        samples = values.reshape(self.samples, self.width, rows)
        # Each block of each window becomes one column.
        block_starts = self.block * np.arange(self.n_blocks)[:, None] + self.starts
        places = np.arange(self.block)[:, None] + block_starts.ravel()
        outputs = np.empty((self.n_frames, len(self.values), rows), np.int32)

        def store(indices: Sequence[int], sums: Ints, is_mean: bool = False) -> None:
            by_block = sums.reshape(len(indices), self.n_blocks, -1)
            totals = by_block.sum(axis=1, dtype=np.int32)
            shift, multiplier = mean_terms(self.length)
            finished = (totals >> shift) * multiplier >> 15 if is_mean else _logs(totals)
            outputs[:, indices] = finished.reshape(len(indices), -1, rows).transpose(1, 0, 2)

        for source in {value.input for value in self.values}:
            blocks = samples[places, source].reshape(self.block, -1)
            for index, value in enumerate(self.values):
                if value.input == source and value.kind == "mean":
                    store([index], blocks.sum(axis=0, dtype=np.int32), is_mean=True)
                elif value.input == source and value.kind == "change":
                    store([index], _changes(blocks))
            for (index, kind), bands in self.transforms.items():
                if index == source:
                    transform = hartley_transform(blocks if kind == "band" else envelope(blocks))
                    bins = np.array([self.values[band].bins for band in bands])
                    store(bands, band_sums(transform, bins))
        return outputs.reshape(-1, rows)

    def bounds(self, inputs: Bounds) -> Bounds:
        require(len(inputs[0]) == self.samples * self.width, "the window has the wrong size")
        count = self.n_frames * len(self.values)
        return np.full(count, INT16.min), np.full(count, INT16.max)

    @property
    def operations(self) -> int:
        fft_passes = 2 * self.block.bit_length() * len(self.transforms)
        return self.n_frames * self.length * (self.width + fft_passes)

    @property
    def data_bytes(self) -> int:
        """The bands, and a quarter of a block of twiddles and of bit-reversed indices."""
        n_bands = sum(map(len, self.transforms.values()))
        return n_bands and BYTES_PER_BAND * n_bands + 3 * (self.block // 4) + 2

    @property
    def ram_bytes(self) -> int:
        """The blocks that wait for an FFT, one transform, and each value with its running sum."""
        fft_bytes = self.block * (2 * len(self.buffered_inputs) + 4 * bool(self.transforms))
        return fft_bytes + BYTES_PER_FRAME_VALUE * len(self.values) + 2 * self.width


@row_kernel
def _changes(blocks: Ints) -> Ints:
    sums = np.zeros(blocks.shape[1], np.int32)
    for sample in range(1, len(blocks)):
        for row in across(len(sums)):
            sums[row] += abs(blocks[sample, row] - blocks[sample - 1, row])
    return sums


@row_kernel
def _logs(totals: Ints) -> Ints:
    logs = np.empty_like(totals)
    for index in range(len(totals)):
        for row in across(totals.shape[1]):
            logs[index, row] = integer_log(totals[index, row])
    return logs
