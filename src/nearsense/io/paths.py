"""Guessing which parts of the files' paths are the class and the subject."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from nearsense.data.names import SUBJECT_WORDS, normalized
from nearsense.errors import listed
from nearsense.io.loggers import NAME_SUFFIXES

SUBJECT = re.compile(rf"(?<![a-z])({SUBJECT_WORDS})[ _-]?(\d+)(?![a-z\d])", re.IGNORECASE)
SPLITS = ("train", "training", "val", "valid", "validation", "test", "testing")
DATE = r"\d{4}[-._]?\d\d[-._]?\d\d(?:[T_ -]\d[\d:_-]*)?"
TAKE_WORDS = r"log|rec|recording|take|trial|rep|set|sample|data|file|part|session|day|batch|exp"
# A number after one of these tells classes apart, and not takes.
LEVEL = re.compile(
    r"(?<![a-z])(speed|level|load|gear|mode|state|stage|class|type|rpm|grade|setting|gesture)$",
    re.IGNORECASE,
)
NO_CLASS = re.compile(
    rf"({TAKE_WORDS})([ _-]*(\d+|[a-z]))?|{DATE}|{SUBJECT.pattern}", re.IGNORECASE
)
# Where a path has two parts that could be the class, one with such a word is.
COMMON_CLASSES = re.compile(
    r"(?<![a-z])(walk|run|jog|sit|stand|ly|lay|idle|still|rest|stationar|cycl|stair|fall|jump|wav|shak"
    r"|nod|tap|swipe|circle|normal|fault|background|none|other)(e|s|y|.?ing)?(?![a-z])",
    re.IGNORECASE,
)
NOT_IN_NAME = re.compile("|".join([*NAME_SUFFIXES.values(), DATE]), re.IGNORECASE)
TAKE_NUMBER = re.compile(
    rf"(?P<word>.*?)(?P<take>[ _-]+(?:{TAKE_WORDS}))?(?P<gap>[ _-]*\(?)(?P<number>\d+)\)?",
    re.IGNORECASE,
)
ROUND_NUMBER = re.compile(r"[1-9]\d{0,3}[05]|[05]")
PERSON_CODE = re.compile(r"[A-Za-z]{1,4}\d+")
LEADING_NUMBER = re.compile(r"^\d+[ _-]+")
INITIAL = re.compile("[A-Z]")
WORD_GAP = re.compile(r"[ _-]+")
type Parts = dict[str, list[str]]
"""Columns with a value for each file."""


@dataclass(frozen=True)
class Hints:
    """What training found, so that a few new files are read as the many were."""

    classes: Sequence[str] = ()
    subject_part: str | None = None


@dataclass
class Guess:
    """`labels` is None if two parts could be the class, and `subject_part` gave the `subjects`."""

    parts: Parts
    labels: list[str] | None = None
    subjects: list[str] | None = None
    subject_part: str | None = None
    notes: list[str] = field(default_factory=list)


def guess_from_paths(
    folder_name: str, paths: Sequence[str], hints: Hints, needs_label: bool
) -> Guess:
    stems = [_stem(path) for path in paths]
    names, notes = _without_take_numbers(stems)
    parts = _folder_parts(paths)
    if all(map(PERSON_CODE.fullmatch, set(parts.get("folder", ["none"])))):
        # In `SA01/D01_SA01`, the folder's name says nothing more in the file's.
        shorter = map(str.replace, names, parts["folder"], [""] * len(names), strict=True)
        names = [new if new.strip(" _-") else old for new, old in zip(shorter, names, strict=True)]
    ends = _name_ends(names)
    is_crossed = bool(ends) and _are_crossed(*ends.values())
    parts |= ends if is_crossed and len(set(names)) == len(names) else {"name": names}
    guess = Guess({key: values for key, values in parts.items() if all(values)})
    every_part = {"name": names, "whole name": stems} | ends | guess.parts
    label_part = None
    if needs_label:
        label_part, guess.subject_part = _class_part(guess.parts)
        label_part = _known_class_part(every_part, hints.classes) or label_part
        if label_part is not None:
            guess.labels = every_part.get(label_part, [folder_name] * len(paths))
            guess.notes = [_classes_note(label_part, guess.labels)]
        if label_part == "name":
            guess.notes += notes
    if hints.subject_part in every_part and all(every_part[hints.subject_part]):
        guess.subject_part = hints.subject_part
    numbered = _numbered_subjects(paths)
    if numbered and not (guess.labels and all(map(SUBJECT.fullmatch, set(guess.labels)))):
        guess.subjects = numbered
        guess.subject_part = None
    elif guess.subject_part and guess.subject_part != label_part:
        guess.subjects = every_part[guess.subject_part]
    return guess


def _classes_note(part: str, labels: Sequence[str]) -> str:
    where = "file names" if "name" in part else "folders"
    return f"Took the classes from the {where}: {listed(dict.fromkeys(labels), 4)}."


def _numbered_subjects(paths: Sequence[str]) -> list[str] | None:
    subjects = []
    for path in paths:
        if not (match := SUBJECT.search(path)):
            return None
        subjects.append(f"{match[1].lower()}{int(match[2])}")
    return subjects


def _folder_parts(paths: Sequence[str]) -> Parts:
    """Return the levels of folders that every path has."""

    leaves = {path.rpartition("/")[0] for path in paths}
    # Beside `walk` and `bus`, `train` is a class.
    among_classes = {
        leaf.rpartition("/")[0] for leaf in leaves if leaf.rpartition("/")[2].lower() not in SPLITS
    } - {leaf for leaf in leaves if not leaf}

    @cache
    def levels_of(folder: str) -> list[str]:
        parent, _, last = folder.rpartition("/")
        levels = [part for part in parent.split("/") if part and part.lower() not in SPLITS]
        is_split = last.lower() in SPLITS and parent not in among_classes
        return levels if is_split or not last else [*levels, last]

    folders = [levels_of(path.rpartition("/")[0]) for path in paths]
    levels = enumerate(zip(*folders, strict=False), 1)
    return {"folder" if depth == 1 else f"folder{depth}": list(level) for depth, level in levels}


def _stem(path: str) -> str:
    """Return the `walk_03` of `a/s1_walk_03.csv` or of `2_walk_03.x7f.json`."""
    name = NOT_IN_NAME.sub("", path.rpartition("/")[2])
    stem = SUBJECT.sub("", name.lstrip("._").partition(".")[0]).strip(" _-")
    return LEADING_NUMBER.sub("", stem)


def _without_take_numbers(stems: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the `walk` of each `walk_03`, and notes on numbers that may be more than takes."""
    matches = {stem: TAKE_NUMBER.fullmatch(stem) for stem in sorted(set(stems))}
    families: dict[str, list[str]] = {}
    for stem, match in matches.items():
        families.setdefault(match["word"] if match else stem, []).append(stem)
    # `open1` and `open2` are takes if every class has several, and otherwise may be classes.
    has_takes = len(families) > 1 and min(map(len, families.values())) > 1
    has_takes &= len(matches) == len(stems) or "" in families
    n_levels = sum(bool(LEVEL.search(word)) for word in families)
    name_of: dict[str, str] = {}
    merged: list[str] = []
    apart: list[str] = []
    for word, family in families.items():
        numbered = [match for stem in family if (match := matches[stem])]
        are_takes, is_sure = _are_takes(word, numbered, has_takes, n_levels)
        name_of |= {stem: word if are_takes else stem for stem in family}
        if not is_sure and len(family) > 1:
            (merged if are_takes else apart).extend(family)
    notes = []
    if merged:
        notes.append(f"Read {listed(merged, 4)} as takes. `pattern='{{label}}'` keeps them apart.")
    if apart:
        notes.append(f"Read {listed(apart, 4)} as different classes. `merge` joins them.")
    return [name_of[stem].strip(" _-") for stem in stems], notes


def _are_takes(
    word: str, numbered: Sequence[re.Match[str]], has_takes: bool, n_levels: int
) -> tuple[bool, bool]:
    """Return whether the numbers after one word count takes, and whether that is sure."""
    if not word or NO_CLASS.fullmatch(word) or all(match["take"] for match in numbered):
        return True, True
    numbers = [match["number"] for match in numbered]
    is_padded = any(len(number) > 1 and number.startswith("0") for number in numbers)
    is_apart = all(match["gap"] for match in numbered)
    if LEVEL.search(word):  # but `low_speed_1` beside `high_speed_1` is a take
        return is_apart and (is_padded or n_levels > 1), False
    if len(numbers) > 1 and not is_padded and all(map(ROUND_NUMBER.fullmatch, numbers)):
        return False, False
    if is_apart or COMMON_CLASSES.fullmatch(word):
        return True, True
    return has_takes or len(numbers) == 1, False


def _name_ends(names: Sequence[str]) -> Parts:
    """Return the first and the last word of each name, if all have several."""
    words = {name: WORD_GAP.split(name) for name in set(names)}
    if min(map(len, words.values())) < 2:
        return {}
    starts = [words[name][0] for name in names]
    return {"name_start": starts, "name_end": [words[name][-1] for name in names]}


def _are_crossed(one: list[str], other: list[str]) -> bool:
    """Whether neither part determines the other, as with classes and subjects."""
    return len(set(zip(one, other, strict=True))) > max(len(set(one)), len(set(other)))


def _known_class_part(parts: Parts, classes: Sequence[str]) -> str | None:
    known = set(map(normalized, classes))
    if not known:
        return None
    counts = {key: sum(normalized(value) in known for value in parts[key]) for key in parts}
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] else None


def _class_part(parts: Parts) -> tuple[str | None, str | None]:
    """Return the part that is the class, and any that cuts across it.

    The first is None if two could be, and empty if the top folder names the class of all files.
    """
    distinct = {key: set(values) for key, values in parts.items()}
    varying = [key for key in parts if len(distinct[key]) > 1]
    likely = [key for key in varying if not all(map(NO_CLASS.fullmatch, distinct[key]))]
    familiar = [key for key in likely if any(map(COMMON_CLASSES.search, distinct[key]))]
    # Beside a word, a capital letter is a person's initial.
    no_initials = [key for key in likely if not all(map(INITIAL.fullmatch, distinct[key]))]
    options = familiar or no_initials or likely
    options = options or [key for key in varying if key.startswith("folder")]
    if not options:
        if "folder" in parts:
            return "folder", None
        if "name" in parts and not NO_CLASS.fullmatch(parts["name"][0]):
            return "name", None
        return "", None
    crossing = [key for key in varying if _are_crossed(parts[options[0]], parts[key])]
    if set(crossing) & set(options):
        return None, None
    # Neither `log` and `outdoor` are subjects, nor `take1_acc` and `take2_acc`.
    names = distinct.get("name", ())
    if any(map(NO_CLASS.fullmatch, names)) or len({re.sub(r"\d", "", name) for name in names}) == 1:
        crossing = [key for key in crossing if key != "name"]
    return options[0], next(iter(crossing), None)
