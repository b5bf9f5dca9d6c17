"""The chip models, by the name that a part's `chip_model` gives."""

from nearsense.errors import InputError, listed
from nearsense.hardware.sensor_part import SensorSection
from nearsense.verification.chips.adxl362 import Adxl362
from nearsense.verification.chips.bma400 import Bma400
from nearsense.verification.chips.bmi270 import Bmi270
from nearsense.verification.chips.chip import Chip
from nearsense.verification.chips.iis3dwb import Iis3dwb
from nearsense.verification.chips.lis2dux12 import Lis2dux12
from nearsense.verification.chips.lis2dw12 import Lis2dw12
from nearsense.verification.chips.lsm6ds3tr_c import Lsm6ds3trC

CHIP_MODELS: dict[str, type[Chip]] = {
    model.NAME.lower(): model
    for model in (Adxl362, Bma400, Bmi270, Iis3dwb, Lis2dux12, Lis2dw12, Lsm6ds3trC)
}


def chip_model_of(part: SensorSection) -> type[Chip]:
    name = part.driver_or_typical.chip_model
    if name not in CHIP_MODELS:
        raise InputError(
            f"There is no model of the {part.name} to replay against. If it has the registers of "
            f"{listed(sorted(CHIP_MODELS), len(CHIP_MODELS))}, name that as `chip_model` in its "
            "file, and tune again."
        )
    return CHIP_MODELS[name]
