"""What a front lists: baselines, points with their models, and policies that switch between two."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    PrivateAttr,
    model_validator,
)

from nearsense.codegen.cost import DEFAULT_CPU, estimate
from nearsense.codegen.loop_cost import loop_flash_bytes, loop_ram_bytes
from nearsense.evaluation.events import Events
from nearsense.hardware.board import Currents
from nearsense.hardware.mcu import Interface
from nearsense.hardware.setup import Setup
from nearsense.model.model import IntegerModel
from nearsense.model.record import bits_needed, require
from nearsense.model.stored import parse_versioned
from nearsense.results import run_folder


def _share_or_nan(value: float) -> float:
    require(math.isnan(value) or 0 <= value <= 1, "it is not from 0 to 1")
    return value


type Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
type Share = Annotated[float, Field(ge=0, le=1)]
type Byte = Annotated[int, Field(ge=0, le=255)]
type Accuracy = Annotated[
    float,
    BeforeValidator(lambda value: math.nan if value is None else value),
    AfterValidator(_share_or_nan),
]
"""NaN, saved as null, where it was not measured."""
type StoredFile = Annotated[str, Field(pattern=run_folder.MODEL_FILE)]


class Entry(BaseModel):
    """A part of `front.json`. Keys that we do not know are kept."""

    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)


class RegisterValue(Entry):
    name: str
    address: Byte
    value: Byte


class MicrophoneSetting(Entry):
    """How a microphone is read. A model's input is its 24-bit PCM × `multiplier` >> `shift`."""

    interface: Interface
    clock_hz: Positive
    port_rate_hz: Positive
    decimation: PositiveInt
    amplifier_gain: PositiveInt
    multiplier: Byte
    shift: Annotated[int, Field(ge=0, lt=31)]
    full_scale_db_spl: Positive
    noise_db_spl: float
    startup_ms: Positive
    block_samples: PositiveInt
    buffer_samples: PositiveInt


class SensorSetting(Entry):
    """One chip. `derived` names its figures that its datasheet does not print."""

    part: str
    mode: str
    channels: list[str]
    ranges: dict[str, float]
    registers: list[RegisterValue]
    derived: list[str]
    supply_v: Positive | None = None
    note: str
    microphone: MicrophoneSetting | None = None


class RatedRecord(Entry):
    """A power, and the accuracy that it buys. The keys from `mode` on are those of real parts."""

    power: Positive
    validation_accuracy: Accuracy
    test_accuracy: Accuracy
    test_interval: tuple[Accuracy, Accuracy]
    mode: str | None = None
    sensor_ua: Annotated[float, Field(ge=0)] | None = None
    mcu_ua: Annotated[float, Field(ge=0)] | None = None
    currents_ua: Currents | None = None
    battery_days: Positive | None = None
    estimated: bool | None = None
    sensors: list[SensorSetting] | None = None

    @property
    def microphone(self) -> MicrophoneSetting | None:
        return self.sensors[0].microphone if self.sensors else None


class SettingRecord(RatedRecord):
    """A setting, what it costs and how well it decides. Baselines have no more than this."""

    classifier: str
    levels: list[Positive | None] | None = None
    measurements: PositiveInt | None = None
    bits: PositiveInt | None = None
    energy_nj: Positive | None = None

    @model_validator(mode="after")
    def _check_part(self) -> Self:
        of_part = (self.mode, self.sensor_ua, self.mcu_ua, self.battery_days)
        require(of_part.count(None) in (0, len(of_part)), "a figure of its real part is missing")
        return self


class TestedRecord(RatedRecord):
    """What points and policies have in common. `caveats` belong wherever its figures are shown."""

    id: Annotated[str, Field(pattern=r"^[a-z]\d+$")]
    confusion: list[tuple[NonNegativeInt, NonNegativeInt, Positive]] | None = None
    recall: dict[str, Share] | None = None
    group_accuracy: dict[str, Share] | None = None
    events: Events | None = None
    loop_ram_bytes: NonNegativeInt | None = None
    caveats: list[str] = Field(default_factory=list)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TestedRecord) and self.model_dump() == other.model_dump()


class PointRecord(SettingRecord, TestedRecord):
    """A setting of the sensor, with the integer model that goes with it."""

    inputs: PositiveInt
    coefficients: NonNegativeInt
    coefficient_bits: NonNegativeInt
    data_bytes: NonNegativeInt
    ram_bytes: NonNegativeInt
    operations: NonNegativeInt
    cpu: str
    flash_bytes: NonNegativeInt
    instructions: NonNegativeInt
    measurement_instructions: NonNegativeInt | None = None
    model_file: StoredFile | None = None
    setup_file: StoredFile | None = None
    # A loaded point keeps its file's content, so it outlives a later run in the same folder.
    _model: IntegerModel | tuple[Path, bytes] = PrivateAttr()
    _setup: Setup | tuple[Path, bytes] | None = PrivateAttr(None)

    @classmethod
    def of(
        cls,
        model: IntegerModel,
        point_id: str,
        setup: Setup | None = None,
        cpu: str = DEFAULT_CPU,
        **figures: Any,
    ) -> Self:
        """Return the point of a model and any real parts, with its sizes and these other keys."""
        cpu = setup.board.mcu.core if setup else cpu
        cost = asdict(estimate(model, cpu))
        if setup:
            cost["flash_bytes"] += loop_flash_bytes([setup], [model])
            cost["loop_ram_bytes"] = loop_ram_bytes([setup], [model])
        point = cls(
            id=point_id,
            inputs=len(model.inputs),
            coefficients=sum(stage.coefficients.size for stage in model.stages),
            coefficient_bits=bits_needed(model.stages[-1].coefficients),
            data_bytes=model.data_bytes,
            ram_bytes=model.ram_bytes,
            operations=model.operations,
            cpu=cpu,
            **cost,
            **figures,
        )
        point._model = model
        point._setup = setup
        return point

    @property
    def model(self) -> IntegerModel:
        if not isinstance(self._model, IntegerModel):
            path, content = self._model
            # A newer format is reported before a changed content.
            model = IntegerModel.parse(path, content)
            run_folder.check_content(path, content)
            self._model = model
        return self._model

    @property
    def setup(self) -> Setup | None:
        """Its real parts. Runs of format 1 did not keep them."""
        if isinstance(self._setup, tuple):
            path, content = self._setup
            setup = parse_versioned(Setup, path, content)
            run_folder.check_content(path, content)
            self._setup = setup
        return self._setup


class PolicyRecord(TestedRecord):
    """Runs point `low`, and `high` only when the best score of `low` leads by under `margin`.

    `power` is the mean on the test data, of which `high` read the `high_share`. One that
    `stops_early` has one sensor setting, and `high` goes on with the same window.
    """

    low: str
    high: str
    margin: Annotated[int, Field(ge=0, lt=2**32)]
    high_share: Share
    validation_power: Positive
    stops_early: bool = False
    cpu: str | None = None
    data_bytes: NonNegativeInt | None = None
    flash_bytes: NonNegativeInt | None = None
    ram_bytes: NonNegativeInt | None = None
    instructions: NonNegativeInt | None = None
