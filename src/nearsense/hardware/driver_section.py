"""How to talk to a sensor, as the `[sensor.driver]` table of its hardware file describes it."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from nearsense.data.units import Quantity
from nearsense.hardware.sections import Amount, BitIndex, Byte, Fields, Positive, Section

type BusKind = Literal["spi", "i2c"]
type Encoding = Literal["left_justified", "right_justified", "nibble_then_byte", "high_byte"]
type BitsIfRead = dict[Literal["x", "y", "z", "accelerometer", "gyroscope"], BitIndex]
Word = Annotated[int, Field(ge=1, le=0xFFFF)]
WordBit = Annotated[int, Field(ge=0, le=15)]
Microseconds = Annotated[int, Field(ge=0, le=1_000_000)]
SmallCount = Annotated[int, Field(ge=0, le=4)]
Prefix = Annotated[list[Byte], Field(max_length=2)]


class Step(Section):
    """One access to a register, and then a wait. docs/hardware.md describes the keys."""

    do: Literal["write", "expect", "read", "wait", "upload", "cross_axis"] = "write"
    name: str = ""
    address: Byte | None = None
    value: Byte = 0
    mask: Byte = 0xFF
    fields: Fields = Field(default_factory=dict)
    bits_if_read: BitsIfRead = Field(default_factory=dict)
    watermark_bits: Annotated[list[WordBit], Field(min_length=2, max_length=2)] | None = None
    watermark_at: BitIndex = 0
    wait_us: Microseconds = 0
    bus: BusKind | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.address is None and self.do not in ("write", "wait"):
            raise ValueError(f"a step that does {self.do!r} needs an address")
        if self.watermark_bits:
            high, low = self.watermark_bits
            if not 0 <= high - low <= 7 - self.watermark_at:
                raise ValueError("watermark_bits must be a highest and a lowest bit that fit")
        return self


Steps = Annotated[list[Step], Field(max_length=64)]


class Level(Section):
    """The register that tells what there is to read. From `full` up, samples may have been lost."""

    address: Byte
    mask: Word
    counts: Literal["frames", "values", "bytes", "flag"]
    full: Word | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.full is None) != (self.counts == "flag"):
            raise ValueError("a level needs `full`, unless it is a flag")
        return self


class Tag(Section):
    """Bits that every frame must have in one of its bytes."""

    offset: SmallCount = 0
    mask: Byte = 0xFF
    value: Byte
    bits_if_read: BitsIfRead = Field(default_factory=dict)


class Readout(Section):
    """One way to get samples out: a FIFO in one format, or the data registers."""

    configure: Steps = Field(default_factory=list)
    interrupt: Steps = Field(default_factory=list)
    wake: Annotated[Steps, Field(min_length=1)]
    sleep: Annotated[Steps, Field(min_length=1)]
    before_polled_read: Steps = Field(default_factory=list)
    level: Level
    address: Byte = 0
    spi_command: Prefix | None = None
    header_bytes: SmallCount = 0
    tag: Tag | None = None
    order: list[Quantity] = Field(default=["accelerometer", "gyroscope"])
    encoding: Encoding = "left_justified"
    omits_unused_axes: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.wake[-1].do != "write":
            raise ValueError("the last step of wake must be the write that starts the sensor")
        if any(step.address is not None for step in self.before_polled_read):
            raise ValueError("before_polled_read can only change fields of [sensor.registers]")
        if self.level.counts != "flag" and not self.max_watermark:
            raise ValueError("a FIFO needs a step with watermark_bits")
        return self

    @property
    def steps(self) -> list[Step]:
        return [*self.configure, *self.interrupt, *self.wake, *self.sleep, *self.before_polled_read]

    @property
    def max_watermark(self) -> int:
        """The highest that its registers hold, in the unit of the level."""
        tops = [step.watermark_bits[0] for step in self.steps if step.watermark_bits]
        return 2 ** (max(tops) + 1) - 1 if tops else 0


class Spi(Section):
    """A read sends `read_prefix`, the address with `read_flag`, and any dummy bytes."""

    mode: Annotated[int, Field(ge=0, le=3)]
    min_mhz: Amount = 0
    max_mhz: Positive
    read_flag: Byte = 0x80
    read_prefix: Prefix = Field(default_factory=list)
    write_prefix: Prefix = Field(default_factory=list)
    dummy_bytes: SmallCount = 0


class I2c(Section):
    addresses: Annotated[list[Annotated[int, Field(ge=0, le=127)]], Field(min_length=1)]
    min_mhz: Amount = 0
    max_mhz: Positive


class InitData(Section):
    """The maker's data, which are uploaded after each reset. The user links them."""

    size_bytes: Annotated[int, Field(ge=2, le=8192, multiple_of=2)]
    symbol: Annotated[str, Field(pattern=r"^[A-Za-z]\w{0,62}$")]
    source: str
    offset_address: Byte


class Driver(Section):
    """`chip_model` names the model that `verify` replays it against."""

    chip_model: str | None = None
    spi: Spi | None = None
    i2c: I2c | None = None
    write_gap_us: Microseconds = 0
    min_sleep_ms: Annotated[float, Field(ge=1, le=1e4)] = 1
    min_sleep_samples: Annotated[float, Field(ge=0, le=100)] = 0
    init_data: InitData | None = None
    reset: Steps
    readouts: Annotated[dict[str, Readout], Field(min_length=1)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.spi or self.i2c):
            raise ValueError("a driver needs spi, i2c or both")
        if any(step.do == "upload" for step in self.steps) != (self.init_data is not None):
            raise ValueError("init_data and a step that does 'upload' need each other")
        if any(step.watermark_bits for step in self.reset):
            raise ValueError("the watermark is set in a readout, not in reset")
        return self

    @property
    def steps(self) -> list[Step]:
        return [*self.reset, *(step for each in self.readouts.values() for step in each.steps)]


def typical_driver(fifo_frames: int, header_bytes: int, n_registers: int) -> Driver:
    """Return one to price a part by whose file has none. No firmware is made from it."""
    write = Step(address=0)
    shared: dict[str, Any] = {"configure": [write] * n_registers, "wake": [write], "sleep": [write]}
    registers = Readout(level=Level(address=0, mask=1, counts="flag"), **shared)
    fifo = registers
    if fifo_frames > 1:
        level = Level(address=0, mask=0xFF, counts="frames", full=min(fifo_frames, 0xFFFF))
        watermark = [Step(address=0, watermark_bits=[7, 0])]
        fifo = Readout(level=level, interrupt=watermark, header_bytes=header_bytes, **shared)
    return Driver(
        spi=Spi(mode=0, max_mhz=1000),
        i2c=I2c(addresses=[0], max_mhz=1000),
        reset=[],
        readouts={"fifo": fifo, "registers": registers},
    )
