"""From each released format of `front.json` to the next."""

from typing import Any

from nearsense.evaluation.splits import SAME_RECORDING

SHUFFLED_WINDOWS = (
    "From nearsense 0.1, which tested shuffled windows on perfect sensors. The device may do much "
    "worse, and its false alarms have no interval: tune again for its figures."
)
UNCHECKED_MODEL = (
    "From nearsense 0.1, which cross-validated the procedure and did not check the saved model. "
    "That may do worse: tune again, or evaluate it on new data."
)
LOW_CURRENT = (
    "From nearsense 0.1, which left out the bus and priced the microcontroller by an empty loop. "
    "The device draws more, perhaps twice as much: tune again for its current."
)


def _add_caveats(front: dict[str, Any]) -> None:
    """Format 2 says what limits each figure, and those of format 1 have limits of their own."""
    split = front["split"]
    caveats = []
    if split["method"] != "untested" and front["options"].get("window_s"):
        split["same_recording"] = split["by"] == "blocks" and split["method"] != "test set"
        if split["same_recording"]:
            caveats.append(SAME_RECORDING)
        caveats.append(SHUFFLED_WINDOWS)
    elif split["method"] == "cross-validation":
        caveats.append(UNCHECKED_MODEL)
    if front["power_unit"] == "uA":
        caveats.append(LOW_CURRENT)
    for entry in (split, *front["points"], *front.get("policies", ())):
        entry["caveats"] = list(caveats)


MIGRATIONS = (_add_caveats,)
