"""Two models, of which the high-power one runs only when the low-power one is unsure."""

from dataclasses import dataclass

from nearsense.model.device import timer_period_s
from nearsense.model.model import IntegerModel


@dataclass(frozen=True)
class Switch:
    """`low` is unsure when its best score leads the next by less than `margin`."""

    low: IntegerModel
    high: IntegerModel
    margin: int

    @property
    def period_s(self) -> float | None:
        """The time from the start of one window to the next, in either setting."""
        return timer_period_s([self.low, self.high])
