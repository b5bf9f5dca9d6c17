"""Judging a replay: the same decisions as Python, no sample lost, and the current as stated."""

from typing import Any

import numpy as np

from nearsense.codegen.rendering import render
from nearsense.data.dataset import Dataset
from nearsense.hardware.loop import SensorLoop
from nearsense.model.switch import Switch
from nearsense.verification.emulated_device import DOORBELL, PROBE_FUNCTIONS
from nearsense.verification.firmware import Firmware
from nearsense.verification.loop_replay import play
from nearsense.verification.toolchain import Program
from nearsense.verification.twin import compare
from nearsense.verification.verifier import ReplayVerification, Verification

MAX_CURRENT_ERROR = 0.05


def probe_source(loop: SensorLoop, name: str) -> str:
    """Return the C that stands in for the user's."""
    init_sensors = [each.sensor for each in loop.sensors if each.tables.init_data]
    return render("device_probe.c", name=name, doorbell=DOORBELL, init_sensors=init_sensors)


def build_loop(firmware: Firmware, cpu: str) -> Program:
    return firmware.build(cpu, probe_source(firmware.loop, firmware.name), PROBE_FUNCTIONS)


def verify_loop(firmware: Firmware, dataset: Dataset, found: Verification) -> ReplayVerification:
    """Add a replay to what was `found` of the classifier."""
    assert firmware.device is not None
    whole = firmware.whole
    period_s = whole.period_s if isinstance(whole, Switch) else None
    playback = play(build_loop(firmware, found.cpu), firmware.loop, dataset, period_s)
    n_decisions = playback.n_decisions
    compared = [compare(whole, decisions) for decisions in playback.decisions]
    mismatches = sum(int(is_wrong.sum()) for is_wrong, _ in compared)
    high_share = sum(int(is_high.sum()) for _, is_high in compared) / max(n_decisions, 1)
    currents = playback.currents(firmware.loop)
    stated_ua = None
    if found.cpu == firmware.cpu:
        ends_ua = firmware.device.stated_ua
        stated_ua = float(np.interp(high_share, [0, 1], [ends_ua[0], ends_ua[-1]]))

    faults = [found.fault, playback.fault]
    if mismatches:
        faults.append(f"The loop and Python differ on {mismatches:,} of {n_decisions:,} decisions.")
    if playback.lost_samples:
        faults.append(f"The loop lost {playback.lost_samples:,} samples.")
    if currents and stated_ua and abs(stated_ua / currents.total_ua - 1) > MAX_CURRENT_ERROR:
        faults.append(f"It draws {currents.total_ua:.3g} µA, where the run states {stated_ua:.3g}.")
    changed: dict[str, Any] = {
        "mismatches": found.mismatches + mismatches,
        "ram_bytes": max(found.ram_bytes, playback.ram_bytes),
        "fault": " ".join(filter(None, faults)) or None,
    }
    return ReplayVerification(
        **vars(found) | changed,
        decisions=n_decisions,
        accuracy=playback.n_right / n_decisions if n_decisions else None,
        lost_samples=playback.lost_samples,
        sensor_ua=currents.sensor if currents else None,
        mcu_ua=currents.mcu_ua if currents else None,
        power=currents.total_ua if currents else None,
        currents_ua=currents,
        stated_power=stated_ua,
        high_share=high_share,
    )
