"""Run-time switching: stay in a low-power setting, and step up only when its model is unsure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from nearsense.arrays import Floats, Ints, Mask
from nearsense.data.framing import timer_period_s
from nearsense.evaluation.candidate import FittedCandidate
from nearsense.evaluation.choice import cheapest_rival, pareto
from nearsense.evaluation.cross_validation import Validated
from nearsense.evaluation.replay import NOISE_DRAWS, Replay, replay
from nearsense.evaluation.training_data import TrainingData
from nearsense.hardware.noise import Purpose
from nearsense.model.device import (
    Conditions,
    Device,
    SwitchingDevice,
    shared_period_s,
    switch_each_repeat,
)
from nearsense.search.pairs import Pair
from nearsense.search.part_space import MAX_TIMING_ERROR
from nearsense.threads import map_in_threads

UNSURE_SHARES = (0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.55)
MAX_ROWS = 5000
ROWS_FOR_MARGINS = 1000
MAX_POINTS = 16
MAX_POLICIES = 3
MIN_SAVING = 1.3
# Where a front is flat, any saving at equal accuracy is chance.
MIN_ACCURACY_GAP = 0.01
# A policy may make this many times the best point's errors, and this share of errors more.
MAX_ERROR_RATIO = 2
MAX_EXTRA_ERROR = 0.02


@dataclass(frozen=True, kw_only=True, eq=False)
class SwitchingPolicy:
    """A pair with its validation figures. `unsure_share` is of the low point's training rows."""

    pair: Pair
    unsure_share: float
    high_share: float
    power: float
    validation_accuracy: float

    def device(self, data: TrainingData) -> SwitchingDevice:
        low = self.pair.low.fitted.device
        margins = _margins([low], data, np.arange(len(data.dataset)))[0]
        margin = int(margins[UNSURE_SHARES.index(self.unsure_share)])
        return SwitchingDevice(low, self.pair.high.fitted.device, margin, self.pair.stops_early)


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
    points = [point for point in points if _can_switch(point.fitted)]
    if len(points) < 2:
        return []
    spaced = np.unique(np.linspace(0, len(points) - 1, MAX_POINTS).round().astype(int))
    points = [points[index] for index in spaced]
    readings = _read(points, data)
    policies = []
    for low, high in combinations(range(len(points)), 2):
        pair = Pair(points[low], points[high])
        if not pair.is_one_device:
            continue
        second = (readings.first if pair.stops_early else readings.second)[high]
        is_first = None if pair.stops_early else readings.is_first
        # These rows and this noise are not quite those that the points were validated on.
        offset = points[high].validation_accuracy - readings.accuracy(second)
        for rank, share in enumerate(UNSURE_SHARES):
            is_unsure = readings.margin_ranks[low] <= rank
            labels, is_high = switch_each_repeat(readings.first[low], second, is_unsure, is_first)
            high_share = float(is_high.mean())
            policy = SwitchingPolicy(
                pair=pair,
                unsure_share=share,
                high_share=high_share,
                power=pair.power_at(high_share),
                validation_accuracy=float(np.clip(readings.accuracy(labels) + offset, 0, 1)),
            )
            policies.append(policy)
    return pareto(policies)


def worth_offering(
    policies: Sequence[SwitchingPolicy], points: Sequence[Validated], recommended: Validated
) -> list[SwitchingPolicy]:
    """Return those near the best accuracy that save most over equally accurate fixed points.

    Real parts always get one, so that luck does not decide whether there is any. They also get
    the cheapest that is as accurate as the `recommended` point, if it is cheaper.
    """
    accuracies = [point.validation_accuracy for point in points]
    log_powers = np.log([point.power for point in points])
    max_error = MAX_ERROR_RATIO * (1 - accuracies[-1]) + MAX_EXTRA_ERROR
    n_rows = min(points[0].n_decisions, MAX_ROWS)

    def saving(policy: SwitchingPolicy) -> float:
        """The best of hundreds is biased upwards, so a standard error comes off its accuracy."""
        accuracy = policy.validation_accuracy
        accuracy -= (accuracy * (1 - accuracy) / n_rows) ** 0.5
        return float(np.exp(np.interp(accuracy, accuracies, log_powers)) / policy.power)

    def is_near_the_best(policy: SwitchingPolicy) -> bool:
        return 1 - policy.validation_accuracy <= max_error

    by_high_point: dict[Validated, SwitchingPolicy] = {}
    for policy in sorted(policies, key=saving, reverse=True):
        gap = policy.pair.high.validation_accuracy - policy.pair.low.validation_accuracy
        if is_near_the_best(policy) and gap >= MIN_ACCURACY_GAP and saving(policy) >= MIN_SAVING:
            by_high_point.setdefault(policy.pair.high, policy)
    offered = list(by_high_point.values())[:MAX_POLICIES]
    if policies and policies[0].pair.setups:
        best = max(policies, key=lambda policy: (is_near_the_best(policy), saving(policy)))
        offered += filter(None, [best, cheapest_rival(policies, recommended)])
    return pareto(offered)


def _read(points: Sequence[Validated], data: TrainingData) -> _Readings:
    validation = points[0].validation
    is_table = data.dataset.windowing is None
    step = len(validation.all_rows) // MAX_ROWS + 1 if is_table else 1
    period_s = shared_period_s([point.fitted.model for point in points])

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


def _can_switch(fitted: FittedCandidate) -> bool:
    """A change of setting empties the window, which overlap and smoothing both rely on.

    It also restarts the chips, which must not hold up the next window for long. No exported code
    changes a microphone's mode.
    """
    framing = fitted.model.framing
    if fitted.model.projection:
        return False
    if framing is None:
        return True
    if framing.is_audio:
        return False
    is_in_time = timer_period_s([framing]) <= (1 + MAX_TIMING_ERROR) * framing.hop_s
    return is_in_time and framing.hop_s >= framing.window_s and framing.smoothing == 1
