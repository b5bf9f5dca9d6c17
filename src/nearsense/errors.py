"""The one error that means "fix your input", and help in wording it."""

from collections.abc import Iterable, Sequence
from decimal import ROUND_CEILING, Context
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class InputError(ValueError):
    """Something the user gave is unusable. The message names the place and the fix.

    It names parameters as Python does, in backticks: `window_s`, or `group='none'`. The command
    line turns those into its options.
    """


def listed(names: Iterable[object], max_names: int = 8) -> str:
    """Quote the first few names, and count the rest."""
    quoted = [repr(str(name)[:60]) for name in names]
    rest = f" and {len(quoted) - max_names} more" if len(quoted) > max_names else ""
    return ", ".join(quoted[:max_names]) + rest


def suggestion(wanted: str, known: Sequence[str]) -> str:
    """Name the nearest known spelling, or else what there is to choose from."""
    by_folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(wanted.casefold(), by_folded, n=1)
    return (
        f"Did you mean {by_folded[nearest[0]]!r}?" if nearest else f"Choose from {listed(known)}."
    )


def check_choice(what: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"There is no {what} {value!r}. {suggestion(str(value), choices)}")


def first_fault(error: ValidationError) -> str:
    """Word the most telling fault of a validated file as `key: what is wrong`."""
    # A misspelt key also makes the right one missing; the misspelling is the cause.
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    reason = {"extra_forbidden": "unknown key", "missing": "this key is missing"}.get(
        fault["type"], fault["msg"].removeprefix("Value error, ")
    )
    key = ".".join(map(str, fault["loc"]))
    return f"{key}: {reason}" if key else reason


def rounded_up(power: float) -> str:
    """Three digits that, typed as a budget, still allow this power."""
    return f"{float(Context(3, ROUND_CEILING).create_decimal(str(power))):g}"
