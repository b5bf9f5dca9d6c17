"""`retarget`: a saved run's classifier for another sensing matrix, with no training rows."""

import math
from pathlib import Path
from typing import Any, Literal, Self, cast

import numpy as np
from pydantic import model_validator

from nearsense.data.windows import cut, rate_of
from nearsense.errors import InputError
from nearsense.evaluation.splits import Split
from nearsense.hardware.compressive import Impairments, Pricing
from nearsense.hardware.files import CompressiveSection
from nearsense.hardware.sensing import Sensing, is_kind
from nearsense.learners.fitting import Fitter, adapt
from nearsense.learners.layers import Layer
from nearsense.learners.lda import Moments
from nearsense.learners.recipe import Recipe
from nearsense.learners.signal_domain import SignalModel
from nearsense.learners.signals import Signals
from nearsense.loading.schema import Schema
from nearsense.loading.sources import Source
from nearsense.model.record import Float64s, Int32s, Record, require
from nearsense.model.stored import parse_versioned
from nearsense.results.front import Front
from nearsense.results.points import Point
from nearsense.results.run_folder import checked
from nearsense.search.judging import Judge
from nearsense.search.request import Request, checked_seed
from nearsense.search.simulation import Design, Device, Stream, decisions
from nearsense.threads import blas_threads_taken


class SavedSignalModel(Record):
    """A `SignalModel` as a run stores it, with approach C's λ for each point."""

    format: Literal[1] = 1
    channel_figures: Float64s
    is_whole: bool
    counts: Int32s
    means: Float64s
    within: Float64s
    svm: Float64s | None
    balanced: bool
    approach: Literal["b", "c", "r"]
    snr_db: float | None
    flip_rate: float
    penalties: dict[str, float]
    costs: CompressiveSection | None

    @model_validator(mode="after")
    def _check(self) -> Self:
        classes, channels = len(self.counts), self.channel_figures.shape[-1]
        shapes = (self.channel_figures.shape, self.means.shape, self.within.shape)
        require(shapes == ((4, channels), (classes, channels), (channels, channels)), "bad shapes")
        require(self.svm is None or self.svm.shape == (classes, channels + 1), "bad SVM")
        return self

    @classmethod
    def of(
        cls, fitter: Fitter, penalties: dict[str, float], faults: Impairments, pricing: Pricing
    ) -> Self:
        model = fitter.signal_model
        signals, svm = model.signals, model.svm
        return cls(
            channel_figures=np.array([signals.mean, signals.variances, signals.low, signals.high]),
            is_whole=signals.is_whole,
            counts=model.moments.counts,
            means=model.moments.means,
            within=model.moments.within,
            svm=svm and np.column_stack([svm.weights, svm.bias]),
            balanced=model.balanced,
            approach=cast(Any, fitter.recipe.approach),
            snr_db=faults.snr_db,
            flip_rate=faults.flip_rate,
            penalties=penalties,
            costs=pricing.costs,
        )

    def opened(self) -> SignalModel:
        mean, variances, low, high = self.channel_figures
        return SignalModel(
            Signals(mean=mean, variances=variances, low=low, high=high, is_whole=self.is_whole),
            Moments(self.counts, self.means, self.within),
            None if self.svm is None else Layer(self.svm[:, :-1], self.svm[:, -1]),
            self.balanced,
        )


def retarget(
    front: Front,
    sensing: Any = None,
    *,
    point: str | None = None,
    measurements: int | None = None,
    seed: int | None = None,
    test: Source | None = None,
) -> Front:
    """Adapt one point of a `compress` run with approach r, b or c to another matrix.

    Parameters
    ----------
    sensing : str, array or path, optional
        A matrix, or a kind to draw from `seed`. By default, the run's own kind and next seed.
    point : str, optional
        Whose bits, and by default whose number of measurements, to keep.
    test : Dataset, or anything that `load` reads, optional
        Labelled signals to test the result on. Without them its accuracy is unknown: NaN.
    """
    if front.signal_model is None:
        raise InputError("This run is tied to its sensing. Make one with `approach='r'`.")
    path = Path(str(front.signal_model_file))
    saved = checked(
        parse_versioned(SavedSignalModel, path, front.signal_model, 1), path, front.signal_model
    )
    old, options = front.point(point), front.options
    seed = checked_seed((options.get("seed", 0) + 1) % 2**32 if seed is None else seed)
    if sensing is None and (sensing := options.get("sensing", "own")) == "own":
        raise InputError("The run used your own matrix. Give the new one with `sensing`.")
    recipe = Recipe(head="lda" if saved.svm is None else "svm", approach=saved.approach, seed=seed)
    usual = [old.measurements or 0] if is_kind(sensing) else []
    counts, framing = usual if measurements is None else [measurements], old.model.framing
    windowing = framing and framing.windowing(old.model.inputs, None)
    names = windowing.cells if windowing else front.channels
    new = Sensing.several(recipe.sensing(sensing), counts, names, seed)[0]
    impairments = Impairments(bits=old.bits, snr_db=saved.snr_db, flip_rate=saved.flip_rate)
    penalty = saved.penalties.get(old.id, 0.0)
    with blas_threads_taken(keep=1):
        measuring = adapt(saved.opened(), new, impairments, recipe, penalty)
        bits = max(old.coefficient_bits, 2)
        model = measuring.lower(front.channels, old.model.labels, bits, framing)
    figures = Pricing(saved.costs).figures(new.matrix, old.bits)
    scored: dict[str, Any] = {"test_accuracy": math.nan, "test_interval": (math.nan, math.nan)}
    rows, chance = 0, math.nan
    text = f"Retargeted from {old.id} with no training rows; not tested."
    if test is not None:
        data = Schema.of(front).labelled(test, front.channels)
        if windowing:
            rate_of(data.source, data.timing, windowing.rate_hz, None)
        data = (cut(data, windowing) if windowing else data).with_classes(model.labels)
        design = Design(power=0, setting={}, build=lambda _: Device(measuring.sensor, model))
        labels = decisions(
            [design], None, data, np.arange(rows := len(data)), (seed, Stream.TEST), 1
        )
        request = Request.of(
            None, None, front.metric, seed, 1, background=options.get("background")
        )
        judge = Judge(data, request, None)
        scored, chance = judge.in_full(labels[0], framing), judge.chance_accuracy
        text = text.replace(
            "not tested", f"tested on the {rows:,} rows of {Path(data.source).name}"
        )
    scored["validation_accuracy"] = math.nan
    split = Split(
        method="test set" if rows else "untested",
        by=front.split.by,
        folds=1,
        training_rows=front.split.training_rows,
        test_rows=rows,
        description=text,
    )
    changed = {
        "options": options | {"sensing": new.kind, "seed": seed},
        "split": split,
        "chance_accuracy": chance,
        "points": [Point.of(model, "p0", classifier=recipe.head, **figures, **scored)],
        "recommended_id": "p0",
        "baselines": {},
    }
    kept = saved.model_copy(update={"penalties": {"p0": penalty}})
    return Front(**dict(front) | changed).with_signal_model(kept.model_dump_json().encode())
