"""A microcontroller, as its hardware file describes it."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from nearsense.hardware.sections import Amount, Positive, Section

Core = Literal["cortex-m0plus", "cortex-m4", "rv32imc"]
Interface = Literal["pdm", "i2s", "analog"]
INTERFACE_TITLES = {"pdm": "PDM", "i2s": "I2S", "analog": "analog"}


class AudioPort(Section):
    """A peripheral that takes a microphone's output, with its DMA.

    `cycles_per_clock` are those of filtering PDM in software, where no peripheral does it.
    """

    current_ua: Amount
    clocks_per_sample: list[PositiveInt] = Field(default_factory=lambda: [1], min_length=1)
    cycles_per_clock: Amount = 0


class AudioSection(Section):
    """`idle_ua` is the current while the core waits for DMA, with the clocks running."""

    source: str
    idle_ua: Amount
    ports: dict[Interface, AudioPort]
    adc_effective_bits: Annotated[float, Field(ge=1, le=24)] = 10
    cycles_per_sample: Amount = 12
    cycles_per_filtered_sample: Amount = 48


class McuSection(Section):
    """`core` is the one that is emulated. If the chip has another, that is its `actual_core`.

    The `cycles_per` keys are not datasheet figures: they describe the user's own code.
    """

    name: str
    source: str
    core: Core
    actual_core: str | None = None
    supply_v: Positive = 3.0
    clock_mhz: Positive
    run_ua_per_mhz: Positive
    spi_ua_per_mhz: Amount = 0
    i2c_ua_per_mhz: Amount = 0
    sleep_ua: Amount
    wake_us: Amount
    flash_kb: Positive
    ram_kb: Positive
    published: bool = True
    cycles_per_instruction: Positive | None = None
    cycles_per_wake: Amount = 300
    cycles_per_transfer: Amount = 60
    cycles_per_byte: Amount = 32
    # Runs save the microcontroller only for a sensor loop, which has no use for this.
    audio: AudioSection | None = Field(None, exclude=True)
