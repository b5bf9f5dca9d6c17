"""Patterns such as `{subject}/{label}_{take}.csv`, which say what the parts of a path are."""

import re
from pathlib import PurePath

from nearsense.errors import InputError
from nearsense.io.files import File
from nearsense.io.paths import DATE

MAX_FIELDS = 10
FIELD = re.compile(r"(\{\w*\}|\*+)")
SYNONYMS = {"class": "label", "group": "subject"}


class Pattern:
    """It matches the end of a path, in any letter case, with or without the extension."""

    def __init__(self, text: str) -> None:
        self.text = text
        plain = re.sub(r"(?i)^\./|\.(gz|zip)$", "", text.strip().replace("\\", "/"))
        pieces = FIELD.split(plain)
        if re.search(r"[{}]", "".join(pieces[::2])) or not 0 < len(pieces) // 2 <= MAX_FIELDS:
            raise InputError(
                f"Cannot use the pattern {text!r}. Give 1 to {MAX_FIELDS} fields in braces, as in "
                "`pattern='{subject}/{label}_{take}.csv'`."
            )
        self.fields: list[str] = []
        regex = "".join(
            self._field(piece, pieces[place + 1 :]) if place % 2 else re.escape(piece)
            for place, piece in enumerate(pieces)
        )
        self._regex = re.compile(rf"(?:^|/){regex}$", re.IGNORECASE)
        self._has_extension = bool(re.search(r"\.(\w+|\*|\{ext\w*\})$", plain))

    def _field(self, piece: str, following: list[str]) -> str:
        name = piece.strip("{}").lower()
        name = SYNONYMS.get(name, name)
        if piece == "**":
            return ".*?"
        if not name.isidentifier():
            return "[^/]*?"
        if name in self.fields:
            return f"(?P={name})" if name in SYNONYMS.values() else "[^/]+?"
        self.fields.append(name)
        if name != "label":
            return f"(?P<{name}>[^/]+?)"
        # A class may have several words, as `walk_up` has, but it stops before a date.
        meets_field = len(following) > 1 and not following[0]
        return rf"(?P<label>(?:(?!{DATE})[^/])+{r'(?<!\d)' if meets_field else ''})"

    def match(self, file: File) -> dict[str, str] | None:
        """Return the fields of a file's path. The folders above the user's count too."""
        name = file.parts[0] if file.parts else file.name
        whole = PurePath(file.source).as_posix().removesuffix(".gz")
        for path in (name, whole):
            stem = path if self._has_extension else re.sub(r"\.\w+$", "", path)
            if match := self._regex.search(stem):
                return match.groupdict()
        return None
