"""Each command's time and peak memory, start-up and reading included, as rows grow tenfold.

Run with `uv run --group bench benchmarks/scale.py`. The data are made up: a CSV file of 16
channels, and then ten hours of two sensors. Each command runs once, after a small run that compiles
the kernels. Memory is that of the largest process.
"""

import tempfile
from contextlib import chdir
from functools import partial

from sets import made_up_recording, made_up_table, write_table
from timing import best_of, header, row, run_command

COMMANDS = (
    "inspect DATA",
    "tune DATA -o RUN --method paper",
    "compress DATA -o RUN --measurements 4",
    "tune DATA -o RUN --window 1 --rate 50 --budget 0.01",
    "tune DATA -o RUN --budget 0.01",
    "predict RUN DATA",
    "evaluate RUN DATA",
    "export RUN -o FIRMWARE",
    "verify FIRMWARE",
    "report RUN",
)
PATHS = {"DATA": "table.csv", "RUN": "run", "FIRMWARE": "firmware"}
N_CHANNELS = 16
WARM_UP_ROWS = 20_000


def measure(command):
    """Return a command's seconds, and its peak memory in MB."""
    words = [PATHS.get(word, word) for word in command.split()]
    return best_of(partial(run_command, *words), 1)


def measure_all(n_rows):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_table(made_up_table(n_rows, N_CHANNELS), PATHS["DATA"])
        return [measure(command) for command in COMMANDS]


def measure_recording(n_rows):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        made_up_recording(n_rows, 10, 100, acc="mg", gyro="dps").write_csv(PATHS["DATA"])
        return measure("tune DATA -o RUN --hardware bmi270 --window 2")


def main():
    measure_all(WARM_UP_ROWS)
    header("Command", "100,000 rows", "1,000,000 rows", "Time ×", "Memory ×")
    small_runs = measure_all(100_000)
    large_runs = measure_all(1_000_000)
    for command, small, large in zip(COMMANDS, small_runs, large_runs, strict=True):
        cells = [f"{seconds:.1f} s, {peak_mb:,.0f} MB" for seconds, peak_mb in (small, large)]
        ratios = [f"{after / before:.1f}" for before, after in zip(small, large, strict=True)]
        row(f"`{command}`", *cells, *ratios)
    seconds, peak_mb = measure_recording(3_600_000)
    print(f"\nTen hours of 6 axes at 100 Hz, from CSV: {seconds:.0f} s, {peak_mb:,.0f} MB at most")


if __name__ == "__main__":
    main()
