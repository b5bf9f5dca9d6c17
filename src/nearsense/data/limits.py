"""The largest input we take. Each limit is far above what a sensing study brings."""

from nearsense.errors import InputError

MAX_BYTES = 2 * 2**30
MAX_COLUMNS = 20_000
MAX_SHEET_CELLS = 50_000_000
MAX_CLASSES = 250
MAX_FILES = 100_000
MAX_ARCHIVE_DEPTH = 3
# Training squares readings in single precision.
MIN_MAGNITUDE = 1e-15
MAX_MAGNITUDE = 1e15
# Ten seconds of sound at 48 kHz.
MAX_WINDOW_SAMPLES = 480_000
MAX_MATRIX_ENTRIES = 20_000_000


def check_bytes(source: object, size_bytes: int) -> None:
    """Refuse a file, or the unpacked content of an archive, before reading it."""
    if size_bytes > MAX_BYTES:
        raise InputError(
            f"{source}: holds {size_bytes / 2**30:.1f} GiB, over the limit of "
            f"{MAX_BYTES / 2**30:g} GiB. Keep fewer rows or columns."
        )


def check_columns(source: object, count: int) -> None:
    if count > MAX_COLUMNS:
        raise InputError(
            f"{source}: has {count:,} columns, over the limit of {MAX_COLUMNS:,}. "
            "Give one row a reading and one column a channel."
        )
