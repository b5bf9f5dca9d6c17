"""What must be said beside one point's figures, beyond what holds for the whole split."""

from nearsense.evaluation.events import SECONDS_PER_HOUR, Events
from nearsense.results.descriptions import duration, percent

# A smaller gap between a saved model and its cross-validation is within the noise of either.
MIN_NAMED_GAP = 0.005


def saved_model_caveats(accuracy: float, cross_validated_accuracy: float | None) -> list[str]:
    if cross_validated_accuracy is None or cross_validated_accuracy - accuracy < MIN_NAMED_GAP:
        return []
    return [
        f"Cross-validation gave {percent(cross_validated_accuracy)} %, but the saved model reaches "
        f"only {percent(accuracy)} % on its own training data. The figures are those, so expect "
        "less on new data."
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
