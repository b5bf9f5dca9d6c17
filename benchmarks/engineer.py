"""The baseline of `real_parts.py`: a twin of `engineer.c` in NumPy, its training and its cost."""

from dataclasses import dataclass, replace

import numpy as np
from engineer_firmware import counted_currents
from sets import stretches
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedGroupKFold

from nearsense.evaluation.candidate import WindowSensor
from nearsense.evaluation.choice import RECOMMENDED_WITHIN
from nearsense.hardware.binding import bind
from nearsense.hardware.chips import ChipConfig
from nearsense.hardware.device import ChipsConfig
from nearsense.model.device import Device
from nearsense.model.scale import InputScale
from nearsense.search.part_space import AWAKE_SHARES, PartSpace

N_AXES = 3
CHANGE_SHIFT = 2
CORRELATION_BITS = 7
KINDS = ("MEAN", "MIN", "MAX", "CHANGE", "DEVIATION", "CROSSINGS", "CORRELATION")
# The kinds that may be left out together, each set saving a loop or a part of one.
CHANGES = ("CHANGE", "CROSSINGS")
MOMENTS = ("DEVIATION", "CORRELATION")
OMISSIONS = (("CORRELATION",), CHANGES, MOMENTS, (*CHANGES, "CORRELATION"), CHANGES + MOMENTS)
# emlearn's code for this many splits about fills the STM32L031's flash. Our models get half of it.
MAX_SPLITS = 2730
LEAF_COUNTS = (8, 16, 32, 64, 128, 224)
TREE_COUNTS = (1, 3, 5, 8, 12, 16, 21, 30, 43)
# Sensor settings are compared with forests of this many leaves.
TRIAL_LEAF_COUNT = 128
# At full rate, trees are little of the current, so a smaller forest may lose only this much.
FOREST_TOLERANCE = 0.002
MAX_CLIPPED_SHARE = 0.001
VALIDATION_FOLDS = 4
COUNTED_STRETCHES = 20


@dataclass(frozen=True, eq=False)
class IntegerFeatures:
    """The features of `engineer.c`. `row_scale` turns a window's readings into raw counts."""

    row_scale: InputScale
    omitted: tuple = ()

    @property
    def columns(self):
        """The places of these features among all of them."""
        return np.flatnonzero([kind not in self.omitted for kind in KINDS] * N_AXES)

    @property
    def constants(self):
        """Those that `engineer.c` needs."""
        shifts = {"CHANGE_SHIFT": CHANGE_SHIFT, "CORRELATION_BITS": CORRELATION_BITS}
        return shifts | {f"HAS_{kind}": int(kind not in self.omitted) for kind in KINDS}

    def extract(self, readings):
        return self.of_counts(self.row_scale.apply(readings))

    def of_counts(self, counts):
        """Return (windows, features) for counts of shape (values of a window, windows)."""
        windows = counts.reshape(-1, N_AXES, counts.shape[1]).astype(np.int64)
        mean = np.trunc(windows.mean(axis=0)).astype(np.int64)
        centred = windows - mean
        change = np.abs(np.diff(windows, axis=0)).sum(axis=0) >> CHANGE_SHIFT
        deviation = np.sqrt(np.sum(centred**2, axis=0)).astype(np.int64)
        products = np.sum(centred * np.roll(centred, -1, axis=1), axis=0)
        scale = deviation * np.roll(deviation, -1, axis=0)
        by_kind = [
            mean,
            windows.min(axis=0),
            windows.max(axis=0),
            np.minimum(change, np.iinfo(np.int16).max),
            deviation,
            np.diff(centred < 0, axis=0).sum(axis=0),
            np.trunc(products / ((scale >> CORRELATION_BITS) + 1)),
        ]
        by_axis = np.stack(by_kind, axis=1).reshape(-1, counts.shape[1])
        return by_axis[self.columns].T.astype(np.float32, order="C")


@dataclass(frozen=True, eq=False)
class ForestModel:
    """Features and a majority vote, with as much of `IntegerModel` as a replay uses."""

    features: IntegerFeatures
    forest: RandomForestClassifier
    classes: np.ndarray
    stages = (None,)
    frames = None

    @property
    def scale(self):
        return self.features.row_scale

    row_scale = scale

    def scores(self, counts):
        features = self.features.of_counts(counts)
        return running_votes(self.forest, features, len(self.classes))[-1].T.copy()


@dataclass(frozen=True, eq=False)
class Design:
    """A sensor setting and its forest, with the current that they draw on some training data."""

    sensor: WindowSensor
    device: Device
    total_ua: float


def design_devices(data, part, board):
    """Return the design at the recording's rate, and that with all of it chosen."""
    sensors = sensor_settings(data.dataset, part, board)
    fastest = sensors[0]
    accuracies = {fastest: accuracy_by_size(fastest, data, LEAF_COUNTS)}
    best = max(accuracies[fastest].values())
    full_rate = quickest_design(fastest, data, accuracies[fastest], best - FOREST_TOLERANCE)

    for sensor in sensors[1:]:
        accuracies[sensor] = accuracy_by_size(sensor, data, [TRIAL_LEAF_COUNT])
    enough = max(max(by_size.values()) for by_size in accuracies.values()) - RECOMMENDED_WITHIN
    trials = [
        quickest_design(sensor, data, by_size, enough)
        for sensor, by_size in accuracies.items()
        if max(by_size.values()) >= enough
    ]
    cheapest = min(trials, key=lambda design: design.total_ua).sensor
    finalists = []
    for omitted in ((), *OMISSIONS):
        sensor = replace(cheapest, features=replace(cheapest.features, omitted=omitted))
        by_size = accuracy_by_size(sensor, data, LEAF_COUNTS)
        if max(by_size.values()) >= enough:
            finalists.append(quickest_design(sensor, data, by_size, enough))
    return full_rate, min(finalists, key=lambda design: design.total_ua)


def sensor_settings(dataset, part, board):
    """Return the lowest-power mode at each rate and share of time awake, the costliest first."""
    (binding,) = bind([(part, "")], dataset)
    mode = binding.part.modes[0]
    ranges = {"accelerometer": narrowest_range(binding, dataset)}
    space = PartSpace(devices=[[binding]], windowing=dataset.windowing, board=board)
    sensors = []
    for rate_hz in reversed(space.rates_hz([binding])):
        for awake_share in AWAKE_SHARES:
            samples = space.samples(rate_hz, awake_share)
            if samples < 2:
                continue
            chip = ChipConfig(binding, mode, rate_hz, ranges)
            config = ChipsConfig.of([chip], samples, dataset.windowing, board)
            step = config.adc.span / 2.0**config.adc.bits
            scale = InputScale(offset=np.zeros(N_AXES), step=step, missing=np.zeros(N_AXES))
            sensors.append(WindowSensor(config, IntegerFeatures(scale.repeated(samples))))
    return sensors


def narrowest_range(binding, dataset):
    """Return the first range in g that clips next to nothing, or else the widest."""
    axes = binding.axes["accelerometer"]
    peaks_g = np.max([np.abs(dataset.X[:, axis.channel]) * axis.unit_size for axis in axes], axis=0)
    limits = sorted(binding.part.accelerometer.ranges, key=float)
    wide_enough = [limit for limit in limits if np.mean(peaks_g > float(limit)) < MAX_CLIPPED_SHARE]
    return wide_enough[0] if wide_enough else limits[-1]


def accuracy_by_size(sensor, data, leaf_counts):
    """Return the validation accuracy of each forest, by its trees and their leaves."""
    training = data.training_set(sensor=sensor)
    accuracies = {}
    for n_leaves in leaf_counts:
        for n_trees, accuracy in validation_accuracies(training, n_leaves).items():
            accuracies[n_trees, n_leaves] = accuracy
    return accuracies


def quickest_design(sensor, data, accuracies, min_accuracy):
    """Fit the quickest forest that is accurate enough to all training windows, and price it."""
    good_sizes = [size for size, accuracy in accuracies.items() if accuracy >= min_accuracy]
    n_trees, n_leaves = min(good_sizes, key=lambda size: rough_splits_visited(*size))
    training = data.training_set(sensor=sensor)
    forest = fit_forest(training.X, training.class_index, n_trees, n_leaves, data.seed)
    device = Device(sensor.config, ForestModel(sensor.features, forest, data.dataset.classes))
    replayed = stretches(data.dataset, COUNTED_STRETCHES, 2 * data.dataset.windowing.samples)
    return Design(sensor, device, counted_currents(device, replayed).total_ua)


def rough_splits_visited(n_trees, n_leaves):
    return n_trees * np.log2(n_leaves)


def validation_accuracies(training, n_leaves):
    """Return the cross-validated accuracy for each number of trees that fits in flash."""
    max_trees = MAX_SPLITS // (n_leaves - 1)
    tree_counts = [count for count in TREE_COUNTS if count <= max_trees]
    X = training.X
    y = training.class_index
    n_right = np.zeros(tree_counts[-1])
    for kept, held_out in StratifiedGroupKFold(VALIDATION_FOLDS).split(X, y, training.group_index):
        forest = fit_forest(X[kept], y[kept], tree_counts[-1], n_leaves, training.seed)
        labels = running_votes(forest, X[held_out], training.n_classes).argmax(axis=2)
        n_right += np.sum(labels == y[held_out], axis=1)
    return {count: n_right[count - 1] / len(y) for count in tree_counts}


def fit_forest(X, y, n_trees, n_leaves, seed):
    forest = RandomForestClassifier(n_trees, max_leaf_nodes=n_leaves, random_state=seed, n_jobs=-1)
    return forest.fit(X, y)


def running_votes(forest, features, n_classes):
    """Return the votes after each tree, of shape (trees, windows, classes)."""
    trees = [estimator.tree_ for estimator in forest.estimators_]
    votes = [tree.value[:, 0].argmax(axis=1)[tree.apply(features)] for tree in trees]
    is_vote = forest.classes_[np.array(votes)][:, :, None] == np.arange(n_classes)
    return np.cumsum(is_vote, axis=0, dtype=np.int32)
