"""Finding columns by name, however the name was typed."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from unicodedata import normalize

from nearsense.data.units import parse_unit, size_of
from nearsense.errors import InputError, suggestion

LAST_BRACKETS = re.compile(r"\s*(?:\[([^\[\]]+)\]|(?<=[\s_])\(((?:[^()]|\([^()]*\))+)\))$")
# These may hold anything, so they give a unit only if we know it.
OTHER_BRACKETS = re.compile(r"\s*[(\[{<]((?:[^()\[\]{}<>]|\([^()]*\))+)[)\]}>]")
AFTER_AXIS = re.compile(r"(?i)(?<=[xyz])(?:[\s_]+in[\s_]+|\s*[/,]\s*|[\s_.-]+)(\S.{0,15})$")
AFTER_WORD = re.compile(r"(?i)(?<=\w)[\s_]+(mg|m?dps|mps2|m/s\S+|(?:rad|deg)[/_]s)$")
DIGITS = re.compile(r"(\d+)")
SUBJECT_WORDS = "s|p|u|sub|subj|subject|user|person|participant|volunteer"
MAX_CACHED_NAMES = 2**16


def normalized(name: str) -> str:
    """Return the form in which two spellings of one name are equal."""
    return re.sub(r"[\s_]+", "_", normalize("NFKC", name).strip().casefold())


def unit_of(name: str) -> str | None:
    """Return the `mg` of `acc_x[mg]`, `acc_x (mg)`, `acc_x_mg` and the like."""
    return _split_unit(name)[1]


def without_unit(name: str) -> str:
    return _split_unit(name)[0]


@lru_cache(MAX_CACHED_NAMES)
def _split_unit(name: str) -> tuple[str, str | None]:
    if match := LAST_BRACKETS.search(name):
        return name[: match.start()], (match[1] or match[2]).strip()
    for match in OTHER_BRACKETS.finditer(name):
        if parse_unit(match[1]) and not match[1][0].isdigit():
            return name[: match.start()] + name[match.end() :], match[1].strip()
    for pattern in (AFTER_AXIS, AFTER_WORD):
        if (match := pattern.search(name)) and size_of(match[1]) and not match[1][0].isdigit():
            return name[: match.start()], match[1]
    return name, None


def words(name: str) -> list[str]:
    """Split a name into lower-case words, without its unit: `accX[mg]` gives `acc` and `x`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", without_unit(name))
    return re.findall(r"[^\W_]+", spaced.casefold())


def axis_of(name: str) -> tuple[str, str]:
    """Return the `left_acc` and `x` of `left_acc_x[mg]` or `left accX`. Others have no axis."""
    terms = "_".join(words(name))
    if match := re.fullmatch(r"(.*?)_?([xyz])", terms):
        return match[1], match[2]
    if match := re.fullmatch(r"(.*?)(?<![^_])([xyz])_(.*)", terms):
        return match[1] + match[3], match[2]
    return normalized(without_unit(name)), ""


def vectors_among(names: Sequence[str]) -> list[tuple[int, int, int]]:
    """Return the channels that are the x, y and z of one thing."""
    by_stem: dict[str, dict[str, int]] = {}
    for index, (stem, axis) in enumerate(map(axis_of, names)):
        by_stem.setdefault(stem, {})[axis] = index
    return [(a["x"], a["y"], a["z"]) for a in by_stem.values() if set("xyz") <= set(a)]


def natural_order(path: str) -> str:
    """Return a sort key that puts 2 before 10."""
    parts = DIGITS.split(path)
    parts[1::2] = [digits.zfill(20) for digits in parts[1::2]]
    return "".join(parts)


def numbered(names: Iterable[str]) -> list[str]:
    """Tell repeated names apart as `name`, `name#2`, `name#3`."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return distinct


class Columns:
    """The column names of one source."""

    def __init__(self, source: str, names: Sequence[str]) -> None:
        self.source = source
        self.names = list(names)
        self._exact = set(names)
        self._by_folded: dict[str, list[str]] = {}
        for name in names:
            for spelling in {normalized(name), normalized(without_unit(name))}:
                self._by_folded.setdefault(spelling, []).append(name)

    def matches(self, wanted: str) -> list[str]:
        """Return the columns that `wanted` could name, ignoring case, spacing and units."""
        if wanted in self._exact:
            return [wanted]
        if matches := self._by_folded.get(normalized(wanted)):
            return matches
        return self._by_folded.get(normalized(without_unit(wanted)), [])

    def indices(self, channels: Sequence[str]) -> list[int]:
        """Return the index of each channel's column."""
        index_of = {name: index for index, name in enumerate(self.names)}
        return [index_of[self.find(channel, "channel")] for channel in channels]

    def find(self, wanted: str, role: str) -> str:
        """Return the one column that `wanted` names."""
        found = self.matches(wanted)
        if len(found) > 1:
            raise InputError(
                f"{self.source}: the {role} {wanted!r} could be {found[0]!r} or {found[1]!r}. "
                "Spell it exactly, or rename one of them."
            )
        if not found:
            raise InputError(
                f"{self.source}: there is no {role} {wanted!r}. {suggestion(wanted, self.names)}"
            )
        return found[0]

    def matching(self, patterns: str | Iterable[str]) -> tuple[set[str], set[str]]:
        """Return the columns that names or shell patterns select, and those named outright."""
        selected: set[str] = set()
        named: set[str] = set()
        for pattern in self._split_lists(patterns):
            found = self.matches(pattern)
            named.update(found)
            if not found:
                glob = normalized(pattern)
                found = [name for name in self.names if fnmatchcase(normalized(name), glob)]
            selected.update(found or [self.find(pattern, "column")])
        return selected, named

    def _split_lists(self, patterns: str | Iterable[str]) -> Iterator[str]:
        for item in [patterns] if isinstance(patterns, str) else patterns:
            # A name may itself hold a comma or a bracket, so names come before lists and patterns.
            if self.matches(item):
                yield item
            else:
                yield from filter(str.strip, item.split(","))

    def select(
        self, keep: str | Sequence[str], ignore: str | Sequence[str]
    ) -> tuple[list[str], set[str]]:
        """Return the columns that `channels` and `ignore` leave, and those named outright."""
        selected, named = self.matching(keep) if len(keep) else (self._exact, set())
        ignored, _ = self.matching(ignore)
        selected = selected - ignored
        if not selected:
            raise InputError(f"{self.source}: `ignore` leaves no channel. Ignore fewer columns.")
        return [name for name in self.names if name in selected], named
