"""Building exported C with the compilers that users have."""

import shutil
import subprocess
from pathlib import Path

import pytest

STRICT = "-Wall -Wextra -Wconversion -Wshadow -Wcast-qual -pedantic -Werror -O1"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def run(command, folder, given=None):
    result = subprocess.run(command.split(), cwd=folder, input=given, capture_output=True)
    assert result.returncode == 0, (result.stderr + result.stdout).decode(errors="replace")
    return result.stdout


needs_arduino = pytest.mark.skipif(
    not Path("/usr/share/arduino-builder").exists(), reason="needs Debian's arduino-builder"
)


def arduino_builder(folder, sketch):
    """Build an example of `libraries/firmware` for an Uno, and return the image's path."""
    (folder / "build").mkdir()
    run(
        "arduino-builder -hardware /usr/share/arduino/hardware "
        "-hardware /usr/share/arduino-builder "
        f"-tools /usr/bin -libraries libraries -build-path {folder}/build -fqbn arduino:avr:uno "
        "-prefs compiler.cpp.extra_flags=-DDECIMAL_DIG=9 "  # Debian's core lacks it
        f"libraries/firmware/examples/{sketch}/{sketch}.ino",
        folder,
    )
    return folder / f"build/{sketch}.ino.hex"
