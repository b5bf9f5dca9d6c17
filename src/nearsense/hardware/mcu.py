"""A microcontroller, as its hardware file describes it."""

from typing import Literal

from nearsense.hardware.sections import Amount, Positive, Section


class McuSection(Section):
    """`core` is the one that is emulated. If the chip has another, that is its `actual_core`.

    The `cycles_per` keys are not datasheet figures: they describe the user's own code.
    """

    name: str
    source: str
    core: Literal["cortex-m0plus", "cortex-m4", "rv32imc"]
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
