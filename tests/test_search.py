"""The incremental searches against rescoring every candidate from scratch."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from helpers import blobs
from scipy.stats import kstest

from nearsense import Dataset
from nearsense.evaluation.candidate import Candidate
from nearsense.evaluation.cross_validation import fit_candidates
from nearsense.evaluation.replay import replay
from nearsense.evaluation.training_data import TrainingData
from nearsense.evaluation.validation import Validation
from nearsense.hardware.ladder import OFF, ChannelLevels, Ladders
from nearsense.hardware.noise import Purpose, draw_noise
from nearsense.learners.naive_bayes import NaiveBayes
from nearsense.learners.tan import Tan
from nearsense.model.device import Conditions
from nearsense.search.fold_counts import FoldCounts


def counts_of(learner, channels=5, metric="accuracy", classes=3):
    X, y = blobs(300, channels, classes)
    dataset = Dataset.from_arrays(X, np.where(np.arange(300) % 4, y, 0))
    data = TrainingData.of(dataset, metric == "balanced", 0)
    validation = Validation.of(dataset, data.folds, metric, 1000)
    return FoldCounts(data, validation, Ladders.read("generic", dataset.channels), learner)


def rescored(counts, level_indices):
    """The validation accuracy of a setting, with no shortcut."""
    on = np.flatnonzero(level_indices != OFF)
    rows = counts.noisy_rows
    likelihoods = counts.binning.likelihoods(on, counts.ladders.levels_of(level_indices)[on])
    right = 0.0
    for fold, training in enumerate(counts.folds):
        is_held = rows.fold == fold
        network = counts.learner.network(training, counts.ladders)
        bins = np.ascontiguousarray(rows.bins[level_indices[on], on][:, is_held])
        if isinstance(counts.learner, Tan):
            scores = network.log_joint(on, likelihoods)(bins)
        else:
            scores = network.lower(on, likelihoods).apply(bins.astype(np.int32)).T
        right += rows.weights[is_held] @ (scores.argmax(axis=1) == rows.class_index[is_held])
    return right / rows.weights.sum()


def changed(level_indices, channel, level_index):
    return np.where(np.arange(len(level_indices)) == channel, level_index, level_indices)


@pytest.mark.parametrize("learner", [NaiveBayes(), Tan()])
@pytest.mark.parametrize(("metric", "classes"), [("accuracy", 2), ("balanced", 5)])
def test_each_step_loses_least_for_the_power_it_saves(learner, metric, classes):
    counts = counts_of(learner, metric=metric, classes=classes)
    ladders = counts.ladders
    path = counts.descend(learner, np.arange(5))
    assert len(path) == 5 * 7
    for step, following in pairwise(path):
        assert step.accuracy == pytest.approx(rescored(counts, step.level_indices))

        def cost(level_indices, step=step):
            saved = ladders.power(step.level_indices) - ladders.power(level_indices)
            return (step.accuracy - rescored(counts, level_indices)) / saved

        noisier = ladders.noisier(step.level_indices)
        on = np.flatnonzero(step.level_indices != OFF)
        least = min(cost(changed(step.level_indices, channel, noisier[channel])) for channel in on)
        assert cost(following.level_indices) == pytest.approx(least, abs=1e-7)


def test_selection_adds_the_channel_that_helps_most():
    counts = counts_of(NaiveBayes(), channels=8)
    level_indices = np.full(8, OFF)
    for step in counts.select(5):
        off = np.flatnonzero(level_indices == OFF)
        best = max(rescored(counts, changed(level_indices, channel, 0)) for channel in off)
        assert step.accuracy == pytest.approx(best) == rescored(counts, step.level_indices)
        level_indices = step.level_indices


def test_wide_data_take_several_moves_a_sweep_and_stay_exact():
    counts = counts_of(NaiveBayes(), channels=400)
    path = counts.descend(counts.learner, np.arange(400))
    assert len(path) < 400 * 7 / 3
    assert all(step.accuracy == rescored(counts, step.level_indices) for step in path[::100])


def fits_at(level_index, counts, data):
    setting = ChannelLevels(counts.ladders, np.full(5, level_index))
    candidate = Candidate(setting=setting, learner=counts.learner)
    return fit_candidates([candidate], data, counts.validation)[candidate]


@pytest.mark.parametrize("learner", [NaiveBayes(), Tan(parents=np.array([-1, 0, 1, 1, 0]))])
def test_a_validation_model_never_counts_its_own_fold(learner):
    counts = counts_of(learner)
    dataset, folds = counts.data.dataset, counts.data.folds
    relabelled = replace(
        dataset, class_index=np.where(folds.fold_of_row == 2, np.int32(0), dataset.class_index)
    )
    one, other = (
        fits_at(0, counts, TrainingData(dataset=each, folds=folds))
        for each in (dataset, relabelled)
    )
    assert one[2].model == other[2].model
    assert one[1].model != other[1].model


def test_figures_average_five_draws_that_the_search_never_met():
    counts = counts_of(NaiveBayes())
    device = fits_at(6, counts, counts.data)[None].device
    draws = set()
    for purpose in Purpose:
        conditions = Conditions(seed=(0, purpose), n_draws=5)
        labels = replay([device], counts.data.dataset, np.arange(300), conditions)[
            0
        ].decisions.labels
        assert labels.shape == (5, 300)
        draws |= {draw.tobytes() for draw in labels}
    assert len(draws) == 5 * len(Purpose)


def test_simulated_noise_is_normal_and_independent():
    noise = draw_noise((7, 30_001), (5, 1))
    assert kstest(noise.ravel(), "norm").pvalue > 0.01
    assert np.abs(np.corrcoef([*noise[:, 1:], *noise[:, :-1]]) - np.eye(14)).max() < 0.025
    assert np.array_equal(draw_noise((3, 30_001), (5, 1)), noise[:3])
