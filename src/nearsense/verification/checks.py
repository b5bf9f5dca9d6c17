"""Running each exported function on an emulated core, beside the Python model."""

from typing import TYPE_CHECKING

import numpy as np

from nearsense.arrays import Ints, Mask
from nearsense.codegen.vectors import measurement_rows, scores_of
from nearsense.model.decisions import margins, smoothed, switched
from nearsense.model.model import IntegerModel
from nearsense.model.switch import Switch

if TYPE_CHECKING:
    from nearsense.verification.emulator import Core

VALUES_PER_STREAM = 200_000
MAX_OVERLAPPING_WINDOWS = 2000
# A record is a class and one more answer, such as the position in a stream, and then any scores.
ANSWERS_PER_RECORD = 2
UNWRITTEN = -2
STATE_SLACK_BYTES = 256
EXTRA_COUNTED_SAMPLES = 1500
MAX_COUNTED_SAMPLES = 10_000


class Checks:
    """Counts the rows that differ, and keeps the first `fault`."""

    def __init__(self) -> None:
        self.rows = 0
        self.mismatches = 0
        self.fault: str | None = None

    def model(self, core: Core, name: str, model: IntegerModel, rows: Ints) -> None:
        if "predict" in model.calls:
            self._whole_rows(core, name, "", rows, scores_of(model, rows))
        if model.projection:
            measured = measurement_rows(model, rows)
            self._whole_rows(core, name, "_measurements", measured, scores_of(model, measured, 1))
        if "push" in model.calls:
            for part in np.array_split(rows, min(rows.size // VALUES_PER_STREAM + 1, len(rows))):
                self._streamed(core, name, model, part.ravel())

    def switch(self, core: Core, name: str, switch: Switch, low: Ints, high: Ints) -> None:
        rows_per_stream = VALUES_PER_STREAM // max(low.shape[1], high.shape[1]) + 1
        count = min(len(low), len(high), rows_per_stream)
        if switch.stops_early:  # the high model's window starts with that of the low one
            high = np.hstack([low[:count], high[:count, low.shape[1] :]])
        low_scores = scores_of(switch.low, low[:count])
        low_labels = low_scores.argmax(axis=1)
        is_unsure = margins(low_scores.T) < switch.margin
        if switch.low.framing is None:
            address = core.place(low[0])
            found = [core.call(f"{name}_try", core.place(row, address)) for row in low[:count]]
            answers = np.where(is_unsure, -1, low_labels)
            self._tally(f"{name}_try", np.c_[found], np.c_[answers])
            return
        high_labels = scores_of(switch.high, high[:count]).argmax(axis=1)
        is_first = None if switch.stops_early else np.arange(count) == 0
        labels, is_high = switched(low_labels, high_labels, is_unsure, is_first)
        windows = [high[row] if is_high[row] else low[row] for row in range(count)]
        ends = np.cumsum([len(window) for window in windows])
        self._stream(core, name, np.concatenate(windows), np.c_[ends, labels])

    def _whole_rows(self, core: Core, name: str, suffix: str, rows: Ints, expected: Ints) -> None:
        inputs_address = core.place(rows[0])
        scores_address = core.place(expected[0])
        found = []
        for row, scores in zip(rows, expected, strict=True):
            core.place(row, inputs_address)
            core.place(~scores, scores_address)  # so that a score left unwritten is wrong
            predicted = core.call(f"{name}_predict{suffix}", inputs_address)
            top_class = core.call(f"{name}_scores{suffix}", inputs_address, scores_address)
            found.append([predicted, top_class, *core.read(scores_address, scores.shape)])
        labels = expected.argmax(axis=1)
        self._tally(f"{name}_scores{suffix}", np.array(found), np.c_[labels, labels, expected])

    def _streamed(self, core: Core, name: str, model: IntegerModel, values: Ints) -> None:
        hop = model.framing.hop * len(model.inputs) if model.framing else model.width
        ends = np.arange(model.width, len(values) + 1, hop)[:MAX_OVERLAPPING_WINDOWS]
        scores = scores_of(model, values[ends[:, None] - np.arange(model.width, 0, -1)])
        labels = smoothed(scores.argmax(axis=1), ends == ends[0], model.smoothing)
        self._stream(core, name, values[: ends[-1]], np.c_[ends, labels, scores])

    def _stream(self, core: Core, name: str, values: Ints, expected: Ints) -> None:
        address, size = core.program.symbols["probe_state"]
        core.place(np.zeros(size, np.uint8), address)
        with core.scratch():
            records = core.place(np.full(expected.shape, UNWRITTEN, np.int32))
            core.call("probe_stream", core.place(values), len(values), records, len(expected))
            self._tally(f"{name}_push", core.read(records, expected.shape), expected)

    def _tally(self, function: str, found: Ints, expected: Ints) -> None:
        """Count the records that differ, and describe the first."""
        is_wrong: Mask = found != expected
        self.rows += len(expected)
        self.mismatches += int(is_wrong.any(axis=1).sum())
        if is_wrong.any() and not self.fault:
            row = is_wrong.any(axis=1).argmax()
            place = np.flatnonzero(is_wrong[row])[-1]
            label = place - ANSWERS_PER_RECORD
            what = f"class {label} a score of" if label >= 0 else "an answer of"
            self.fault = (
                f"{function} gave {what} {found[row, place]} in place of {expected[row, place]}."
            )


def max_instructions(core: Core, name: str, model: IntegerModel, rows: Ints) -> dict[str, int]:
    """Return the longest call of each function, and the median push that decides nothing."""

    def counts(function: str, rows: Ints, *first_arguments: int) -> Ints:
        address = core.place(rows[0])
        found = []
        for row in rows:
            core.call(f"{name}_{function}", *first_arguments, core.place(row, address))
            found.append(core.instructions)
        return np.array(found)

    calls: dict[str, np.number] = {}
    if "predict" in model.calls:
        calls["predict"] = counts("predict", rows).max()
    if model.projection:
        measured = measurement_rows(model, rows)
        calls["predict_measurements"] = counts("predict_measurements", measured).max()
    if "push" in model.calls:
        state = core.place(np.zeros(model.ram_bytes + STATE_SLACK_BYTES, np.uint8))
        window_count = 3 if model.projection else 12
        samples = rows[:window_count].reshape(-1, model.sample_width)
        sample_count = 2 * model.width // model.sample_width + EXTRA_COUNTED_SAMPLES
        if model.frames:  # each call is made from Python, and such windows can be long
            sample_count = min(sample_count, max(model.frames.samples, MAX_COUNTED_SAMPLES))
        pushes = counts("push", samples[:sample_count], state)
        calls["push"] = pushes.max()
        if model.framing:
            calls["push, between decisions"] = np.median(pushes[: model.framing.samples - 1])
        if model.framing and model.features:
            first_window = pushes[: model.framing.samples]
            calls["push, all for a decision"] = first_window[-model.framing.hop :].sum()
    return {f"{name}_{function}": int(count) for function, count in calls.items()}
