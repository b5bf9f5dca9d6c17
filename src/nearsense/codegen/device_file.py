"""What an exported folder keeps of its hardware and its data, so that `verify` can replay it."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat

from nearsense.data.read_options import ReadOptions
from nearsense.hardware.setup import Setup
from nearsense.model.record import Record
from nearsense.model.stored import parse_versioned

DEVICE_FILE = "extras/device.json"


class TrainingLayout(Record):
    """How the training data were read. Paths are relative to the exported folder."""

    channels: list[str]
    units: list[str | None]
    classes: list[str]
    label_column: str | None = None
    group_column: str | None = None
    source_columns: int | None = None
    read_options: ReadOptions
    background: str | None = None


class DeviceFile(Record):
    """A setup and a stated current for each model: one, or a policy's low and high."""

    format: Literal[1] = 1
    setups: Annotated[tuple[Setup, ...], Field(min_length=1, max_length=2)]
    stated_ua: Annotated[tuple[PositiveFloat, ...], Field(min_length=1, max_length=2)]
    training: TrainingLayout

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / DEVICE_FILE
        return parse_versioned(cls, path, path.read_bytes())
