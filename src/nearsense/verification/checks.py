"""Running each exported function on an emulated core, beside the Python model."""

from typing import TYPE_CHECKING

import numpy as np

from nearsense.arrays import Ints, Mask
from nearsense.codegen.vectors import measurement_rows, scores_of
from nearsense.model.framing import smoothed
from nearsense.model.model import IntegerModel
from nearsense.model.switch import Switch, margins, switched

if TYPE_CHECKING:
    from nearsense.verification.emulator import Core

VALUES_PER_STREAM = 200_000
MAX_OVERLAPPING_WINDOWS = 2000


class Checks:
    """Counts the rows that differ, and keeps the first `fault`."""

    def __init__(self) -> None:
        self.rows = self.mismatches = 0
        self.fault: str | None = None

    def model(self, core: Core, name: str, model: IntegerModel, rows: Ints) -> None:
        if "predict" in model.calls:
            self._whole_rows(core, name, "", rows, scores_of(model, rows))
        if model.projection:
            measured = measurement_rows(model, rows)
            self._whole_rows(core, name, "_measurements", measured, scores_of(model, measured, 1))
        if "push" in model.calls:
            for part in np.array_split(rows, rows.size // VALUES_PER_STREAM + 1):
                self._streamed(core, name, model, part.ravel())

    def switch(self, core: Core, name: str, switch: Switch, low: Ints, high: Ints) -> None:
        count = min(len(low), len(high), VALUES_PER_STREAM // max(low.shape[1], high.shape[1]) + 1)
        scores, second = scores_of(switch.low, low[:count]), scores_of(switch.high, high[:count])
        is_unsure = margins(scores.T) < switch.margin
        if switch.low.framing is None:
            address = core.place(low[0])
            found = [core.call(f"{name}_try", core.place(row, address)) for row in low[:count]]
            self._tally(
                f"{name}_try", np.c_[found], np.c_[np.where(is_unsure, -1, scores.argmax(axis=1))]
            )
            return
        read = (scores.argmax(axis=1), second.argmax(axis=1), is_unsure)
        labels, is_high = switched(*read, np.arange(count) == 0)
        windows = [(high if is_high[row] else low)[row] for row in range(count)]
        due = np.c_[np.cumsum(list(map(len, windows))), labels]
        self._stream(core, name, np.concatenate(windows), due)

    def _whole_rows(self, core: Core, name: str, ending: str, rows: Ints, due: Ints) -> None:
        inputs, scores, found = core.place(rows[0]), core.place(due[0]), []
        for row, expected in zip(rows, due, strict=True):
            core.place(row, inputs), core.place(~expected, scores)
            labels = (
                core.call(f"{name}_predict{ending}", inputs),
                core.call(f"{name}_scores{ending}", inputs, scores),
            )
            found.append([*labels, *core.read(scores, expected.shape)])
        best = due.argmax(axis=1)
        self._tally(f"{name}_scores{ending}", np.array(found), np.c_[best, best, due])

    def _streamed(self, core: Core, name: str, model: IntegerModel, values: Ints) -> None:
        hop = model.framing.hop * len(model.inputs) if model.framing else model.width
        ends = np.arange(model.width, len(values) + 1, hop)[:MAX_OVERLAPPING_WINDOWS]
        scores = scores_of(model, values[ends[:, None] - np.arange(model.width, 0, -1)])
        labels = smoothed(scores.argmax(axis=1), ends == ends[0], model.smoothing)
        self._stream(core, name, values[: ends[-1]], np.c_[ends, labels, scores])

    def _stream(self, core: Core, name: str, values: Ints, due: Ints) -> None:
        address, size = core.program.symbols["probe_state"]
        core.place(np.zeros(size, np.uint8), address)
        with core.scratch():
            records = core.place(np.full(due.shape, -2, np.int32))
            core.call("probe_stream", core.place(values), len(values), records, len(due))
            self._tally(f"{name}_push", core.read(records, due.shape), due)

    def _tally(self, function: str, found: Ints, due: Ints) -> None:
        """A row has one or two answers, and then any scores."""
        is_wrong: Mask = found != due
        self.rows += len(due)
        self.mismatches += int(is_wrong.any(axis=1).sum())
        if is_wrong.any() and not self.fault:
            row = is_wrong.any(axis=1).argmax()
            place = np.flatnonzero(is_wrong[row])[-1]
            what = f"class {place - 2} a score of" if place >= 2 else "an answer of"
            self.fault = (
                f"{function} gave {what} {found[row, place]} in place of {due[row, place]}."
            )


def max_instructions(core: Core, name: str, model: IntegerModel, rows: Ints) -> dict[str, int]:
    """For each function. A stream also has the median for a sample that decides nothing."""

    def counts(function: str, rows: Ints, *first: int) -> Ints:
        address, found = core.place(rows[0]), []
        for row in rows:
            core.call(f"{name}_{function}", *first, core.place(row, address))
            found.append(core.instructions)
        return np.array(found)

    calls: dict[str, np.number] = {}
    if "predict" in model.calls:
        calls["predict"] = counts("predict", rows).max()
    if model.projection:
        measured = measurement_rows(model, rows)
        calls["predict_measurements"] = counts("predict_measurements", measured).max()
    if "push" in model.calls:
        state = core.place(np.zeros(model.ram_bytes + 256, np.uint8))
        samples = rows[: 3 if model.projection else 12].reshape(-1, model.sample_width)
        pushes = counts("push", samples[: 2 * model.width // model.sample_width + 1500], state)
        calls["push"] = pushes.max()
        if model.framing:
            calls["push, between decisions"] = np.median(pushes[: model.framing.samples - 1])
    return {f"{name}_{function}": int(count) for function, count in calls.items()}
