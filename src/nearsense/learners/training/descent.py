"""The training loop: mini-batch gradient descent through a sensor and a network."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.learners.training.batches import BATCH_ROWS, Examples
from nearsense.learners.training.network import Network

WARM_UP_STEPS = 30
POOL_SIZE = 2**16


class Sensor(Protocol):
    """A simulated front end with trainable parts, which gives a network its inputs."""

    channels: Ints

    def read(self, signals: Floats, rng: np.random.Generator) -> Floats:
        """Return the network's inputs for a batch of signals, with fresh noise."""

    def learn(self, gradients: Floats, rate: float, decay: float) -> None:
        """Take one step, given the loss's gradient for each output of the last `read`."""


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """The rate warms up, then falls along a cosine. `dropout` is a share of the inputs."""

    steps: int
    rate: float
    decay: float
    smoothing: float
    dropout: float = 0.0

    def shortened(self, rows: int, max_passes: int, min_steps: int, effort: float) -> Self:
        """Return a schedule with fewer steps for few rows, then cut to the share `effort`."""
        steps = min(self.steps, max(max_passes * rows // BATCH_ROWS, min_steps))
        return replace(self, steps=max(int(effort * steps), min_steps // 3))

    def rate_at(self, step: int) -> float:
        cosine = (1 + math.cos(math.pi * step / self.steps)) / 2
        return self.rate * cosine * min((step + 1) / WARM_UP_STEPS, 1)


def descend(
    sensor: Sensor,
    network: Network,
    examples: Examples,
    schedule: Schedule,
    rng: np.random.Generator,
    before_step: Callable[[int], None] = lambda _: None,
) -> None:
    """Minimise the classification loss, with fresh noise in every batch."""
    is_kept = rng.random(POOL_SIZE + BATCH_ROWS * network.widths[0], np.float32) >= schedule.dropout
    masks = Pool(is_kept / np.float32(1 - schedule.dropout))
    for step, rows in enumerate(examples.order(schedule.steps, rng)):
        before_step(step)
        signals, labels = examples.batch(rows, sensor.channels, rng)
        inputs = sensor.read(signals, rng)
        gradients = network.gradients(
            inputs, masks.draw(inputs.shape, rng), labels, schedule.smoothing
        )
        rate = schedule.rate_at(step)
        network.weights.update(rate, schedule.decay)
        sensor.learn(gradients, rate, schedule.decay)


@dataclass(frozen=True, eq=False)
class Pool:
    """Random values drawn once and sliced at random offsets, which is faster than new draws."""

    values: Floats

    @classmethod
    def of_noise(cls, width: int, rng: np.random.Generator) -> Self:
        return cls(rng.standard_normal(POOL_SIZE + BATCH_ROWS * width, np.float32))

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        start = int(rng.random() * POOL_SIZE)
        return self.values[start : start + shape[0] * shape[1]].reshape(shape)
