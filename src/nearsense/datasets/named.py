"""The public sets that can be asked for by name. docs/data.md gives their credit and terms."""

import gzip
import re
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from nearsense.arrays import Array, Floats
from nearsense.data.dataset import UNANNOTATED, Dataset
from nearsense.data.names import natural_order
from nearsense.data.timing import Timing
from nearsense.datasets.downloads import members
from nearsense.datasets.names import NAMED_SETS
from nearsense.errors import InputError
from nearsense.io.files import File, LeftOut
from nearsense.io.images import Shape, pixels
from nearsense.io.labelled import labelled_table
from nearsense.io.logs import read_logs, with_path_parts
from nearsense.io.paths import Hints
from nearsense.io.pattern import Pattern

UCI = "https://archive.ics.uci.edu/static/public"
URLS = {
    "mnist": "https://storage.googleapis.com/cvdf-datasets/mnist",
    "att_faces": "https://www.cl.cam.ac.uk/research/dtg/attarchive/pub/data/att_faces.zip",
    "uci_har": f"{UCI}/240/human+activity+recognition+using+smartphones.zip",
    "pioneer": f"{UCI}/135/pioneer+1+mobile+robot+data.zip",
    "dsads": f"{UCI}/256/daily+and+sports+activities.zip",
    "st_logs": "https://github.com/STMicroelectronics/st-mems-machine-learning-core/archive/0327867.zip",
    "hapt": f"{UCI}/341/smartphone+based+recognition+of+human+activities+and+postural+"
    "transitions.zip",
    "fsdd": "https://github.com/Jakobovski/free-spoken-digit-dataset/archive/26eb9aa.zip",
    "mhealth": f"{UCI}/319/mhealth+dataset.zip",
    "pamap2": f"{UCI}/231/pamap2+physical+activity+monitoring.zip",
}
DSADS_ACTIVITIES = (
    "sitting standing lying_on_back lying_on_side stairs_up stairs_down standing_in_lift "
    "moving_in_lift walking treadmill_flat treadmill_inclined treadmill_running stepper "
    "cross_trainer bike_horizontal bike_vertical rowing jumping basketball"
)
MHEALTH_ACTIVITIES = (
    "standing sitting lying walking climbing_stairs bending raising_arms crouching cycling "
    "jogging running jumping"
)
PAMAP2_ACTIVITIES = {
    1: "lying",
    2: "sitting",
    3: "standing",
    4: "walking",
    5: "running",
    6: "cycling",
    7: "nordic_walking",
    12: "stairs_up",
    13: "stairs_down",
    16: "vacuuming",
    17: "ironing",
    24: "rope_jumping",
}
Channels = list[tuple[str, str | None]]
"""Names with their units."""


def digits() -> Dataset:
    from sklearn.datasets import load_digits

    bunch = load_digits()
    return Dataset.from_arrays(
        bunch.data, bunch.target, channels=bunch.feature_names, source="digits"
    )


def mnist() -> Dataset:
    def read_idx(name: str, header_bytes: int) -> Array:
        _, content = next(members("mnist", f"{URLS['mnist']}/{name}", re.escape(name)))
        return np.frombuffer(gzip.decompress(content), np.uint8, offset=header_bytes)

    def part(stem: str, source: str) -> Dataset:
        X = read_idx(f"{stem}-images-idx3-ubyte.gz", header_bytes=16).reshape(-1, 28 * 28)
        y = read_idx(f"{stem}-labels-idx1-ubyte.gz", header_bytes=8).astype(np.int64)
        return Dataset.from_arrays(X, y, channels=Shape(28, 28).channels, source=source)

    return replace(part("train", "mnist"), test=part("t10k", "mnist's test set"))


def faces() -> Dataset:
    """Load the AT&T faces, scaled to 32 × 32 as in the compressive paper."""
    files = members("att_faces", URLS["att_faces"], r"s\d+/\d+\.pgm")
    images = {tuple(_path_numbers(path)[-2:]): content for path, content in files}
    shape = Shape(32, 32)
    order = sorted(images)
    X = np.array([pixels(File.holding("faces", images[key]), shape) for key in order])
    y = [f"s{person}" for person, _ in order]
    return Dataset.from_arrays(X, y, channels=shape.channels, source="faces")


def har() -> Dataset:
    ending = r"(X|y|subject)_(train|test)\.txt|features\.txt|activity_labels\.txt"
    files = {
        name.rsplit("/", 1)[-1]: content
        for name, content in members("uci_har", URLS["uci_har"], ending)
    }

    def joined(stem: str) -> Floats:
        return _padded_numbers(files[f"{stem}_train.txt"] + files[f"{stem}_test.txt"])

    def second_fields(name: str) -> list[str]:
        return [line.split()[1] for line in files[name].decode().splitlines() if line]

    labels = _class_names(
        joined("y")[:, 0], dict(enumerate(second_fields("activity_labels.txt"), 1))
    )
    channels: Channels = [(name, None) for name in second_fields("features.txt")]
    return _dataset("har", joined("X"), labels, joined("subject")[:, 0], "subject", channels)


def har_signals() -> Dataset:
    """Load the publisher's training subjects, with their half-overlapping windows joined again."""
    stems = [f"{sensor}_{axis}" for sensor in ("total_acc", "body_gyro") for axis in "xyz"]
    ending = rf"({'|'.join(stems)}|y|subject)_train\.txt|activity_labels\.txt"
    files = {
        name.rsplit("/", 1)[-1].removesuffix("_train.txt"): content
        for name, content in members("uci_har", URLS["uci_har"], ending)
    }
    halves = np.stack([_padded_numbers(files[stem]) for stem in stems], axis=2)
    halves = halves.reshape(len(halves), 2, -1, len(stems))
    # A window continues the one before if it starts with that one's second half.
    repeats_half = np.all(halves[1:, 0, :, :3] == halves[:-1, 1, :, :3], axis=(1, 2))
    follows = np.append(False, repeats_half)
    is_new_half = np.column_stack([~follows, np.ones_like(follows)])
    window, half = np.nonzero(is_new_half)
    rows = np.repeat(window, halves.shape[2])
    codes = _padded_numbers(files["y"])[rows, 0]
    subjects = _padded_numbers(files["subject"])[rows, 0]
    activities = files["activity_labels.txt"].decode().split()[1::2]
    labels = _class_names(codes, dict(enumerate(activities, 1)))
    channels = _axes("waist", acc="g", gyro="rad/s")
    X = halves[window, half].reshape(len(rows), -1)
    dataset = _dataset("har-signals", X, labels, subjects, "subject", channels)
    return _with_timing(dataset, rate_hz=50, stretches=np.cumsum(~follows)[rows])


def wrist() -> Dataset:
    ending = r"(activity|2_datalogs_and_automatic_feature_selection/datalogs)/\w+/log_\d+\.csv"
    dataset = _logs("wrist", members("st_logs", URLS["st_logs"], ending), "{label}/*")
    return replace(dataset, timing=dataset.row_timing.with_rate("wrist", 30), is_clips=False)


def spoken_digits() -> Dataset:
    files = members("fsdd", URLS["fsdd"], r"recordings/\d_[a-z]+_\d+\.wav")
    return replace(_logs("spoken-digits", files, "{label}_{subject}_{take}"), is_clips=True)


def hapt() -> Dataset:
    """Load the raw recordings. The time between their intervals is in `whole`."""
    ending = r"RawData/((acc|gyro)_exp\d+_user\d+|labels)\.txt|activity_labels\.txt"
    files = {
        name.rsplit("/", 1)[-1]: content for name, content in members("hapt", URLS["hapt"], ending)
    }
    intervals = _numbers(files["labels.txt"], " ").astype(np.int64)
    signals = []
    codes = []
    subjects = []
    for recording, subject in np.unique(intervals[:, :2], axis=0):
        stem = f"exp{recording:02}_user{subject:02}.txt"
        signals.append(np.hstack([_numbers(files[f"{s}_{stem}"], " ") for s in ("acc", "gyro")]))
        subjects.append(subject)
        codes.append(np.zeros(len(signals[-1]), np.int64))
        for code, first, last in intervals[intervals[:, 0] == recording, 2:]:
            codes[-1][first - 1 : last] = code  # the publisher counts from 1
    activities = files["activity_labels.txt"].decode().split()[1::2]
    labels = _class_names(np.concatenate(codes), dict(enumerate([UNANNOTATED, *activities])))
    recordings = np.repeat(np.arange(len(signals)), list(map(len, signals)))
    groups = np.array(subjects)[recordings]
    channels = _axes("waist", acc="g", gyro="rad/s")
    dataset = _dataset("hapt", np.concatenate(signals), labels, groups, "subject", channels)
    return _with_timing(dataset, rate_hz=50, stretches=recordings).without_unannotated()


def pioneer() -> Dataset:
    _, content = next(members("pioneer", URLS["pioneer"], r"move\.data\.gz"))
    fields = pl.read_csv(gzip.decompress(content), has_header=False, infer_schema=False)
    camera = [("width", None), ("height", None), ("distance", "mm"), ("x", None), ("y", None)]
    channels: Channels = [
        ("heading", "deg"),
        *((f"sonar_{index}", "mm") for index in range(7)),
        *((f"{part}_velocity", "mm/s") for part in ("right_wheel", "left_wheel", "forward")),
        ("turning_velocity", None),
        *((f"camera_{colour}_{name}", unit) for colour in "abc" for name, unit in camera),
    ]
    # As in the paper, the clock, the battery and the on/off switches are left out.
    X = fields[:, [*range(4, 16), *range(23, 38)]].cast(pl.Float64).to_numpy()
    trials = fields[:, 0]
    labels = fields[:, 1].to_numpy()
    dataset = _dataset("pioneer", X, labels, trials.to_numpy(), "trial", channels)
    return _with_timing(dataset, rate_hz=10, stretches=trials.rle_id().to_numpy())


def dsads() -> Dataset:
    paths, contents = zip(*members("dsads", URLS["dsads"], r"a\d\d/p\d/s\d\d\.txt"), strict=True)
    segments = [content.strip() for content in contents]
    lengths = [segment.count(b"\n") + 1 for segment in segments]
    path_numbers = [_path_numbers(path)[-3:] for path in paths]
    codes, subjects, _ = np.repeat(path_numbers, lengths, axis=0).T
    channels = [
        channel
        for place in ("torso", "right_arm", "left_arm", "right_leg", "left_leg")
        for channel in _axes(place, acc="m/s^2", gyro="rad/s", mag=None)
    ]
    labels = _class_names(codes, dict(enumerate(DSADS_ACTIVITIES.split(), 1)))
    X = _numbers(b"\n".join(segments), ",")
    segment = np.repeat(np.arange(len(segments)), lengths)
    dataset = _dataset("dsads", X, labels, subjects, "subject", channels)
    return _with_timing(dataset, rate_hz=25, stretches=segment)


def mhealth() -> Dataset:
    fields, subjects, stretches = _subject_logs(
        "mhealth", r"mHealth_subject\d+\.log", "\t", label_field=23
    )
    # The publisher lists the gyroscope before the magnetometer, but the values show it is after.
    imu = {"acc": "m/s^2", "mag": None, "gyro": "deg/s"}
    channels: Channels = [
        *_axes("chest", acc="m/s^2"),
        ("ecg_1", "mV"),
        ("ecg_2", "mV"),
        *_axes("ankle", **imu),
        *_axes("arm", **imu),
    ]
    labels = _class_names(fields[:, 23], dict(enumerate(MHEALTH_ACTIVITIES.split(), 1)))
    dataset = _dataset("mhealth", fields[:, :23], labels, subjects, "subject", channels)
    return _with_timing(dataset, rate_hz=50, stretches=stretches)


def pamap2() -> Dataset:
    fields, subjects, stretches = _subject_logs(
        "pamap2", r"Protocol/subject\d+\.dat", " ", label_field=1
    )
    channels: Channels = [("heart_rate", "bpm")]
    for place in ("wrist", "chest", "ankle"):
        channels.append((f"{place}_temperature", "degC"))
        channels += _axes(place, acc16g="m/s^2", acc6g="m/s^2", gyro="rad/s", mag="uT")
    # Each unit's last four fields are an orientation that the publisher calls invalid.
    valid = [2, *(start + offset for start in (3, 20, 37) for offset in range(13))]
    labels = _class_names(fields[:, 1], PAMAP2_ACTIVITIES)
    dataset = _dataset("pamap2", fields[:, valid], labels, subjects, "subject", channels)
    return _with_timing(dataset, rate_hz=100, stretches=stretches)


def _subject_logs(
    folder: str, ending: str, separator: str, label_field: int
) -> tuple[Floats, Array, Array]:
    """Join one log a subject, without the rows between activities, whose label is 0.

    Also returns each row's subject, and a number that rises after each part left out.
    """
    files = list(members(folder, URLS[folder], ending))
    tables = [_numbers(content, separator) for _, content in files]
    subject_of_file = [_path_numbers(path)[-1] for path, _ in files]
    fields = np.concatenate(tables)
    subjects = np.repeat(subject_of_file, [len(table) for table in tables])
    is_kept = fields[:, label_field] > 0
    stretches = np.cumsum(~is_kept | (np.diff(subjects, prepend=0) != 0))
    return fields[is_kept], subjects[is_kept], stretches[is_kept]


def _logs(name: str, files: Iterable[tuple[str, bytes]], pattern: str) -> Dataset:
    named = [File.holding("/".join(path.split("/")[-2:]), content) for path, content in files]
    table = read_logs(name, sorted(named, key=lambda file: natural_order(file.name)), LeftOut())
    table = with_path_parts(table, Pattern(pattern), Hints())
    return replace(labelled_table(table, None, None, (), ()), notes=())


def _with_timing(dataset: Dataset, rate_hz: float, stretches: Array) -> Dataset:
    return replace(dataset, timing=Timing.of_stretches(stretches, rate_hz), is_clips=False)


def _path_numbers(path: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", path)]


def _padded_numbers(content: bytes) -> Floats:
    """Read aligned numbers, of which a positive one has one more space than a negative one."""
    return _numbers(content.replace(b"  ", b" ").replace(b"\n ", b"\n").lstrip(), " ")


def _numbers(content: bytes, separator: str) -> Floats:
    width = content[: content.find(b"\n")].count(separator.encode()) + 1
    schema = {str(index): pl.Float64 for index in range(width)}
    return pl.read_csv(content, has_header=False, separator=separator, schema=schema).to_numpy()


def _axes(place: str, **units: str | None) -> Channels:
    return [(f"{place}_{sensor}_{axis}", unit) for sensor, unit in units.items() for axis in "xyz"]


def _class_names(codes: Array, names: dict[int, str]) -> Array:
    distinct, index = np.unique(codes, return_inverse=True)
    return np.array([names[int(code)] for code in distinct])[index]


def _dataset(
    name: str, X: Floats, y: Array, groups: Array, group_column: str, channels: Channels
) -> Dataset:
    names = [channel for channel, _ in channels]
    dataset = Dataset.from_arrays(X, y, groups, channels=names, source=name)
    return replace(dataset, units=tuple(unit for _, unit in channels), group_column=group_column)


LOADERS: dict[str, Callable[[], Dataset]] = {
    name: globals()[name.replace("-", "_")] for name in NAMED_SETS
}


def load_named(name: str) -> Dataset:
    try:
        return LOADERS[name]()
    except (pl.exceptions.PolarsError, gzip.BadGzipFile, EOFError, LookupError) as error:
        raise InputError(
            f"{name}: its files are damaged or incomplete ({str(error).splitlines()[0][:120]}). "
            "Replace them with the publisher's; docs/data.md says where they are kept."
        ) from None
