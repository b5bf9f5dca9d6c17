"""What a dataset holds, and what about it deserves a look before tuning."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from nearsense.arrays import Floats, Ints, extremes
from nearsense.data.clips import clip_lengths
from nearsense.data.dataset import MIN_GROUPS_TO_TEST, MIN_ROWS_TO_TEST, Dataset
from nearsense.data.glitches import find_glitches
from nearsense.data.timing import time_order
from nearsense.errors import InputError, listed
from nearsense.io.roles import copies_label

RARE_CLASS_ROWS = 20
# A channel is clipped if more readings equal its extreme than lie in this share of the range below.
NEAR_EXTREME_SHARE = 0.05
MIN_CLIPPED_READINGS = 3
MIN_VALUES_TO_CLIP = 40
ROWS_TO_JUDGE = 2000


@dataclass(frozen=True, kw_only=True)
class ChannelSummary:
    name: str
    unit: str | None
    minimum: float
    maximum: float
    missing: int
    clipped: int


@dataclass(frozen=True, kw_only=True)
class ClassSummary:
    name: str
    rows: int
    seconds: float | None
    recordings: int
    groups: list[str]


@dataclass(frozen=True, kw_only=True)
class Summary:
    """What `nearsense inspect` prints. `classes` and `groups` map each name to its rows.

    `recordings` counts the unbroken stretches, and `rate_hz` is the lowest of `rates_hz`.
    """

    source: str
    rows: int
    channels: list[ChannelSummary]
    classes: dict[str, int]
    class_details: list[ClassSummary]
    group_column: str | None
    groups: dict[str, int]
    rate_hz: float | None
    rates_hz: list[float]
    seconds: float | None
    recordings: int
    gaps: int
    is_clips: bool
    notes: list[str]
    problems: list[str]

    def as_json(self) -> dict[str, Any]:
        """Return what `inspect --json` prints, in which those three are lists of names."""
        details = [
            {key: None if value != value else value for key, value in asdict(channel).items()}
            for channel in self.channels
        ]
        return asdict(self) | {
            "channels": [channel.name for channel in self.channels],
            "units": [channel.unit for channel in self.channels],
            "channel_details": details,
            "classes": list(self.classes),
            "groups": list(self.groups),
        }


def summarize(dataset: Dataset) -> Summary:
    timing = dataset.row_timing
    channels = _channels(dataset)
    groups = {}
    if dataset.group_names is not None:
        sizes = dataset.rows_per_group_and_class().sum(axis=1).tolist()
        groups = {str(name): n for name, n in zip(dataset.group_names, sizes, strict=True) if n}
    rows, is_first = time_order(dataset.X, timing, dataset.group_index)
    classes = _classes(dataset, rows, np.cumsum(is_first))
    rates_hz = [timing.rate_hz] if timing.rate_hz else []
    if timing.row_rates_hz is not None:
        rates_hz = np.unique(timing.row_rates_hz).tolist()
    n_recordings = int(np.count_nonzero(is_first))
    return Summary(
        source=dataset.source,
        rows=len(dataset),
        channels=channels,
        classes={each.name: each.rows for each in classes},
        class_details=classes,
        group_column=dataset.group_column,
        groups=groups,
        rate_hz=timing.rate_hz,
        rates_hz=rates_hz,
        seconds=sum(each.seconds or 0 for each in classes) if timing.rate_hz else None,
        recordings=n_recordings,
        gaps=max(n_recordings - max(timing.n_streams, len(groups)), 0),
        is_clips=clip_lengths(dataset) is not None,
        notes=[*dataset.notes, *timing.notes],
        problems=[*dataset.problems, *_problems(dataset, channels, classes)],
    )


def _channels(dataset: Dataset) -> list[ChannelSummary]:
    lows, highs = extremes(dataset.X)
    missing = np.isnan(dataset.X).sum(axis=0)
    is_recorded = dataset.timing is not None and dataset.timing.is_recorded
    return [
        ChannelSummary(
            name=name,
            unit=dataset.units[index],
            minimum=float(lows[index]),
            maximum=float(highs[index]),
            missing=int(missing[index]),
            clipped=_count_clipped(dataset.X[:, index], lows[index], highs[index])
            if is_recorded
            else 0,
        )
        for index, name in enumerate(dataset.channels)
    ]


def _count_clipped(readings: Floats, low: float, high: float) -> int:
    """Count the readings that pile up at an end of the range. A floor of 0 is natural."""
    if len(np.unique(readings[:: len(readings) // ROWS_TO_JUDGE + 1])) < MIN_VALUES_TO_CLIP:
        return 0
    n_clipped = 0
    reach = NEAR_EXTREME_SHARE * high - NEAR_EXTREME_SHARE * low
    for end, is_near in ((low, readings < low + reach), (high, readings > high - reach)):
        near = readings[is_near]
        n_equal = int(np.count_nonzero(near == end))
        if end and n_equal >= max(MIN_CLIPPED_READINGS, len(near) - n_equal):
            n_clipped += n_equal
    return n_clipped


def _classes(dataset: Dataset, rows: Ints, recording: Ints) -> list[ClassSummary]:
    timing = dataset.row_timing
    n_classes = len(dataset.classes)
    class_rows = dataset.rows_per_class()
    seconds = None
    if timing.row_rates_hz is not None:
        seconds = np.bincount(dataset.class_index, 1 / timing.row_rates_hz, n_classes)
    elif timing.rate_hz:
        seconds = class_rows / timing.rate_hz
    pairs = recording * n_classes + dataset.class_index[rows]
    pairs = np.unique(pairs[np.diff(pairs, prepend=-1) != 0])
    n_recordings = np.bincount(pairs % n_classes, minlength=n_classes)
    names = dataset.group_names
    has_class = None if names is None else dataset.rows_per_group_and_class().T > 0
    return [
        ClassSummary(
            name=str(name),
            rows=int(class_rows[index]),
            seconds=None if seconds is None else float(seconds[index]),
            recordings=int(n_recordings[index]),
            groups=[]
            if names is None or has_class is None
            else names[has_class[index]].astype(str).tolist(),
        )
        for index, name in enumerate(dataset.classes)
    ]


def _problems(
    dataset: Dataset, channels: list[ChannelSummary], classes: list[ClassSummary]
) -> list[str]:
    try:
        dataset.check_trainable()
    except InputError as error:
        return [str(error)]
    is_testable = dataset.testable_classes()
    if dataset.group_index is None:
        too_few = f"Classes with under {MIN_ROWS_TO_TEST} rows, which are trained but untested"
    elif dataset.can_hold_out_groups:
        too_few = f"Classes with under {MIN_GROUPS_TO_TEST} groups, which are trained but untested"
    else:
        too_few = "Classes with one group, which can only be tested on the recording they train on"
        is_testable |= all(each.recordings >= MIN_GROUPS_TO_TEST for each in classes)
    affected = {
        "Constant or empty channels, which stay off": [
            channel.name for channel in channels if not channel.maximum > channel.minimum
        ],
        "Channels with missing readings, which take the training median": [
            channel.name for channel in channels if channel.missing
        ],
        "Clipped at an end of the sensor's range": [
            channel.name for channel in channels if channel.clipped
        ],
        f"Classes with under {RARE_CLASS_ROWS} rows; see `metric='balanced'`": list(
            dataset.classes[dataset.rows_per_class() < RARE_CLASS_ROWS]
        ),
        too_few: list(dataset.classes[~is_testable]),
    }
    is_uneven = dataset.timing is not None and dataset.timing.is_uneven
    uneven = ["The rate changes within a recording, so it cannot be cut into windows."] * is_uneven
    return uneven + _worded(affected) + suspect_channels(dataset)


def suspect_channels(dataset: Dataset) -> list[str]:
    """Problems that spoil a run without stopping it."""
    glitches = find_glitches(dataset.X, dataset.class_index)
    is_label = [copies_label(values, dataset.class_index) for values in dataset.X.T]
    n_glitches = sum(map(len, glitches.values()))
    return _worded(
        {
            f"{n_glitches:,} wild readings look like glitches, which training takes as missing": [
                dataset.channels[channel] for channel in glitches
            ],
            "These have one value for each class; `ignore` them if they are codes "
            "for the label": list(np.array(dataset.channels)[is_label]),
        }
    )


def _worded(affected: dict[str, list[str]]) -> list[str]:
    return [f"{problem}: {listed(names)}." for problem, names in affected.items() if names]
