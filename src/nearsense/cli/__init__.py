"""The `nearsense` command. Heavy imports stay inside the commands, so that `--help` is instant."""

import atexit
import gc
import io
import os
import sys

from nearsense.errors import InputError

BAD_INPUT = 2


def main() -> None:
    # Collecting garbage among the objects that imports make costs a tenth of a short command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    from nearsense.cli.commands import app

    try:
        app(prog_name="nearsense")
    except BrokenPipeError:  # such as `predict | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except InputError as error:
        _refuse(str(error))
    except OSError as error:
        _refuse(f"{error.filename}: {error.strerror}." if error.filename else str(error))


def _refuse(message: str) -> None:
    from nearsense.cli.terminal import printable, with_flags

    print(f"Error: {printable(with_flags(message))}", file=sys.stderr)
    raise SystemExit(BAD_INPUT)
