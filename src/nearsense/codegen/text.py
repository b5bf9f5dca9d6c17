"""Users' text and our numbers, spelt as C."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from nearsense.errors import InputError

MAX_NAME_LENGTH = 24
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
    """A string literal that holds the text in UTF-8. Octal escapes end after three digits."""
    plain = (
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}"
        for byte in text.encode(errors="replace")
    )
    return f'"{"".join(plain)}"'


def remark(text: object) -> str:
    """Text that cannot end its comment, join lines, form a trigraph or turn the line around."""
    printable = "".join(
        each if each.isprintable() and each != "\\" else f"<U+{ord(each):04X}>"
        for each in str(text)
    )
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", printable)


def identifiers(names: Sequence[str]) -> list[str]:
    """Distinct endings for constants, in capitals."""
    taken: dict[str, None] = {}
    for index, name in enumerate(names):
        plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        words = re.findall(r"[A-Z0-9]+", re.sub(r"^-(?=\d)", "minus ", plain).upper()[:40])
        ending = "_".join(words) or f"NO_{index}"
        while ending in taken:
            ending += f"_{index}"
        taken[ending] = None
    return list(taken)


def number(value: int) -> str:
    """The least int32 has no literal, as its digits alone do not fit."""
    return "(-2147483647L - 1)" if value == -(2**31) else str(value)


def listing(items: Iterable[str]) -> str:
    """The body of an initialiser, in lines. No item is broken."""
    text = " ".join(item.replace(" ", "\0") + "," for item in items)
    lines = re.findall(r"\S.{0,94}\S(?= |$)", text)
    return "\n".join("    " + line for line in lines).replace("\0", " ")
