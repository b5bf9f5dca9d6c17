"""Which family of features suits the data, and whether warped copies help."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from nearsense.evaluation.candidate import WindowSensor
from nearsense.learners.families import FAMILIES, Family
from nearsense.learners.training_set import Cache
from nearsense.search.quick_score import QuickScorer
from nearsense.threads import map_in_threads


@dataclass(frozen=True, kw_only=True, eq=False)
class FamilyChoice:
    """`families` come best first. `gain` is how far the best one's accuracy leads the summaries'."""

    families: Sequence[Family]
    is_augmented: bool
    gain: float
    cache: Cache = field(default_factory=Cache)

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
        ranked = sorted(offered.values(), key=lambda each: -scorer.score(each).soft_accuracy)
        rivals = [ranked[0], replace(ranked[0], is_augmented=True)]
        best = max(rivals, key=lambda each: scorer.score(each).soft_accuracy)
        return cls(
            families=[each.features.family for each in ranked],
            is_augmented=best.is_augmented,
            gain=scorer.accuracy(best) - scorer.accuracy(sensor),
        )

    def applied_to(self, sensor: WindowSensor, rank: int = 0) -> WindowSensor:
        """Return the sensor with the best family that suits it, from this rank on, if any does."""

        def apply() -> WindowSensor:
            for features in filter(None, map(sensor.features.of_family, self.families[rank:])):
                return replace(sensor, features=features, is_augmented=self.is_augmented)
            return sensor

        return self.cache.get((sensor.config, rank), apply)
