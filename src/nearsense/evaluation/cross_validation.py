"""Fitting candidates on all training rows and without each fold, and scoring them by replay."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nearsense.arrays import Floats
from nearsense.evaluation.candidate import Candidate, FittedCandidate
from nearsense.evaluation.metrics import hits_of
from nearsense.evaluation.replay import Replay, replay
from nearsense.evaluation.training_data import TrainingData
from nearsense.evaluation.validation import Validation
from nearsense.hardware.compressive import MatrixSetting
from nearsense.hardware.ladder import ChannelLevels
from nearsense.hardware.noise import Purpose
from nearsense.jobs import progress, run_jobs
from nearsense.learners.base import FeatureBudget
from nearsense.learners.classifier import Classifier
from nearsense.learners.table_training import OverBudgetError
from nearsense.model.device import Conditions, Device
from nearsense.model.memory import DoesNotFitError
from nearsense.threads import map_in_threads

# Picking a few channels of many on all rows would flatter validation, so each fold picks again.
MIN_SHARE_ON_TO_KEEP_LEVELS = 0.5

type Fits = dict[int | None, FittedCandidate]
"""A candidate as fitted without each validation fold and, under None, on all training rows."""


@dataclass(frozen=True, eq=False)
class Validated:
    """`hits` and `weights` are those of each decision on the `validation` rows."""

    fits: Fits
    validation: Validation
    validation_accuracy: float
    hits: Floats
    weights: Floats

    @property
    def fitted(self) -> FittedCandidate:
        """The one that is saved."""
        return self.fits[None]

    @property
    def power(self) -> float:
        return self.fitted.power

    @property
    def n_decisions(self) -> int:
        """How many decisions one pass over the validation rows makes."""
        has_passes = self.fitted.device.sensor.sampling.spread is not None
        return len(self.hits) // (self.validation.n_draws if has_passes else 1)


@dataclass(frozen=True, eq=False)
class _Job:
    """Candidates that share their table, or their fit, and the folds to fit them without."""

    candidates: list[Candidate]
    folds: list[int | None]
    effort: float


def fit_candidates(
    candidates: Sequence[Candidate], data: TrainingData, validation: Validation | None
) -> dict[Candidate, Fits]:
    """Fit each candidate on all rows, and without each fold. Those too large are left out."""
    folds: list[int | None] = [None, *(validation.rows if validation else ())]
    effort = validation.effort if validation else 1.0
    sharing: dict[object, list[Candidate]] = {}
    for candidate in dict.fromkeys(candidates):
        sharing.setdefault(candidate.windows or candidate.setting, []).append(candidate)
    jobs = []
    for alike in sharing.values():
        # A matrix is fitted again in each fold, so no fold need wait for the fit on all rows.
        is_independent = isinstance(alike[0].setting, MatrixSetting)
        for some_folds in [[fold] for fold in folds] if is_independent else [folds]:
            jobs.append(_Job(alike, some_folds, effort))
    if any(candidate.learner.is_slow for candidate in candidates):
        progress(f"Training {len(candidates)} models")
        results = run_jobs(_run_job, data, jobs)
    else:
        results = [_run_job(data, job) for job in jobs]
    fits: dict[Candidate, Fits] = {candidate: {} for candidate in candidates}
    for job, result in zip(jobs, results, strict=True):
        for candidate, some_fits in zip(job.candidates, result, strict=True):
            fits[candidate] |= some_fits
    return {candidate: some for candidate, some in fits.items() if len(some) == len(folds)}


def validate(fits: Sequence[Fits], data: TrainingData, validation: Validation) -> list[Validated]:
    """Score each fold's rows with models that did not train on them.

    The saved model is another fit, which may have gone worse. So it is replayed on the same rows,
    which it trained on, and the lower figure stands.
    """
    progress(f"Validating {len(fits)} models")

    def replay_fold(fold: int) -> list[Replay]:
        conditions = Conditions(
            seed=(data.seed, Purpose.VALIDATION, fold), n_draws=validation.n_draws
        )
        devices = [each[key].device for each in fits for key in (fold, None)]
        return replay(devices, data.dataset, validation.rows[fold], conditions)

    by_fold = map_in_threads(replay_fold, validation.rows)
    replays = list(zip(*by_fold, strict=True))
    validated = []
    for each, held_out, trained_on in zip(fits, replays[::2], replays[1::2], strict=True):
        weights = validation.weights(np.concatenate([part.truth.class_index for part in held_out]))
        hits = min(hits_of(held_out), hits_of(trained_on), key=weights.dot)
        accuracy = float(np.average(hits, weights=weights))
        validated.append(Validated(each, validation, accuracy, hits, weights))
    return validated


def _run_job(data: TrainingData, job: _Job) -> list[Fits]:
    classifiers: dict[object, Classifier] = {}

    def classifier_of(candidate: Candidate, fold: int | None) -> Classifier:
        key = (candidate.learner, candidate.setting, fold)  # widths of coefficients share a fit
        if key not in classifiers:
            classifiers[key] = _fit(candidate, data, fold, 1.0 if fold is None else job.effort)
        return classifiers[key]

    def fits_of(candidate: Candidate) -> Fits:
        fits: Fits = {}
        repeated = candidate
        for fold in job.folds:
            try:
                classifier = classifier_of(repeated, fold)
            except DoesNotFitError, OverBudgetError:
                return {}
            fits[fold] = _lowered(candidate, classifier, data)
            if fold is None:
                if not candidate.learner.memory.holds(fits[None].model.footprint):
                    return {}
                repeated = _for_validation(candidate, classifier)
        return fits

    fitted = list(map(fits_of, job.candidates))
    data.forget(job.candidates[0].windows)
    return fitted


def _fit(candidate: Candidate, data: TrainingData, fold: int | None, effort: float) -> Classifier:
    training = data.training_set(fold, candidate.windows)
    setting = candidate.setting
    learner = candidate.learner
    if isinstance(setting, FeatureBudget):
        assert candidate.windows is not None
        features = candidate.windows.features
        setting = features.setting(training, setting, learner.memory)
        if isinstance(setting, ChannelLevels):
            learner = replace(learner, memory=learner.memory.less(features.footprint(setting.on)))
    return learner.fit(replace(training, effort=effort * training.effort), setting)


def _for_validation(candidate: Candidate, classifier: Classifier) -> Candidate:
    """Return what validation fits again: as a rule, with the learned levels or features."""
    learned = classifier.learned_levels
    if learned is None:
        return candidate
    if candidate.windows is None and learned.share_on < MIN_SHARE_ON_TO_KEEP_LEVELS:
        return candidate
    return replace(candidate, setting=learned.setting, learner=learned.learner)


def _lowered(candidate: Candidate, classifier: Classifier, data: TrainingData) -> FittedCandidate:
    lowered = classifier.lower(candidate.coefficient_bits)
    title = classifier.title
    if candidate.windows is None:
        sensor = classifier.sensor
    else:
        if not candidate.windows.features.is_summary:
            title += f" on {candidate.windows.features.family.title}"
        sensor = candidate.windows.config
        lowered = candidate.windows.features.in_front_of(lowered)
    model = lowered.model(data.dataset.channels, data.dataset.classes, sensor.sampling.framing)
    return FittedCandidate(
        candidate=candidate,
        device=Device(sensor, model),
        classifier=title,
        hyperparameters=classifier.hyperparameters,
    )
