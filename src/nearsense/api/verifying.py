"""`verify`: exported firmware on an emulated core, and with recordings on models of its chips."""

import os
from dataclasses import replace
from typing import TYPE_CHECKING

from nearsense.errors import InputError
from nearsense.verification.firmware import Firmware
from nearsense.verification.toolchain import check_installed
from nearsense.verification.verifier import Verification, verify_models

if TYPE_CHECKING:
    from nearsense.data.dataset import Dataset
    from nearsense.loading.given_units import Units
    from nearsense.loading.sources import Source


def verify(
    folder: str | os.PathLike[str],
    cpu: str | None = None,
    *,
    replay: Source | None = None,
    label: str | None = None,
    rate_hz: float | None = None,
    units: Units | None = None,
    annotations: str | os.PathLike[str] | None = None,
) -> Verification:
    """Build an exported folder, and run it beside the Python model.

    Parameters
    ----------
    cpu : "cortex-m0plus", "cortex-m4" or "rv32imc", optional
        By default the core of the run's microcontroller, or else the first.
    replay : Dataset, or anything that `load` reads, optional
        Labelled recordings to run the sensor loop on, and to count its current.
    label, rate_hz, units, annotations
        For reading them, as in `Point.evaluate`.
    """
    firmware = Firmware.read(folder)
    if replay is None:
        if any(option is not None for option in (label, rate_hz, units, annotations)):
            raise InputError("Options for reading data need data. Give `replay`.")
        return verify_models(firmware, cpu or firmware.cpu)
    check_installed()
    from nearsense.verification.loop_verifier import verify_loop

    dataset = _recordings(firmware, replay, label, rate_hz, units, annotations)
    return verify_loop(firmware, dataset, verify_models(firmware, cpu or firmware.cpu))


def _recordings(
    firmware: Firmware,
    source: Source,
    label: str | None,
    rate_hz: float | None,
    units: Units | None,
    annotations: str | os.PathLike[str] | None,
) -> Dataset:
    """Read the recordings as the training data were."""
    from nearsense.api.new_data import NewData
    from nearsense.loading.schema import Schema

    models = list(firmware.units.values())
    framing = models[0].framing
    if framing and framing.is_audio:
        raise InputError(
            f"{firmware.folder}: takes a microphone's samples from your own code, so it has no "
            "sensor loop to replay. To run it on your recordings, export with `vectors` and verify "
            "without `replay`. For its accuracy on them, use evaluate."
        )
    if firmware.device is None or framing is None:
        raise InputError(
            f"{firmware.folder}: has no sensor loop to replay. Tune with a real part as "
            "`hardware`, and export again."
        )

    def absolute(path: str | None) -> str | None:
        return path and str((firmware.folder / path).resolve())

    training = firmware.device.training
    options = training.read_options
    options = replace(
        options, path=absolute(options.path), annotations=absolute(options.annotations)
    )
    schema = Schema.of(training, framing.recorded_hz)
    schema = replace(schema, read_options=options, given_hz=rate_hz, given_units=units)
    on = {name for model in models for name in model.inputs}
    needed = [name for name in training.channels if name in on]
    new_data = NewData(models[0], schema, training.background)
    return new_data.labelled(source, needed, label, annotations=annotations)
