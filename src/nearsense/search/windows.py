"""Sensor configurations for windows, ranked by a quick score, each with models of several sizes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.errors import InputError
from nearsense.evaluation.candidate import POINTS, Candidate, WindowSensor
from nearsense.evaluation.choice import pareto
from nearsense.evaluation.training_data import Table, TrainingData
from nearsense.evaluation.validation import Validation
from nearsense.hardware.noise import Purpose
from nearsense.jobs import progress
from nearsense.learners.base import Learner
from nearsense.learners.moments import Moments, fit_lda
from nearsense.search.base import Proposals, Search, Targets
from nearsense.search.space import ConfigSpace, rough_power
from nearsense.threads import map_in_threads

MIN_QUICK_WINDOWS = 1000
MAX_QUICK_WINDOWS = 2500
MAX_QUICK_VALUES = 2_000_000
QUICK_RIDGE = 1e-3
MAX_SENSORS = 7
# A sensor's rough power may be this many times a budget, as small models cost less than it assumes.
ROUGH_POWER_SLACK = 2
# The front keeps the best point in each step of 7 % in power.
BUDGETS = np.geomspace(1e-9, 1e6, 500).tolist()


@dataclass(frozen=True)
class _Ranked:
    sensor: WindowSensor
    power: float
    validation_accuracy: float


@dataclass(frozen=True, kw_only=True, eq=False)
class WindowSearch(Search):
    space: ConfigSpace
    learners: Sequence[Learner]

    def budgets(self, targets: Targets) -> Sequence[float]:
        return (*self.options.budgets, *BUDGETS)

    def propose(self, data: TrainingData, validation: Validation, targets: Targets) -> Proposals:
        dataset = data.dataset
        assert dataset.windowing is not None
        affordable = MAX_QUICK_VALUES // (dataset.windowing.samples * len(dataset.channels))
        count = max(min(data.count_windows(), MAX_QUICK_WINDOWS, affordable), MIN_QUICK_WINDOWS)

        @cache
        def score(sensor: WindowSensor) -> float:
            return _quick_accuracy(
                data.feature_table(sensor, count, Purpose.SEARCH), data, validation
            )

        progress(f"Trying settings on {count:,} windows")
        explored = self.space.explore(dataset, score)
        if not explored.sensors:
            raise InputError(f"{dataset.source}: every channel is constant. Check `channels`.")
        ranked = map_in_threads(
            lambda sensor: _Ranked(sensor, rough_power(sensor), score(sensor)), explored.sensors
        )
        full_rate = None if self.options.budgets else explored.full_rate
        sensors = dict.fromkeys(filter(None, [full_rate, *self._shortlist(ranked)[::-1]]))
        candidates = {sensor: self._candidates(sensor) for sensor in sensors}
        proposals = {POINTS: [each for some in candidates.values() for each in some]}
        return proposals | ({"full_rate": candidates[full_rate]} if full_rate else {})

    def _shortlist(self, ranked: Sequence[_Ranked]) -> list[WindowSensor]:
        """Return the Pareto set, thinned where a step gains least."""
        slack = ROUGH_POWER_SLACK if self.space.prices_computing else 1
        front = pareto(ranked)
        affordable = [each for each in front if each.power <= slack * self.options.max_power]
        front = affordable or front[:1]
        while len(front) > MAX_SENSORS:
            gains = [b.validation_accuracy - a.validation_accuracy for a, b in pairwise(front[:-1])]
            del front[1 + int(np.argmin(gains))]
        return [each.sensor for each in front]

    def _candidates(self, sensor: WindowSensor) -> list[Candidate]:
        candidates = []
        for learner in self.learners:
            # Where computing is free, small models are of use only if RAM is short.
            minds_size = self.space.prices_computing or learner.memory.ram_bytes < math.inf
            for budget in learner.feature_budgets if minds_size else learner.feature_budgets[-1:]:
                candidate = Candidate(
                    setting=budget,
                    learner=replace(learner, memory=learner.memory.within(budget.max_flash_bytes)),
                    windows=sensor,
                    key=(rough_power(sensor), learner.title, budget),
                )
                candidates.append(candidate)
        return candidates


def _quick_accuracy(table: Table, data: TrainingData, validation: Validation) -> float:
    """Return the cross-validated accuracy of LDA on all features, at a hundredth of the time."""
    features = table.training.X
    labels = table.training.class_index
    deviations = features.std(axis=0)
    rows = np.tanh(
        (features - features.mean(axis=0)) / (2 * np.where(deviations > 0, deviations, 1))
    )
    fold_of_window = data.folds.fold_of_row[table.first_rows]
    is_scored = data.folds.is_scored_class[labels]
    is_right = np.zeros(len(rows))
    for fold in range(data.folds.count):
        is_training = data.folds.is_outside(fold, table.first_rows, table.last_rows)
        is_held_out = fold_of_window == fold
        if is_training.any():
            decided = _lda_classes(rows[is_training], labels[is_training], rows[is_held_out])
            is_right[is_held_out] = decided == labels[is_held_out]
    return float(np.average(is_right[is_scored], weights=validation.weights(labels[is_scored])))


def _lda_classes(rows: Floats, labels: Ints, new_rows: Floats) -> Ints:
    moments = Moments.of(rows, labels, int(labels.max()) + 1)
    ridged = moments.with_noise(np.full(rows.shape[1], QUICK_RIDGE))
    return fit_lda(ridged, np.eye(rows.shape[1]), balanced=True)(new_rows).argmax(axis=1)
