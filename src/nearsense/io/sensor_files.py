"""Recordings that have one file for each sensor."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from nearsense.data.names import normalized, without_unit, words
from nearsense.io import roles
from nearsense.io.files import File, LeftOut
from nearsense.io.loggers import MOTION_SENSORS, SENSOR_DETAILS, SENSORS
from nearsense.io.sensor_names import SENSOR, in_usual_order, sensor_named_in
from nearsense.io.sensors import join_sensors
from nearsense.io.table import Table

DETAILS = re.compile("|".join(SENSOR_DETAILS.values()), re.IGNORECASE)
type Recordings = dict[str, dict[str, str]]
"""For each recording's name, the file of each sensor."""


def with_sensor_files_joined(tables: Sequence[Table], left_out: LeftOut) -> list[Table]:
    """Return one table for each recording, or the tables as they are if each file is one."""
    recordings = _by_sensor_words([file.name for table in tables for file in table.files])
    recordings = recordings or _by_columns(tables)
    if not recordings:
        return list(tables)
    by_name = {one.files[0].name: one for table in tables for one in table.each_file()}
    counts = Counter(sensor for files in recordings.values() for sensor in files)
    usual = [sensor for sensor, count in counts.items() if 2 * count > len(recordings)]
    usual = sorted(usual or counts, key=in_usual_order)
    joined = []
    for name, files in recordings.items():
        if missing := [sensor for sensor in usual if sensor not in files]:
            for file_name in files.values():
                left_out.add(file_name, f"its recording has no file for {missing[0]!r}")
                del by_name[file_name]
            continue
        sensors = {sensor: by_name.pop(files[sensor]) for sensor in usual}
        first = sensors[usual[0]].files[0]
        file = File(name, first.source, parts=tuple(files[sensor] for sensor in usual))
        joined.append(replace(join_sensors(sensors, first.source), files=[file]))
    for name in by_name:
        left_out.add(name, "of no sensor that most recordings have")
    return joined


def _by_sensor_words(names: Sequence[str]) -> Recordings:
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


def _by_columns(tables: Sequence[Table]) -> Recordings:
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


def _grouped(sensor_of_file: dict[str, str], sensor_pattern: str) -> Recordings:
    """Files are one recording if their paths are the same but for the sensor."""
    sensor_word = re.compile(rf"[ _.-]?(?<![a-z])({sensor_pattern})(?![a-z])", re.IGNORECASE)
    recordings: Recordings = {}
    for name, sensor in sensor_of_file.items():
        stem = DETAILS.sub("", sensor_word.sub("", name.rpartition(".")[0]))
        parts = (part.strip(" _.-") for part in stem.split("/"))
        recordings.setdefault("/".join(filter(None, parts)), {}).setdefault(sensor, name)
    return recordings
