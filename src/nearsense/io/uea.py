"""The `.ts` and `.arff` files of the UEA and UCR archives, in which each line is a clip."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import polars as pl

from nearsense.arrays import Array, Floats
from nearsense.data.limits import check_columns
from nearsense.errors import InputError
from nearsense.io.decoding import decode
from nearsense.io.files import File
from nearsense.io.table import Table


def read_ts(file: File) -> Table:
    """Read the format of aeon and sktime. Their readers would take seconds to import."""
    settings: dict[str, str] = {}
    clips = []
    labels = []
    lines = []
    for number, line in enumerate(decode(file.read(), file.source).split("\n"), 1):
        if setting := re.match(r"\s*@(\w+)\s*(\w*)", line):
            settings[setting[1].lower()] = setting[2].lower()
        elif line.strip() and "data" in settings and not line.startswith(("#", "%")):
            if settings.get("timestamps") == "true":
                raise InputError(f"{file.source}: has time stamps. Save it without, or as CSV.")
            series = line.split(":")
            has_label = "true" in (settings.get("classlabel"), settings.get("targetlabel"))
            labels.append(series.pop().strip() if has_label else None)
            clips.append(_clip(series, f"{file.source}, line {number}"))
            lines.append(number)
    return _table_of_clips(file, clips, labels, lines, "line")


def read_arff(file: File) -> Table:
    """Read clips from a relational file, and a plain table from any other."""
    from scipy.io.arff import loadarff

    records, attributes = loadarff(io.StringIO(decode(file.read(), file.source)))
    kinds = dict(zip(attributes.names(), attributes.types(), strict=True))
    nominal = [name for name, kind in kinds.items() if kind == "nominal"]
    relational = [name for name, kind in kinds.items() if kind == "relational"]
    if not relational:
        frame = pl.DataFrame({name: _plain_column(records[name]) for name in kinds})
        return replace(Table.from_frame(frame, file), label_column=nominal[-1] if nominal else None)
    clips = [np.array(channels.tolist(), float).T for channels in records[relational[0]]]
    labels = _plain_column(records[nominal[-1]]).tolist() if nominal else [None] * len(clips)
    return _table_of_clips(file, clips, labels, range(1, len(clips) + 1), "case")


def _plain_column(values: Array) -> Array:
    return np.strings.decode(values) if values.dtype.kind == "S" else values


def _clip(series: Sequence[str], place: str) -> Floats:
    try:
        return np.array([each.replace("?", "nan").split(",") for each in series], float).T
    except ValueError:
        raise InputError(
            f"{place}: needs as many numbers for each channel, and then the class. Correct it."
        ) from None


def _table_of_clips(
    file: File,
    clips: Sequence[Floats],
    labels: Sequence[str | None],
    lines: Sequence[int],
    line_word: str,
) -> Table:
    if not clips:
        raise InputError(f"{file.source}: has no clips after a line `@data`. Check its format.")
    for clip, line in zip(clips, lines, strict=True):
        if clip.shape[1:] != clips[0].shape[1:] or not clip.size:
            raise InputError(
                f"{file.source}, {line_word} {line}: has other channels than the first. Correct it."
            )
    check_columns(file.source, clips[0].shape[1])
    clips = list(map(_without_padding, clips))
    clip_of_row = np.repeat(np.arange(len(clips)), list(map(len, clips)))
    names = [f"{PurePath(file.name).stem}:{number}" for number in range(1, len(clips) + 1)]
    columns = {f"dim_{index}": values for index, values in enumerate(np.concatenate(clips).T)}
    frame = pl.DataFrame(columns).with_columns(recording=pl.Series(names).gather(clip_of_row))
    if labels[0] is not None:
        frame = frame.with_columns(label=pl.Series(labels).gather(clip_of_row))
    table = Table.from_frame(frame, file)
    return replace(table, lines=np.array(lines)[clip_of_row], line_word=line_word, is_clips=True)


def _without_padding(clip: Floats) -> Floats:
    """The archives fill short clips up with missing values."""
    return clip[: len(clip) - np.argmax(~np.isnan(clip[::-1]).all(axis=1))]
