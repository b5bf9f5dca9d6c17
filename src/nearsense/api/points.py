"""Points and policies as users call them: to predict, to evaluate and to export."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from pydantic import PrivateAttr

from nearsense.arrays import Array, Floats, Ints
from nearsense.codegen.export_folder import export
from nearsense.data.dataset import Dataset
from nearsense.data.framing import Windowing
from nearsense.data.timing import rate_of
from nearsense.errors import InputError, listed
from nearsense.evaluation.metrics import Evaluation, evaluation_of
from nearsense.evaluation.replay import replay
from nearsense.loading.schema import Schema
from nearsense.loading.sources import Source
from nearsense.model.device import (
    Conditions,
    Device,
    SwitchingDevice,
    predict_classes,
    sampled_signals,
    unlabelled_data,
)
from nearsense.model.model import IntegerModel
from nearsense.model.switch import Switch
from nearsense.results import descriptions
from nearsense.results.front import AnyFront
from nearsense.results.points import PointRecord, PolicyRecord, TestedRecord

log = logging.getLogger("nearsense")

MAX_VECTORS = 200


class Runnable(TestedRecord):
    """What can be run on new data: a point or a policy of a front."""

    _front: AnyFront = PrivateAttr()

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} {self.id}: {descriptions.power_of(self._front, self)}, "
            f"{descriptions.accuracy_of(self._front, self)}>"
        )

    __str__ = __repr__

    def predict(self, data: Source, *, rate_hz: float | None = None) -> Array:
        """Label each row of an array, a DataFrame, a `Dataset` or a file. No noise is added.

        With windows, label each window. The recording's rate is `rate_hz`, or its time column's, or
        else that of training.
        """
        self._check_rate(rate_hz)
        model = self._models[0]
        X, timing = self._schema.recording(data, self._inputs, timed=model.framing is not None)
        channels = model.column_names(X, self._inputs)
        if model.framing is not None:
            _warn_if_unusable(model, X[:, [channels.index(name) for name in model.inputs]])
        return model.labels[predict_classes(self._device(channels), X, timing, rate_hz)]

    def evaluate(
        self,
        data: Source,
        *,
        label: str | None = None,
        group: str | None = None,
        rate_hz: float | None = None,
    ) -> Evaluation:
        """Score labelled readings as they are, such as logs from the real sensor."""
        self._check_rate(rate_hz)
        model = self._models[0]
        dataset = self._schema.labelled(data, self._inputs, label, group)
        _warn_if_unusable(model, dataset.select(model.inputs).X)
        dataset = as_in_training(dataset, self._front, model, rate_hz)
        rows = np.arange(len(dataset))
        replayed = replay([self._device(dataset.channels)], dataset, rows, Conditions())[0]
        return evaluation_of(replayed, dataset, len(model.classes))

    @property
    def _models(self) -> Sequence[IntegerModel]:
        raise NotImplementedError

    def _device(self, channels: Sequence[str]) -> Device | SwitchingDevice:
        """Return what is flashed, for readings of these channels."""
        raise NotImplementedError

    @property
    def _schema(self) -> Schema:
        return Schema.of(self._front)

    @property
    def _inputs(self) -> tuple[str, ...]:
        first = self._models[0]
        on = {name for model in self._models for name in model.inputs}
        return tuple(name for name in first.channels if name in on)

    def _check_rate(self, rate_hz: float | None) -> None:
        if rate_hz is not None and self._models[0].framing is None:
            raise InputError("This run has no windows, so it needs no rate. Leave out `rate_hz`.")


class Point(PointRecord, Runnable):
    """A setting of the sensor, with the integer model that goes with it."""

    @property
    def setting(self) -> str:
        """In words."""
        return descriptions.setting_of(self._front, self)

    def predict(self, data: Source, *, rate_hz: float | None = None) -> Array:
        """Label each row, or each window, of an array, a DataFrame, a `Dataset` or a file.

        No noise is added. The rate is `rate_hz`, or the time column's, or that of training.
        A compressive point without windows also takes measurements, known by their number.
        """
        self._check_rate(rate_hz)
        if self.model.framing is not None:
            return super().predict(data, rate_hz=rate_hz)
        X = self._schema.readings(data, self.model.inputs, self.measurements)
        is_measured = X.shape[1] == self.measurements != self.inputs
        return self.model.predict_measurements(X) if is_measured else self.model.predict(X)

    def predict_measurements(self, data: Source) -> Array:
        """Label what a compressive sensor gave: an array or file, one column a measurement."""
        return self.model.predict_measurements(self._schema.measurements(data))

    def export(
        self, folder: str | os.PathLike[str], *, name: str = "model", vectors: Source | None = None
    ) -> Path:
        """Write the model as a C library, whose files and symbols start with `name`.

        `vectors` are your own rows, of which up to 200 go into the folder to test with.
        """
        facts = descriptions.point_facts(self._front, self)
        rows = None if vectors is None else self._scaled_rows(vectors)
        return export(self.model, folder, name=name, facts=facts, rows=rows)

    def _scaled_rows(self, data: Source) -> Ints:
        """Return the inputs of some evenly spread decisions, as the generated code takes them."""
        model = self.model
        X, timing = self._schema.recording(data, model.inputs, timed=model.framing is not None)
        device = self._device(model.column_names(X))
        readings = unlabelled_data(device, X, timing, None)
        signals = sampled_signals(device.sensor.sampling, readings, Conditions())
        if not len(signals):
            raise InputError(
                "`vectors` never last a window without a gap. Give a longer recording."
            )
        places = range(0, len(signals), -(-len(signals) // MAX_VECTORS))
        columns = [signals.read(slice(place, place + 1)) for place in places]
        return model.row_scale.apply(np.hstack(columns)).T

    @property
    def _models(self) -> Sequence[IntegerModel]:
        return [self.model]

    def _device(self, channels: Sequence[str]) -> Device:
        return Device.as_recorded(self.model, channels)


class Policy(PolicyRecord, Runnable):
    """Runs point `low`, and `high` only when the best score of `low` leads by under `margin`."""

    @property
    def setting(self) -> str:
        """In words."""
        return descriptions.setting_of(self._front, self)

    def export(
        self, folder: str | os.PathLike[str], *, name: str = "model", vectors: Source | None = None
    ) -> Path:
        """Write both models and the switch between them as a C library."""
        if vectors is not None:
            raise InputError("`vectors` is for a fixed point. Leave it out.")
        low, high = self._models
        facts = descriptions.policy_facts(self._front, self)
        return export(Switch(low, high, self.margin), folder, name=name, facts=facts)

    @property
    def _models(self) -> Sequence[IntegerModel]:
        return [self._front.point(end).model for end in (self.low, self.high)]

    def _device(self, channels: Sequence[str]) -> SwitchingDevice:
        low, high = (Device.as_recorded(model, channels) for model in self._models)
        return SwitchingDevice(low, high, self.margin)


def as_in_training(
    dataset: Dataset, front: AnyFront, model: IntegerModel, rate_hz: float | None
) -> Dataset:
    """Return new labelled data with the classes, and any windows, of a saved model."""
    dataset = dataset.with_classes(model.labels)
    framing = model.framing
    if framing is None:
        return dataset
    background = front.options.get("background")
    windowing = Windowing(
        rate_hz=rate_of(dataset.source, dataset.timing, rate_hz, framing.recorded_hz),
        window_s=framing.window_s,
        hop_s=framing.hop_s,
        smoothing=framing.smoothing,
        background=None if background is None else dataset.place_of(background),
    )
    return dataset.windowed(windowing)


def _warn_if_unusable(model: IntegerModel, X: Floats) -> None:
    if unusable := model.mostly_unusable(X):
        log.warning("Mostly missing or outside the training range: %s.", listed(unusable))
