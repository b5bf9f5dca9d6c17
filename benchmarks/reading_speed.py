"""Reading a folder of many small logs, beside Polars with the schema given.

One peer is its reader for a list of files. The other joins the files' bytes first, which is right
only if all have one header and end in a line break.

All sides find the files and return all rows as numbers with each row's file. We also work out the
classes, groups, rate and gaps, drop last lines that are cut off, and join two sensors' files on
time. The logs have a time column and three axes.
"""

import logging
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sets import made_up_recording
from timing import best_of, compare

from nearsense import load

RATE_HZ = 50
CLASSES = ("run", "sit", "stand", "walk")
# The files, the rows in each, and what is particular to them.
FOLDERS = (
    (10_000, 100, ""),
    (10_000, 100, "cut off"),
    (10_000, 100, "two sensors"),
    (300, 3000, ""),
)


def write_logs(folder, n_files, n_rows, kind):
    sensors = ("_acc", "_gyro") if kind == "two sensors" else ("",)
    n_recordings = n_files // len(sensors)
    table = made_up_recording(n_recordings * n_rows, 1, RATE_HZ, acc="mg").drop("subject", "label")
    table.columns = ["time[s]", "x", "y", "z"]
    for label in CLASSES:
        (folder / label).mkdir()
    for number, log in enumerate(table.iter_slices(n_rows)):
        text = log.write_csv() + ("7.5,1" if kind == "cut off" else "")
        for sensor in sensors:
            (folder / CLASSES[number % len(CLASSES)] / f"log_{number}{sensor}.csv").write_text(text)


def read_with_polars(folder):
    paths = sorted(folder.glob("*/*.csv"))
    schema = pl.read_csv(paths[0]).schema
    table = pl.scan_csv(paths, schema=schema, include_file_paths="file").collect()
    return table.drop("file").to_numpy(), table["file"]


def read_joined(folder):
    paths = sorted(folder.glob("*/*.csv"))
    bodies = [path.read_bytes().partition(b"\n")[2] for path in paths]
    schema = pl.read_csv(paths[0]).schema
    table = pl.read_csv(b"".join(bodies), has_header=False, schema=schema)
    return table.to_numpy(), np.repeat(range(len(paths)), [body.count(b"\n") for body in bodies])


def compare_on(n_files, n_rows, kind):
    size = ", ".join(filter(None, [f"{n_files:,} logs of {n_rows:,} rows", kind]))
    peers = {"Polars": read_with_polars} | ({} if kind else {"Polars, joined bytes": read_joined})
    with tempfile.TemporaryDirectory() as name:
        write_logs(folder := Path(name), n_files, n_rows, kind)
        ours_s, _ = best_of(lambda: load(folder))
        for peer, read in peers.items():
            compare("`load`", size, ours_s, peer, best_of(partial(read, folder))[0])


def main():
    logging.getLogger("nearsense").setLevel(logging.ERROR)
    for folder in FOLDERS:
        compare_on(*folder)
