"""Sensors and features for windows, ranked by a quick score, with models of several sizes."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from nearsense.errors import InputError
from nearsense.evaluation.candidate import POINTS, WindowSensor
from nearsense.evaluation.choice import pareto
from nearsense.evaluation.cross_validation import Validated
from nearsense.evaluation.training_data import TrainingData
from nearsense.evaluation.validation import Validation
from nearsense.jobs import progress
from nearsense.learners.base import Learner
from nearsense.learners.families import Shape
from nearsense.search.base import Proposals, Search, Targets
from nearsense.search.family_choice import FamilyChoice
from nearsense.search.quick_score import QuickScorer
from nearsense.search.space import ConfigSpace, Explored, rough_power
from nearsense.search.window_models import WindowModels
from nearsense.threads import map_in_threads

MAX_SENSORS = 7
# Where another family leads the summaries by this much, the sensors are ranked again with it.
LARGE_GAIN = 0.03
MAX_SENSORS_WITH_FAMILY = 5
# Where it leads by this much, only the cheapest sensors keep their summaries.
DECISIVE_GAIN = 0.15
MAX_SENSORS_WITH_SUMMARIES = 3
# Where it makes at most this many times their errors, the best sensors still get it.
MAX_ERROR_RATIO = 1.25
# Summaries that make fewer errors than this leave nothing to gain.
MIN_ERROR = 0.005
MAX_FAMILIES = 3
MAX_FAMILIES_OF_SMALL_GAIN = 2
N_KERNELS = 400
# It is also tried where one stored signal would take half the RAM.
FEW_FRAMES = Shape(32)
BYTES_PER_SAMPLE = 2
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
    n_kernels: int = field(default_factory=lambda: N_KERNELS)

    def budgets(self, targets: Targets) -> Sequence[float]:
        return (*self.options.budgets, *BUDGETS)

    def propose(self, data: TrainingData, validation: Validation, targets: Targets) -> Proposals:
        scorer = QuickScorer(data, validation)
        progress(f"Trying settings on {scorer.n_windows:,} windows")
        explored = self.space.explore(data.dataset, scorer.accuracy)
        if not explored.sensors:
            raise InputError(f"{data.dataset.source}: every channel is constant. Check `channels`.")
        points = self._shortlist(explored.sensors, scorer, MAX_SENSORS)[::-1]

        progress("Trying shapes and spectra")
        richest = max(explored.sensors, key=_richness)
        error = 1 - scorer.accuracy(richest)
        choice = FamilyChoice.on(richest, scorer) if error >= MIN_ERROR else None
        full_rates = [explored.full_rate]
        if choice and error - choice.gain <= MAX_ERROR_RATIO * error:
            best = points[:1]
            if choice.gain > DECISIVE_GAIN:
                points = points[-MAX_SENSORS_WITH_SUMMARIES:]
            if choice.gain > LARGE_GAIN:
                explored = self.space.explore(data.dataset, choice.scoring(scorer))
                sensors = list(map(choice.applied_to, explored.sensors))
                best = self._shortlist(sensors, scorer, MAX_SENSORS_WITH_FAMILY)
            # The slowest fits come first, so that all cores finish together.
            points = [*self._at_the_top(choice, explored), *map(choice.applied_to, best), *points]
            full_rates.append(explored.full_rate and choice.applied_to(explored.full_rate))

        if 2 * BYTES_PER_SAMPLE * richest.features.stage.samples > self._models.memory.ram_bytes:
            points += filter(None, map(_with_few_frames, list(points)))

        baseline = [] if self.options.budgets else list(filter(None, full_rates))
        series = {POINTS: [*points, *baseline]} | ({"full_rate": baseline} if baseline else {})
        all_sensors = dict.fromkeys(series[POINTS])
        fitted = map_in_threads(lambda each: data.with_kernels(each, self.n_kernels), all_sensors)
        candidates = {
            sensor: self._models.candidates(each, _richness(each) >= _richness(richest))
            for sensor, each in zip(all_sensors, fitted, strict=True)
        }
        return {
            name: [each for sensor in dict.fromkeys(some) for each in candidates[sensor]]
            for name, some in series.items()
        }

    def worth_keeping(self, validated: Sequence[Validated]) -> list[Validated]:
        return self._models.worth_keeping(validated)

    def _at_the_top(self, choice: FamilyChoice, explored: Explored) -> list[WindowSensor]:
        """Return the richest sensor with each family that came close, for full models to decide."""
        richest, *others = sorted(explored.sensors, key=_richness, reverse=True)
        max_families = MAX_FAMILIES if choice.gain > LARGE_GAIN else MAX_FAMILIES_OF_SMALL_GAIN
        ranks = range(min(choice.n_close, max_families))
        sensors = [choice.applied_to(richest, rank) for rank in ranks]
        # At one power the front has only one point, so a quick rival needs a setting of its own.
        if not self.space.prices_computing:
            sensors += map(choice.applied_to, others[:1])
        return list(filter(self._is_affordable, sensors))

    @property
    def _models(self) -> WindowModels:
        return WindowModels(self.learners, self.space.prices_computing)

    def _is_affordable(self, sensor: WindowSensor) -> bool:
        slack = ROUGH_POWER_SLACK if self.space.prices_computing else 1
        return rough_power(sensor) <= slack * self.options.max_power

    def _shortlist(
        self, sensors: Sequence[WindowSensor], scorer: QuickScorer, count: int
    ) -> list[WindowSensor]:
        """Return the Pareto set, cheapest first, thinned where a step gains least."""
        front = pareto(
            map_in_threads(
                lambda sensor: _Ranked(sensor, rough_power(sensor), scorer.accuracy(sensor)),
                sensors,
            )
        )
        front = [each for each in front if self._is_affordable(each.sensor)] or front[:1]
        while len(front) > count:
            gains = [b.validation_accuracy - a.validation_accuracy for a, b in pairwise(front[:-1])]
            del front[1 + int(np.argmin(gains))]
        return [each.sensor for each in front]


def _with_few_frames(sensor: WindowSensor) -> WindowSensor | None:
    """Return a sensor of summaries with features that need little RAM, however long its window."""
    features = sensor.features.of_family(FEW_FRAMES) if sensor.features.is_summary else None
    return replace(sensor, features=features) if features else None


def _richness(sensor: WindowSensor) -> tuple[int, float]:
    """Return a key that is highest for the sensor that reads the most, with the least noise."""
    features = sensor.features
    return len(features.inputs) * features.framing.samples, rough_power(sensor)
