"""Every sensing matrix, ADC and width of coefficients that the user asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

from nearsense.evaluation.candidate import POINTS, Candidate
from nearsense.evaluation.choice import unaffordable
from nearsense.evaluation.training_data import TrainingData
from nearsense.evaluation.validation import Validation
from nearsense.hardware.compressive import MatrixSetting
from nearsense.hardware.sensing import LEARNED
from nearsense.learners.base import Learner
from nearsense.search.base import Proposals, Search, Targets


@dataclass(frozen=True, kw_only=True, eq=False)
class MeasurementSearch(Search):
    is_exhaustive = True
    settings: Sequence[MatrixSetting]
    learner: Learner
    coefficient_bits: Sequence[int | None]

    def __post_init__(self) -> None:
        min_power = min(map(_min_power, self.settings))
        if min(self.options.budgets, default=min_power) < min_power:
            raise unaffordable(min(self.options.budgets), min_power)

    def propose(self, data: TrainingData, validation: Validation, targets: Targets) -> Proposals:
        candidates = [
            Candidate(setting=setting, learner=self.learner, coefficient_bits=bits)
            for setting in sorted(self.settings, key=_min_power)
            for bits in self.coefficient_bits
            if _min_power(setting) <= self.options.max_power
        ]
        return {POINTS: candidates}


def _min_power(setting: MatrixSetting) -> float:
    """A matrix that is yet to be learned may have any number of entries that are not 0."""
    matrix = setting.sensing.matrix
    if setting.sensing.kind == LEARNED:
        matrix = 0 * matrix
    return setting.pricing.cost(matrix, setting.impairments.bits).power
