"""Users' text and our numbers, written as C."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from nearsense.errors import InputError

MAX_NAME_LENGTH = 24
MAX_IDENTIFIER_LENGTH = 40
# A header of ours with one of these names would hide the system's.
TAKEN_NAMES = (
    "arduino assert complex ctype errno features fenv float inttypes limits locale main math "
    "sched self_test setjmp signal stdarg stdbool stddef stdint stdio stdlib string strings time "
    "alloca endian memory stdatomic threads uchar unistd wchar wctype"
)


def checked_name(name: str) -> str:
    pattern = r"[A-Za-z][A-Za-z0-9]*(_[A-Za-z0-9]+)*"
    if not re.fullmatch(pattern, name) or len(name) > MAX_NAME_LENGTH:
        raise InputError(
            f"{name!r} cannot name C functions. Give up to {MAX_NAME_LENGTH} letters, digits and "
            "single underscores, starting with a letter."
        )
    if name.lower() in TAKEN_NAMES.split():
        raise InputError(f"{name!r} is the name of a standard file. Give another `name`.")
    return name


def literal(text: str) -> str:
    """Return a C string literal of the text in UTF-8."""
    characters = []
    for byte in text.encode(errors="replace"):
        character = chr(byte)
        is_plain = " " <= character <= "~" and character not in '"\\?'
        # Octal escapes end after three digits, while hexadecimal ones run on.
        characters.append(character if is_plain else f"\\{byte:03o}")
    return f'"{"".join(characters)}"'


def remark(text: object) -> str:
    """Escape text so that it cannot end its comment, join lines, form a trigraph or reorder."""
    printable = "".join(
        each if each.isprintable() and each != "\\" else f"<U+{ord(each):04X}>"
        for each in str(text)
    )
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", printable)


def identifiers(names: Sequence[str]) -> list[str]:
    """Return a distinct suffix in capitals for each name's C constant."""
    taken: dict[str, None] = {}
    for index, name in enumerate(names):
        plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        plain = re.sub(r"^-(?=\d)", "minus ", plain)
        words = re.findall(r"[A-Z0-9]+", plain.upper()[:MAX_IDENTIFIER_LENGTH])
        suffix = "_".join(words) or f"NO_{index}"
        while suffix in taken:
            suffix += f"_{index}"
        taken[suffix] = None
    return list(taken)


def number(value: int) -> str:
    """Return a C integer. The minimum int32 has no literal, as its digits alone do not fit."""
    return "(-2147483647L - 1)" if value == -(2**31) else str(value)


def listing(items: Iterable[str]) -> str:
    """Return the body of an initialiser, wrapped at 100 columns between items."""
    text = " ".join(item.replace(" ", "\0") + "," for item in items)
    lines = re.findall(r"\S.{0,94}\S(?= |$)", text)
    return "\n".join("    " + line for line in lines).replace("\0", " ")
