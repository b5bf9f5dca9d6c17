"""`verify`: the exported C, run on an emulated core, against the Python model."""

import logging
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nearsense.arrays import Ints
from nearsense.codegen.cost import DEFAULT_CPU
from nearsense.codegen.export_folder import Manifest, digest, is_generated, read_manifest
from nearsense.codegen.library import render, units_of
from nearsense.codegen.vectors import input_rows, sweeping_rows
from nearsense.model.model import IntegerModel
from nearsense.model.stored import damaged
from nearsense.model.switch import Switch
from nearsense.verification.checks import Checks, max_instructions
from nearsense.verification.toolchain import Program, build

log = logging.getLogger("nearsense")

# The minimum and maximum rows. Slow models get fewer, to keep within these many instructions.
ROWS = (60, 600)
CHECKED_INSTRUCTIONS = 3e8
COUNTED_ROWS = (6, 600)
COUNTED_INSTRUCTIONS = 1e7
INSTRUCTIONS_PER_OPERATION = 4
INSTRUCTIONS_PER_MATRIX_ENTRY = 8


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
        Of the longest call, over at least six rows. `calls` gives that for each function.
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
    name = manifest.name
    first_model = _read_model(folder / "model.json")
    whole: IntegerModel | Switch = first_model
    if manifest.margin is not None:
        whole = Switch(first_model, _read_model(folder / "model_high.json"), manifest.margin)
    log.info("Building for %s", cpu)
    program = _build(folder, name, whole, cpu)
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
        probed_program = _build(folder, name, whole, cpu, probe)
        _, size = probed_program.symbols["probe_state"]
        state_bytes = max(state_bytes, size)
        return Core(probed_program, counts=False)

    try:
        for unit, model in units_of(whole, name).items():
            rows[unit] = input_rows(model, _row_count(model, CHECKED_INSTRUCTIONS, ROWS))
            all_rows = np.vstack([rows[unit], sweeping_rows(model), *_real_rows(folder, model)])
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
    return Verification(
        cpu=cpu,
        mismatches=checks.mismatches,
        rows=checks.rows,
        flash_bytes=program.flash_bytes,
        ram_bytes=counting_core.stack_bytes + program.static_ram_bytes + state_bytes,
        instructions=max(calls.values(), default=0),
        calls=calls,
        fault=checks.fault,
        edited=_edited_files(folder, manifest),
    )


def _row_count(model: IntegerModel, instructions: float, limits: tuple[int, int]) -> int:
    """Return about how many rows take this many instructions, within the limits."""
    per_row = INSTRUCTIONS_PER_OPERATION * model.operations
    if model.projection:
        per_row += INSTRUCTIONS_PER_MATRIX_ENTRY * model.projection.matrix.size
    return int(np.clip(instructions / per_row, *limits))


def _edited_files(folder: Path, manifest: Manifest) -> list[str]:
    return [
        path
        for path, exported_hash in manifest.files.items()
        if is_generated(path)
        and (folder / path).is_file()
        and digest((folder / path).read_bytes()) != exported_hash
    ]


def _read_model(path: Path) -> IntegerModel:
    return IntegerModel.parse(path, path.read_bytes())


def _build(
    folder: Path, name: str, whole: IntegerModel | Switch, cpu: str, probe: str = ""
) -> Program:
    functions = _public_functions(whole, name)
    kept = [*functions, "probe_stream"] if probe else functions
    # The compiler stumbles on quotes and backslashes in a path, so it gets copies.
    with tempfile.TemporaryDirectory() as scratch:
        for unit in {name, *units_of(whole, name)}:
            for file in (f"{unit}.c", f"{unit}.h"):
                Path(scratch, file).write_bytes((folder / "src" / file).read_bytes())
        if probe:
            Path(scratch, "0probe.c").write_text(probe)
        sources = sorted(Path(scratch).glob("*.c"))
        program = build(sources, kept, cpu, source=folder / "src")
    defined = {symbol for symbol, (address, _) in program.symbols.items() if address}
    if missing := set(functions) - defined:
        raise damaged(folder / "src", f"it lacks {min(missing)}")
    return program


def _public_functions(whole: IntegerModel | Switch, name: str) -> list[str]:
    functions = []
    for unit, model in units_of(whole, name).items():
        for call in model.calls:
            functions.append(f"{unit}_{call}")
            if "predict" in call:
                functions.append(f"{unit}_{call.replace('predict', 'scores')}")
    if isinstance(whole, Switch):
        functions += [f"{name}_push", f"{name}_is_high"] if whole.low.framing else [f"{name}_try"]
    return functions


def _real_rows(folder: Path, model: IntegerModel) -> list[Ints]:
    path = folder / "extras/vectors.csv"
    if not path.is_file():
        return []
    try:
        rows = np.loadtxt(path, np.int16, delimiter=",", ndmin=2)
    except ValueError as error:
        raise damaged(path, str(error)) from None
    if rows.shape[1] != model.width:
        raise damaged(path, f"a row has {rows.shape[1]} inputs, not {model.width}")
    return [rows]
