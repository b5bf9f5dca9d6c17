"""Telling sound from other signals."""

import re

from nearsense.data.dataset import Dataset
from nearsense.data.units import parse_unit

# Sound is held as the counts of a 16-bit converter.
FULL_SCALE = 2**15
SOUND_CHANNEL = re.compile(r"(?i)(audio|mic|microphone|pcm|sound)[ _]?(\d+|l|r|left|right)?")


def sound_channels(dataset: Dataset) -> list[int]:
    """Return the channels that are named as sound.

    A WAV file can also hold vibration, which its unit then shows.
    """
    pairs = enumerate(zip(dataset.channels, dataset.units, strict=True))
    return [
        channel
        for channel, (name, unit) in pairs
        if SOUND_CHANNEL.fullmatch(name) and parse_unit(unit) is None
    ]


def is_sound(dataset: Dataset) -> bool:
    return len(sound_channels(dataset)) == len(dataset.channels)
