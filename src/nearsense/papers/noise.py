"""Table 1 and Figure 2 of Galindez Olascoaga et al., ESANN 2018."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold

from nearsense.api.tuning import tune
from nearsense.arrays import Floats, Ints
from nearsense.data.dataset import Dataset
from nearsense.datasets.downloads import UnavailableError
from nearsense.errors import InputError, check_choice
from nearsense.evaluation.splits import FOLDS, TRAINING_ONLY
from nearsense.evaluation.validation import Validation
from nearsense.hardware.ladder import OFF, Ladders
from nearsense.loading.loader import load
from nearsense.papers.noise_figure import draw_figure
from nearsense.papers.results import Reproduction, ResultTable
from nearsense.search.bayes import NaiveStudy
from nearsense.search.request import checked_jobs, checked_seed
from nearsense.search.workers import long_jobs, run

log = logging.getLogger("nearsense")

HARDWARE = "esann2018"
TABLE_POWERS = (1.0, 0.1, 0.01)
CURVE_POWERS = tuple(10.0 ** (-step / 10) for step in range(36))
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
    seed, workers = checked_seed(seed), checked_jobs(jobs)
    names = [name.strip().lower() for name in sets]
    for name in names:
        check_choice("set in the paper called", name, list(TABLE_1))
    rows, notes, measured = [], list(NOTES), {}
    for name in names:
        paper = TABLE_1[name]
        rows.append([name, "paper", *paper.cells])
        try:
            dataset = _as_in_the_paper(name, seed)
        except UnavailableError as error:
            rows.append(["", "ours", *["not measured"] * len(TABLE_POWERS)])
            notes.append(f"{name} was not measured. {error}")
            continue
        log.info("%s: the paper's protocol, %d × %d folds", name, trials, FOLDS)
        with run(scheduler, partial(tuple, (dataset, trials, seed))):
            result = papers_protocol(dataset, paper.selected, trials, seed, workers)
        log.info("%s: the honest protocol", name)
        result |= _honest_protocol(dataset, paper.selected, seed, jobs, scheduler)
        measured[name] = result
        at = [CURVE_POWERS.index(power) for power in TABLE_POWERS]
        ours = [f"{100 * result['mean'][i]:.1f} ± {100 * result['spread'][i]:.1f}" for i in at]
        honest = [
            "{:.1f} ({:.0f}–{:.0f})".format(*(100 * np.array(cell))) for cell in result["honest"]
        ]
        rows += [["", "ours, paper's protocol", *ours], ["", "ours, honest protocol", *honest]]
        notes.append(f"{name}, honest protocol: {result['honest_split']}")
    if not measured:
        raise InputError(notes[-1])
    table = ResultTable(
        title="Table 1: accuracy in %", columns=["set", "", "P", "P/10", "P/100"], rows=rows
    )
    return Reproduction(
        tables=[table], notes=notes, figure=draw_figure(measured), numbers={"sets": measured}
    )


def papers_protocol(
    dataset: Dataset, selected: int, trials: int, seed: int, jobs: int
) -> dict[str, Any]:
    """Select channels on all rows, then search on each fold and report that fold's own best."""
    splitter = RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=trials, random_state=seed)
    held_out = [rows for _, rows in splitter.split(dataset.X, dataset.class_index)]
    ladders = Ladders.read(HARDWARE, dataset.channels)
    wrapper = NaiveStudy(dataset, holding_out(held_out[:FOLDS], len(dataset)), ladders, False, seed)
    on = np.flatnonzero(wrapper.select(selected)[-1].level_indices != OFF)
    dataset = dataset.select([dataset.channels[index] for index in on])
    ladders = Ladders.read(HARDWARE, dataset.channels)

    def search_fold(index: int) -> tuple[Floats, list[Ints]]:
        validation = holding_out([held_out[index]], len(dataset))
        study = NaiveStudy(dataset, validation, ladders, False, seed * len(held_out) + index)
        path = study.family(np.arange(len(on))).descend()
        powers = np.array([ladders.power(step.level_indices) for step in path])
        accuracies = np.array([step.right for step in path]) / len(validation.rows)
        best = [np.argmax(np.where(powers <= power, accuracies, -1)) for power in CURVE_POWERS]
        return accuracies[best], [path[step].level_indices for step in best]

    folds = long_jobs(search_fold, range(len(held_out)), jobs)
    curves = np.array([curve for curve, _ in folds])
    return {
        "channels": list(dataset.channels),
        "powers": list(CURVE_POWERS),
        "mean": curves.mean(axis=0).tolist(),
        "spread": curves.std(axis=0).tolist(),
        "first_fold_levels": [
            ladders.listed_levels(level_indices) for level_indices in folds[0][1]
        ],
    }


def holding_out(folds: Sequence[Ints], rows: int) -> Validation:
    fold_of_row = np.full(rows, TRAINING_ONLY, np.int32)
    for fold, members in enumerate(folds):
        fold_of_row[members] = fold
    scored = np.concatenate(folds)
    return Validation(fold_of_row=fold_of_row, rows=scored, weights=np.ones(len(scored)))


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
