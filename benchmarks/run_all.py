"""Run the benchmarks, and write each one's table into docs/results.md.

Run with `uv run --group bench benchmarks/run_all.py [NAME ...]`. All take about two hours.
"""

import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs/results.md"
BLOCK = re.compile(r"(?s)<!-- (\w+) -->\n.*?<!-- end -->")


def refresh(name):
    print(name, flush=True)
    table = subprocess.check_output([sys.executable, HERE / f"{name}.py"], encoding="utf-8").strip()
    block = f"<!-- {name} -->\n\n{table}\n\n<!-- end -->"
    page = BLOCK.sub(lambda old: block if old[1] == name else old[0], PAGE.read_text("utf-8"))
    PAGE.write_text(page, "utf-8")


if __name__ == "__main__":
    for name in sys.argv[1:] or BLOCK.findall(PAGE.read_text("utf-8")):
        refresh(name)
