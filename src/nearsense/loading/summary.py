"""What a dataset holds, and what about it deserves a look before tuning."""

from dataclasses import dataclass

import numpy as np

from nearsense.arrays import extremes
from nearsense.data.dataset import MIN_GROUPS_TO_TEST, MIN_ROWS_TO_TEST, Dataset
from nearsense.errors import InputError, listed
from nearsense.io.roles import copies_label
from nearsense.loading.loader import load
from nearsense.loading.sources import Source

RARE_CLASS_ROWS = 20


@dataclass(frozen=True, kw_only=True)
class ChannelSummary:
    name: str
    unit: str | None
    minimum: float
    maximum: float
    missing: int


@dataclass(frozen=True, kw_only=True)
class Summary:
    """What `nearsense inspect` prints. `classes` and `groups` map each name to its rows."""

    source: str
    rows: int
    channels: list[ChannelSummary]
    classes: dict[str, int]
    group_column: str | None
    groups: dict[str, int]
    notes: list[str]
    problems: list[str]


def inspect(data: Source) -> Summary:
    """Summarise a dataset, or anything that `load` reads."""
    dataset = load(data)
    lows, highs = extremes(dataset.X)
    missing = np.isnan(dataset.X).sum(axis=0)
    channels = [
        ChannelSummary(
            name=name, unit=unit, minimum=float(low), maximum=float(high), missing=int(n)
        )
        for name, unit, low, high, n in zip(
            dataset.channels, dataset.units, lows, highs, missing, strict=True
        )
    ]
    groups = {}
    if dataset.group_names is not None:
        sizes = dataset.rows_per_group_and_class().sum(axis=1).tolist()
        groups = dict(zip(map(str, dataset.group_names), sizes, strict=True))
    return Summary(
        source=dataset.source,
        rows=len(dataset),
        channels=channels,
        classes=dict(
            zip(map(str, dataset.classes), dataset.rows_per_class().tolist(), strict=True)
        ),
        group_column=dataset.group_column,
        groups=groups,
        notes=list(dataset.notes),
        problems=_problems(dataset, channels),
    )


def _problems(dataset: Dataset, channels: list[ChannelSummary]) -> list[str]:
    try:
        dataset.check_trainable()
    except InputError as error:
        return [str(error)]
    if dataset.group_index is None:
        too_few = f"Classes with under {MIN_ROWS_TO_TEST} rows, which are trained but untested"
    elif dataset.can_hold_out_groups:
        too_few = f"Classes with under {MIN_GROUPS_TO_TEST} groups, which are trained but untested"
    else:
        too_few = "Classes with one group, which can only be tested on the recording they train on"
    affected = {
        "Constant or empty channels, which stay off": [
            channel.name for channel in channels if not channel.maximum > channel.minimum
        ],
        "Channels with missing readings, which take the training median": [
            channel.name for channel in channels if channel.missing
        ],
        f"Classes with under {RARE_CLASS_ROWS} rows; see `metric='balanced'`": list(
            dataset.classes[dataset.rows_per_class() < RARE_CLASS_ROWS]
        ),
        too_few: list(dataset.classes[~dataset.testable_classes()]),
    }
    return _worded(affected) + suspect_channels(dataset)


def suspect_channels(dataset: Dataset) -> list[str]:
    """Problems that spoil a run without stopping it."""
    X, names = dataset.X, np.array(dataset.channels)
    sample = np.sort(X[:: len(X) // 2000 + 1], axis=0)  # missing readings sort last
    present, columns = np.count_nonzero(~np.isnan(sample), axis=0), np.arange(X.shape[1])
    low, high = (
        sample[(share * (present - 1)).round().astype(int), columns] for share in (0.01, 0.99)
    )
    # A channel that rests on one value, such as a pixel at the edge, has no usual range.
    is_busy = np.count_nonzero(np.diff(sample, axis=0) > 0, axis=0) > np.maximum(present / 10, 20)
    least, greatest = extremes(X)
    is_glitched = is_busy & (greatest - least > 30 * (high - low))
    is_label = [copies_label(values, dataset.class_index) for values in X.T]
    return _worded(
        {
            "A few wild readings stretch the range, and so the noise, over 30-fold; "
            "empty those cells if they are glitches": list(names[is_glitched]),
            "These have one value for each class; `ignore` them if they are codes "
            "for the label": list(names[is_label]),
        }
    )


def _worded(affected: dict[str, list[str]]) -> list[str]:
    return [f"{problem}: {listed(names)}." for problem, names in affected.items() if names]
