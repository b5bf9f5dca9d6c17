"""Timing two ways of doing one job, side by side."""

import subprocess
import sys
import time


def best_of(work, repeats=3):
    """The shortest time in seconds, and the result."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result


def steady(work, *arguments):
    """The shortest time of as many calls as fill a second, and of at least two."""
    first_s = best_of(lambda: work(*arguments), 2)[0]
    repeats = min(int(1 / first_s), 200)
    return min(first_s, best_of(lambda: work(*arguments), repeats)[0]) if repeats else first_s


def header(*columns):
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def seconds(value):
    return f"{value:.3g} s" if value >= 0.1 else f"{1000 * value:.3g} ms"


def compare(job, size, ours_s, peer, peer_s, note=""):
    row(job, size, seconds(ours_s), peer, seconds(peer_s), f"{peer_s / ours_s:,.1f}×", note)


# A child inherits its parent's peak memory, so a small process in between does the measuring.
LAUNCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def run_command(*arguments):
    """Run `nearsense`, and return its peak memory in MB."""
    command = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "nearsense", *arguments]
    return int(subprocess.check_output(command)) / 1024
