"""From whatever the user names as data to a dataset."""

from collections.abc import Sequence

from nearsense.data.dataset import Dataset
from nearsense.data.names import Columns
from nearsense.data.units import Units, with_units
from nearsense.errors import InputError
from nearsense.io import roles
from nearsense.io.images import Shape, parse_size
from nearsense.loading.sources import Source, announced, is_npz, open_source, regrouped

Names = str | Sequence[str]


def load(
    source: Source,
    *,
    label: str | int | None = None,
    group: str | int | None = None,
    channels: Names | None = None,
    ignore: Names | None = None,
    resize: str | tuple[int, int] | None = None,
    units: Units | None = None,
) -> Dataset:
    """Read labelled data.

    Parameters
    ----------
    source : path, str or DataFrame
        A table, an `.npz`, a folder of logs or images, a DataFrame, or the name of a public set.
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
    """
    if units:
        dataset = load(
            source, label=label, group=group, channels=channels, ignore=ignore, resize=resize
        )
        return with_units(dataset, units)
    label, group = _column_name("label", label), _column_name("group", group)
    size = None if resize is None else parse_size(resize)
    opened = open_source(source, size)
    shape = Shape.named_by(opened.channels) if isinstance(opened, Dataset) else None
    if size and not (shape and size == (shape.width, shape.height)):
        raise InputError(f"{opened.source}: is not a folder of images. Leave out `resize`.")
    keep, ignore = () if channels is None else channels, () if ignore is None else ignore
    if not isinstance(opened, Dataset):
        from nearsense.io.labelled import labelled_table

        return announced(labelled_table(opened, label, group, keep, ignore))
    dataset = regrouped(opened, label, group)
    kept, named = Columns(dataset.source, dataset.channels).select(keep, ignore)
    dataset = dataset.select(kept)
    # Public sets and datasets already loaded have had their bookkeeping columns taken out.
    return announced(roles.only_sensors(dataset, named)) if is_npz(source) else dataset


def _column_name(role: str, given: object) -> str | None:
    if given is not None and not isinstance(given, str | int):
        raise InputError(f"{role} is a {type(given).__name__}. Give the name of one column.")
    return None if given is None else str(given)
