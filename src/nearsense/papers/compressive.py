"""Figure 2 and Table I of Benjilali et al., Asilomar 2019."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.data.dataset import Dataset
from nearsense.data.order import rank_in_class
from nearsense.errors import check_choice
from nearsense.hardware.compressive import Impairments, MatrixSetting
from nearsense.hardware.sensing import Sensing, flipped
from nearsense.jobs import resumable_run, run_jobs
from nearsense.learners.lda import Lda
from nearsense.learners.linear import APPROACHES
from nearsense.learners.measuring import FloatMeasuring
from nearsense.learners.signal_domain import Reconstruction
from nearsense.learners.svm import Svm
from nearsense.learners.training_set import TrainingSet
from nearsense.loading.loader import load
from nearsense.papers import compressive_claims as claims
from nearsense.papers.compressive_figure import draw_figure
from nearsense.papers.results import Reproduction, ResultTable
from nearsense.search.options import checked_jobs, checked_seed

log = logging.getLogger("nearsense")

SETS = ("faces", "mnist")
PAPERS_GRADIENT_STEPS = 100
TRAINING_ROWS_PER_CLASS = 5000
TEST_ROWS_PER_CLASS = 1000
LEARNERS = {
    f"{kind.title.upper()} {approach.upper()}": kind(approach=approach)
    for kind in (Lda, Svm)
    for approach in APPROACHES
}
type Curves = dict[str, dict[str, list[float]]]
"""Error rates in %, by axis and by classifier."""
NOTES = [
    "The paper gives no axes; these are our choice. Noise and flips are at M / N = 10 %.",
    "Splits are the paper's: 5 + 5 images a person, drawn again with each matrix; 5,000 training "
    "images a digit, and up to 1,000 test images (some digits have fewer). Signals are centred.",
    "The SVM has the squared hinge loss. R is our retargeting, which the paper does not have.",
    "Noise and unknown flips come at inference only. With known flips, A keeps its old classifier.",
]


@dataclass(frozen=True, eq=False)
class Halves:
    """One split of a set: the training rows, and the test rows with their classes."""

    training: TrainingSet
    X_test: Floats
    truth: Ints

    def error_percent(self, scores: Floats) -> float:
        return 100 * float(np.mean(scores.argmax(axis=1) != self.truth))

    def fitted(self, sensing: Sensing) -> dict[str, FloatMeasuring]:
        setting = MatrixSetting(sensing)
        return {
            name: learner.fit_measurements(self.training, setting)
            for name, learner in LEARNERS.items()
        }


def reproduce_compressive(
    sets: Sequence[str] = SETS,
    *,
    draws: int = 5,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Reproduction:
    """Run the compressive paper's experiments on `draws` matrices, and check its claims."""
    seed = checked_seed(seed)
    n_jobs = checked_jobs(jobs)
    names = [name.strip().lower() for name in sets]
    for name in names:
        check_choice("set in the paper called", name, SETS)
    errors = {}
    tables = []
    for name in names:
        dataset = load(name)
        with resumable_run((dataset, draws, seed, "compressive"), n_jobs, scheduler):
            errors[name], costs = _run_set(dataset, range(seed, seed + draws))
        tables.append(costs)
    operations = {name: table.rows for name, table in zip(names, tables, strict=True)}
    return Reproduction(
        tables=[claims.at_a_tenth(errors), *tables, claims.check(errors, operations)],
        notes=NOTES,
        figure=draw_figure(errors),
        numbers={"axes": claims.AXES, "errors_percent": errors},
    )


def _run_set(dataset: Dataset, seeds: range) -> tuple[claims.Errors, ResultTable]:
    log.info("%s: %d matrices of each kind and size", dataset.source, len(seeds))
    first = _split(dataset, seeds[0])
    # A set with its own test rows has one split, so its signal-domain classifiers are fitted once.
    drawn = run_jobs(_draw, dataset if dataset.test is None else first, seeds)
    errors = {
        axis: {name: [each[axis][name] for each in drawn] for name in curves}
        for axis, curves in drawn[0].items()
    }
    return errors, _table_1(dataset, first, seeds[0])


def _draw(data: Dataset | Halves, seed: int) -> Curves:
    return _curves(data if isinstance(data, Halves) else _split(data, seed), seed)


def _split(dataset: Dataset, seed: int) -> Halves:
    if dataset.test is None:
        shuffled = dataset.rows(np.random.default_rng(seed).permutation(len(dataset)))
        labels = shuffled.class_index
        is_first = 2 * rank_in_class(labels) < shuffled.rows_per_class()[labels]
        training = shuffled.rows(is_first)
        test = shuffled.rows(~is_first)
    else:
        training = dataset.rows(rank_in_class(dataset.class_index) < TRAINING_ROWS_PER_CLASS)
        test = dataset.test.rows(rank_in_class(dataset.test.class_index) < TEST_ROWS_PER_CLASS)
    mean = training.X.mean(axis=0)
    centred = TrainingSet(
        X=training.X - mean,
        class_index=training.class_index,
        n_classes=len(training.classes),
        seed=seed,
    )
    return Halves(centred, (test.X - mean).astype(np.float64), test.class_index)


def _curves(halves: Halves, seed: int) -> Curves:
    """Return the error rates along every axis of Figure 2, for one draw."""
    X = halves.X_test
    rng = np.random.default_rng(seed)
    curves: Curves = {}

    def record(axis: str, fitted: dict[str, FloatMeasuring], measurements: Floats) -> None:
        for name, classifier in fitted.items():
            error = halves.error_percent(classifier.measurement_scores(measurements))
            curves.setdefault(axis, {}).setdefault(name, []).append(error)

    for kind in ("rademacher", "gaussian"):
        for ratio in claims.RATIOS:
            sensing = _matrix(kind, ratio, X.shape[1], seed)
            record(kind, halves.fitted(sensing), X @ sensing.matrix.T)
    sensing = _matrix("rademacher", claims.TENTH, X.shape[1], seed)
    fitted = halves.fitted(sensing)
    clean = X @ sensing.matrix.T
    noise = rng.standard_normal(clean.shape) * clean.var(axis=0).mean() ** 0.5
    for snr_db in claims.SNRS_DB:
        record("snr", fitted, clean + noise * Impairments(snr_db=snr_db).noise_share ** 0.5)
    for share in claims.FLIPS:
        actual = replace(sensing, matrix=flipped(sensing.matrix, share, rng))
        record("unknown flips", fitted, X @ actual.matrix.T)
        record("known flips", fitted | _adapted(halves, fitted, actual), X @ actual.matrix.T)
    curves["signal"] = {}
    for head in ("LDA", "SVM"):
        model = LEARNERS[f"{head} B"].signal_model(halves.training)
        scores = model.on_signals().scores(X - model.signals.mean)
        curves["signal"][head] = [halves.error_percent(scores)]
    return curves


def _matrix(kind: str, ratio: float, n_channels: int, seed: int) -> Sensing:
    return Sensing.draw(kind, max(round(ratio * n_channels), 1), n_channels, seed)


def _adapted(
    halves: Halves, fitted: dict[str, FloatMeasuring], actual: Sensing
) -> dict[str, FloatMeasuring]:
    """Return the classifiers that can be told of another matrix without training again."""
    training = halves.training
    return {
        name: learner.adapt(
            learner.signal_model(training),
            MatrixSetting(actual),
            fitted[name].hyperparameters["penalty"],
            training.seed,
        )
        for name, learner in LEARNERS.items()
        if learner.approach != "a"
    }


def _table_1(dataset: Dataset, halves: Halves, seed: int) -> ResultTable:
    n_channels = len(dataset.channels)
    n_classes = len(dataset.classes)
    sensing = _matrix("rademacher", claims.TENTH, n_channels, seed)
    count = len(sensing.matrix)
    weights = n_classes * n_channels
    rows = [["signal domain", "CN", str(weights + n_classes), "CN", str(weights), ""]]
    operations_per_step = {
        "LDA C": n_classes**3 + count * n_classes**2,
        "SVM C": n_classes**2 + count * n_classes,
    }
    for name, classifier in halves.fitted(sensing).items():
        if name.endswith("R"):
            continue
        memory = "C² + CM" if name.startswith("LDA") else "CM"
        order = {"LDA C": "qC³ + qMC²", "SVM C": "qC² + qMC"}.get(name, memory)
        head = classifier.head
        if isinstance(head, Reconstruction):
            steps = head.solve(halves.X_test @ sensing.matrix.T)[1]
            stored = head.targets.weights.size + n_classes + head.gram.size
            # A Newton step is a gradient, a Cholesky factorisation and two triangular solves.
            operations = round(count * n_classes + steps * (2 * n_classes**2 + n_classes**3 / 6))
        else:
            stage = classifier.lower(8).stages[-1]
            stored = stage.coefficients.size + n_classes
            operations = stage.operations
        papers = ""
        if name in operations_per_step:
            papers = str(PAPERS_GRADIENT_STEPS * operations_per_step[name])
        rows.append([name, memory, str(stored), order, str(operations), papers])
    return ResultTable(
        title=f"Table I on {dataset.source}: C = {n_classes}, M = {count}, N = {n_channels}",
        columns=["", "memory order", "coefficients", "MAC order", "our MACs", "order at q = 100"],
        rows=rows,
    )
