"""The classifier of whole signals that a run keeps, so that it can be retargeted."""

from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from nearsense.hardware.compressive import MatrixSetting
from nearsense.hardware.files import CompressiveSection
from nearsense.learners.layers import Layer
from nearsense.learners.moments import Moments
from nearsense.learners.signal_domain import SignalModel
from nearsense.learners.signals import Signals
from nearsense.model.record import Float64s, Int32s, Record, require
from nearsense.model.stored import parse_versioned
from nearsense.results.run_folder import check_content


class SavedSignalModel(Record):
    """A `SignalModel` as a run stores it, with approach C's λ for each point."""

    format: Literal[1] = 1
    channel_figures: Float64s
    is_whole: bool
    counts: Int32s
    means: Float64s
    within: Float64s
    svm: Float64s | None
    balanced: bool
    approach: Literal["b", "c", "r"]
    snr_db: float | None
    flip_rate: float
    penalties: dict[str, float]
    costs: CompressiveSection | None

    @model_validator(mode="after")
    def _check(self) -> Self:
        n_classes = len(self.counts)
        n_channels = self.channel_figures.shape[-1]
        require(self.channel_figures.shape == (4, n_channels), "bad channel figures")
        require(self.means.shape == (n_classes, n_channels), "bad means")
        require(self.within.shape == (n_channels, n_channels), "bad covariance")
        require(self.svm is None or self.svm.shape == (n_classes, n_channels + 1), "bad SVM")
        return self

    @classmethod
    def of(
        cls, model: SignalModel, approach: str, setting: MatrixSetting, penalties: dict[str, float]
    ) -> Self:
        signals = model.signals
        svm = model.svm
        fields = {
            "channel_figures": np.array(
                [signals.mean, signals.variances, signals.low, signals.high]
            ),
            "is_whole": signals.is_whole,
            "counts": model.moments.counts,
            "means": model.moments.means,
            "within": model.moments.within,
            "svm": None if svm is None else np.column_stack([svm.weights, svm.bias]),
            "balanced": model.balanced,
            "approach": approach,
            "snr_db": setting.impairments.snr_db,
            "flip_rate": setting.impairments.flip_rate,
            "penalties": penalties,
            "costs": setting.pricing.costs,
        }
        return cls.model_validate(fields)

    @classmethod
    def parse(cls, path: Path, content: bytes) -> Self:
        """Check and open the JSON that was read from `path`."""
        saved = parse_versioned(cls, path, content)
        check_content(path, content)
        return saved

    def opened(self) -> SignalModel:
        mean, variances, low, high = self.channel_figures
        return SignalModel(
            Signals(mean=mean, variances=variances, low=low, high=high, is_whole=self.is_whole),
            Moments(self.counts, self.means, self.within),
            None if self.svm is None else Layer(self.svm[:, :-1], self.svm[:, -1]),
            self.balanced,
        )
