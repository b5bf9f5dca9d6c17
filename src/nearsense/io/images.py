"""Images as rows of pixels: a folder with one folder a class, or images to label."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Self

import numpy as np

from nearsense.arrays import Array
from nearsense.data.dataset import Dataset, as_labels
from nearsense.data.limits import MAX_COLUMNS, check_bytes
from nearsense.errors import InputError
from nearsense.io.files import File

if TYPE_CHECKING:
    from PIL.Image import Image

COLOURS = ("red", "green", "blue")
DEEP_GREY_MODES = ("I", "I;16", "I;16B", "I;16L", "F")
# EXIF orientations from this one on swap the width and the height.
FIRST_ROTATED_ORIENTATION = 5


@dataclass(frozen=True)
class Shape:
    width: int
    height: int
    is_colour: bool = False

    @classmethod
    def named_by(cls, channels: Sequence[str]) -> Self | None:
        """Return the shape whose last pixel is the last channel, if that is a pixel."""
        match = re.fullmatch(r"pixel_(\d+)_(\d+)(_blue)?", channels[-1])
        return match and cls(int(match[2]) + 1, int(match[1]) + 1, bool(match[3]))

    @property
    def channels(self) -> list[str]:
        endings = [f"_{colour}" for colour in COLOURS] if self.is_colour else [""]
        return [
            f"pixel_{row}_{column}{ending}"
            for row, column, ending in product(range(self.height), range(self.width), endings)
        ]


def parse_size(size: str | Sequence[int]) -> tuple[int, int]:
    text = size if isinstance(size, str) else "x".join(map(str, size))
    match = re.fullmatch(r"\s*([1-9]\d*)\s*(?:[x×,]\s*([1-9]\d*))?\s*", text.lower())
    if not match:
        raise InputError(f"{text!r} is not an image size. Give width and height, such as 32x32.")
    return int(match[1]), int(match[2] or match[1])


def read_folder(
    source: str, files: Sequence[File], size: tuple[int, int] | None, like: Shape | None = None
) -> Dataset:
    """Read one folder of images for each class."""
    tops = {file.name.partition("/")[0] for file in files}
    if len(tops) == 1 and all(file.name.count("/") > 1 for file in files):  # as an archive has
        files = [replace(file, name=file.name.partition("/")[2]) for file in files]
    if loose := [file for file in files if "/" not in file.name]:
        raise InputError(
            f"{loose[0].source}: has no class. Put each image in a folder named for its class."
        )
    X, shape, notes = read_images(source, files, size, like)
    y = as_labels([file.name.partition("/")[0] for file in files])
    return replace(Dataset.from_arrays(X, y, channels=shape.channels, source=source), notes=notes)


def read_images(
    source: str, files: Sequence[File], size: tuple[int, int] | None, like: Shape | None
) -> tuple[Array, Shape, tuple[str, ...]]:
    """Read images at one `size`, or in the shape that a model was trained on."""
    if not files:
        raise InputError(
            f"{source}: holds no logs or images. Give a table, or a folder with one folder of "
            "logs or images for each class."
        )
    sizes, is_colour = zip(*map(_size_and_colour, files), strict=True)
    width, height = size or sizes[0]
    shape = like or Shape(width, height, all(is_colour))
    others = [index for index, found in enumerate(sizes) if found != (shape.width, shape.height)]
    if others and not (size or like):
        other_width, other_height = sizes[others[0]]
        raise InputError(
            f"{files[others[0]].source}: is {other_width}x{other_height}, but {files[0].source} "
            f"is {width}x{height}. Give one size, as in `resize='32x32'`."
        )
    columns = shape.width * shape.height * (3 if shape.is_colour else 1)
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{source}: an image has {columns:,} values, over the limit of {MAX_COLUMNS:,}. "
            "Make them smaller, such as with `resize='32x32'`."
        )
    check_bytes(source, 4 * columns * len(files))
    notes = []
    if others and like:
        notes.append(f"Resized {len(others):,} images to the trained {like.width}x{like.height}.")
    if any(is_colour) and not shape.is_colour:
        notes.append(f"Turned {sum(is_colour):,} colour images grey, like the others.")
    return np.array([pixels(file, shape) for file in files]), shape, tuple(notes)


def pixels(file: File, shape: Shape) -> Array:
    from PIL import Image, ImageOps

    with _opened(file) as stored:
        try:
            image = ImageOps.exif_transpose(stored)
        except (OSError, SyntaxError, ValueError) as error:
            raise _unreadable(file, error) from None
    if image.has_transparency_data:  # as a viewer shows it
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    grey_mode = "F" if image.mode in DEEP_GREY_MODES else "L"
    mode = "RGB" if shape.is_colour else grey_mode
    # Averaging over areas is what larger pixels would do.
    resized = image.convert(mode).resize((shape.width, shape.height), Image.Resampling.BOX)
    return np.asarray(resized, np.float32).ravel()


def _size_and_colour(file: File) -> tuple[tuple[int, int], bool]:
    """Return an image's size as a viewer shows it, and whether it is in colour."""
    from PIL import ExifTags

    with _opened(file) as image:
        # Reading a PNG's EXIF would decode the whole image.
        orientation = (
            1 if image.format == "PNG" else image.getexif().get(ExifTags.Base.Orientation, 1)
        )
        is_rotated = orientation >= FIRST_ROTATED_ORIENTATION
        is_colour = image.mode not in ("1", "L", "LA", *DEEP_GREY_MODES)
        return (image.size[::-1] if is_rotated else image.size), is_colour


def _opened(file: File) -> Image:
    from PIL import Image

    try:
        return Image.open(io.BytesIO(file.read()))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise _unreadable(file, error) from None


def _unreadable(file: File, error: Exception) -> InputError:
    return InputError(f"{file.source}: cannot be read as an image ({error}). Replace or remove it.")
