"""`verify`: the exported C, run on an emulated core, against the Python model."""

import logging
from dataclasses import dataclass

import numpy as np

from nearsense.arrays import Ints
from nearsense.codegen.rendering import render
from nearsense.codegen.vectors import input_rows, sweeping_rows
from nearsense.hardware.board import Currents
from nearsense.model.model import IntegerModel
from nearsense.model.switch import Switch
from nearsense.verification.checks import Checks, max_instructions
from nearsense.verification.firmware import Firmware

log = logging.getLogger("nearsense")

# The minimum and maximum rows. Slow models get fewer, to keep within these many instructions.
ROWS = (60, 600)
CHECKED_INSTRUCTIONS = 3e8
COUNTED_ROWS = (6, 600)
COUNTED_INSTRUCTIONS = 1e7
# Long windows get fewer still.
MAX_VALUES = 2_000_000
MIN_ROWS = 6
INSTRUCTIONS_PER_OPERATION = 4
INSTRUCTIONS_PER_MATRIX_ENTRY = 8


@dataclass(frozen=True, kw_only=True)
class Verification:
    """What `verify` found.

    Attributes
    ----------
    mismatches : int
        The rows, of `rows`, on which a score or the class differed, and the replayed decisions
        that did.
    fault : str or None
        What went wrong. The firmware passed if there is none.
    flash_bytes, ram_bytes : int
        Code, tables and initialisation data; and the deepest stack, with a stream's state. The
        RAM of a sensor loop counts only in a replay.
    instructions : int
        Of the longest call, over at least six rows, or with window features of all calls for one
        decision. `calls` gives that for each function.
    edited : list of str
        Generated files that are no longer as they were exported.
    """

    cpu: str
    mismatches: int
    rows: int
    flash_bytes: int
    ram_bytes: int
    instructions: int
    calls: dict[str, int]
    fault: str | None
    edited: list[str]


@dataclass(frozen=True, kw_only=True)
class ReplayVerification(Verification):
    """What `verify` also finds in a replay. Currents are None if no period was completed.

    Attributes
    ----------
    accuracy : float or None
        The share of the `decisions` that were right.
    sensor_ua, mcu_ua, power, currents_ua
        As a point has them, but counted.
    stated_power : float or None
        That of the run: for a policy, at this replay's `high_share`. None on another core.
    """

    decisions: int
    accuracy: float | None
    lost_samples: int
    sensor_ua: float | None
    mcu_ua: float | None
    power: float | None
    currents_ua: Currents | None
    stated_power: float | None
    high_share: float


def verify_models(firmware: Firmware, cpu: str) -> Verification:
    """Run every function of the classifier on made-up rows."""
    name = firmware.name
    whole = firmware.whole
    first_model = next(iter(firmware.units.values()))
    log.info("Building for %s", cpu)
    program = firmware.build(cpu)
    from nearsense.verification.emulator import Core, Crash

    counting_core = Core(program, counts=True)
    checks = Checks()
    calls: dict[str, int] = {}
    rows: dict[str, Ints] = {}
    state_bytes = 0

    def probed_core(unit: str, width: str, scores: int) -> Core:
        """Return a core to check with. A streaming model gets C that feeds it samples."""
        nonlocal state_bytes
        if "push" not in first_model.calls:
            return Core(program, counts=False)
        probe = render("probe.c", name=unit, width=width, scores=scores)
        probed_program = firmware.build(cpu, probe, ["probe_stream"])
        _, size = probed_program.symbols["probe_state"]
        state_bytes = max(state_bytes, size)
        return Core(probed_program, counts=False)

    try:
        for unit, model in firmware.units.items():
            rows[unit] = input_rows(model, _row_count(model, CHECKED_INSTRUCTIONS, ROWS))
            real_rows = firmware.real_rows() if model is first_model else []
            all_rows = np.vstack([rows[unit], sweeping_rows(model), *real_rows])
            log.info("Running %s rows", f"{len(all_rows):,}")
            core = probed_core(unit, str(model.sample_width), len(model.classes))
            checks.model(core, unit, model, all_rows)
            counted_rows = rows[unit][: _row_count(model, COUNTED_INSTRUCTIONS, COUNTED_ROWS)]
            calls |= max_instructions(counting_core, unit, model, counted_rows)
        if isinstance(whole, Switch):
            is_high = f"{name}_is_high(&probe_state)"
            width = f"{is_high} ? {whole.high.sample_width} : {whole.low.sample_width}"
            checks.switch(probed_core(name, width, 0), name, whole, *rows.values())
    except Crash as crash:
        checks.rows += 1
        checks.mismatches += 1
        checks.fault = f"{crash}."
    if first_model.projection is not None:
        state_bytes = 0  # its longest call has a state on the stack, which is counted there
    init_data_bytes = firmware.device.setups[-1].init_data_bytes if firmware.device else 0
    return Verification(
        cpu=cpu,
        mismatches=checks.mismatches,
        rows=checks.rows,
        flash_bytes=program.flash_bytes + init_data_bytes,
        ram_bytes=counting_core.stack_bytes + program.static_ram_bytes + state_bytes,
        instructions=max(calls.values(), default=0),
        calls=calls,
        fault=checks.fault,
        edited=firmware.edited_files(),
    )


def _row_count(model: IntegerModel, instructions: float, limits: tuple[int, int]) -> int:
    """Return about how many rows take this many instructions, within the limits."""
    per_row = INSTRUCTIONS_PER_OPERATION * model.operations
    if model.projection:
        per_row += INSTRUCTIONS_PER_MATRIX_ENTRY * model.projection.matrix.size
    count = min(int(np.clip(instructions / per_row, *limits)), MAX_VALUES // model.width)
    return max(count, MIN_ROWS)
