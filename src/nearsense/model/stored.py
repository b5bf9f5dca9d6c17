"""Opening the versioned JSON that models and fronts are saved as."""

import json
from pathlib import Path

from pydantic import BaseModel, ValidationError

from nearsense.errors import InputError, first_fault


def parse_versioned[Stored: BaseModel](
    kind: type[Stored], path: Path, content: bytes, newest_format: int
) -> Stored:
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise damaged(path, f"not valid JSON: {error}") from None
    if not isinstance(fields, dict) or not isinstance(fields.get("format"), int):
        raise damaged(path, "it has no format number")
    if fields["format"] > newest_format:
        raise InputError(
            f"{path}: has format {fields['format']}, and this nearsense reads up to "
            f"{newest_format}. Upgrade nearsense."
        )
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise damaged(path, first_fault(error)) from None


def damaged(path: Path, fault: str) -> InputError:
    return InputError(f"{path}: is damaged ({fault}). Restore it, or make the run again.")
