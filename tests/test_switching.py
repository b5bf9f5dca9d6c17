"""Policies that step up to a costlier setting when the model is unsure."""

import numpy as np
import pytest
from helpers import blobs, motion
from random_models import random_model

from nearsense import Dataset, Front, export, tune, verify
from nearsense.codegen.vectors import input_rows, scores_of
from nearsense.model.decisions import margins
from nearsense.model.switch import Switch
from nearsense.pipeline import testing
from nearsense.verification.toolchain import CPUS


def halves(seed):
    """Clean readings tell the class exactly, and most lie far from the border."""
    X = np.random.default_rng(seed).uniform(-1, 1, (4000, 1))
    return Dataset.from_arrays(X, X[:, 0] > 0)


def test_a_policy_pays_where_noise_limits_accuracy_and_is_what_it_says(tmp_path):
    tune(halves(0), test=(test := halves(1)), method="paper").save(tmp_path / "run")
    front = Front.load(tmp_path / "run")
    policy = front.policies[-1]
    as_good = [
        point for point in front.points if point.test_accuracy >= policy.test_accuracy - 0.002
    ]
    assert policy.power < min(point.power for point in as_good) / 2
    low, high = front.point(policy.low), front.point(policy.high)

    def scores(point, seed):
        noisy = test.X.T + 2 * point.levels[0] * np.random.default_rng(seed).normal(size=4000)
        read = (np.clip((noisy + 1) * 16 // 1, 0, 31) + 0.5) / 16 - 1
        return point.model.scores(point.model.scale.apply(read))

    is_unsure = np.ptp(scores(low, 0), axis=0) < policy.margin
    labels = np.where(is_unsure, scores(high, 1), scores(low, 0)).argmax(axis=0)
    assert np.mean(labels == test.y) == pytest.approx(policy.test_accuracy, abs=0.008)
    assert low.power + is_unsure.mean() * high.power == pytest.approx(policy.power, rel=0.1)
    assert policy.evaluate(test).accuracy == np.mean(policy.predict(test.X) == test.y) > 0.97
    assert verify(policy.export(tmp_path / "fw")).mismatches == 0


def test_where_noise_does_not_limit_accuracy_none_is_offered(tmp_path):
    (quiet := tmp_path / "quiet.toml").write_text("[ladder]\nlevels = [0.001, 0.002, 0.004, 0.008]")
    data = Dataset.from_arrays(*blobs(6000, channels=1))
    assert tune(data, hardware=quiet, method="paper").policies == []


@pytest.mark.parametrize(
    ("family", "cpu"), [("tables", "cortex-m4"), *(("window", cpu) for cpu in CPUS)]
)
def test_the_switch_in_c_equals_pythons_and_a_wrong_one_is_caught(tmp_path, family, cpu):
    low, high = (random_model(family, seed, inputs, 3) for seed, inputs in ((1, 3), (2, 6)))
    if family == "window":
        low, high = (
            model.model_copy(
                update={"framing": model.framing.model_copy(update={"hop_s": 1e3, "smoothing": 1})}
            )
            for model in (low, high)
        )
    margin = int(np.median(margins(scores_of(low, input_rows(low, 100)).T))) + 1
    export(Switch(low, high, margin), tmp_path)
    assert verify(tmp_path, cpu).mismatches == 0
    source = tmp_path / "src/model.c"
    source.write_text(source.read_text().replace(f"UINT32_C({margin})", "UINT32_C(0x7fffffff)"))
    assert verify(tmp_path, cpu).mismatches > 0


def test_parts_that_are_compared_are_never_paired(monkeypatch):
    calls = []
    monkeypatch.setattr(testing, "worth_offering", lambda *arguments: calls.append(arguments) or [])
    table = motion(seconds=20)
    is_test = table.subject == "s0"
    hardware = "adxl362,bma400,lis2dw12"
    tune(table[~is_test], test=table[is_test], window_s=1, hardware=hardware, max_flash=1500)
    ((policies, points, _),) = calls

    def parts_of(*points):
        return {chip["part"] for point in points for chip in point.fitted.cost.figures["sensors"]}

    assert len(parts_of(*points)) > 1
    assert all(len(parts_of(policy.pair.low, policy.pair.high)) == 1 for policy in policies)
