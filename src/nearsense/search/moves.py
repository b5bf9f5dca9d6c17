"""Scoring every single-channel change to a setting at once, and how naive Bayes does it."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.hardware.ladder import OFF
from nearsense.kernels import kernel

# Beyond any score, to start a minimum or a maximum from.
SCORE_LIMIT = 2**30
# The largest int16: a margin that no single move overcomes.
MAX_MARGIN = 2**15 - 1


class Moves(Protocol):
    """Holds a setting, and one proposed level for each channel."""

    exact_up_to_channels: int
    """Beyond this many channels, a sweep is too slow to spend on one move."""
    total_weight: float

    def sweep(self, level_indices: Ints, proposed: Ints) -> tuple[float, Floats]:
        """Return the weight of the correct rows, and how each proposal alone changes it."""


@dataclass(frozen=True, kw_only=True, eq=False)
class NoisyRows:
    """Validation rows read at every level, with one draw of noise: `bins[level, channel, row]`."""

    bins: Ints
    class_index: Ints
    weights: Floats
    fold: Ints

    def every(self, step: int) -> NoisyRows:
        """Return every `step`-th row."""
        return NoisyRows(
            bins=np.ascontiguousarray(self.bins[:, :, ::step]),
            class_index=self.class_index[::step],
            weights=self.weights[::step],
            fold=self.fold[::step],
        )


class NaiveMoves:
    """Keeps each row's summed scores, so a move is one subtraction and one addition a class.

    It also keeps how far each proposal can lower or raise each row's margin. Most rows are right
    or wrong by more than that, and are skipped.
    """

    exact_up_to_channels = 64

    def __init__(self, rows: NoisyRows, tables: Ints, priors: Ints) -> None:
        """`tables[level, channel, fold, bin, class]` is zero for off; `priors[fold, class]`."""
        self.rows = (rows.bins, tables, rows.fold, rows.class_index)
        self.weights = rows.weights
        self.total_weight = float(rows.weights.sum())
        channels, count = rows.bins.shape[1:]
        self.level_indices = np.full(channels, OFF)
        self.proposed = np.full(channels, OFF)
        # A tie goes to the first class, so the classes before the true one start a step ahead.
        is_earlier = np.arange(priors.shape[1]) < rows.class_index[:, None]
        self.scores = (priors[rows.fold] + is_earlier).astype(np.int32)
        self.max_drop = np.zeros((channels, count), np.int16)
        self.max_rise = np.zeros((channels, count), np.int16)

    def sweep(self, level_indices: Ints, proposed: Ints) -> tuple[float, Floats]:
        state = (self.scores, self.max_drop, self.max_rise)
        _update_scores(
            *self.rows, *state, self.level_indices, self.proposed, level_indices, proposed
        )
        self.level_indices = level_indices.copy()
        self.proposed = proposed.copy()
        return _sweep(*self.rows, *state, self.weights, level_indices, proposed)


@kernel
def _update_scores(
    bins: Ints,
    tables: Ints,
    fold: Ints,
    labels: Ints,
    scores: Ints,
    max_drop: Ints,
    max_rise: Ints,
    old_indices: Ints,
    old_proposed: Ints,
    level_indices: Ints,
    proposed: Ints,
) -> None:
    """Update `scores`, `max_drop` and `max_rise` for the channels that changed."""
    rows, classes = scores.shape
    for channel in range(len(level_indices)):
        old = old_indices[channel]
        now = level_indices[channel]
        new = proposed[channel]
        if old == now and old_proposed[channel] == new:
            continue
        old_table = tables[old, channel]
        table = tables[now, channel]
        new_table = tables[new, channel]
        old_bins = bins[old, channel]
        now_bins = bins[now, channel]
        new_bins = bins[new, channel]
        for row in range(rows):
            row_fold = np.uint32(fold[row])
            label = np.uint32(labels[row])
            old_bin = old_bins[row]
            now_bin = now_bins[row]
            new_bin = new_bins[row]
            min_change = SCORE_LIMIT
            max_change = -SCORE_LIMIT
            for k in range(classes):
                entry = np.int32(table[row_fold, now_bin, k])
                scores[row, k] += entry - np.int32(old_table[row_fold, old_bin, k])
                change = np.int32(new_table[row_fold, new_bin, k]) - entry
                min_change = min(min_change, int(change))
                max_change = max(max_change, int(change))
            true_entry = np.int32(table[row_fold, now_bin, label])
            true_change = np.int32(new_table[row_fold, new_bin, label]) - true_entry
            max_drop[channel, row] = max_change - true_change
            max_rise[channel, row] = true_change - min_change


@kernel
def _sweep(
    bins: Ints,
    tables: Ints,
    fold: Ints,
    labels: Ints,
    scores: Ints,
    max_drop: Ints,
    max_rise: Ints,
    weights: Floats,
    level_indices: Ints,
    proposed: Ints,
) -> tuple[float, Floats]:
    """Return the weight of the correct rows, and its change under each proposal."""
    rows, classes = scores.shape
    # A row can change only if `max_drop` exceeds its lead, or `max_rise` exceeds its lag.
    lead = np.empty(rows, np.int16)
    lag = np.empty(rows, np.int16)
    runners_up = np.empty(rows, np.uint32)
    correct = 0.0
    for row in range(rows):
        label = np.uint32(labels[row])
        best = -SCORE_LIMIT
        runner_up = 0
        for k in range(classes):
            score = -SCORE_LIMIT if k == label else scores[row, k]
            runner_up = k if score > best else runner_up
            best = max(best, score)
        margin = scores[row, label] - best
        lead[row] = min(margin, MAX_MARGIN) if margin >= 0 else MAX_MARGIN
        lag[row] = min(-margin - 1, MAX_MARGIN) if margin < 0 else MAX_MARGIN
        runners_up[row] = runner_up
        correct += weights[row] * (margin >= 0)
    gains = np.zeros(len(level_indices))
    # Few rows are flagged, so the flags are scanned eight at a time.
    flags = np.zeros(-(-rows // 8) * 8, np.uint8)
    words = flags.view(np.uint64)
    flagged_rows = np.empty(len(flags) + 1, np.uint32)
    for channel in range(len(level_indices)):
        now = level_indices[channel]
        new = proposed[channel]
        if now == new:
            continue
        drops = max_drop[channel]
        rises = max_rise[channel]
        for row in range(rows):
            flags[row] = (drops[row] > lead[row]) | (rises[row] > lag[row])
        count = np.uint32(0)
        for word in range(len(words)):
            if words[word]:
                for offset in range(8):
                    flagged_rows[count] = word * 8 + offset
                    count += np.uint32(flags[np.uint32(word * 8 + offset)])
        table = tables[now, channel]
        new_table = tables[new, channel]
        now_bins = bins[now, channel]
        new_bins = bins[new, channel]
        gain = 0.0
        for index in range(count):
            at = flagged_rows[index]
            row_fold = np.uint32(fold[at])
            label = np.uint32(labels[at])
            now_bin = now_bins[at]
            new_bin = new_bins[at]
            true_score = (
                scores[at, label]
                + new_table[row_fold, new_bin, label]
                - table[row_fold, now_bin, label]
            )
            # The runner-up usually settles it, without a loop over the classes.
            closest = runners_up[at]
            best = (
                scores[at, closest]
                + new_table[row_fold, new_bin, closest]
                - table[row_fold, now_bin, closest]
            )
            if best <= true_score:
                for k in range(classes):
                    added = scores[at, k] + new_table[row_fold, new_bin, k]
                    best = max(best, added - table[row_fold, now_bin, k])
            gain += weights[at] * (np.int32(best <= true_score) - np.int32(lag[at] == MAX_MARGIN))
        gains[channel] = gain
    return correct, gains
