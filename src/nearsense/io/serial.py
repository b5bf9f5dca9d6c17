"""Lines as devices and serial monitors print them, turned into those of a plain table."""

import re
from collections import Counter
from dataclasses import dataclass

import polars as pl

from nearsense.io.loggers import LINE_PREFIXES

CHARACTERS_TO_JUDGE = 16_000
LINES_TO_JUDGE = 40
MAX_PAIRS = 200
PREFIXES = [re.compile(prefix) for prefix in LINE_PREFIXES.values()]
KEY = r"[^\W\d][\w.-]{0,40}(?: ?[(\[][^()\[\]]{1,12}[)\]])?"
VALUE = r"[^\s,;|:=]+"
PAIR = re.compile(rf"(?<![\w.])({KEY}) ?[:=]\s*({VALUE})")
BETWEEN_PAIRS = r"[\s,;|]"
# `is_message` knows this for a line that holds no readings.
OTHER_LINE = "other text"


@dataclass(frozen=True)
class PlainLines:
    """The text, with each line in its place. `names` and `stamps` were taken out of the lines."""

    text: str
    names: list[str] | None = None
    stamps: pl.Series | None = None


def plain_lines(text: str) -> PlainLines:
    stamps = None
    sample = _sample(text)
    for prefix in PREFIXES:
        if _is_most([bool(prefix.match(line)) for line in sample]):
            lines = pl.Series(text.split("\n"))
            stamps = lines.str.extract(f"^{prefix.pattern}")
            text = lines.str.replace(f"^{prefix.pattern}", "").str.join("\n").item()
            sample = _sample(text)
    if _is_most([line.count(",") > 1 and line.find(";") == len(line) - 1 for line in sample]):
        return PlainLines(re.sub(r",?;[ \t]*\n?", "\n", text), None, stamps)
    keys = _commonest_keys(sample)
    return (
        PlainLines(_values_of(text, keys), keys, stamps) if keys else PlainLines(text, None, stamps)
    )


def _sample(text: str) -> list[str]:
    """Return some whole lines that are clear of any boot messages."""
    lines = text[:CHARACTERS_TO_JUDGE].split("\n")[:-1]
    return [line.rstrip() for line in lines if line.strip()][-LINES_TO_JUDGE:]


def _is_most(marks: list[bool]) -> bool:
    return 2 * sum(marks) > len(marks)


def _commonest_keys(sample: list[str]) -> list[str] | None:
    """Return the names in lines such as `x:1.0,y:2.0`, if most lines are such."""
    if not _is_most([":" in line or "=" in line for line in sample]):
        return None
    counts = Counter(tuple(key for key, _ in PAIR.findall(line)) for line in sample)
    keys = list(counts.most_common(1)[0][0])
    if not 0 < len(keys) <= MAX_PAIRS:
        return None
    is_pairs = pl.Series(sample).str.contains(_line_pattern(keys))
    return keys if _is_most(is_pairs.to_list()) else None


def _line_pattern(keys: list[str]) -> str:
    pairs = (rf"{pl.escape_regex(key)} ?[:=]\s*({VALUE})" for key in keys)
    return rf"^[\s>]*{f'{BETWEEN_PAIRS}+'.join(pairs)}{BETWEEN_PAIRS}*$"


def _values_of(text: str, keys: list[str]) -> str:
    line = pl.col("line")
    values = line.str.extract_groups(_line_pattern(keys)).struct.unnest()
    other = pl.when(line.str.strip_chars() == "").then(pl.lit("")).otherwise(pl.lit(OTHER_LINE))
    lines = pl.DataFrame({"line": text.split("\n")})
    plain = pl.coalesce(pl.concat_str(values, separator="\t"), other)
    return str(lines.select(plain.str.join("\n")).item())
