"""`tune --window`: settings ranked by a quick score, then features and a model for the best."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, pairwise
from typing import Any

import numpy as np

from nearsense.codegen.cost import feature_instructions
from nearsense.errors import InputError
from nearsense.evaluation.validation import MAX_VALIDATION_ROWS, Validation
from nearsense.learners.sizing import Shape, hidden_shape, tables_shape
from nearsense.learners.windowed import FEATURE_BITS, FeatureTrainer, quick_accuracy
from nearsense.model.memory import Memory
from nearsense.search.candidate import POINTS, Series, Task, rate
from nearsense.search.choice import pareto
from nearsense.search.part_space import PartSpace
from nearsense.search.protocol import Search
from nearsense.search.request import Request
from nearsense.search.sensed import Sensed, Space
from nearsense.search.simulation import Design, Device, Stream
from nearsense.search.workers import in_parallel, long_jobs

QUICK_WINDOWS = 2500
QUICK_CELLS = 2_000_000
MAX_SETTINGS = 7
BUDGETS = np.geomspace(1e-9, 1e6, 500).tolist()
# Most features, the share of their usual cost to spend, and most bytes for hidden layers.
SIZES = ((6, 0.7, None), (20, 0.8, None), (24, 1.0, 4500), (60, 1.0, 14_000))


@dataclass(frozen=True)
class _Ranked:
    sensed: Sensed
    power: float
    validation_accuracy: float


class WindowSearch(Search):
    def __init__(self, request: Request, space: Space, memory: Memory) -> None:
        super().__init__(request, BUDGETS)
        self.space, self.memory = space, memory

    def candidates(self, task: Task, budgets: Sequence[float]) -> Series:
        request, data = self.request, task.training
        validation = Validation.of(data, request.metric, request.seed, MAX_VALIDATION_ROWS)
        validation = validation.first_steady_folds(data)
        ranked = self._ranked(task)
        usual = self._full_rate(ranked)
        settings = list(dict.fromkeys([*usual, *self._shortlist(ranked)]))
        task.report(f"Choosing features and training for {len(settings)} settings")
        found = long_jobs(lambda each: self._designs(each, task, validation), settings, task.jobs)
        if not (designs := list(chain(*found))):
            raise self.memory.too_small("A model with one window of samples")
        if not (designs := [design for design in designs if design.power < np.inf]):
            raise InputError(
                "The microcontroller is too slow for any model at this pace. Lengthen `hop_s`, or "
                "raise clock_mhz in its file."
            )
        baselines = {"full_rate": [d for d in found[0] if d in designs]} if usual else {}
        return rate({POINTS: designs} | baselines, task, validation, request.seed)

    def policy_figures(self, power: float) -> dict[str, Any]:
        if not isinstance(self.space, PartSpace):
            return {}
        # No datasheet prints the cost of changing modes.
        return {"battery_days": self.space.battery.days(power), "estimated": True}

    def _ranked(self, task: Task) -> list[_Ranked]:
        request, data = self.request, task.training
        most = min(QUICK_WINDOWS, max(QUICK_CELLS // len(data.channels), 500))
        some = Validation.of(data, request.metric, request.seed, most)
        labels, fold = data.class_index[some.rows], some.fold_of_row[some.rows]

        @cache
        def score(sensed: Sensed) -> float:
            table = sensed.features(data.X, some.rows, request.seed, Stream.SEARCH)
            return quick_accuracy(table, labels, fold, some.weights)

        task.report(f"Trying settings on {len(some.rows):,} windows")
        if not (settings := self.space.explore(data.X, score)):
            raise InputError(f"{data.source}: every channel is constant. Check `channels`.")
        scores = in_parallel(score, settings, task.jobs)
        return [_Ranked(s, s.rough_power, each) for s, each in zip(settings, scores, strict=True)]

    def _full_rate(self, ranked: Sequence[_Ranked]) -> list[Sensed]:
        """Of the devices as they are usually run, the cheapest that reads the most."""
        usual = [each.sensed for each in ranked if each.sensed.is_usual]
        usual.sort(key=lambda each: (-len(each.adc.channels), each.rough_power))
        return [] if self.request.budgets else usual[:1]

    def _shortlist(self, ranked: Sequence[_Ranked]) -> list[Sensed]:
        most_power = max(self.request.budgets, default=np.inf)
        most_power *= 2 if self.space.prices_computing else 1
        front = pareto(ranked)
        front = [each for each in front if each.power <= most_power] or front[:1]
        while len(front) > MAX_SETTINGS:
            gains = [b.validation_accuracy - a.validation_accuracy for a, b in pairwise(front[:-1])]
            del front[1 + int(np.argmin(gains))]
        return [each.sensed for each in front]

    def _designs(self, sensed: Sensed, task: Task, validation: Validation) -> list[Design]:
        data, seed = task.training, self.request.seed
        table = sensed.features(data.X, np.arange(len(data)), seed, Stream.TRAINING)
        trainer = FeatureTrainer.of(sensed.catalogue, table, feature_instructions, seed)
        folds = [fold for fold, _ in validation.parts()]
        examples = validation.examples(data, table, trainer.binning.fill, self.request.metric)

        def design(shape: Shape, cost_share: float) -> Design:
            whole = trainer.choose(examples[None], shape, cost_share)
            fits = {None: whole} | {
                fold: trainer.refit(examples[fold], shape, whole.level_indices, validation.effort)
                for fold in folds
            }
            devices = {
                fold: Device(sensed.front_end, sensed.model(data.classes, trainer.stages(fit)))
                for fold, fit in fits.items()
            }
            power, setting = sensed.priced(devices[None].model)
            setting["classifier"] = "hidden layers" if shape.hidden else "trained tables"
            return Design(
                power=power,
                setting=setting,
                build=devices.__getitem__,
                start_power=sensed.start_power,
                twin_key=(sensed.rough_power, shape),
            )

        sizes = self._sizes(len(trainer.binning.varying), len(data.classes))
        designs = [design(*size) for size in sizes]
        return [d for d in designs if self.memory.holds(d.model.data_bytes, d.model.ram_bytes)]

    def _sizes(self, features: int, classes: int) -> list[tuple[Shape, float]]:
        """Where computing is free, the smallest are of use only if RAM is short."""
        is_wide = self.space.prices_computing or self.memory.ram_bytes < np.inf
        sizes = {}
        for most, cost_share, hidden_bytes in SIZES if is_wide else SIZES[1::2]:
            memory = self.memory.within(hidden_bytes or np.inf)
            shape_of = hidden_shape if hidden_bytes else tables_shape
            if features and (
                shape := shape_of(min(most, features), 1 << FEATURE_BITS, classes, memory)
            ):
                sizes[shape] = cost_share
        return list(sizes.items())
