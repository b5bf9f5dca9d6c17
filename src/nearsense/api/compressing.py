"""`compress`: accuracy against the number of measurements."""

import itertools
import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from nearsense.api.retargeting import SavedSignalModel
from nearsense.data.dataset import Dataset
from nearsense.errors import InputError
from nearsense.evaluation.splits import Metric
from nearsense.evaluation.validation import MAX_VALIDATION_ROWS, Validation
from nearsense.hardware.compressive import Impairments, Pricing
from nearsense.hardware.sensing import LEARNED, Sensing, is_kind
from nearsense.io.images import Shape
from nearsense.learners.fitting import Fitter
from nearsense.learners.measuring import Measuring, check_weight_bits, iterative_error
from nearsense.learners.recipe import Recipe
from nearsense.loading.sources import Source
from nearsense.model.framing import Framing
from nearsense.model.memory import Size
from nearsense.results.front import Front
from nearsense.search.candidate import POINTS, Candidate, Series, Task, rate
from nearsense.search.choice import unaffordable
from nearsense.search.protocol import Picks, Search, Wanted, build_front, plan_for
from nearsense.search.request import Request
from nearsense.search.simulation import Design, Device
from nearsense.search.workers import in_parallel, long_jobs

log = logging.getLogger("nearsense")

DEFAULT_MEASUREMENTS = (2, 4, 8, 16, 32, 64, 128)
MAX_SETTINGS = 200
UNSET: list[int | None] = [None]
Several = int | Sequence[int] | None


def compress(
    data: Source,
    *,
    measurements: Several = None,
    sensing: Any = None,
    head: str | None = None,
    approach: str = "a",
    bits: Several = None,
    coefficient_bits: Several = None,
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
    windows = {"rate_hz": rate_hz, "window_s": window_s, "hop_s": hop_s, "smoothing": smoothing}
    request = Request.of(
        budgets,
        min_accuracy,
        metric,
        seed,
        jobs,
        scheduler=scheduler,
        background=background,
        **windows,
    )
    if window_s is not None and (hop_s or window_s) < window_s:
        raise InputError(
            "A compressive sensor measures one window at a time. Give a `hop_s` of at least `window_s`."
        )
    balanced = metric == "balanced"
    recipe = Recipe.of(head, approach, max_flash, max_ram, balanced=balanced, seed=request.seed)
    sensing = recipe.sensing(sensing)
    if (recipe.head, recipe.approach) == ("svm", "c"):
        raise iterative_error()
    pricing = Pricing.read(hardware)
    plan = plan_for(data, test, request)
    sensors = [
        Impairments(bits=each, snr_db=snr_db, flip_rate=flip_rate)
        for each in [*_listed(bits)] or UNSET
    ]
    widths = [*_listed(coefficient_bits)] or UNSET
    for width in widths:
        check_weight_bits(width)
    recipe = replace(recipe, weight_bits=max(width or 8 for width in widths))
    names, counts = plan.training.channels, _listed(measurements)
    if is_kind(sensing) and not counts:
        counts = sorted({min(count, len(names)) for count in DEFAULT_MEASUREMENTS})
    matrices = Sensing.several(sensing, counts, names, request.seed)
    if (count := len(matrices) * len(sensors) * len(widths)) > MAX_SETTINGS:
        raise InputError(
            f"That makes {count:,} points, over the limit of {MAX_SETTINGS}. Ask for fewer."
        )
    settings = [Setting(*combination) for combination in itertools.product(matrices, sensors)]
    search = CompressSearch(request, recipe, settings, widths, pricing)
    options = {
        "sensing": matrices[0].kind,
        "head": recipe.head,
        "approach": recipe.approach,
        "snr_db": snr_db and float(snr_db),
        "flip_rate": float(flip_rate),
        "hardware": hardware and str(hardware),
    }
    front = build_front(plan, search, options | recipe.memory.options, pricing.unit)
    if recipe.approach == "a":
        return front
    assert search.fitter is not None
    by_key = {(len(each.sensing.matrix), each.impairments.bits): each for each in settings}
    penalties = {
        point.id: search.fitter.penalty(*by_key[point.measurements or 0, point.bits])
        for point in front.points
    }
    saved = SavedSignalModel.of(search.fitter, penalties, sensors[0], pricing)
    return front.with_signal_model(saved.model_dump_json().encode())


class Setting(NamedTuple):
    sensing: Sensing
    impairments: Impairments


class CompressSearch(Search):
    """Every setting that was asked for becomes a point, so there is nothing to search among.

    Once it has run, `fitter` is that of all training rows, from which `retarget` works.
    """

    def __init__(
        self,
        request: Request,
        recipe: Recipe,
        settings: list[Setting],
        widths: Sequence[int | None],
        pricing: Pricing,
    ) -> None:
        super().__init__(request, ())
        self.recipe, self.pricing = recipe, pricing
        priced = sorted(itertools.product(settings, widths), key=lambda pair: self._power(pair[0]))
        most = max(request.budgets, default=np.inf)
        if min(request.budgets, default=np.inf) < (least := self._power(priced[0][0])):
            raise unaffordable(min(request.budgets), least)
        self.affordable = [pair for pair in priced if self._power(pair[0]) <= most]
        self.fitter: Fitter | None = None

    def run(self, task: Task) -> Series:
        request, training = self.request, task.training
        validation = Validation.of(training, request.metric, request.seed, MAX_VALIDATION_ROWS)
        validation = validation.first_steady_folds(training)
        designs, self.fitter = self._designs(task, range(len(self.affordable)), validation)
        candidates = rate({POINTS: designs}, task, validation, request.seed)[POINTS]
        fitting = self._fitting(candidates)
        return {POINTS: request.asked_of(fitting) or fitting}

    def _fitting(self, candidates: list[Candidate]) -> list[Candidate]:
        memory, models = self.recipe.memory, [candidate.design.model for candidate in candidates]
        fits = [memory.holds(model.data_bytes, model.ram_bytes) for model in models]
        if not any(fits):
            raise memory.too_small(f"A model of {min(m.data_bytes for m in models):,} bytes")
        if not all(fits):
            log.warning(
                "Left out %d points that need more `max_flash` or `max_ram`.", fits.count(False)
            )
        return sorted(itertools.compress(candidates, fits), key=lambda candidate: candidate.power)

    def counterparts(
        self, task: Task, wanted: Sequence[Wanted], policies: Sequence[float]
    ) -> Picks:
        return Picks(self._designs(task, [each.twin_key for each in wanted], None)[0])

    def _designs(
        self, task: Task, places: Sequence[Any], validation: Validation | None
    ) -> tuple[list[Design], Fitter]:
        """For some `places` in `affordable`."""
        settings = list(dict.fromkeys(self.affordable[place][0] for place in places))
        training = task.training
        windowing, smoothing = training.windowing, self.request.smoothing
        framing = (
            Framing.as_recorded(windowing, len(windowing.channels), smoothing)
            if windowing
            else None
        )

        def fitter(rows: Dataset, effort: float) -> Fitter:
            return Fitter(
                rows.X,
                rows.class_index,
                len(rows.classes),
                self.recipe,
                group_index=rows.group_index,
                image_width=_image_width(rows),
                effort=effort,
            )

        fitters: dict[int | None, Fitter] = {None: fitter(training, 1)}
        if validation:
            for fold, _ in validation.parts():
                fitters[fold] = fitter(training.rows(validation.without(fold)), validation.effort)
        if self.recipe.approach != "a":
            task.report("Training on whole signals")
        is_learned = settings[0].sensing.kind == LEARNED
        in_parallel(lambda each: each.prepare(is_learned), fitters.values(), task.jobs)

        report = task.report

        def fit(key: tuple[Setting, int | None]) -> Measuring:
            setting, fold = key
            if fold is None:
                report(f"Training for {len(setting.sensing.matrix)} measurements")
            return fitters[fold].fit(setting.sensing, setting.impairments)

        keys = list(itertools.product(settings, fitters))
        fitted = dict(zip(keys, long_jobs(fit, keys, task.jobs), strict=True))

        if validation:
            fitted[keys[0]].check_scales(training.recorded.channels)

        def design(place: int) -> Design:
            setting, width = self.affordable[place]

            @cache
            def build(fold: int | None) -> Device:
                measuring = fitted[setting, fold]
                return Device(
                    measuring.sensor,
                    measuring.lower(training.recorded.channels, training.classes, width, framing),
                )

            figures = self.pricing.figures(
                fitted[setting, None].sensor.sensing.matrix, setting.impairments.bits
            )
            is_linear = self.recipe.head == "mlp" and fitted[setting, None].samples is None
            figures["classifier"] = "softmax" if is_linear else self.recipe.head
            return Design(power=figures.pop("power"), setting=figures, build=build, twin_key=place)

        return list(map(design, places)), fitters[None]

    def _power(self, setting: Setting) -> float:
        """At least: how many entries a learned matrix will have is not yet known."""
        matrix = setting.sensing.matrix * (setting.sensing.kind != LEARNED)
        return self.pricing.figures(matrix, setting.impairments.bits)["power"]


def _image_width(data: Dataset) -> int | None:
    """Of grey images; 0 if the rows are known to be something else, and None if that is unknown."""
    shape = Shape.named_by(data.channels)
    if shape and not shape.is_colour:
        return shape.width
    return 0 if shape or data.windowing else None


def _listed(values: Several) -> list[int]:
    numbers = [] if values is None else np.atleast_1d(values).tolist()
    if not all(isinstance(number, int) for number in numbers):
        raise InputError(f"{values!r} is not a list of whole numbers. Give some such as [8, 16].")
    return sorted(set(numbers))
