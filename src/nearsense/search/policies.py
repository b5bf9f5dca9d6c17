"""Run-time switching: stay in a low-power setting, and step up only when its model is unsure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from nearsense.arrays import Floats, Ints, Mask
from nearsense.evaluation.candidate import FittedCandidate
from nearsense.evaluation.choice import pareto
from nearsense.evaluation.cross_validation import Validated
from nearsense.evaluation.replay import NOISE_DRAWS, Replay, replay
from nearsense.evaluation.training_data import TrainingData
from nearsense.hardware.noise import Purpose
from nearsense.model.device import (
    Conditions,
    Device,
    SwitchingDevice,
    switch_each_repeat,
    timer_period_s,
)
from nearsense.threads import map_in_threads

UNSURE_SHARES = (0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.55)
MAX_ROWS = 5000
ROWS_FOR_MARGINS = 1000
MAX_POINTS = 10
MAX_POLICIES = 3
MIN_SAVING = 1.3
# Where a front is flat, any saving at equal accuracy is chance.
MIN_ACCURACY_GAP = 0.01
# A policy may make this many times the best point's errors, and this share of errors more.
MAX_ERROR_RATIO = 2
MAX_EXTRA_ERROR = 0.02


@dataclass(frozen=True, kw_only=True, eq=False)
class SwitchingPolicy:
    """Two points with their validation figures. `low` is unsure of a share of its training rows."""

    low: Validated
    high: Validated
    unsure_share: float
    power: float
    validation_accuracy: float

    def device(self, data: TrainingData) -> SwitchingDevice:
        low = self.low.fitted.device
        margins = _margins([low], data, np.arange(len(data.dataset)))[0]
        margin = int(margins[UNSURE_SHARES.index(self.unsure_share)])
        return SwitchingDevice(low, self.high.fitted.device, margin)

    def power_at(self, high_share: float) -> float:
        return _mean_power(self.low.fitted, self.high.fitted, high_share)


@dataclass(frozen=True, kw_only=True, eq=False)
class _Readings:
    """Every point's decisions on the validation rows, with the shape (points, repeats, rows).

    `margin_ranks` counts the `UNSURE_SHARES` at which the first reading is still sure.
    """

    first: Ints
    second: Ints
    margin_ranks: Ints
    truth: Ints
    weights: Floats
    is_first: Mask | None

    def accuracy(self, labels: Ints) -> float:
        return float(np.mean((labels == self.truth) @ self.weights) / self.weights.sum())


def propose_policies(points: Sequence[Validated], data: TrainingData) -> list[SwitchingPolicy]:
    """Return the Pareto set of policies between any two points, on their validation rows."""
    if len(points) < 2 or not _can_switch(points[0].fitted):
        return []
    spaced = np.unique(np.linspace(0, len(points) - 1, MAX_POINTS).round().astype(int))
    points = [points[index] for index in spaced]
    readings = _read(points, data)
    policies = []
    for low, high in combinations(range(len(points)), 2):
        if not _are_on_one_board(points[low].fitted, points[high].fitted):
            continue
        # These rows and this noise are not quite those that the points were validated on.
        offset = points[high].validation_accuracy - readings.accuracy(readings.second[high])
        for rank, share in enumerate(UNSURE_SHARES):
            is_unsure = readings.margin_ranks[low] <= rank
            labels, is_high = switch_each_repeat(
                readings.first[low], readings.second[high], is_unsure, readings.is_first
            )
            policy = SwitchingPolicy(
                low=points[low],
                high=points[high],
                unsure_share=share,
                power=_mean_power(points[low].fitted, points[high].fitted, float(is_high.mean())),
                validation_accuracy=float(np.clip(readings.accuracy(labels) + offset, 0, 1)),
            )
            policies.append(policy)
    return pareto(policies)


def worth_offering(
    policies: Sequence[SwitchingPolicy], points: Sequence[Validated]
) -> list[SwitchingPolicy]:
    """Return those near the best accuracy that save most over equally accurate fixed points."""
    accuracies = [point.validation_accuracy for point in points]
    log_powers = np.log([point.power for point in points])
    max_error = MAX_ERROR_RATIO * (1 - accuracies[-1]) + MAX_EXTRA_ERROR
    n_rows = min(points[0].n_decisions, MAX_ROWS)

    def saving(policy: SwitchingPolicy) -> float:
        """The best of hundreds is biased upwards, so a standard error comes off its accuracy."""
        accuracy = policy.validation_accuracy
        accuracy -= (accuracy * (1 - accuracy) / n_rows) ** 0.5
        return float(np.exp(np.interp(accuracy, accuracies, log_powers)) / policy.power)

    offered: dict[Validated, SwitchingPolicy] = {}
    for policy in sorted(policies, key=saving, reverse=True):
        gap = policy.high.validation_accuracy - policy.low.validation_accuracy
        is_useful = 1 - policy.validation_accuracy <= max_error and gap >= MIN_ACCURACY_GAP
        if is_useful and saving(policy) >= MIN_SAVING:
            offered.setdefault(policy.high, policy)
    return pareto(list(offered.values())[:MAX_POLICIES])


def _read(points: Sequence[Validated], data: TrainingData) -> _Readings:
    validation = points[0].validation
    is_table = data.dataset.windowing is None
    step = len(validation.all_rows) // MAX_ROWS + 1 if is_table else 1
    period_s = timer_period_s([point.fitted.model for point in points])

    def read_fold(fold: int) -> tuple[list[Replay], list[Replay], Ints]:
        devices = [point.fits[fold].device for point in points]
        rows = validation.rows[fold][::step]
        conditions = Conditions(
            seed=(data.seed, Purpose.VALIDATION, fold),
            n_draws=validation.n_draws,
            period_s=period_s,
        )
        first = replay(devices, data.dataset, rows, replace(conditions, with_margins=True))
        second = replay(devices, data.dataset, rows, replace(conditions, is_second_reading=True))
        limits = _margins(devices, data, np.flatnonzero(data.folds.fold_of_row != fold))
        margin_ranks = [
            np.searchsorted(own_limits, _margins_of(each), side="right")
            for own_limits, each in zip(limits, first, strict=True)
        ]
        return first, second, np.array(margin_ranks)

    firsts, seconds, margin_ranks = zip(*map_in_threads(read_fold, validation.rows), strict=True)

    def labels_of(by_fold: Sequence[list[Replay]]) -> Ints:
        return np.concatenate(
            [[each.decisions.labels for each in fold] for fold in by_fold], axis=2
        )

    truth = np.concatenate([fold[0].truth.class_index for fold in firsts])
    windows = [fold[0].decisions.windows for fold in firsts]
    return _Readings(
        first=labels_of(firsts),
        second=labels_of(seconds),
        margin_ranks=np.concatenate(margin_ranks, axis=2),
        truth=truth,
        weights=validation.weights(truth),
        is_first=None if is_table else np.concatenate([each.is_first for each in windows]),
    )


def _margins(devices: Sequence[Device], data: TrainingData, rows: Ints) -> Ints:
    """Return each device's margin for each of the `UNSURE_SHARES`, on rows that it trained on.

    Scores have no common scale between models, but these shares do.
    """
    conditions = Conditions(
        seed=(data.seed, Purpose.TRAINING),
        n_draws=NOISE_DRAWS,
        max_decisions=ROWS_FOR_MARGINS,
        with_margins=True,
    )
    replays = replay(devices, data.dataset, rows, conditions)
    quantiles = [np.quantile(_margins_of(each), UNSURE_SHARES, method="higher") for each in replays]
    return np.array(quantiles, np.int64) + 1


def _margins_of(replayed: Replay) -> Ints:
    assert replayed.decisions.margins is not None
    return replayed.decisions.margins


def _mean_power(low: FittedCandidate, high: FittedCandidate, high_share: float) -> float:
    """A row of a table is paid for twice. A window is sensed once, but each change has a price."""
    if low.model.framing is None:
        return low.power + high_share * high.power
    changes = high.device.sensor.switching_power + low.device.sensor.switching_power
    return low.power + high_share * (high.power - low.power + changes)


def _are_on_one_board(low: FittedCandidate, high: FittedCandidate) -> bool:
    """Parts that are compared on one front are alternatives, and no device has both."""
    return low.device.sensor.part_names <= high.device.sensor.part_names


def _can_switch(fitted: FittedCandidate) -> bool:
    """A change of setting empties the window, which overlap and smoothing both rely on."""
    framing = fitted.model.framing
    if fitted.model.projection:
        return False
    return framing is None or (framing.hop_s >= framing.window_s and framing.smoothing == 1)
