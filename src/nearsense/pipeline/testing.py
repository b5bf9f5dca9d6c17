"""Running the procedure on a split, and testing what it chose."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nearsense.arrays import Ints
from nearsense.data.dataset import Dataset
from nearsense.evaluation.candidate import POINTS
from nearsense.evaluation.choice import recommend
from nearsense.evaluation.cross_validation import Validated
from nearsense.evaluation.folds import count_decisions
from nearsense.evaluation.metrics import Metric, Scorer, hits_of, worse_figures
from nearsense.evaluation.replay import NOISE_DRAWS, Replay, Truth, replay, replay_guessing
from nearsense.evaluation.splits import Split, row_word
from nearsense.evaluation.training_data import TrainingData
from nearsense.hardware.noise import Purpose
from nearsense.jobs import progress, resumable_run, run_jobs
from nearsense.model.device import Conditions, Device, SwitchingDevice
from nearsense.pipeline.selection import Procedure, Target
from nearsense.search.policies import SwitchingPolicy, propose_policies, worth_offering
from nearsense.threads import single_threaded_blas

# A fold gets a process of its own if it will run this long, and its data are no larger than this.
MIN_PROCESS_S = 1.5
MAX_PROCESS_BYTES = 2**26
# On larger data, saved models are first screened on this many decisions, to this accuracy.
SCREENING_DECISIONS = 20_000
SCREENING_TOLERANCE = 0.01


@dataclass(frozen=True, eq=False)
class DeviceUnderTest:
    """A device to test. With `guess` it senses nothing, and always names that class."""

    device: Device | SwitchingDevice
    policy: SwitchingPolicy | None = None
    guess: int | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Tested:
    """Test figures under their keys in `front.json`.

    Where a saved model does worse on its own training data than cross-validation says, each figure
    is the worse of the two, and `cross_validated_accuracy` is what the folds gave. In
    `n_guessed_folds` of them no point was that cheap, so one class was always named.
    """

    under_test: DeviceUnderTest
    figures: dict[str, Any]
    cross_validated_accuracy: float | None = None
    n_guessed_folds: int = 0


@dataclass(frozen=True, kw_only=True, eq=False)
class Outcome:
    """The points and baselines by series, and the policies."""

    split: Split
    data: TrainingData
    series: dict[str, list[tuple[Validated, Tested]]]
    policies: list[Tested]
    recommended: Validated
    chance_accuracy: float


@dataclass(frozen=True, eq=False)
class _Trial:
    """One device's replay on one set of test rows, and a policy's power and high share there."""

    replay: Replay
    power: float | None = None
    high_share: float = 0.0
    is_guess: bool = False


@dataclass(frozen=True, kw_only=True, eq=False)
class _CrossValidation:
    """What each fold is told. It uses `saved` only for the times of a guess."""

    split: Split
    procedure: Procedure
    targets: Sequence[Target]
    policy_powers: Sequence[float]
    saved: Sequence[Device | SwitchingDevice]
    n_jobs: int


def run_pipeline(split: Split, procedure: Procedure, n_jobs: int, scheduler: str | None) -> Outcome:
    """Choose points on the training rows, and test them on rows that no choice has seen."""
    options = procedure.options
    without_caches = (replace(split.training), replace(split.test))
    with resumable_run((procedure, split.summary, without_caches), n_jobs, scheduler):
        started_s = time.monotonic()
        data = procedure.training_data(split.training)
        front = procedure.front(data)
        points = front[POINTS]
        recommended = recommend(points, options.min_accuracy)
        policies = worth_offering(propose_policies(points, data), points, recommended)
        is_slow = time.monotonic() - started_s >= MIN_PROCESS_S
        devices = [
            DeviceUnderTest(each.fitted.device) for series in front.values() for each in series
        ]
        devices += [DeviceUnderTest(policy.device(data), policy) for policy in policies]
        tester = _Tester(split.test, options.metric, options.seed)
        if split.folds is None:
            progress(f"Testing on {split.summary.test_rows:,} {row_word(split.test)}")
            by_fold = [tester.trials(devices, np.arange(len(split.test)))]
        else:
            plan = _CrossValidation(
                split=split,
                procedure=procedure,
                targets=procedure.targets(front),
                policy_powers=[policy.power for policy in policies],
                saved=[under_test.device for under_test in devices],
                n_jobs=1 if scheduler else n_jobs,
            )
            progress(f"Doing all that again without each of {split.folds.count} folds, to test")
            in_processes = is_slow and split.training.X.nbytes <= MAX_PROCESS_BYTES
            by_fold = run_jobs(_test_fold, plan, range(split.folds.count), in_processes)
        by_device = list(zip(*by_fold, strict=True))
        tested = list(map(tester.tested, devices, by_device, strict=True))
        if split.folds is not None:
            rows = np.flatnonzero(split.folds.is_scored_class[split.test.class_index])
            tested = tester.capped_by_saved_models(tested, rows)
    in_turn = iter(tested)
    return Outcome(
        split=split,
        data=data,
        series={name: [(each, next(in_turn)) for each in some] for name, some in front.items()},
        policies=list(in_turn),
        recommended=recommended,
        chance_accuracy=tester.scorer(by_device[0]).chance_accuracy,
    )


def test_device(
    device: Device, dataset: Dataset, metric: Metric, seed: int
) -> tuple[Tested, float]:
    """Return the figures of a device that was made elsewhere, and the chance accuracy."""
    tester = _Tester(dataset, metric, seed)
    under_test = DeviceUnderTest(device)
    trials = tester.trials([under_test], np.arange(len(dataset)))
    return tester.tested(under_test, trials), tester.scorer(trials).chance_accuracy


def _test_fold(plan: _CrossValidation, fold: int) -> list[_Trial]:
    """Run the whole procedure without a fold, and test what it chose on that fold."""
    folds = plan.split.folds
    assert folds is not None
    dataset = plan.split.training
    options = plan.procedure.options
    # The folds of the last round share out the cores that no other fold will need.
    n_at_once = min(folds.count - fold // plan.n_jobs * plan.n_jobs, plan.n_jobs)
    with single_threaded_blas(-(-plan.n_jobs // n_at_once)):
        data = plan.procedure.training_data(dataset.rows(folds.fold_of_row != fold))
        fitted, policies = plan.procedure.refit(data, plan.targets, plan.policy_powers)
        found = [DeviceUnderTest(each.device) if each else None for each in fitted]
        found += [DeviceUnderTest(each.device(data), each) if each else None for each in policies]
        commonest = int(data.dataset.rows_per_class().argmax())
        devices = [
            under_test or DeviceUnderTest(saved, guess=commonest)
            for under_test, saved in zip(found, plan.saved, strict=True)
        ]
        tester = _Tester(dataset, options.metric, options.seed)
        return tester.trials(devices, folds.scored_rows(dataset, fold), fold)


def _high_share(policy: SwitchingPolicy, trials: Sequence[_Trial]) -> float:
    """Return its share on the test data.

    Cross-validation tests other pairs. The saved one is then stated to draw no less than they did,
    nor than it did on validation.
    """
    if len(trials) == 1:
        return trials[0].high_share
    sizes = [len(trial.replay.truth.rows) for trial in trials]
    power = np.average([trial.power or policy.power for trial in trials], weights=sizes)
    return max(policy.pair.share_at(float(power)), policy.high_share)


@dataclass(frozen=True, eq=False)
class _Tester:
    dataset: Dataset
    metric: Metric
    seed: int
    scorers: dict[tuple[Truth, ...], Scorer] = field(default_factory=dict)

    def trials(
        self,
        devices: Sequence[DeviceUnderTest],
        rows: Ints,
        fold: int = 0,
        n_draws: int = NOISE_DRAWS,
    ) -> list[_Trial]:
        conditions = Conditions(seed=(self.seed, Purpose.TEST, fold), n_draws=n_draws)
        sensing = [each.device for each in devices if each.guess is None]
        replays = iter(replay(sensing, self.dataset, rows, conditions))

        def trial(under_test: DeviceUnderTest) -> _Trial:
            if under_test.guess is not None:
                device = under_test.device
                guessed = replay_guessing(device, under_test.guess, self.dataset, rows, conditions)
                return _Trial(guessed, is_guess=True)
            replayed = next(replays)
            is_high = replayed.decisions.is_high
            if under_test.policy is None or is_high is None or not is_high.size:
                return _Trial(replayed)
            high_share = float(is_high.mean())
            return _Trial(replayed, under_test.policy.pair.power_at(high_share), high_share)

        return list(map(trial, devices))

    def scorer(self, trials: Sequence[_Trial]) -> Scorer:
        truths = tuple(trial.replay.truth for trial in trials)
        if truths not in self.scorers:
            self.scorers[truths] = Scorer(self.dataset, truths, self.metric)
        return self.scorers[truths]

    def tested(self, under_test: DeviceUnderTest, trials: Sequence[_Trial]) -> Tested:
        """Return a device's figures over all its trials."""
        figures = self.scorer(trials).figures([trial.replay for trial in trials])
        if policy := under_test.policy:
            figures |= policy.pair.figures_at(_high_share(policy, trials))
        n_guessed = sum(trial.is_guess for trial in trials)
        return Tested(under_test=under_test, figures=figures, n_guessed_folds=n_guessed)

    def capped_by_saved_models(self, tested: Sequence[Tested], rows: Ints) -> list[Tested]:
        """Cross-validation tests other fits. The saved one does no better than on its own rows."""
        suspects = list(tested)
        n_decisions = count_decisions(self.dataset, rows)
        if n_decisions > SCREENING_DECISIONS:
            is_table = self.dataset.windowing is None
            some = rows[:: n_decisions // SCREENING_DECISIONS] if is_table else rows
            suspects = list(self._worse_on(tested, some, 1, SCREENING_TOLERANCE))
        worse = self._worse_on(suspects, rows, NOISE_DRAWS, 0)

        def capped(each: Tested) -> Tested:
            own = self.tested(each.under_test, [worse[each]])
            figures = worse_figures(each.figures, own.figures)
            accuracy = each.figures["test_accuracy"]
            return replace(each, figures=figures, cross_validated_accuracy=accuracy)

        return [capped(each) if each in worse else each for each in tested]

    def _worse_on(
        self, tested: Sequence[Tested], rows: Ints, n_draws: int, tolerance: float
    ) -> dict[Tested, _Trial]:
        """Return the trials of those that fall below their figure plus a tolerance."""
        trials = self.trials([each.under_test for each in tested], rows, n_draws=n_draws)
        worse = {}
        for each, trial in zip(tested, trials, strict=True):
            accuracy = self.scorer([trial]).accuracy(hits_of([trial.replay]))
            if accuracy < each.figures["test_accuracy"] + tolerance:
                worse[each] = trial
        return worse
