"""The one table of speed: every command and estimator beside a peer, both timed in this run.

Run with `uv run --group bench benchmarks/speed.py [PART ...]`. Each part's file states its method.
"""

import sys
import warnings
from importlib import import_module

from timing import header

PARTS = ("command", "reading", "estimator", "training", "noise", "compressive", "window")

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header("Job", "Input", "nearsense", "Peer", "Peer's time", "Ratio", "Note")
    for part in sys.argv[1:] or PARTS:
        import_module(f"{part}_speed").main()
