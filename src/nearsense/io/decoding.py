"""From the bytes of a text file to its text."""

from nearsense.errors import InputError

# Unicode, and Windows' code page for each script. A few labels are too little to tell those of
# one script apart: with all of them, a third of our Windows-1252 samples were misread.
ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252", "cp1251", "cp1253", "cp1255"),
    *("cp1256", "cp874", "gb18030", "big5hkscs", "cp932", "cp949"),
)
FIGURES = b"0123456789.,;+-"
FIGURES_TO_SPACES = bytes.maketrans(FIGURES, b" " * len(FIGURES))


def decode(content: bytes, source: str) -> str:
    """Decode a file that a person or a program saved, with `\\n` ending each line."""
    text = content.decode(_encoding(content), "replace")
    # Files that were joined keep their byte-order marks, and memory cards pad with zeros.
    text = text.replace("\ufeff", "").rstrip("\0")
    if "\0" in text:
        raise InputError(f"{source}: this is not a text file. Save it as UTF-8 text.")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _encoding(content: bytes) -> str:
    if content.isascii():
        return "ascii"
    import chardet

    # The detector is made for prose, so it gets the distinct words without the figures.
    words = b" ".join(dict.fromkeys(content.translate(FIGURES_TO_SPACES).split()))
    return chardet.detect(words, include_encodings=ENCODINGS)["encoding"] or "utf-8"
