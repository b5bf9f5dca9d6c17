"""Joining classes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from nearsense.data.dataset import Dataset
from nearsense.errors import InputError

type Merge = str | Sequence[str] | Mapping[str, str | Sequence[str]]


def merged(dataset: Dataset, merge: Merge) -> Dataset:
    """Apply the user's `merge`, and keep it for new data."""
    new_names: dict[str, str] = {}
    for old, new in _pairs(merge):
        name = str(dataset.classes[dataset.place_of(old)])
        if new_names.setdefault(name, new) != new:
            raise InputError(
                f"`merge` puts {name!r} into both {new_names[name]!r} and {new!r}. Choose one."
            )
    earlier = {old: new_names.get(new, new) for old, new in dataset.read_options.merge.items()}
    reading = replace(dataset.read_options, merge=new_names | earlier)
    return replace(dataset.each_part(lambda part: part.relabelled(new_names)), read_options=reading)


def _pairs(merge: Merge) -> list[tuple[str, str]]:
    """Return each old name with its new one."""
    if isinstance(merge, Mapping):
        pairs = []
        for key, value in merge.items():
            is_list = isinstance(value, list | tuple | set)
            pairs += (
                [(str(old), str(key)) for old in value] if is_list else [(str(key), str(value))]
            )
        return pairs
    pairs = []
    for item in [merge] if isinstance(merge, str) else merge:
        olds, _, new = str(item).rpartition("=")
        names = [name.strip() for name in olds.split(",") if name.strip()]
        if not names or not new.strip():
            raise InputError(
                f"Cannot merge {item!r}. Give the classes and their new name, as in "
                "`merge='walk_up,walk_down=stairs'`."
            )
        pairs += [(name, new.strip()) for name in names]
    return pairs
