"""The sensor loop on an emulated core, wired to chip models, with its time and work counted."""

import copy
import struct
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nearsense.arrays import Ints
from nearsense.hardware.board import Activity, Board
from nearsense.verification.chips.bmi270 import STAND_IN_INIT_DATA
from nearsense.verification.chips.chip import Chip, Forbidden, Motion, NoAnswer, Samples
from nearsense.verification.emulator import PAGE_BYTES, Core
from nearsense.verification.toolchain import RAM_START, Program

# `device_probe.c` writes here to have a transfer made, and one word on to wait.
DOORBELL = 0x4000_0000
PROBE_FUNCTIONS = ("probe_init", "probe_step")
PROBE_CALL = struct.Struct("<iIIII")
PROBE_RESULT = struct.Struct("<I?3xI")
PROBE_PUSH = struct.Struct("<II")
MAX_TRANSFER_BYTES = 2**16


@dataclass(frozen=True, kw_only=True, eq=False)
class Step:
    """One call of the loop: what it returned, and the `samples` that it read of each chip.

    `inputs` are what it decoded them to, with a row for each push into the model.
    """

    result: int
    is_high: bool
    woke_s: float
    ended_s: float
    sleep_s: float
    until_interrupt: bool
    samples: Sequence[Sequence[Samples]]
    inputs: Ints


@dataclass(frozen=True, eq=False)
class Snapshot:
    ram: bytes
    chips: Sequence[Chip]
    last_step: Step


class EmulatedDevice:
    """`motions` are what each chip feels. `activity` and `instructions` count from power-up."""

    def __init__(
        self, program: Program, board: Board, chips: Sequence[Chip], motions: Sequence[Motion]
    ) -> None:
        self.board = board
        self.chips = chips
        self.motions = motions
        self.now_s = 0.0
        self.activity = Activity()
        self.instructions = 0
        self.last_step: Step | None = None
        self.core = Core(program, counts=True)
        self.core.machine.mmio_map(DOORBELL, PAGE_BYTES, None, None, self._ring, None)
        self.core.call("probe_init", self.core.place(np.frombuffer(STAND_IN_INIT_DATA, np.uint8)))
        push_address, self._sample_bytes = self._unpack(PROBE_PUSH, "probe_push")
        self._pushed = bytearray()
        self.core.on_entry(push_address, self._keep_sample)

    def step(self, late_s: float = 0.0) -> Step:
        """Sleep as long as the last step asked, and any longer, and then make the next."""
        if last := self.last_step:
            wake_s = last.ended_s + last.sleep_s
            if last.until_interrupt:
                wake_s = min(wake_s, self.chips[0].interrupt_s())
            self._advance(max(wake_s, self.now_s) + late_s)
        woke_s = self.now_s
        self._spend(Activity(wake_ups=1))
        result = self.core.call("probe_step")
        self._spend(self._computing())
        sleep_ms, until_interrupt, is_high = self._unpack(PROBE_RESULT, "probe_result")
        samples = [chip.samples_read for chip in self.chips]
        for chip in self.chips:
            chip.samples_read = []
        pushed = bytes(self._pushed)
        self._pushed.clear()
        self.last_step = Step(
            result=result,
            is_high=bool(is_high),
            woke_s=woke_s,
            ended_s=self.now_s,
            sleep_s=sleep_ms / 1000,
            until_interrupt=bool(until_interrupt),
            samples=samples,
            inputs=np.frombuffer(pushed, "<i2").reshape(-1, self._sample_bytes // 2),
        )
        return self.last_step

    def snapshot(self) -> Snapshot:
        assert self.last_step is not None
        ram = self.core.machine.mem_read(RAM_START, self.core.program.static_ram_bytes)
        return Snapshot(bytes(ram), copy.deepcopy(self.chips), self.last_step)

    def restore(self, snapshot: Snapshot) -> None:
        self.core.machine.mem_write(RAM_START, snapshot.ram)
        self.chips = copy.deepcopy(snapshot.chips)
        self.last_step = snapshot.last_step
        self.now_s = snapshot.last_step.ended_s

    def transfer(self, sensor: int, sent: bytes, n_received: int) -> bytes | None:
        """Return what the chip answers, or None if the transfer fails."""
        is_i2c = self.board.bus.kind == "i2c"
        # On I2C the chip's address starts a transfer, and again the part that reads.
        n_bytes = len(sent) + n_received + is_i2c * (2 if n_received else 1)
        on_the_wire = Activity(transfers=1, bus_bytes=n_bytes)
        if not n_received:  # a write takes effect at its end
            self._spend(on_the_wire)
        try:
            return self.chips[sensor].transfer(sent, n_received, self.motions[sensor])
        except NoAnswer:
            return None
        finally:
            if n_received:
                self._spend(on_the_wire)

    def _ring(self, _machine: object, offset: int, _size: int, value: int, _data: object) -> None:
        self._spend(self._computing())
        if offset:
            self._spend(Activity(wait_us=value))
            return
        machine = self.core.machine
        sensor, sent_at, n_sent, received_at, n_received = self._unpack(PROBE_CALL, "probe_call")
        if not 0 <= sensor < len(self.chips) or n_sent + n_received > MAX_TRANSFER_BYTES:
            raise Forbidden(f"The loop asked sensor {sensor} for {n_sent + n_received:,} bytes")
        received = self.transfer(sensor, bytes(machine.mem_read(sent_at, n_sent)), n_received)
        if received:
            machine.mem_write(received_at, received)
        result_at = self.core.program.symbols["probe_call"][0] + PROBE_CALL.size
        machine.mem_write(result_at, struct.pack("<i", received is None))

    def _keep_sample(self, *_hooked: object) -> None:
        machine = self.core.machine
        self._pushed += machine.mem_read(
            machine.reg_read(self.core.arguments[1]), self._sample_bytes
        )

    def _computing(self) -> Activity:
        """Take what the core has counted so far."""
        core = self.core
        per_instruction = self.board.mcu.cycles_per_instruction
        cycles = per_instruction * core.instructions if per_instruction else core.cycles
        self.instructions += core.instructions
        core.instructions = 0
        core.cycles = 0
        return Activity(cycles=cycles)

    def _spend(self, activity: Activity) -> None:
        self.activity += activity
        self._advance(self.now_s + self.board.busy_s(activity))

    def _advance(self, now_s: float) -> None:
        self.now_s = now_s
        for chip in self.chips:
            chip.advance(now_s)

    def _unpack(self, layout: struct.Struct, symbol: str) -> tuple[int, ...]:
        address, _ = self.core.program.symbols[symbol]
        return layout.unpack(self.core.machine.mem_read(address, layout.size))
