"""The clean signals that a sensor meets, block by block: rows of a table, or windows."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nearsense.arrays import Floats, Ints, gather
from nearsense.data.framing import Framing
from nearsense.data.recordings import Recordings
from nearsense.data.windows import Windows, read_windows
from nearsense.hardware.noise import Seed, draw_noise
from nearsense.hardware.spread import DrawnChips, Spread


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """Which `channels` a sensor reads (by default all), when, and how its chips differ.

    Sensors that sample alike meet the very same signals, which are then worked out once.
    """

    channels: tuple[int, ...] | None = None
    framing: Framing | None = None
    spread: Spread | None = None

    def channel_index(self, n_channels: int) -> Ints:
        return np.arange(n_channels) if self.channels is None else np.array(self.channels)


class Signals(Protocol):
    """One column of `width` values for each decision."""

    @property
    def width(self) -> int: ...

    def __len__(self) -> int: ...

    def read(self, block: slice) -> Floats:
        """Return the columns of a block of decisions."""

    def noise(self, block: slice, n_sources: int, n_draws: int, seed: Seed) -> Floats:
        """Return standard normal noise for a block, one draw after another."""


@dataclass(frozen=True, eq=False)
class RowSignals:
    """Some `rows` of a table, or with None all of them."""

    X: Floats
    rows: Ints | None
    channels: Ints

    @property
    def width(self) -> int:
        return len(self.channels)

    def __len__(self) -> int:
        return len(self.X if self.rows is None else self.rows)

    def read(self, block: slice) -> Floats:
        return gather(self.X[block if self.rows is None else self.rows[block]], self.channels)

    def noise(self, block: slice, n_sources: int, n_draws: int, seed: Seed) -> Floats:
        n_rows = len(range(len(self))[block])
        return draw_noise((n_sources, n_draws * n_rows), (*seed, block.start))


@dataclass(frozen=True, eq=False)
class WindowSignals:
    """Windows of recordings, sample by sample. With `chips`, each stream is read by its own."""

    recordings: Recordings
    windows: Windows
    framing: Framing
    channels: Ints
    chips: DrawnChips | None = None

    @property
    def width(self) -> int:
        return self.framing.samples * len(self.channels)

    def __len__(self) -> int:
        return len(self.windows)

    def read(self, block: slice) -> Floats:
        windows = self.windows[block]
        signals = read_windows(self.recordings, windows, self.framing, self.channels)
        if self.chips is not None:
            self.chips.apply(signals, windows.stream)
        return signals.reshape(self.width, len(windows))

    def noise(self, block: slice, n_sources: int, n_draws: int, seed: Seed) -> Floats:
        windows = self.windows[block]
        seed = (*seed, block.start)
        if self.framing.hop == self.framing.samples or n_sources != self.width:
            return draw_noise((n_sources, n_draws * len(windows)), seed)
        # Windows that share a sample share its noise, or smoothing would seem to remove more.
        numbers = windows.sample_numbers(self.framing)
        n_samples = int(numbers[-1, -1]) + 1
        noise = draw_noise((len(self.channels), n_draws * n_samples), seed)
        places = np.hstack([numbers + draw * n_samples for draw in range(n_draws)])
        return np.stack([row.take(places) for row in noise], axis=1).reshape(self.width, -1)
