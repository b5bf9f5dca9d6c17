"""Which family of features suits the data, and whether warped copies help."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from nearsense.evaluation.candidate import WindowSensor
from nearsense.learners.families import FAMILIES, Family
from nearsense.search.quick_score import QuickScorer
from nearsense.search.space import QuickScore
from nearsense.threads import map_in_threads

CLOSE_WITHIN = 0.05


@dataclass(frozen=True, kw_only=True, eq=False)
class FamilyChoice:
    """The `families`, best first, of which the first `n_close` are too close to tell apart.

    `gain` is how far the best one's accuracy leads that of the summaries.
    """

    families: Sequence[Family]
    n_close: int
    is_augmented: bool
    gain: float
    made: dict[object, WindowSensor] = field(default_factory=dict)

    @classmethod
    def on(cls, sensor: WindowSensor, scorer: QuickScorer) -> Self | None:
        """Compare the families on one sensor. There is no choice if its windows suit none."""
        offered: dict[object, WindowSensor] = {}
        for family in FAMILIES:
            if features := sensor.features.of_family(family):
                frames = features.catalogue.frames
                # Two time scales are the same one where the window has few samples.
                key = (family.title, frames and (frames.block, frames.period))
                offered.setdefault(key, replace(sensor, features=features))
        if not offered:
            return None
        map_in_threads(scorer.score, offered.values())
        ranked = sorted(offered.values(), key=scorer.score, reverse=True)
        rivals = [ranked[0], replace(ranked[0], is_augmented=True)]
        best = max(rivals, key=lambda each: scorer.score(each).soft_accuracy)
        close_accuracy = scorer.accuracy(ranked[0]) - CLOSE_WITHIN
        return cls(
            families=[each.features.family for each in ranked],
            n_close=sum(scorer.accuracy(each) >= close_accuracy for each in ranked),
            is_augmented=best.is_augmented,
            gain=scorer.accuracy(best) - scorer.accuracy(sensor),
        )

    def applied_to(self, sensor: WindowSensor, rank: int = 0) -> WindowSensor:
        """Return the sensor with the best family that suits it, from this rank on, if any does."""

        for features in filter(None, map(sensor.features.of_family, self.families[rank:])):
            chosen = replace(sensor, features=features, is_augmented=self.is_augmented)
            # Sensors are told apart by identity, so that each is scored and fitted once.
            return self.made.setdefault((sensor.config, features.family), chosen)
        return sensor

    def scoring(self, scorer: QuickScorer) -> QuickScore:
        """Return the quick score that sensors get with these families."""
        return lambda sensor: scorer.accuracy(self.applied_to(sensor))
