"""The search for window features and their learner, as a scikit-learn estimator."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from nearsense.arrays import Array, Floats, Ints
from nearsense.data.dataset import Dataset
from nearsense.data.framing import ASSUMED_RATE_HZ, Windowing
from nearsense.data.recordings import Recordings
from nearsense.data.timing import Timing
from nearsense.errors import InputError
from nearsense.estimators.base import READINGS, RandomState, seed_of
from nearsense.evaluation.candidate import POINTS
from nearsense.evaluation.metrics import Metric
from nearsense.hardware.sampling import Sampling
from nearsense.kernels import rows_per_block
from nearsense.learners.registry import searched_learners
from nearsense.model.device import Conditions, sampled_signals
from nearsense.model.memory import Memory, Size
from nearsense.model.model import IntegerModel
from nearsense.model.scale import channel_ranges
from nearsense.pipeline.selection import Procedure
from nearsense.search.options import SearchOptions
from nearsense.search.recorded_space import RecordedSpace
from nearsense.search.windows import WindowSearch
from nearsense.threads import map_blocks, single_threaded_blas


class WindowClassifier(ClassifierMixin, BaseEstimator):
    """Classify windows of shape (cases, channels, samples) with a small integer model.

    Cross-validation chooses the features, their time scale and the learner, as in `tune`. No sensor
    is simulated. An array of shape (cases, samples) is taken as one channel. In a list of
    cases, short ones repeat their last sample, and any longer than those of training are cut.

    Parameters
    ----------
    rate_hz : float, optional
        The sampling rate. Sound needs it for its mel bands.
    channels : list of str, optional
        Names such as "acc_x" show which channels are the axes of one sensor.
    max_flash, max_ram : int or str, optional
        Limits on the integer model, in bytes or such as "16kB". By default, 32 kB of flash.
    balanced : bool, default=False
        Count every class alike, whatever its number of cases.
    random_state : int, RandomState or None

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
    classifier_ : str
        What was chosen, such as "lda on shape".
    validation_accuracy_ : float
        That of the best of many models, so a little optimistic. Test on other cases.
    """

    def __init__(
        self,
        *,
        rate_hz: float | None = None,
        channels: Sequence[str] | None = None,
        max_flash: Size = None,
        max_ram: Size = None,
        balanced: bool = False,
        random_state: RandomState = None,
    ) -> None:
        self.rate_hz = rate_hz
        self.channels = channels
        self.max_flash = max_flash
        self.max_ram = max_ram
        self.balanced = balanced
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Given `groups`, such as subjects, validation holds out whole ones."""
        cases, labels = validate_data(self, _padded(X, None), y, allow_nd=True, **READINGS)
        check_classification_targets(labels)
        check_consistent_length(labels, groups)
        self.classes_, class_index = np.unique(labels, return_inverse=True)
        dataset = self._dataset(_with_channel_axis(cases), class_index, groups)
        memory = Memory.of(self.max_flash, self.max_ram, is_trained=True)
        metric: Metric = "balanced" if self.balanced else "accuracy"
        options = SearchOptions(metric=metric, seed=seed_of(self.random_state))
        learners = searched_learners(memory)
        search = WindowSearch(options=options, space=RecordedSpace(), learners=learners)
        procedure = Procedure(searches=[search], options=options, memory=memory)
        with single_threaded_blas():
            best = procedure.front(procedure.training_data(dataset))[POINTS][-1]
        self._model = best.fitted.model.with_labels(self.classes_)
        self.classifier_ = best.fitted.classifier
        self.validation_accuracy_ = best.validation_accuracy
        return self

    def predict(self, X: ArrayLike) -> Array:
        """Return what the integer model decides."""
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return the integer model's scores or, for two classes, the lead of the second."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def to_model(self) -> IntegerModel:
        """Return the integer model, whose C takes one sample at a time."""
        check_is_fitted(self, "classifier_")
        return self._model

    def _scores(self, X: ArrayLike) -> Floats:
        model = self.to_model()
        framing = model.framing
        assert framing is not None
        given = check_array(_padded(X, framing.samples), allow_nd=True, **READINGS)
        cases = _with_channel_axis(given)
        if cases.shape[1:] != (len(model.channels), framing.samples):
            raise InputError(
                f"X has the shape {given.shape}. Give cases of {len(model.channels)} channels of "
                f"{framing.samples} samples, as in training."
            )
        is_first = np.arange(len(cases) * framing.samples) % framing.samples == 0
        recordings = Recordings.from_rows(_as_rows(cases), is_first, framing.rate_hz)
        signals = sampled_signals(Sampling(framing=framing), recordings, Conditions())

        def score_block(block: slice) -> Ints:
            return model.scores(model.row_scale.apply(signals.read(block))).T

        blocks = map_blocks(score_block, len(cases), rows_per_block(model.width))
        return np.concatenate(blocks).astype(np.float64)

    def _dataset(self, cases: Floats, class_index: Ints, groups: ArrayLike | None) -> Dataset:
        """Return each case as a recording of one window."""
        n_cases, _, n_samples = cases.shape
        if n_samples < 2:
            raise InputError("X has 1 feature(s) in time. Give each case at least 2 samples.")
        rate_hz = ASSUMED_RATE_HZ if self.rate_hz is None else self.rate_hz
        check_scalar(rate_hz, "rate_hz", Real, min_val=0, include_boundaries="neither")
        case = np.repeat(np.arange(n_cases), n_samples)
        group_index = case if groups is None else np.unique(groups, return_inverse=True)[1][case]
        dataset = Dataset.from_arrays(
            _as_rows(cases), class_index[case], group_index, channels=self.channels, source="X"
        )
        dataset.check_trainable()
        if np.bincount(class_index).max() < 2:
            raise InputError(
                "Each class has one case, which leaves none to validate on. Add cases."
            )
        if np.array_equal(*channel_ranges(dataset.X)):
            raise InputError("Every channel of X is constant. Check the data.")
        if groups is not None and not dataset.can_hold_out_groups:
            raise InputError(
                "Validation cannot hold out whole groups, as that needs two classes with two each. "
                "Add groups, or leave out `groups`."
            )
        window_s = n_samples / rate_hz
        windowing = Windowing(rate_hz=rate_hz, window_s=window_s, hop_s=window_s)
        windowing.check()
        return replace(dataset, timing=Timing.of_stretches(case, rate_hz)).windowed(windowing)


def _padded(X: ArrayLike, n_samples: int | None) -> ArrayLike:
    """In a list of cases, repeat each one's last sample up to `n_samples`, or to the longest."""
    if not isinstance(X, list) or not X or not all(np.ndim(case) == 2 for case in X):
        return X
    cases = list(map(np.asarray, X))
    length = n_samples or max(case.shape[1] for case in cases)
    return [
        np.pad(case, [(0, 0), (0, max(length - case.shape[1], 0))], "edge")[:, :length]
        for case in cases
    ]


def _with_channel_axis(cases: Floats) -> Floats:
    if cases.ndim > 3:
        raise InputError(f"X has the shape {cases.shape}. Give (cases, channels, samples).")
    return cases.reshape(len(cases), -1, cases.shape[-1])


def _as_rows(cases: Floats) -> Floats:
    return cases.transpose(0, 2, 1).reshape(-1, cases.shape[1])
