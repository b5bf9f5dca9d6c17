"""From the user's data and window options to the split that a search starts from."""

import logging
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from nearsense.data.dataset import Dataset
from nearsense.data.framing import Windowing
from nearsense.data.timing import rate_of
from nearsense.errors import InputError
from nearsense.evaluation.splits import Split, split
from nearsense.evaluation.training_data import check_classes_have_windows
from nearsense.loading.loader import load
from nearsense.loading.schema import Schema
from nearsense.loading.sources import Source
from nearsense.loading.summary import suspect_channels

log = logging.getLogger("nearsense")


@dataclass(frozen=True, kw_only=True)
class WindowOptions:
    """The options for windows, as the user gave them."""

    rate_hz: float | None
    window_s: float | None
    hop_s: float | None
    background: object
    smoothing: int

    def __post_init__(self) -> None:
        if self.window_s is not None:
            return
        if self.rate_hz is not None or self.hop_s is not None:
            raise InputError("`rate_hz` and `hop_s` are for windows. Give `window_s` too.")
        if self.background is not None or self.smoothing != 1:
            raise InputError("`background` and `smoothing` are for windows. Give `window_s` too.")

    @property
    def saved(self) -> dict[str, Any]:
        """What `front.json` keeps of it under `options`."""
        background = None if self.background is None else str(self.background)
        options = asdict(replace(self, background=background))
        return {key: np.asarray(value).item() for key, value in options.items()}

    def windowing(self, dataset: Dataset) -> Windowing | None:
        if self.window_s is None:
            return None
        windowing = Windowing(
            rate_hz=rate_of(dataset.source, dataset.timing, self.rate_hz),
            window_s=self.window_s,
            hop_s=self.window_s if self.hop_s is None else self.hop_s,
            smoothing=self.smoothing,
            background=None if self.background is None else dataset.place_of(self.background),
        )
        windowing.check()
        return windowing


def read_and_split(data: Source, test: Source | None, windows: WindowOptions, seed: int) -> Split:
    """Read the data and any test set, check them, and set the test rows aside."""
    dataset = load(data)
    dataset.check_trainable()
    windowing = windows.windowing(dataset)
    for problem in suspect_channels(dataset):
        log.warning("%s: %s", dataset.source, problem)
    test = dataset.test if test is None else Schema.of(dataset).labelled(test, dataset.channels)
    if windowing is None:
        # Training reads whole rows.
        return split(replace(dataset, X=np.ascontiguousarray(dataset.X)), test, seed)
    dataset = dataset.windowed(windowing)
    check_classes_have_windows(dataset)
    if test is not None:
        rate_of(test.source, test.timing, windowing.rate_hz)
        test_hz = rate_of(test.source, test.timing, None, windowing.rate_hz)
        is_known = test.timing is not None and not test.timing.is_guess
        test = test.windowed(replace(windowing, rate_hz=test_hz) if is_known else windowing)
    return split(dataset, test, seed)
