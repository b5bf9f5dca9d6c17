"""How training data were read, so that new data can be read the same way."""

from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """A run keeps this. docs/formats.md describes the fields."""

    path: str | None = None
    pattern: str | None = None
    subject_part: str | None = None
    annotations: str | None = None
    merge: dict[str, str] = field(default_factory=dict)
    ignored_clocks: tuple[str, ...] = ()
    guessed_rate_factor: float = 1.0
    are_groups_off: bool = False
    has_gravity: bool = False
    pads_clips: bool = False
    crops_clips: bool = False
    is_rate_assumed: bool = False
