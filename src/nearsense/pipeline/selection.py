"""The procedure that makes a front of training data: propose, fit, validate and choose."""

import logging
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nearsense.data.dataset import Dataset
from nearsense.data.framing import Windowing
from nearsense.errors import InputError
from nearsense.evaluation.candidate import POINTS, Candidate, FittedCandidate
from nearsense.evaluation.choice import at_budgets, best_within, pareto
from nearsense.evaluation.cross_validation import Fits, Validated, fit_candidates, validate
from nearsense.evaluation.training_data import TrainingData, too_short_error
from nearsense.evaluation.validation import Validation
from nearsense.jobs import inner_job, progress
from nearsense.model.memory import Memory
from nearsense.search.base import Proposals, Search, Targets
from nearsense.search.options import SearchOptions
from nearsense.search.policies import SwitchingPolicy, propose_policies
from nearsense.search.window_length import with_best_windowing
from nearsense.threads import map_in_threads

log = logging.getLogger("nearsense")

# However few the validation rows, a smaller model is not worth more accuracy than this.
MAX_ACCURACY_GIVEN_UP = 0.005
# Estimates of a microcontroller's share of the power are no closer than this ratio.
POWER_TOLERANCE = 1.15

type Series = dict[str, list[Validated]]
"""The points, and any baselines, by name."""


@dataclass(frozen=True)
class Target:
    """A point or baseline that a fold of cross-validation stands in for.

    The fold must find a point of its own within this `power`. Only where all candidates are
    points, and none was chosen, is it given the `candidate`. See `Candidate` for the `key`.
    """

    series: str
    power: float
    key: Hashable
    candidate: Candidate | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Procedure:
    """Searches whose candidates compete. The last one's validation rows decide between them.

    Given several `windowings`, it first chooses one.
    """

    searches: Sequence[Search]
    options: SearchOptions
    memory: Memory
    windowings: Sequence[Windowing] = ()

    def training_data(self, dataset: Dataset) -> TrainingData:
        data = TrainingData.of(dataset, self.options.metric == "balanced", self.options.seed)
        return with_best_windowing(data, self.windowings) if self.windowings else data

    def front(self, data: TrainingData) -> Series:
        """Return the points of the front and of its baselines, cheapest first."""
        found = self._validated(data, None)
        if self.searches[0].is_exhaustive:
            points = sorted(found[POINTS], key=lambda each: each.power)
            return {POINTS: self.options.select(points) or points}
        budgets = self.searches[0].budgets(None)
        chosen = {name: at_budgets(options, budgets) for name, options in found.items() if options}
        return chosen | {POINTS: self.options.select(found[POINTS]) or chosen[POINTS]}

    def targets(self, front: Series) -> list[Target]:
        return [
            Target(name, each.power, candidate.key, None if self._chooses else candidate)
            for name, series in front.items()
            for each in series
            for candidate in [each.fitted.candidate]
        ]

    def refit(
        self, data: TrainingData, targets: Sequence[Target], policy_powers: Sequence[float]
    ) -> tuple[list[FittedCandidate | None], list[SwitchingPolicy | None]]:
        """Return what the same procedure makes of other rows, for each target and policy."""
        if not self._chooses:
            candidates = [target.candidate for target in targets if target.candidate]
            fits = fit_candidates(candidates, data, None)
            return [fits[each][None] if each in fits else None for each in candidates], []
        powers: dict[str, list[float]] = {}
        for target in targets:
            powers.setdefault(target.series, []).append(target.power)
        found = self._validated(data, powers)
        picks = [_best_for_target(found.get(target.series, []), target) for target in targets]
        points = pareto([point for point in found[POINTS] if point in picks])
        policies = propose_policies(points, data) if policy_powers else []
        cheapest = next(iter(policies), None)
        return (
            [pick.fitted if pick else None for pick in picks],
            [best_within(policies, power) or cheapest for power in policy_powers],
        )

    @property
    def _chooses(self) -> bool:
        """Whether validation picks the points, so that each test fold must pick again."""
        is_asked = bool(self.options.budgets) or self.options.min_accuracy is not None
        return is_asked or not self.searches[0].is_exhaustive

    def _validated(self, data: TrainingData, targets: Targets) -> Series:
        """Return every candidate that fits the hardware, with its validation figure."""
        *earlier, last = self.searches
        validation = self._validation(last, data)
        found: Series = {POINTS: []}
        for search in earlier:
            assert search.baseline is not None
            own = self._run(search, data, self._validation(search, data), targets)
            searched = own.pop(POINTS)
            found |= own | {search.baseline: searched}
            found[POINTS] += self._nested_validation(search, searched, data, validation, targets)
        for name, series in self._run(last, data, validation, targets).items():
            found[name] = found.get(name, []) + series
        if targets is None and (more := last.refine(found[POINTS])):
            found[POINTS] += _fit_and_validate({POINTS: more}, data, validation)[POINTS]
        found = self._usable(found)
        found[POINTS] = last.worth_keeping(found[POINTS])
        if earlier:
            budgets = [power for search in self.searches for power in search.budgets(targets)]
            found[POINTS] = _smallest_at_each_budget(found[POINTS], budgets)
        return found

    def _validation(self, search: Search, data: TrainingData) -> Validation:
        dataset = data.dataset
        validation = Validation.of(
            dataset, data.folds, self.options.metric, search.max_validation_rows
        )
        if not validation.rows:
            raise too_short_error(dataset)
        if search.scores_all_folds:
            return validation
        return validation.first_sufficient_folds(dataset, data.folds.by_groups)

    def _run(
        self, search: Search, data: TrainingData, validation: Validation, targets: Targets
    ) -> Series:
        proposals = search.propose(data, validation, targets)
        found = _fit_and_validate(proposals, data, validation)
        n_too_large = len(proposals[POINTS]) - len(found[POINTS])
        if search.is_exhaustive and n_too_large and found[POINTS]:
            log.warning("Left out %d points that need more `max_flash` or `max_ram`.", n_too_large)
        return found

    def _nested_validation(
        self,
        search: Search,
        points: Sequence[Validated],
        data: TrainingData,
        validation: Validation,
        targets: Targets,
    ) -> list[Validated]:
        """Validate a search's best points by running it again without each fold."""
        if not points:
            return []
        best = at_budgets(points, search.budgets(targets))
        alone = replace(self, searches=[search])
        powers = {POINTS: [point.power for point in best]}

        def search_without(fold: int) -> list[Validated]:
            with inner_job():
                try:
                    others = self.training_data(data.dataset.rows(data.folds.fold_of_row != fold))
                    return alone._validated(others, powers)[POINTS]
                except InputError:  # too few rows are left to validate on
                    return []

        progress(f"Searching again without each of {len(validation.rows)} validation folds")
        by_fold = map_in_threads(search_without, validation.rows)

        def fits_of(point: Validated) -> Fits:
            fits = dict(point.fits)
            for fold, others in zip(validation.rows, by_fold, strict=True):
                if refitted := best_within(others, point.power):
                    fits[fold] = refitted.fitted
                fits.setdefault(fold, point.fitted)
            return fits

        return validate(list(map(fits_of, best)), data, validation)

    def _usable(self, found: Series) -> Series:
        """Leave out models that the microcontroller is too slow for, and refuse an empty front."""
        if not found[POINTS]:
            raise self.memory.too_small("Even the smallest model")
        usable = {
            name: [each for each in series if each.power < math.inf]
            for name, series in found.items()
        }
        if not usable[POINTS]:
            raise InputError(
                "The microcontroller is too slow for any model at this pace. Lengthen `hop_s`, or "
                "choose a faster `bus` or `mcu`."
            )
        return usable


def _fit_and_validate(proposals: Proposals, data: TrainingData, validation: Validation) -> Series:
    candidates = list(dict.fromkeys(each for series in proposals.values() for each in series))
    fits = fit_candidates(candidates, data, validation)
    validated = dict(zip(fits, validate(list(fits.values()), data, validation), strict=True))
    return {
        name: [validated[each] for each in series if each in validated]
        for name, series in proposals.items()
    }


def _best_for_target(options: Sequence[Validated], target: Target) -> Validated | None:
    """Return the best within the same power. The same candidate counts, even at a little more."""

    def is_same_candidate(option: Validated) -> bool:
        return target.key is not None and option.fitted.candidate.key == target.key

    allowed = [each for each in options if each.power <= target.power or is_same_candidate(each)]
    if allowed:
        return best_within(allowed, math.inf)
    nearly = pareto([each for each in options if each.power <= POWER_TOLERANCE * target.power])
    return next(iter(nearly), None)


def _smallest_at_each_budget(
    options: Sequence[Validated], budgets: Sequence[float]
) -> list[Validated]:
    by_classifier: dict[str, list[Validated]] = {}
    for option in options:
        by_classifier.setdefault(option.fitted.classifier, []).append(option)
    winners = []
    for budget in (min(option.power for option in options), *budgets):
        finalists = list(
            filter(None, (best_within(some, budget) for some in by_classifier.values()))
        )
        if best := best_within(finalists, budget):
            as_good = [option for option in finalists if _is_as_good(option, best)]
            winners.append(min(as_good, key=lambda option: option.fitted.model.data_bytes))
    return list(dict.fromkeys(winners))


def _is_as_good(option: Validated, best: Validated) -> bool:
    """Whether it is behind by at most one paired standard error."""
    shares = best.weights / best.weights.sum()
    behind = best.validation_accuracy - option.validation_accuracy
    error = np.sqrt(np.sum((shares * (best.hits - option.hits - behind)) ** 2))
    return bool(behind <= min(error, MAX_ACCURACY_GIVEN_UP))
