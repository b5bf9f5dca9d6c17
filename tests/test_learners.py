"""A new learner is one class and one line of registration."""

from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
import pytest
from helpers import blobs, motion

from nearsense import CompressiveClassifier, Dataset, NoiseTunedClassifier, compress, tune, verify
from nearsense.learners.base import Learner
from nearsense.learners.registry import LEARNERS
from nearsense.model.dense import Dense

X, Y = blobs(900, spread=4)
TRAIN, TEST = Dataset.from_arrays(X[::2], Y[::2]), Dataset.from_arrays(X[1::2], Y[1::2])


@dataclass(frozen=True, kw_only=True, eq=False)
class NearestCentroid(Learner):
    title = "nearest centroid"

    def fit_bins(self, noisy):
        labels = range(noisy.n_classes)
        centroids = np.rint([noisy.bins[:, noisy.class_index == c].mean(axis=1) for c in labels])
        return [Dense(weights=centroids, bias=-np.sum(centroids**2, axis=1) // 2)]


@pytest.fixture(autouse=True)
def registered():
    """Ties go to the first learner, so later tests need the registry back in its order."""
    with patch.dict(LEARNERS, centroid=NearestCentroid):
        yield


@pytest.mark.parametrize(
    "search",
    [
        lambda: tune(TRAIN, test=TEST, budgets=0.1),
        lambda: compress(TRAIN, test=TEST, measurements=3, head="centroid"),
        lambda: tune(motion(subjects=2), hardware="lis2dw12", window_s=2, budgets=3),
    ],
)
def test_it_reaches_the_front_the_report_and_the_firmware(search, tmp_path):
    for name in ("mlp", "tables", "trees"):  # which might beat it
        del LEARNERS[name]
    front = search()
    point = front.recommended
    assert (point.classifier, point.test_accuracy > 0.8) == ("nearest centroid", True)
    front.save(tmp_path / "run")
    assert "nearest centroid" in (tmp_path / "run/report.html").read_text()
    assert verify(point.export(tmp_path / "firmware")).mismatches == 0


@pytest.mark.parametrize(
    "estimator",
    [
        *(
            NoiseTunedClassifier(0.1, head=head, max_flash="64kB")
            for head in ("centroid", "lda", "naive", "tan")
        ),
        *(CompressiveClassifier(3, head=head) for head in ("centroid", "naive")),
    ],
)
def test_any_learner_is_the_head_of_an_estimator(estimator):
    estimator.set_params(random_state=0).fit(TRAIN.X, TRAIN.y)
    assert estimator.score(TEST.X, TEST.y) > 0.9
    assert np.mean(estimator.to_model().predict(X) == estimator.predict(X)) > 0.98
