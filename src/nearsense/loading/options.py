"""What opening a source depends on, besides its path."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from nearsense.data.timing import Timing
from nearsense.io.images import Shape
from nearsense.io.paths import Hints

type Names = str | Sequence[str]
type PathLike = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class OpenOptions:
    """The user's options or, for new data, those that a run remembers.

    Attributes
    ----------
    size, like
        Images are brought to this size, or to the shape that a model was trained on.
    training_path : str, optional
        With it the data are new, so the `pattern` may not fit them.
    ignore : str or list of str
        Columns that are not to be taken for the time.
    with_rate : callable
        Settles on a rate, for annotations in seconds.
    """

    size: tuple[int, int] | None = None
    like: Shape | None = None
    pattern: str | None = None
    annotations: PathLike | None = None
    are_annotations_remembered: bool = False
    training_path: str | None = None
    hints: Hints = field(default_factory=Hints)
    needs_labels: bool = True
    ignore: Names = ()
    with_rate: Callable[[Timing], Timing] = lambda timing: timing
