"""The length of the windows, where the user gives none."""

from collections.abc import Sequence
from dataclasses import replace

from nearsense.data.framing import Windowing
from nearsense.evaluation.training_data import TrainingData
from nearsense.evaluation.validation import MAX_VALIDATION_ROWS, Validation
from nearsense.jobs import progress
from nearsense.learners.families import EnvelopeTones, MelBands, Shape, Spectrum
from nearsense.search.quick_score import QuickScorer
from nearsense.search.recorded_space import recorded_sensor
from nearsense.threads import map_in_threads

FAMILIES_TRIED = (Shape(32), EnvelopeTones(), Spectrum(256), MelBands(28))
AS_GOOD_WITHIN = 0.005


def with_best_windowing(data: TrainingData, windowings: Sequence[Windowing]) -> TrainingData:
    """Return the data with the cheapest of these rising lengths that is as good as any.

    That is the longest, which decides least often, or at a fixed hop the shortest.
    Classes count alike, or a long background would hide that short events are missed.
    """
    if len(windowings) == 1:
        return data.with_windowing(windowings[0])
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
    good = [each for each, accuracy in pairs if accuracy >= max(accuracies) - AS_GOOD_WITHIN]
    is_hop_given = windowings[0].hop_s == windowings[-1].hop_s
    best = good[0] if is_hop_given else good[-1]
    progress(f"Chose windows of {best.window_s:g} s")
    return data.with_windowing(best)
