"""Opening the versioned JSON that models and fronts are saved as."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from nearsense.errors import InputError, first_fault

type Migration = Callable[[dict[str, Any]], None]


def parse_versioned[Stored: BaseModel](
    kind: type[Stored], path: Path, content: bytes, migrations: Sequence[Migration] = ()
) -> Stored:
    """Open any released format. The first of the `migrations` turns format 1 into format 2."""
    newest_format = len(migrations) + 1
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise damaged(path, f"not valid JSON: {error}") from None
    if (
        not isinstance(fields, dict)
        or type(fields.get("format")) is not int
        or fields["format"] < 1
    ):
        raise damaged(path, "it has no format number")
    if fields["format"] > newest_format:
        raise InputError(
            f"{path}: has format {fields['format']}, and this nearsense reads up to "
            f"{newest_format}. Upgrade nearsense."
        )
    try:
        for migrate in migrations[fields["format"] - 1 :]:
            migrate(fields)
    except (LookupError, TypeError, AttributeError) as error:
        raise damaged(path, f"a key is missing or of the wrong type: {error}") from None
    try:
        return kind.model_validate(fields | {"format": newest_format})
    except ValidationError as error:
        raise damaged(path, first_fault(error)) from None


def damaged(path: Path, fault: str) -> InputError:
    return InputError(f"{path}: is damaged ({fault}). Restore it, or make the run again.")
