"""`compress`: accuracy against the number of measurements."""

import os
from collections.abc import Sequence
from itertools import product

import numpy as np

from nearsense.api.assembly import front_of
from nearsense.api.front import Front
from nearsense.api.preparation import WindowOptions, read_and_split
from nearsense.data.framing import Framing
from nearsense.errors import InputError
from nearsense.evaluation.candidate import POINTS
from nearsense.evaluation.metrics import Metric
from nearsense.hardware.compressive import Impairments, MatrixSetting, Pricing
from nearsense.hardware.sensing import MatrixSource, Sensing, is_kind
from nearsense.learners.linear import LinearLearner
from nearsense.learners.measuring import DEFAULT_WEIGHT_BITS, check_weight_bits, iterative_error
from nearsense.learners.registry import head_name, measurement_learner, sensing_for
from nearsense.learners.signals import Signals
from nearsense.loading.sources import Source
from nearsense.model.memory import Size
from nearsense.pipeline.selection import Procedure
from nearsense.pipeline.testing import Outcome, run_pipeline
from nearsense.results.signal_model import SavedSignalModel
from nearsense.search.measurements import MeasurementSearch
from nearsense.search.options import SearchOptions, checked_jobs
from nearsense.threads import single_threaded_blas

DEFAULT_MEASUREMENTS = (2, 4, 8, 16, 32, 64, 128)
MAX_POINTS = 200
type Counts = int | Sequence[int] | None


def compress(
    data: Source,
    *,
    measurements: Counts = None,
    sensing: MatrixSource | None = None,
    head: str | None = None,
    approach: str = "a",
    bits: Counts = None,
    coefficient_bits: Counts = None,
    snr_db: float | None = None,
    flip_rate: float = 0.0,
    hardware: str | os.PathLike[str] | None = None,
    max_flash: Size = None,
    max_ram: Size = None,
    rate_hz: float | None = None,
    window_s: float | None = None,
    hop_s: float | None = None,
    background: object = None,
    smoothing: int = 1,
    budgets: float | Sequence[float] | None = None,
    min_accuracy: float | None = None,
    test: Source | None = None,
    metric: Metric = "accuracy",
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Front:
    """Find the accuracy of classifying from a few projections of each row.

    Parameters
    ----------
    data : Dataset, or anything that `load` reads
    measurements, bits, coefficient_bits : int or list of int, optional
        The front has a point for each combination. By default measurements double from 2 to 128
        and are not quantised, and coefficients have 8 bits where those suffice.
    sensing : str, array or path, optional
        A kind of matrix, or your own, of which a point uses the first rows. By default,
        "learned" with approach a.
    head, approach, snr_db, flip_rate, max_flash, max_ram
        As for `CompressiveClassifier`.
    hardware : path, optional
        A file whose `[compressive]` table prices the points in µW. Otherwise power is M / N.
    rate_hz, window_s, hop_s, background, smoothing
        As for `tune`, but windows cannot overlap.
    budgets, min_accuracy, test, metric, seed, jobs, scheduler
        As for `tune`.
    """
    search_options = SearchOptions.of(budgets, min_accuracy, metric, seed)
    windows = WindowOptions(
        rate_hz=rate_hz, window_s=window_s, hop_s=hop_s, background=background, smoothing=smoothing
    )
    n_jobs = checked_jobs(jobs)
    approach = str(approach).lower()
    head = head_name(head, approach)
    widths = _sorted_counts(coefficient_bits) or [None]
    for width in widths:
        check_weight_bits(width)
    weight_bits = max(width or DEFAULT_WEIGHT_BITS[0] for width in widths)
    learner = measurement_learner(head, approach, max_flash, max_ram, weight_bits=weight_bits)
    sensing = sensing_for(sensing, approach)
    if (head, approach) == ("svm", "c"):
        raise iterative_error()
    pricing = Pricing.read(hardware)
    sensors = [
        Impairments(bits=each, snr_db=snr_db, flip_rate=flip_rate)
        for each in _sorted_counts(bits) or [None]
    ]

    split = read_and_split(data, test, windows, search_options.seed)
    channels = split.training.channels
    windowing = split.training.windowing
    if windowing is not None and windowing.hop_s < windowing.window_s:
        raise InputError(
            "A compressive sensor measures one window at a time. Give a `hop_s` of at least "
            "`window_s`."
        )
    framing = None if windowing is None else Framing.as_recorded(windowing, len(channels))
    names = channels if framing is None else framing.cell_names(channels)
    matrices = _matrices(sensing, measurements, names, search_options.seed)
    n_points = len(matrices) * len(sensors) * len(widths)
    if n_points > MAX_POINTS:
        raise InputError(
            f"That makes {n_points:,} points, over the limit of {MAX_POINTS}. Ask for fewer."
        )
    settings = [MatrixSetting(*pair, pricing, framing) for pair in product(matrices, sensors)]
    search = MeasurementSearch(
        options=search_options, settings=settings, learner=learner, coefficient_bits=widths
    )

    procedure = Procedure(searches=[search], options=search_options, memory=learner.memory)
    outcome = run_pipeline(split, procedure, n_jobs, scheduler)
    Signals.of(outcome.data.training_set()).warn_of_wide_channel(channels)
    options = {
        "sensing": matrices[0].kind,
        "head": head,
        "approach": approach,
        "snr_db": None if snr_db is None else float(snr_db),
        "flip_rate": float(flip_rate),
        "hardware": None if hardware is None else str(hardware),
    }
    options |= learner.memory.options | windows.saved(windowing)
    front = front_of(outcome, search_options, options, pricing.unit)
    if isinstance(learner, LinearLearner) and approach != "a":
        return _with_signal_model(front, outcome, learner, settings[0])
    return front


def _matrices(
    sensing: MatrixSource, measurements: Counts, names: Sequence[str], seed: int
) -> list[Sensing]:
    counts = [count for count in _sorted_counts(measurements) if count is not None]
    if is_kind(sensing) and not counts:
        counts = sorted({min(count, len(names)) for count in DEFAULT_MEASUREMENTS})
    return Sensing.for_counts(sensing, counts, names, seed)


def _with_signal_model(
    front: Front, outcome: Outcome, learner: LinearLearner, setting: MatrixSetting
) -> Front:
    """Add what `retarget` needs to do without the training rows."""
    with single_threaded_blas():
        model = learner.signal_model(outcome.data.training_set())
    penalties = {
        point.id: validated.fitted.hyperparameters["penalty"]
        for point, (validated, _) in zip(front.points, outcome.series[POINTS], strict=True)
    }
    saved = SavedSignalModel.of(model, learner.approach, setting, penalties)
    return front.with_signal_model(saved.model_dump_json().encode())


def _sorted_counts(values: Counts) -> list[int | None]:
    numbers = [] if values is None else np.atleast_1d(values).tolist()
    if not all(isinstance(number, int) for number in numbers):
        raise InputError(f"{values!r} is not a list of whole numbers. Give some such as [8, 16].")
    return sorted(set(numbers))
