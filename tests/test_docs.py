"""The commands, code and hardware files that the docs show, run in order on made-up data."""

import re
import shlex
from pathlib import Path

import pytest
from helpers import motion, write_logs

from nearsense import load
from nearsense.datasets import named
from nearsense.hardware.files import read_hardware

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?ms)^```(sh|python|toml)\n(.*?)^```")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_what_a_page_shows_runs(page, command, monkeypatch, walks, walks_front):
    write_logs(motion(subjects=3, seconds=24, rate_hz=30), Path("logs"))
    monkeypatch.setitem(named.LOADERS, "wrist", lambda: load("logs"))
    walks.to_csv("walks.csv", index=False)
    walks_front.save("run")
    names = {}
    for language, block in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(block, names)
        elif language == "toml":
            name = re.match(r"# (\S+\.toml)\n|", block)[1] or "shown.toml"
            Path(name).write_text(block, "utf-8")
            read_hardware(name)
        else:
            for line in re.findall(r"(?m)(?:^|&& )nearsense ([^&\n]*)", block):
                result = command(*shlex.split(line))
                assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_shell_completion(command, monkeypatch):
    for key, value in (
        ("_NEARSENSE_COMPLETE", "complete_bash"),
        ("COMP_WORDS", "nearsense ver"),
        ("COMP_CWORD", "1"),
    ):
        monkeypatch.setenv(key, value)
    assert command().stdout.split() == ["verify"]
