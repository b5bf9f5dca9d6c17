"""New data for a saved model: read as its training data were, at its rate and in its units."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearsense.arrays import Array, Floats, Ints
from nearsense.data.dataset import Dataset
from nearsense.data.framing import Windowing
from nearsense.data.recordings import Recordings
from nearsense.data.streams import Samples
from nearsense.data.timing import MAX_RATE_DIFFERENCE, Timing
from nearsense.data.windows import Windows
from nearsense.errors import InputError, listed
from nearsense.loading.given_units import Units
from nearsense.loading.options import PathLike
from nearsense.loading.schema import Recorded, Schema
from nearsense.loading.sources import Source
from nearsense.model.device import Rows
from nearsense.model.model import IntegerModel
from nearsense.results.front import AnyFront

log = logging.getLogger("nearsense")


@dataclass(frozen=True, eq=False)
class DeviceInput:
    """What a device runs on. Sample `i` of any recordings stands for `rows[i]` of `recorded`."""

    data: Rows | Recordings
    channels: Sequence[str]
    recorded: Recorded
    rows: Ints | None = None

    def ends_of(self, windows: Windows) -> tuple[Array, Floats]:
        """Return each window's file, and the seconds from its first sample to the window's end."""
        assert isinstance(self.data, Recordings)
        assert self.rows is not None
        origins = self.recorded.origins
        first_samples = windows.start.astype(np.int64)
        rows = self.rows[first_samples]
        ends_s = self.recorded.times_s[rows] + (windows.stop - first_samples) / self.data.rate_hz
        return np.array(origins.files)[origins.file_index[rows]], ends_s


@dataclass(frozen=True, eq=False)
class NewData:
    model: IntegerModel
    schema: Schema
    background: str | None

    @classmethod
    def of(
        cls,
        front: AnyFront,
        model: IntegerModel,
        rate_hz: float | None = None,
        units: Units | None = None,
    ) -> Self:
        framing = model.framing
        if rate_hz is not None and framing is None and not front.read_options.annotations:
            raise InputError("This run has no windows, so it needs no rate. Leave out `rate_hz`.")
        recorded_hz = front.options.get("rate_hz") if framing is None else framing.recorded_hz
        schema = replace(Schema.of(front, recorded_hz), given_hz=rate_hz, given_units=units)
        return cls(model, schema, front.options.get("background"))

    def labelled(
        self,
        source: Source,
        needed: Sequence[str],
        label: str | None = None,
        group: str | None = None,
        annotations: PathLike | None = None,
    ) -> Dataset:
        """Return the `needed` channels with the model's classes, and in any windows that it has."""
        background = self.background
        dataset = self.schema.labelled(source, needed, label, group, annotations)
        dataset = dataset.with_background(background).with_classes(self.model.labels)
        self._warn_if_unusable(dataset.select(self.model.inputs).X)
        if self.model.framing is None:
            return dataset
        place = None if background is None else dataset.place_of(background)
        return dataset.windowed(replace(self._windowing(dataset.row_timing), background=place))

    def unlabelled(self, source: Source, needed: Sequence[str]) -> DeviceInput:
        recorded = self.schema.recorded(source, needed)
        X = recorded.X
        channels = self.model.column_names(X, tuple(needed))
        if self.model.framing is None:
            return DeviceInput(Rows(X), channels, recorded)
        timing = recorded.timing
        self._warn_if_unusable(X[:, [channels.index(name) for name in self.model.inputs]])
        windowing = self._windowing(timing)
        samples = Samples.of(X, timing, None, windowing)
        recordings = Recordings.from_rows(samples.X, samples.is_first, windowing.rate_hz)
        return DeviceInput(recordings, channels, recorded, samples.rows)

    def _windowing(self, timing: Timing) -> Windowing:
        framing = self.model.framing
        assert framing is not None
        assert timing.rate_hz is not None
        if timing.rate_hz < (1 - MAX_RATE_DIFFERENCE) * framing.rate_hz:
            log.warning(
                "Recorded at %g Hz, so it lacks some of what this point sees at %g Hz.",
                timing.rate_hz,
                framing.rate_hz,
            )
        trained = Windowing(
            rate_hz=framing.recorded_hz,
            window_s=framing.window_s,
            hop_s=framing.hop_s,
            smoothing=framing.smoothing,
            pads_clips=self.schema.read_options.pads_clips,
            crops_clips=self.schema.read_options.crops_clips,
        )
        return trained.for_new_data(timing.fastest_hz)

    def _warn_if_unusable(self, X: Floats) -> None:
        if unusable := self.model.mostly_unusable(X):
            log.warning("Mostly missing or outside the training range: %s.", listed(unusable))
