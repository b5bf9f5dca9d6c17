"""Two models, of which the high-power one runs only when the low-power one is unsure."""

from dataclasses import dataclass

from nearsense.model.device import shared_period_s
from nearsense.model.model import IntegerModel


@dataclass(frozen=True)
class Switch:
    """`low` is unsure when its best score leads the next by less than `margin`.

    One that `stops_early` has one sensor setting, and `high` goes on with the same window.
    """

    low: IntegerModel
    high: IntegerModel
    margin: int
    stops_early: bool = False

    @property
    def period_s(self) -> float | None:
        """The time from the start of one window to the next, in either setting."""
        return shared_period_s([self.low, self.high])
