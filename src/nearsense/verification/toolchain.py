"""Cross-compiling C for a bare microcontroller core, with the compiler of the `mcu` extra."""

import io
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from nearsense.errors import InputError, check_choice

CPUS = {
    "cortex-m0plus": ("thumb-freestanding-eabi", "cortex_m0plus"),
    "cortex-m4": ("thumb-freestanding-eabihf", "cortex_m4+vfp4d16sp"),
    "rv32imc": ("riscv32-freestanding-none", "generic_rv32+m+c"),
}
FLAGS = ("-Os", "-ffreestanding", "-fomit-frame-pointer", "-ffunction-sections", "-fdata-sections")
FLASH_START = 0x1000_0000
RAM_START = 0x2000_0000
MAX_REASON_LENGTH = 300
LINKER_SCRIPT = f"""SECTIONS {{
  .text {FLASH_START:#x} : {{ *(.text*) *(.rodata*) *(.srodata*) }}
  . = {RAM_START:#x};
  .data : {{ *(.data*) *(.sdata*) }}
  .bss : {{ *(.bss*) *(.sbss*) }}
  /DISCARD/ : {{ *(.ARM.exidx*) *(.ARM.extab*) *(.eh_frame*) }}
}}"""


@dataclass(frozen=True, kw_only=True)
class Program:
    """A linked image. `symbols` gives each one's address and size."""

    cpu: str
    flash: bytes
    data: bytes
    static_ram_bytes: int
    symbols: dict[str, tuple[int, int]]

    @property
    def flash_bytes(self) -> int:
        return len(self.flash) + len(self.data)


def check_installed() -> None:
    if not all(map(find_spec, ("ziglang", "unicorn", "elftools", "capstone"))):
        raise InputError(
            "verify needs a cross-compiler and an emulator. Install the mcu extra: "
            'pip install ".[mcu]" in the nearsense checkout, or uv sync --extra mcu.'
        )


def build(
    sources: Sequence[Path], kept: Sequence[str], cpu: str, *flags: str, source: object = ""
) -> Program:
    """Link the `kept` symbols and all that they use. An error names the `source`."""
    check_choice("cpu", cpu, list(CPUS))
    check_installed()
    target, core = CPUS[cpu]
    with tempfile.TemporaryDirectory() as scratch:
        script = Path(scratch, "link.ld")
        elf = Path(scratch, "program.elf")
        script.write_text(f"ENTRY({kept[0]})\nEXTERN({' '.join(kept)})\n{LINKER_SCRIPT}")
        command = [sys.executable, "-m", "ziglang", "cc", "-target", target, f"-mcpu={core}"]
        command += [*FLAGS, *flags, "-g", "-Wl,--gc-sections", "-T", str(script), "-o", str(elf)]
        paths = [str(path.resolve()) for path in sources]
        # Run elsewhere, or Python would take a file in the user's folder for a module.
        result = subprocess.run([*command, *paths], capture_output=True, text=True, cwd=scratch)
        if result.returncode:
            errors = [line for line in result.stderr.splitlines() if "error" in line]
            reason = (errors or [result.stderr.strip()])[0][:MAX_REASON_LENGTH]
            reason = reason.replace(str(sources[0].parent), "")
            raise InputError(f"{source}: does not build ({reason}). Export it again.")
        return _read_elf(elf.read_bytes(), cpu)


def _read_elf(content: bytes, cpu: str) -> Program:
    from elftools.elf.elffile import ELFFile

    sections = {section.name: section for section in ELFFile(io.BytesIO(content)).iter_sections()}
    data = sections[".data"].data() if ".data" in sections else b""
    zeroed = sections[".bss"].data() if ".bss" in sections else b""
    return Program(
        cpu=cpu,
        flash=sections[".text"].data(),
        data=data,
        static_ram_bytes=len(data) + len(zeroed),
        symbols={
            symbol.name: (symbol["st_value"], symbol["st_size"])
            for symbol in sections[".symtab"].iter_symbols()
        },
    )
