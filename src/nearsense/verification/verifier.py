"""`verify`: the exported C, run on an emulated core, against the Python model."""

import logging
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nearsense.arrays import Ints
from nearsense.codegen.cost import DEFAULT_CPU
from nearsense.codegen.export_folder import digest, is_generated, read_manifest
from nearsense.codegen.library import render, units_of
from nearsense.codegen.vectors import input_rows, sweeping_rows
from nearsense.model.model import IntegerModel
from nearsense.model.stored import damaged
from nearsense.model.switch import Switch
from nearsense.verification.checks import Checks, max_instructions
from nearsense.verification.toolchain import Program, build

log = logging.getLogger("nearsense")

# Slow models get fewer rows, down to the least here, to keep within these many instructions.
ROWS, CHECKED_INSTRUCTIONS = (60, 600), 3e8
COUNTED_ROWS, COUNTED_INSTRUCTIONS = (6, 600), 1e7


@dataclass(frozen=True, kw_only=True)
class Verification:
    """What `verify` found.

    Attributes
    ----------
    mismatches : int
        The rows, of `rows`, on which a score or the class differed. `fault` describes the first.
    flash_bytes, ram_bytes : int
        Code and tables; and the deepest stack, with a stream's state.
    instructions : int
        The most that one call took, on at least six rows. `calls` gives that for each function.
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


def verify(folder: str | os.PathLike[str], cpu: str = DEFAULT_CPU) -> Verification:
    """Build an exported folder for "cortex-m0plus", "cortex-m4" or "rv32imc", and run it."""
    folder = Path(folder).expanduser()
    manifest = read_manifest(folder)
    name, opened = manifest.name, _read_model(folder / "model.json")
    whole: IntegerModel | Switch = opened
    if manifest.margin is not None:
        whole = Switch(opened, _read_model(folder / "model_high.json"), manifest.margin)
    units = units_of(whole, name)
    log.info("Building for %s", cpu)
    program = _build(folder, name, whole, cpu)
    from nearsense.verification.emulator import Core, Crash

    counter, checks, calls = Core(program, counts=True), Checks(), dict[str, int]()
    state_bytes, rows = 0, {}

    def probed(unit: str, width: str, scores: int) -> Core:
        nonlocal state_bytes
        if "push" not in opened.calls:
            return Core(program, counts=False)
        own = _build(
            folder, name, whole, cpu, render("probe.c", name=unit, width=width, scores=scores)
        )
        state_bytes = max(state_bytes, own.symbols["probe_state"][1])
        return Core(own, counts=False)

    try:
        for unit, model in units.items():
            work = 4 * model.operations + 8 * (
                model.projection.matrix.size if model.projection else 0
            )
            rows[unit] = input_rows(model, int(np.clip(CHECKED_INSTRUCTIONS / work, *ROWS)))
            every = np.vstack([rows[unit], sweeping_rows(model), *_real_rows(folder, model)])
            log.info("ChipConfig %s rows", f"{len(every):,}")
            checks.model(
                probed(unit, str(model.sample_width), len(model.classes)), unit, model, every
            )
            counted = rows[unit][: int(np.clip(COUNTED_INSTRUCTIONS / work, *COUNTED_ROWS))]
            calls |= max_instructions(counter, unit, model, counted)
        if isinstance(whole, Switch):
            width = (
                f"{name}_is_high(&probe_state) ? {whole.high.sample_width} : {opened.sample_width}"
            )
            checks.switch(probed(name, width, 0), name, whole, *rows.values())
    except Crash as crash:
        checks.rows, checks.mismatches = checks.rows + 1, checks.mismatches + 1
        checks.fault = f"{crash}."
    # A compressive model's longest call has a state of its own on the stack.
    state_bytes *= opened.projection is None
    return Verification(
        cpu=cpu,
        mismatches=checks.mismatches,
        rows=checks.rows,
        flash_bytes=program.flash_bytes,
        ram_bytes=counter.stack_bytes + program.static_ram_bytes + state_bytes,
        instructions=max(calls.values(), default=0),
        calls=calls,
        fault=checks.fault,
        edited=[
            path
            for path, due in manifest.files.items()
            if is_generated(path)
            and (folder / path).is_file()
            and digest((folder / path).read_bytes()) != due
        ],
    )


def _read_model(path: Path) -> IntegerModel:
    return IntegerModel.parse(path, path.read_bytes())


def _build(
    folder: Path, name: str, whole: IntegerModel | Switch, cpu: str, probe: str = ""
) -> Program:
    units = units_of(whole, name)
    kept = [
        f"{unit}_{function}"
        for unit, model in units.items()
        for call in model.calls
        for function in dict.fromkeys((call, call.replace("predict", "scores")))
    ]
    if isinstance(whole, Switch):
        kept += [f"{name}_push", f"{name}_is_high"] if whole.low.framing else [f"{name}_try"]
    # The compiler stumbles on quotes and backslashes in a path, so it gets copies.
    with tempfile.TemporaryDirectory() as scratch:
        for file in (f"{unit}.{suffix}" for unit in {name, *units} for suffix in "ch"):
            Path(scratch, file).write_bytes((folder / "src" / file).read_bytes())
        if probe:
            Path(scratch, "0probe.c").write_text(probe)
        sources = sorted(Path(scratch).glob("*.c"))
        program = build(sources, kept + ["probe_stream"] * bool(probe), cpu, source=folder / "src")
    if missing := set(kept) - {name for name, (address, _) in program.symbols.items() if address}:
        raise damaged(folder / "src", f"it lacks {min(missing)}")
    return program


def _real_rows(folder: Path, model: IntegerModel) -> list[Ints]:
    if not (path := folder / "extras/vectors.csv").is_file():
        return []
    try:
        rows = np.loadtxt(path, np.int16, delimiter=",", ndmin=2)
    except ValueError as error:
        raise damaged(path, str(error)) from None
    if rows.shape[1] != model.width:
        raise damaged(path, f"a row has {rows.shape[1]} inputs, not {model.width}")
    return [rows]
