"""Flash and instructions of the generated code, estimated without building it.

Each is a sum over counts of what the code does. `costs.json` has the price of each count on each
core, which `benchmarks/calibrate_costs.py` fits to what `verify` measures.
"""

import json
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from nearsense.codegen.forest import forest_counts
from nearsense.codegen.layout import Pipeline
from nearsense.codegen.window_cost import feature_counts, frame_steps, sample_counts
from nearsense.hardware.config import Counts
from nearsense.hardware.sensing import MIN_CELLS, SPARSE_BANDS
from nearsense.model.dense import Dense, rows_at_once, stored_shape
from nearsense.model.features import Features
from nearsense.model.forest import Forest
from nearsense.model.frames import Frames
from nearsense.model.lookup import Lookup
from nearsense.model.memory import Footprint
from nearsense.model.model import IntegerModel
from nearsense.model.projection import Projection
from nearsense.model.record import stored_bits
from nearsense.model.tables import Bins, TableSum
from nearsense.model.tree import SumProduct

DEFAULT_CPU = "cortex-m0plus"
PRICES = Path(__file__).with_name("costs.json")
# Frames, spectra, kernels, segments and tones, which `benchmarks/calibrate_windows.py` prices.
WINDOW_PRICES = Path(__file__).with_name("window_costs.json")
# These follow the templates, which unroll loops up to such sizes.
UNROLLED_ROWS = 4
UNROLLED_CLASSES = 12
# Past these numbers of words, sums no longer stay in registers.
REGISTER_LIMITS = (2, 8)
CELLS_PER_WORD = 32


@dataclass(frozen=True)
class Cost:
    """`instructions` are those of the longest call. A real compressive sensor needs fewer.

    With window features, they are those of all calls for one decision.
    """

    flash_bytes: int
    instructions: int
    measurement_instructions: int | None


def estimate(model: IntegerModel, cpu: str = DEFAULT_CPU) -> Cost:
    code, steps = counts_of(model)
    instructions = priced(steps, "instructions", cpu)
    if model.framing and model.features:
        instructions += _pushing(model.frames, model.features, model.framing.hop, cpu)
    measurement_instructions = None
    if model.projection:
        _, steps_after_projection = counts_of(model, skipped_stages=1)
        measurement_instructions = round(priced(steps_after_projection, "instructions", cpu))
    return Cost(
        flash_bytes=model.data_bytes + round(priced(code, "flash", cpu)),
        instructions=round(instructions),
        measurement_instructions=measurement_instructions,
    )


def feature_instructions(stage: Features, cpu: str) -> float:
    """Estimate the instructions that some features add to a decision, with a table row each."""
    _, steps = feature_counts(None, stage)
    steps["narrow bins"] = len(stage.features)
    steps["table sums"] = len(stage.features)
    per_sample = priced({**sample_counts(stage), "call": 0}, "sample", cpu)
    return priced(steps, "instructions", cpu) + per_sample * stage.samples


def window_cost(frames: Frames | None, stage: Features, hop: int, cpu: str) -> Cost:
    """Estimate what these stages add to a model, as `estimate` counts it."""
    code, steps = feature_counts(frames, stage)
    data_bytes = stage.data_bytes + (frames.data_bytes if frames else 0)
    instructions = priced(steps, "instructions", cpu) + _pushing(frames, stage, hop, cpu)
    return Cost(data_bytes + round(priced(code, "flash", cpu)), round(instructions), None)


def _pushing(frames: Frames | None, stage: Features, hop: int, cpu: str) -> float:
    """Estimate the instructions of taking in a decision's samples, that `counts_of` leaves out."""
    if frames:
        return priced(frame_steps(frames, stage), "instructions", cpu)
    return (hop - 1) * priced({**sample_counts(stage)}, "sample", cpu)


def linear_head_cost(n_inputs: int, n_classes: int, cpu: str) -> tuple[Cost, int]:
    """Estimate bins and one layer of 8-bit weights: their cost, and their bytes of RAM."""
    code, steps = _layer_counts(n_classes, n_inputs, 8, "last")
    code |= {"narrow bins": 1, "bins loop": 1, "comparisons": min(n_classes, UNROLLED_CLASSES)}
    steps |= {"call": 1, "narrow bins": n_inputs, "classes": n_classes}
    footprint = Bins.footprint(n_inputs, "narrow") + Dense.footprint(n_classes, n_inputs, 8)
    flash_bytes = footprint.data_bytes + round(priced(code, "flash", cpu))
    cost = Cost(flash_bytes, round(priced(steps, "instructions", cpu)), None)
    return cost, (footprint + Footprint.of_scores(2 * n_classes)).ram_bytes


def priced(counts: Counts, what: str, cpu: str, prices_file: Path = PRICES) -> float:
    prices = _prices(prices_file)[cpu][what]
    return sum(prices[name] * count for name, count in counts.items() if count)


@cache
def _prices(file: Path) -> dict[str, dict[str, Counts]]:
    prices = json.loads(file.read_bytes())
    for cpu, window_prices in json.loads(WINDOW_PRICES.read_bytes()).items():
        for what, own in prices[cpu].items():
            own |= window_prices.get(what, {})
    return prices


def counts_of(model: IntegerModel, skipped_stages: int = 0) -> tuple[Counts, Counts]:
    """Count the pieces of code that a model has, and the steps of one decision."""
    pipeline = Pipeline.of(model)
    classes = len(model.classes)
    bins_name = f"{pipeline.bins.form} bins"
    # A forest compares values with the edges of their bins, and so needs no code for bins.
    values = 0 if isinstance(pipeline.tables, Forest) else len(pipeline.bins.low)
    is_unrolled = classes <= UNROLLED_CLASSES
    code = Counter({bins_name: min(values, 1), "comparisons": classes if is_unrolled else 0})
    steps = Counter({"call": 1, bins_name: values, "classes": classes})
    # The compiler folds a loop of one iteration, and its table, into the code.
    code["bins loop"] = steps["bins loop"] = values > 1
    if model.framing and (features := model.features):
        hop = model.frames.frames_per_hop if model.frames else model.framing.hop
        code["overlap"] = hop < features.samples
        steps["moved"] = (features.samples - hop) * len(features.signals)
        feature_code, feature_steps = feature_counts(model.frames, features)
        code.update(feature_code)
        steps.update(feature_steps)
    code["smoothing"] = model.smoothing > 1
    steps["classes in a loop"] = 0 if is_unrolled else classes
    for stage in model.stages[skipped_stages:]:
        if stage.kind in COUNTERS:
            stage_code, stage_steps = COUNTERS[stage.kind](stage)
            code.update(stage_code)
            steps.update(stage_steps)
    return dict(code), dict(steps)


def _table_sum(stage: TableSum) -> tuple[Counts, Counts]:
    inputs, _, classes = stage.tables.shape
    sums = (classes + 1) // 2
    summed_classes = classes if inputs > 1 else 0
    code: Counts = {"table sum": 1, "table classes": classes, "summed classes": summed_classes}
    steps: Counts = {
        "table rows": inputs,
        "table sums": inputs * sums,
        "unpacked": classes,
        "unpacked sums": summed_classes,
    }
    for limit in REGISTER_LIMITS:
        steps[f"table sums past {limit}"] = inputs * max(sums - limit, 0)
    return code, steps


def _lookup(stage: Lookup) -> tuple[Counts, Counts]:
    return {"lookup": 1}, {"features": stage.operations}


def _dense(stage: Dense) -> tuple[Counts, Counts]:
    outputs, inputs = stage.weights.shape
    kind = "hidden" if stage.ceiling else "last"
    return _layer_counts(outputs, inputs, stored_bits(stage.weights), kind)


def _layer_counts(n_outputs: int, n_inputs: int, bits: int, kind: str) -> tuple[Counts, Counts]:
    outputs, inputs = stored_shape(n_outputs, n_inputs)
    block = rows_at_once(n_outputs)
    code: Counts = {
        "layers": 1,
        f"{bits}-bit rows": block,
        f"{kind} rows": block,
        "padded classes": kind == "last" and outputs > n_outputs,
    }
    steps: Counts = {
        f"{bits}-bit products": outputs * inputs,
        f"{kind} outputs": outputs,
        f"inputs to {block} rows": outputs // block * inputs,
    }
    return code, steps


def _sum_product(stage: SumProduct) -> tuple[Counts, Counts]:
    nodes, classes, _, _ = stage.chances.shape
    widths = stage.band_widths
    steps: Counts = {
        "tree nodes": classes * nodes,
        "tree beliefs": classes * int(widths.sum()),
        "tree messages": classes * int(widths[stage.parents].sum()),
        "tree products": classes * int(widths[:-1] @ widths[stage.parents]),
    }
    return {"tree": 1}, steps


def _projection(stage: Projection) -> tuple[Counts, Counts]:
    rows = stage.stored_rows
    samples = stage.matrix.shape[1]
    kind: str = stage.generator.kind if stage.generator else f"{stored_bits(stage.matrix)}-bit"
    entries = min(rows, SPARSE_BANDS) if kind == "sparse" else rows
    is_unrolled = rows <= UNROLLED_ROWS
    if is_unrolled:
        kind += " unrolled"
    code: Counts = {f"{kind} matrix": 1, f"{kind} rows": rows if is_unrolled else 0}
    steps: Counts = {f"{kind} samples": samples, f"{kind} entries": samples * entries}
    if kind.startswith("cellular"):
        # The smallest ring has its words unrolled, and rows in its first word need no look-up.
        words = math.ceil(rows / CELLS_PER_WORD)
        steps["cells"] = max(rows, MIN_CELLS)
        steps["rows past a word"] = samples * rows if words > 1 else 0
        steps["words of cells"] = samples * words if rows > MIN_CELLS else 0
    steps["measurements"] = rows
    return code, steps


COUNTERS: dict[str, Callable[..., tuple[Counts, Counts]]] = {
    "table_sum": _table_sum,
    "lookup": _lookup,
    "forest": forest_counts,
    "dense": _dense,
    "sum_product": _sum_product,
    "projection": _projection,
}
