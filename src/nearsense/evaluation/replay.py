"""The one replay: labelled data, whole and in time order, through the logic that is exported.

It scores every candidate, point, baseline and policy, and it is also `evaluate`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nearsense.arrays import Ints
from nearsense.data.dataset import Dataset
from nearsense.data.recordings import Recordings
from nearsense.data.windows import Windows, label_windows
from nearsense.evaluation.events import EventCounts, count_events
from nearsense.model.device import (
    Conditions,
    Decisions,
    Device,
    Rows,
    SwitchingDevice,
    run_device,
    run_devices,
)

NOISE_DRAWS = 5


@dataclass(frozen=True, eq=False)
class Truth:
    """For each decision: the dataset's row at which it starts, and its true class.

    The decisions make `n_passes` over the same data.
    """

    rows: Ints
    class_index: Ints
    n_passes: int = 1


@dataclass(frozen=True, eq=False)
class Replay:
    """A device's decisions beside the truth. Devices that sample alike share their `truth`."""

    truth: Truth
    decisions: Decisions
    events: EventCounts | None = None


def replay(
    devices: Sequence[Device | SwitchingDevice],
    dataset: Dataset,
    rows: Ints,
    conditions: Conditions,
) -> list[Replay]:
    """Run each device over some rising `rows` of the dataset."""
    return _replay(partial(_run, devices, conditions=conditions), dataset, rows, conditions)


def replay_guessing(
    device: Device | SwitchingDevice,
    guess: int,
    dataset: Dataset,
    rows: Ints,
    conditions: Conditions,
) -> Replay:
    """Name one class at each time that the device would decide."""

    def run(data: Rows | Recordings) -> list[Decisions]:
        decisions = run_device(device, data, conditions)
        return [replace(decisions, labels=np.full_like(decisions.labels, guess))]

    return _replay(run, dataset, rows, conditions)[0]


def _replay(
    run: Callable[[Rows | Recordings], list[Decisions]],
    dataset: Dataset,
    rows: Ints,
    conditions: Conditions,
) -> list[Replay]:
    windowing = dataset.windowing
    if windowing is None:
        if conditions.max_decisions:
            rows = rows[:: len(rows) // conditions.max_decisions + 1]
        truth = Truth(rows, dataset.class_index[rows])
        return [Replay(truth, each) for each in run(Rows(dataset.X, rows))]
    recordings = dataset.recordings.within(rows)
    truths: dict[Windows, Truth] = {}
    replays = []
    for decisions in run(recordings):
        windows = decisions.windows
        assert windows is not None
        if windows not in truths:
            classes = label_windows(recordings, windows, windowing.background)
            truths[windows] = Truth(windows.start.astype(np.int64), classes, decisions.n_passes)
        events = count_events(decisions, recordings, windowing)
        replays.append(Replay(truths[windows], decisions, events))
    return replays


def _run(
    devices: Sequence[Device | SwitchingDevice], data: Rows | Recordings, conditions: Conditions
) -> list[Decisions]:
    fixed = [device for device in devices if isinstance(device, Device)]
    together = iter(run_devices(fixed, data, conditions))
    return [
        next(together) if isinstance(device, Device) else run_device(device, data, conditions)
        for device in devices
    ]
