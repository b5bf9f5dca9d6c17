"""The largest useful network that fits a limit on memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from nearsense.hardware.sensing import Sensing
from nearsense.model.dense import Dense
from nearsense.model.lookup import Lookup
from nearsense.model.memory import Footprint, Memory
from nearsense.model.projection import Projection
from nearsense.model.tables import Bins, TableSum

FEATURES_PER_CHANNEL = 2
MAX_HIDDEN_CHANNELS = 96
MAX_SUMMED_CHANNELS = 256
MAX_UNITS_ON_CHANNELS = 128
MAX_UNITS_ON_MEASUREMENTS = 160
# Under this width, there is only one hidden layer.
MIN_UNITS_OF_TWO_LAYERS = 32
# The second layer has this share of the first one's units, unless there are few measurements.
NARROWING = 0.75
FEW_MEASUREMENTS = 32


@dataclass(frozen=True)
class NetworkShape:
    """With no `hidden` layers, each channel's table holds class scores."""

    n_channels: int
    hidden: tuple[int, ...]


def tables_shape(n_channels: int, n_bins: int, n_classes: int, memory: Memory) -> NetworkShape:
    """Return as many summed tables as fit."""
    for count in range(min(n_channels, MAX_SUMMED_CHANNELS), 0, -1):
        tables = Bins.footprint(count) + TableSum.footprint(count, n_bins, n_classes)
        if memory.holds(tables + Footprint.of_scores(n_classes)):
            return NetworkShape(count, ())
    raise memory.too_small("The smallest tables head")


def hidden_shape(n_channels: int, n_bins: int, n_classes: int, memory: Memory) -> NetworkShape:
    """Return the largest network that fits. Layers narrow first; once one is left, channels go."""
    for hidden in _hidden_layers(MAX_UNITS_ON_CHANNELS, NARROWING):
        count = min(n_channels, MAX_HIDDEN_CHANNELS if len(hidden) > 1 else 2 * hidden[0])
        tables = Bins.footprint(count) + Lookup.footprint(count, n_bins, FEATURES_PER_CHANNEL)
        layers = _layers_footprint((count * FEATURES_PER_CHANNEL, *hidden, n_classes), 8)
        if memory.holds(tables + layers):
            return NetworkShape(count, hidden)
    raise memory.too_small("The smallest mlp head")


def head_layers(
    sensing: Sensing, n_classes: int, memory: Memory, weight_bits: int
) -> tuple[int, ...]:
    """Return the hidden layers behind a compressive sensor; none, if none fit."""
    count, n_inputs = sensing.matrix.shape
    front = Projection.footprint(count, n_inputs, _entry_bits(sensing)) + Bins.footprint(count)
    narrowing = 1 if count <= FEW_MEASUREMENTS else NARROWING
    for hidden in _hidden_layers(MAX_UNITS_ON_MEASUREMENTS, narrowing):
        layers = _layers_footprint((count, *hidden, n_classes), 8 if weight_bits <= 8 else 16)
        if memory.holds(front + layers):
            return hidden
    return ()


def _entry_bits(sensing: Sensing) -> int:
    """Return the most bits that an entry of the matrix will be stored in."""
    if sensing.state is not None:
        return 0
    sizes = np.unique(np.abs(sensing.matrix[sensing.matrix != 0]))
    is_ternary = len(sizes) == 1 and sizes[0] <= 1
    return 2 if is_ternary else 16


def _hidden_layers(max_units: int, narrowing: float) -> list[tuple[int, ...]]:
    """Return the layers to try, largest first."""
    widths = range(max_units, MIN_UNITS_OF_TWO_LAYERS - 1, -4)
    two_layers = [(width, 4 * round(narrowing * width / 4)) for width in widths]
    one_layer = [(width,) for width in range(MIN_UNITS_OF_TWO_LAYERS, 3, -2)]
    return [*two_layers, *one_layer]


def _layers_footprint(widths: Sequence[int], weight_bits: int) -> Footprint:
    layers = (Dense.footprint(outputs, inputs, weight_bits) for inputs, outputs in pairwise(widths))
    return sum(layers, Footprint.of_scores(widths[-1]))
