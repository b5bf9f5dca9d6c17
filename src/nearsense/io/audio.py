"""WAV and FLAC files."""

from dataclasses import replace

import polars as pl
import soundfile

from nearsense.data.limits import check_bytes
from nearsense.data.sound import FULL_SCALE
from nearsense.io.files import File
from nearsense.io.table import Table

BYTES_PER_VALUE = 8


def read_audio(file: File) -> Table:
    with file.open() as stream, soundfile.SoundFile(stream) as sound:
        check_bytes(file.source, BYTES_PER_VALUE * sound.frames * sound.channels)
        values = FULL_SCALE * sound.read(dtype="float32", always_2d=True)
    # The first has one name in mono and stereo files, so that a model of it takes both.
    names = ["audio", *(f"audio_{number}" for number in range(2, sound.channels + 1))]
    table = Table.from_frame(pl.DataFrame(values, names, orient="row"), file)
    return replace(table, rates_hz=[float(sound.samplerate)], line_word="sample")
