"""Finding what would let a model see its test data: shared subjects, copies and telling gaps."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.data.dataset import Dataset
from nearsense.data.names import normalized
from nearsense.errors import InputError, listed
from nearsense.kernels import kernel

# The rows in a fingerprint, and the share of a group's fingerprints that make it overlap another.
# Single rows find shuffled copies, but also meet by chance, so many more of them must.
FINGERPRINT_ROWS = 16
OVERLAP_SHARES = {FINGERPRINT_ROWS: 0.05, 1: 0.5}
MIN_MATCHES = 20
# A coarse converter's noise takes so few values that stretches of it meet by chance.
MIN_DISTINCT_SHARE = 0.3
# Of long recordings, only about this many fingerprints are compared.
MAX_FINGERPRINTS = 2_000_000
# So many matches are enough if they are all that a group has.
MIN_MATCHES_OF_WHOLE_GROUP = 8
# Without groups, a copy is at least this share of the rows. What repeats more often is periodic.
MIN_PASTED_SHARE = 0.05
MAX_PASTED_COPIES = 4
# Where more of a group's own fingerprints repeat, matches with another group say nothing.
MAX_REPEATED_SHARE = 0.1
COPY_SHARE = 0.9
# `P1` may be a patient beside the control `C1`, or beside the subject `S1`.
SUBJECT_PREFIXES = ("s", "sub", "subj", "subject", "user", "person", "participant", "volunteer")
# By how much two classes' shares of missing readings may differ: to be refused, and to be named.
REFUSED_MISSING_SHARE = 0.5
NAMED_MISSING_SHARE = 0.1
MIN_ROWS_FOR_MISSING_SHARE = 10
HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Overlap:
    """Two groups with rows in common, and the share of each one's rows that those are."""

    first: int
    second: int
    first_share: float
    second_share: float


def without_copies(dataset: Dataset) -> tuple[Dataset, list[str]]:
    """Drop groups that are copies of others, and join those that overlap or are spelt alike."""
    if dataset.group_index is None or dataset.group_names is None:
        return _without_pasted_rows(dataset)
    names = dataset.group_names
    links = _spelt_alike(dataset)
    copies: dict[int, int] = {}
    for overlap in _overlaps(_row_hashes(dataset), dataset.group_index):
        links.append((overlap.first, overlap.second))
        # Of two alike, the one with the longer name is the copy.
        pair = sorted(
            [(overlap.second, overlap.second_share), (overlap.first, overlap.first_share)],
            key=lambda each: -len(str(names[each[0]])),
        )
        for (copy, share), (original, _) in (pair, pair[::-1]):
            if share >= COPY_SHARE and original not in copies:
                copies[copy] = original
    if not links:
        return dataset, []
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(links)), np.transpose(links)), (len(names), len(names)))
    component = connected_components(graph, directed=False)[1]
    # The first group that is no copy gives its name to all that are joined with it.
    kept = np.delete(np.arange(len(names), dtype=np.int32), list(copies))
    leaders = kept[np.unique(component[kept], return_index=True)[1]][component]
    joined = kept[leaders[kept] != kept]
    notes = []
    if copies:
        notes.append(f"Left out as copies of others: {listed(names[sorted(copies)], 4)}.")
    if len(joined):
        notes.append(
            f"Kept with another that is spelt alike or has the same rows: "
            f"{listed(names[joined], 4)}."
        )
    is_kept = np.isin(dataset.group_index, kept)
    return replace(dataset, group_index=leaders[dataset.group_index]).rows(is_kept), notes


def _without_pasted_rows(dataset: Dataset) -> tuple[Dataset, list[str]]:
    """Drop long stretches that repeat earlier rows in their order."""
    fingerprints = _fingerprints(_row_hashes(dataset), FINGERPRINT_ROWS)
    sampled = fingerprints[_sampled(fingerprints)]
    if len(np.unique(sampled)) > (1 - MIN_PASTED_SHARE / 2) * len(sampled):
        return dataset, []
    _, firsts, inverse, counts = np.unique(
        fingerprints, return_index=True, return_inverse=True, return_counts=True
    )
    lags = np.arange(len(fingerprints)) - firsts[inverse]
    lags[counts[inverse] > MAX_PASTED_COPIES] = 0
    is_long = np.bincount(lags)[lags] >= max(MIN_PASTED_SHARE * len(dataset), MIN_MATCHES)
    starts_copy = is_long & (lags > 0)
    if not starts_copy.any():
        return dataset, []
    is_copy = np.convolve(starts_copy, np.ones(FINGERPRINT_ROWS, bool))
    note = f"Left out {np.count_nonzero(is_copy):,} rows that are copies of earlier ones."
    return dataset.rows(~is_copy), [note]


def check_test_set(training: Dataset, test: Dataset) -> list[str]:
    """Refuse a test set that shares subjects or rows with training, and return any caveat."""
    training_groups = _groups_by_spelling(training)
    shared = [name for key, name in _groups_by_spelling(test).items() if key in training_groups]
    if shared and len(training_groups) > 1:
        raise InputError(
            f"{test.source}: {training.group_column} {listed(shared, 4)} is in the training data "
            "too, which would flatter the result. Keep each on one side, or read the data with "
            "`group='none'` to test on known subjects."
        )
    training = _without_pasted_rows(training)[0]
    test_parts = np.ones(len(test), np.int32) if test.group_index is None else test.group_index + 1
    parts = np.append(np.zeros(len(training), np.int32), test_parts)
    for overlap in _overlaps(np.append(_row_hashes(training), _row_hashes(test)), parts):
        if overlap.first == 0:
            names = test.group_names
            place = (
                "" if names is None else f", {test.group_column} {str(names[overlap.second - 1])!r}"
            )
            raise InputError(
                f"{test.source}{place}: {overlap.second_share:.0%} of its rows are in the training "
                "data too, which would flatter the result. Test on other recordings."
            )
    if shared:
        return [f"Trained and tested on one {training.group_column}, so expect less on another."]
    return []


def check_missing_readings(dataset: Dataset) -> list[str]:
    """Refuse a channel whose gaps give the class away, and return a caveat if they hint at it."""
    class_rows = dataset.rows_per_class()
    classes = np.flatnonzero(class_rows >= MIN_ROWS_FOR_MISSING_SHARE)
    hinting = []
    for channel in np.flatnonzero(np.isnan(dataset.X).any(axis=0)) if len(classes) else ():
        is_missing = np.isnan(dataset.X[:, channel])
        missing = np.bincount(dataset.class_index, is_missing, len(class_rows))
        shares = missing[classes] / class_rows[classes]
        # Small classes differ by chance.
        margin = 3 * np.sqrt(is_missing.var() / class_rows[classes])
        difference = np.max(shares - margin) - np.min(shares + margin)
        is_empty_for_some = shares.max() == 1 and shares.min() <= REFUSED_MISSING_SHARE
        name = dataset.channels[channel]
        if difference >= REFUSED_MISSING_SHARE or is_empty_for_some:
            emptiest, fullest = dataset.classes[classes[[shares.argmax(), shares.argmin()]]]
            raise InputError(
                f"{dataset.source}: channel {name!r} is empty in {shares.max():.0%} of the rows of "
                f"{str(emptiest)!r} and {shares.min():.0%} of {str(fullest)!r}, which gives the "
                "class away. Record it for every class, or leave it out with `ignore`."
            )
        if difference >= NAMED_MISSING_SHARE:
            hinting.append(name)
    if not hinting:
        return []
    return [
        f"Readings of {listed(hinting, 4)} are missing more often in some classes. A model may use "
        "that, so expect less from a device whose gaps differ."
    ]


def _spelling(name: object) -> tuple[str, ...]:
    """Return the form in which `S01`, `s 1`, `subject_1` and `1` are one."""
    parts = re.findall(r"\d+|[^\W\d_]+", normalized(str(name)))
    if len(parts) == 2 and parts[0] in SUBJECT_PREFIXES and parts[1].isdecimal():
        del parts[0]
    return tuple(part.lstrip("0") for part in parts)


def _named_groups(dataset: Dataset) -> dict[int, str]:
    """Return the groups that have rows. A file's name says nothing of what is in it."""
    if dataset.group_names is None or dataset.group_index is None or dataset.group_column == "file":
        return {}
    present = np.flatnonzero(np.bincount(dataset.group_index)).tolist()
    return {group: str(dataset.group_names[group]) for group in present}


def _groups_by_spelling(dataset: Dataset) -> dict[tuple[str, ...], str]:
    return {_spelling(name): name for name in _named_groups(dataset).values()}


def _spelt_alike(dataset: Dataset) -> list[tuple[int, int]]:
    firsts: dict[tuple[str, ...], int] = {}
    pairs = [
        (firsts.setdefault(_spelling(name), group), group)
        for group, name in _named_groups(dataset).items()
    ]
    return [(first, group) for first, group in pairs if first != group]


def _overlaps(row_hashes: Ints, group_index: Ints) -> Iterator[Overlap]:
    hashes = row_hashes
    groups = group_index
    if np.any(groups[1:] < groups[:-1]):
        order = np.argsort(groups, kind="stable")
        hashes = hashes[order]
        groups = groups[order]
    # A reading that is held for some rows counts once.
    is_new = np.append(True, (hashes[1:] != hashes[:-1]) | (groups[1:] != groups[:-1]))
    hashes = hashes[is_new]
    groups = groups[is_new]
    for length, min_share in OVERLAP_SHARES.items():
        fingerprints = _fingerprints(hashes, length)
        starts = _sampled(fingerprints)
        starts = starts[groups[starts] == groups[starts + length - 1]]
        starts = starts[_count_distinct(hashes, starts, length) >= MIN_DISTINCT_SHARE * length]
        yield from _matches(fingerprints[starts], groups[starts].astype(np.int64), min_share)


def _fingerprints(row_hashes: Ints, length: int) -> Ints:
    """Return a hash of each `length` rows in turn."""
    count = max(len(row_hashes) - length + 1, 0)
    fingerprints = np.zeros(count, np.uint64)
    for offset in range(length):
        fingerprints += row_hashes[offset : offset + count]
        fingerprints *= HASH_MULTIPLIER
    return fingerprints


def _sampled(fingerprints: Ints) -> Ints:
    """Return the places of some. They are picked by their value, and so alike in every copy."""
    share = min(MAX_FINGERPRINTS / max(len(fingerprints), 1), 1)
    return np.flatnonzero(fingerprints <= np.uint64(int(share * 2**64) - 1))


@kernel
def _count_distinct(hashes: Ints, starts: Ints, length: int) -> Ints:
    counts = np.zeros(len(starts), np.int32)
    for index, start in enumerate(starts):
        for row in range(start, start + length):
            is_new = True
            for earlier in range(start, row):
                is_new &= hashes[earlier] != hashes[row]
            counts[index] += is_new
    return counts


def _matches(fingerprints: Ints, groups: Ints, min_share: float) -> Iterator[Overlap]:
    """For fingerprints that are listed group by group."""
    if len(groups) < 2 or groups[0] == groups[-1]:
        return
    order = np.argsort(fingerprints, kind="stable")
    groups = groups[order]
    is_same = np.append(False, np.diff(fingerprints[order]) == 0)
    is_repeat = is_same & (groups == np.roll(groups, 1))
    sizes = np.bincount(groups)
    distinct = sizes - np.bincount(groups[is_repeat], minlength=len(sizes))
    # An idle state is a few fingerprints, however often it comes.
    repeated = np.bincount(groups[is_repeat & ~np.roll(is_repeat, 1)], minlength=len(sizes))
    is_distinctive = repeated <= MAX_REPEATED_SHARE * distinct
    first_group = groups[~is_same][np.cumsum(~is_same) - 1]
    is_match = is_same & ~is_repeat & is_distinctive[groups] & is_distinctive[first_group]
    pairs, counts = np.unique((first_group * len(sizes) + groups)[is_match], return_counts=True)
    smaller = np.minimum(*(distinct[group] for group in np.divmod(pairs, len(sizes))))
    is_enough = counts >= np.clip(smaller, MIN_MATCHES_OF_WHOLE_GROUP, MIN_MATCHES)
    for pair, count in zip(pairs[is_enough], counts[is_enough], strict=True):
        first, second = divmod(int(pair), len(sizes))
        shares = (count / distinct[first], count / distinct[second])
        if max(shares) >= min_share:
            yield Overlap(first, second, *shares)


def _row_hashes(dataset: Dataset) -> Ints:
    return _hash_rows(dataset.X, dataset.class_index)


@kernel
def _hash_rows(X: Floats, class_index: Ints) -> Ints:
    """Readings are taken in single precision, which a copy may have been saved in."""
    hashes = np.empty(len(X), np.uint64)
    for row in range(len(X)):
        value = np.uint64(class_index[row] + 1)
        for channel in range(X.shape[1]):
            reading = np.float32(X[row, channel]) + np.float32(0)  # no negative zero
            value = (value ^ np.uint64(np.float32(reading).view(np.uint32))) * HASH_MULTIPLIER
            value ^= value >> np.uint64(29)
        hashes[row] = value
    return hashes
