"""Trainable numbers, with the state that AdamW keeps for each."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Mask
from nearsense.kernels import float_kernel

BETA_1 = 0.9
BETA_2 = 0.99
EPSILON = 1e-8
# A dead unit's state would otherwise fade into denormal numbers, which are very slow.
GRADIENT_OFFSET = 1e-15


@dataclass(eq=False)
class Weights:
    """`state` stacks the values, their gradients, and Adam's two moments of those."""

    state: Floats
    steps: int = 0

    @classmethod
    def of(cls, values: Floats) -> Self:
        state = np.zeros((4, *values.shape), np.float32)
        state[0] = values
        return cls(state)

    @property
    def values(self) -> Floats:
        return self.state[0]

    @property
    def gradients(self) -> Floats:
        return self.state[1]

    def keep(self, is_kept: Mask) -> None:
        """Drop entries along the first axis."""
        self.state = np.ascontiguousarray(self.state[:, is_kept])

    def update(self, rate: float, decay: float) -> None:
        self.steps += 1
        _adamw(self.state.reshape(4, -1), self.steps, rate, decay)


@float_kernel
def _adamw(state: Floats, steps: int, rate: float, decay: float) -> None:
    values = state[0]
    gradients = state[1]
    means = state[2]
    squares = state[3]
    step_size = np.float32(rate * np.sqrt(1 - BETA_2**steps) / (1 - BETA_1**steps))
    decay_factor = np.float32(1 - rate * decay)
    offset = np.float32(GRADIENT_OFFSET)
    for index in range(len(values)):
        gradient = gradients[index] + offset
        means[index] += np.float32(1 - BETA_1) * (gradient - means[index])
        squares[index] += np.float32(1 - BETA_2) * (gradient * gradient - squares[index])
        update = step_size * means[index] / (np.sqrt(squares[index]) + np.float32(EPSILON))
        values[index] = decay_factor * values[index] - update
