"""What a front lists: baselines, points with their models, and policies that switch between two."""

import logging
import math
import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PrivateAttr

from nearsense.arrays import Array, Floats, Ints, Mask
from nearsense.codegen.cost import DEFAULT_CPU, estimate
from nearsense.codegen.export_folder import export
from nearsense.data.windows import cut, rate_of, stretch_starts
from nearsense.errors import InputError, listed
from nearsense.evaluation.metrics import Evaluation, evaluate_predictions
from nearsense.loading.schema import Schema
from nearsense.loading.sources import Source
from nearsense.model.framing import Framing, cut_recording
from nearsense.model.model import IntegerModel
from nearsense.model.record import bits_needed
from nearsense.model.switch import Switch, classes_and_margins, switched, verdicts
from nearsense.results import run_folder
from nearsense.results.descriptions import facts_of, policy_facts, setting_of
from nearsense.search.sequences import Events

if TYPE_CHECKING:
    from nearsense.results.front import Front

log = logging.getLogger("nearsense")

MAX_VECTORS = 200
Accuracy = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]
"""NaN, saved as null, where it was not measured."""
StoredFile = Annotated[str, Field(pattern=run_folder.MODEL_FILE)]


class Entry(BaseModel):
    """A part of `front.json`. Keys that we do not know are kept."""

    model_config = ConfigDict(frozen=True, extra="allow")


class RegisterValue(Entry):
    name: str
    address: Annotated[int, Field(ge=0, le=255)]
    value: Annotated[int, Field(ge=0, le=255)]


class SensorSetting(Entry):
    """One chip. `derived` names its figures that its datasheet does not print."""

    part: str
    mode: str
    channels: list[str]
    ranges: dict[str, float]
    registers: list[RegisterValue]
    derived: list[str]
    note: str


class Rated(Entry):
    power: float
    validation_accuracy: Accuracy
    test_accuracy: Accuracy
    test_interval: tuple[Accuracy, Accuracy]


class Figures(Rated):
    """A setting, what it costs and how well it decides. Baselines have no more than this."""

    classifier: str
    levels: list[float | None] | None = None
    measurements: int | None = None
    bits: int | None = None
    energy_nj: float | None = None
    mode: str | None = None
    sensor_ua: float | None = None
    mcu_ua: float | None = None
    battery_days: float | None = None
    estimated: bool | None = None
    sensors: list[SensorSetting] | None = None


class Deciding(Rated):
    """What points and policies have in common."""

    id: str
    confusion: list[tuple[int, int, float]] | None = None
    recall: dict[str, float] | None = None
    group_accuracy: dict[str, float] | None = None
    events: Events | None = None
    _front: Front = PrivateAttr()

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} {self.id}: power {self.power:.3g}, "
            f"validation {self.validation_accuracy:.1%}, test {self.test_accuracy:.1%}>"
        )

    __str__ = __repr__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Deciding) and self.model_dump() == other.model_dump()

    def predict(self, data: Any, *, rate_hz: float | None = None) -> Array:
        """Label each row of an array, a DataFrame, a `Dataset` or a file. No noise is added.

        With windows, label each window. The recording's rate is `rate_hz`, or its time column's, or
        else that of training.
        """
        model = self._models[0]
        X, timing = self._schema.recording(data, self._inputs, timed=model.framing is not None)
        X, is_first = X[:, model.columns_of(X, self._inputs)], None
        if framing := self._framing(rate_hz):
            _warn_if_unusable(model, X[:, [self._inputs.index(name) for name in model.inputs]])
            rate_hz = rate_of("The recording", timing, rate_hz, framing.recorded_hz)
            X, is_first = cut_recording(X, timing, framing.windowing(self._inputs, rate_hz))
        return model.labels[self._decide(X, rate_hz, is_first)]

    def evaluate(
        self,
        data: Source,
        *,
        label: str | None = None,
        group: str | None = None,
        rate_hz: float | None = None,
    ) -> Evaluation:
        """Score labelled readings as they are, such as logs from the real front end."""
        model, is_first = self._models[0], None
        dataset = self._schema.labelled(data, self._inputs, label, group)
        _warn_if_unusable(model, dataset.select(model.inputs).X)
        if framing := self._framing(rate_hz):
            rate_hz = rate_of(dataset.source, dataset.timing, rate_hz, framing.recorded_hz)
            dataset = cut(dataset, framing.windowing(self._inputs, rate_hz))
            assert dataset.timing is not None
            is_first = stretch_starts(dataset.timing.ticks)
        decided = self._decide(dataset.X, rate_hz, is_first)
        return evaluate_predictions(dataset, model.labels, decided)

    @property
    def _schema(self) -> Schema:
        return Schema.of(self._front)

    @property
    def _inputs(self) -> tuple[str, ...]:
        on = {name for model in self._models for name in model.inputs}
        return tuple(name for name in self._front.channels if name in on)

    @property
    def _models(self) -> tuple[IntegerModel, ...]:
        raise NotImplementedError

    def _decide(self, X: Floats, rate_hz: float | None, is_first: Mask | None) -> Ints:
        """Class indices for rows or windows of `_inputs`."""
        raise NotImplementedError

    def _framing(self, rate_hz: float | None) -> Framing | None:
        if rate_hz is not None and self._models[0].framing is None:
            raise InputError("This run has no windows, so it needs no rate. Leave out `rate_hz`.")
        return self._models[0].framing


class Point(Figures, Deciding):
    """A setting of the front end, with the integer model that goes with it."""

    inputs: int
    coefficients: int
    coefficient_bits: int
    data_bytes: int
    ram_bytes: int
    operations: int
    cpu: str
    flash_bytes: int
    instructions: int
    measurement_instructions: int | None = None
    model_file: StoredFile | None = None
    # A loaded point keeps its file's content, so it outlives a later run in the same folder.
    _model: IntegerModel | tuple[Path, bytes] = PrivateAttr()

    @classmethod
    def of(cls, model: IntegerModel, point_id: str, **figures: Any) -> Self:
        point = cls(
            id=point_id,
            inputs=len(model.inputs),
            coefficients=sum(stage.coefficients.size for stage in model.stages),
            coefficient_bits=bits_needed(model.stages[-1].coefficients),
            data_bytes=model.data_bytes,
            ram_bytes=model.ram_bytes,
            operations=model.operations,
            cpu=DEFAULT_CPU,
            **asdict(estimate(model)),
            **figures,
        )
        point._model = model
        return point

    @property
    def setting(self) -> str:
        """In words."""
        return setting_of(self._front, self)

    @property
    def model(self) -> IntegerModel:
        if not isinstance(self._model, IntegerModel):
            self._model = run_folder.checked(IntegerModel.parse(*self._model), *self._model)
        return self._model

    def predict(self, data: Any, *, rate_hz: float | None = None) -> Array:
        """Label each row, or each window, of an array, a DataFrame, a `Dataset` or a file.

        No noise is added. The rate is `rate_hz`, or the time column's, or that of training.
        A compressive point without windows also takes measurements, known by their number.
        """
        if self._framing(rate_hz):
            return super().predict(data, rate_hz=rate_hz)
        found = self._schema.readings(data, self.model.inputs, self.measurements)
        is_measured = found.shape[1] == self.measurements != self.inputs
        return self.model.predict_measurements(found) if is_measured else self.model.predict(found)

    def predict_measurements(self, data: Any) -> Array:
        """Label what a compressive sensor gave: an array or file, one column a measurement."""
        return self.model.predict_measurements(self._schema.measurements(data))

    def export(
        self, folder: str | os.PathLike[str], *, name: str = "model", vectors: Any = None
    ) -> Path:
        """Write the model as a C library, whose files and symbols start with `name`.

        `vectors` are your own rows, of which up to 200 go into the folder to test with.
        """
        model, rows = self.model, None
        if vectors is not None:
            X, timing = self._schema.recording(vectors, model.inputs, timed=bool(model.framing))
            X, rate_hz = X[:, model.columns_of(X)], timing.rate_hz if timing else None
            if model.framing:
                X = cut_recording(X, timing, model.framing.windowing(model.inputs, rate_hz))[0]
            some = X[:: -(-len(X) // MAX_VECTORS)]
            rows = model.row_scale.apply(model.sampler(model.inputs, rate_hz)(some, 0, len(some))).T
        return export(model, folder, name=name, facts=facts_of(self._front, self), rows=rows)

    @property
    def _models(self) -> tuple[IntegerModel, ...]:
        return (self.model,)

    def _decide(self, X: Floats, rate_hz: float | None, is_first: Mask | None) -> Ints:
        return self.model.steadied(self.model.judged(X, self._inputs, rate_hz), is_first)


class Policy(Deciding):
    """Runs point `low`, and `high` only when the best score of `low` leads by under `margin`.

    `power` is the mean on the test rows, of which `high` read the `high_share`.
    """

    low: str
    high: str
    margin: Annotated[int, Field(ge=0, lt=2**32)]
    high_share: float
    validation_power: float
    battery_days: float | None = None
    estimated: bool | None = None

    @property
    def setting(self) -> str:
        return (
            f"{self.low} stepping up to {self.high} for {self.high_share:.0%} of decisions"
            + " (estimated)" * bool(self.estimated)
        )

    def export(
        self, folder: str | os.PathLike[str], *, name: str = "model", vectors: Any = None
    ) -> Path:
        """Write both models and the switch between them as a C library."""
        if vectors is not None:
            raise InputError("`vectors` is for a fixed point. Leave it out.")
        low, high = self._models
        facts = policy_facts(self._front, self)
        return export(Switch(low, high, self.margin), folder, name=name, facts=facts)

    @property
    def _models(self) -> tuple[IntegerModel, ...]:
        return self._front.point(self.low).model, self._front.point(self.high).model

    def _decide(self, X: Floats, rate_hz: float | None, is_first: Mask | None) -> Ints:
        cheap, dear = self._models
        low, leads = classes_and_margins(cheap.judged(X, self._inputs, rate_hz, verdicts))
        high = dear.judged(X, self._inputs, rate_hz)
        return switched(low, high, leads < self.margin, is_first)[0]


def _warn_if_unusable(model: IntegerModel, X: Floats) -> None:
    if strange := model.mostly_unusable(X):
        log.warning("Mostly missing or outside the training range: %s.", listed(strange))
