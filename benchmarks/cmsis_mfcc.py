"""The peer for sound: CMSIS-DSP's q15 MFCC with an int8 MLP, on the emulated Cortex-M4.

Run with `uv run --group bench benchmarks/cmsis_mfcc.py`. It needs a C compiler for the host, and
the first run fetches CMSIS-DSP's source with pip.

The firmware, in cmsis_mfcc.c, sets a gain and runs the unchanged `arm_mfcc_q15` on frames that are
spread evenly, either over the word, which it finds by its level, or over the whole window. Each way
keeps its own Pareto set, because the training and the test speakers rank them differently. It is
built for speed, and a count is the most over 30 test clips. On those, its scores must equal the
ones that the accuracies come from.

All choices are made by holding out each training speaker in turn, and the chosen models are fitted
again on all of them. Flash includes the 32 kB of twiddle factors that the library's real FFT links
for frames over 32 samples. RAM is static data and stack, without the clip.
"""

import ctypes
import shutil
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass, replace
from functools import cache, partial
from hashlib import sha256
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pooch
from scipy.special import softmax
from sets import TEST_SPEAKERS, by_subject
from timing import header, row

from nearsense import load
from nearsense.api.preparation import WindowOptions
from nearsense.data.framing import Windowing
from nearsense.verification.emulator import Core
from nearsense.verification.toolchain import build

SOURCE = Path(__file__).with_suffix(".c")
CMSIS_VERSION = "1.10.3"
CMSIS_SHA256 = "307d32298faa7c58db912851027fce35f886fec7eb1a27c4b309ce1a97f47519"
# The library's logarithm of zero overflows, and both builds must give the same result.
LIBRARY_FLAGS = ("-DARM_MATH_LOOPUNROLL", "-fno-strict-aliasing", "-fwrapv", "-w")
# zig turns a plain -O3 into -O2. This takes fewer instructions than -Os, -O2 or GCC 12's -O3.
M4_FLAGS = ("-O3", "-Xclang", "-O3", "-munaligned-access")
COUNTED_CLIPS = 30
MAX_MODEL_BYTES = 32_000
RATE_HZ = 8000
LOWEST_BAND_HZ = 100
# The length of the real FFT that the library's twiddle factors are tabulated for.
TWIDDLE_LENGTH = 8192
# In the order of the C enum.
NORMALISATIONS = ("gain only", "peak level", "cepstral mean")

N_COPIES = 4
MAX_SHIFT_SAMPLES = 200
MAX_SPEED_CHANGE = 0.12
TRAINING_STEPS = 800
BATCH_SIZE = 128
LEARNING_RATE = 0.01
WEIGHT_DECAY = 0.1
MOMENTUM = 0.9
SQUARES_MOMENTUM = 0.99
STEPS_PER_DEVIATION = 32
INPUT_SHIFT = 12
MAX_WEIGHT = 127
MAX_ACTIVATION = 255
# The C loop takes four inputs of four rows at once.
TILE = 4

# Tuned one after the other, on a design of middle size.
FRONT_END_CHOICES = {
    "threshold_percent": (8, 25, 40, 55),
    "normalisation": NORMALISATIONS,
    "n_coefficients": (10, 13),
    "n_bands": (16, 20, 26),
}
TRAINING_CHOICES = {"channel_noise": (0.5, 0.8), "feature_noise": (0.3, 0.5, 0.7)}
# Samples in a frame, frames, and frames that are pooled.
WORD_FRAMINGS = (
    *((32, n_frames, 1) for n_frames in (3, 6, 12)),
    *((64, n_frames, 1) for n_frames in (2, 3, 4, 6, 8, 12)),
    (64, 16, 2),
    *((128, n_frames, 1) for n_frames in (4, 6, 8, 12)),
    (128, 24, 3),
    (256, 8, 1),
    (256, 12, 1),
    (256, 24, 3),
    (512, 8, 1),
)
# The last two are about end to end, and overlapping by half.
WINDOW_FRAMINGS = ((64, 8, 1), (64, 12, 1), (64, 24, 2), (128, 24, 2), (256, 26, 2), (256, 52, 4))
# A short frame has few bins to share among bands, and each band costs a logarithm.
MAX_BANDS = {32: 8, 64: 12, 128: 16}
HIDDEN_UNITS = (32, 96, 256)
# Rough prices, which only decide what is worth building.
INSTRUCTIONS_PER_SAMPLE = 88
INSTRUCTIONS_PER_BAND = 340
INSTRUCTIONS_PER_WEIGHT = 1.6


@dataclass(frozen=True, kw_only=True)
class FrontEnd:
    """The word is where the level is `threshold_percent` of its peak. At 0, it fills the window."""

    frame_samples: int = 128
    n_frames: int = 8
    pooled_frames: int = 1
    n_bands: int = 16
    n_coefficients: int = 13
    threshold_percent: int = 25
    normalisation: str = "peak level"

    @property
    def n_features(self):
        return self.n_frames // self.pooled_frames * self.n_coefficients

    def settings(self, n_samples):
        """Return the fields of the C struct."""
        kind = NORMALISATIONS.index(self.normalisation)
        fields = [n_samples, self.n_frames, self.pooled_frames, self.threshold_percent, kind]
        return np.array(fields, np.int32)


@dataclass(frozen=True, kw_only=True)
class Design:
    """A front end and an MLP, whose training noises are in standard deviations of a feature."""

    front_end: FrontEnd
    n_hidden: int = 96
    feature_noise: float = 0.5
    channel_noise: float = 0.5

    def __str__(self):
        front_end = self.front_end
        threshold = front_end.threshold_percent
        span = f"the word (above {threshold} %)" if threshold else "the window"
        pooling = f", pooled by {front_end.pooled_frames}" if front_end.pooled_frames > 1 else ""
        return (
            f"{front_end.n_frames} frames of {front_end.frame_samples} over {span}{pooling}, "
            f"{front_end.n_bands} bands, {front_end.n_coefficients} coefficients, "
            f"{front_end.normalisation}, {self.n_hidden} hidden"
        )


class Point(NamedTuple):
    description: str
    validation_accuracy: float
    test_accuracy: float
    instructions: int
    flash_bytes: int
    ram_bytes: int


@dataclass(frozen=True, kw_only=True)
class Mlp:
    """An integer network with one hidden layer. Weights have the shape (inputs, outputs)."""

    input_means: np.ndarray
    input_scales: np.ndarray
    hidden_weights: np.ndarray
    hidden_bias: np.ndarray
    hidden_scales: np.ndarray
    output_weights: np.ndarray
    output_bias: np.ndarray

    def scores(self, features):
        inputs = as_int8(features, self.input_means, self.input_scales)
        sums = inputs @ self.hidden_weights + self.hidden_bias
        hidden = np.clip(sums * self.hidden_scales >> 32, 0, MAX_ACTIVATION)
        return hidden @ self.output_weights + self.output_bias

    def accuracy(self, features, labels):
        return float(np.mean(self.scores(features).argmax(axis=1) == labels))


def library_folder():
    """Return the folder of CMSIS-DSP's source, which is fetched once."""
    cache_folder = Path(pooch.os_cache("nearsense"))
    folder = cache_folder / f"cmsisdsp-{CMSIS_VERSION}"
    if folder.exists():
        return folder
    cache_folder.mkdir(parents=True, exist_ok=True)
    pip = ["pip"] if shutil.which("pip") else ["uv", "tool", "run", "pip"]
    download = [*pip, "download", "--quiet", "--no-deps", "--no-binary", "cmsisdsp"]
    with tempfile.TemporaryDirectory(dir=cache_folder) as scratch:
        subprocess.run([*download, f"cmsisdsp=={CMSIS_VERSION}"], check=True, cwd=scratch)
        archive = Path(scratch, f"{folder.name}.tar.gz")
        if sha256(archive.read_bytes()).hexdigest() != CMSIS_SHA256:
            raise RuntimeError(f"{archive.name} is not the published file. Check pip's index.")
        with tarfile.open(archive) as members:
            members.extractall(scratch, filter="data")
        Path(scratch, folder.name).rename(folder)
    return folder


def library_flags(scratch, *missing_headers):
    """Return the flags that compile the library, with empty files for the headers it lacks."""
    for name in ("cmsis_compiler.h", *missing_headers):
        Path(scratch, name).touch()
    includes = [library_folder() / name for name in ("Include", "PrivateInclude", "Source")]
    return [*LIBRARY_FLAGS, *(f"-I{folder}" for folder in (scratch, *includes))]


@cache
def host_library():
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "mfcc.so")
        flags = ["-O2", "-shared", "-fPIC", "-fno-semantic-interposition"]
        subprocess.run(["cc", *flags, *library_flags(scratch), SOURCE, "-o", path], check=True)
        return ctypes.CDLL(path)


def as_q15(values):
    return np.rint(values * 2**15).clip(-(2**15), 2**15 - 1).astype(np.int16)


def mel(frequency_hz):
    return 1127 * np.log1p(frequency_hz / 700)


def mfcc_tables(front_end):
    """Return the tables in the order of `arm_mfcc_init_q15`, by their names in the C."""
    n_bands = front_end.n_bands
    bins = mel(np.fft.rfftfreq(front_end.frame_samples, 1 / RATE_HZ))
    edges, spacing = np.linspace(mel(LOWEST_BAND_HZ), bins[-1], n_bands + 2, retstep=True)
    bands = as_q15(np.maximum(1 - np.abs(bins - edges[1:-1, None]) / spacing, 0))
    is_inside = bands > 0
    angles = np.outer(np.arange(front_end.n_coefficients), np.arange(n_bands) + 0.5) * np.pi
    return {
        "dct": as_q15(np.cos(angles / n_bands) * np.sqrt(2 / n_bands)),
        "band_starts": is_inside.argmax(axis=1).astype(np.uint32),
        "band_lengths": is_inside.sum(axis=1).astype(np.uint32),
        "band_weights": bands[is_inside],
        "taper": as_q15(np.hamming(front_end.frame_samples)),
    }


def extract(front_end, clips):
    """Return the firmware's features for an array of clips, computed on the host."""
    features = np.empty((*clips.shape[:-1], front_end.n_features), np.int32)
    host_library().extract_all(
        front_end.settings(clips.shape[-1]).ctypes,
        front_end.frame_samples,
        front_end.n_bands,
        front_end.n_coefficients,
        *(table.ctypes for table in mfcc_tables(front_end).values()),
        np.ascontiguousarray(clips).ctypes,
        clips.size // clips.shape[-1],
        features.ctypes,
    )
    return features


def clips_of(dataset, n_samples):
    """Return the clips, cut or padded as ours are, with their labels and speakers."""
    window_s = n_samples / RATE_HZ
    windowing = Windowing(
        rate_hz=RATE_HZ, window_s=window_s, hop_s=window_s, pads_clips=True, crops_clips=True
    )
    windowed = dataset.windowed(windowing)
    starts = windowed.recordings.starts
    signal = windowed.recordings.signals[0].astype(np.int16)
    clips = np.stack([signal[start : start + n_samples] for start in starts])
    return clips, windowed.class_index[starts], windowed.group_index[starts]


def with_copies(clips):
    """Return the clips, then copies at another start and speed, as (copies, clips, samples)."""
    rng = np.random.default_rng(0)
    instants = np.arange(clips.shape[1], dtype=float)
    copies = np.stack([clips] * (1 + N_COPIES))
    for copy in copies[1:].reshape(-1, len(instants)):
        shift = rng.uniform(-MAX_SHIFT_SAMPLES, MAX_SHIFT_SAMPLES)
        speed = 1 + rng.uniform(-MAX_SPEED_CHANGE, MAX_SPEED_CHANGE)
        copy[:] = np.interp(shift + speed * instants, instants, copy)
    return copies


def as_int8(features, means, scales):
    return np.clip((features - means) * scales >> INPUT_SHIFT, -128, 127)


@cache
def noise_table(n_columns):
    """Return normal noise to draw rows from, as new noise would take most of the training time."""
    return np.random.default_rng(0).standard_normal((4096, n_columns), np.float32)


def train(design, X, labels):
    """Return float weights and biases, from AdamW on noisy inputs."""
    rng = np.random.default_rng(0)
    n_inputs = X.shape[1]
    n_coefficients = design.front_end.n_coefficients
    targets = np.eye(labels.max() + 1, dtype=np.float32)[labels]
    parameters = []
    for shape in ((n_inputs, design.n_hidden), (design.n_hidden, targets.shape[1])):
        parameters.append(rng.standard_normal(shape, np.float32) / shape[0] ** 0.5)
        parameters.append(np.zeros(shape[1], np.float32))
    hidden_weights, hidden_bias, output_weights, output_bias = parameters
    means = [np.zeros_like(each) for each in parameters]
    squares = [np.zeros_like(each) for each in parameters]
    # Another voice or microphone moves a coefficient alike in all frames.
    channel_noise = np.tile(noise_table(n_coefficients), n_inputs // n_coefficients)
    noise = design.feature_noise * noise_table(n_inputs) + design.channel_noise * channel_noise
    for step, batch in enumerate(rng.integers(len(X), size=(TRAINING_STEPS, BATCH_SIZE))):
        first = rng.integers(len(noise) - BATCH_SIZE)
        inputs = X[batch] + noise[first : first + BATCH_SIZE]
        hidden = np.maximum(inputs @ hidden_weights + hidden_bias, 0)
        errors = softmax(hidden @ output_weights + output_bias, axis=1) - targets[batch]
        hidden_errors = errors @ output_weights.T * (hidden > 0)
        gradients = (
            inputs.T @ hidden_errors,
            hidden_errors.sum(0),
            hidden.T @ errors,
            errors.sum(0),
        )
        rate = LEARNING_RATE * (1 - step / TRAINING_STEPS)
        for values, gradient, mean, square in zip(
            parameters, gradients, means, squares, strict=True
        ):
            mean += (1 - MOMENTUM) * (gradient - mean)
            square += (1 - SQUARES_MOMENTUM) * (gradient**2 - square)
            values -= rate * (mean / np.sqrt(square + 1e-12) + WEIGHT_DECAY * values)
    return parameters


def fit(design, features, labels):
    """Return an integer MLP for features of the shape (copies, clips, features)."""
    labels = np.tile(labels, len(features))
    features = features.reshape(len(labels), -1)
    means = np.rint(features.mean(axis=0)).astype(np.int64)
    deviations = np.maximum(features.std(axis=0), STEPS_PER_DEVIATION)
    scales = np.rint(2**INPUT_SHIFT * STEPS_PER_DEVIATION / deviations).astype(np.int64)
    X = as_int8(features, means, scales).astype(np.float32) / STEPS_PER_DEVIATION
    hidden_weights, hidden_bias, output_weights, output_bias = train(design, X, labels)
    weight_steps = np.abs(hidden_weights).max(axis=0) / MAX_WEIGHT
    sum_steps = weight_steps / STEPS_PER_DEVIATION
    activation_step = np.max(X @ hidden_weights + hidden_bias) / MAX_ACTIVATION
    output_step = np.abs(output_weights).max() / MAX_WEIGHT
    return Mlp(
        input_means=means,
        input_scales=scales,
        hidden_weights=rounded(hidden_weights / weight_steps),
        hidden_bias=rounded(hidden_bias / sum_steps),
        hidden_scales=rounded(2**32 * sum_steps / activation_step),
        output_weights=rounded(output_weights / output_step),
        output_bias=rounded(output_bias / (output_step * activation_step)),
    )


def rounded(values):
    return np.rint(values).astype(np.int64)


def whole_tiles(length):
    return length + -length % TILE


def padded(values):
    return np.pad(values, [(0, whole_tiles(length) - length) for length in values.shape])


def interleaved(weights):
    """Return the weights as the C reads them. SXTB16 takes the even bytes, then the odd ones."""
    weights = padded(weights)
    tiles = weights.reshape(len(weights) // TILE, TILE, -1, TILE)[:, [0, 2, 1, 3]]
    return tiles.transpose(2, 0, 3, 1).astype(np.int8)


def model_header(front_end, mlp, n_samples):
    length = front_end.frame_samples
    sizes = {
        "N_FEATURES": front_end.n_features,
        "N_INPUTS": whole_tiles(front_end.n_features),
        "N_HIDDEN": len(mlp.hidden_bias),
        "N_CLASSES": len(mlp.output_bias),
        "N_OUTPUTS": whole_tiles(len(mlp.output_bias)),
        "INPUT_SHIFT": INPUT_SHIFT,
    }
    arrays = mfcc_tables(front_end) | {
        "input_means": mlp.input_means.astype(np.int32),
        "input_scales": mlp.input_scales.astype(np.int16),
        "hidden_weights": interleaved(mlp.hidden_weights),
        "hidden_bias": mlp.hidden_bias.astype(np.int32),
        "hidden_scales": mlp.hidden_scales.astype(np.int32),
        "output_weights": interleaved(mlp.output_weights),
        "output_bias": padded(mlp.output_bias).astype(np.int32),
    }
    lines = [f"#define {name} {size}" for name, size in sizes.items()]
    for name, values in arrays.items():
        lines.append(f"static const {values.dtype}_t {name}[] __ALIGNED(4) = {braced(values)};")
    lines.append(f"static const Settings settings = {braced(front_end.settings(n_samples))};")
    lines.append(f"""static const arm_mfcc_instance_q15 mfcc = {{
        .dctCoefs = dct, .filterCoefs = band_weights, .windowCoefs = taper,
        .filterPos = band_starts, .filterLengths = band_lengths, .fftLen = {length},
        .nbMelFilters = {front_end.n_bands}, .nbDctOutputs = {front_end.n_coefficients},
        .rfft = {{
            .fftLenReal = {length}, .bitReverseFlagR = 1,
            .twidCoefRModifier = {TWIDDLE_LENGTH // length},
            .pTwiddleAReal = realCoefAQ15, .pTwiddleBReal = realCoefBQ15,
            .pCfft = &arm_cfft_sR_q15_len{length // 2},
        }},
    }};""")
    return "\n".join(lines)


def braced(values):
    return "{" + ", ".join(map(str, values.ravel().tolist())) + "}"


def measure(front_end, mlp, clips):
    """Return the firmware's instructions, flash and RAM, having checked its scores."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "model.h").write_text(model_header(front_end, mlp, clips.shape[1]))
        flags = library_flags(scratch, "math.h", "stdlib.h", "string.h")
        program = build([SOURCE], ["classify"], "cortex-m4", *M4_FLAGS, *flags, source=SOURCE)
    core = Core(program, counts=True)
    scores_address = core.place(padded(mlp.output_bias).astype(np.int32))
    counts = []
    for clip, scores in zip(clips, mlp.scores(extract(front_end, clips)), strict=True):
        core.call("classify", core.place(clip), scores_address)
        np.testing.assert_array_equal(core.read(scores_address, scores.shape), scores)
        counts.append(core.instructions)
    return max(counts), program.flash_bytes, program.static_ram_bytes + core.stack_bytes


class Search:
    """The training clips, and the validation accuracy of each design tried so far."""

    def __init__(self, training, n_samples):
        clips, self.labels, self.speakers = clips_of(training, n_samples)
        self.features = cache(partial(extract, clips=with_copies(clips)))
        self.n_classes = len(training.classes)
        self.accuracies = {}

    def validate(self, design):
        if design not in self.accuracies:
            features = self.features(design.front_end)
            accuracies = []
            for speaker in np.unique(self.speakers):
                is_kept = self.speakers != speaker
                mlp = fit(design, features[:, is_kept], self.labels[is_kept])
                accuracies.append(mlp.accuracy(features[0, ~is_kept], self.labels[~is_kept]))
            self.accuracies[design] = float(np.mean(accuracies))
        return self.accuracies[design]

    def tuned(self):
        """Return the best design of middle size."""
        best = Design(front_end=FrontEnd())
        for name, values in FRONT_END_CHOICES.items():
            front_ends = [replace(best.front_end, **{name: value}) for value in values]
            best = max((replace(best, front_end=each) for each in front_ends), key=self.validate)
        for name, values in TRAINING_CHOICES.items():
            best = max((replace(best, **{name: value}) for value in values), key=self.validate)
        return best

    def try_sizes(self, design):
        """Validate the design with other framings and hidden layers."""
        over_word = design.front_end
        over_window = replace(over_word, threshold_percent=0)
        front_ends = [reframed(over_word, *framing) for framing in WORD_FRAMINGS]
        front_ends += [reframed(over_window, *framing) for framing in WINDOW_FRAMINGS]
        for front_end in front_ends:
            max_hidden = max_hidden_units(front_end, self.n_classes)
            for n_hidden in HIDDEN_UNITS:
                self.validate(
                    replace(design, front_end=front_end, n_hidden=min(n_hidden, max_hidden))
                )

    def rough_instructions(self, design):
        front_end = design.front_end
        per_frame = INSTRUCTIONS_PER_SAMPLE * front_end.frame_samples
        per_frame += INSTRUCTIONS_PER_BAND * front_end.n_bands
        n_weights = design.n_hidden * (front_end.n_features + self.n_classes)
        return front_end.n_frames * per_frame + INSTRUCTIONS_PER_WEIGHT * n_weights


def reframed(front_end, frame_samples, n_frames, pooled_frames):
    n_bands = min(front_end.n_bands, MAX_BANDS.get(frame_samples, front_end.n_bands))
    return replace(
        front_end,
        frame_samples=frame_samples,
        n_frames=n_frames,
        pooled_frames=pooled_frames,
        n_bands=n_bands,
        n_coefficients=min(front_end.n_coefficients, n_bands),
    )


def max_hidden_units(front_end, n_classes):
    """Return the most that fit. Beside the weights, an input takes 6 bytes and a unit 8."""
    free_bytes = MAX_MODEL_BYTES - 6 * front_end.n_features
    n_weights = whole_tiles(front_end.n_features) + whole_tiles(n_classes)
    return free_bytes // (n_weights + 8) // TILE * TILE


def pareto_set(options, cost, accuracy):
    """Return, cheapest first, the options that are more accurate than all cheaper ones."""
    kept = []
    for option in sorted(options, key=lambda option: (cost(option), -accuracy(option))):
        if not kept or accuracy(option) > accuracy(kept[-1]):
            kept.append(option)
    return kept


def front(training, test, window_samples):
    """Return the points that are best in instructions against validation accuracy.

    Parameters
    ----------
    training, test : Dataset
        Clips of 16-bit sound at 8 kHz, whose groups are speakers.
    window_samples : int
        Each clip is cut or padded to this length.

    Returns
    -------
    list of Point
        The Pareto set of frames over the word, then that of frames over the whole window, each
        cheapest first. Accuracies are shares of the clips, and instructions are for one decision.
    """
    search = Search(training, window_samples)
    search.try_sizes(search.tuned())
    test_clips, test_labels, _ = clips_of(test, window_samples)
    counted_clips = test_clips[np.linspace(0, len(test_clips) - 1, COUNTED_CLIPS, dtype=int)]

    def point_of(design):
        mlp = fit(design, search.features(design.front_end), search.labels)
        test_accuracy = mlp.accuracy(extract(design.front_end, test_clips), test_labels)
        costs = measure(design.front_end, mlp, counted_clips)
        return Point(str(design), search.validate(design), test_accuracy, *costs)

    def best_points(designs):
        points = map(point_of, pareto_set(designs, search.rough_instructions, search.validate))
        return pareto_set(points, attrgetter("instructions"), attrgetter("validation_accuracy"))

    over_word = [each for each in search.accuracies if each.front_end.threshold_percent]
    over_window = [each for each in search.accuracies if each not in over_word]
    return best_points(over_word) + best_points(over_window)


def main():
    dataset = load("spoken-digits")
    window_samples = WindowOptions().apply(dataset).windowing.samples
    points = front(*by_subject(dataset, TEST_SPEAKERS), window_samples)
    header("CMSIS-DSP MFCC and int8 MLP", "Validation", "Test", "M4F", "Flash", "RAM")
    for description, validation, test, *counts in points:
        accuracies = (f"{100 * accuracy:.1f}" for accuracy in (validation, test))
        row(description, *accuracies, *(f"{count:,}" for count in counts))


if __name__ == "__main__":
    main()
