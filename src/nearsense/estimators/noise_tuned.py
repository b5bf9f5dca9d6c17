"""Trained tables and learned noise levels, as a scikit-learn estimator."""

import os
from numbers import Real
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from nearsense.arrays import Floats
from nearsense.errors import InputError, check_choice
from nearsense.estimators.base import READINGS, ScoringClassifier, index_of, seed_of
from nearsense.hardware.ladder import Ladders
from nearsense.learners.binning import Binning
from nearsense.learners.sizing import hidden_shape, tables_shape
from nearsense.learners.trained import MAX_BITS, TableTrainer
from nearsense.learners.training.batches import Examples
from nearsense.model.memory import Memory, Size
from nearsense.model.model import IntegerModel
from nearsense.threads import blas_threads_taken

SHAPES = {"mlp": hidden_shape, "tables": tables_shape}


class NoiseTunedClassifier(ScoringClassifier):
    """Learn each channel's noise level within a power budget, and a classifier that expects it.

    It is fitted to clean rows, and `predict` adds no noise itself.

    Parameters
    ----------
    budget : float, default=0.01
        The most relative power, where 1 is every channel at its quietest.
    hardware : str or path, default="generic"
        A built-in noise ladder, or a TOML file.
    head : "mlp" or "tables", default="mlp"
        "tables" adds up one table row a channel, as naive Bayes does. "mlp" has hidden layers.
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
        random_state: Any = None,
    ) -> None:
        self.budget = budget
        self.hardware = hardware
        self.head = head
        self.max_flash = max_flash
        self.max_ram = max_ram
        self.balanced = balanced
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: Any = None) -> Self:
        """Given `groups`, such as subjects, training guards against differences between them."""
        readings, labels = validate_data(self, X, y, **READINGS)
        class_index = self._index_classes(labels)
        check_choice("head", self.head, list(SHAPES))
        check_scalar(self.budget, "budget", Real, min_val=0, include_boundaries="neither")
        memory = Memory.of(self.max_flash, self.max_ram, is_trained=True)
        ladders = Ladders.read(self.hardware, self._channels)
        binning = Binning.fit(readings, ladders.adc_bits, MAX_BITS)
        if not len(binning.varying):
            raise InputError("Every channel of X is constant. Check X.")
        if not (channels := ladders.max_channels(binning.varying, self.budget)):
            raise InputError(f"No channel that varies fits a budget of {self.budget:g}. Raise it.")
        shape = SHAPES[self.head](channels, binning.bin_count, len(self.classes_), memory)
        if shape is None:
            raise memory.too_small(f"The smallest {self.head} head")
        examples = Examples.of(
            readings,
            class_index,
            len(self.classes_),
            fill=binning.fill,
            balanced=self.balanced,
            group_index=index_of(groups, labels),
        )
        seed = seed_of(self.random_state)
        with blas_threads_taken():
            trainer = TableTrainer(binning=binning, ladders=ladders, shape=shape, seed=seed)
            self.trained_ = trainer.fit(examples, self.budget)
        self.levels_ = ladders.listed_levels(self.trained_.level_indices)
        self.power_ = ladders.power(self.trained_.level_indices)
        return self

    def to_model(self) -> IntegerModel:
        """Lower to the integer model."""
        check_is_fitted(self)
        return self.trained_.lower(self._channels, self.classes_)

    def _scores(self, readings: Floats) -> Floats:
        return self.trained_.scores(self.trained_.binning.bins_of(readings)[self.trained_.on])
