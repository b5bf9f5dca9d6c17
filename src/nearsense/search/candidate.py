"""Designs with their validation figures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from nearsense.arrays import Floats
from nearsense.data.dataset import Dataset
from nearsense.evaluation.validation import Validation
from nearsense.search.simulation import Design, Stream, decisions

POINTS = "points"
"""The series that becomes the front. Any other is a baseline."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """`hits` holds, for each row of the `validation`, the share of noise draws that were right."""

    design: Design
    validation_accuracy: float
    hits: Floats
    validation: Validation

    @property
    def power(self) -> float:
        return self.design.power


Series = dict[str, list[Candidate]]


@dataclass(frozen=True, kw_only=True)
class Task:
    """One run of a search, on rows that hold no test row.

    In a fold of cross-validation, `powers` are those of the points that it stands in for.
    """

    training: Dataset
    jobs: int
    report: Callable[[str], None]
    powers: Sequence[float] | None = None


def rate(series: dict[str, list[Design]], task: Task, validation: Validation, seed: int) -> Series:
    """Score each design on validation rows, with integer models that did not train on them."""
    designs = list(dict.fromkeys(design for some in series.values() for design in some))
    if not designs:
        return {name: [] for name in series}
    task.report(f"Validating {len(designs)} settings on {len(validation.rows):,} rows")
    data, parts = task.training, []
    for fold, part in validation.parts():
        rows, key = validation.rows[part], (seed, Stream.VALIDATION, fold)
        labels = decisions(designs, fold, data, rows, key, task.jobs)
        parts.append(np.mean(labels == data.class_index[rows], axis=1, dtype=np.float32))
    rated = {
        design: Candidate(
            design, float(np.average(hits, weights=validation.weights)), hits, validation
        )
        for design, hits in zip(designs, np.hstack(parts), strict=True)
    }
    return {name: [rated[design] for design in some] for name, some in series.items()}
