"""The length of the windows, where the user gives none."""

from collections.abc import Sequence
from dataclasses import replace

from nearsense.data.framing import Windowing
from nearsense.evaluation.training_data import TrainingData
from nearsense.evaluation.validation import MAX_VALIDATION_ROWS, Validation
from nearsense.jobs import progress
from nearsense.learners.families import MelBands, Shape, Spectrum
from nearsense.search.quick_score import QuickScorer
from nearsense.search.recorded_space import recorded_sensor
from nearsense.threads import map_in_threads

FAMILIES_TRIED = (Shape(32), Spectrum(256), MelBands(28))
# A longer window decides less often and lets the sensor sleep, so it may be this much worse.
LONGER_WITHIN = 0.005


def with_best_windowing(data: TrainingData, windowings: Sequence[Windowing]) -> TrainingData:
    """Return the data with the longest of these windows that is as good as any, by a quick score.

    Classes count alike, or a long background would hide that short events are missed.
    """
    progress(f"Trying windows of {', '.join(f'{each.window_s:g}' for each in windowings)} s")

    def accuracy_of(windowing: Windowing) -> float:
        trial = data.with_windowing(windowing)
        validation = Validation.of(trial.dataset, trial.folds, "balanced", MAX_VALIDATION_ROWS)
        scorer = QuickScorer(trial, validation)
        sensor = recorded_sensor(trial.dataset)
        others = filter(None, map(sensor.features.of_family, FAMILIES_TRIED))
        sensors = [sensor, *(replace(sensor, features=features) for features in others)]
        return max(map(scorer.accuracy, sensors))

    accuracies = map_in_threads(accuracy_of, windowings)
    pairs = zip(windowings, accuracies, strict=True)
    good = [each for each, accuracy in pairs if accuracy >= max(accuracies) - LONGER_WITHIN]
    return data.with_windowing(max(good, key=lambda each: each.window_s))
