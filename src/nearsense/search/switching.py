"""Run-time switching: stay in a cheap setting, and step up only when its model is unsure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearsense.arrays import Floats, Ints, Mask
from nearsense.data.dataset import Dataset
from nearsense.model.switch import classes_and_margins, margins, switched, verdicts
from nearsense.search.candidate import Candidate, Task
from nearsense.search.choice import pareto
from nearsense.search.sequences import Joined
from nearsense.search.simulation import Design, Stream, decisions
from nearsense.search.workers import in_parallel

UNSURE_SHARES = (0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.4, 0.55)
MAX_ROWS = 5000
MAX_POINTS = 10
MAX_POLICIES = 3
MIN_SAVING = 1.3
# Where a front is flat, any saving at equal accuracy is luck.
MIN_GAP = 0.01


@dataclass(frozen=True, kw_only=True, eq=False)
class Scheme:
    """A policy with its validation figures. `unsure_share` of training rows miss its margin."""

    low: Design
    high: Design
    unsure_share: float
    power: float
    validation_accuracy: float


@dataclass(frozen=True, eq=False)
class Outcome:
    labels: Ints
    power: float
    high_share: float


def margins_at(
    designs: Sequence[Design], fold: int | None, training: Dataset, rows: Ints, seed: int
) -> Ints:
    """Each design's margin for each of the `UNSURE_SHARES`, on rows that it was trained on.

    Scores have no common scale between models, but these shares do.
    """
    some = rows[:: len(rows) // 1000 + 1]
    found = decisions(designs, fold, training, some, (seed, Stream.TRAINING), 1, margins)
    return np.quantile(found, UNSURE_SHARES, axis=(1, 2), method="higher").T.astype(np.int64) + 1


def play(low: Design, high: Design, read: tuple[Ints, Ints, Mask], joined: Joined) -> Outcome:
    """`read` holds each model's labels and where the first is unsure, as (draws, rows)."""
    if low.model.framing is None:
        labels, is_high = switched(*read, None)
        return Outcome(labels, low.power + high.power * is_high.mean(), is_high.mean())
    turns = zip(*(each[:, joined.order] for each in read), strict=True)
    draws = [switched(cheap, dear, is_unsure, joined.is_first) for cheap, dear, is_unsure in turns]
    share = float(np.mean([is_high for _, is_high in draws]))
    step_up = high.power - low.power + high.start_power + low.start_power
    labels = joined.restored(np.array([labels for labels, _ in draws]))
    return Outcome(labels, low.power + share * step_up, share)


def schemes(points: Sequence[Candidate], training: Dataset, seed: int, jobs: int) -> list[Scheme]:
    """The front of policies between any two points, on their validation rows."""
    if len(points) < 2 or not _can_switch(points[0].design):
        return []
    points = [
        points[i]
        for i in np.unique(np.linspace(0, len(points) - 1, MAX_POINTS).round().astype(int))
    ]
    validation, designs = points[0].validation, [point.design for point in points]
    step = 1 if designs[0].model.framing else len(validation.rows) // MAX_ROWS + 1

    def read_fold(part: tuple[int, slice]) -> tuple[Ints, Ints, Ints]:
        fold, rows = part[0], validation.rows[part[1]][::step]
        trained = np.flatnonzero(validation.without(fold))
        key = (seed, Stream.VALIDATION, fold)
        low, lead = classes_and_margins(decisions(designs, fold, training, rows, key, 1, verdicts))
        limits = margins_at(designs, fold, training, trained, seed)
        high = decisions(designs, fold, training, rows, (*key, Stream.SECOND_READING), 1)
        return (
            low.astype(high.dtype),
            high,
            np.sum(lead[:, None] >= limits[:, :, None, None], axis=1),
        )

    parts = list(validation.parts())
    low, high, sureness = (
        np.concatenate(each, axis=2)
        for each in zip(*in_parallel(read_fold, parts, jobs), strict=True)
    )
    places = np.concatenate([np.arange(part.start, part.stop, step) for _, part in parts])
    rows, weights = validation.rows[places], validation.weights[places]
    joined = Joined.of(training, rows, seed, validation.fold_of_row[rows])

    def accuracy(labels: Ints) -> float:
        return float(np.mean((labels == training.class_index[rows]) @ weights) / weights.sum())

    found = []
    for cheap, dear in zip(*np.triu_indices(len(points), 1), strict=True):
        # These rows and this noise are not quite those that the points were validated on.
        luck = points[dear].validation_accuracy - accuracy(high[dear])
        for rank, share in enumerate(UNSURE_SHARES):
            read = (low[cheap], high[dear], sureness[cheap] <= rank)
            outcome = play(designs[cheap], designs[dear], read, joined)
            found.append(
                Scheme(
                    low=designs[cheap],
                    high=designs[dear],
                    unsure_share=share,
                    power=outcome.power,
                    validation_accuracy=min(accuracy(outcome.labels) + luck, 1),
                )
            )
    return pareto(found)


def worth_offering(options: Sequence[Scheme], points: Sequence[Candidate]) -> list[Scheme]:
    """Those that save most over fixed points of the same accuracy, which must be near the best."""
    best, rows = points[-1].validation_accuracy, min(len(points[0].hits), MAX_ROWS)

    def sure_saving(scheme: Scheme) -> float:
        """The best of hundreds is lucky, so take a standard error off its accuracy."""
        accuracy = scheme.validation_accuracy
        return saving(scheme.power, accuracy - (accuracy * (1 - accuracy) / rows) ** 0.5, points)

    accuracy_of = {point.design: point.validation_accuracy for point in points}
    offered: dict[Design, Scheme] = {}
    for scheme in sorted(options, key=sure_saving, reverse=True):
        is_useful = 1 - scheme.validation_accuracy <= 2 * (1 - best) + 0.02
        is_useful &= accuracy_of[scheme.high] - accuracy_of[scheme.low] >= MIN_GAP
        if is_useful and sure_saving(scheme) >= MIN_SAVING:
            offered.setdefault(scheme.high, scheme)
    return pareto(list(offered.values())[:MAX_POLICIES])


def saving(power: float, accuracy: float, points: Sequence[Candidate]) -> float:
    """How many times more a fixed setting would take, if there were one between any two points."""
    accuracies: Floats = np.array([point.validation_accuracy for point in points])
    return float(np.exp(np.interp(accuracy, accuracies, np.log([p.power for p in points]))) / power)


def margin_of(scheme: Scheme, training: Dataset, seed: int) -> int:
    every = margins_at([scheme.low], None, training, np.arange(len(training)), seed)[0]
    return int(every[UNSURE_SHARES.index(scheme.unsure_share)])


def tested(
    schemes: Sequence[Scheme], task: Task, test: Dataset, rows: Ints, key: tuple[int, ...]
) -> dict[Scheme, Outcome]:
    def read(designs: list[Design], key: tuple[int, ...], *of_scores: Any) -> dict[Design, Ints]:
        distinct = list(dict.fromkeys(designs))
        found = decisions(distinct, None, test, rows, key, task.jobs, *of_scores)
        return dict(zip(distinct, found, strict=True))

    first = read([scheme.low for scheme in schemes], key, verdicts)
    second = read([scheme.high for scheme in schemes], (*key, Stream.SECOND_READING))
    outcomes, joined = {}, Joined.of(test, rows, key[0])
    for scheme in schemes:
        (low, lead), high = classes_and_margins(first[scheme.low]), second[scheme.high]
        is_unsure = lead < margin_of(scheme, task.training, key[0])
        outcomes[scheme] = play(
            scheme.low, scheme.high, (low.astype(high.dtype), high, is_unsure), joined
        )
    return outcomes


def _can_switch(design: Design) -> bool:
    """A change of setting empties the window, which overlap and smoothing both rely on."""
    framing = design.model.framing
    if design.model.projection:
        return False
    return framing is None or (framing.hop_s >= framing.window_s and framing.smoothing == 1)
