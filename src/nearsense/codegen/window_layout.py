"""The stages for windows, arranged as the generated C reads them."""

import numpy as np

from nearsense.codegen.table import Context, Table
from nearsense.model import spectrum
from nearsense.model.arithmetic import mean_terms
from nearsense.model.convolution import BYTES_PER_KERNEL, POOLINGS, Kernels
from nearsense.model.features import SINE, Features, segment_shift
from nearsense.model.frames import Frames

# The features, poolings and frame values that call no helper, or only the logarithm.
WITHOUT_LOGS = {"mean", "min", "max", "crossings", "segment_mean", "pool above"}
WITHOUT_SIZES = WITHOUT_LOGS | {"range", "pool max", "pool min"}
WITH_HYPOTS = {"tone", "band", "envelope_band"}
FIRST_JOINED_SIZE = 4


def window_context(frames: Frames | None, stage: Features) -> Context:
    front = {
        "kind": "features",
        "samples": stage.samples,
        "signals": stage.signals,
        "features": stage.features,
        "n_features": stage.n_features,
        "dynamic_range": stage.dynamic_range,
        "mean_terms": mean_terms(stage.samples),
        "kinds": {feature.kind for feature in stage.features},
        "magnitudes": count_magnitudes(stage),
        "is_one_to_one": stage.signals == tuple((index,) for index in range(stage.width)),
        "helpers": helpers_of(frames, stage),
        "centred": stage.centred_signals,
        "ends": {end: stage.signals_for(end, "range") for end in ("min", "max")},
        "segment_shift": segment_shift,
        "sines": Table("int8_t", SINE),
        "kernels": stage.kernels and _kernels(stage.kernels),
    }
    return {"frames": frames and _frames(frames), "front": front}


def count_magnitudes(stage: Features) -> int:
    return sum(len(signal) > 1 for signal in stage.signals)


def helpers_of(frames: Frames | None, stage: Features) -> set[str]:
    """Return the shared functions that are called. A compiler warns of any other."""
    kinds: set[str] = {feature.kind for feature in stage.features}
    if stage.kernels:
        kinds |= {f"pool {name}" for name in _pooling_codes(stage.kernels)}
    if frames:
        kinds |= {value.kind for value in frames.values}
    is_called = {
        "size": kinds - WITHOUT_SIZES or count_magnitudes(stage),
        "log": kinds - WITHOUT_LOGS,
        "hypot": kinds & WITH_HYPOTS,
    }
    return {helper for helper in is_called if is_called[helper]}


def fft_passes(fft_size: int) -> list[tuple[int, int]]:
    """Return the size of the transforms that each pass joins, and how far it shifts its results."""
    halves = (1 << bits for bits in range(fft_size.bit_length() - 1))
    return [
        (half, int(2 * half > spectrum.MAX_UNSCALED_SIZE))
        for half in halves
        if half >= FIRST_JOINED_SIZE
    ]


def _pooling_codes(kernels: Kernels) -> dict[str, int]:
    return {POOLINGS[code]: code for code in np.unique(kernels.poolings).tolist()}


def _kernels(kernels: Kernels) -> Context:
    n_poolings = np.bincount(kernels.pooled)
    taps = np.stack([kernels.signals, kernels.lags], axis=2).reshape(len(n_poolings), -1)
    columns = [kernels.n_taps, kernels.n_outputs, kernels.strides, n_poolings, taps]
    poolings = np.column_stack([kernels.poolings, kernels.thresholds])
    return {
        "table": Table("uint8_t", np.column_stack(columns).ravel()),
        "kernel_bytes": BYTES_PER_KERNEL,
        "poolings": Table("int16_t", poolings.ravel()),
        "kinds": _pooling_codes(kernels),
        "used_signals": kernels.used_signals,
        "max_outputs": int(kernels.n_outputs.max()),
    }


def _frames(stage: Frames) -> Context:
    plain = [value for value in stage.values if value.bins is None]
    return {
        "block": stage.block,
        "n_blocks": stage.n_blocks,
        "gap": stage.gap,
        "first_start": int(stage.starts[0]),
        "frames_per_hop": stage.frames_per_hop,
        "frames_to_first_hop": (stage.n_frames - 1) % stage.frames_per_hop + 1,
        "leftover": stage.hop % stage.period,
        "mean_terms": mean_terms(stage.length),
        "plain": plain,
        "n_plain": len(plain),
        "n_means": sum(value.kind == "mean" for value in plain),
        "n_values": len(stage.values),
        "buffered_inputs": stage.buffered_inputs,
        "fft": _fft(stage, len(plain)) if stage.transforms else None,
    }


def _fft(stage: Frames, n_plain: int) -> Context:
    transforms = [
        {
            "buffer": stage.buffered_inputs.index(source),
            "is_envelope": kind == "envelope_band",
            "first_band": bands[0] - n_plain,
            "stop_band": bands[-1] + 1 - n_plain,
        }
        for (source, kind), bands in stage.transforms.items()
    ]
    passes = fft_passes(stage.block)
    bins = np.array([value.bins for value in stage.values[n_plain:]])
    return {
        "transforms": transforms,
        "has_envelope": any(each["is_envelope"] for each in transforms),
        "passes": passes,
        "shifts": sorted({shift for _, shift in passes}),
        "twiddle_bits": spectrum.TWIDDLE_BITS,
        "twiddles": Table("int16_t", spectrum.quarter_sine(stage.block)),
        "bit_reversed": Table("uint8_t", spectrum.bit_reversed(stage.block // 4)),
        "bands": Table("uint16_t", bins.ravel()),
    }
