"""Exported C on the three emulated cores."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from random_models import FAMILIES, random_model
from sklearn.datasets import load_digits

from nearsense import (
    CompressiveClassifier,
    NoiseTunedClassifier,
    NoisyBayesClassifier,
    export,
    verify,
)
from nearsense.codegen.cost import estimate
from nearsense.codegen.vectors import input_rows, scores_of
from nearsense.verification import emulator, toolchain
from nearsense.verification.emulator import Core
from nearsense.verification.toolchain import build

X, Y = load_digits(return_X_y=True)
TRAINED = {
    "naive Bayes": NoisyBayesClassifier(),
    "TAN": NoisyBayesClassifier([0.03 if i % 8 == 3 else None for i in range(64)], network="tan"),
    "trained tables": NoiseTunedClassifier(1e-4, head="tables", random_state=0),
    "hidden layers": NoiseTunedClassifier(max_flash="12kB", random_state=0),
    "learned": CompressiveClassifier(8, max_flash="6kB", random_state=0),
    "lfsr": CompressiveClassifier(20, sensing="lfsr", head="lda", bits=6, random_state=0),
    "cellular": CompressiveClassifier(12, sensing="cellular", head="svm", random_state=0),
    "sparse": CompressiveClassifier(16, sensing="sparse", head="softmax", random_state=0),
    "gaussian": CompressiveClassifier(9, sensing="gaussian", approach="r", random_state=0),
}


@pytest.mark.parametrize("family", TRAINED)
def test_trained_models_are_exact_and_cost_what_was_estimated(tmp_path, family):
    model = TRAINED[family].fit(X, Y).to_model()
    export(model, tmp_path)
    for cpu in toolchain.CPUS:
        result = verify(tmp_path, cpu)
        guess = estimate(model, cpu)
        assert (result.mismatches, result.fault, result.rows >= 60) == (0, None, True)
        assert guess.flash_bytes == pytest.approx(result.flash_bytes, rel=0.15)
        assert guess.instructions == pytest.approx(result.instructions, rel=0.15)
        assert model.data_bytes < result.flash_bytes
        assert model.ram_bytes - 32 <= result.ram_bytes <= model.ram_bytes + 300


@pytest.mark.parametrize("family", FAMILIES)
def test_awkward_models_are_exact_with_the_m4s_paired_multiplies(tmp_path, family):
    export(random_model(family, 11, inputs=5), tmp_path)
    assert verify(tmp_path, "cortex-m4").mismatches == 0


@pytest.mark.parametrize("cpu", toolchain.CPUS)
def test_instructions_and_stack_are_counted_exactly(tmp_path, cpu):
    """A loop of a known length, with long instructions and short."""
    code = "push {r4, lr}; sub sp, #200; 1: dsb; subs r0, #1; bne 1b; add sp, #200; pop {r4, pc}"
    if cpu == "rv32imc":
        loop = "1: lui t0, 999; addi a0, a0, -1; bnez a0, 1b"
        code = f"addi sp, sp, -208; nop; {loop}; addi sp, sp, 208; ret"
    source = tmp_path / "loop.c"
    source.write_text(f'__attribute__((naked)) void loop(void) {{ __asm__("{code}"); }}')
    core = Core(toolchain.build([source], ["loop"], cpu), counts=True)
    assert (core.call("loop", 50), core.instructions, core.stack_bytes) == (0, 154, 208)


def test_the_rows_hold_every_class_extremes_and_ties():
    model = NoisyBayesClassifier().fit(X, Y).to_model()
    rows = input_rows(model, 300)
    scores = scores_of(model, rows)
    ranked = np.sort(scores)
    assert set(scores.argmax(axis=1)) == set(range(10))
    assert (rows.min(), rows.max()) == (-32768, 32767)
    assert np.count_nonzero(ranked[:, -1] == ranked[:, -2]) >= 10


@pytest.fixture
def firmware(command, walks_run):
    command("export", walks_run, "-o", "fw")
    return Path("fw/src/model.c")


def test_verify_prints_its_figures(command, firmware, walks_front):
    result = command("verify", "fw", "--json")
    figures = json.loads(result.stdout)
    point = walks_front.recommended
    assert (result.returncode, figures["mismatches"], figures["ram_bytes"] > 0) == (0, 0, True)
    assert point.flash_bytes == pytest.approx(figures["flash_bytes"], rel=0.15)
    assert point.instructions == pytest.approx(figures["instructions"], rel=0.15)
    assert "Bit-exact on rv32imc" in command("verify", "fw", "--cpu", "rv32imc").stdout


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            r"(entries\[\d+\] = \{\s+0x\w{6})(\w\w)",
            lambda m: f"{m[1]}{int(m[2], 16) ^ 1:02x}",
            "score of",
        ),
        (r"\] > top", "] >= top", "in place of"),
        (r"= model_entries;", "= 0;", "crashed"),
    ],
)
def test_a_corrupted_source_fails(command, firmware, old, new, message):
    firmware.write_text(
        re.sub(old, new, firmware.read_text()).replace("*table = 0", "*volatile table = 0")
    )
    result = command("verify", "fw")
    assert result.returncode == 1
    assert message in result.stdout


@pytest.mark.parametrize(
    ("path", "change", "message"),
    [
        ("model.json", lambda text: text[:200], "is damaged"),
        ("model.json", lambda text: text.replace('"format": 2', '"format": 9'), "Upgrade"),
        ("src/model.c", lambda text: text[:-40], "does not build"),
        ("extras/export.json", lambda text: "[]", "is damaged"),
    ],
)
def test_damaged_files_get_one_message(command, firmware, path, change, message):
    Path("fw", path).write_text(change(Path("fw", path).read_text()))
    result = command("verify", "fw")
    assert result.returncode == 2
    assert message in result.stderr.splitlines()[-1]


def test_without_the_extra_verify_says_what_to_install(command, firmware, monkeypatch):
    monkeypatch.setattr(toolchain, "find_spec", lambda name: None)
    assert "[mcu]" in command("verify", "fw").stderr


def test_a_call_that_hangs_is_stopped(tmp_path, monkeypatch):
    source = tmp_path / "hang.c"
    source.write_text("int hang(volatile int *x) { while (!*x); return 7; }")
    monkeypatch.setattr(emulator, "TIME_LIMIT_S", 0.3)
    core = emulator.Core(build([source], ["hang"], "cortex-m0plus"), counts=False)
    with pytest.raises(emulator.Crash, match="did not return"):
        core.call("hang", core.place(np.zeros(1, np.int32)))
    assert core.call("hang", core.place(np.ones(1, np.int32))) == 7
