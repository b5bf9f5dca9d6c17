"""The window features on offer, and choosing among them by what they tell and what they cost."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from nearsense.arrays import Floats, Ints
from nearsense.codegen.cost import DEFAULT_CPU, feature_instructions, linear_head_cost, window_cost
from nearsense.data.framing import Framing
from nearsense.data.names import vectors_among
from nearsense.hardware.ladder import OFF, ChannelLevels, Ladders, PowerBudget
from nearsense.learners.augmentation import warped
from nearsense.learners.base import FeatureBudget
from nearsense.learners.binning import Binning
from nearsense.learners.classifier import Lowered
from nearsense.learners.families import Catalogue, Family, Summary, Vectors
from nearsense.learners.feature_ranking import SharedCosts, ranked_features
from nearsense.learners.random_kernels import random_kernels, with_thresholds
from nearsense.learners.scatter import Scatter
from nearsense.learners.training_set import TrainingSet
from nearsense.learners.window_lda import MAX_FEATURES
from nearsense.model.features import Features
from nearsense.model.frames import Frames
from nearsense.model.memory import Footprint, Memory
from nearsense.model.scale import InputScale

FEATURE_BITS = 5
# Features are trained with this much noise over their range, as no two recordings are quite alike.
JITTER = 0.015
# Where the user sets no limit, features are chosen to fit this RAM.
DEFAULT_RAM_BYTES = 8000
SIGNALS_SHARE_OF_RAM = 0.7
# What the estimates leave out: the calls' own stack, and errors in the size of the code.
SPARE_RAM_BYTES = 500
FLASH_SHARE = 0.96
HEAD_CODE_BYTES = 1500


@dataclass(frozen=True, kw_only=True, eq=False)
class FeatureSet:
    """All features of one `family`, for a window of some `inputs`.

    To a learner each is a channel that is on or off, and its power is its instructions.
    """

    inputs: Ints
    scale: InputScale
    framing: Framing
    vectors: Vectors
    family: Family
    catalogue: Catalogue
    cpu: str = DEFAULT_CPU

    @classmethod
    def of(cls, channels: Sequence[str], inputs: Ints, scale: InputScale, framing: Framing) -> Self:
        """Return the summaries of the `inputs`, which are some of the data's `channels`."""
        vectors = [
            vector
            for vector in vectors_among([channels[index] for index in inputs])
            if not np.ptp(scale.step[[*vector]]) and not scale.offset[[*vector]].any()
        ]
        return cls(
            inputs=inputs,
            scale=scale,
            framing=framing,
            vectors=vectors,
            family=Summary(),
            catalogue=Summary().catalogue(framing, vectors),
        )

    def of_family(self, family: Family) -> Self | None:
        """Return another family's features of the same windows, if it suits them."""
        catalogue = family.catalogue(self.framing, self.vectors)
        return replace(self, family=family, catalogue=catalogue) if catalogue else None

    def with_kernels(self, count: int, readings: Floats, rng: np.random.Generator) -> Self:
        """Add random kernels, whose thresholds suit these training windows."""
        stage = self.stage
        series, means = stage.series(self._stage_inputs(readings))
        kernels = random_kernels(count, stage.samples, self.catalogue.kernel_groups, rng)
        stage = stage.replacing(kernels=with_thresholds(kernels, series - means[:, None], rng))
        return replace(self, catalogue=replace(self.catalogue, stage=stage))

    @property
    def stage(self) -> Features:
        return self.catalogue.stage

    @property
    def is_summary(self) -> bool:
        return self.family == Summary()

    def extract(self, readings: Floats) -> Floats:
        """Return (windows, features) for readings of shape (values of a window, windows)."""
        return self.stage.apply(self._stage_inputs(readings)).T.astype(np.float32)

    def extract_warped(self, readings: Floats, n_copies: int, rng: np.random.Generator) -> Floats:
        """Return (1 + copies, windows, features): for the windows, and for warped copies."""
        values = self._stage_inputs(readings)
        copies = [warped(values, self.stage.samples, rng) for _ in range(n_copies)]
        return np.array([self.stage.apply(each).T for each in [values, *copies]], np.float32)

    def setting(
        self, training: TrainingSet, budget: FeatureBudget, memory: Memory
    ) -> ChannelLevels | PowerBudget:
        """Return the features for a learner: chosen already or, for summaries, left to it."""
        if self.is_summary:
            return self._power_budget(training, budget)
        if math.isinf(memory.ram_bytes):
            memory = memory.within(math.inf, DEFAULT_RAM_BYTES)
        ranked = self._ranked(training, memory)[: budget.max_features]

        def is_too_many(count: int) -> bool:
            return not self._fits(np.sort(ranked[:count]), training.n_classes, budget, memory)

        count = len(ranked)
        if count and is_too_many(count):
            count = bisect_left(range(1, count), True, key=is_too_many)
        if not count:
            raise memory.too_small(f"A model of {self.family.title}")
        level_indices = np.full(self.stage.n_features, OFF)
        level_indices[ranked[:count]] = 0
        ladders = Ladders.on_or_off(JITTER, np.ones(len(level_indices)), FEATURE_BITS)
        return ChannelLevels(ladders, level_indices)

    def footprint(self, features: Ints) -> Footprint:
        """Return the memory that these features take from a head's, with the code of both."""
        frames, stage = self.stages_for(features)
        flash_bytes = window_cost(frames, stage, self.framing.hop, self.cpu).flash_bytes
        return Footprint(flash_bytes + HEAD_CODE_BYTES, _ram_bytes(frames, stage))

    def in_front_of(self, lowered: Lowered) -> Lowered:
        """Return a classifier of these features as one of samples.

        Features are whole numbers within int16, so the classifier's own scale changes nothing.
        """
        frames, stage = self.stages_for(lowered.inputs)
        stages = [stage, *lowered.stages]
        return Lowered(self.inputs, self.scale, [frames, *stages] if frames else stages)

    def stages_for(self, features: Ints) -> tuple[Frames | None, Features]:
        """Return the stages that compute just these features."""
        stage = self.stage.take(features)
        frames = self.catalogue.frames
        if frames is None:
            return None, stage
        return frames.take(stage.used_inputs), stage.without_unused_inputs()

    def _stage_inputs(self, readings: Floats) -> Ints:
        values = self._window_scale.apply(readings)
        return self.catalogue.frames.apply(values) if self.catalogue.frames else values

    def _power_budget(self, training: TrainingSet, budget: FeatureBudget) -> PowerBudget:
        """Return the budget as a learner takes it. It always allows one feature that varies."""
        ladders = self._ladders
        share = min(budget.max_features / ladders.channel_count, 1)
        varying = Binning.of(training, ladders, FEATURE_BITS).varying
        cheapest = ladders.costs[varying, 0].min(initial=ladders.full_cost) / ladders.full_cost
        max_power = max(budget.cost_share * share, 1.01 * cheapest)
        return PowerBudget(ladders, max_power, budget.max_features)

    def _ranked(self, training: TrainingSet, memory: Memory) -> Ints:
        def rank() -> Ints:
            shared = training.whole.cache.get(
                "shared costs",
                lambda: SharedCosts.of(self.catalogue.frames, self.stage, training.n_classes),
            )
            ram_bytes = SIGNALS_SHARE_OF_RAM * memory.ram_bytes
            return ranked_features(Scatter.of(training), shared, MAX_FEATURES, ram_bytes)

        return training.cache.get(("ranked", memory.ram_bytes), rank)

    def _fits(self, features: Ints, n_classes: int, budget: FeatureBudget, memory: Memory) -> bool:
        """Whether these features and a linear head keep within the limits, their code included."""
        frames, stage = self.stages_for(features)
        front = window_cost(frames, stage, self.framing.hop, self.cpu)
        head, head_ram_bytes = linear_head_cost(len(features), n_classes, self.cpu)
        instructions = front.instructions
        if stage.dynamic_range:  # all bands are computed anyway, so they are outside the budget
            instructions = window_cost(None, stage, 1, self.cpu).instructions
        ram_bytes = _ram_bytes(frames, stage) + head_ram_bytes
        spare_bytes = min(SPARE_RAM_BYTES, memory.ram_bytes / 4)
        return (
            instructions + head.instructions <= budget.max_instructions
            and front.flash_bytes + head.flash_bytes <= FLASH_SHARE * memory.flash_bytes
            and ram_bytes + 4 * len(stage.signals) + spare_bytes <= memory.ram_bytes
        )

    @cached_property
    def _window_scale(self) -> InputScale:
        return self.scale.repeated(self.framing.samples)

    @cached_property
    def _ladders(self) -> Ladders:
        singles = (self.stage.take(np.array([index])) for index in range(len(self.stage.features)))
        costs = np.array([feature_instructions(single, self.cpu) for single in singles])
        return Ladders.on_or_off(JITTER, costs, FEATURE_BITS)


def _ram_bytes(frames: Frames | None, stage: Features) -> int:
    return stage.ram_bytes + (frames.ram_bytes if frames else 0)
