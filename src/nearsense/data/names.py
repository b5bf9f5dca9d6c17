"""Finding columns by name, however the name was typed."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePath
from unicodedata import normalize

from nearsense.errors import InputError, suggestion

UNIT = re.compile(r"\s*(?:\[([^\[\]]+)\]|(?<=[\s_])\(([^()]+)\))$")


def folded(name: str) -> str:
    """The form in which two spellings of one name are equal."""
    return re.sub(r"[\s_]+", "_", normalize("NFKC", name).strip().casefold())


def unit_of(name: str) -> str | None:
    """The `mg` of `acc_x[mg]` or `acc_x (mg)`."""
    match = UNIT.search(name)
    return match and (match[1] or match[2]).strip()


def without_unit(name: str) -> str:
    return UNIT.sub("", name)


def words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", without_unit(name))
    return re.findall(r"[^\W_]+", spaced.casefold())


def natural_order(path: PurePath) -> str:
    """A sort key that puts 2 before 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.as_posix())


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
            for spelling in {folded(name), folded(without_unit(name))}:
                self._by_folded.setdefault(spelling, []).append(name)

    def spelt(self, wanted: str) -> list[str]:
        if wanted in self._exact:
            return [wanted]
        bare = self._by_folded.get(folded(without_unit(wanted)), [])
        return self._by_folded.get(folded(wanted), [name for name in bare if not unit_of(name)])

    def places(self, channels: Sequence[str]) -> list[int]:
        place = {name: index for index, name in enumerate(self.names)}
        return [place[self.find(channel, "channel")] for channel in channels]

    def find(self, wanted: str, role: str) -> str:
        """The one column that `wanted` names."""
        found = self.spelt(wanted)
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
        """The columns that names or shell patterns select, and those named outright."""
        selected: set[str] = set()
        named: set[str] = set()
        for item in [patterns] if isinstance(patterns, str) else patterns:
            # A name may itself hold a comma or a bracket, so names come before lists and patterns.
            for pattern in [item] if self.spelt(item) else filter(str.strip, item.split(",")):
                named.update(found := self.spelt(pattern))
                glob = folded(pattern)
                found = found or [name for name in self.names if fnmatchcase(folded(name), glob)]
                selected.update(found or [self.find(pattern, "column")])
        return selected, named

    def chosen(
        self, keep: str | Sequence[str], ignore: str | Sequence[str]
    ) -> tuple[list[str], set[str]]:
        """The columns that `channels` and `ignore` leave, and those named outright."""
        selected, named = self.matching(keep) if len(keep) else (self._exact, set())
        selected = selected - self.matching(ignore)[0]
        if not selected:
            raise InputError(f"{self.source}: `ignore` leaves no channel. Ignore fewer columns.")
        return [name for name in self.names if name in selected], named
