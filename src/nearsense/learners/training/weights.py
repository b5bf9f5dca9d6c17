"""Trainable numbers, with the state that AdamW keeps for each."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Mask
from nearsense.kernels import float_kernel

MOMENTUM = 0.9
SQUARE_MOMENTUM = 0.99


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
    values, gradients, means, squares = state[0], state[1], state[2], state[3]
    pace = np.float32(rate * np.sqrt(1 - SQUARE_MOMENTUM**steps) / (1 - MOMENTUM**steps))
    kept, tiny = np.float32(1 - rate * decay), np.float32(1e-15)
    for index in range(len(values)):
        # A dead unit's state would otherwise fade into denormal numbers, which are very slow.
        slope = gradients[index] + tiny
        means[index] += np.float32(1 - MOMENTUM) * (slope - means[index])
        squares[index] += np.float32(1 - SQUARE_MOMENTUM) * (slope * slope - squares[index])
        move = pace * means[index] / (np.sqrt(squares[index]) + np.float32(1e-8))
        values[index] = kept * values[index] - move
