"""The noise-tuning paper's classifier, as a scikit-learn estimator."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from nearsense.arrays import Array, Floats
from nearsense.errors import InputError, check_choice
from nearsense.estimators.base import READINGS, LearnerClassifier
from nearsense.hardware.ladder import OFF, ChannelLevels, Ladders
from nearsense.learners.naive_bayes import SMOOTHING_ROWS, NaiveBayes
from nearsense.learners.structure import ROOT, given_parents
from nearsense.learners.tan import Tan
from nearsense.model.model import IntegerModel

MAX_ADC_BITS = 16


class NoisyBayesClassifier(LearnerClassifier):
    """A Bayesian network that is fitted to clean readings and knows how noisy later ones are.

    Each channel's clean value is hidden and summed out exactly. `predict` adds no noise itself.

    Parameters
    ----------
    levels : float or sequence, default=0.016
        Noise rms over the channel's training range, for all channels or for each. `None` or
        infinity switches a channel off, so a point's `levels` can be passed as they are.
    network : "naive", "tan" or sequence, default="naive"
        "tan" learns a tree. A sequence is your own: each channel's parent, or `None` for a root.
    adc_bits : int or sequence, default=5
        From 1 to 16. Tables use the top 8 bits at most, and a tree's the top 5.
    smoothing_rows : float, default=4.0
        Imaginary rows spread evenly over the bins of each channel and class.
    balanced : bool, default=False
        Give every class the same prior.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    parents_ : ndarray of shape (channels,)
        Each channel's parent, or −1 for none.
    """

    def __init__(
        self,
        levels: float | Sequence[float | None] = 0.016,
        *,
        network: str | Sequence[int | None] = "naive",
        adc_bits: int | Sequence[int] = 5,
        smoothing_rows: float = SMOOTHING_ROWS,
        balanced: bool = False,
    ) -> None:
        self.levels = levels
        self.network = network
        self.adc_bits = adc_bits
        self.smoothing_rows = smoothing_rows
        self.balanced = balanced

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        readings, labels = validate_data(self, X, y, **READINGS)
        training = self._training_set(readings, labels)
        levels, adc_bits = self._checked_parameters()
        ladders = Ladders.on_or_off(levels, np.ones(len(levels)), adc_bits)
        setting = ChannelLevels(ladders, np.where(np.isfinite(levels), 0, OFF))
        learner = self._learner()
        self.classifier_ = learner.fit_channels(training, setting)
        self.parents_ = np.full(len(levels), ROOT)
        if isinstance(learner, Tan):
            self.parents_ = learner.structure(training, ladders)[1]
        self._has_inputs = bool(len(setting.on))
        return self

    def to_model(self) -> IntegerModel:
        """Lower to the integer model."""
        check_is_fitted(self)
        if not self._has_inputs:
            raise InputError("Every channel is off. Give at least one a level.")
        return self._lowered()

    def _learner(self) -> NaiveBayes:
        if not isinstance(self.network, str):
            parents = given_parents(self.network, self.n_features_in_)
            return Tan(smoothing_rows=self.smoothing_rows, parents=parents)
        check_choice("network", self.network, ("naive", "tan"))
        kind = NaiveBayes if self.network == "naive" else Tan
        return kind(smoothing_rows=self.smoothing_rows)

    def _checked_parameters(self) -> tuple[Floats, Array]:
        check_scalar(
            self.smoothing_rows, "smoothing_rows", Real, min_val=0, include_boundaries="neither"
        )
        levels = [np.inf if level is None else level for level in self._per_channel("levels")]
        if not all(isinstance(level, Real) and float(level) >= 0 for level in levels):
            raise InputError("levels must be 0 or more, or None for a channel that is off.")
        adc_bits = self._per_channel("adc_bits")
        for bits in dict.fromkeys(adc_bits):
            check_scalar(bits, "adc_bits", Integral, min_val=1, max_val=MAX_ADC_BITS)
        return np.array(levels, float), np.array(adc_bits, np.int64)

    def _per_channel(self, name: str) -> list[Any]:
        value = getattr(self, name)
        values = list(value) if np.ndim(value) else [value] * self.n_features_in_
        if len(values) != self.n_features_in_:
            raise InputError(
                f"{name} has {len(values)} entries for {self.n_features_in_} channels. "
                "Give one value, or one a channel."
            )
        return values
