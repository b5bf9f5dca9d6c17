"""The cycles that instructions take, by their class, from memory with no wait states.

The Arm figures are from DDI 0484C and DDI 0439C. RV32IMC is no one core, and its are assumed.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import capstone

type Instruction = Any  # Capstone has no type information

# Each jump, call and return takes these beyond its own, to fill the pipeline again.
REFILL_CYCLES = {"cortex-m0plus": 1, "cortex-m4": 2, "rv32imc": 2}
MULTIPLE = ("push", "pop", "ldm", "stm", "vpush", "vpop", "vldm", "vstm")
M4_DIVIDE_CYCLES = 7  # 2 to 12
RV32_DIVIDE_CYCLES = 17
M4_FLOAT_CYCLES = {"vdiv": 14, "vsqr": 14, "vfma": 3, "vfms": 3, "vmla": 3, "vmls": 3}


@dataclass(frozen=True)
class Block:
    """Instructions that run in a row."""

    instructions: int
    cycles: int


def block_counter(cpu: str) -> Callable[[bytes], Block]:
    if cpu == "rv32imc":
        mode = capstone.CS_MODE_RISCV32 | capstone.CS_MODE_RISCVC
        decoder = capstone.Cs(capstone.CS_ARCH_RISCV, mode)
    else:
        decoder = capstone.Cs(
            capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS
        )
    cycles_of = {"cortex-m0plus": _on_m0plus, "cortex-m4": _on_m4, "rv32imc": _on_rv32}[cpu]

    def count(code: bytes) -> Block:
        instructions = list(decoder.disasm(code, 0))
        pairs = zip(instructions, [None, *instructions], strict=False)
        return Block(len(instructions), sum(cycles_of(*pair) for pair in pairs))

    return count


def _on_m0plus(instruction: Instruction, _before: Instruction) -> int:
    """The chips that we price have the single-cycle multiplier."""
    name = instruction.mnemonic
    if name.startswith(MULTIPLE):
        returns = "pc" in _listed(instruction)
        return 1 + len(_listed(instruction)) + returns
    return 2 if name.startswith(("ldr", "str")) or name == "bl" else 1


def _on_m4(instruction: Instruction, before: Instruction) -> int:
    name = instruction.mnemonic
    if name.startswith(MULTIPLE):
        return 1 + len(_listed(instruction))
    if name.startswith(("ldrd", "strd")):
        return 3
    follows_load = before is not None and before.mnemonic.startswith("ldr")
    address = re.findall(r"\w+", instruction.op_str.partition("[")[2])
    if name.startswith(("ldr", "vldr", "tb")):
        return 1 if follows_load and before.op_str.partition(",")[0] not in address else 2
    if name.startswith(("str", "vstr")):
        has_immediate_offset = len(address) == 1 or "#" in instruction.op_str.split(",")[2]
        return 1 if follows_load or has_immediate_offset else 2
    if name.startswith(("sdiv", "udiv")):
        return M4_DIVIDE_CYCLES
    return M4_FLOAT_CYCLES.get(name[:4], 1)


def _on_rv32(instruction: Instruction, _before: Instruction) -> int:
    name = instruction.mnemonic.removeprefix("c.")
    if name.startswith(("div", "rem")):
        return RV32_DIVIDE_CYCLES
    return 2 if name.startswith(("lb", "lh", "lw")) else 1


def _listed(instruction: Instruction) -> Sequence[str]:
    return re.findall(r"\w+", instruction.op_str.partition("{")[2])
