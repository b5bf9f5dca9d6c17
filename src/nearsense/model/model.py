"""The immutable integer model that every point of a front is."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from nearsense.arrays import Array, Floats, Ints, Mask
from nearsense.data.dataset import as_readings
from nearsense.errors import InputError, listed
from nearsense.kernels import across, is_uncompiled, row_kernel, where
from nearsense.model.dense import Dense
from nearsense.model.features import Features
from nearsense.model.framing import Framing, cut_recording, smoothed
from nearsense.model.lookup import Lookup
from nearsense.model.projection import Projection
from nearsense.model.record import INT16, INT32, Record, require
from nearsense.model.scale import InputScale
from nearsense.model.stored import parse_versioned
from nearsense.model.tables import Bins, TableSum
from nearsense.model.tree import SumProduct
from nearsense.threads import over_shares

FORMAT = 1
AnyStage = Bins | TableSum | SumProduct | Lookup | Features | Projection | Dense
Sampler = Callable[[Floats, int, int], Floats]
"""Gives some rows from a start on as the first stage takes them, of shape (width, rows)."""
LabelType = Literal["text", "int", "float", "bool"]
LABEL_TYPES: dict[str, LabelType] = {"i": "int", "u": "int", "f": "float", "b": "bool"}


class IntegerModel(Record):
    """Scaled inputs, then integer stages, then the first class with the highest score.

    Attributes
    ----------
    channels : tuple of str
        All channels of the training data.
    inputs : tuple of str
        Those that are on, in the same order.
    classes : tuple of str
        The labels as text. `label_type` says what they were in the training data.
    framing : Framing or None
        With it, a row of the first stage is a window: all inputs of one sample, then of the next.
    """

    format: Literal[1] = 1
    channels: tuple[str, ...]
    inputs: Annotated[tuple[str, ...], Field(min_length=1)]
    classes: tuple[str, ...]
    label_type: LabelType = "text"
    framing: Framing | None = None
    scale: InputScale
    stages: Annotated[
        tuple[Annotated[AnyStage, Field(discriminator="kind")], ...], Field(min_length=1)
    ]

    @model_validator(mode="after")
    def _check(self) -> Self:
        require(set(self.inputs) <= set(self.channels), "an input is not a channel")
        require(len(self.scale.step) == len(self.inputs), "each input needs a scale")
        if isinstance(first := self.stages[0], Features):
            require(self.framing and first.samples == self.framing.samples, "windows differ")
        require(not self.framing or isinstance(first, Features | Projection), "nothing to frame")
        require(
            not self.framing or len(self.framing.is_filtered) == len(self.inputs), "bad framing"
        )
        low, high = (np.full(self.width, end) for end in (INT16.min, INT16.max))
        for stage in self.stages:
            low, high = stage.bounds((low, high))
            require(low.min() >= INT32.min and high.max() <= INT32.max, f"{stage.kind} overflows")
        require(len(low) == len(self.labels), "each class needs a score")
        return self

    @classmethod
    def assemble(
        cls,
        channels: Sequence[str],
        on: Ints,
        classes: Array,
        scale: InputScale,
        stages: Sequence[AnyStage],
        framing: Framing | None = None,
    ) -> Self:
        return cls(
            channels=tuple(channels),
            inputs=tuple(channels[index] for index in on.tolist()),
            classes=tuple(map(str, classes.tolist())),
            label_type=LABEL_TYPES.get(classes.dtype.kind, "text"),
            framing=framing,
            scale=scale,
            stages=tuple(stages),
        )

    @classmethod
    def parse(cls, path: Path, content: bytes) -> Self:
        """Check and open the JSON that was read from `path`."""
        return parse_versioned(cls, path, content, FORMAT)

    def __repr__(self) -> str:
        stages = " → ".join(stage.kind for stage in self.stages)
        return f"<Model: {len(self.inputs)} inputs → {stages} → {len(self.classes)} classes>"

    @property
    def labels(self) -> Array:
        """The classes, with the type that they had in training."""
        text = np.array(self.classes)
        if self.label_type == "bool":
            return text == "True"
        return text.astype({"text": str, "int": np.int64, "float": np.float64}[self.label_type])

    @property
    def data_bytes(self) -> int:
        return sum(stage.data_bytes for stage in self.stages)

    @property
    def ram_bytes(self) -> int:
        return sum(stage.ram_bytes for stage in self.stages) + 4 * len(self.classes)

    @property
    def operations(self) -> int:
        return sum(stage.operations for stage in self.stages)

    def scores(self, inputs: Ints) -> Ints:
        """Integer scores (classes, rows) for scaled int32 inputs (inputs, rows)."""
        for stage in self.stages:
            inputs = stage.apply(inputs)
        return inputs

    @property
    def width(self) -> int:
        """The values in a row of the first stage."""
        return len(self.inputs) * (self.framing.samples if self.framing else 1)

    @property
    def sample_width(self) -> int:
        """The values that a stream takes at a time."""
        return len(self.inputs) if self.framing else 1

    @property
    def smoothing(self) -> int:
        return self.framing.smoothing if self.framing else 1

    @property
    def calls(self) -> list[str]:
        """The ways to decide that its generated code has."""
        if self.projection:
            return ["predict", "predict_measurements", "push"]
        return ["push" if self.framing else "predict"]

    @cached_property
    def row_scale(self) -> InputScale:
        return self.scale.repeated(self.framing.samples) if self.framing else self.scale

    @property
    def projection(self) -> Projection | None:
        """The first stage of a compressive model."""
        return self.stages[0] if isinstance(self.stages[0], Projection) else None

    def scores_of_measurements(self, measurements: Floats) -> Ints:
        """Scores for what a compressive sensor gave, of shape (measurements, rows)."""
        assert self.projection is not None
        values = self.projection.scaled(measurements)
        for stage in self.stages[1:]:
            values = stage.apply(values)
        return values

    def predict(self, X: Any) -> Array:
        """Label each row or, with a `framing`, each window. No noise is added.

        An array has all of the training data's channels, or only the `inputs`, in order. A
        DataFrame's columns are found by name.
        """
        if set(self.inputs) <= set(getattr(X, "columns", ())):
            X = X[list(self.inputs)]
        X, is_first = as_readings(X, "X"), None
        names = self.inputs if self._has_inputs_alone(X, self.inputs) else self.channels
        if self.framing:
            X, is_first = cut_recording(X, None, self.framing.windowing(names, None))
        return self.labels[self.steadied(self.judged(X, names), is_first)]

    def predict_measurements(self, measurements: Any) -> Array:
        """Label what a compressive sensor gave, of shape (rows, measurements)."""
        if self.projection is None:
            raise InputError(
                "This model is not compressive, so it takes readings, not measurements."
            )
        given, expected = as_readings(measurements, "The measurements"), len(self.projection.offset)
        if given.shape[1] != expected:
            raise InputError(
                f"A row has {given.shape[1]} measurements. Give the point's {expected}."
            )
        if np.isnan(given).any():
            row = np.isnan(given).any(axis=1).argmax() + 1
            raise InputError(
                f"Row {row} of the measurements lacks one. Fill it in or drop the row."
            )
        parts = np.array_split(given, -(-len(given) // rows_per_block(expected)))
        return self.labels[
            first_highest(np.hstack([self.scores_of_measurements(part.T) for part in parts]))
        ]

    def mostly_unusable(self, X: Floats) -> list[str]:
        """The inputs, one a column of `X`, that are mostly missing or saturated."""
        readings = np.ascontiguousarray(X[:: len(X) // 1000 + 1].T, np.float64)
        is_unusable = np.isnan(readings)
        if isinstance(first := self.stages[0], Bins):
            inputs = self.scale.apply(readings)
            is_unusable |= (inputs < first.low[:, None]) | (inputs > first.high[:, None])
        elif isinstance(first, Features) and np.abs(self.scale.apply(readings)).max() <= 2:
            is_unusable[:] = True  # as readings in g are, for a model in mg
        return [
            name for name, rows in zip(self.inputs, is_unusable, strict=True) if rows.mean() > 0.5
        ]

    def columns_of(self, X: Floats, needed: Sequence[str] | None = None) -> Ints:
        """Where the `needed` channels, by default the inputs, are among all or among themselves."""
        needed = needed or self.inputs
        return _places(needed if self._has_inputs_alone(X, needed) else self.channels, needed)

    def sampler(self, names: tuple[str, ...], rate_hz: float | None) -> Sampler:
        """For rows of the channels `names`, or windows of them that were recorded at `rate_hz`."""
        columns = _places(names, self.inputs)
        if self.framing is None:
            return lambda X, start, count: gather(X, columns, start, count)
        resample = self.framing.resampler(self.framing.windowing(names, rate_hz), columns)
        return lambda X, start, count: resample(gather(X, np.arange(X.shape[1]), start, count))

    def judged(
        self,
        X: Floats,
        names: tuple[str, ...],
        rate_hz: float | None = None,
        of_scores: Callable[[Ints], Ints] | None = None,
    ) -> Ints:
        """The class index, or else something `of_scores`, for each row that `sampler` takes."""
        readings, block = self.sampler(names, rate_hz), rows_per_block(self.width)
        found = np.empty(len(X), np.int64)

        def judge_blocks(starts: range) -> None:
            for start in starts:
                scores = self.scores(self.row_scale.apply(readings(X, start, block)))
                found[start : start + block] = (of_scores or first_highest)(scores)

        # Threads would contend for the GIL in NumPy's short calls. A tree is compiled anyway.
        if is_uncompiled() and not isinstance(self.stages[-1], SumProduct):
            judge_blocks(range(0, len(X), block))
        else:
            over_shares(judge_blocks, range(0, len(X), block))
        return found

    def steadied(self, labels: Ints, is_first: Mask | None) -> Ints:
        return labels if is_first is None else smoothed(labels, is_first, self.smoothing)

    def _has_inputs_alone(self, X: Floats, needed: Sequence[str]) -> bool:
        if X.shape[1] not in (len(self.channels), len(needed)):
            raise InputError(
                f"X has {X.shape[1]} columns, and the training data had {len(self.channels)} "
                f"channels ({listed(self.channels, 3)}). Give those in order, or a DataFrame."
            )
        return X.shape[1] == len(needed)


def _places(names: Sequence[str], wanted: Sequence[str]) -> Ints:
    if names is wanted:
        return np.arange(len(names))
    place = {name: index for index, name in enumerate(names)}
    return np.array([place[name] for name in wanted])


def rows_per_block(width: int) -> int:
    """Rows pass through the stages in blocks that stay in the processor's cache."""
    if is_uncompiled():  # NumPy takes one input at a time, and each call must be worth making
        return min(2**23 // width + 1, 8192)
    return max(2**16 // width, 64)


@row_kernel
def gather(X: Floats, columns: Ints, start: int, count: int) -> Floats:
    """Up to `count` rows of some columns, turned to the shape (columns, rows)."""
    part = X[start : start + count]
    block = np.empty((len(columns), len(part)))
    for index in range(len(columns)):
        column = np.uint64(columns[index])
        for row in across(len(part)):
            block[index, row] = part[row, column]
    return block


@row_kernel
def first_highest(scores: Ints) -> Ints:
    best, index = scores[0].copy(), np.zeros(scores.shape[1], np.int32)
    for label in range(1, len(scores)):
        for row in across(len(best)):
            index[row] = where(scores[label, row] > best[row], np.int32(label), index[row])
            best[row] = np.maximum(best[row], scores[label, row])
    return index
