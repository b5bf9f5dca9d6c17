"""Which microphones `tune` is to compare, and which channel of the data they hear."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nearsense.data.dataset import Dataset
from nearsense.data.framing import Windowing
from nearsense.data.names import Columns
from nearsense.data.sound import FULL_SCALE, sound_channels
from nearsense.errors import InputError, listed
from nearsense.hardware.binding import DeviceParts
from nearsense.hardware.board import Board
from nearsense.hardware.files import parts, read_hardware
from nearsense.hardware.mcu import McuSection
from nearsense.hardware.microphone import checked_full_scale, has_port_for
from nearsense.hardware.microphone_part import MicrophoneSection
from nearsense.search.microphone_space import MicrophoneSpace

log = logging.getLogger("nearsense")

# Resampling and files of floats overshoot full scale a little.
MAX_PEAK = 2 * FULL_SCALE


@dataclass(frozen=True, kw_only=True)
class MicrophoneOptions:
    """The microphones to compare, checked against the data."""

    parts: Sequence[MicrophoneSection]
    channel: int
    full_scale_db_spl: float

    @classmethod
    def of(
        cls, devices: Sequence[DeviceParts], dataset: Dataset, full_scale_db_spl: float | None
    ) -> Self:
        return cls(
            parts=named_microphones(devices),
            channel=_heard_channel(devices, dataset),
            full_scale_db_spl=checked_full_scale(full_scale_db_spl),
        )

    def space(self, windowing: Windowing, board: Board) -> MicrophoneSpace:
        return MicrophoneSpace(**vars(self), windowing=windowing, board=board)


def built_in_microphones(mcu: McuSection) -> list[str]:
    """Return those that the microcontroller can read. If none, all, so that the error says why."""
    known = {name: file.microphone for name, file in parts().items() if file.microphone}
    return [name for name, part in known.items() if has_port_for(part, mcu)] or list(known)


def named_microphones(devices: Sequence[DeviceParts]) -> list[MicrophoneSection]:
    """Return each device's microphone, or nothing for other hardware."""
    named = [read_hardware(name).microphone for device in devices for name, _ in device]
    microphones = list(filter(None, named))
    if microphones and not len(microphones) == len(named) == len(devices):
        raise InputError(
            "A microphone works alone, and is compared only with other microphones. Give "
            "`hardware` such as t5838,ics-43434."
        )
    return microphones


def _heard_channel(devices: Sequence[DeviceParts], dataset: Dataset) -> int:
    """Return the channel that follows `@`, or else the first that is sound."""
    patterns = {pattern for device in devices for _, pattern in device if pattern}
    if len(patterns) > 1:
        raise InputError("Microphones are compared on one channel. Name only one after `@`.")
    channels = sound_channels(dataset)
    if patterns:
        names = Columns(dataset.source, dataset.channels).matching(patterns.pop())[0]
        channels = [dataset.channels.index(name) for name in names]
    elif not dataset.named and dataset.units == (None,):
        channels = [0]
    if not channels:
        raise InputError(
            f"{dataset.source}: a microphone needs sound, but the channels are "
            f"{listed(dataset.channels, 4)}. Give WAV or FLAC files, or name the channel, as in "
            "`hardware='t5838@NAME'`. For motion, give a part such as lis2dw12."
        )
    _check_counts(dataset, channels[0])
    if len(dataset.channels) > 1:
        log.warning("The microphone hears only %r.", dataset.channels[channels[0]])
    return channels[0]


def _check_counts(dataset: Dataset, channel: int) -> None:
    peak = np.nan_to_num(np.abs(dataset.X[:, channel])).max()
    if not 1 < peak <= MAX_PEAK:
        raise InputError(
            f"{dataset.source}: {dataset.channels[channel]!r} peaks at {peak:.3g}, but sound must "
            f"be in 16-bit counts. Scale it so that full scale is {FULL_SCALE:,}."
        )
