"""`retarget`: a saved run's classifier for another sensing matrix, with no training rows."""

import math
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from nearsense.api.assembly import with_caveats
from nearsense.api.front import Front
from nearsense.api.new_data import NewData
from nearsense.api.points import Point
from nearsense.errors import InputError
from nearsense.evaluation.folds import count_decisions
from nearsense.evaluation.splits import SplitSummary, row_word
from nearsense.hardware.compressive import Impairments, MatrixSetting, Pricing
from nearsense.hardware.sensing import MatrixSource, Sensing, is_kind
from nearsense.learners.lda import Lda
from nearsense.learners.registry import sensing_for
from nearsense.learners.svm import Svm
from nearsense.loading.sources import Source
from nearsense.model.device import Device
from nearsense.pipeline.testing import test_device
from nearsense.results.signal_model import SavedSignalModel
from nearsense.search.options import checked_seed
from nearsense.threads import single_threaded_blas

MIN_COEFFICIENT_BITS = 2
UNCHECKED_TEST_SET = (
    "The run keeps no training rows to compare the test data with. If it was trained on any of "
    "them, expect less."
)


def retarget(
    front: Front,
    sensing: MatrixSource | None = None,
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
    saved = SavedSignalModel.parse(Path(str(front.signal_model_file)), front.signal_model)
    old = front.point(point)
    if seed is None:
        seed = (front.options.get("seed", 0) + 1) % 2**32
    seed = checked_seed(seed)
    matrix = _new_matrix(front, old, sensing, measurements, seed)
    impairments = Impairments(bits=old.bits, snr_db=saved.snr_db, flip_rate=saved.flip_rate)
    setting = MatrixSetting(matrix, impairments, Pricing(saved.costs), old.model.framing)
    learner = (Lda if saved.svm is None else Svm)(approach=saved.approach)
    penalty = saved.penalties.get(old.id, 0.0)
    with single_threaded_blas():
        classifier = learner.adapt(saved.opened(), setting, penalty, seed)
        lowered = classifier.lower(max(old.coefficient_bits, MIN_COEFFICIENT_BITS))
    model = lowered.model(old.model.channels, old.model.labels, old.model.framing)

    summary = SplitSummary(
        method="untested",
        by=front.split.by,
        folds=1,
        training_rows=front.split.training_rows,
        test_rows=0,
        description=f"Retargeted from {old.id} with no training rows.",
    )
    figures: dict[str, Any] = {"test_accuracy": math.nan, "test_interval": (math.nan, math.nan)}
    chance_accuracy = math.nan
    if test is not None:
        dataset = NewData.of(front, model).labelled(test, model.channels)
        n_rows = count_decisions(dataset, np.arange(len(dataset)))
        description = (
            f"{summary.description} Tested on the {n_rows:,} {row_word(dataset)} of "
            f"{PurePath(dataset.source).name}."
        )
        details = {"method": "test set", "test_rows": n_rows, "description": description}
        summary = summary.model_copy(update=details | {"caveats": [UNCHECKED_TEST_SET]})
        device = Device(classifier.sensor, model)
        tested, chance_accuracy = test_device(device, dataset, front.metric, seed)
        figures = with_caveats(tested, summary, chance_accuracy)
    cost = setting.pricing.cost(matrix.matrix, old.bits)
    figures |= cost.figures | {"power": cost.power, "validation_accuracy": math.nan}
    changed = {
        "options": front.options | {"sensing": matrix.kind, "seed": seed},
        "split": summary,
        "chance_accuracy": chance_accuracy,
        "points": [Point.of(model, "p0", classifier=learner.title, **figures)],
        "recommended_id": "p0",
        "baselines": {},
    }
    kept = saved.model_copy(update={"penalties": {"p0": penalty}})
    return Front(**dict(front) | changed).with_signal_model(kept.model_dump_json().encode())


def _new_matrix(
    front: Front, old: Point, sensing: MatrixSource | None, measurements: int | None, seed: int
) -> Sensing:
    if sensing is None:
        sensing = front.options.get("sensing", "own")
        if sensing == "own":
            raise InputError("The run used your own matrix. Give the new one with `sensing`.")
    if measurements is None and is_kind(sensing):
        measurements = old.measurements
    model = old.model
    names = model.channels if model.framing is None else model.framing.cell_names(model.inputs)
    counts = [] if measurements is None else [measurements]
    return Sensing.for_counts(sensing_for(sensing, "r"), counts, names, seed)[0]
