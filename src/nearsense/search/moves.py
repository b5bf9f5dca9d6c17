"""Scoring every single-channel change to a setting at once, and how naive Bayes does it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.hardware.ladder import OFF
from nearsense.kernels import kernel

FAR = 2**30
NEVER = 2**15 - 1


class Moves(Protocol):
    """Holds a setting, and one proposed level for each channel."""

    exact_up_to_channels: int
    """Beyond this many channels, a sweep is too slow to spend on one move."""
    total_weight: float

    def sweep(self, level_indices: Ints, proposed: Ints) -> tuple[float, Floats]:
        """Return the weight of the rows decided rightly, and how each proposal alone changes it."""


@dataclass(frozen=True, kw_only=True, eq=False)
class NoisyRows:
    """Validation rows read at every level, with one draw of noise: `bins[level, channel, row]`."""

    bins: Ints
    class_index: Ints
    weights: Floats
    fold: Ints

    def every(self, step: int) -> NoisyRows:
        return NoisyRows(
            bins=np.ascontiguousarray(self.bins[:, :, ::step]),
            class_index=self.class_index[::step],
            weights=self.weights[::step],
            fold=self.fold[::step],
        )


class NaiveMoves:
    """Keeps each row's summed scores, so a move is one subtraction and one addition a class.

    It also keeps how far each proposal can harm or help each row. Most rows lead or trail by more
    than that, and are passed over.
    """

    exact_up_to_channels = 64

    def __init__(self, rows: NoisyRows, tables: Ints, priors: Ints) -> None:
        """`tables[level, channel, fold, bin, class]` is zero for off; `priors[fold, class]`."""
        self.rows = (rows.bins, tables, rows.fold, rows.class_index)
        self.weights = rows.weights
        self.total_weight = float(rows.weights.sum())
        channels, count = rows.bins.shape[1:]
        self.level_indices, self.proposed = np.full(channels, OFF), np.full(channels, OFF)
        # A tie goes to the first class, so the classes before the true one start a step ahead.
        is_earlier = np.arange(priors.shape[1]) < rows.class_index[:, None]
        self.scores = (priors[rows.fold] + is_earlier).astype(np.int32)
        self.harm, self.help = np.zeros((2, channels, count), np.int16)

    def sweep(self, level_indices: Ints, proposed: Ints) -> tuple[float, Floats]:
        state = (self.scores, self.harm, self.help)
        _move(*self.rows, *state, self.level_indices, self.proposed, level_indices, proposed)
        self.level_indices, self.proposed = level_indices.copy(), proposed.copy()
        return _sweep(*self.rows, *state, self.weights, level_indices, proposed)


@kernel
def _move(
    bins: Ints,
    tables: Ints,
    fold: Ints,
    labels: Ints,
    scores: Ints,
    harm: Ints,
    help_: Ints,
    old_indices: Ints,
    old_proposed: Ints,
    level_indices: Ints,
    proposed: Ints,
) -> None:
    rows, classes = scores.shape
    for channel in range(len(level_indices)):
        old, now, new = old_indices[channel], level_indices[channel], proposed[channel]
        if old == now and old_proposed[channel] == new:
            continue
        old_table, table, new_table = (
            tables[old, channel],
            tables[now, channel],
            tables[new, channel],
        )
        old_bins, now_bins, new_bins = bins[old, channel], bins[now, channel], bins[new, channel]
        for row in range(rows):
            f, label = np.uint32(fold[row]), np.uint32(labels[row])
            was, read, will = old_bins[row], now_bins[row], new_bins[row]
            least, most = FAR, -FAR
            for c in range(classes):
                entry = np.int32(table[f, read, c])
                scores[row, c] += entry - np.int32(old_table[f, was, c])
                change = np.int32(new_table[f, will, c]) - entry
                least, most = min(least, int(change)), max(most, int(change))
            own = np.int32(new_table[f, will, label]) - np.int32(table[f, read, label])
            harm[channel, row], help_[channel, row] = most - own, own - least


@kernel
def _sweep(
    bins: Ints,
    tables: Ints,
    fold: Ints,
    labels: Ints,
    scores: Ints,
    harm: Ints,
    help_: Ints,
    weights: Floats,
    level_indices: Ints,
    proposed: Ints,
) -> tuple[float, Floats]:
    rows, classes = scores.shape
    # A row can change only if harm exceeds its lead, or help exceeds its lag.
    lead, lag = np.empty(rows, np.int16), np.empty(rows, np.int16)
    rivals = np.empty(rows, np.uint32)
    right = 0.0
    for row in range(rows):
        label, best, rival = np.uint32(labels[row]), -FAR, 0
        for c in range(classes):
            score = -FAR if c == label else scores[row, c]
            rival = c if score > best else rival
            best = max(best, score)
        margin = scores[row, label] - best
        lead[row] = min(margin, NEVER) if margin >= 0 else NEVER
        lag[row] = min(-margin - 1, NEVER) if margin < 0 else NEVER
        rivals[row] = rival
        right += weights[row] * (margin >= 0)
    gains = np.zeros(len(level_indices))
    flags = np.zeros(-(-rows // 8) * 8, np.uint8)
    words = flags.view(np.uint64)
    doubtful = np.empty(len(flags) + 1, np.uint32)
    for channel in range(len(level_indices)):
        now, new = level_indices[channel], proposed[channel]
        if now == new:
            continue
        can_harm, can_help = harm[channel], help_[channel]
        for row in range(rows):
            flags[row] = (can_harm[row] > lead[row]) | (can_help[row] > lag[row])
        count = np.uint32(0)
        for word in range(len(words)):
            if words[word]:
                for offset in range(8):
                    doubtful[count] = word * 8 + offset
                    count += np.uint32(flags[np.uint32(word * 8 + offset)])
        table, new_table = tables[now, channel], tables[new, channel]
        now_bins, new_bins = bins[now, channel], bins[new, channel]
        gain = 0.0
        for index in range(count):
            at = doubtful[index]
            f, label, read, will = (
                np.uint32(fold[at]),
                np.uint32(labels[at]),
                now_bins[at],
                new_bins[at],
            )
            own = scores[at, label] + new_table[f, will, label] - table[f, read, label]
            best = (
                scores[at, rivals[at]] + new_table[f, will, rivals[at]] - table[f, read, rivals[at]]
            )
            if best <= own:
                for c in range(classes):
                    best = max(best, scores[at, c] + new_table[f, will, c] - table[f, read, c])
            gain += weights[at] * (np.int32(best <= own) - np.int32(lag[at] == NEVER))
        gains[channel] = gain
    return right, gains
