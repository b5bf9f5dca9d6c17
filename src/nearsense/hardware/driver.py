"""A part's driver tables, worked out for one chip in one mode: its register accesses and frames."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from nearsense.data.units import Quantity
from nearsense.hardware.board import Activity
from nearsense.hardware.bus import Bus
from nearsense.hardware.chips import ChipConfig
from nearsense.hardware.driver_section import BitsIfRead, Driver, Readout, Step, Tag

AXES = "xyz"


@dataclass(frozen=True, kw_only=True)
class FrameValue:
    """Where a frame holds the model's `input`. `z_offset` is set if it needs correcting by Z."""

    input: int
    name: str
    offset: int
    bits: int
    z_offset: int | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class ChipDriver:
    """`inputs` gives the model's input for each channel that it uses. `sensor` numbers the chip."""

    chip: ChipConfig
    sensor: int
    bus: Bus
    inputs: Mapping[int, int]

    @cached_property
    def tables(self) -> Driver:
        return self.chip.binding.part.driver_or_typical

    @property
    def readout(self) -> Readout:
        return self.tables.readouts[self.chip.mode.readout_name]

    @property
    def reset(self) -> list[Step]:
        return self._resolved(self.tables.reset)

    @property
    def configure(self) -> list[Step]:
        return [*self._resolved(self.readout.configure), *self._same_awake_and_asleep]

    @property
    def interrupt(self) -> list[Step]:
        return self._resolved(self.readout.interrupt)

    @cached_property
    def wake(self) -> list[Step]:
        return self._without_constant(self.readout.wake)

    @cached_property
    def sleep(self) -> list[Step]:
        return self._without_constant(self.readout.sleep)

    @cached_property
    def around_polled_read(self) -> tuple[list[Step], list[Step]]:
        """The writes before and after a read that its own interrupt did not call for."""
        changes = self._resolved(self.readout.before_polled_read)
        undone = self._resolved([Step(name=step.name) for step in changes])
        pairs = [pair for pair in zip(changes, undone, strict=True) if pair[0] != pair[1]]
        return [change for change, _ in pairs], [undo for _, undo in pairs]

    @property
    def steps(self) -> list[Step]:
        """All that it may run."""
        before, after = self.around_polled_read
        return [*self.reset, *self.configure, *self.wake, *self.sleep, *before, *after]

    @property
    def has_cross_axis(self) -> bool:
        return any(step.do == "cross_axis" for step in self.tables.reset)

    @cached_property
    def values(self) -> list[FrameValue]:
        """Those that the model uses."""
        offsets = {
            axis: self.readout.header_bytes + place * self._value_bytes
            for place, axis in enumerate(self._axes_in_frame)
        }
        values = []
        for (quantity, letter), (channel, name) in self._used_axes.items():
            is_corrected = self.has_cross_axis and (quantity, letter) == ("gyroscope", "x")
            value = FrameValue(
                input=self.inputs[channel],
                name=name,
                offset=offsets[quantity, letter],
                bits=self.chip.bits(quantity),
                z_offset=offsets[quantity, "z"] if is_corrected else None,
            )
            values.append(value)
        return values

    @property
    def tag(self) -> Tag | None:
        tag = self.readout.tag
        return tag and tag.model_copy(update={"value": tag.value | self._bits(tag.bits_if_read)})

    @property
    def frame_bytes(self) -> int:
        return self.readout.header_bytes + self._value_bytes * len(self._axes_in_frame)

    @property
    def level_per_frame(self) -> int:
        """What one frame adds to the level, and so to the watermark."""
        sizes = {"values": len(self._axes_in_frame), "bytes": self.frame_bytes}
        return sizes.get(self.readout.level.counts, 1)

    @property
    def level_bytes(self) -> int:
        return 1 if self.readout.level.mask <= 0xFF else 2

    @property
    def fifo_frames(self) -> int:
        """How many frames it takes to lose one. Data registers lose theirs with the second."""
        full = self.readout.level.full
        return 2 if full is None else full // self.level_per_frame

    @property
    def write_prefix(self) -> list[int]:
        return self.tables.spi.write_prefix if self.tables.spi and self.bus.kind == "spi" else []

    def read_command(self, address: int) -> list[int]:
        spi = self.tables.spi
        if spi is None or self.bus.kind != "spi":
            return [address]
        return [*spi.read_prefix, address | spi.read_flag, *[0] * spi.dummy_bytes]

    @property
    def frames_command(self) -> list[int]:
        own = self.readout.spi_command if self.bus.kind == "spi" else None
        return own or self.read_command(self.readout.address)

    def activity(self, steps: Sequence[Step]) -> Activity:
        """Return what these steps put on the bus. The upload after a reset is left out."""
        total = Activity(wait_us=sum(step.wait_us for step in steps))
        for step in steps:
            if step.do == "write":
                n_bytes = self.bus.address_bytes(is_read=False) + len(self.write_prefix) + 2
                total += Activity(transfers=1, bus_bytes=n_bytes)
            elif step.do != "wait":
                total += self.reading(self.read_command(0), 1)
        return total

    def reading(self, command: Sequence[int], n_bytes: int) -> Activity:
        n_bytes += self.bus.address_bytes(is_read=True) + len(command)
        return Activity(transfers=1, bus_bytes=n_bytes)

    @property
    def _value_bytes(self) -> int:
        return 1 if self.readout.encoding == "high_byte" else 2

    @cached_property
    def _used_axes(self) -> dict[tuple[Quantity, str], tuple[int, str]]:
        return {
            (each.quantity, each.letter): (each.axis.channel, each.axis.name)
            for each in self.chip.axes()
            if each.axis.channel in self.inputs
        }

    @cached_property
    def _axes_in_frame(self) -> list[tuple[Quantity, str]]:
        quantities = [each for each in self.readout.order if each in self.chip.quantities]
        axes = [(quantity, letter) for quantity in quantities for letter in AXES]
        if self.readout.omits_unused_axes and not self.has_cross_axis:
            return [axis for axis in axes if axis in self._used_axes] or axes[:1]
        return axes

    def _bits(self, bits_if_read: BitsIfRead) -> int:
        read: Collection[str] = {word for axis in self._axes_in_frame for word in axis}
        return sum(1 << bit for word, bit in bits_if_read.items() if word in read)

    @cached_property
    def _same_awake_and_asleep(self) -> list[Step]:
        """Writes that both sequences make alike, and that are then needed only once."""
        wake = self._resolved(self.readout.wake)
        both = [*wake, *self._resolved(self.readout.sleep)]
        return [
            step
            for step in wake[:-1]
            if step.name in self.chip.binding.part.registers
            and [other for other in both if other.name == step.name] == [step, step]
        ]

    def _without_constant(self, steps: Sequence[Step]) -> list[Step]:
        return [step for step in self._resolved(steps) if step not in self._same_awake_and_asleep]

    def _resolved(self, steps: Sequence[Step]) -> list[Step]:
        """Return the steps on this bus, each with its address, its value and its whole wait."""
        resolved = []
        for step in steps:
            if step.bus not in (None, self.bus.kind):
                continue
            address = step.address
            value = step.value | self._bits(step.bits_if_read)
            wait_us = step.wait_us
            if step.do == "write":
                wait_us = max(wait_us, self.tables.write_gap_us)
                if address is None:
                    address, value = self.chip.register_values(step.fields)[step.name]
            update = {"address": address, "value": value, "wait_us": wait_us}
            resolved.append(step.model_copy(update={**update, "fields": {}}))
        return resolved
