"""From whatever the user names as data to a dataset."""

import os
from dataclasses import replace
from pathlib import Path

from nearsense.data.dataset import Dataset
from nearsense.data.names import Columns
from nearsense.errors import InputError
from nearsense.io import roles
from nearsense.io.images import Shape, parse_size
from nearsense.loading.classes import Merge, merged
from nearsense.loading.given_units import Units, with_given_units
from nearsense.loading.options import Names, OpenOptions, PathLike
from nearsense.loading.sources import Source, Unlabelled, announced, open_source, regrouped


def load(
    source: Source,
    *,
    label: str | int | None = None,
    group: str | int | None = None,
    channels: Names | None = None,
    ignore: Names | None = None,
    resize: str | tuple[int, int] | None = None,
    units: Units | None = None,
    pattern: str | None = None,
    annotations: PathLike | None = None,
    merge: Merge | None = None,
    rate_hz: float | None = None,
) -> Dataset:
    """Read labelled data.

    Parameters
    ----------
    source : path, str or DataFrame
        A table, an `.npz`, a folder or archive of logs or images, a DataFrame, or a public set.
    label : str, optional
        The column of classes. By default, the one with a name such as `label` or `class`.
    group : str, optional
        The column of subjects or trials, which no split may cut. By default, one with a name such
        as `subject` or `trial`. `"none"` uses no groups.
    channels, ignore : str or list of str
        Names or shell patterns of the columns to keep, and to leave out.
    resize : "WIDTHxHEIGHT" or (width, height), optional
        The size to bring a folder's images to.
    units : str, list or mapping, optional
        For channels whose names give none: "mg" for all, or such as `{"gyro*": "dps"}`.
    pattern : str, optional
        Which parts of a path are the class and the group: "{subject}/{label}_{take}.csv".
    annotations : path, optional
        Labelled intervals: a CSV of recording, start_s, end_s and label, an export of Label Studio
        or Edge Impulse, or Audacity's label track or a folder of those.
    merge : str, list or mapping, optional
        Classes to join: "walk_up,walk_down=stairs", or `{"stairs": ["walk_up", "walk_down"]}`.
    rate_hz : float, optional
        The recordings' rate, where they do not show it. Annotations in seconds need one.
    """
    label = _column_name("label", label)
    group = _column_name("group", group)
    keep = () if channels is None else channels
    options = OpenOptions(
        size=None if resize is None else parse_size(resize),
        pattern=pattern,
        annotations=annotations,
        ignore=() if ignore is None else ignore,
        with_rate=lambda timing: timing.with_rate(_name_of(source), rate_hz),
    )
    opened = open_source(source, options)
    assert not isinstance(opened, Unlabelled)
    shape = Shape.named_by(opened.channels) if isinstance(opened, Dataset) else None
    if options.size and not (shape and options.size == (shape.width, shape.height)):
        raise InputError(f"{opened.source}: is not a folder of images. Leave out `resize`.")
    if isinstance(opened, Dataset):
        dataset = regrouped(opened, label, group)
        kept, named = Columns(dataset.source, dataset.channels).select(keep, options.ignore)
        dataset = dataset.select(kept)
        if not dataset.has_only_sensors:
            dataset = roles.only_sensors(dataset, named)
    else:
        from nearsense.io.labelled import labelled_table

        dataset = labelled_table(opened, label, group, keep, options.ignore)
        path = _absolute(source) if isinstance(source, str | os.PathLike) else None
        reading = replace(dataset.read_options, path=path, pattern=pattern)
        reading = replace(reading, annotations=_absolute(annotations))
        dataset = replace(dataset, read_options=reading).without_unannotated()
    if group is not None and dataset.group_index is None:
        had_groups = isinstance(opened, Dataset) and opened.group_index is not None
        if not isinstance(opened, Dataset):
            had_groups = bool(roles.named_like(roles.GROUP_NAMES, opened.names))
        dataset = replace(
            dataset, read_options=replace(dataset.read_options, are_groups_off=had_groups)
        )
    if units:
        given = with_given_units(dataset.source, dataset.channels, dataset.units, units)
        dataset = dataset.each_part(lambda part: replace(part, units=given))
    if merge:
        dataset = merged(dataset, merge)
    if rate_hz is not None:
        dataset = with_given_rate(dataset, rate_hz)
    return dataset if isinstance(source, Dataset) else announced(dataset)


def with_given_rate(dataset: Dataset, rate_hz: float) -> Dataset:
    """State the rate. If that corrects a guess, the same guess is corrected in new data."""
    timing = dataset.row_timing
    reading = dataset.read_options
    if timing.is_guess and timing.rate_hz and timing.row_rates_hz is None:
        reading = replace(reading, guessed_rate_factor=float(rate_hz / timing.rate_hz))

    def with_rate(part: Dataset) -> Dataset:
        return replace(part, timing=part.row_timing.with_rate(part.source, rate_hz))

    return replace(dataset.each_part(with_rate), read_options=reading)


def _name_of(source: Source) -> str:
    return str(source) if isinstance(source, str | os.PathLike) else "DataFrame"


def _absolute(path: PathLike | None) -> str | None:
    return None if path is None else str(Path(path).expanduser().resolve())


def _column_name(role: str, given: object) -> str | None:
    if given is not None and not isinstance(given, str | int):
        raise InputError(f"{role} is a {type(given).__name__}. Give the name of one column.")
    return None if given is None else str(given)
