"""The files of the exported C library."""

import numpy as np

from nearsense.arrays import Array, Ints
from nearsense.codegen import text
from nearsense.codegen.device_file import DEVICE_FILE
from nearsense.codegen.facts import Facts
from nearsense.codegen.layout import Pipeline
from nearsense.codegen.loop_cost import plan_loop
from nearsense.codegen.rendering import render
from nearsense.codegen.sensor_loop import loop_files
from nearsense.codegen.table import Context, Table
from nearsense.codegen.vectors import input_rows, scores_of
from nearsense.model.model import IntegerModel
from nearsense.model.switch import Switch

# Few enough to fit beside the model in a small microcontroller.
SELF_TEST_BYTES = 2500
SELF_TEST_ROWS = (3, 12)
SELF_TEST_STRETCH_VALUES = 400
TEMPLATES = {
    "extras/main.c": "library/main.c",
    "examples/Classify/Classify.ino": "library/Classify.ino",
    "examples/Classify/self_test.c": "library/sketch_test.c",
    "library.properties": "library/library.properties",
    "library.json": "library/library.json",
    "CMakeLists.txt": "library/CMakeLists.txt",
    "zephyr/module.yml": "library/module.yml",
    "zephyr/Kconfig": "library/Kconfig",
    "zephyr/CMakeLists.txt": "library/zephyr.cmake",
}


def units_of(whole: IntegerModel | Switch, name: str) -> dict[str, IntegerModel]:
    """Return each model by the name of its source file."""
    if isinstance(whole, Switch):
        return {f"{name}_low": whole.low, f"{name}_high": whole.high}
    return {name: whole}


def library_files(
    whole: IntegerModel | Switch, name: str, facts: Facts, real_rows: Ints | None
) -> dict[str, str]:
    """Return the content of each file by its path. `real_rows` are scaled inputs to test with."""
    units = units_of(whole, text.checked_name(name))
    unit_facts = dict(zip(units, facts.parts or [facts] * len(units), strict=False))
    files = {}
    tests = []
    # The first model comes last, as the examples go on from its context.
    for unit, model in reversed(units.items()):
        context = _context(model, unit, unit_facts[unit]) | {"loop_name": facts.device and name}
        files[f"src/{unit}.h"] = render("header.h", **context)
        files[f"src/{unit}.c"] = render("source.c", **context)
        model_file = "model_high.json" if unit == f"{name}_high" else "model.json"
        files[model_file] = model.model_dump_json(indent=1, exclude_none=True)
        own_rows = None if unit == f"{name}_high" else real_rows
        test = {"vectors": _self_test(model, own_rows), "stretch": _self_test_samples(model)}
        tests.append(render("library/self_test.c", **context, **test))
    context |= {"name": name, "NAME": name.upper(), "facts": facts, "margin": None}
    context["sample_width"] = max(model.sample_width for model in units.values())
    files["extras/self_test.c"] = tests[0]
    if isinstance(whole, Switch):
        context["margin"] = whole.margin
        context["period_s"] = whole.period_s
        context["stops_early"] = whole.stops_early
        files[f"src/{name}.h"] = render("switch.h", **context)
        files[f"src/{name}.c"] = render("switch.c", **context)
        files["extras/self_test.c"] = render("library/switch_test.c", **context, tests=tests)
    elif whole.projection and not whole.projection.generator:
        unit_size = whole.projection.step / whole.scale.step[0]
        matrix = whole.projection.matrix
        files["extras/matrix.csv"] = _csv(matrix if unit_size == 1 else unit_size * matrix)
    if real_rows is not None:
        files["extras/vectors.csv"] = _csv(real_rows)
    if facts.device:
        files |= loop_files(plan_loop(facts.device.setups, list(units.values())), name, facts)
        files[DEVICE_FILE] = facts.device.model_dump_json(exclude_none=True)
    context["sources"] = sorted(
        path for path in files if path.startswith("src/") and path.endswith(".c")
    )
    return files | {path: render(template, **context) for path, template in TEMPLATES.items()}


def _context(model: IntegerModel, name: str, facts: Facts) -> Context:
    return Pipeline.of(model).context() | {
        "name": name,
        "NAME": name.upper(),
        "model": model,
        "framing": model.framing,
        "smoothing": model.smoothing,
        "facts": facts,
        "calls": model.calls,
        "classes": model.classes,
        "class_constants": text.identifiers(model.classes),
        "inputs": _inputs(model, facts),
    }


def _csv(rows: Array) -> str:
    return "".join(",".join(map(str, row)) + "\n" for row in rows.tolist())


def _inputs(model: IntegerModel, facts: Facts) -> list[dict[str, str]]:
    """Return each input's C constant, and the header's description of it."""
    scale = model.scale
    bins = Pipeline.of(model).bins
    constants = text.identifiers(model.inputs)
    inputs = []
    for index, name in enumerate(model.inputs):
        offset = float(scale.offset[index])
        step = float(scale.step[index])
        unit = facts.units.get(name)
        title = f'"{name}" in {unit}' if unit else f'"{name}"'
        line = f"{title}: offset {offset!r}, step {step!r}, missing {scale.missing[index]}"
        level = facts.levels.get(name)
        if level and model.framing:
            line += f"; noise {level:g} of its range"
        elif level:
            low = offset + step * int(bins.low[index])
            high = offset + step * int(bins.high[index])
            line += f"; low {low:g}, high {high:g}, noise {level * (high - low):.3g}"
        inputs.append({"constant": constants[index], "text": line})
    return inputs


def _self_test_samples(model: IntegerModel) -> int:
    """Return how many samples of each test row are stored."""
    n_samples = model.width // model.sample_width
    max_samples = SELF_TEST_STRETCH_VALUES // model.sample_width + 1
    return min(n_samples, max_samples) if model.frames else n_samples


def _self_test(model: IntegerModel, real_rows: Ints | None) -> dict[str, Table]:
    row_bytes = 2 * model.width + 4 * len(model.classes)
    count = int(np.clip(SELF_TEST_BYTES // row_bytes, *SELF_TEST_ROWS))
    rows = input_rows(model, count)
    if real_rows is not None:
        rows = np.vstack([rows[: count // 2], real_rows[:: len(real_rows) // count + 1]])
    # A long window repeats a stretch, so that the test still fits beside the model.
    stretches = rows[:, : model.sample_width * _self_test_samples(model)]
    scores = scores_of(model, np.array([np.resize(each, model.width) for each in stretches]))
    return {
        "inputs": Table("int16_t", stretches.ravel()),
        "scores": Table("int32_t", scores.ravel()),
        "classes": Table("int16_t", scores.argmax(axis=1)),
    }
