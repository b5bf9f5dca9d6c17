"""What the code of the stages for windows consists of, and the steps that it takes."""

from collections import Counter

import numpy as np

from nearsense.codegen.window_layout import count_magnitudes, fft_passes, helpers_of
from nearsense.hardware.config import Counts
from nearsense.model.convolution import GROUP_TAPS, POOLINGS, Kernels
from nearsense.model.features import Features
from nearsense.model.frames import Frames

# Means and extremes take one pass for each signal, which the features share.
SHARED_KINDS = ("mean", "min", "max", "range")
KINDS_WITHOUT_LOGS = ("mean", "min", "max", "crossings", "segment_mean")


def feature_counts(frames: Frames | None, stage: Features) -> tuple[Counts, Counts]:
    """Count the pieces of code that the features have, and the steps of one decision."""
    code = Counter[str]()
    steps = Counter[str]()
    passes = Counter({"mean": len(stage.centred_signals)})
    passes["end"] = sum(len(stage.signals_for(end, "range")) for end in ("min", "max"))
    steps.update({f"{kind} values": count * stage.samples for kind, count in passes.items()})
    for feature in stage.features:
        steps["logs"] += (feature.kind not in KINDS_WITHOUT_LOGS) + (feature.other is not None)
        if feature.kind not in SHARED_KINDS:
            start, stop = feature.segment or (0, stage.samples)
            passes[feature.kind] += 1
            steps[f"{feature.kind} values"] += (stop - start) * (feature.n_tones or 1)
    steps["passes"] = code["passes"] = passes.total()
    code.update({f"{kind} code": count > 0 for kind, count in passes.items()})
    code["feature calls"] = len(stage.features)
    code["segment calls"] = steps["segment calls"] = sum(bool(f.segment) for f in stage.features)
    code["log code"] = "log" in helpers_of(frames, stage)
    code["magnitude code"] = count_magnitudes(stage) > 0
    if stage.dynamic_range:
        code["normalising code"] = 1
        steps["normalised values"] = stage.samples * len(stage.signals)
    if stage.kernels:
        _count_kernels(stage.kernels, code, steps)
    if frames:
        code.update(_frame_code(frames, stage))
    else:
        last_sample = {f"sample {name}": count for name, count in sample_counts(stage).items()}
        code.update(last_sample)
        steps.update(last_sample)
    return dict(code), dict(steps)


def sample_counts(stage: Features) -> dict[str, int]:
    """Count the steps of storing one sample of a window."""
    return {"call": 1, "signals": len(stage.signals), "magnitudes": count_magnitudes(stage)}


def frame_steps(frames: Frames, stage: Features) -> Counts:
    """Count the steps of taking in all samples from one decision to the next."""
    n_frames = frames.frames_per_hop
    n_blocks = n_frames * frames.n_blocks
    n_read = n_blocks * frames.block
    kinds = Counter(value.kind for value in frames.values)
    n_ffts = n_blocks * len(frames.transforms)
    bands = [value.bins for value in frames.values if value.bins]
    n_envelopes = sum(kind == "envelope_band" for _, kind in frames.transforms)
    steps = Counter(
        {
            "skipped samples": frames.hop - n_read,
            "framed samples": n_read,
            "summed values": n_read * kinds["mean"],
            "differenced values": n_read * kinds["change"],
            "buffered values": n_read * len(frames.buffered_inputs),
            "blocks": n_blocks,
            "frame means": n_frames * kinds["mean"],
            "frame logs": n_frames * (len(frames.values) - kinds["mean"]),
            "frame magnitudes": n_frames * count_magnitudes(stage),
            "fft values": n_ffts * frames.block,
            "envelope values": n_read * n_envelopes,
            "bands": n_blocks * len(bands),
            "band bins": n_blocks * sum(stop - first for first, stop in bands),
        }
    )
    for half, shift in fft_passes(frames.block) if n_ffts else ():
        steps["twiddles"] += n_ffts * (half // 2 - 1)
        steps["halved values" if shift else "joined values"] += n_ffts * frames.block
    return dict(steps)


def _count_kernels(kernels: Kernels, code: Counter[str], steps: Counter[str]) -> None:
    n_outputs = kernels.n_outputs.astype(int)
    n_groups = kernels.n_taps // GROUP_TAPS
    code["kernel code"] = 1
    code["kernel means"] = len(kernels.used_signals)
    steps["first tap group outputs"] = int(n_outputs.sum())
    steps["tap groups"] = int(n_groups.sum())
    steps["second tap group outputs"] = int((n_groups - 1) @ n_outputs)
    steps["poolings"] = kernels.n_features
    pooled_outputs = np.bincount(kernels.poolings, n_outputs[kernels.pooled], len(POOLINGS))
    for name, count in zip(POOLINGS, map(int, pooled_outputs), strict=True):
        code[f"pool {name} code"] = count > 0
        steps[f"pool {'end' if name in ('max', 'min') else name} values"] += count


def _frame_code(frames: Frames, stage: Features) -> dict[str, int]:
    kinds = Counter(value.kind for value in frames.values)
    n_passes = len(fft_passes(frames.block)) if frames.transforms else 0
    shifts = {shift for _, shift in fft_passes(frames.block)} if frames.transforms else set()
    n_magnitudes = count_magnitudes(stage)
    return {
        "frames code": 1,
        "running sums": kinds["mean"],
        "running changes": kinds["change"],
        "frame signals": len(stage.signals) if n_magnitudes else 0,
        "frame magnitude calls": n_magnitudes,
        "fft code": bool(frames.transforms),
        "fft passes": n_passes,
        "joining code": len(shifts),
        "transforms": len(frames.transforms),
        "envelope code": kinds["envelope_band"] > 0,
    }
