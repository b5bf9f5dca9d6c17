"""Two points that a policy switches between, and the power that they draw together."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from nearsense.codegen.loop_cost import loop_currents
from nearsense.evaluation.cross_validation import Validated
from nearsense.hardware.board import Currents
from nearsense.hardware.device import current_figures
from nearsense.hardware.loop import stops_early
from nearsense.hardware.setup import Setup


@dataclass(frozen=True, eq=False)
class Pair:
    low: Validated
    high: Validated

    @cached_property
    def setups(self) -> list[Setup]:
        """Those of real parts. A ladder has none."""
        ends = (self.low, self.high)
        return [setup for end in ends if (setup := end.fitted.device.sensor.setup)]

    @property
    def is_one_device(self) -> bool:
        """Parts that are compared on one front are alternatives, and no device has both."""
        if not self.setups:
            return True
        low, high = self.setups
        return high.has_chips_of(low) and self.power_at(0.5) < math.inf

    @cached_property
    def stops_early(self) -> bool:
        framings = [end.fitted.model.framing for end in (self.low, self.high)]
        return bool(self.setups) and stops_early(self.setups, list(filter(None, framings)))

    def power_at(self, high_share: float) -> float:
        """A row of a table is paid for twice. A window is sensed once."""
        if self.setups:
            return self._currents_at(high_share).total_ua
        if self.low.fitted.model.framing is None:
            return self.low.power + high_share * self.high.power
        return self.low.power + high_share * (self.high.power - self.low.power)

    def share_at(self, power: float) -> float:
        """Return the high share at which it draws this power, or the nearest."""
        lowest = self.power_at(0)
        span = self.power_at(1) - lowest
        return min(max((power - lowest) / span, 0), 1) if span > 0 else 0

    def figures_at(self, high_share: float) -> dict[str, Any]:
        """Return what `front.json` says of its power."""
        figures = {"power": self.power_at(high_share), "high_share": high_share}
        if not self.setups:
            return figures
        return figures | current_figures(self._currents_at(high_share), self.setups[0].board)

    def _currents_at(self, high_share: float) -> Currents:
        low, high = self._currents
        return low.mixed(high, high_share)

    @cached_property
    def _currents(self) -> list[Currents]:
        return loop_currents(self.setups, [self.low.fitted.model, self.high.fitted.model])
