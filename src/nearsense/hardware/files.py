"""Hardware files: their schema, and reading one by name or path."""

import os
import tomllib
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from nearsense.errors import InputError, first_fault, suggestion
from nearsense.hardware.mcu import McuSection
from nearsense.hardware.microphone_part import MicrophoneSection
from nearsense.hardware.sections import Amount, Bits, Positive, Section
from nearsense.hardware.sensor_part import SensorSection

PARTS = Path(__file__).parent / "parts"
MAX_FILE_BYTES = 2**22
MAX_LEVELS = 32
MAX_SHARED_COSTS = 64


def _rising(levels: list[float]) -> list[float]:
    if any(noisier <= quieter for quieter, noisier in pairwise(levels)):
        raise ValueError("levels must rise from the quietest to the noisiest")
    return levels


Levels = Annotated[
    list[Positive], Field(min_length=1, max_length=MAX_LEVELS), AfterValidator(_rising)
]
Exponent = Annotated[float, Field(gt=0, le=10)]


class LadderSection(Section):
    levels: Levels
    power_exponent: Exponent = 2
    adc_bits: Bits = 5


class ChannelSection(Section):
    """What the channels that match a name or pattern do differently."""

    weight: Positive | None = None
    levels: Levels | None = None
    power_exponent: Exponent | None = None
    adc_bits: Bits | None = None


class SharedSection(Section):
    """A cost that is paid while any of its channels is on."""

    channels: Annotated[list[str], Field(min_length=1)]
    weight: Positive


class CompressiveSection(Section):
    """The energy of a compressive sensor, for one decision."""

    energy_per_frame_nj: Amount = 0
    energy_per_measurement_nj: Amount = 0
    energy_per_addition_pj: Amount = 0
    adc_energy_per_step_fj: Amount = 0
    adc_bits: Bits = 8
    frame_rate_hz: Positive = 1

    @model_validator(mode="after")
    def _costs_something(self) -> Self:
        if not any(value for key, value in self if "energy" in key):
            raise ValueError("give at least one energy above 0")
        return self


class HardwareFile(Section):
    ladder: LadderSection | None = None
    compressive: CompressiveSection | None = None
    sensor: SensorSection | None = None
    microphone: MicrophoneSection | None = None
    mcu: McuSection | None = None
    channels: dict[str, ChannelSection] = Field(default_factory=dict)
    shared: dict[str, SharedSection] = Field(default_factory=dict, max_length=MAX_SHARED_COSTS)


def parts() -> dict[str, HardwareFile]:
    """The built-in hardware by name."""
    return {path.stem: read_hardware(path) for path in sorted(PARTS.glob("*.toml"))}


def read_hardware(name_or_path: str | os.PathLike[str]) -> HardwareFile:
    """Read a built-in description by name, or the user's own file."""
    built_in = {path.stem: path for path in PARTS.glob("*.toml")}
    path = Path(name_or_path).expanduser()
    if not path.is_file():
        if (name := str(name_or_path).lower()) not in built_in:
            raise InputError(
                f"{path}: there is no such hardware file or built-in hardware. "
                + suggestion(name, sorted(built_in))
            )
        path = built_in[name]
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: is over {MAX_FILE_BYTES >> 20} MiB, so not a hardware file.")
    try:
        return HardwareFile.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        fault = first_fault(error)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        fault = f"not valid TOML in UTF-8: {error}"
    raise InputError(f"{path}: {fault}. Correct the file; docs/hardware.md lists its keys.")


def missing_section(hardware: object, section: str, command: str) -> InputError:
    return InputError(
        f"{hardware}: has no [{section}] table, which {command} needs. "
        "Add one; docs/hardware.md lists its keys."
    )
