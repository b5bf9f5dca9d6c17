"""From what the pipeline chose and tested to a `Front`."""

from typing import Any

from nearsense.api.front import Front
from nearsense.api.points import Point, Policy
from nearsense.codegen.cost import estimate
from nearsense.codegen.loop_cost import loop_flash_bytes, loop_ram_bytes
from nearsense.evaluation.candidate import POINTS
from nearsense.evaluation.choice import cheapest_rival
from nearsense.evaluation.cross_validation import Validated
from nearsense.evaluation.splits import SplitSummary
from nearsense.hardware.setup import Setup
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
) -> Front:
    """Return the front. `options` are what else `front.json` keeps of how the run was made."""
    summary = outcome.split.summary
    points = {}
    for number, (validated, tested) in enumerate(outcome.series[POINTS]):
        figures = _setting(validated) | with_caveats(tested, summary, outcome.chance_accuracy)
        device = validated.fitted.device
        points[validated] = Point.of(device.model, f"p{number}", device.sensor.setup, **figures)
    baselines = {
        name: [_baseline(validated, tested) for validated, tested in series]
        for name, series in outcome.series.items()
        if name != POINTS
    }
    policies = {}
    for number, tested in enumerate(outcome.policies):
        figures = _switch(tested, points) | with_caveats(tested, summary, outcome.chance_accuracy)
        assert tested.under_test.policy is not None
        policies[tested.under_test.policy] = Policy(id=f"s{number}", **figures)
    # On a ladder, changing the setting is taken to be free, which a real front end may not allow.
    rival = cheapest_rival([each for each in policies if each.pair.setups], outcome.recommended)
    recommended = policies[rival] if rival else points[outcome.recommended]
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
            "policies": list(policies.values()),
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
    low = points[policy.pair.low]
    high = points[policy.pair.high]
    figures = {
        "low": low.id,
        "high": high.id,
        "margin": device.margin,
        "stops_early": device.stops_early,
        "validation_accuracy": policy.validation_accuracy,
        "validation_power": policy.power,
    }
    if policy.pair.setups:
        figures |= _real_parts(low, high, policy.pair.setups, device.stops_early)
    return figures


def _real_parts(low: Point, high: Point, setups: list[Setup], stops_early: bool) -> dict[str, Any]:
    """Return the keys that a policy has in common with a point, since it may be recommended."""
    models = [low.model, high.model]
    cpu = high.cpu
    flash_bytes = sum(estimate(model, cpu).flash_bytes for model in models)
    kept_bytes = 2 * low.model.width if stops_early else 0
    return {
        "mode": low.mode if low.mode == high.mode else f"{low.mode}, or {high.mode}",
        "sensors": [*(() if stops_early else low.sensors or ()), *(high.sensors or ())],
        "estimated": True,  # no datasheet prints the cost of changing modes
        "cpu": cpu,
        "data_bytes": low.data_bytes + high.data_bytes,
        "flash_bytes": flash_bytes + loop_flash_bytes(setups, models),
        "ram_bytes": max(low.ram_bytes, high.ram_bytes) + kept_bytes,
        "loop_ram_bytes": loop_ram_bytes(setups, models),
        "instructions": high.instructions + stops_early * low.instructions,
    }
