"""What must be said beside one point's figures, beyond what holds for the whole split."""

from nearsense.evaluation.events import SECONDS_PER_HOUR, Events
from nearsense.evaluation.metrics import MIN_ACCURACY_GAP
from nearsense.results.descriptions import duration, percent


def saved_model_caveats(accuracy: float, cross_validated_accuracy: float | None) -> list[str]:
    if cross_validated_accuracy is None or cross_validated_accuracy - accuracy < MIN_ACCURACY_GAP:
        return []
    return [
        f"Cross-validation gave {percent(cross_validated_accuracy)} %, but the saved model reaches "
        f"only {percent(accuracy)} % on its own training data. Each figure is the worse of the "
        "two, so expect less on new data."
    ]


def guessed_fold_caveats(n_guessed_folds: int, n_folds: int) -> list[str]:
    if not n_guessed_folds:
        return []
    return [
        f"In {n_guessed_folds} of {n_folds} test folds no point was this cheap, so those count as "
        "always naming one class."
    ]


def chance_caveats(interval: tuple[float, float], chance_accuracy: float) -> list[str]:
    if not interval[0] <= chance_accuracy:
        return []
    return [f"It may be no better than always naming one class: {percent(chance_accuracy)} %."]


def background_caveats(events: Events | None) -> list[str]:
    if events is None or events.false_alarms_interval is None or events.background_s is None:
        return []
    if events.background_s >= SECONDS_PER_HOUR:
        return []
    return [
        f"Only {duration(events.background_s)} of background were tested, so false alarms may "
        f"be as many as {events.false_alarms_interval[1]:,.0f} an hour. Record more background."
    ]
