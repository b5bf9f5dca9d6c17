"""Points and policies as users call them: to predict, to evaluate and to export."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import PrivateAttr

from nearsense.api.new_data import NewData
from nearsense.arrays import Array, Ints
from nearsense.codegen.export_folder import export
from nearsense.codegen.facts import Facts
from nearsense.errors import InputError
from nearsense.evaluation.metrics import Evaluation, evaluation_of
from nearsense.evaluation.replay import replay
from nearsense.loading.given_units import Units
from nearsense.loading.options import PathLike
from nearsense.loading.sources import Source
from nearsense.model.device import (
    Conditions,
    Device,
    SwitchingDevice,
    predict_classes,
    sampled_signals,
)
from nearsense.model.model import IntegerModel
from nearsense.model.switch import Switch
from nearsense.results import descriptions
from nearsense.results.device_export import device_file
from nearsense.results.front import AnyFront
from nearsense.results.points import PointRecord, PolicyRecord, TestedRecord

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

    def predict(
        self, data: Source, *, rate_hz: float | None = None, units: Units | None = None
    ) -> Array:
        """Label each row of an array, a DataFrame, a `Dataset` or a file. No noise is added.

        With windows, label each window. The data are converted to the model's rate and units.
        Where they state none, `rate_hz` and `units` do, or else they have those of training.
        """
        new = self._new_data(rate_hz, units).unlabelled(data, self._inputs)
        decisions = predict_classes(self._device(new.channels), new.data)
        return self._models[0].labels[decisions.labels[0]]

    def predict_times(
        self, data: Source, *, rate_hz: float | None = None, units: Units | None = None
    ) -> dict[str, Array]:
        """Return the columns `recording`, `time_s` and `label`, with a row for each window.

        The time is when the device would decide, from the first sample of the file.
        """
        if self._models[0].framing is None:
            raise InputError("This run has no windows, so its decisions have no times.")
        new = self._new_data(rate_hz, units).unlabelled(data, self._inputs)
        decisions = predict_classes(self._device(new.channels), new.data)
        assert decisions.windows is not None
        recordings, times_s = new.ends_of(decisions.windows)
        labels = self._models[0].labels[decisions.labels[0]]
        return {"recording": recordings, "time_s": times_s, "label": labels}

    def evaluate(
        self,
        data: Source,
        *,
        label: str | None = None,
        group: str | None = None,
        rate_hz: float | None = None,
        units: Units | None = None,
        annotations: PathLike | None = None,
    ) -> Evaluation:
        """Score labelled readings as they are, such as logs from the real sensor.

        They are read as the training data were, and converted as for `predict`.
        """
        new_data = self._new_data(rate_hz, units)
        dataset = new_data.labelled(data, self._inputs, label, group, annotations)
        rows = np.arange(len(dataset))
        replayed = replay([self._device(dataset.channels)], dataset, rows, Conditions())[0]
        return evaluation_of(replayed, dataset, len(self._models[0].classes))

    def export(
        self, folder: str | os.PathLike[str], *, name: str = "model", vectors: Source | None = None
    ) -> Path:
        """Write it as a C library, whose files and symbols start with `name`.

        With real parts, that has the sensor loop too. `vectors` are your own rows, of which up to
        200 go into the folder to test with.
        """
        whole, facts = self._exported()
        device = device_file(self._front, self._points, Path(folder))
        rows = None if vectors is None else self._scaled_rows(vectors)
        return export(whole, folder, name=name, facts=replace(facts, device=device), rows=rows)

    def _scaled_rows(self, data: Source) -> Ints:
        """Return the first model's inputs for evenly spread decisions, as its C takes them."""
        model = self._models[0]
        new = self._new_data().unlabelled(data, model.inputs)
        sampling = Device.as_recorded(model, new.channels).sensor.sampling
        signals = sampled_signals(sampling, new.data, Conditions())
        if not len(signals):
            raise InputError(
                "`vectors` never last a window without a gap. Give a longer recording."
            )
        places = range(0, len(signals), -(-len(signals) // MAX_VECTORS))
        columns = [signals.read(slice(place, place + 1)) for place in places]
        return model.row_scale.apply(np.hstack(columns)).T

    @property
    def _points(self) -> Sequence[PointRecord]:
        """Itself, or a policy's low and high."""
        raise NotImplementedError

    @property
    def _models(self) -> Sequence[IntegerModel]:
        return [point.model for point in self._points]

    def _exported(self) -> tuple[IntegerModel | Switch, Facts]:
        raise NotImplementedError

    def _device(self, channels: Sequence[str]) -> Device | SwitchingDevice:
        """Return what is flashed, for readings of these channels."""
        raise NotImplementedError

    def _new_data(self, rate_hz: float | None = None, units: Units | None = None) -> NewData:
        return NewData.of(self._front, self._models[0], rate_hz, units)

    @property
    def _inputs(self) -> tuple[str, ...]:
        first = self._models[0]
        on = {name for model in self._models for name in model.inputs}
        return tuple(name for name in first.channels if name in on)


class Point(PointRecord, Runnable):
    """A setting of the sensor, with the integer model that goes with it."""

    @property
    def setting(self) -> str:
        """In words."""
        return descriptions.setting_of(self._front, self)

    def predict(
        self, data: Source, *, rate_hz: float | None = None, units: Units | None = None
    ) -> Array:
        """Label each row, or each window, of an array, a DataFrame, a `Dataset` or a file.

        No noise is added. The data are converted to the model's rate and units. Where they state
        none, `rate_hz` and `units` do, or else they have those of training. A compressive point
        without windows also takes measurements, known by their number.
        """
        if self.model.framing is not None:
            return super().predict(data, rate_hz=rate_hz, units=units)
        schema = self._new_data(rate_hz, units).schema
        X = schema.readings(data, self.model.inputs, self.measurements)
        is_measured = X.shape[1] == self.measurements != self.inputs
        return self.model.predict_measurements(X) if is_measured else self.model.predict(X)

    def predict_measurements(self, data: Source) -> Array:
        """Label what a compressive sensor gave: an array or file, one column a measurement."""
        return self.model.predict_measurements(self._new_data().schema.measurements(data))

    @property
    def _points(self) -> Sequence[PointRecord]:
        return [self]

    def _exported(self) -> tuple[IntegerModel, Facts]:
        return self.model, descriptions.point_facts(self._front, self)

    def _device(self, channels: Sequence[str]) -> Device:
        return Device.as_recorded(self.model, channels)


class Policy(PolicyRecord, Runnable):
    """Runs point `low`, and `high` only when the best score of `low` leads by under `margin`."""

    @property
    def setting(self) -> str:
        """In words."""
        return descriptions.setting_of(self._front, self)

    @property
    def _points(self) -> Sequence[PointRecord]:
        return [self._front.point(end) for end in (self.low, self.high)]

    def _exported(self) -> tuple[Switch, Facts]:
        low, high = self._models
        switch = Switch(low, high, self.margin, self.stops_early)
        return switch, descriptions.policy_facts(self._front, self)

    def _device(self, channels: Sequence[str]) -> SwitchingDevice:
        low, high = (Device.as_recorded(model, channels) for model in self._models)
        return SwitchingDevice(low, high, self.margin, self.stops_early)
