"""Instructions for one prediction, beside emlearn, micromlgen and m2cgen.

Run with `uv run --group bench benchmarks/firmware_cost.py`. Every side gets the same channels,
compiler and flags. A count is the most over 30 test rows, and accuracy is over all test rows as
the emulated Cortex-M4 labels them. Peers take floats, and any scaling that they need is free.
Beside the MLP and the forest stands our smallest model that is as accurate, or else our best.
"""

import tempfile
import warnings
from contextlib import chdir
from pathlib import Path

import emlearn
import m2cgen
import micromlgen
import numpy as np
from sets import split
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from timing import header, row

from nearsense import CompressiveClassifier, NoiseTunedClassifier, NoisyBayesClassifier, export
from nearsense.verification.emulator import Core
from nearsense.verification.toolchain import build

CPUS = ("cortex-m0plus", "cortex-m4")
FLASH_LIMITS = (1600, 2000, 2500, 3000, 4000, 5000, 6500, 8000, 12_000, 16_000, 32_000)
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


def measure(source, function, rows, truth, *flags):
    """Accuracy in %, flash on the M0+, and instructions on each core."""
    programs, counts = [build([source], [function], cpu, *flags) for cpu in CPUS], []
    for program in programs:
        core, most = Core(program, counts=True), 0
        for each in rows[:: len(rows) // 30]:
            core.call(function, core.place(each))
            most = max(most, core.instructions)
        counts.append(most)
    core = Core(programs[1], counts=False)
    labels = [core.call(function, core.place(each)) for each in rows]
    return 100 * np.mean(labels == truth), programs[0].flash_bytes, *counts


def ours(model, test):
    with tempfile.TemporaryDirectory() as folder:
        source = export(model, folder) / "src/model.c"
        readings = np.ascontiguousarray(test.X[:, model.columns_of(test.X)].T, float)
        inputs = model.scale.apply(readings)
        if model.projection:
            measured = model.projection.apply(inputs).T
            return measure(source, "model_predict_measurements", measured, test.class_index)
        return measure(source, "model_predict", inputs.T.astype(np.int16), test.class_index)


def theirs(code, rows, test, suffix=".c"):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in HEADERS.items():
            Path(folder, name).write_text(content + "\n")
        (source := Path(folder, "peer" + suffix)).write_text(code)
        flags = (f"-I{folder}", f"-I{emlearn.includedir}", "-w", "-fno-exceptions", "-fno-rtti")
        return measure(source, "classify", rows, test.class_index, *flags)


def by_emlearn(estimator, rows, test, **options):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):  # it builds in the current one
        code = emlearn.convert(estimator, **options).save(name="peer")
    kind = "int16_t" if rows.dtype == np.int16 else "float"
    call = f"int classify(const {kind} *x) {{ return peer_predict(x, {rows.shape[1]}); }}"
    return theirs(f"{code}\n{call}\n", rows, test)


def by_micromlgen(estimator, rows, test):
    call = 'extern "C" int classify(float *x) { return Eloquent::ML::Port::Peer().predict(x); }'
    return theirs(f"{micromlgen.port(estimator, classname='Peer')}\n{call}\n", rows, test, ".cpp")


def by_m2cgen(estimator, rows, test):
    size = len(estimator.classes_)
    call = f"""int classify(double *x) {{ double s[{size}]; int best = 0; score(x, s);
        for (int c = 1; c < {size}; c++) if (s[c] > s[best]) best = c; return best; }}"""
    return theirs(f"{m2cgen.export_to_c(estimator)}\n{call}\n", rows.astype(float), test)


def float_loop(estimator, rows, test):
    size, width = estimator.coef_.shape
    weights = ", ".join(map(str, np.c_[estimator.coef_, estimator.intercept_].ravel().tolist()))
    code = f"""static const float w[] = {{{weights}}};
    int classify(const float *x) {{ int best = 0; float top = -1e30f; const float *p = w;
        for (int c = 0; c < {size}; c++) {{ float s = 0;
            for (int i = 0; i < {width}; i++) s += *p++ * x[i];
            s += *p++; if (s > top) {{ top = s; best = c; }} }}
        return best; }}"""
    return theirs(code, rows, test)


def show(name, own, peers):
    def cells(figures):
        return f"{figures[0]:.1f}", *(f"{figure:,}" for figure in figures[1:])

    row(f"**{name}**", *cells(own), "")
    for peer, figures in peers.items():
        row(peer, *cells(figures), " / ".join(f"{figures[i] / own[i]:.3g}×" for i in (2, 3)))


def hidden_layer_models(training):
    """At many sizes, behind 5-bit look-up tables and on the channels as they are."""
    X, y = training.X, training.class_index
    for limit in FLASH_LIMITS:
        common = {"max_flash": limit, "random_state": 0}
        yield NoiseTunedClassifier(1, **common).fit(X, y, training.groups).to_model()
        direct = CompressiveClassifier(sensing=np.eye(X.shape[1]), **common).fit(X, y)
        if len(direct.measuring_.head.layers) > 1:
            yield direct.to_model()


def compare_on(name):
    training, test = split(name)
    X, y = training.X, training.class_index
    scaler = StandardScaler().fit(X)
    scaled, floats = scaler.transform(X), scaler.transform(test.X).astype(np.float32)
    print(f"\n{name}: {X.shape[1]} inputs, {len(training.classes)} classes\n")
    header("", "Accuracy", "Flash", "M0+", "M4F", "Peer / ours")

    bayes = by_emlearn(GaussianNB(var_smoothing=0.01).fit(scaled, y), floats, test)
    show("naive Bayes", ours(NoisyBayesClassifier().fit(X, y).to_model(), test), {"emlearn": bayes})

    linear = LogisticRegression(max_iter=1000).fit(scaled, y)
    head = CompressiveClassifier(sensing=np.eye(X.shape[1]), head="softmax", random_state=0)
    exporters = {"micromlgen": by_micromlgen, "m2cgen": by_m2cgen, "a float loop": float_loop}
    peers = {peer: by(linear, floats, test) for peer, by in exporters.items()}
    show("linear head", ours(head.fit(X, y).to_model(8), test), peers)

    models = sorted(hidden_layer_models(training), key=lambda model: model.operations)
    accuracies = np.array([100 * np.mean(m.predict(test.X) == test.class_index) for m in models])
    mlp = MLPClassifier((16,), max_iter=1000, random_state=0).fit(scaled, y)
    forest = RandomForestClassifier(10, max_depth=8, random_state=0).fit(np.rint(1000 * scaled), y)
    whole = np.clip(np.rint(1000 * floats), -32768, 32767).astype(np.int16)
    for peer, figures in {
        "emlearn MLP, 16 hidden": by_emlearn(mlp, floats, test, method="loadable"),
        "emlearn forest, 10 trees": by_emlearn(forest, whole, test, method="inline"),
    }.items():
        first = np.argmax(accuracies >= min(figures[0], accuracies.max()))
        show("hidden layers", ours(models[first], test), {peer: figures})


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    np.seterr(all="ignore")  # one of the peers makes NumPy raise, on import
    for name in ("digits", "har-37", "texture"):
        compare_on(name)
