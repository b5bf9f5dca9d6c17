"""Table 1 and Figure 2 of Galindez Olascoaga et al., ESANN 2018."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold

from nearsense.api.tuning import tune
from nearsense.arrays import Floats, Ints
from nearsense.data.dataset import Dataset
from nearsense.datasets.downloads import UnavailableError
from nearsense.errors import InputError, check_choice
from nearsense.evaluation.folds import TRAINING_ONLY, Folds
from nearsense.evaluation.training_data import TrainingData
from nearsense.evaluation.validation import Validation
from nearsense.hardware.ladder import OFF, Ladders
from nearsense.jobs import resumable_run, run_jobs
from nearsense.learners.naive_bayes import NaiveBayes
from nearsense.loading.loader import load
from nearsense.papers.noise_figure import draw_figure
from nearsense.papers.results import Reproduction, ResultTable
from nearsense.search.fold_counts import FoldCounts
from nearsense.search.options import checked_jobs, checked_seed

log = logging.getLogger("nearsense")

HARDWARE = "esann2018"
TABLE_POWERS = (1.0, 0.1, 0.01)
CURVE_POWERS = tuple(10.0 ** (-step / 10) for step in range(36))
N_FOLDS = 5
PAMAP_ROWS = 10_000


@dataclass(frozen=True)
class PaperRow:
    selected: int
    cells: tuple[str, str, str]


TABLE_1 = {
    "pioneer": PaperRow(17, ("95.7 ± 0.2", "93.8 ± 2.7", "89.5 ± 3.5")),
    "har": PaperRow(37, ("94.8 ± 0.25", "94.6 ± 1.1", "89 ± 2.5")),
    "mhealth": PaperRow(21, ("81.8 ± 0.01", "80.4 ± 0.35", "75.5 ± 0.4")),
    "pamap2": PaperRow(11, ("88.3 ± 0.001", "87.04 ± 0.03", "81.9 ± 0.04")),
}
NOTES = [
    "The paper's protocol is optimistic: it splits by row, selects channels on all rows, and "
    "scores the rows it searched on. Cells are the mean ± standard deviation over folds.",
    "The honest rows are `nearsense tune --method paper` at the same absolute power: whole "
    "subjects or trials are held out, and the cell is the test accuracy with its 95 % interval.",
    "P is the power of the paper's number of selected channels, all at the quietest level.",
]


def reproduce_noise(
    sets: Sequence[str] = tuple(TABLE_1),
    *,
    trials: int = 10,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Reproduction:
    """Run the noise-tuning paper's protocol, and the honest one, on those `sets` within reach."""
    seed = checked_seed(seed)
    n_jobs = checked_jobs(jobs)
    names = [name.strip().lower() for name in sets]
    for name in names:
        check_choice("set in the paper called", name, list(TABLE_1))
    rows = []
    notes = list(NOTES)
    measured = {}
    for name in names:
        paper = TABLE_1[name]
        rows.append([name, "paper", *paper.cells])
        try:
            dataset = _as_in_the_paper(name, seed)
        except UnavailableError as error:
            rows.append(["", "ours", *["not measured"] * len(TABLE_POWERS)])
            notes.append(f"{name} was not measured. {error}")
            continue
        log.info("%s: the paper's protocol, %d × %d folds", name, trials, N_FOLDS)
        with resumable_run((dataset, trials, seed), n_jobs, scheduler):
            result = papers_protocol(dataset, paper.selected, trials, seed)
        log.info("%s: the honest protocol", name)
        result |= _honest_protocol(dataset, paper.selected, seed, jobs, scheduler)
        measured[name] = result
        rows += _our_rows(result)
        notes.append(f"{name}, honest protocol: {result['honest_split']}")
    if not measured:
        raise InputError(notes[-1])
    table = ResultTable(
        title="Table 1: accuracy in %", columns=["set", "", "P", "P/10", "P/100"], rows=rows
    )
    return Reproduction(
        tables=[table], notes=notes, figure=draw_figure(measured), numbers={"sets": measured}
    )


def papers_protocol(dataset: Dataset, n_selected: int, trials: int, seed: int) -> dict[str, Any]:
    """Select channels on all rows, then search on each fold and report that fold's own best."""
    splitter = RepeatedStratifiedKFold(n_splits=N_FOLDS, n_repeats=trials, random_state=seed)
    held_out = [rows for _, rows in splitter.split(dataset.X, dataset.class_index)]
    selection = fold_counts(dataset, held_out[:N_FOLDS], seed).select(n_selected)
    on = np.flatnonzero(selection[-1].level_indices != OFF)
    dataset = dataset.select([dataset.channels[index] for index in on])
    jobs = [(rows, seed * len(held_out) + index) for index, rows in enumerate(held_out)]
    folds = run_jobs(_search_fold, dataset, jobs)
    curves = np.array([curve for curve, _ in folds])
    return {
        "channels": list(dataset.channels),
        "powers": list(CURVE_POWERS),
        "mean": curves.mean(axis=0).tolist(),
        "spread": curves.std(axis=0).tolist(),
        "first_fold_levels": folds[0][1],
    }


def fold_counts(dataset: Dataset, held_out: Sequence[Ints], seed: int) -> FoldCounts:
    """Return the paper's score on these folds of rows, which may cut through subjects."""
    fold_of_row = np.full(len(dataset), TRAINING_ONLY, np.int32)
    for fold, rows in enumerate(held_out):
        fold_of_row[rows] = fold
    folds = Folds(fold_of_row, np.ones(len(dataset.classes), bool), by_groups=False)
    data = TrainingData(dataset=dataset, folds=folds, seed=seed)
    ladders = Ladders.read(HARDWARE, dataset.channels)
    return FoldCounts(data, Validation(rows=dict(enumerate(held_out))), ladders, NaiveBayes())


def _search_fold(
    dataset: Dataset, job: tuple[Ints, int]
) -> tuple[Floats, list[list[float | None]]]:
    """Return the best accuracy within each power of the curve, and the levels that give it."""
    rows, seed = job
    counts = fold_counts(dataset, [rows], seed)
    ladders = counts.ladders
    path = counts.descend(counts.learner, np.arange(ladders.channel_count))
    powers = np.array([ladders.power(step.level_indices) for step in path])
    accuracies = np.array([step.accuracy for step in path])
    best = [np.argmax(np.where(powers <= power, accuracies, -1)) for power in CURVE_POWERS]
    return accuracies[best], [ladders.listed_levels(path[step].level_indices) for step in best]


def _our_rows(result: dict[str, Any]) -> list[list[str]]:
    places = [CURVE_POWERS.index(power) for power in TABLE_POWERS]
    ours = [f"{100 * result['mean'][at]:.1f} ± {100 * result['spread'][at]:.1f}" for at in places]
    honest = [
        f"{100 * accuracy:.1f} ({100 * low:.0f}–{100 * high:.0f})"
        for accuracy, low, high in result["honest"]
    ]
    return [["", "ours, paper's protocol", *ours], ["", "ours, honest protocol", *honest]]


def _honest_protocol(
    dataset: Dataset, selected: int, seed: int, jobs: int | None, scheduler: str | None
) -> dict[str, Any]:
    share = min(selected / len(dataset.channels), 1)
    budgets = [share * power for power in CURVE_POWERS[::5]]
    front = tune(
        dataset,
        hardware=HARDWARE,
        method="paper",
        budgets=budgets,
        seed=seed,
        jobs=jobs,
        scheduler=scheduler,
    )
    cells = [front.best(max_power=share * power) for power in TABLE_POWERS]
    return {
        "honest": [[point.test_accuracy, *point.test_interval] for point in cells],
        "honest_powers": list(CURVE_POWERS[::5]),
        "honest_curve": [front.best(max_power=budget).test_accuracy for budget in budgets],
        "honest_split": front.split.description,
    }


def _as_in_the_paper(name: str, seed: int) -> Dataset:
    if name != "pamap2":
        return load(name)
    dataset = load(name, ignore="heart_rate")  # leaves the paper's 39 features
    rows = np.random.default_rng(seed).permutation(len(dataset))[:PAMAP_ROWS]
    return dataset.rows(np.sort(rows))
