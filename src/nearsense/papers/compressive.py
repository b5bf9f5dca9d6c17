"""Figure 2 and Table I of Benjilali et al., Asilomar 2019."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.data.dataset import Dataset
from nearsense.data.order import rank_in_class
from nearsense.errors import check_choice
from nearsense.hardware.compressive import Impairments
from nearsense.hardware.sensing import Sensing, flipped
from nearsense.learners.fitting import Fitter, adapt
from nearsense.learners.measuring import Measuring
from nearsense.learners.recipe import Recipe
from nearsense.learners.signal_domain import Reconstruction
from nearsense.loading.loader import load
from nearsense.papers import compressive_claims as claims
from nearsense.papers.compressive_figure import draw_figure
from nearsense.papers.results import Reproduction, ResultTable
from nearsense.search.request import checked_jobs, checked_seed
from nearsense.search.workers import in_parallel, long_jobs, run

log = logging.getLogger("nearsense")

SETS = ("faces", "mnist")
PAPERS_GRADIENT_STEPS = 100
NOTES = [
    "The paper gives no axes; these are our choice. Noise and flips are at M / N = 10 %.",
    "Splits are the paper's: 5 + 5 images a person, drawn anew with each matrix; 5,000 training "
    "images a digit, and up to 1,000 test images (some digits have fewer). Signals are centred.",
    "The SVM has the squared hinge loss. R is our retargeting, which the paper does not have.",
    "Noise and unknown flips come at inference only. With known flips, A keeps its old classifier.",
]


@dataclass(frozen=True, eq=False)
class Halves:
    """One split of a set, with a fitter for each of the classifiers."""

    fitters: dict[str, Fitter]
    X: Floats
    truth: Ints

    def error(self, measuring: Measuring, measurements: Floats) -> float:
        return 100 * float(np.mean(measuring.scores(measurements).argmax(axis=1) != self.truth))

    def fitted(self, sensing: Sensing) -> dict[str, Measuring]:
        return {name: fitter.fit(sensing, Impairments()) for name, fitter in self.fitters.items()}


def reproduce_compressive(
    sets: Sequence[str] = SETS,
    *,
    draws: int = 5,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Reproduction:
    """Run the compressive paper's experiments on `draws` matrices, and check its claims."""
    seed, workers = checked_seed(seed), checked_jobs(jobs)
    names = [name.strip().lower() for name in sets]
    for name in names:
        check_choice("set in the paper called", name, SETS)
    errors, tables = {}, []
    for name in names:
        dataset = load(name)
        with run(scheduler, partial(tuple, (dataset, draws, seed, "compressive"))):
            errors[name], costs = _run_set(dataset, range(seed, seed + draws), workers)
        tables.append(costs)
    operations = {name: table.rows for name, table in zip(names, tables, strict=True)}
    return Reproduction(
        tables=[claims.at_a_tenth(errors), *tables, claims.check(errors, operations)],
        notes=NOTES,
        figure=draw_figure(errors),
        numbers={"axes": claims.AXES, "errors_percent": errors},
    )


def _run_set(dataset: Dataset, seeds: range, jobs: int) -> tuple[claims.Errors, ResultTable]:
    log.info("%s: training on whole signals", dataset.source)
    # A set with its own test rows has one split, so its signal-domain classifiers are fitted once.
    shared = _split(dataset, seeds[0], jobs)

    def draw(seed: int) -> dict[str, dict[str, list[float]]]:
        log.info("%s: matrix %d of %d", dataset.source, seed - seeds[0] + 1, len(seeds))
        is_shared = dataset.test is not None or seed == seeds[0]
        return _curves(shared if is_shared else _split(dataset, seed, 1), seed)

    drawn = long_jobs(draw, seeds, jobs)
    errors = {
        axis: {name: [each[axis][name] for each in drawn] for name in curves}
        for axis, curves in drawn[0].items()
    }
    return errors, _table_1(dataset, shared, seeds[0])


def _split(dataset: Dataset, seed: int, jobs: int) -> Halves:
    if dataset.test is None:
        shuffled = dataset.rows(np.random.default_rng(seed).permutation(len(dataset)))
        labels = shuffled.class_index
        is_first = 2 * rank_in_class(labels) < shuffled.rows_per_class()[labels]
        training, test = shuffled.rows(is_first), shuffled.rows(~is_first)
    else:
        training = dataset.rows(rank_in_class(dataset.class_index) < 5000)
        test = dataset.test.rows(rank_in_class(dataset.test.class_index) < 1000)
    mean = training.X.mean(axis=0)
    X, classes = training.X - mean, len(training.classes)
    fitters = {
        f"{head.upper()} {approach.upper()}": Fitter(
            X, training.class_index, classes, Recipe(head=head, approach=approach, seed=seed)
        )
        for head in ("lda", "svm")
        for approach in "abcr"
    }
    in_parallel(Fitter.prepare, fitters.values(), jobs)
    return Halves(fitters, (test.X - mean).astype(np.float64), test.class_index)


def _curves(halves: Halves, seed: int) -> dict[str, dict[str, list[float]]]:
    """Error rates along every axis of Figure 2, for one draw."""
    channels, rng = halves.X.shape[1], np.random.default_rng(seed)
    curves: dict[str, dict[str, list[float]]] = {}

    def record(axis: str, fitted: dict[str, Measuring], measurements: Floats) -> None:
        for name, measuring in fitted.items():
            error = halves.error(measuring, measurements)
            curves.setdefault(axis, {}).setdefault(name, []).append(error)

    def matrix(kind: str, ratio: float) -> Sensing:
        return Sensing.draw(kind, max(round(ratio * channels), 1), channels, seed)

    for kind in ("rademacher", "gaussian"):
        for ratio in claims.RATIOS:
            sensing = matrix(kind, ratio)
            record(kind, halves.fitted(sensing), halves.X @ sensing.matrix.T)
    sensing = matrix("rademacher", claims.TENTH)
    fitted, clean = halves.fitted(sensing), halves.X @ sensing.matrix.T
    noise = rng.standard_normal(clean.shape) * clean.var(axis=0).mean() ** 0.5
    for snr_db in claims.SNRS_DB:
        record("snr", fitted, clean + noise * Impairments(snr_db=snr_db).noise_share ** 0.5)
    for share in claims.FLIPS:
        actual = replace(sensing, matrix=flipped(sensing.matrix, share, rng))
        record("unknown flips", fitted, halves.X @ actual.matrix.T)
        told = {
            name: adapt(
                fitter.signal_model, actual, Impairments(), fitter.recipe, fitted[name].penalty
            )
            for name, fitter in halves.fitters.items()
            if fitter.recipe.approach != "a"
        }
        record("known flips", fitted | told, halves.X @ actual.matrix.T)
    curves["signal"] = {}
    for head in ("LDA", "SVM"):
        model = halves.fitters[f"{head} B"].signal_model
        decided = model.on_signals().scores(halves.X - model.signals.mean).argmax(axis=1)
        curves["signal"][head] = [100 * float(np.mean(decided != halves.truth))]
    return curves


def _table_1(dataset: Dataset, halves: Halves, seed: int) -> ResultTable:
    channels, classes = len(dataset.channels), len(dataset.classes)
    count = max(round(claims.TENTH * channels), 1)
    sensing = Sensing.draw("rademacher", count, channels, seed)
    rows = [
        ["signal domain", "CN", str(classes * (channels + 1)), "CN", str(classes * channels), ""]
    ]
    for name, measuring in halves.fitted(sensing).items():
        memory = "C² + CM" if name.startswith("LDA") else "CM"
        order = {"LDA C": "qC³ + qMC²", "SVM C": "qC² + qMC"}.get(name, memory)
        at_100_steps = {
            "LDA C": classes**3 + count * classes**2,
            "SVM C": classes**2 + count * classes,
        }
        if isinstance(head := measuring.head, Reconstruction):
            steps = head.solve(halves.X @ sensing.matrix.T)[1]
            stored = head.targets.weights.size + classes + head.gram.size
            # A Newton step is a gradient, a Cholesky factorisation and two triangular solves.
            operations = round(count * classes + steps * (2 * classes**2 + classes**3 / 6))
        else:
            stage = measuring.lower(dataset.channels, dataset.classes, 8).stages[-1]
            stored, operations = stage.coefficients.size + classes, stage.operations
        papers = str(PAPERS_GRADIENT_STEPS * at_100_steps[name]) if name in at_100_steps else ""
        if not name.endswith("R"):
            rows.append([name, memory, str(stored), order, str(operations), papers])
    return ResultTable(
        title=f"Table I on {dataset.source}: C = {classes}, M = {count}, N = {channels}",
        columns=["", "memory order", "coefficients", "MAC order", "our MACs", "order at q = 100"],
        rows=rows,
    )
