"""What an export needs of a run to write the sensor loop, and to let `verify` replay it."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nearsense.codegen.device_file import DeviceFile, TrainingLayout
from nearsense.codegen.loop_cost import loop_currents
from nearsense.results.front import AnyFront
from nearsense.results.points import PointRecord

log = logging.getLogger("nearsense")


def device_file(front: AnyFront, points: Sequence[PointRecord], folder: Path) -> DeviceFile | None:
    """Return that of a point, or of a policy's two, or None where no loop can be written."""
    if points[0].mode is None or points[0].microphone:
        return None
    setups = [point.setup for point in points if point.setup]
    if not setups:
        log.warning("This run is from nearsense 0.1. Tune again to get the sensor loop too.")
        return None
    if not setups[-1].has_drivers:
        log.warning("The sensor loop needs a [sensor.driver] table in each part's file.")
        return None
    stated_ua = [points[0].power]
    if len(points) > 1:
        currents = loop_currents(setups, [point.model for point in points])
        stated_ua = [each.total_ua for each in currents]
    return DeviceFile(setups=setups, stated_ua=stated_ua, training=_layout(front, folder))


def _layout(front: AnyFront, folder: Path) -> TrainingLayout:
    def relative(path: str | None) -> str | None:
        """Firmware gets passed on, and should not tell where its author keeps files."""
        return path and os.path.relpath(path, folder.expanduser().resolve())

    options = front.read_options
    return TrainingLayout(
        channels=front.channels,
        units=front.units,
        classes=front.classes,
        label_column=front.label_column,
        group_column=front.group_column,
        source_columns=front.source_columns,
        read_options=replace(
            options, path=relative(options.path), annotations=relative(options.annotations)
        ),
        background=front.options.get("background"),
    )
