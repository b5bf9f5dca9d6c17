"""Trained tables and learned noise levels, as a scikit-learn estimator."""

import os
from numbers import Real
from typing import Self

from numpy.typing import ArrayLike
from sklearn.utils import check_scalar
from sklearn.utils.validation import validate_data

from nearsense.estimators.base import READINGS, LearnerClassifier, RandomState, seed_of
from nearsense.hardware.ladder import Ladders, PowerBudget
from nearsense.learners.registry import LEARNERS, channel_learner
from nearsense.model.memory import Memory, Size
from nearsense.model.model import IntegerModel
from nearsense.threads import single_threaded_blas


class NoiseTunedClassifier(LearnerClassifier):
    """Learn each channel's noise level within a power budget, and a classifier that expects it.

    It is fitted to clean rows, and `predict` adds no noise itself.

    Parameters
    ----------
    budget : float, default=0.01
        The most relative power, where 1 is every channel at its quietest.
    hardware : str or path, default="generic"
        A built-in noise ladder, or a TOML file.
    head : "mlp", "tables", "trees", "lda", "naive" or "tan", default="mlp"
        "tables" adds up one table row a channel, as naive Bayes does. "mlp" has hidden layers.
        The others are fitted to the levels that tables learn. "trees" take the fewest instructions.
    max_flash, max_ram : int or str, optional
        Limits on the integer model, in bytes or such as "16kB". By default, 32 kB of flash.
    balanced : bool, default=False
        Count every class alike, whatever its number of rows.
    random_state : int, RandomState or None

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    levels_ : list
        Each channel's noise rms over its range, or None if it is off.
    power_ : float
    """

    def __init__(
        self,
        budget: float = 0.01,
        *,
        hardware: str | os.PathLike[str] = "generic",
        head: str = "mlp",
        max_flash: Size = None,
        max_ram: Size = None,
        balanced: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.budget = budget
        self.hardware = hardware
        self.head = head
        self.max_flash = max_flash
        self.max_ram = max_ram
        self.balanced = balanced
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Given `groups`, such as subjects, training guards against differences between them."""
        readings, labels = validate_data(self, X, y, **READINGS)
        training = self._training_set(readings, labels, groups, seed_of(self.random_state))
        check_scalar(self.budget, "budget", Real, min_val=0, include_boundaries="neither")
        memory = Memory.of(self.max_flash, self.max_ram, is_trained=True)
        learner = channel_learner(self.head, memory)
        ladders = Ladders.read(self.hardware, self._channels)
        with single_threaded_blas():
            self.classifier_ = learner.fit_channels(training, PowerBudget(ladders, self.budget))
        self.levels_ = ladders.listed_levels(self.classifier_.setting.level_indices)
        self.power_ = self.classifier_.setting.power
        self._memory = memory
        return self

    def to_model(self) -> IntegerModel:
        """Lower to the integer model."""
        model = self._lowered()
        self._memory.check(model.footprint)
        return model

    def _has_probabilities(self) -> bool:
        learner = LEARNERS.get(self.head)
        return learner is None or learner.has_probabilities
