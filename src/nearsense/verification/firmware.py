"""An exported folder, read and built."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from nearsense.arrays import Ints
from nearsense.codegen.cost import DEFAULT_CPU
from nearsense.codegen.device_file import DEVICE_FILE, DeviceFile
from nearsense.codegen.export_folder import Manifest, digest, is_generated, read_manifest
from nearsense.codegen.library import units_of
from nearsense.codegen.loop_cost import plan_loop
from nearsense.hardware.loop import SensorLoop
from nearsense.model.model import IntegerModel
from nearsense.model.stored import damaged
from nearsense.model.switch import Switch
from nearsense.verification.toolchain import Program, build


@dataclass(frozen=True, eq=False)
class Firmware:
    """It has a `device` if it has a sensor loop."""

    folder: Path
    manifest: Manifest
    whole: IntegerModel | Switch
    device: DeviceFile | None

    @classmethod
    def read(cls, folder: str | os.PathLike[str]) -> Self:
        folder = Path(folder).expanduser()
        manifest = read_manifest(folder)
        low = _read_model(folder / "model.json")
        whole: IntegerModel | Switch = low
        if manifest.margin is not None:
            high = _read_model(folder / "model_high.json")
            whole = Switch(low, high, manifest.margin, bool(manifest.stops_early))
        device = DeviceFile.read(folder) if DEVICE_FILE in manifest.files else None
        if device and len(device.setups) != len(units_of(whole, manifest.name)):
            raise damaged(folder / DEVICE_FILE, "it is for another model")
        return cls(folder, manifest, whole, device)

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def units(self) -> dict[str, IntegerModel]:
        return units_of(self.whole, self.name)

    @property
    def cpu(self) -> str:
        """The core that it was priced for."""
        if self.device:
            return self.device.setups[0].board.mcu.core
        return self.manifest.cpu or DEFAULT_CPU

    @cached_property
    def loop(self) -> SensorLoop:
        assert self.device is not None
        return plan_loop(self.device.setups, list(self.units.values()))

    def build(self, cpu: str, probe: str = "", probe_functions: Sequence[str] = ()) -> Program:
        """Link its public functions, and any C that drives them."""
        functions = self._public_functions()
        stems = {self.name, *self.units, *[f"{self.name}_device"] * (self.device is not None)}
        # The compiler stumbles on quotes and backslashes in a path, so it gets copies.
        with tempfile.TemporaryDirectory() as scratch:
            for file in (stem + suffix for stem in stems for suffix in (".c", ".h")):
                Path(scratch, file).write_bytes((self.folder / "src" / file).read_bytes())
            if probe:
                Path(scratch, "0probe.c").write_text(probe)
            sources = sorted(Path(scratch).glob("*.c"))
            kept = [*functions, *probe_functions]
            program = build(sources, kept, cpu, source=self.folder / "src")
        defined = {symbol for symbol, (address, _) in program.symbols.items() if address}
        if missing := set(functions) - defined:
            raise damaged(self.folder / "src", f"it lacks {min(missing)}")
        return program

    def edited_files(self) -> list[str]:
        return [
            path
            for path, exported_hash in self.manifest.files.items()
            if is_generated(path)
            and (self.folder / path).is_file()
            and digest((self.folder / path).read_bytes()) != exported_hash
        ]

    def real_rows(self) -> list[Ints]:
        """Return any inputs that the export was given for the first model."""
        path = self.folder / "extras/vectors.csv"
        if not path.is_file():
            return []
        try:
            rows = np.loadtxt(path, np.int16, delimiter=",", ndmin=2)
        except ValueError as error:
            raise damaged(path, str(error)) from None
        width = next(iter(self.units.values())).width
        if rows.shape[1] != width:
            raise damaged(path, f"a row has {rows.shape[1]} inputs, not {width}")
        return [rows]

    def _public_functions(self) -> list[str]:
        name = self.name
        functions = []
        for unit, model in self.units.items():
            for call in model.calls:
                functions.append(f"{unit}_{call}")
                if "predict" in call:
                    functions.append(f"{unit}_{call.replace('predict', 'scores')}")
        if isinstance(self.whole, Switch):
            has_windows = self.whole.low.framing is not None
            functions += [f"{name}_push", f"{name}_is_high"] if has_windows else [f"{name}_try"]
        if self.device:
            functions += [f"{name}_device_init", f"{name}_device_step"]
        return functions


def _read_model(path: Path) -> IntegerModel:
    return IntegerModel.parse(path, path.read_bytes())
