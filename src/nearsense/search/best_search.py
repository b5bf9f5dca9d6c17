"""`--method best`: at each budget, naive Bayes, trained tables or hidden layers."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from nearsense.errors import InputError
from nearsense.evaluation.validation import MAX_VALIDATION_ROWS, Validation
from nearsense.learners.binning import Binning
from nearsense.learners.sizing import Shape, hidden_shape, tables_shape
from nearsense.learners.trained import MAX_BITS, TableTrainer
from nearsense.search.candidate import POINTS, Candidate, Series, Task, rate
from nearsense.search.choice import at_budgets, best_within
from nearsense.search.paper_search import PaperSearch
from nearsense.search.simulation import Design, Device
from nearsense.search.workers import in_parallel, long_jobs

log = logging.getLogger("nearsense")

# However few the validation rows, a smaller model is not worth more accuracy than this.
MAX_GIVEN_UP = 0.005


class BestSearch(PaperSearch):
    def candidates(self, task: Task, budgets: Sequence[float]) -> Series:
        series = self.bayes_candidates(task, budgets)
        validation = Validation.of(
            task.training, self.request.metric, self.request.seed, MAX_VALIDATION_ROWS
        ).first_steady_folds(task.training)
        trainer = _Trainer(self, task, validation)
        bayes = self._searched_anew(task, budgets, validation, series[POINTS])
        series["paper"] = series[POINTS]
        options = bayes + trainer.candidates(self._trained_budgets(task))
        if not options:
            raise self.memory.too_small("A model of even one channel")
        if task.powers is None and (between := self._near_accuracy(options)):
            options += trainer.candidates([between])
        limits = (min(option.power for option in options), *budgets, *self._trained_budgets(task))
        winners = [_smallest_as_good(options, limit, validation) for limit in limits]
        return series | {POINTS: list(dict.fromkeys(filter(None, winners)))}

    def _searched_anew(
        self, task: Task, budgets: Sequence[float], validation: Validation, found: list[Candidate]
    ) -> list[Candidate]:
        """The paper's points, validated by searching again without each fold.

        Its search makes thousands of choices on validation rows, which would flatter it by a point
        or two beside the trained models.
        """
        if not found:
            return []
        best = at_budgets(found, budgets)
        powers = [candidate.power for candidate in best]

        def search_without(fold: int) -> list[Candidate]:
            rows = task.training.rows(validation.without(fold))
            try:
                again = self.bayes_candidates(Task(training=rows, jobs=1, report=log.debug), powers)
            except InputError:  # too few rows are left to validate on
                return []
            return again[POINTS]

        folds = [fold for fold, _ in validation.parts()]
        others = dict(zip(folds, in_parallel(search_without, folds, task.jobs), strict=True))

        def nested(design: Design) -> Design:
            def build(fold: int | None) -> Device:
                twin = None if fold is None else best_within(others[fold], design.power)
                return twin.design.build(None) if twin else design.build(fold)

            return replace(design, build=build)

        designs = [nested(candidate.design) for candidate in best]
        return rate({POINTS: designs}, task, validation, self.request.seed)[POINTS]

    def _trained_budgets(self, task: Task) -> list[float]:
        request = self.request
        if task.powers is not None:
            return sorted(set(task.powers))
        grid = self.ladders.budget_grid(digits=(3, 1))
        if request.budgets and request.min_accuracy is None:
            grid = []
        most = max(request.budgets, default=1)
        return sorted({min(power, 1) for power in (*request.budgets, *grid) if power <= most})

    def _near_accuracy(self, options: Sequence[Candidate]) -> float | None:
        """A budget halfway between the cheapest that is accurate enough and the one below."""
        least = self.request.min_accuracy
        enough = [each.power for each in options if least and each.validation_accuracy >= least]
        return max(min(enough) / 3**0.5, self.ladders.min_power()) if enough else None


class _Trainer:
    """Trained designs for one task."""

    def __init__(self, search: BestSearch, task: Task, validation: Validation) -> None:
        self.search, self.task, self.validation = search, task, validation
        data, self.ladders = task.training, search.ladders
        self.binning = Binning.fit(data.X, self.ladders.adc_bits, MAX_BITS)
        self.examples = validation.examples(data, data.X, self.binning.fill, search.request.metric)

    def candidates(self, budgets: Sequence[float]) -> list[Candidate]:
        task, memory = self.task, self.search.memory
        wanted = []
        for shape_of, budget in product((hidden_shape, tables_shape), budgets[::-1]):
            channels = self.ladders.max_channels(self.binning.varying, budget)
            sizes = (self.binning.bin_count, len(task.training.classes), memory)
            if channels and (shape := shape_of(channels, *sizes)):
                wanted.append((shape, budget))
        designs = long_jobs(lambda each: self._design(*each), wanted, task.jobs)
        return rate({POINTS: designs}, task, self.validation, self.search.request.seed)[POINTS]

    def _design(self, shape: Shape, budget: float) -> Design:
        data, ladders, seed = self.task.training, self.ladders, self.search.request.seed
        if shape.hidden:
            self.task.report(f"Training for a power of {budget:.3g}")
        trainer = TableTrainer(binning=self.binning, ladders=ladders, shape=shape, seed=seed)
        whole = trainer.fit(self.examples[None], budget)
        # Picking a few channels of many on all rows would flatter the validation figure.
        is_picky = 2 * len(whole.on) < len(self.binning.varying)

        def build(fold: int | None) -> Device:
            trained, examples, effort = whole, self.examples[fold], self.validation.effort
            if fold is not None and is_picky:
                trained = trainer.fit(examples, budget, effort)
            elif fold is not None:
                trained = trainer.fit_setting(examples, whole.level_indices, effort)
            levels = ladders.levels_of(trained.level_indices)[trained.on]
            model = trained.lower(data.channels, data.classes)
            return Device(self.binning.front_end(trained.on, levels), model)

        kind = "hidden layers" if shape.hidden else "trained tables"
        setting = {"levels": ladders.listed_levels(whole.level_indices), "classifier": kind}
        devices = {fold: build(fold) for fold in self.examples}
        return Design(
            power=ladders.power(whole.level_indices), setting=setting, build=devices.__getitem__
        )


def _smallest_as_good(
    options: Sequence[Candidate], budget: float, validation: Validation
) -> Candidate | None:
    """Of each classifier's best, the smallest within one standard error of the best of all."""
    kinds = dict.fromkeys(option.design.setting["classifier"] for option in options)
    rivals = [
        rival
        for kind in kinds
        if (
            rival := best_within(
                [o for o in options if o.design.setting["classifier"] == kind], budget
            )
        )
    ]
    if not (best := best_within(rivals, budget)):
        return None
    shares = validation.weights / validation.weights.sum()

    def is_as_good(rival: Candidate) -> bool:
        behind = best.validation_accuracy - rival.validation_accuracy
        error = np.sqrt(np.sum((shares * (best.hits - rival.hits - behind)) ** 2))
        return bool(behind <= min(error, MAX_GIVEN_UP))

    return min(filter(is_as_good, rivals), key=lambda rival: rival.design.model.data_bytes)
