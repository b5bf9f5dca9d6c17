"""The honest protocol that turns any search into a front: choose on validation, then test."""

import logging
import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np

from nearsense.arrays import Ints
from nearsense.data.windows import cut, rate_of, windowing_for
from nearsense.errors import InputError
from nearsense.evaluation.splits import Plan, plan_splits
from nearsense.loading.loader import load
from nearsense.loading.schema import Schema
from nearsense.loading.sources import Source
from nearsense.loading.summary import suspect_channels
from nearsense.results.front import Front
from nearsense.results.points import Figures, Point, Policy
from nearsense.search import switching, workers
from nearsense.search.candidate import POINTS, Candidate, Series, Task
from nearsense.search.choice import at_budgets, best_within, choose, pareto, recommend
from nearsense.search.judging import Judge
from nearsense.search.request import Request
from nearsense.search.simulation import NOISE_DRAWS, Design, Stream, decisions
from nearsense.search.workers import long_jobs

log = logging.getLogger("nearsense")

# Estimates of a microcontroller's share are no closer than this.
NEARLY = 1.15
# A fold gets a process of its own if it will run this long, and its data are no larger than this.
MIN_PROCESS_S, MAX_PROCESS_BYTES = 1.5, 2**26


@dataclass(frozen=True)
class Picks:
    """What is to be tested: a design for each point and baseline, and a scheme for each policy."""

    designs: Sequence[Design | None]
    schemes: Sequence[switching.Scheme | None] = ()


@dataclass(frozen=True)
class Wanted:
    """A point or baseline, as a fold of cross-validation is told of it."""

    series: str
    power: float
    twin_key: Hashable


class Search:
    """A way to find operating points. By default it keeps the best point at each budget."""

    def __init__(self, request: Request, grid: Sequence[float]) -> None:
        """`grid` holds the budgets of a front that spans the whole range."""
        self.request, self.grid = request, grid

    def candidates(self, task: Task, budgets: Sequence[float]) -> Series:
        """Settings for these budgets, each with its validation figure."""
        raise NotImplementedError

    def run(self, task: Task) -> Series:
        """The points of the front and of its baselines."""
        budgets = (*self.request.budgets, *self.grid)
        found = self.candidates(task, budgets)
        chosen = {name: at_budgets(options, budgets) for name, options in found.items() if options}
        return chosen | {POINTS: self.request.asked_of(found[POINTS]) or chosen[POINTS]}

    def policy_figures(self, power: float) -> dict[str, Any]:
        """What the hardware adds to a policy's figures."""
        return {}

    def counterparts(
        self, task: Task, wanted: Sequence[Wanted], policies: Sequence[float]
    ) -> Picks:
        """What the same procedure makes of other rows, for each point and each policy's power."""
        task = replace(task, powers=[each.power for each in wanted if each.series == POINTS])
        powers = [each.power for each in wanted]
        found = self.candidates(task, (*self.request.budgets, *self.grid, *powers))
        picks = [_counterpart(found[each.series], each) for each in wanted]
        designs = [pick.design if pick else None for pick in picks]
        points = pareto([pick for pick in picks if pick in found[POINTS] and pick])
        own = switching.schemes(points, task.training, self.request.seed, 1) if policies else []
        return Picks(
            designs, [best_within(own, power) or next(iter(own), None) for power in policies]
        )


def _counterpart(options: Sequence[Candidate], wanted: Wanted) -> Candidate | None:
    """The best within the same power. Its twin counts too, though it may cost a little more."""
    key, limit = wanted.twin_key, wanted.power
    allowed = [
        each
        for each in options
        if each.power <= limit or (key is not None and each.design.twin_key == key)
    ]
    if allowed:
        return best_within(allowed, np.inf)
    return next(iter(pareto([each for each in options if each.power <= NEARLY * limit])), None)


def flattened(series: Series) -> list[tuple[str, Candidate]]:
    return [(name, candidate) for name, candidates in series.items() for candidate in candidates]


def plan_for(data: Source, test: Source | None, request: Request, by_rows: bool = True) -> Plan:
    """Training reads whole rows, so they are laid out once `by_rows`."""
    dataset = load(data)
    dataset.check_trainable()
    windowing = windowing_for(dataset, request.rate_hz, request.window_s, request.hop_s)
    if windowing is None and (request.background is not None or request.smoothing > 1):
        raise InputError("`background` and `smoothing` are for windows. Give `window_s` too.")
    for problem in suspect_channels(dataset):
        log.warning("%s: %s", dataset.source, problem)
    test = dataset.test if test is None else Schema.of(dataset).labelled(test, dataset.channels)
    if windowing is not None:
        dataset = cut(dataset, windowing)
        log.info("Cut %s windows of %d samples", f"{len(dataset):,}", windowing.samples)
        if test is not None:
            rate_of(test.source, test.timing, windowing.rate_hz, None)
            test = cut(test, windowing)
    return plan_splits(
        replace(dataset, X=np.ascontiguousarray(dataset.X)) if by_rows else dataset,
        test,
        request.seed,
    )


def build_front(
    plan: Plan, search: Search, options: dict[str, Any], power_unit: str = "relative"
) -> Front:
    request, training = search.request, plan.training
    judge = Judge(plan.test, request, plan.test_fold)
    asked_of = joblib.hash(
        [request.options, request.metric, type(search).__name__, vars(search) | {"request": None}]
    )
    with workers.run(request.scheduler, lambda: (plan, asked_of)):
        started_s = time.monotonic()
        chosen = search.run(Task(training=training, jobs=request.jobs, report=log.info))
        schemes = switching.schemes(chosen[POINTS], training, request.seed, request.jobs)
        schemes = switching.worth_offering(schemes, chosen[POINTS])
        labels, switched = _test(plan, search, chosen, schemes, time.monotonic() - started_s)
        margins = [switching.margin_of(scheme, training, request.seed) for scheme in schemes]
    points: dict[Design, Point] = {}
    baselines: dict[str, list[Figures]] = {}
    for (series, each), decided in zip(flattened(chosen), labels, strict=False):
        design = each.design
        figures = design.setting | {
            "power": each.power,
            "validation_accuracy": each.validation_accuracy,
        }
        if series == POINTS:
            figures |= judge.in_full(decided, design.model.framing)
            points[design] = Point.of(design.model, f"p{len(points)}", **figures)
        else:
            framing = design.model.framing if training.windowing else None
            figures |= judge.accuracy(judge.steadied(decided, framing))
            baselines.setdefault(series, []).append(Figures(**figures))
    policies = [
        Policy(
            id=f"s{index}",
            low=points[scheme.low].id,
            high=points[scheme.high].id,
            margin=margins[index],
            validation_accuracy=scheme.validation_accuracy,
            validation_power=scheme.power,
            power=switched[index, 0],
            high_share=switched[index, 1],
            **search.policy_figures(switched[index, 0]),
            **judge.in_full(labels[index - len(schemes)], scheme.low.model.framing),
        )
        for index, scheme in enumerate(schemes)
    ]
    listed, asked = list(points.values()), request.min_accuracy
    return Front(
        source=training.source,
        options=options | request.options,
        metric=request.metric,
        power_unit=power_unit,
        channels=list(training.recorded.channels),
        units=list(training.recorded.units),
        classes=list(map(str, training.classes)),
        label_column=training.label_column,
        group_column=training.group_column,
        source_columns=training.source_columns,
        split=plan.split,
        chance_accuracy=judge.chance_accuracy,
        recommended_id=(recommend(listed) if asked is None else choose(listed, None, asked)).id,
        points=listed,
        baselines=baselines,
        policies=policies,
    )


def _test(
    plan: Plan, search: Search, chosen: Series, schemes: Sequence[switching.Scheme], search_s: float
) -> tuple[Ints, Any]:
    """Labels (designs and then schemes, draws, test rows), and the schemes' power and share."""
    test, request, powers = plan.test, search.request, [scheme.power for scheme in schemes]
    wanted = [Wanted(name, each.power, each.design.twin_key) for name, each in flattened(chosen)]

    def tried(picks: Picks, task: Task, rows: Ints, *key: int) -> tuple[Ints, Any]:
        designs = list(dict.fromkeys(filter(None, picks.designs)))
        found = decisions(designs, None, test, rows, key, task.jobs)
        labels_of: dict[Any, Ints] = dict(zip(designs, found, strict=True))
        # A fold with nothing that cheap senses nothing, and names its commonest class.
        guess = np.full((NOISE_DRAWS, len(rows)), task.training.rows_per_class().argmax(), np.uint8)
        played = switching.tested([*filter(None, picks.schemes)], task, test, rows, key)
        outcomes = [
            played[scheme] if scheme else switching.Outcome(guess, power, 0)
            for scheme, power in zip(picks.schemes, powers, strict=True)
        ]
        labels = [labels_of.get(pick, guess) for pick in picks.designs]
        figures = np.reshape([(each.power, each.high_share) for each in outcomes], (-1, 2))
        share = len(rows) / len(test)
        return np.array(labels + [each.labels for each in outcomes]), share * figures

    if plan.fold_of_row is None or plan.test_fold is None:
        log.info("Testing on %s rows", f"{len(test):,}")
        picks = Picks([candidate.design for _, candidate in flattened(chosen)], schemes)
        task = Task(training=plan.training, jobs=request.jobs, report=log.info)
        return tried(picks, task, np.arange(len(test)), request.seed, Stream.TEST)
    fold_of_row = plan.fold_of_row
    rows = [np.flatnonzero(plan.test_fold == fold) for fold in range(plan.split.folds)]

    def test_fold(fold: int) -> tuple[Ints, Any]:
        log.info("Cross-validating: fold %d of %d", fold + 1, plan.split.folds)
        # The folds of the last round share out the cores that no other fold will need.
        at_once = min(len(rows) - fold // request.jobs * request.jobs, request.jobs)
        jobs = 1 if request.scheduler else -(-request.jobs // at_once)
        task = Task(training=plan.training.rows(fold_of_row != fold), jobs=jobs, report=log.debug)
        picks = search.counterparts(task, wanted, powers)
        return tried(picks, task, rows[fold], request.seed, Stream.TEST, fold)

    log.info("Doing all that again without each of %d folds, to test on them", len(rows))
    in_processes = search_s >= MIN_PROCESS_S and plan.training.X.nbytes <= MAX_PROCESS_BYTES
    tested = long_jobs(test_fold, range(len(rows)), request.jobs, in_processes)
    labels, figures = zip(*tested, strict=True)
    return np.concatenate(labels, axis=2)[:, :, np.argsort(np.concatenate(rows))], sum(figures)
