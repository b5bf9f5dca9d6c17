"""From what the pipeline chose and tested to a `Front`."""

from typing import Any

from nearsense.api.front import Front
from nearsense.api.points import Point, Policy
from nearsense.evaluation.candidate import POINTS
from nearsense.evaluation.choice import choose, recommend
from nearsense.evaluation.cross_validation import Validated
from nearsense.evaluation.splits import SplitSummary
from nearsense.hardware.mcu import Battery
from nearsense.model.device import SwitchingDevice
from nearsense.pipeline.testing import Outcome, Tested
from nearsense.results.caveats import (
    background_caveats,
    chance_caveats,
    guessed_fold_caveats,
    saved_model_caveats,
)
from nearsense.results.points import SettingRecord
from nearsense.search.options import SearchOptions


def front_of(
    outcome: Outcome,
    search_options: SearchOptions,
    options: dict[str, Any],
    power_unit: str = "relative",
    battery: Battery | None = None,
) -> Front:
    """Return the front. `options` are what else `front.json` keeps of how the run was made."""
    summary = outcome.split.summary
    points = {}
    for number, (validated, tested) in enumerate(outcome.series[POINTS]):
        figures = _setting(validated) | with_caveats(tested, summary, outcome.chance_accuracy)
        points[validated] = Point.of(validated.fitted.model, f"p{number}", **figures)
    baselines = {
        name: [_baseline(validated, tested) for validated, tested in series]
        for name, series in outcome.series.items()
        if name != POINTS
    }
    policies = []
    for number, tested in enumerate(outcome.policies):
        figures = _switch(tested, points) | with_caveats(tested, summary, outcome.chance_accuracy)
        if battery is not None:
            # No datasheet prints the cost of changing modes.
            figures |= {"battery_days": battery.days(figures["power"]), "estimated": True}
        policies.append(Policy(id=f"s{number}", **figures))
    if search_options.min_accuracy is None:
        recommended = recommend(list(points.values()))
    else:
        recommended = choose(list(points.values()), None, search_options.min_accuracy)
    training = outcome.split.training
    return Front.model_validate(
        {
            "source": training.source,
            "options": options | search_options.saved,
            "metric": search_options.metric,
            "power_unit": power_unit,
            "channels": training.channels,
            "units": training.units,
            "classes": list(map(str, training.classes)),
            "label_column": training.label_column,
            "group_column": training.group_column,
            "source_columns": training.source_columns,
            "read_options": training.read_options,
            "split": summary,
            "chance_accuracy": outcome.chance_accuracy,
            "recommended_id": recommended.id,
            "points": list(points.values()),
            "baselines": baselines,
            "policies": policies,
        }
    )


def with_caveats(tested: Tested, summary: SplitSummary, chance_accuracy: float) -> dict[str, Any]:
    """Return the test figures, with all that must be said beside them."""
    figures = tested.figures
    caveats = [
        *summary.caveats,
        *saved_model_caveats(figures["test_accuracy"], tested.cross_validated_accuracy),
        *guessed_fold_caveats(tested.n_guessed_folds, summary.folds),
        *chance_caveats(figures["test_interval"], chance_accuracy),
        *background_caveats(figures["events"]),
    ]
    return figures | {"caveats": caveats}


def _setting(validated: Validated) -> dict[str, Any]:
    return validated.fitted.cost.figures | {
        "power": validated.power,
        "classifier": validated.fitted.classifier,
        "validation_accuracy": validated.validation_accuracy,
    }


def _baseline(validated: Validated, tested: Tested) -> SettingRecord:
    return SettingRecord(
        **_setting(validated),
        test_accuracy=tested.figures["test_accuracy"],
        test_interval=tested.figures["test_interval"],
    )


def _switch(tested: Tested, points: dict[Validated, Point]) -> dict[str, Any]:
    policy = tested.under_test.policy
    device = tested.under_test.device
    assert policy is not None
    assert isinstance(device, SwitchingDevice)
    return {
        "low": points[policy.low].id,
        "high": points[policy.high].id,
        "margin": device.margin,
        "validation_accuracy": policy.validation_accuracy,
        "validation_power": policy.power,
    }
