"""Timing two ways of doing one job, side by side."""

import subprocess
import sys
import time

MAX_STEADY_CALLS = 200
KB_PER_MB = 1024


def best_of(work, repeats=3):
    """Return the shortest time in seconds, and the result."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result


def steady(work, *arguments):
    """Return the shortest time of as many calls as fill a second, and of at least two."""
    first_s, _ = best_of(lambda: work(*arguments), 2)
    repeats = min(int(1 / first_s), MAX_STEADY_CALLS)
    if not repeats:
        return first_s
    later_s, _ = best_of(lambda: work(*arguments), repeats)
    return min(first_s, later_s)


def header(*columns):
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def format_time(value):
    return f"{value:.3g} s" if value >= 0.1 else f"{1000 * value:.3g} ms"


def compare(job, size, ours_s, peer, peer_s, note=""):
    ratio = f"{peer_s / ours_s:,.1f}×"
    row(job, size, format_time(ours_s), peer, format_time(peer_s), ratio, note)


# A child inherits its parent's peak memory, so a small process in between does the measuring.
LAUNCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def run_command(*arguments):
    """Run `nearsense`, and return its peak memory in MB."""
    command = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "nearsense", *arguments]
    return int(subprocess.check_output(command)) / KB_PER_MB
