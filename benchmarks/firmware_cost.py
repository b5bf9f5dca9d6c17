"""Instructions for one prediction, beside emlearn, micromlgen, m2cgen and plain C loops.

Run with `uv run --group bench benchmarks/firmware_cost.py [SET ...]`.

Every side gets the same channels, compiler and flags. A count is the most over about 30 test rows,
and accuracy is over all test rows as the emulated Cortex-M4 labels them. Peers get standardised
inputs for free, as floats or as integers. Our counts include shifting and clamping each input.
"An integer loop" is the peer's own model as an engineer would write it for a core without floats:
an unrolled loop with 16-bit inputs, 32-bit sums, and 8-bit weights unless those change over 1 % of
its training labels.

All choices are made by 3-fold cross-validation on the training data, by subject where there are
any, and the chosen model is fitted again on all of them. The peers' naive Bayes and logistic
regression take their best smoothing and C. Their MLP (8 to 64 hidden units) and forest (1 to 20
trees, 4 to 12 deep, within about 32 kB) are the smallest within one point of their best. Above each
stands our smallest model of its kind that is as accurate on validation, or else our best, of up
to 25. The table has test accuracies, which may differ.

The plain forest has scikit-learn's defaults and 16-bit inputs. The tuned one also tries extra trees
and splits by entropy, and its inputs are scaled to bytes, for free. "Half the cost" is our most
accurate on validation, of those with half the forest's flash and instructions by our estimate.
"""

import sys
import tempfile
import warnings
from contextlib import chdir
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import emlearn
import m2cgen
import micromlgen
import numpy as np
from sets import folds_of, split
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from timing import header, row

from nearsense import CompressiveClassifier, NoiseTunedClassifier, NoisyBayesClassifier, export
from nearsense.codegen.cost import estimate
from nearsense.model.memory import DoesNotFitError
from nearsense.verification.emulator import Core
from nearsense.verification.toolchain import build

SETS = ("digits", "har-37", "texture")
COUNTED_ROWS = 30
VALIDATION_FOLDS = 3
# A peer gives up this much validation accuracy for a smaller model.
PEER_TOLERANCE = 0.01
FLASH_LIMITS = (1600, 2000, 2500, 3000, 4000, 5000, 6500, 8000, 12_000, 16_000, 32_000)
SMOOTHINGS = (1e-4, 1e-3, 0.01, 0.1, 1)
COSTS = (0.01, 0.1, 1, 10, 100)
HIDDEN_UNITS = (8, 12, 16, 24, 32, 64)
TREE_FLASH_LIMITS = np.geomspace(500, 32_000, 25).round().astype(int).tolist()
TREE_COUNTS = (1, 3, 5, 7, 10, 15, 20)
TREE_DEPTHS = (4, 6, 8, 10, 12)
FORESTS = (
    RandomForestClassifier(random_state=0),
    RandomForestClassifier(criterion="entropy", bootstrap=False, random_state=0),
    ExtraTreesClassifier(criterion="entropy", max_features=0.5, random_state=0),
)
# emlearn's inlined trees take about 13 bytes a leaf, or 10 for inputs of one byte.
MAX_FOREST_LEAVES = {"int16": 2500, "uint8": 3200}
C_TYPES = {"float32": "float", "int16": "int16_t", "uint8": "uint8_t"}
STEPS_PER_DEVIATION = 256
MAX_INPUT = 2**12 - 1
MAX_ACTIVATION = 2**12 - 1
WEIGHT_BITS = (8, 12)
MAX_CHANGED_SHARE = 0.01
# The peers include these, and a bare core has no C library. The compiler's runtime has the bodies.
HEADERS = {
    "string.h": "#include <stddef.h>\nvoid *memcpy(void *, const void *, size_t);\n"
    "void *memset(void *, int, size_t);",
    "math.h": "float expf(float), logf(float), sqrtf(float), fabsf(float);\n#define tanhf(x) 0\n"
    "double exp(double), fabs(double);\n#define INFINITY __builtin_inff()\n"
    '#define NAN __builtin_nanf("")\n#define M_PI 3.14159265358979',
    "stdio.h": "#define fprintf(...) 0\n#define printf(...) 0",
    "stdlib.h": "#include <stddef.h>",
    "cstdarg": "#include <stdarg.h>\n#include <stdint.h>",
}


@dataclass(frozen=True)
class Figures:
    """Flash is that of the Cortex-M0+."""

    accuracy: float
    flash_bytes: int
    m0_instructions: int
    m4_instructions: int

    def cells(self):
        counts = (self.flash_bytes, self.m0_instructions, self.m4_instructions)
        return f"{100 * self.accuracy:.1f}", *(f"{count:,}" for count in counts)


@dataclass(frozen=True)
class Option:
    """An unfitted estimator, the work of one prediction, and its validation accuracy."""

    estimator: object
    operations: float
    accuracy: float


def measure(source, function, rows, truth, *flags):
    m0_program = build([source], [function], "cortex-m0plus", *flags)
    m4_program = build([source], [function], "cortex-m4", *flags)
    core = Core(m4_program, counts=False)
    labels = np.array([core.call(function, core.place(each)) for each in rows])
    counted_rows = rows[:: len(rows) // COUNTED_ROWS]
    return Figures(
        accuracy=np.mean(labels == truth),
        flash_bytes=m0_program.flash_bytes,
        m0_instructions=max_instructions(m0_program, function, counted_rows),
        m4_instructions=max_instructions(m4_program, function, counted_rows),
    )


def max_instructions(program, function, rows):
    core = Core(program, counts=True)
    counts = []
    for each in rows:
        core.call(function, core.place(each))
        counts.append(core.instructions)
    return max(counts)


def measure_ours(model, test):
    columns = [model.channels.index(name) for name in model.inputs]
    inputs = model.scale.apply(np.ascontiguousarray(test.X[:, columns].T, float))
    with tempfile.TemporaryDirectory() as folder:
        source = export(model, folder) / "src/model.c"
        if model.projection:
            measured = model.projection.apply(inputs).T
            return measure(source, "model_predict_measurements", measured, test.class_index)
        return measure(source, "model_predict", inputs.T.astype(np.int16), test.class_index)


def measure_peer(code, rows, truth, suffix=".c"):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in HEADERS.items():
            Path(folder, name).write_text(content + "\n")
        source = Path(folder, "peer" + suffix)
        source.write_text(code)
        flags = (f"-I{folder}", f"-I{emlearn.includedir}", "-w", "-fno-exceptions", "-fno-rtti")
        return measure(source, "classify", rows, truth, *flags)


def by_emlearn(estimator, rows, truth, **options):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):  # it builds in the current one
        code = emlearn.convert(estimator, **options).save(name="peer")
    kind = C_TYPES[rows.dtype.name]
    call = f"int classify(const {kind} *x) {{ return peer_predict(x, {rows.shape[1]}); }}"
    return measure_peer(f"{code}\n{call}\n", rows, truth)


def by_micromlgen(estimator, rows, truth):
    code = micromlgen.port(estimator, classname="Peer")
    call = 'extern "C" int classify(float *x) { return Eloquent::ML::Port::Peer().predict(x); }'
    return measure_peer(f"{code}\n{call}\n", rows, truth, ".cpp")


def by_m2cgen(estimator, rows, truth):
    n_classes = len(estimator.classes_)
    call = f"""int classify(double *x) {{
        double scores[{n_classes}];
        score(x, scores);
        {first_highest(n_classes)}
    }}"""
    return measure_peer(f"{m2cgen.export_to_c(estimator)}\n{call}\n", rows.astype(float), truth)


def by_float_loop(estimator, rows, truth):
    n_classes, n_inputs = estimator.coef_.shape
    code = f"""{c_array("float", "weights", np.c_[estimator.intercept_, estimator.coef_])}
    int classify(const float *x) {{
        float scores[{n_classes}];
        const float *weight = weights;
        for (int c = 0; c < {n_classes}; c++) {{
            float sum = *weight++;
            for (int i = 0; i < {n_inputs}; i++) sum += *weight++ * x[i];
            scores[c] = sum;
        }}
        {first_highest(n_classes)}
    }}"""
    return measure_peer(code, rows, truth)


def by_integer_loop(estimator, training_rows, rows, truth):
    float_labels = estimator.predict(training_rows)
    for bits in WEIGHT_BITS:
        layers, labels = quantise(estimator, as_integers(training_rows), bits)
        if np.mean(labels != float_labels) <= MAX_CHANGED_SHARE:
            break
    weight_type = "int8_t" if bits <= 8 else "int16_t"
    arrays = []
    loops = []
    for index, (weights, bias, shift) in enumerate(layers):
        n_outputs, n_inputs = weights.shape
        arrays.append(c_array(weight_type, f"weights{index}", weights))
        arrays.append(c_array("int32_t", f"bias{index}", bias))
        if index == len(layers) - 1:
            output = f"int32_t scores[{n_outputs}];"
            store = "scores[o] = sum;"
        else:
            output = f"int16_t x{index + 1}[{n_outputs}];"
            store = f"x{index + 1}[o] = sum < 0 ? 0 : sum >> {shift};"
        # -Os unrolls nothing by itself.
        loops.append(f"""{output}
        for (int o = 0; o < {n_outputs}; o++) {{
            const {weight_type} *weight = weights{index} + o * {n_inputs};
            int32_t sum = bias{index}[o];
            #pragma clang loop unroll(full)
            for (int i = 0; i < {n_inputs}; i++) sum += weight[i] * x{index}[i];
            {store}
        }}""")
    body = [*loops, first_highest(len(estimator.classes_))]
    lines = ["#include <stdint.h>", *arrays, "int classify(const int16_t *x0) {", *body, "}"]
    return measure_peer("\n".join(lines), as_integers(rows), truth)


def quantise(estimator, inputs, bits):
    """Return each layer's integer weights, bias and shift, and their labels for these inputs."""
    if isinstance(estimator, MLPClassifier):
        float_layers = zip(
            [each.T for each in estimator.coefs_], estimator.intercepts_, strict=True
        )
    else:
        float_layers = [(estimator.coef_, estimator.intercept_)]
    layers = []
    input_step = 1 / STEPS_PER_DEVIATION
    for float_weights, float_bias in float_layers:
        weight_step = np.abs(float_weights).max() / (2 ** (bits - 1) - 1)
        weights = np.rint(float_weights / weight_step).astype(np.int64)
        bias = np.rint(float_bias / (weight_step * input_step)).astype(np.int64)
        sums = inputs @ weights.T + bias
        shift = (int(sums.max()) // MAX_ACTIVATION).bit_length()
        layers.append((weights, bias, shift))
        inputs = np.maximum(sums, 0) >> shift
        input_step *= weight_step * 2**shift
    return layers, sums.argmax(axis=1)


def as_integers(standardised):
    return np.rint(STEPS_PER_DEVIATION * standardised).clip(-MAX_INPUT, MAX_INPUT).astype(np.int16)


def c_array(kind, name, values):
    return f"static const {kind} {name}[] = {{{', '.join(map(str, values.ravel().tolist()))}}};"


def first_highest(n_classes):
    """Return the C that ends a function with the class of the highest score."""
    return f"""int best = 0;
        for (int c = 1; c < {n_classes}; c++) if (scores[c] > scores[best]) best = c;
        return best;"""


def peer_options(estimators, training):
    """Return the estimators with their validation figures."""
    folds = []
    for fitting, validation in folds_of(training, VALIDATION_FOLDS):
        scaler = StandardScaler().fit(fitting.X)
        fitting_part = (scaler.transform(fitting.X), fitting.class_index)
        folds.append((fitting_part, (scaler.transform(validation.X), validation.class_index)))
    options = []
    for estimator in estimators:
        accuracies = []
        for fitting_part, validation_part in folds:
            fitted = clone(estimator).fit(*fitting_part)
            accuracies.append(fitted.score(*validation_part))
        operations = 0
        if isinstance(fitted, MLPClassifier):
            operations = sum(weights.size for weights in fitted.coefs_)
        options.append(Option(estimator, operations, np.mean(accuracies)))
    return options


def our_options(training):
    """Return hidden layers of many sizes, behind 5-bit tables and on the channels as they are."""
    identity = np.eye(len(training.channels))
    folds = list(folds_of(training, VALIDATION_FOLDS))
    options = []
    for limit in FLASH_LIMITS:
        behind_tables = NoiseTunedClassifier(1, max_flash=limit, random_state=0)
        direct = CompressiveClassifier(sensing=identity, max_flash=limit, random_state=0)
        for estimator in (behind_tables, direct):
            try:
                models, accuracy = cross_validate_ours(estimator, folds)
            except DoesNotFitError:
                continue
            has_hidden_layer = sum(stage.kind == "dense" for stage in models[0].stages) > 1
            if has_hidden_layer:
                options.append(Option(estimator, models[0].operations, accuracy))
    return options


def cross_validate_ours(estimator, folds):
    """Return each fold's integer model, and their mean validation accuracy."""
    models = [fit_ours(estimator, fitting) for fitting, _ in folds]
    accuracies = [
        np.mean(model.predict(validation.X) == validation.class_index)
        for model, (_, validation) in zip(models, folds, strict=True)
    ]
    return models, np.mean(accuracies)


def fit_ours(estimator, training):
    return clone(estimator).fit(training.X, training.class_index, training.groups).to_model()


def most_accurate(options):
    return max(options, key=lambda option: option.accuracy)


def smallest_reaching(options, accuracy):
    """Return the option with the fewest operations that is this accurate, or else the best."""
    enough = [option for option in options if option.accuracy >= accuracy]
    return min(enough, key=lambda option: option.operations, default=most_accurate(options))


def smallest_near_best(options):
    return smallest_reaching(options, most_accurate(options).accuracy - PEER_TOLERANCE)


def show(name, ours, peers):
    row(f"**{name}**", *ours.cells(), "")
    for peer, theirs in peers.items():
        m0_ratio = theirs.m0_instructions / ours.m0_instructions
        m4_ratio = theirs.m4_instructions / ours.m4_instructions
        row(peer, *theirs.cells(), f"{m0_ratio:.3g}× / {m4_ratio:.3g}×")


def standardise(training, test):
    """Return the training and the test rows as the peers take them."""
    scaler = StandardScaler().fit(training.X)
    return scaler.transform(training.X), scaler.transform(test.X).astype(np.float32)


def compare_naive_bayes(training, test):
    X, X_test = standardise(training, test)
    options = peer_options([GaussianNB(var_smoothing=each) for each in SMOOTHINGS], training)
    peer = most_accurate(options).estimator.fit(X, training.class_index)
    model = NoisyBayesClassifier().fit(training.X, training.class_index).to_model()
    peers = {"emlearn": by_emlearn(peer, X_test, test.class_index)}
    show("naive Bayes", measure_ours(model, test), peers)


def compare_linear(training, test):
    X, X_test = standardise(training, test)
    options = peer_options([LogisticRegression(C=cost, max_iter=1000) for cost in COSTS], training)
    peer = most_accurate(options).estimator.fit(X, training.class_index)
    head = CompressiveClassifier(sensing=np.eye(X.shape[1]), head="softmax", random_state=0)
    model = head.fit(training.X, training.class_index).to_model(8)
    peers = {
        "micromlgen": by_micromlgen(peer, X_test, test.class_index),
        "m2cgen": by_m2cgen(peer, X_test, test.class_index),
        "a float loop": by_float_loop(peer, X_test, test.class_index),
        "an integer loop": by_integer_loop(peer, X, X_test, test.class_index),
    }
    show("linear head", measure_ours(model, test), peers)


def compare_hidden_layers(training, test):
    X, X_test = standardise(training, test)
    truth = test.class_index
    mlps = [MLPClassifier([units], max_iter=1000, random_state=0) for units in HIDDEN_UNITS]
    option = smallest_near_best(peer_options(mlps, training))
    mlp = option.estimator.fit(X, training.class_index)
    title = f"emlearn MLP, {mlp.hidden_layer_sizes[0]} hidden"
    peers = {
        title: by_emlearn(mlp, X_test, truth, method="loadable"),
        "an integer loop": by_integer_loop(mlp, X, X_test, truth),
    }
    model = fit_ours(smallest_reaching(our_options(training), option.accuracy).estimator, training)
    show("hidden layers", measure_ours(model, test), peers)


def forest_options(estimators, training, scaled):
    """Return the forests that are small enough, with the accuracy of emlearn's majority vote."""
    folds = []
    for fitting, validation in folds_of(training, VALIDATION_FOLDS):
        X, X_validation = scaled(fitting, validation)
        folds.append((X, fitting.class_index, X_validation, validation.class_index))
    one_hot = np.eye(len(training.classes))
    options = []
    for estimator, depth in product(estimators, TREE_DEPTHS):
        accuracies = []
        for X, y, X_validation, truth in folds:
            # A smaller forest has the first trees of a larger one with the same seed.
            largest = clone(estimator).set_params(n_estimators=max(TREE_COUNTS), max_depth=depth)
            trees = largest.fit(X, y).estimators_
            votes = np.cumsum(
                [one_hot[tree.predict(X_validation).astype(int)] for tree in trees], 0
            )
            accuracies.append(np.mean(votes.argmax(axis=2) == truth, axis=1))
        for count in TREE_COUNTS:
            if sum(tree.get_n_leaves() for tree in trees[:count]) > MAX_FOREST_LEAVES[X.dtype.name]:
                continue
            nodes = sum(tree.decision_path(X_validation).sum(axis=1) for tree in trees[:count])
            forest = clone(estimator).set_params(n_estimators=count, max_depth=depth)
            options.append(Option(forest, nodes.max(), np.mean(accuracies, axis=0)[count - 1]))
    return options


def as_int16(training, test):
    return tuple(map(as_integers, standardise(training, test)))


def as_bytes(training, test):
    """Return inputs from 0 to 255, which a Cortex-M0+ compares with a constant in one step."""
    scaler = MinMaxScaler((0, 255), clip=True).fit(training.X)
    return tuple(np.rint(scaler.transform(part.X)).astype(np.uint8) for part in (training, test))


def by_emlearn_forest(forest, rows, truth):
    for tree in forest.estimators_:
        # emlearn truncates a threshold and tests with <, where scikit-learn tests with <=.
        tree.tree_.threshold[:] = np.floor(tree.tree_.threshold) + 1
    return by_emlearn(forest, rows, truth, method="inline", dtype=C_TYPES[rows.dtype.name])


def our_tree_options(training):
    """Return boosted trees of many sizes, by their estimated instructions."""
    folds = list(folds_of(training, VALIDATION_FOLDS))
    options = []
    for limit in TREE_FLASH_LIMITS:
        estimator = NoiseTunedClassifier(1, head="trees", max_flash=limit, random_state=0)
        models, accuracy = cross_validate_ours(estimator, folds)
        options.append(Option(estimator, estimate(models[0]).instructions, accuracy))
    return options


def compare_trees(training, test):
    ours = our_tree_options(training)
    models = {option: fit_ours(option.estimator, training) for option in ours}

    def show_ours(option, title, peers):
        n_trees, _, _ = models[option].stages[-1].leaves.shape
        shape = f"{n_trees} trees, {models[option].stages[-1].depth} deep"
        show(f"{title}: {shape}", measure_ours(models[option], test), peers)

    def is_half(option, peer):
        m0, m4 = (estimate(models[option], cpu) for cpu in ("cortex-m0plus", "cortex-m4"))
        return (
            2 * m0.flash_bytes <= peer.flash_bytes
            and 2 * m0.instructions <= peer.m0_instructions
            and 2 * m4.instructions <= peer.m4_instructions
        )

    for name, estimators, scaled in (
        ("emlearn forest", FORESTS[:1], as_int16),
        ("emlearn forest, tuned", FORESTS, as_bytes),
    ):
        option = smallest_near_best(forest_options(estimators, training, scaled))
        X, X_test = scaled(training, test)
        forest = option.estimator.fit(X, training.class_index)
        peer = by_emlearn_forest(forest, X_test, test.class_index)
        peers = {f"{name}: {forest.n_estimators} trees, {forest.max_depth} deep": peer}
        show_ours(smallest_reaching(ours, option.accuracy), "as accurate", peers)
        if within_half := [each for each in ours if is_half(each, peer)]:
            show_ours(most_accurate(within_half), "half the cost", peers)


def main(*names):
    warnings.simplefilter("ignore")
    np.seterr(all="ignore")  # one of the peers makes NumPy raise, on import
    for name in names or SETS:
        training, test = split(name)
        print(f"\n{name}: {len(training.channels)} inputs, {len(training.classes)} classes\n")
        header("", "Accuracy", "Flash", "M0+", "M4F", "Peer / ours")
        compare_naive_bayes(training, test)
        compare_linear(training, test)
        compare_hidden_layers(training, test)
        compare_trees(training, test)


if __name__ == "__main__":
    main(*sys.argv[1:])
