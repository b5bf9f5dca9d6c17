"""What every search offers the pipeline."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from nearsense.evaluation.candidate import Candidate
from nearsense.evaluation.choice import Rated
from nearsense.evaluation.cross_validation import Validated
from nearsense.evaluation.training_data import TrainingData
from nearsense.evaluation.validation import MAX_VALIDATION_ROWS, Validation
from nearsense.search.options import SearchOptions

type Proposals = dict[str, list[Candidate]]
"""Candidates by series: the points, and any baselines."""
type Targets = Mapping[str, Sequence[float]] | None
"""In a fold of cross-validation: by series, the powers of the points that it stands in for."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Search(ABC):
    """Proposes candidates. It may keep a quick score of its own to choose them by.

    Attributes
    ----------
    is_exhaustive : bool
        Whether every candidate becomes a point, and is the same on any rows.
    scores_all_folds : bool
        Whether its models are quick enough to be validated in every fold.
    baseline : str or None
        Set if it makes so many choices on validation rows that they flatter it. Beside another
        search it is then run again without each fold, and its own front is this baseline.
    """

    is_exhaustive: ClassVar[bool] = False
    scores_all_folds: ClassVar[bool] = False
    baseline: ClassVar[str | None] = None
    options: SearchOptions

    @property
    def max_validation_rows(self) -> int:
        return MAX_VALIDATION_ROWS

    @abstractmethod
    def propose(
        self, data: TrainingData, validation: Validation, targets: Targets
    ) -> Proposals: ...

    def budgets(self, targets: Targets) -> Sequence[float]:
        """Return the powers at which the front keeps its best point."""
        return self.options.budgets

    def worth_keeping(self, validated: Sequence[Validated]) -> list[Validated]:
        """Return the candidates that may become points."""
        return list(validated)

    def refine(self, validated: Sequence[Rated]) -> list[Candidate]:
        """Return any more candidates that the first ones' figures call for."""
        return []
