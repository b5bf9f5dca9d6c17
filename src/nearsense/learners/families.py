"""The families of window features: summaries, shapes, tones, spectra and mel bands."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import ClassVar

import numpy as np

from nearsense.data.framing import Framing
from nearsense.errors import InputError
from nearsense.learners.random_kernels import MIN_KERNEL_SAMPLES
from nearsense.model.arithmetic import LOG_STEPS_PER_OCTAVE
from nearsense.model.convolution import MAX_BYTE
from nearsense.model.features import (
    MAX_STORED_SAMPLES,
    MAX_TONE_SAMPLES,
    PHASE_STEPS,
    SUMMARY_KINDS,
    Feature,
    Features,
    Kind,
    min_samples,
)
from nearsense.model.frames import MAX_FRAME_SAMPLES, Frames, FrameValue, FrameValueKind, order_of
from nearsense.model.spectrum import MAX_FFT_SIZE, MAX_SUMMED_BINS

type Vectors = Sequence[tuple[int, int, int]]

# A longer window is reduced to frames as its samples come.
MAX_RAW_SAMPLES = 1024
SUMMARY_FRAMES = 64
# Up to this many inputs that form no vector are taken to belong together.
MAX_RELATED_INPUTS = 4
N_SEGMENTS: dict[Kind, int] = {"segment_mean": 8, "segment_spread": 4}
# Kernels read the inputs this many times as often as their changes or magnitudes.
INPUT_WEIGHT = 6
MIN_TONE_SAMPLES = 16
MIN_ENVELOPE_BLOCK = 4
MIN_PEAK_CYCLES = 2
PEAK_BAND_RATIO = 1.2
ENVELOPE_BINS = 48
MAX_SPECTRAL_FEATURES = 600
SPECTRUM_FRAMES = 3
MAX_AVERAGED_BLOCKS = 8
# Bands come in several widths, each this many times the one before.
BAND_WIDENING = 4
MIN_MEL_RATE_HZ = 2000
MEL_RANGE_HZ = (100, 7600)
MEL_CORNER_HZ = 700
N_MEL_BANDS = 16
MIN_MEL_FRAMES = 8
DYNAMIC_RANGE_DB = 45


@dataclass(frozen=True, kw_only=True, eq=False)
class Catalogue:
    """Features on offer. A kernel may be drawn for the signals of any of the `kernel_groups`."""

    frames: Frames | None = None
    stage: Features
    kernel_groups: Sequence[Sequence[int]] = ()


@dataclass(frozen=True)
class Family(ABC):
    """A kind of feature at one time scale. `title` names it on a front."""

    title: ClassVar[str]

    @abstractmethod
    def catalogue(self, framing: Framing, vectors: Vectors) -> Catalogue | None:
        """Return its features for such windows, or None if it does not suit them."""


@dataclass(frozen=True)
class Summary(Family):
    """Means, extremes, spreads and the like, which describe steady motion."""

    title = "summary"

    def catalogue(self, framing: Framing, vectors: Vectors) -> Catalogue:
        frames = None
        if framing.samples > MAX_RAW_SAMPLES:
            block = min(framing.samples // SUMMARY_FRAMES, framing.hop)
            frames = _averaging_frames(framing, block, MAX_STORED_SAMPLES)
        if frames is None and framing.samples > MAX_STORED_SAMPLES:
            min_hop = math.ceil(framing.samples / MAX_STORED_SAMPLES) + 1
            raise InputError(
                f"A window of {framing.samples:,} samples is kept as frames, which need a hop of "
                f"at least {min_hop} samples. Lengthen `hop_s`."
            )
        return Catalogue(frames=frames, stage=_summaries(framing, frames, vectors))


@dataclass(frozen=True)
class Shape(Family):
    """Segments and kernels beside the summaries, on about `n_frames` averages of the samples."""

    title = "shape"
    n_frames: int

    def catalogue(self, framing: Framing, vectors: Vectors) -> Catalogue | None:
        block = min(round(framing.samples / self.n_frames), framing.hop)
        frames = _averaging_frames(framing, block, MAX_BYTE)
        n_samples = frames.n_frames if frames else framing.samples
        if n_samples > MAX_BYTE + 1:
            return None
        stage = _summaries(framing, frames, vectors)
        width = len(framing.is_filtered)
        in_vectors = {index for vector in vectors for index in vector}
        others = [index for index in range(width) if index not in in_vectors]
        related: list[Sequence[int]] = [*vectors, *filter(None, [others])]
        groups = related * INPUT_WEIGHT
        groups += [[width + index for index in group] for group in related if frames]
        groups += [[signal] for signal in range(stage.width, len(stage.signals))]
        segments = _segments(range(width), n_samples)
        has_kernels = n_samples >= MIN_KERNEL_SAMPLES and len(stage.signals) <= MAX_BYTE
        return Catalogue(
            frames=frames,
            stage=stage.replacing(features=(*stage.features, *segments)),
            kernel_groups=groups if has_kernels else (),
        )


@dataclass(frozen=True)
class Tones(Family):
    """Single frequencies of a short window, each of which costs far less than an FFT."""

    title = "tones"

    def catalogue(self, framing: Framing, vectors: Vectors) -> Catalogue | None:
        if not MIN_TONE_SAMPLES <= framing.samples <= MAX_TONE_SAMPLES:
            return None
        stage = _summaries(framing, None, vectors)
        return Catalogue(stage=_with_tones(stage))


@dataclass(frozen=True)
class EnvelopeTones(Family):
    """Peaks in the envelope's spectrum, each looked for in a band, as speeds and clocks vary."""

    title = "envelope tones"

    def catalogue(self, framing: Framing, vectors: Vectors) -> Catalogue | None:
        block = math.ceil(framing.samples / MAX_TONE_SAMPLES)
        if not MIN_ENVELOPE_BLOCK <= block <= framing.hop:
            return None
        frames = _averaging_frames(framing, block, MAX_TONE_SAMPLES)
        if frames is None or frames.n_frames < MIN_TONE_SAMPLES:
            return None
        changes = range(frames.width, len(frames.values))
        stage = _summaries(framing, frames, vectors)
        peaks = _peaks(changes, stage.samples)
        return Catalogue(frames=frames, stage=stage.replacing(features=(*stage.features, *peaks)))


@dataclass(frozen=True)
class Spectrum(Family):
    """Bins and bands of the signal and of its envelope, averaged over blocks as Welch does."""

    title = "spectrum"
    fft_size: int

    def catalogue(self, framing: Framing, vectors: Vectors) -> Catalogue | None:
        size = self.fft_size
        if size > min(framing.samples // 2, framing.hop):
            return None
        width = len(framing.is_filtered)
        period = min(max(framing.samples // SPECTRUM_FRAMES, size), framing.hop)
        n_blocks = min(period // size, MAX_AVERAGED_BLOCKS)
        values = _means_and_changes(width)
        max_bins = min(MAX_SUMMED_BINS // n_blocks, size // 4)
        finest = min(math.ceil(size // 2 * width / MAX_SPECTRAL_FEATURES), max_bins)
        # Impacts repeat slowly beside the ringing that they cause, so the envelope needs few bins.
        envelope_stop = min(ENVELOPE_BINS, size // 4)
        finest_of_envelope = math.ceil(2 * envelope_stop * width / MAX_SPECTRAL_FEATURES)
        by_kind: dict[FrameValueKind, list[tuple[int, int]]] = {
            "band": _bands(size // 2, finest, max_bins),
            "envelope_band": _bands(envelope_stop, finest_of_envelope, max_bins),
        }
        for kind, bands in by_kind.items():
            values += [
                FrameValue(kind=kind, input=index, bins=bins)
                for index in range(width)
                for bins in bands
            ]
        values.sort(key=order_of)
        frames = _frames(framing, size, values, n_blocks, period)
        if not 2 <= frames.n_frames <= MAX_STORED_SAMPLES:
            return None
        features = [Feature(kind="mean", signal=signal) for signal in range(len(values))]
        for signal, value in enumerate(values):
            if value.bins is None or value.bins[1] - value.bins[0] > BAND_WIDENING * finest:
                features += [Feature(kind=kind, signal=signal) for kind in ("max", "range")]
        return Catalogue(frames=frames, stage=_features_of(frames, features))


@dataclass(frozen=True)
class MelBands(Family):
    """The shapes of a mel spectrogram of at most about `n_frames`, relative to its peak."""

    title = "mel bands"
    n_frames: int
    frame_s: float = 0.016

    def catalogue(self, framing: Framing, vectors: Vectors) -> Catalogue | None:
        if framing.rate_hz < MIN_MEL_RATE_HZ or len(framing.is_filtered) > 1:
            return None
        size = min(2 ** round(math.log2(self.frame_s * framing.rate_hz)), MAX_FFT_SIZE)
        period = min(max(framing.samples // self.n_frames, size), framing.hop)
        if period < size:
            return None
        edges = _mel_edges(size, framing.rate_hz)
        values = [FrameValue(kind="band", input=0, bins=bins) for bins in pairwise(edges)]
        frames = _frames(framing, size, values, 1, period)
        if not MIN_MEL_FRAMES <= frames.n_frames <= MAX_BYTE:
            return None
        bands = range(len(values))
        kinds: list[Kind] = ["mean", "max", "spread"]
        features = [Feature(kind=kind, signal=band) for band in bands for kind in kinds]
        stage = _features_of(frames, [*features, *_segments(bands, frames.n_frames)])
        n_octaves = DYNAMIC_RANGE_DB / (20 * math.log10(2))
        return Catalogue(
            frames=frames,
            stage=stage.replacing(dynamic_range=round(LOG_STEPS_PER_OCTAVE * n_octaves)),
            kernel_groups=[bands],
        )


FAMILIES = (
    *(Shape(n_frames) for n_frames in (32, 64, 200)),
    Tones(),
    EnvelopeTones(),
    *(Spectrum(fft_size) for fft_size in (64, 256, 1024)),
    MelBands(24, frame_s=0.008),
    *(MelBands(n_frames) for n_frames in (28, 56)),
)
"""Those that are tried beside the summaries."""


def summary_features(samples: int, width: int, vectors: Vectors) -> Features:
    """Return each summary of each input and vector, and correlations within vectors."""
    signals = (*((index,) for index in range(width)), *vectors)
    kinds = [k for k in SUMMARY_KINDS if k != "correlation" and samples >= min_samples(k)]
    own = [Feature(kind=kind, signal=signal) for signal in range(len(signals)) for kind in kinds]
    related: Sequence[Sequence[int]] = vectors or [range(width)] * (width <= MAX_RELATED_INPUTS)
    pairs = [
        Feature(kind="correlation", signal=one, other=other)
        for group in related
        for one, other in combinations(group, 2)
    ]
    return Features(samples=samples, width=width, signals=signals, features=(*own, *pairs))


def _summaries(framing: Framing, frames: Frames | None, vectors: Vectors) -> Features:
    if frames is None:
        return summary_features(framing.samples, len(framing.is_filtered), vectors)
    return summary_features(frames.n_frames, len(frames.values), vectors)


def _averaging_frames(framing: Framing, block: int, max_frames: int) -> Frames | None:
    """Return the mean and the change of each block, unless that leaves too many frames."""
    if block < 2:
        return None
    values = _means_and_changes(len(framing.is_filtered))
    block = min(block, MAX_FRAME_SAMPLES)
    frames = _frames(framing, block, values, 1, block)
    return frames if 2 <= frames.n_frames <= max_frames else None


def _means_and_changes(width: int) -> list[FrameValue]:
    kinds: list[FrameValueKind] = ["mean", "change"]
    return [FrameValue(kind=kind, input=index) for kind in kinds for index in range(width)]


def _frames(
    framing: Framing, block: int, values: Sequence[FrameValue], n_blocks: int, period: int
) -> Frames:
    return Frames(
        samples=framing.samples,
        hop=framing.hop,
        width=len(framing.is_filtered),
        block=block,
        n_blocks=n_blocks,
        gap=period - n_blocks * block,
        values=tuple(values),
    )


def _features_of(frames: Frames, features: Sequence[Feature]) -> Features:
    width = len(frames.values)
    signals = tuple((index,) for index in range(width))
    return Features(samples=frames.n_frames, width=width, signals=signals, features=tuple(features))


def _with_tones(stage: Features) -> Features:
    """Add whole numbers of cycles a window, up to the Nyquist frequency."""
    max_cycles = stage.samples // 2
    spacing = math.ceil(max_cycles * stage.width / MAX_SPECTRAL_FEATURES)
    tones = [
        Feature(kind="tone", signal=signal, phase_step=cycles * PHASE_STEPS // stage.samples)
        for signal in range(stage.width)
        for cycles in range(1, max_cycles + 1, spacing)
    ]
    return stage.replacing(features=(*stage.features, *tones))


def _peaks(signals: Sequence[int], n_samples: int) -> list[Feature]:
    """Return the strongest tone in each of some bands of equal ratio, which overlap by half."""
    max_cycles = n_samples // 2
    n_edges = math.ceil(2 * math.log(max_cycles / MIN_PEAK_CYCLES, PEAK_BAND_RATIO)) + 1
    edges = sorted({round(edge) for edge in np.geomspace(MIN_PEAK_CYCLES, max_cycles, n_edges)})
    return [
        Feature(
            kind="tone",
            signal=signal,
            phase_step=first * PHASE_STEPS // n_samples,
            n_tones=stop - first,
        )
        for signal in signals
        for first, stop in zip(edges, edges[2:], strict=False)
    ]


def _segments(signals: Iterable[int], n_samples: int) -> list[Feature]:
    return [
        Feature(kind=kind, signal=signal, segment=segment)
        for signal in signals
        for kind, count in N_SEGMENTS.items()
        for segment in pairwise(sorted({n_samples * part // count for part in range(count + 1)}))
    ]


def _bands(stop: int, n_bins: int, max_bins: int) -> list[tuple[int, int]]:
    """Return bands that tile the bins from 1 up to `stop`, once for each width."""
    bands = []
    while n_bins <= max_bins:
        bands += [(first, min(first + n_bins, stop)) for first in range(1, stop, n_bins)]
        n_bins *= BAND_WIDENING
    return list(dict.fromkeys(bands))


def _mel_edges(fft_size: int, rate_hz: float) -> list[int]:
    """Return the bins at which bands of equal width in mels start. Narrow ones are joined."""
    low_hz, high_hz = MEL_RANGE_HZ
    high_hz = min(high_hz, int(0.475 * rate_hz))
    edges_hz = np.geomspace(low_hz + MEL_CORNER_HZ, high_hz + MEL_CORNER_HZ, N_MEL_BANDS + 1)
    edges = np.rint((edges_hz - MEL_CORNER_HZ) * fft_size / rate_hz).astype(int)
    return np.unique(edges.clip(1, fft_size // 2)).tolist()
