"""Calling the functions of a program on an emulated core, and counting what they take."""

import math
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Thread
from typing import Any

import numpy as np
import unicorn
from unicorn import arm_const as arm
from unicorn import riscv_const as riscv

from nearsense.arrays import Array
from nearsense.verification.cycles import REFILL_CYCLES, Block, block_counter
from nearsense.verification.toolchain import FLASH_START, RAM_START, Program

RAM_BYTES = 2**23
STACK_BYTES = 2**20
STACK_TOP = RAM_START + RAM_BYTES
RETURN_ADDRESS = 0x0800_0000
PAGE_BYTES = 4096
ALIGNMENT_BYTES = 8
# Unused stack keeps this byte.
PAINT = 0xA5
TIME_LIMIT_S = 30
WATCHDOG_PERIOD_S = 0.2


class Crash(Exception):
    """The program faulted, or did not return."""


class Core:
    """An emulated core. With `counts`, it counts instructions and cycles, ten times slower.

    Functions whose names start with `probe_` stand in for the user's code, and are not counted.
    """

    def __init__(self, program: Program, counts: bool) -> None:
        self.program = program
        self.is_arm = program.cpu != "rv32imc"
        self.machine: Any  # Unicorn has no type information
        if self.is_arm:
            # In its M-class mode, the emulator lets an M0 run the instructions of an M4.
            self.machine = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
            is_m4 = program.cpu == "cortex-m4"
            self.machine.ctl_set_cpu_model(
                arm.UC_CPU_ARM_CORTEX_M4 if is_m4 else arm.UC_CPU_ARM_CORTEX_M0
            )
            self.pc = arm.UC_ARM_REG_PC
            self.sp = arm.UC_ARM_REG_SP
            self.link = arm.UC_ARM_REG_LR
            self.arguments = range(arm.UC_ARM_REG_R0, arm.UC_ARM_REG_R3 + 1)
        else:
            self.machine = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
            self.pc = riscv.UC_RISCV_REG_PC
            self.sp = riscv.UC_RISCV_REG_SP
            self.link = riscv.UC_RISCV_REG_RA
            self.arguments = range(riscv.UC_RISCV_REG_A0, riscv.UC_RISCV_REG_A3 + 1)
        self._load_program()
        self.free = RAM_START + program.static_ram_bytes
        self.instructions = 0
        self.cycles = 0
        self._lowest_sp = STACK_TOP
        self._blocks: dict[tuple[int, int], Block] = {}
        self._block_end = 0
        self._refill_cycles = REFILL_CYCLES[program.cpu]
        self._count_block = block_counter(program.cpu)
        if counts:
            self.machine.hook_add(unicorn.UC_HOOK_BLOCK, self._count)
        self.deadline_s = math.inf
        Thread(target=_watch, args=(weakref.ref(self),), daemon=True).start()

    def _load_program(self) -> None:
        executable = unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC
        flash_pages = len(self.program.flash) // PAGE_BYTES + 1
        self.machine.mem_map(FLASH_START, flash_pages * PAGE_BYTES, executable)
        self.machine.mem_map(RETURN_ADDRESS, PAGE_BYTES, executable)
        self.machine.mem_map(RAM_START, RAM_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)
        self.machine.mem_write(FLASH_START, self.program.flash)
        self.machine.mem_write(RAM_START, self.program.data)
        self.machine.mem_write(STACK_TOP - STACK_BYTES, bytes([PAINT]) * STACK_BYTES)

    def place(self, array: Array, address: int | None = None) -> int:
        """Copy an array into RAM, by default at a new address."""
        if address is None:
            address = math.ceil(self.free / ALIGNMENT_BYTES) * ALIGNMENT_BYTES
            self.free = address + array.nbytes
        self.machine.mem_write(address, array.astype(array.dtype.newbyteorder("<")).tobytes())
        return address

    @contextmanager
    def scratch(self) -> Iterator[None]:
        """Free, on exit, the RAM that is placed inside the block."""
        free = self.free
        yield
        self.free = free

    def read(self, address: int, shape: tuple[int, ...]) -> Array:
        """Read an array of int32."""
        content = self.machine.mem_read(address, 4 * int(np.prod(shape)))
        return np.frombuffer(content, "<i4").reshape(shape)

    def call(self, function: str, *arguments: int) -> int:
        """Run a function, and return its int result."""
        for register, value in zip(self.arguments, arguments, strict=False):
            self.machine.reg_write(register, value)
        self.machine.reg_write(self.sp, STACK_TOP)
        self.machine.reg_write(self.link, RETURN_ADDRESS | self.is_arm)
        self.instructions = 0
        self.cycles = 0
        self.deadline_s = time.monotonic() + TIME_LIMIT_S
        try:
            self.machine.emu_start(self.program.symbols[function][0], RETURN_ADDRESS)
        except unicorn.UcError as error:
            raise Crash(f"{function} crashed: {error}") from None
        finally:
            self.deadline_s = math.inf
        if self.machine.reg_read(self.pc) != RETURN_ADDRESS:
            raise Crash(f"{function} did not return")
        return int(np.uint32(self.machine.reg_read(self.arguments[0])).view(np.int32))

    def on_entry(self, function_address: int, hook: Callable[..., None]) -> None:
        address = function_address & ~1  # the lowest bit only marks Thumb code
        self.machine.hook_add(unicorn.UC_HOOK_BLOCK, hook, begin=address, end=address)

    @property
    def stack_bytes(self) -> int:
        """The deepest that any call has written, or moved the stack pointer."""
        stack = self.machine.mem_read(STACK_TOP - STACK_BYTES, STACK_BYTES)
        return max(len(stack.lstrip(bytes([PAINT]))), STACK_TOP - self._lowest_sp)

    def _count(self, _machine: object, address: int, size: int, _data: object) -> None:
        block = self._blocks.get((address, size)) or self._new_block(address, size)
        self.instructions += block.instructions
        self.cycles += block.cycles
        if address != self._block_end:
            self.cycles += self._refill_cycles
        self._block_end = address + size

    def _new_block(self, address: int, size: int) -> Block:
        self._lowest_sp = min(self._lowest_sp, self.machine.reg_read(self.sp))
        is_probe = any(
            name.startswith("probe_") and 0 <= address - (start & ~1) < length
            for name, (start, length) in self.program.symbols.items()
        )
        code = b"" if is_probe else bytes(self.machine.mem_read(address, size))
        self._blocks[address, size] = self._count_block(code)
        return self._blocks[address, size]


def _watch(reference: weakref.ref[Core]) -> None:
    """Stop a call that hangs. The emulator's own limit starts a thread for each call."""
    while core := reference():
        if time.monotonic() > core.deadline_s:
            core.machine.emu_stop()
        del core
        time.sleep(WATCHDOG_PERIOD_S)
