"""Which files hold what. Readers are named and not imported, as each import takes a while."""

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".log", ".dat")
AUDIO_SUFFIXES = (".wav", ".flac")
DOCUMENT_SUFFIXES = ("", ".md", ".pdf", ".html", ".docx", ".ini", ".db", ".py", ".ipynb")
UNREAD_ARCHIVES = (".tar", ".tgz", ".7z", ".rar", ".bz2", ".xz")
# A module of this package, and its function from a file to a table.
READERS = {
    ".parquet": ("formats", "read_parquet"),
    ".json": ("edge_impulse", "read_json"),
    ".cbor": ("edge_impulse", "read_cbor"),
    ".mat": ("matlab", "read_matlab"),
    ".ts": ("uea", "read_ts"),
    ".arff": ("uea", "read_arff"),
    **dict.fromkeys(AUDIO_SUFFIXES, ("audio", "read_audio")),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), ("excel", "read_excel")),
}
LOG_SUFFIXES = frozenset((*TEXT_SUFFIXES, *READERS))
IMAGE_SUFFIXES = frozenset(
    (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".pgm", ".ppm", ".pbm", ".tif", ".tiff", ".webp")
)
