"""Fitting a head to a sensing matrix, by any approach."""

from dataclasses import replace
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.data.order import blocks
from nearsense.hardware.compressive import CompressiveSensor, Impairments
from nearsense.hardware.sensing import LEARNED, Sensing
from nearsense.learners.layers import Layers
from nearsense.learners.lda import Moments, fit_lda
from nearsense.learners.learned import SAMPLE_ROWS, smooth_image_width, train_sensing
from nearsense.learners.measuring import Measuring
from nearsense.learners.recipe import TRAINED_HEADS, Recipe
from nearsense.learners.signal_domain import PENALTIES, Head, SignalModel, shrinkage_target
from nearsense.learners.signals import Signals
from nearsense.learners.sizing import head_layers
from nearsense.learners.svm import fit_svm
from nearsense.learners.training.batches import Examples

FAULTY_MATRICES = 32
MAX_ROWS_FOR_PENALTY = 2000


class Fitter:
    """Training rows, with what can be shared between matrices."""

    def __init__(
        self,
        X: Floats,
        class_index: Ints,
        classes: int,
        recipe: Recipe,
        *,
        group_index: Ints | None = None,
        image_width: int | None = None,
        effort: float = 1,
    ) -> None:
        """The last three serve gradient descent, of whose usual steps `effort` is the share."""
        self.X, self.class_index, self.classes, self.recipe = X, class_index, classes, recipe
        self.group_index, self.image_width, self.effort = group_index, image_width, effort

    def prepare(self, is_learned: bool = False) -> Self:
        """Do the work that all matrices share. This comes before `fit`."""
        if self.recipe.approach != "a":
            self.signal_model = SignalModel.fit(self.X, self.class_index, self.classes, self.recipe)
        if self.recipe.approach == "c":
            self._held_out = self._hold_out()
        if self.recipe.head in TRAINED_HEADS or is_learned:
            self._examples = self._make_examples()
        return self

    def fit(self, sensing: Sensing, impairments: Impairments) -> Measuring:
        if self.recipe.head in TRAINED_HEADS:
            return self._train(sensing, impairments)
        if sensing.kind == LEARNED:
            sensing = self._train(sensing, impairments).sensor.sensing
        if self.recipe.approach == "a":
            return self._fit_measurements(sensing, impairments)
        penalty = self.penalty(sensing, impairments)
        return adapt(self.signal_model, sensing, impairments, self.recipe, penalty)

    def penalty(self, sensing: Sensing, impairments: Impairments) -> float:
        """Approach C's λ that does best on rows kept from a second signal-domain classifier."""
        if self.recipe.approach != "c":
            return 0.0
        model, X, truth = self._held_out
        if not len(X):
            return 0.0
        trial = adapt(model, sensing, impairments, self.recipe, 0)
        read = trial.sensor.convert(trial.project(X), np.random.default_rng(self.recipe.seed))
        centred = read - trial.sensor.centre
        heads = [model.reconstructed(sensing.matrix, penalty) for penalty in PENALTIES]
        return PENALTIES[np.argmax([np.sum(h.scores(centred).argmax(1) == truth) for h in heads])]

    def _hold_out(self) -> tuple[SignalModel, Floats, Ints]:
        is_held = blocks(self.class_index, 5) == 4
        model = SignalModel.fit(
            self.X[~is_held], self.class_index[~is_held], self.classes, self.recipe
        )
        rows = np.flatnonzero(is_held)[:: np.count_nonzero(is_held) // MAX_ROWS_FOR_PENALTY + 1]
        return model, self.X[rows], self.class_index[rows]

    def _make_examples(self) -> tuple[Signals, Examples]:
        signals = Signals.project(self.X, np.zeros((1, self.X.shape[1])))[0]
        examples = Examples.of(
            self.X,
            self.class_index,
            self.classes,
            fill=signals.mean,
            balanced=self.recipe.balanced,
            group_index=self.group_index,
        )
        width = smooth_image_width(examples.sample(500)[0], self.image_width)
        return signals, replace(examples, image_width=width)

    def _train(self, sensing: Sensing, impairments: Impairments) -> Measuring:
        (signals, examples), recipe = self._examples, self.recipe
        hidden: tuple[int, ...] = ()
        if recipe.head == "mlp":
            hidden = head_layers(
                len(sensing.matrix),
                self.classes,
                sensing.stored_bytes,
                recipe.memory,
                recipe.weight_bits,
            )
        sensing, head = train_sensing(
            examples, signals, sensing, impairments, hidden, recipe.seed, self.effort
        )
        centred = examples.sample(SAMPLE_ROWS)[0] @ sensing.matrix.T
        covariance = np.atleast_2d(np.cov(centred.T, bias=True))
        sensor = CompressiveSensor.for_signals(
            sensing, impairments, signals.mean, np.diag(covariance), recipe.seed
        )
        read = sensor.convert(centred + sensor.centre, np.random.default_rng(recipe.seed))
        return Measuring(
            signals=signals,
            sensor=sensor,
            head=head.reading(1, -sensor.centre),
            covariance=covariance + np.diag(sensor.error_variances),
            samples=read if hidden else None,
        )

    def _fit_measurements(self, sensing: Sensing, impairments: Impairments) -> Measuring:
        """Approach A: train on what the sensor gives."""
        recipe, labels = self.recipe, self.class_index
        signals, rows = Signals.project(self.X, sensing.matrix)
        moments = Moments.of(rows, labels, self.classes)
        sensor = CompressiveSensor.for_signals(
            sensing, impairments, signals.mean, np.diag(moments.total), recipe.seed
        )
        if impairments != Impairments():
            rows = self._as_sensed(sensor, rows)
            moments = Moments.of(rows, labels, self.classes)
        else:
            moments = moments.with_noise(sensor.error_variances)
        covariance = moments.total
        target = shrinkage_target(sensing.matrix, signals, sensor.error_variances)
        if recipe.head == "lda":
            layer = fit_lda(moments, target, recipe.balanced)
        else:
            # As if each channel had been standardised before the sensor added them up.
            whitening = np.linalg.inv(np.linalg.cholesky(target))
            layer = fit_svm(
                rows, labels, self.classes, whitening, recipe.cost, recipe.loss, recipe.balanced
            )
        head = Layers((layer,)).reading(1, -sensor.centre)
        return Measuring(signals=signals, sensor=sensor, head=head, covariance=covariance)

    def _as_sensed(self, sensor: CompressiveSensor, centred: Floats) -> Floats:
        measurements = centred + sensor.sensing.matrix @ sensor.fill
        if sensor.impairments.flip_rate:
            faulty = sensor.in_training()
            for draw in range(FAULTY_MATRICES):
                part = self.X[draw::FAULTY_MATRICES]
                part = np.where(np.isnan(part), sensor.fill, part)
                measurements[draw::FAULTY_MATRICES] = part @ faulty.faulty_matrix(draw).T
        read = sensor.convert(measurements, np.random.default_rng(self.recipe.seed))
        return np.ascontiguousarray(read - sensor.centre, np.float32)


def adapt(
    model: SignalModel, sensing: Sensing, impairments: Impairments, recipe: Recipe, penalty: float
) -> Measuring:
    """Run a signal-domain classifier on a matrix's measurements. This needs no rows."""
    matrix = sensing.matrix
    covariance = model.moments.measured(matrix).total
    sensor = CompressiveSensor.for_signals(
        sensing, impairments, model.signals.mean, np.diag(covariance), recipe.seed
    )
    head: Head
    if recipe.approach == "b":
        head = model.projected(matrix)
    elif recipe.approach == "c":
        head = model.reconstructed(matrix, penalty)
    else:
        head = model.retargeted(matrix, sensor.error_variances)
    return Measuring(
        signals=model.signals,
        sensor=sensor,
        head=head.reading(1, -sensor.centre),
        covariance=covariance + np.diag(sensor.error_variances),
        penalty=penalty,
    )
