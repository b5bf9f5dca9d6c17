"""The largest useful network that fits a limit on memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from nearsense.model.dense import stored_shape
from nearsense.model.memory import Memory

FEATURES_PER_CHANNEL = 2
MAX_HIDDEN_CHANNELS = 96
MAX_SUMMED_CHANNELS = 256
BYTES_PER_RANGE = 16


@dataclass(frozen=True)
class Shape:
    """With no `hidden` layers, each channel's table holds class scores."""

    channels: int
    hidden: tuple[int, ...]


def tables_shape(channels: int, bins: int, classes: int, memory: Memory) -> Shape | None:
    words = -(-classes // 4)
    fitting = (
        Shape(count, ())
        for count in range(min(channels, MAX_SUMMED_CHANNELS), 0, -1)
        if memory.holds(count * (4 * words * bins + BYTES_PER_RANGE) + 16 * words, 4 * classes)
    )
    return next(fitting, None)


def hidden_shape(channels: int, bins: int, classes: int, memory: Memory) -> Shape | None:
    """Layers narrow first. Once one is left, channels go too."""
    for hidden in _hidden_layers(128, 0.75):
        most = MAX_HIDDEN_CHANNELS if len(hidden) > 1 else 2 * hidden[0]
        count = min(channels, most)
        tables = count * (FEATURES_PER_CHANNEL * bins + BYTES_PER_RANGE)
        if _fits((count * FEATURES_PER_CHANNEL, *hidden, classes), tables, memory):
            return Shape(count, hidden)
    return None


def head_layers(
    measurements: int, classes: int, matrix_bytes: int, memory: Memory, weight_bits: int
) -> tuple[int, ...]:
    """The hidden layers behind a compressive sensor; none, if none fit."""
    other_bytes = matrix_bytes + measurements * BYTES_PER_RANGE
    fitting = (
        hidden
        for hidden in _hidden_layers(160, 1 if measurements <= 32 else 0.75)
        if _fits(
            (measurements, *hidden, classes),
            other_bytes,
            memory,
            4 * measurements + 12,
            weight_bits,
        )
    )
    return next(fitting, ())


def _hidden_layers(widest: int, narrowing: float) -> list[tuple[int, ...]]:
    two = [(width, 4 * round(narrowing * width / 4)) for width in range(widest, 31, -4)]
    return [*two, *((width,) for width in range(32, 3, -2))]


def _fits(
    widths: Sequence[int], other_bytes: int, memory: Memory, other_ram: int = 0, bits: int = 8
) -> bool:
    shapes = [stored_shape(outputs, inputs) for inputs, outputs in pairwise(widths)]
    weights = sum(outputs * (inputs * -(-bits // 8) + 4) for outputs, inputs in shapes)
    ram_bytes = other_ram + sum(2 * inputs for _, inputs in shapes) + 4 * widths[-1]
    return memory.holds(other_bytes + weights, ram_bytes)
