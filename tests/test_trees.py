"""The forest stage, its C, and the learner that boosts it."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import blobs
from random_models import forest, random_model
from scipy.special import softmax
from sklearn.datasets import make_moons
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import recall_score
from sklearn.tree import DecisionTreeRegressor

from nearsense import CompressiveClassifier, NoiseTunedClassifier, export, verify
from nearsense.codegen.cost import estimate
from nearsense.codegen.forest import forest_words
from nearsense.errors import InputError
from nearsense.hardware.ladder import Ladders, PowerBudget
from nearsense.learners.tables import Tables
from nearsense.learners.training import boosting
from nearsense.learners.training_set import TrainingSet
from nearsense.learners.trees import Trees
from nearsense.model.forest import Forest
from nearsense.model.memory import Memory
from nearsense.model.tables import Bins


def trees(**options):
    return NoiseTunedClassifier(1, head="trees", random_state=0, **options)


def walk(stage, row):
    """The slow twin of the stage."""
    scores = 0
    for features, thresholds, leaves in zip(
        stage.features, stage.thresholds, stage.leaves, strict=True
    ):
        node = 0
        while node < len(features):
            node = 2 * node + (2 if row[features[node]] > thresholds[node] else 1)
        scores = scores + leaves[node - len(features)].astype(int)
    return scores


@pytest.mark.parametrize("seed", range(5))
def test_the_stage_agrees_with_its_slow_twin(seed):
    rng = np.random.default_rng(seed)
    (stage,) = forest(rng, 5, 8, 2 + seed)
    rows = rng.integers(8, size=(30, 5), dtype=np.int32)
    np.testing.assert_array_equal(stage.apply(rows.T.copy()).T, [walk(stage, row) for row in rows])


@pytest.mark.parametrize(
    ("low", "high", "is_wide"),
    [(0, 0, False), (-3, 4, False), (-32768, 32767, False), (-(2**31), 2**31 - 1, True)],
)
def test_a_stored_threshold_is_the_last_value_of_its_bin(low, high, is_wide):
    bins = Bins.spanning(np.array([low]), np.array([high]), np.array([5]), is_wide)
    thresholds = np.arange(33)
    stumps = Forest(
        features=np.zeros((33, 1)),
        thresholds=thresholds[:, None],
        leaves=np.zeros((33, 2, 2)),
        is_wide=is_wide,
    )
    words = forest_words(stumps, bins, 2).astype(np.uint32).view(np.int32).reshape(33, -1)
    edges = words[:, 1] if is_wide else words[:, 0] >> 16
    has_next = edges < np.iinfo(np.int32 if is_wide else np.int16).max
    assert np.all(bins.apply(edges[None].copy())[0] <= thresholds)
    assert np.all(bins.apply(edges[None, has_next] + 1)[0] > thresholds[has_next])


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"leaves": np.full((2, 4, 3), 128)}, "overflows"),
        ({"leaves": np.zeros((2, 3, 3))}, "do not match"),
        ({"features": np.full((2, 3), 4)}, "no input"),
        ({"thresholds": np.zeros((2, 2))}, "needs a threshold"),
        ({"features": np.zeros((2, 2)), "thresholds": np.zeros((2, 2))}, "complete"),
    ],
)
def test_a_damaged_forest_is_refused(change, fault):
    splits = np.zeros((2, 3))
    sound = {"features": splits, "thresholds": splits, "leaves": np.zeros((2, 4, 3))}
    with pytest.raises(ValueError, match=fault):
        Forest(**sound | change).bounds((np.zeros(4, int), np.ones(4, int)))


def test_the_bins_of_a_forest_take_no_flash():
    model = random_model("forest", 0)
    bins, stage = model.stages
    assert model.data_bytes == 4 * len(forest_words(stage, bins, 2))


def test_splits_are_those_of_a_regression_tree():
    """With equal hessians that dwarf the penalty, the gain is the fall in squared error."""
    rng = np.random.default_rng(0)
    bins = rng.integers(16, size=(400, 5), dtype=np.uint8)
    targets = np.sin(bins[:, :3] / 3) * bins[:, 2:] + rng.normal(size=(400, 3))
    derivatives = 1000 * np.c_[targets, np.ones_like(targets)].astype(np.float32)
    features = np.zeros(7, np.uint16)
    thresholds = np.zeros(7, np.uint8)
    boosting._grow(bins, derivatives, np.tile(np.arange(5), (7, 1)), 16, features, thresholds)
    leaves = np.empty(400, np.uint16)
    boosting._route(bins, features, thresholds, 3, leaves)
    expected = DecisionTreeRegressor(max_depth=3).fit(bins, targets).apply(bins)
    np.testing.assert_array_equal(leaves[:, None] == leaves, expected[:, None] == expected)


def test_leaf_sums_are_the_derivatives_of_the_softmax_loss():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(50, 3)).astype(np.float32)
    labels = rng.integers(3, size=50)
    leaves = rng.integers(4, size=50, dtype=np.uint16)
    gradients, hessians = boosting._leaf_sums(np.exp(scores), labels, leaves, 4)
    probabilities = softmax(scores, axis=1)
    members = np.eye(4)[leaves].T
    np.testing.assert_allclose(gradients, members @ (np.eye(3)[labels] - probabilities), atol=1e-4)
    np.testing.assert_allclose(hessians, members @ (probabilities * (1 - probabilities)), atol=1e-4)


def test_a_kilobyte_of_trees_is_as_accurate_as_a_random_forest():
    X, y = make_moons(3000, noise=0.25, random_state=0)
    classifier = trees(max_flash=1000).fit(X[:600], y[:600])
    peer = RandomForestClassifier(30, random_state=0).fit(X[:600], y[:600])
    assert classifier.score(X[600:], y[600:]) > peer.score(X[600:], y[600:]) - 0.01
    model = classifier.to_model()
    assert model.data_bytes <= 1000
    np.testing.assert_array_equal(model.predict(X), classifier.predict(X))


def test_balanced_trees_find_more_of_a_rare_class():
    rng = np.random.default_rng(0)
    y = np.arange(1000) % 20 == 0
    X = rng.normal(size=(1000, 1)) + y[:, None]
    plain, balanced = (trees(balanced=way, max_flash=200).fit(X, y) for way in (False, True))
    assert recall_score(y, balanced.predict(X)) > recall_score(y, plain.predict(X)) + 0.3


def test_too_little_flash_is_refused():
    with pytest.raises(InputError, match="smallest trees head"):
        trees(max_flash=8).fit(*blobs(60))


def test_small_trees_share_the_levels_of_full_tables():
    X, y = blobs(60)
    training = TrainingSet(X=X, class_index=np.unique(y, return_inverse=True)[1], n_classes=3)
    budget = PowerBudget(Ladders.read("generic", [f"x{i}" for i in range(X.shape[1])]), 0.1)
    tables = Tables().fit(training, budget)
    learner = Trees(memory=Memory(200))
    learned = learner.fit(training, replace(budget)).learned_levels
    assert learned.setting is tables.setting
    assert learned.learner is learner


def test_trees_on_measurements_are_exact_and_cost_what_was_estimated(tmp_path):
    X, y = blobs(300, spread=4)
    classifier = CompressiveClassifier(
        4, sensing="rademacher", head="trees", max_flash=3000, random_state=0
    )
    model = classifier.fit(X, y).to_model()
    assert np.mean(model.predict(X) == y) > 0.9
    assert model.data_bytes <= 3000
    result = verify(export(model, tmp_path))
    assert result.mismatches == 0
    assert estimate(model).flash_bytes == pytest.approx(result.flash_bytes, rel=0.15)
    assert estimate(model).instructions == pytest.approx(result.instructions, rel=0.2)
