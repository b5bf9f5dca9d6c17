"""Recordings that have one file for each sensor."""

import re
from collections import Counter
from collections.abc import Sequence

from nearsense.data.names import natural_order, normalized, without_unit, words
from nearsense.io import roles
from nearsense.io.files import File, LeftOut
from nearsense.io.loggers import MOTION_SENSORS, SENSOR_DETAILS, SENSORS
from nearsense.io.paths import DATE
from nearsense.io.sensor_names import SENSOR, in_usual_order, sensor_named_in
from nearsense.io.sensors import join_sensors
from nearsense.io.stacking import stacked
from nearsense.io.table import Table

DETAILS = re.compile("|".join(SENSOR_DETAILS.values()), re.IGNORECASE)
type FilesByRecording = dict[str, dict[str, str]]
"""For each recording's name, the file of each sensor."""


def with_sensor_files_joined(tables: Sequence[Table], left_out: LeftOut) -> list[Table]:
    """Return one table of all recordings, or the tables as they are if each file is one."""
    recordings = _by_sensor_words([file.name for table in tables for file in table.files])
    recordings = recordings or _by_columns(tables)
    if not recordings:
        return list(tables)
    counts = Counter(sensor for files in recordings.values() for sensor in files)
    usual = [sensor for sensor, count in counts.items() if 2 * count > len(recordings)]
    usual = sorted(usual or counts, key=in_usual_order)
    unused = {file.name: file for table in tables for file in table.files}
    recording_of: dict[str, dict[str, File]] = {sensor: {} for sensor in usual}
    for name, files in recordings.items():
        if missing := [sensor for sensor in usual if sensor not in files]:
            for file_name in files.values():
                left_out.add(unused.pop(file_name).name, f"no file for {missing[0]!r} beside it")
            continue
        parts = tuple(files[sensor] for sensor in usual)
        recording = File(name, unused[parts[0]].source, parts=parts)
        for sensor, part in zip(usual, parts, strict=True):
            recording_of[sensor][unused.pop(part).name] = recording
    for name in unused:
        left_out.add(name, "of no sensor that most recordings have")
    if not recording_of[usual[0]]:
        return []
    return [join_sensors({sensor: _stacked(tables, recording_of[sensor]) for sensor in usual})]


def _stacked(tables: Sequence[Table], recording_of: dict[str, File]) -> Table:
    """Return one sensor's rows of all recordings."""
    own = [table for table in tables if any(file.name in recording_of for file in table.files)]
    return stacked(own[0].source, [table.of_files(recording_of) for table in own])


def _by_sensor_words(names: Sequence[str]) -> FilesByRecording:
    distinct_words = set(re.findall(r"[a-zA-Z]+", "\n".join(names)))
    if not any(map(SENSOR.fullmatch, distinct_words)):  # far quicker than searching each name
        return {}
    sensors = {name: sensor for name in names if (sensor := sensor_named_in(name))}
    present = set(sensors.values())
    patterns = (pattern for sensor, pattern in SENSORS.items() if sensor in present)
    recordings = _grouped(sensors, "|".join(patterns))
    has_motion = any(
        len(files) > 1 and MOTION_SENSORS & set(files) for files in recordings.values()
    )
    return recordings if has_motion else {}


def _by_columns(tables: Sequence[Table]) -> FilesByRecording:
    """Find sensors that we have no word for: by columns, and a word that only their paths have."""
    kinds: dict[frozenset[str], list[str]] = {}
    for table in tables:
        others = roles.not_sensors(table.cell_names)
        own = (normalized(without_unit(name)) for name in table.cell_names if name not in others)
        kinds.setdefault(frozenset(own), []).extend(file.name for file in table.files)
    if len(kinds) < 2 or sum(map(len, kinds)) > len(frozenset().union(*kinds)):
        return {}
    words_of = {name: set(words(name)) for names in kinds.values() for name in names}
    n_files_with = Counter(word for found in words_of.values() for word in found)
    sensors: dict[str, str] = {}
    for names in kinds.values():
        shared = set.intersection(*(words_of[name] for name in names))
        own_words = sorted(word for word in shared if n_files_with[word] == len(names))
        if not own_words:
            return {}
        sensors |= dict.fromkeys(names, own_words[0])
    recordings = _grouped(sensors, "|".join(set(sensors.values())))
    return recordings if any(len(files) > 1 for files in recordings.values()) else {}


def _grouped(sensor_of_file: dict[str, str], sensor_pattern: str) -> FilesByRecording:
    """Files are one recording if their paths are the same but for the sensor."""
    sensor_word = re.compile(rf"[ _.-]?(?<![a-z])({sensor_pattern})(?![a-z])", re.IGNORECASE)
    recordings: FilesByRecording = {}
    for name in sorted(sensor_of_file, key=natural_order):
        stem = DETAILS.sub("", sensor_word.sub("", name.rpartition(".")[0]))
        parts = (part.strip(" _.-") for part in stem.split("/"))
        files = recordings.setdefault("/".join(filter(None, parts)), {})
        files.setdefault(sensor_of_file[name], name)
    return _with_close_dates_joined(recordings)


def _with_close_dates_joined(recordings: FilesByRecording) -> FilesByRecording:
    """Each sensor's file may be named for the second in which it was opened."""
    joined: FilesByRecording = {}
    last = ""
    for name, files in recordings.items():
        is_alike = re.sub(DATE, "", name) == re.sub(DATE, "", last) != last
        if is_alike and files.keys().isdisjoint(joined[last]):
            joined[last] |= files
        else:
            last = name
            joined[name] = files
    return joined
