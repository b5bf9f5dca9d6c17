"""Lines as devices and serial monitors print them, turned into those of a plain table."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

import polars as pl

from nearsense.data.names import numbered
from nearsense.data.units import parse_unit
from nearsense.io.loggers import LINE_PREFIXES

CHARACTERS_TO_JUDGE = 16_000
LINES_TO_JUDGE = 60
MAX_VALUES = 200
PREFIXES = [re.compile(prefix) for prefix in LINE_PREFIXES.values()]
# A number that stands alone, or a word after a colon that ends its field.
VALUE = re.compile(
    r"(?<![\w.^/-])[-+]?\d+\.?\d*(?:[eE][-+]?\d+)?(?![\w.^]| ?[:=])"
    r'|(?:(?<=[:=])|(?<=[:=] )|(?<=: "))[^\W\d][\w.-]*(?=[,;|\t"]|$| \w+[:=])'
)
ANY_VALUE = r"""([^\s,;|:=()\[\]{}"]+)"""
# The first value of such a line follows a bracket, or a name and a colon. A time is no name.
OPENING = re.compile(r"""(?:[^\d,;\t]|(?<=\w)\d){0,80}[:=]\s*["(\[]?|\s*[(\[]""")
LAST_NAME = re.compile(r"""([^\W\d][^,;|:=\t"]*?)"?\s*[:=][\s"(\[]*$""")
# `is_message` knows this for a line that holds no readings.
OTHER_LINE = "other text"
type Template = tuple[str, ...]
"""The text before, between and after the values of a line."""


@dataclass(frozen=True)
class PlainLines:
    """The text, with each line in its place, and what was taken out of the lines."""

    text: str
    names: list[str] | None = None
    units: dict[str, str] = field(default_factory=dict)
    stamps: pl.Series | None = None


def plain_lines(text: str) -> PlainLines:
    sample = _sample(text)
    for prefix in PREFIXES:
        if _is_most([bool(prefix.match(line)) for line in sample]):
            lines = pl.Series(text.split("\n"))
            bare = lines.str.replace(f"^{prefix.pattern}", "").str.join("\n").item()
            return replace(_values(bare), stamps=lines.str.extract(f"^{prefix.pattern}"))
    return _values(text)


def _values(text: str) -> PlainLines:
    sample = _sample(text)
    if _is_most([line.count(",") > 1 and line.find(";") == len(line) - 1 for line in sample]):
        return PlainLines(re.sub(r",?;[ \t]*\n?", "\n", text))
    if text.startswith(";") and _is_most([";" not in line for line in sample]):
        return PlainLines(re.sub(r"(?m)^;", "# ", text))
    templates = _templates(sample, text)
    if not templates:
        return PlainLines(text)
    fields = [each for template in templates for each in _fields(template)]
    if len(templates) == 1 and not _names_each_value(templates[0]):
        return PlainLines(_rows(text, templates))
    names = numbered(name for name, _ in fields)
    units = {name: unit for name, (_, unit) in zip(names, fields, strict=True) if unit}
    return PlainLines(_rows(text, templates), names, units)


def _sample(text: str) -> list[str]:
    """Return some whole lines that are clear of any boot messages."""
    lines = text[:CHARACTERS_TO_JUDGE].split("\n")[:-1]
    return [line.strip() for line in lines if line.strip()][-LINES_TO_JUDGE:]


def _is_most(marks: list[bool]) -> bool:
    return 2 * sum(marks) > len(marks)


def _templates(sample: list[str], text: str) -> list[Template]:
    """Return the forms of line, such as `x:1.0,y:2.0` or `(1.0, 2.0)`, that take turns."""
    if not _is_most([bool(OPENING.match(line)) for line in sample]):
        return []
    forms = map(_template_of, sample)
    counts = Counter(form for form in forms if len(form) > 1 and OPENING.fullmatch(form[0]))
    max_count = max(counts.values(), default=0)
    usual = [form for form, count in counts.items() if 2 * count > max_count > 1]
    is_most = 2 * sum(counts[form] for form in usual) > len(sample)
    if not is_most or sum(map(len, usual)) > MAX_VALUES:
        return []
    if len(usual) > 1:  # a turn starts with the one that comes first
        usual.sort(key=list(map(_template_of, text[:CHARACTERS_TO_JUDGE].split("\n"))).index)
    return usual


def _template_of(line: str) -> Template:
    return tuple(VALUE.split(re.sub(" +", " ", line.strip())))


def _names_each_value(template: Template) -> bool:
    return all(map(LAST_NAME.search, template[:-1]))


def _fields(template: Template) -> list[tuple[str, str | None]]:
    """Return each value's name and unit. In `Gyro X: 1, Y: 2 dps`, both have `Gyro` and `dps`."""
    units = [_unit_at_start(text) for text in template[1:]]
    units = [unit or (units[-1] if len(units) <= 3 else None) for unit in units]
    title = re.sub(r"[^\w\s]+", " ", template[0]).split()
    if not _names_each_value(template):
        endings = "xyz" if len(units) == 3 else range(1, len(units) + 1)
        names = [" ".join([*title, str(ending)]) for ending in endings]
        return list(zip(names, units, strict=True))
    names = []
    for text, unit_before in zip(template, [None, *units[:-1]], strict=False):
        match = LAST_NAME.search(text)
        assert match is not None
        names.append(match[1].removeprefix(f"{unit_before} ").strip())
    if len(title) > 1 and all(len(name) == 1 for name in (title[-1], *names[1:])):
        names = [" ".join([*title[:-1], axis]) for axis in (title[-1], *names[1:])]
    return list(zip(names, units, strict=True))


def _unit_at_start(text: str) -> str | None:
    match = re.match(r" ?([^\s,;|:=]+)(?:$|[,;|\t]| [^:=])", text)
    return match[1] if match and parse_unit(match[1]) else None


def _rows(text: str, templates: list[Template]) -> str:
    """Put the values of each turn of the templates on its last line, and leave the others blank."""
    lines = pl.Series("line", text.split("\n")).str.strip_chars().to_frame()
    found = [
        lines["line"].str.extract_groups(_pattern(template)).struct.unnest()
        for template in templates
    ]
    is_template = [values.to_series().is_not_null() for values in found]
    cells = [column.fill_null(strategy="forward") for each in found for column in each]
    row = pl.concat_str([pl.lit(column) for column in cells], separator="\t")
    is_known = pl.any_horizontal(*map(pl.lit, is_template), pl.col("line") == "")
    other = pl.when(is_known).then(pl.lit("")).otherwise(pl.lit(OTHER_LINE))
    plain = pl.when(pl.lit(is_template[-1])).then(row).otherwise(other)
    return str(lines.select(plain.fill_null("").str.join("\n")).item())


def _pattern(template: Template) -> str:
    texts = [r"\s*".join(map(pl.escape_regex, text.split())) for text in template]
    inner = [rf"\s*{text}\s*" if text else r"\s+" for text in texts[1:-1]]
    return "^" + ANY_VALUE.join([rf"{texts[0]}\s*", *inner, rf"\s*{texts[-1]}"]) + "$"
