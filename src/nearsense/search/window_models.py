"""Which learners and sizes a sensor of windows is given, and which fitted models are kept."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from nearsense.codegen.cost import estimate
from nearsense.evaluation.candidate import Candidate, WindowSensor
from nearsense.evaluation.cross_validation import Validated
from nearsense.learners.base import FeatureBudget, Learner
from nearsense.learners.window_lda import MODEST_INSTRUCTIONS, WindowLda
from nearsense.model.memory import Memory
from nearsense.search.space import rough_power

MIN_LEAD_OF_SLOW_MODEL = 0.005


@dataclass(frozen=True, eq=False)
class WindowModels:
    """`is_priced` says whether the hardware counts computing in its power."""

    learners: Sequence[Learner]
    is_priced: bool

    @property
    def memory(self) -> Memory:
        return self.learners[0].memory

    def candidates(self, sensor: WindowSensor, is_richest: bool) -> list[Candidate]:
        models = self._on_summaries() if sensor.features.is_summary else self._on_family(is_richest)
        return [
            Candidate(
                setting=budget,
                learner=replace(learner, memory=learner.memory.within(budget.max_flash_bytes)),
                windows=sensor,
                key=(rough_power(sensor), sensor.features.family, learner.title, budget),
            )
            for learner, budget in models
        ]

    def worth_keeping(self, validated: Sequence[Validated]) -> list[Validated]:
        """A slow model must clearly lead the quick ones or, where it costs nothing, be the best."""
        instructions = {each: estimate(each.fitted.model).instructions for each in validated}
        modest = [each for each in validated if instructions[each] <= MODEST_INSTRUCTIONS]

        def is_needless(slow: Validated) -> bool:
            enough = slow.validation_accuracy - MIN_LEAD_OF_SLOW_MODEL
            return any(e.power <= slow.power and e.validation_accuracy >= enough for e in modest)

        quickest_first = sorted(validated, key=instructions.__getitem__)  # the first of equals wins
        kept = set(modest)
        if not self.is_priced:
            kept.add(max(quickest_first, key=lambda each: each.validation_accuracy))
        return [each for each in quickest_first if each in kept or not is_needless(each)]

    def _largest(self) -> list[tuple[Learner, FeatureBudget]]:
        return [(learner, learner.feature_budgets[-1]) for learner in self.learners]

    def _on_summaries(self) -> list[tuple[Learner, FeatureBudget]]:
        # Where computing is free, small models are of use only if RAM is short.
        if self.is_priced or self.memory.ram_bytes < math.inf:
            return [(each, budget) for each in self.learners for budget in each.feature_budgets]
        return self._largest()

    def _on_family(self, is_richest: bool) -> list[tuple[Learner, FeatureBudget]]:
        *small, modest, unlimited = WindowLda.feature_budgets
        budgets = [*small, modest] if self.is_priced else [modest]
        # Where computing is free, slow models at every setting would crowd out all quick ones.
        if self.is_priced or is_richest:
            budgets.append(unlimited)
        return [*self._largest(), *((WindowLda(memory=self.memory), each) for each in budgets)]
