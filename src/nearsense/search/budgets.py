"""Each learner at each power budget, within which it learns the channels' levels."""

from collections.abc import Sequence
from dataclasses import dataclass

from nearsense.evaluation.candidate import POINTS, Candidate
from nearsense.evaluation.choice import Rated
from nearsense.evaluation.training_data import TrainingData
from nearsense.evaluation.validation import Validation
from nearsense.hardware.ladder import Ladders, PowerBudget
from nearsense.learners.base import Learner
from nearsense.search.base import Proposals, Search, Targets

# Budgets go 1, 0.3, 0.1 and so on, so this ratio is about halfway between two.
GRID_DIGITS = (3, 1)
HALF_STEP = 3**0.5


@dataclass(frozen=True, kw_only=True, eq=False)
class BudgetSearch(Search):
    ladders: Ladders
    learners: Sequence[Learner]

    def budgets(self, targets: Targets) -> Sequence[float]:
        if targets is not None:
            return sorted(set(targets[POINTS]))
        options = self.options
        powers = list(options.budgets)
        if not powers or options.min_accuracy is not None:
            powers += self.ladders.budget_grid(GRID_DIGITS)
        return sorted({min(power, 1) for power in powers if power <= options.max_power})

    def propose(self, data: TrainingData, validation: Validation, targets: Targets) -> Proposals:
        return {POINTS: self._candidates(self.budgets(targets))}

    def refine(self, validated: Sequence[Rated]) -> list[Candidate]:
        """Try halfway between the cheapest budget that is accurate enough and the one below."""
        min_accuracy = self.options.min_accuracy
        if not min_accuracy:
            return []
        powers = [each.power for each in validated if each.validation_accuracy >= min_accuracy]
        if not powers:
            return []
        return self._candidates([max(min(powers) / HALF_STEP, self.ladders.min_power())])

    def _candidates(self, budgets: Sequence[float]) -> list[Candidate]:
        """The slowest fits come first, so that the cores finish together."""
        return [
            Candidate(setting=PowerBudget(self.ladders, budget), learner=learner)
            for learner in self.learners
            for budget in reversed(budgets)
        ]
