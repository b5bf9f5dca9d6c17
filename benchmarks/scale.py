"""Each command's time and peak memory, start-up and reading included, as rows grow tenfold.

Run with `uv run --group bench benchmarks/scale.py`. The data are made up.
"""

import tempfile
from pathlib import Path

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


def measured(rows):
    with tempfile.TemporaryDirectory() as folder:
        paths = {"DATA": "table.csv", "RUN": "run", "FIRMWARE": "firmware"}
        write_table(made_up_table(rows, 16), Path(folder, paths["DATA"]))
        for command in COMMANDS:
            words = [Path(folder, paths[w]) if w in paths else w for w in command.split()]
            yield best_of(lambda words=words: run_command(*words), 1)


def ten_hours():
    with tempfile.TemporaryDirectory() as folder:
        table, run = Path(folder, "day.csv"), Path(folder, "run")
        made_up_recording(3_600_000, 10, 100, acc="mg", gyro="dps").write_csv(table)
        options = ("--hardware", "bmi270", "--window", "2", "-o", run)
        seconds, peak_mb = best_of(lambda: run_command("tune", table, *options), 1)
    print(f"\nTen hours of 6 axes at 100 Hz, from CSV: {seconds:.0f} s, {peak_mb:,.0f} MB at most")


if __name__ == "__main__":
    list(measured(20_000))  # compiles the kernels
    header("Command", "100,000 rows", "1,000,000 rows", "Time ×", "Memory ×")
    for command, *sizes in zip(COMMANDS, measured(100_000), measured(1_000_000), strict=True):
        cells = (f"{seconds:.1f} s, {peak_mb:,.0f} MB" for seconds, peak_mb in sizes)
        row(
            f"`{command}`",
            *cells,
            *(f"{large / small:.1f}" for small, large in zip(*sizes, strict=True)),
        )
    ten_hours()
