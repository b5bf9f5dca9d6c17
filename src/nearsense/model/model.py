"""The immutable integer model that every point of a front is."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from nearsense.arrays import Array, Floats, Ints
from nearsense.data.dataset import as_readings
from nearsense.data.framing import Framing
from nearsense.errors import InputError, listed
from nearsense.kernels import rows_per_block
from nearsense.model.decisions import first_highest
from nearsense.model.dense import Dense
from nearsense.model.device import Device, as_one_stream, predict_classes
from nearsense.model.features import Features
from nearsense.model.forest import Forest
from nearsense.model.frames import Frames
from nearsense.model.lookup import Lookup
from nearsense.model.memory import Footprint
from nearsense.model.projection import Projection
from nearsense.model.record import INT16, INT32, Record, require
from nearsense.model.scale import InputScale
from nearsense.model.stored import parse_versioned
from nearsense.model.tables import Bins, TableSum
from nearsense.model.tree import SumProduct

AnyStage = Bins | TableSum | SumProduct | Lookup | Frames | Features | Projection | Dense | Forest
LabelType = Literal["text", "int", "float", "bool"]
LABEL_TYPES: dict[str, LabelType] = {"i": "int", "u": "int", "f": "float", "b": "bool"}
# Format 2 only adds stages and features.
MIGRATIONS = (lambda fields: None,)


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

    format: Literal[2] = 2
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
        self._check_windows()
        require(
            not self.framing or len(self.framing.is_filtered) == len(self.inputs), "bad framing"
        )
        low, high = (np.full(self.width, end) for end in (INT16.min, INT16.max))
        for stage in self.stages:
            low, high = stage.bounds((low, high))
            require(low.min() >= INT32.min and high.max() <= INT32.max, f"{stage.kind} overflows")
        require(len(low) == len(self.labels), "each class needs a score")
        return self

    def _check_windows(self) -> None:
        first = self.stages[0]
        is_windowed = isinstance(first, Frames | Features)
        require(is_windowed or not self.framing or self.projection, "nothing to frame")
        if isinstance(first, Frames | Features):
            require(self.framing and first.samples == self.framing.samples, "windows differ")
        if isinstance(first, Frames):
            require(self.framing and first.hop == self.framing.hop, "hops differ")
            require(self.features and self.features.samples == first.n_frames, "frames differ")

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
            framing=framing,
            scale=scale,
            stages=tuple(stages),
            **_label_fields(classes),
        )

    @classmethod
    def parse(cls, path: Path, content: bytes) -> Self:
        """Check and open the JSON that was read from `path`."""
        return parse_versioned(cls, path, content, MIGRATIONS)

    def with_labels(self, labels: Array) -> Self:
        """Return the model with these classes in place of its own."""
        return self.replacing(**_label_fields(labels))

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
        return sum(stage.data_bytes for stage in self._generated_stages)

    @property
    def _generated_stages(self) -> list[AnyStage]:
        """The stages that have code. A forest's thresholds stand in for its bins."""
        has_forest = isinstance(self.stages[-1], Forest)
        return [stage for stage in self.stages if not (has_forest and isinstance(stage, Bins))]

    @property
    def ram_bytes(self) -> int:
        return (
            sum(stage.ram_bytes for stage in self.stages)
            + Footprint.of_scores(len(self.classes)).ram_bytes
        )

    @property
    def footprint(self) -> Footprint:
        return Footprint(self.data_bytes, self.ram_bytes)

    @property
    def operations(self) -> int:
        return sum(stage.operations for stage in self._generated_stages)

    def scores(self, inputs: Ints, skipped_stages: int = 0) -> Ints:
        """Integer scores (classes, rows) for scaled int32 inputs (inputs, rows)."""
        for stage in self.stages[skipped_stages:]:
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

    @property
    def frames(self) -> Frames | None:
        """The first stage of a model that stores no whole window."""
        return self.stages[0] if isinstance(self.stages[0], Frames) else None

    @property
    def features(self) -> Features | None:
        return next((stage for stage in self.stages[:2] if isinstance(stage, Features)), None)

    def scores_of_measurements(self, measurements: Floats) -> Ints:
        """Scores for what a compressive sensor gave, of shape (measurements, rows)."""
        assert self.projection is not None
        return self.scores(self.projection.scaled(measurements), skipped_stages=1)

    def predict(self, X: Any) -> Array:
        """Label each row or, with a `framing`, each window. No noise is added.

        An array has all of the training data's channels, or only the `inputs`, in order. A
        DataFrame's columns are found by name.
        """
        if set(self.inputs) <= set(getattr(X, "columns", ())):
            X = X[list(self.inputs)]
        X = as_readings(X, "X")
        device = Device.as_recorded(self, self.column_names(X))
        return self.labels[predict_classes(device, as_one_stream(X, self.framing)).labels[0]]

    def predict_measurements(self, measurements: Any) -> Array:
        """Label what a compressive sensor gave, of shape (rows, measurements)."""
        if self.projection is None:
            raise InputError(
                "This model is not compressive, so it takes readings, not measurements."
            )
        given = as_readings(measurements, "The measurements")
        expected = len(self.projection.offset)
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
        scores = np.hstack([self.scores_of_measurements(part.T) for part in parts])
        return self.labels[first_highest(scores)]

    def mostly_unusable(self, X: Floats) -> list[str]:
        """The inputs, one a column of `X`, that are mostly missing or saturated."""
        readings = np.ascontiguousarray(X[:: len(X) // 1000 + 1].T, np.float64)
        is_unusable = np.isnan(readings)
        if isinstance(first := self.stages[0], Bins):
            inputs = self.scale.apply(readings)
            is_unusable |= (inputs < first.low[:, None]) | (inputs > first.high[:, None])
        elif self.features and np.abs(self.scale.apply(readings)).max() <= 2:
            is_unusable[:] = True  # as readings in g are, for a model in mg
        return [
            name for name, rows in zip(self.inputs, is_unusable, strict=True) if rows.mean() > 0.5
        ]

    def column_names(self, X: Floats, needed: tuple[str, ...] | None = None) -> tuple[str, ...]:
        """Return what an array's columns are: the `needed` channels (the inputs), or all."""
        needed = needed or self.inputs
        if X.shape[1] not in (len(self.channels), len(needed)):
            raise InputError(
                f"X has {X.shape[1]} columns, and the training data had {len(self.channels)} "
                f"channels ({listed(self.channels, 3)}). Give those in order, or a DataFrame."
            )
        return needed if X.shape[1] == len(needed) else self.channels


def _label_fields(labels: Array) -> dict[str, Any]:
    label_type = LABEL_TYPES.get(labels.dtype.kind, "text")
    return {"classes": tuple(map(str, labels.tolist())), "label_type": label_type}
