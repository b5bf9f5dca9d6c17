"""Exported C, built for this computer and compared with the Python model."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from compilers import STRICT, arduino_builder, needs, needs_arduino, run
from hypothesis import given, settings
from hypothesis import strategies as st
from random_models import FAMILIES, random_model
from sklearn.datasets import load_breast_cancer

from nearsense import CompressiveClassifier, Front, InputError, NoisyBayesClassifier, export
from nearsense.codegen.vectors import input_rows, scores_of, sweeping_rows

SANITISED = "-fsanitize=address,undefined -fno-sanitize-recover=all"
RUNNER = """#include <stdio.h>
#include "model.h"
int main(void) {
    int32_t out[MODEL_CLASSES + 1];
#ifdef MODEL_WINDOW
    int16_t inputs[MODEL_WINDOW][MODEL_INPUTS];
    while (fread(inputs, sizeof inputs, 1, stdin)) {
        model_state state = {0};
        for (int i = 0; i < MODEL_WINDOW; i++) out[MODEL_CLASSES] = model_push(&state, inputs[i]);
        for (int i = 0; i < MODEL_CLASSES; i++) out[i] = state.scores[i];
#else
    int16_t inputs[MODEL_INPUTS];
    while (fread(inputs, sizeof inputs, 1, stdin)) {
        out[MODEL_CLASSES] = model_scores(inputs, out);
        if (model_predict(inputs) != out[MODEL_CLASSES]) return 1;
#endif
        fwrite(out, sizeof out, 1, stdout);
    }
    return 0;
}
"""
HOSTILE = [
    'say "hi"',
    "*/ int x; /*",
    "??/",
    "café\n#error",
    "int",
    "a\\",
    "\u202e%s",
    "-1",
    "1",
    "Int",
]


def host_scores(folder, rows):
    """Each row's scores and then its class."""
    (folder / "runner.c").write_text(RUNNER)
    run(f"gcc -std=c99 {STRICT} {SANITISED} -Isrc runner.c src/model.c -o runner", folder)
    output = run("./runner", folder, rows.astype(np.int16).tobytes())
    return np.frombuffer(output, np.int32).reshape(len(rows), -1)


@needs("gcc")
@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=10)
@given(seed=st.integers(0, 2**32))
def test_random_models_match_under_the_sanitizers(tmp_path_factory, family, seed):
    model = random_model(family, seed)
    folder = tmp_path_factory.mktemp("firmware")
    export(model, folder)
    anything = np.random.default_rng(seed).integers(-32768, 32768, (20, model.width))
    rows = np.vstack([input_rows(model, 60), sweeping_rows(model), anything])
    scores = scores_of(model, rows)
    np.testing.assert_array_equal(host_scores(folder, rows), np.c_[scores, scores.argmax(axis=1)])


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "compiler",
    [
        pytest.param(command, marks=needs(command.split()[0]), id=command.replace(" ", ""))
        for command in (
            "clang -std=c99",
            "clang -x c++",
            "g++ -x c++",
            "avr-gcc -std=c99 -mmcu=atmega2560",
            "arm-none-eabi-gcc -std=c99 -ffreestanding -mcpu=cortex-m4",
        )
    ],
)
def test_no_compiler_warns(tmp_path, family, compiler):
    export(random_model(family, 1, inputs=5, classes=7), tmp_path)
    assert not run(f"{compiler} {STRICT} -c src/model.c extras/self_test.c", tmp_path)


@needs("gcc")
def test_the_library_needs_no_other_code_and_no_ram(tmp_path):
    export(random_model("ternary", 0), tmp_path)
    run("gcc -Os -ffreestanding -fno-pic -fno-stack-protector -c src/model.c", tmp_path)
    kinds = {line.split()[-2] for line in run("nm model.o", tmp_path).decode().splitlines()}
    assert kinds <= set("TtRr")
    code = re.sub(r"(?s)/\*.*?\*/", "", (tmp_path / "src/model.c").read_text())
    assert not re.search(r"\b(float|double)\b", code)


@needs("gcc")
def test_real_valued_readings_with_two_unequal_classes(tmp_path):
    """The header's scale alone leads from floats to the trained answer, priors included."""
    X, y = load_breast_cancer(return_X_y=True)
    classifier = NoisyBayesClassifier(0.5).fit(X, np.where(y, 7, -3))
    export(classifier.to_model(), tmp_path)
    header = (tmp_path / "src/model.h").read_text()
    offset, step = np.array(re.findall(r"offset (\S+), step (\S+),", header), float).T
    found = host_scores(tmp_path, np.rint((X - offset) / step))[:, -1]
    labels = np.array(json.loads((tmp_path / "model.json").read_text())["classes"], int)[found]
    np.testing.assert_array_equal(labels, classifier.to_model().predict(X))
    without_priors = NoisyBayesClassifier(0.5, balanced=True).fit(X, np.where(y, 7, -3))
    assert np.mean(labels == classifier.predict(X)) > 0.99
    assert np.mean(labels == without_priors.predict(X)) < 0.99


@needs("gcc")
def test_an_array_of_floats_is_not_taken_for_inputs(tmp_path):
    export(random_model("tables", 0), tmp_path)
    (tmp_path / "use.c").write_text(
        '#include "model.h"\nint f(float *x) { return model_predict(x); }'
    )
    with pytest.raises(AssertionError, match="incompatible pointer"):
        run("gcc -Werror -Isrc -c use.c", tmp_path)


def test_more_weights_add_tables_and_not_code(tmp_path):
    def statements(inputs):
        folder = export(random_model("tables", 3, inputs, 6), tmp_path / str(inputs))
        return (folder / "src/model.c").read_text().count(";")

    assert statements(300) == statements(3000) < 100


@needs("g++")
def test_two_models_share_one_cpp_file_and_hostile_labels_stay_text(tmp_path):
    size = len(HOSTILE)
    export(random_model("layers", 0, size, size, HOSTILE, HOSTILE), tmp_path / "a", name="walk")
    export(random_model("lfsr", 0), tmp_path / "b", name="Wave_2")
    (tmp_path / "both.cpp").write_text(
        '#include <stdio.h>\n#include "a/src/walk.c"\n#include "b/src/Wave_2.c"\n'
        'int main() { for (int i = 0; i < WALK_CLASSES; i++) printf("%s|", walk_label(i));\n'
        "return WALK_CLASS_MINUS_1 != 7 || WALK_INPUT_INT_9 != 9; }"
    )
    run(f"g++ -trigraphs {STRICT} both.cpp -o both", tmp_path)
    assert run("./both", tmp_path).decode().split("|")[:-1] == HOSTILE


@needs("cmake")
@pytest.mark.parametrize("family", ["tables", "sparse"])
def test_cmake_builds_the_example_and_its_self_test(tmp_path, family):
    export(random_model(family, 2), tmp_path, name="gait")
    run("cmake -B build", tmp_path)
    run("cmake --build build", tmp_path)
    assert run("build/gait_example", tmp_path).startswith(b"self-test passed")


@needs_arduino
def test_the_arduino_example_builds_for_an_uno(tmp_path):
    export(random_model("layers", 1, 13), tmp_path / "libraries/firmware")
    assert arduino_builder(tmp_path, "Classify").stat().st_size > 5000


@needs("simavr")
@needs("avr-gcc")
@pytest.mark.parametrize("family", FAMILIES)
def test_the_self_test_passes_where_int_has_16_bits(tmp_path, family):
    export(random_model(family, 5, 2 if family == "tree" else 130, 3), tmp_path)
    (tmp_path / "avr.c").write_text(
        "#include <avr/io.h>\n#include <avr/sleep.h>\nlong model_self_test(void);\n"
        'int main(void) { const char *c = model_self_test() ? "wrong\\n" : "right\\n";\n'
        "UCSR0B = 1 << TXEN0; while (*c) { while (!(UCSR0A & 1 << UDRE0)); UDR0 = *c++; }\n"
        "sleep_mode(); }"
    )
    run("avr-gcc -Os -mmcu=atmega1284p avr.c src/model.c extras/self_test.c -o avr.elf", tmp_path)
    shown = subprocess.run(
        ["simavr", "-m", "atmega1284p", "avr.elf"], cwd=tmp_path, capture_output=True, timeout=60
    )
    assert b"right" in shown.stdout + shown.stderr


def test_the_header_is_the_manual(command, walks_run, walks_front):
    assert command("export", walks_run, "-o", "fw", "--max-power", "0.001").returncode == 0
    point = walks_front.best(max_power=0.001)
    header = Path("fw/src/model.h").read_text()
    for fact in (point.id, f"{100 * point.test_accuracy:.1f} %", "generic", " in mg:", "noise "):
        assert fact in header
    assert json.loads(Path("fw/model.json").read_text())["inputs"] == list(point.model.inputs)


def test_real_rows_are_exported_only_on_request(walks_front, walks_csv, tmp_path):
    point = walks_front.recommended
    point.export(tmp_path, vectors=walks_csv)
    rows = np.loadtxt(tmp_path / "extras/vectors.csv", int, delimiter=",", ndmin=2)
    expected = point.predict(walks_csv)[::3]
    np.testing.assert_array_equal(
        point.model.labels[scores_of(point.model, rows).argmax(1)], expected
    )
    point.export(tmp_path)
    assert not (tmp_path / "extras/vectors.csv").exists()


def test_exporting_again_keeps_what_the_user_wrote(tmp_path):
    export(random_model("tables", 0), tmp_path)
    for name in ("extras/main.c", "notes.txt"):
        (tmp_path / name).write_text("mine")
    export(random_model("layers", 0), tmp_path)
    assert "layer1" in (tmp_path / "src/model.c").read_text()
    assert not list(tmp_path.rglob("*.edited*"))
    with pytest.raises(InputError, match="a folder of its own"):
        export(random_model("layers", 0), tmp_path, name="other")
    (tmp_path / "extras/matrix.csv").write_text("mine")
    with pytest.raises(InputError, match=r"matrix\.csv: exists and is not ours"):
        export(random_model("ternary", 0), tmp_path)
    assert (tmp_path / "extras/main.c").read_text() == "mine"
    assert (tmp_path / "notes.txt").read_text() == "mine"
    with pytest.raises(InputError, match="left alone"):
        export(random_model("tables", 0), tmp_path / "src")


@pytest.mark.parametrize("path", ["src/model.c", "src/model.h", "model.json", "extras/self_test.c"])
def test_each_edit_of_a_generated_file_is_saved_before_it_is_replaced(tmp_path, caplog, path):
    model = random_model("tables", 0)
    file = export(model, tmp_path) / path
    generated = file.read_bytes()
    endings = [".edited", ".edited2", ".edited3"]
    for ending in endings:
        file.write_text(f"saved as {ending}")
        export(model, tmp_path)
        assert file.read_bytes() == generated
        assert caplog.messages[-1].endswith(f" as {file}{ending}.")
    export(model, tmp_path)
    backups = {backup.suffix: backup.read_text() for backup in tmp_path.rglob("*.edited*")}
    assert backups == {ending: f"saved as {ending}" for ending in endings}


def test_an_edited_file_that_the_new_export_lacks_is_saved(tmp_path, caplog):
    matrix = export(random_model("ternary", 0), tmp_path) / "extras/matrix.csv"
    matrix.write_text("mine")
    export(random_model("tables", 0), tmp_path)
    assert not matrix.exists()
    assert (tmp_path / "extras/matrix.csv.edited").read_text() == "mine"
    assert "matrix.csv.edited" in caplog.text


def test_changed_line_endings_are_not_an_edit(tmp_path):
    source = export(random_model("tables", 0), tmp_path) / "src/model.c"
    source.write_bytes(source.read_bytes().replace(b"\n", b"\r\n"))
    export(random_model("layers", 0), tmp_path)
    assert not list(tmp_path.rglob("*.edited*"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--name 2fast", "cannot name C functions"),
        ("--name ../x", "cannot name C functions"),
        ("--name math", "standard file"),
        ("--point p0 --max-power 1", "or else"),
        ("--min-accuracy 1", "No point"),
    ],
)
def test_bad_options_get_one_message(command, walks_run, options, message):
    result = command("export", walks_run, "-o", "fw", *options.split())
    assert (result.returncode, Path("fw").exists()) == (2, False)
    assert message in result.stderr


def test_a_loaded_point_exports_the_same_files(walks_front, walks_run, tmp_path):
    one = walks_front.recommended.export(tmp_path / "one")
    two = Front.load(walks_run).recommended.export(tmp_path / "two")
    assert (one / "extras/export.json").read_text() == (two / "extras/export.json").read_text()


@pytest.mark.parametrize("sensing", ["gaussian", "learned"])
def test_the_header_and_the_matrix_file_lead_to_the_right_measurements(tmp_path, sensing):
    X, y = load_breast_cancer(return_X_y=True)
    X = 50 + X / X.std(axis=0)
    model = (
        CompressiveClassifier(5, sensing=sensing, head="lda", random_state=0).fit(X, y).to_model()
    )
    header = (export(model, tmp_path) / "src/model.h").read_text()
    step, offsets = re.search(r"(?s)offset\) / (\S+)\)\. The offsets are:(.*?)\*/", header).groups()
    sums = X @ np.loadtxt(tmp_path / "extras/matrix.csv", delimiter=",").T
    given = np.rint((sums - np.array(offsets.replace("*", "").split(","), float)) / float(step))
    assert np.mean(scores_of(model, given, 1).argmax(axis=1) == model.predict(X)) > 0.995


def test_a_changed_model_file_is_noticed(walks_run, tmp_path):
    shutil.copytree(walks_run, tmp_path, dirs_exist_ok=True)
    path = tmp_path / Front.load(tmp_path).recommended.model_file
    path.write_text(path.read_text().replace('"walk"', '"jog"'))
    with pytest.raises(InputError, match="content has changed"):
        Front.load(tmp_path).recommended.export(tmp_path / "fw")
