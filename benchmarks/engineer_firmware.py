"""The engineer's firmware: `engineer.c` and emlearn's forest in our sensor loop."""

import copy
import tempfile
from pathlib import Path

import emlearn
import numpy as np

from nearsense.codegen.facts import Facts
from nearsense.codegen.sensor_loop import loop_files
from nearsense.hardware.loop import SensorLoop
from nearsense.verification.emulated_device import PROBE_FUNCTIONS
from nearsense.verification.loop_replay import play
from nearsense.verification.loop_verifier import probe_source
from nearsense.verification.toolchain import build

SOURCE = Path(__file__).with_name("engineer.c")
DECLARATIONS = """#include <stdint.h>
typedef struct { int16_t *next; int16_t window[3 * SAMPLES]; } model_state;
void model_reset(model_state *state);
int model_push(model_state *state, const int16_t *sample);
"""


def counted_currents(device, dataset):
    """Replay the recordings as `verify` does, and check that C and NumPy agree."""
    config = device.sensor
    model = device.model
    loop = SensorLoop.of([config.setup], [config.framing], [range(3)])
    constants = model.features.constants | {"SAMPLES": config.framing.samples}
    defines = "".join(f"#define {name} {value}\n" for name, value in constants.items())
    files = loop_files(loop, "model", Facts()) | {
        "src/model.h": defines + DECLARATIONS,
        "src/model.c": SOURCE.read_text(),
        "src/probe.c": probe_source(loop, "model"),
    }
    with tempfile.TemporaryDirectory() as folder:
        for path, text in files.items():
            Path(folder, Path(path).name).write_text(text)
        converted = emlearn.convert(for_emlearn(model), method="inline", dtype="int16_t")
        converted.save(name="forest", file=f"{folder}/forest.h")
        sources = [Path(folder, name) for name in ("model.c", "model_device.c", "probe.c")]
        program = build(sources, PROBE_FUNCTIONS, config.board.mcu.core)
    playback = play(program, loop, dataset, None)
    if playback.fault or playback.lost_samples:
        raise RuntimeError(f"The engineer's firmware failed: {playback.fault}")
    decisions = [decision for some in playback.decisions for decision in some]
    readings = np.column_stack([decision.readings.ravel() for decision in decisions])
    expected = model.scores(model.row_scale.apply(readings)).argmax(axis=0)
    if not np.array_equal(model.forest.classes_[[each.label for each in decisions]], expected):
        raise RuntimeError("engineer.c and its NumPy twin disagree.")
    return playback.currents(loop)


def for_emlearn(model):
    """Return the forest on the places of all features. emlearn tests `<` on whole numbers."""
    forest = copy.deepcopy(model.forest)
    for estimator in forest.estimators_:
        tree = estimator.tree_
        is_split = tree.children_left >= 0
        tree.threshold[is_split] = np.floor(tree.threshold[is_split]) + 1
        tree.feature[is_split] = model.features.columns[tree.feature[is_split]]
    return forest
