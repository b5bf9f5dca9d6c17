"""The incremental searches against rescoring every candidate from scratch."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from helpers import blobs
from scipy.stats import kstest

from nearsense import Dataset
from nearsense.evaluation.validation import Validation
from nearsense.hardware.ladder import OFF, Ladders
from nearsense.search.bayes import NaiveStudy, TreeStudy
from nearsense.search.simulation import Stream, decisions, draw_noise


def study_of(kind, channels=5, metric="accuracy", classes=3):
    X, y = blobs(300, channels, classes)
    dataset = Dataset.from_arrays(X, np.where(np.arange(300) % 4, y, 0))
    validation = Validation.of(dataset, metric, 0, 1000)
    ladders = Ladders.read("generic", dataset.channels)
    return kind(dataset, validation, ladders, metric == "balanced", 0)


def rescored(family, level_indices):
    """The weight of validation rows that a setting gets right, with no shortcut."""
    study, on = family.study, np.flatnonzero(level_indices != OFF)
    rows, right = study.noisy_rows, 0.0
    likelihoods = study.binning.likelihoods(on, study.ladders.levels_of(level_indices)[on])
    for fold, stretch in study.validation.parts():
        network, bins = family.network(fold), rows.bins[level_indices[on], on, stretch]
        if isinstance(study, TreeStudy):
            scores = network.log_joint(on, likelihoods)(bins)
        else:
            scores = network.lower(on, likelihoods).apply(bins.astype(np.int32)).T
        right += rows.weights[stretch] @ (scores.argmax(axis=1) == rows.class_index[stretch])
    return right


def changed(level_indices, channel, level_index):
    return np.where(np.arange(len(level_indices)) == channel, level_index, level_indices)


@pytest.mark.parametrize("kind", [NaiveStudy, TreeStudy])
@pytest.mark.parametrize(("metric", "classes"), [("accuracy", 2), ("balanced", 5)])
def test_each_step_loses_least_for_the_power_it_saves(kind, metric, classes):
    study = study_of(kind, metric=metric, classes=classes)
    family, ladders = study.family(np.arange(5)), study.ladders
    path = family.descend()
    assert len(path) == 5 * 7
    for step, following in pairwise(path):
        assert step.right == pytest.approx(rescored(family, step.level_indices))

        def cost(level_indices, step=step):
            saved = ladders.power(step.level_indices) - ladders.power(level_indices)
            return (step.right - rescored(family, level_indices)) / saved

        noisier = ladders.noisier(step.level_indices)
        on = np.flatnonzero(step.level_indices != OFF)
        least = min(cost(changed(step.level_indices, channel, noisier[channel])) for channel in on)
        assert cost(following.level_indices) == pytest.approx(least, abs=1e-5)


def test_selection_adds_the_channel_that_helps_most():
    study = study_of(NaiveStudy, channels=8)
    family, level_indices = study.family(np.arange(8)), np.full(8, OFF)
    for step in study.select(5):
        best = max(
            rescored(family, changed(level_indices, c, 0))
            for c in np.flatnonzero(level_indices == OFF)
        )
        assert step.right == pytest.approx(best) == rescored(family, step.level_indices)
        level_indices = step.level_indices


def test_wide_data_take_several_moves_a_sweep_and_stay_exact():
    study = study_of(NaiveStudy, channels=400)
    family = study.family(np.arange(400))
    path = family.descend()
    assert len(path) < 400 * 7 / 3
    assert all(step.right == rescored(family, step.level_indices) for step in path[::100])


@pytest.mark.parametrize("kind", [NaiveStudy, TreeStudy])
def test_a_validation_model_never_counts_its_own_fold(kind):
    study = study_of(kind)
    held = study.validation.fold_of_row == 2
    relabelled = replace(
        study.training, class_index=np.where(held, np.int32(0), study.training.class_index)
    )
    options = {"parents": np.array([-1, 0, 1, 1, 0])} if kind is TreeStudy else {}
    one, other = (
        kind(data, study.validation, study.ladders, False, 0, **options)
        .family(np.arange(5))
        .design(np.zeros(5, int))
        for data in (study.training, relabelled)
    )
    assert one.build(2).model == other.build(2).model
    assert one.build(1).model != other.build(1).model


def test_figures_average_five_draws_that_the_search_never_met():
    study = study_of(NaiveStudy)
    designs, rows = [study.family(np.arange(5)).design(np.full(5, 6))], np.arange(300)
    rates = [decisions(designs, None, study.training, rows, (0, stream), 1) for stream in Stream]
    assert rates[0].shape == (1, 5, 300)
    assert len({draw.tobytes() for labels in rates for draw in labels[0]}) == 5 * len(Stream)


def test_simulated_noise_is_normal_and_independent():
    noise = draw_noise((7, 30_001), 5, 1)
    assert kstest(noise.ravel(), "norm").pvalue > 0.01
    assert np.abs(np.corrcoef([*noise[:, 1:], *noise[:, :-1]]) - np.eye(14)).max() < 0.025
    assert np.array_equal(draw_noise((3, 30_001), 5, 1), noise[:3])
