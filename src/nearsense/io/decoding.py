"""From the bytes of a text file to its text."""

import re

from nearsense.errors import InputError

# Unicode, and the commonest code pages of Windows. A few labels are too little to choose among
# all that the detector knows: it then misread a third of our Windows-1252 samples.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "gb18030", "cp932", "cp949")
PADDING = re.compile("\0{4,}")
FIGURES = b"0123456789.,;+-"
FIGURES_TO_SPACES = bytes.maketrans(FIGURES, b" " * len(FIGURES))


def decode(content: bytes, source: str, encoding: str | None = None) -> str:
    """Decode a file that a person or a program saved, with `\\n` ending each line."""
    text = content.decode(encoding or encoding_of(content), "replace")
    # Files that were joined keep their byte-order marks, and memory cards pad with zeros.
    text = text.replace("\ufeff", "").rstrip("\0")
    if "\0" in text and "\0" in (text := PADDING.sub("\n", text)):
        raise InputError(f"{source}: this is not a text file. Save it as UTF-8 text, or unpack it.")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def encoding_of(content: bytes) -> str:
    if content.isascii():
        return "ascii"
    import chardet

    # The detector is made for prose, so it gets the distinct words without the figures.
    words = b" ".join(dict.fromkeys(content.translate(FIGURES_TO_SPACES).split()))
    return chardet.detect(words, include_encodings=ENCODINGS)["encoding"] or "utf-8"
