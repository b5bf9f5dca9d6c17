"""A microphone, as its hardware file describes it."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from nearsense.hardware.mcu import Interface
from nearsense.hardware.sections import Amount, Positive, Section

# Where a datasheet's figure is not known: the usual one of parts that are not trimmed.
DEFAULT_TOLERANCE_DB = 3.0
DEFAULT_STARTUP_MS = 50.0


class MicrophoneMode(Section):
    """One way to run a microphone.

    Attributes
    ----------
    min_clock_khz, max_clock_khz : float
        The PDM or I2S bit clock. For an analog microphone, the rate of the ADC.
    rated_clock_khz : float or None
        The clock at which the datasheet gives its figures.
    snr_dba, snr_band_khz : float
        94 dB SPL over the A-weighted noise up to that frequency.
    sensitivity_db : float
        The output at 94 dB SPL, in dBFS or, for an analog microphone, in dBV.
    """

    name: str
    source: str
    min_clock_khz: Positive
    max_clock_khz: Positive
    rated_clock_khz: Positive | None = None
    current_ua: Positive
    snr_dba: Annotated[float, Field(ge=20, le=100)]
    snr_band_khz: Annotated[float, Field(ge=1, le=100)] = 20
    sensitivity_db: Annotated[float, Field(ge=-60, le=-10)]

    @model_validator(mode="after")
    def _check_clocks(self) -> Self:
        if self.min_clock_khz > self.max_clock_khz:
            raise ValueError("min_clock_khz is above max_clock_khz")
        return self


class MicrophoneSection(Section):
    """Without `sleep_ua` it stays on. `tolerance_db` is the most that its sensitivity is off."""

    name: str
    source: str
    interface: Interface
    supply_v: Positive | None = None
    note: str = ""
    sleep_ua: Amount | None = None
    startup_ms: Positive | None = None
    tolerance_db: Annotated[float, Field(ge=0, le=6)] | None = None
    amplifier_ua: Amount = 0
    modes: Annotated[list[MicrophoneMode], Field(min_length=1)]

    @model_validator(mode="after")
    def _check_amplifier(self) -> Self:
        if self.amplifier_ua and self.interface != "analog":
            raise ValueError("only an analog microphone has an amplifier_ua")
        return self
