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
from nearsense.estimators.base import READINGS, ScoringClassifier
from nearsense.learners import messages, naive, tree
from nearsense.learners.binning import Binning
from nearsense.learners.structure import given_parents, learn_parents
from nearsense.model.model import IntegerModel


class NoisyBayesClassifier(ScoringClassifier):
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
        smoothing_rows: float = naive.SMOOTHING_ROWS,
        balanced: bool = False,
    ) -> None:
        self.levels = levels
        self.network = network
        self.adc_bits = adc_bits
        self.smoothing_rows = smoothing_rows
        self.balanced = balanced

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        readings, labels = validate_data(self, X, y, **READINGS)
        class_index = self._index_classes(labels)
        levels, adc_bits = self._checked_parameters()
        is_naive = isinstance(self.network, str) and self.network == "naive"

        self.binning_ = Binning.fit(readings, adc_bits, (naive if is_naive else messages).MAX_BITS)
        bins, size = self.binning_.bins_of(readings), self.binning_.bin_count
        whole = np.zeros_like(class_index)
        counts = naive.count_bins(bins, class_index, whole, 1, size, len(self.classes_))[0]
        independent = naive.NaiveBayes.from_counts(
            counts, self.binning_.bits, self.balanced, self.smoothing_rows
        )
        self.network_: naive.NaiveBayes | tree.TreeBayes = independent
        self.parents_ = np.full(len(bins), -1)
        if not is_naive:
            self.parents_ = (
                learn_parents(bins, class_index, size)
                if isinstance(self.network, str)
                else given_parents(self.network, len(bins))
            )
            channels = np.arange(len(bins))
            self.network_ = tree.TreeBayes.fit(
                independent, channels, self.parents_, bins, class_index
            )
        self.on_ = np.flatnonzero(np.isfinite(levels))
        self.likelihoods_ = self.binning_.likelihoods(self.on_, levels[self.on_])
        self._log_joint = self.network_.log_joint(self.on_, self.likelihoods_)
        return self

    def to_model(self) -> IntegerModel:
        """Lower to the integer model."""
        check_is_fitted(self)
        if not len(self.on_):
            raise InputError("Every channel is off. Give at least one a level.")
        last = self.network_.lower(self.on_, self.likelihoods_)
        return self.binning_.model(self._channels, self.on_, self.classes_, [last])

    def _scores(self, readings: Floats) -> Floats:
        return self._log_joint(self.binning_.bins_of(readings)[self.on_])

    def _checked_parameters(self) -> tuple[Floats, Array]:
        if isinstance(self.network, str):
            check_choice("network", self.network, ("naive", "tan"))
        check_scalar(
            self.smoothing_rows, "smoothing_rows", Real, min_val=0, include_boundaries="neither"
        )
        levels = [np.inf if level is None else level for level in self._per_channel("levels")]
        if not all(isinstance(level, Real) and float(level) >= 0 for level in levels):
            raise InputError("levels must be 0 or more, or None for a channel that is off.")
        adc_bits = self._per_channel("adc_bits")
        for bits in dict.fromkeys(adc_bits):
            check_scalar(bits, "adc_bits", Integral, min_val=1, max_val=16)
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
