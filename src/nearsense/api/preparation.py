"""From the user's data and window options to the split that a search starts from."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nearsense.arrays import Floats
from nearsense.data.clips import are_often_shorter, clip_lengths, window_samples
from nearsense.data.dataset import Dataset
from nearsense.data.framing import ASSUMED_RATE_HZ, Windowing
from nearsense.data.gravity import gravity_problems
from nearsense.errors import InputError
from nearsense.evaluation.splits import Split, split
from nearsense.evaluation.training_data import check_classes_have_windows, windows_per_class
from nearsense.loading.loader import load, with_given_rate
from nearsense.loading.schema import Schema
from nearsense.loading.sources import Source
from nearsense.loading.summary import suspect_channels

log = logging.getLogger("nearsense")

# Where a real part is given no window, it tries a few that double in length.
N_WINDOWS_TRIED = 4
DEFAULT_MAX_WINDOW_S = 4
MIN_TRIED_SAMPLES = 8
MAX_TRIED_SAMPLES = 65_536
MIN_WINDOWS_PER_CLASS = 10


@dataclass(frozen=True, kw_only=True)
class WindowOptions:
    """The options for windows, as the user gave them. A `window_s` of 0 asks for none."""

    rate_hz: float | None = None
    window_s: float | None = None
    hop_s: float | None = None
    background: object = None
    smoothing: int = 1
    is_for_real_part: bool = False

    def saved(self, windowing: Windowing | None) -> dict[str, Any]:
        """Return what `front.json` keeps under `options`."""
        options = {
            "rate_hz": self.rate_hz,
            "window_s": None if windowing is None else self.window_s or windowing.window_s,
            "hop_s": self.hop_s,
            "background": None if self.background is None else str(self.background),
            "smoothing": self.smoothing,
        }
        return {key: np.asarray(value).item() for key, value in options.items()}

    def apply(self, dataset: Dataset) -> Dataset:
        """Return the dataset as recordings with their windows, or as it is if there are none."""
        is_annotated = dataset.whole is not None or dataset.read_options.annotations is not None
        dataset = dataset.with_background(self.background)
        if self.rate_hz is not None:
            dataset = with_given_rate(dataset, self.rate_hz)
        lengths = None if self.window_s == 0 else clip_lengths(dataset)
        is_open = self.window_s is None and self.is_for_real_part
        if not self.window_s and lengths is None and not is_open:
            self._refuse_options_without_window(is_annotated)
            return dataset
        found = dataset.row_timing
        needs_rate = bool(self.window_s or self.hop_s or self.is_for_real_part)
        timing = found.with_rate(dataset.source, None, None if needs_rate else ASSUMED_RATE_HZ)
        for note in found.notes if self.rate_hz is None else ():
            log.warning("%s: %s", dataset.source, note)
        dataset = replace(dataset, timing=timing)
        windowing = self._windowing(dataset, lengths)
        read_options = replace(
            dataset.read_options,
            has_gravity=not gravity_problems(dataset),
            pads_clips=windowing.pads_clips,
            crops_clips=windowing.crops_clips,
            is_rate_assumed=not found.rate_hz,
        )
        dataset = replace(dataset, read_options=read_options).windowed(windowing)
        # Folds are cut for the longest window that may be tried.
        return replace(dataset, windowing=self.windowings(dataset)[-1])

    def windowings(self, dataset: Dataset) -> list[Windowing]:
        """Return the windows to choose from for `windowed` data, shortest first."""
        windowing = dataset.windowing
        assert windowing is not None
        if self.window_s or windowing.pads_clips:
            return [windowing]
        offered = [
            replace(windowing, window_s=window_s, hop_s=self.hop_s or window_s)
            for window_s in _default_windows_s(windowing.rate_hz)
        ]
        is_present = dataset.rows_per_class() > 0
        return [
            each
            for each in offered
            if each is offered[0]
            or windows_per_class(dataset, each)[is_present].min() >= MIN_WINDOWS_PER_CLASS
        ]

    def _windowing(self, dataset: Dataset, lengths: Floats | None) -> Windowing:
        """`lengths` are those of any clips, in samples at the dataset's lowest rate."""
        lowest_hz = dataset.row_timing.rate_hz
        assert lowest_hz is not None
        rate_hz = self.rate_hz or lowest_hz
        if self.window_s:
            window_s = self.window_s
            pads_clips = lengths is not None and are_often_shorter(lengths, window_s * lowest_hz)
        elif lengths is None:
            window_s = _default_windows_s(rate_hz)[0]
            pads_clips = False
        else:
            n_samples = window_samples(lengths * rate_hz / lowest_hz)
            window_s = n_samples / rate_hz
            pads_clips = True
            log.warning(
                f"Took each recording for a clip, and gave it one window of {n_samples:,} samples. "
                "A `window_s` of 0 decides on single rows."
            )
        windowing = Windowing(
            rate_hz=rate_hz,
            window_s=window_s,
            hop_s=window_s if self.hop_s is None else self.hop_s,
            smoothing=self.smoothing,
            background=None if self.background is None else dataset.place_of(self.background),
            pads_clips=pads_clips,
            crops_clips=pads_clips and not self.window_s,
        )
        windowing.check()
        return windowing

    def _refuse_options_without_window(self, is_annotated: bool) -> None:
        if self.is_for_real_part:
            raise InputError("A real part gives a stream of samples. Give `window_s` above 0.")
        if self.hop_s is not None or (self.rate_hz is not None and not is_annotated):
            raise InputError("`rate_hz` and `hop_s` are for windows. Give `window_s` too.")
        if self.smoothing != 1 or (self.background is not None and not is_annotated):
            raise InputError("`background` and `smoothing` are for windows. Give `window_s` too.")


def _default_windows_s(rate_hz: float) -> list[float]:
    """Return 0.5, 1, 2 and 4 s, or longer ones for a slow rate and shorter ones for a fast one."""
    shortest_s = DEFAULT_MAX_WINDOW_S / 2 ** (N_WINDOWS_TRIED - 1)
    while shortest_s * 2 ** (N_WINDOWS_TRIED - 1) * rate_hz > MAX_TRIED_SAMPLES:
        shortest_s /= 2
    while shortest_s * rate_hz < MIN_TRIED_SAMPLES:
        shortest_s *= 2
    return [shortest_s * 2**doublings for doublings in range(N_WINDOWS_TRIED)]


def read_and_split(data: Source, test: Source | None, windows: WindowOptions, seed: int) -> Split:
    """Read the data and any test set, check them, and set the test rows aside."""
    loaded = load(data)
    labelled = loaded.with_background(windows.background)
    labelled.check_trainable()
    for problem in suspect_channels(labelled):
        log.warning("%s: %s", loaded.source, problem)
    dataset = windows.apply(loaded)
    windowing = dataset.windowing
    schema = Schema.of(dataset, None if windowing is None else windowing.rate_hz)
    test = loaded.test if test is None else test
    if test is not None:
        test = schema.labelled(test, dataset.channels).with_background(windows.background)
    if windowing is None:
        # Training reads whole rows.
        return split(replace(dataset, X=np.ascontiguousarray(dataset.X)), test, seed)
    check_classes_have_windows(dataset)
    if test is not None:
        test = test.windowed(windowing.for_new_data(test.row_timing.fastest_hz))
    return split(dataset, test, seed)
