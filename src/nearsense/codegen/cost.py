"""Flash and instructions of the generated code, estimated without building it.

Each is a sum over counts of what the code does. `costs.json` has the price of each count on each
core, which `benchmarks/calibrate_costs.py` fits to what `verify` measures.
"""

import json
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from nearsense.codegen.layout import LAYOUTS, Pipeline
from nearsense.hardware.sensing import MIN_CELLS, SPARSE_BANDS
from nearsense.model.dense import Dense
from nearsense.model.features import Features
from nearsense.model.lookup import Lookup
from nearsense.model.model import IntegerModel
from nearsense.model.projection import Projection
from nearsense.model.record import stored_bits
from nearsense.model.tables import TableSum
from nearsense.model.tree import SumProduct

DEFAULT_CPU = "cortex-m0plus"
PRICES = Path(__file__).with_name("costs.json")
UNROLLED_ROWS = 4
Counts = dict[str, float]


@dataclass(frozen=True)
class Cost:
    """`instructions` are those of the longest call. A real compressive sensor needs fewer."""

    flash_bytes: int
    instructions: int
    measurement_instructions: int | None


def estimate(model: IntegerModel, cpu: str = DEFAULT_CPU) -> Cost:
    code, steps = counts_of(model)
    measured = (
        round(priced(counts_of(model, 1)[1], "instructions", cpu)) if model.projection else None
    )
    flash_bytes = model.data_bytes + round(priced(code, "flash", cpu))
    return Cost(flash_bytes, round(priced(steps, "instructions", cpu)), measured)


def stream_instructions(model: IntegerModel, cpu: str) -> float:
    """From one decision of a model with window features to the next."""
    assert model.framing is not None
    between = priced(sample_counts(model.stages[0]), "sample", cpu) * (model.framing.hop - 1)
    return estimate(model, cpu).instructions + between


def feature_instructions(stage: Features) -> float:
    """What some features add to a decision, with a table row for each."""
    steps = _features(stage)[1] | dict.fromkeys(("narrow bins", "table sums"), len(stage.features))
    taken = priced(sample_counts(stage) | {"call": 0}, "sample", DEFAULT_CPU) * stage.samples
    return priced(steps, "instructions", DEFAULT_CPU) + taken


def sample_counts(stage: Any) -> Counts:
    magnitudes = sum(len(signal) > 1 for signal in stage.signals)
    return {"call": 1, "signals": len(stage.signals), "magnitudes": magnitudes}


def priced(counts: Counts, what: str, cpu: str) -> float:
    prices = _prices()[cpu][what]
    return sum(prices[name] * count for name, count in counts.items() if count)


@cache
def _prices() -> dict[str, dict[str, Counts]]:
    return json.loads(PRICES.read_bytes())


def counts_of(model: IntegerModel, skipped_stages: int = 0) -> tuple[Counts, Counts]:
    """The pieces of code that a model has, and the steps of one decision."""
    pipeline, classes = Pipeline.of(model), len(model.classes)
    form, values = pipeline.bins.form, len(pipeline.bins.low)
    is_unrolled = classes <= 12
    code = Counter({f"{form} bins": 1, "comparisons": classes * is_unrolled})
    steps = Counter({"call": 1, f"{form} bins": values, "classes": classes})
    # The compiler folds a loop of one turn, and its table, into the code.
    code["bins loop"] = steps["bins loop"] = values > 1
    if model.framing and not model.projection:
        overlap: Any = model.framing.samples - model.framing.hop
        code["overlap"], steps["moved"] = (
            overlap > 0,
            overlap * sample_counts(model.stages[0])["signals"],
        )
    code["smoothing"] = model.smoothing > 1
    steps["classes in a loop"] = classes * (not is_unrolled)
    for stage in model.stages[skipped_stages:]:
        if count := COUNTERS.get(stage.kind):
            own_code, own_steps = count(stage)
            code.update(own_code), steps.update(own_steps)
    return dict(code), dict(steps)


def _table_sum(stage: TableSum) -> tuple[Counts, Counts]:
    inputs, _, classes = stage.tables.shape
    sums = (classes + 1) // 2
    steps: Counts = {"table rows": inputs, "table sums": inputs * sums, "unpacked": classes}
    steps["unpacked sums"] = classes * (inputs > 1)
    # Past a few, sums no longer stay in registers.
    steps |= {f"table sums past {kept}": inputs * max(sums - kept, 0) for kept in (2, 8)}
    return {
        "table sum": 1,
        "table classes": classes,
        "summed classes": classes * (inputs > 1),
    }, steps


def _lookup(stage: Lookup) -> tuple[Counts, Counts]:
    return {"lookup": 1}, {"features": stage.operations}


def _dense(stage: Dense) -> tuple[Counts, Counts]:
    (outputs, inputs), block = stage.stored_shape, stage.rows_per_block
    bits, kind = stored_bits(stage.weights), "hidden" if stage.ceiling else "last"
    code: Counts = {"layers": 1, f"{bits}-bit rows": block, f"{kind} rows": block}
    code["padded classes"] = kind == "last" and outputs > len(stage.weights)
    steps: Counts = {f"{bits}-bit products": outputs * inputs, f"{kind} outputs": outputs}
    return code, steps | {f"inputs to {block} rows": outputs // block * inputs}


def _sum_product(stage: SumProduct) -> tuple[Counts, Counts]:
    nodes, classes, bins, _ = stage.chances.shape
    widest = np.append(np.diff(stage.bands.astype(np.int64)).max(axis=(1, 2)), bins)
    widths = np.append(widest[stage.sources], 1)
    return {"tree": 1}, {
        "tree nodes": classes * nodes,
        "tree beliefs": classes * int(widths.sum()),
        "tree messages": classes * int(widths[stage.parents].sum()),
        "tree products": classes * int(widths[:-1] @ widths[stage.parents]),
    }


def _projection(stage: Projection) -> tuple[Counts, Counts]:
    rows, samples = stage.stored_rows, stage.matrix.shape[1]
    kind = stage.generator.kind if stage.generator else f"{stored_bits(stage.matrix)}-bit"
    entries = min(rows, SPARSE_BANDS) if kind == "sparse" else rows
    kind += " unrolled" * (rows <= UNROLLED_ROWS)
    steps: Counts = {f"{kind} samples": samples, f"{kind} entries": samples * entries}
    if kind.startswith("cellular"):
        # The least ring has its words unrolled, and rows in its first word need no look-up.
        words = -(-rows // 32)
        steps |= {"cells": max(rows, MIN_CELLS), "rows past a word": samples * rows * (words > 1)}
        steps["words of cells"] = samples * words * (rows > MIN_CELLS)
    return {f"{kind} matrix": 1, f"{kind} rows": rows * (rows <= UNROLLED_ROWS)}, steps | {
        "measurements": rows
    }


def _features(stage: Features) -> tuple[Counts, Counts]:
    layout, kinds = LAYOUTS["features"](stage), Counter[str](each.kind for each in stage.features)
    logs = len(stage.features) - sum(kinds[each] for each in ("mean", "min", "max", "crossings"))
    passes = {
        kind: count for kind, count in kinds.items() if kind not in ("mean", "min", "max", "range")
    }
    passes |= {"mean": len(layout["centred"]), "end": sum(map(len, layout["ends"].values()))}
    code: Counts = {f"{kind} code": count > 0 for kind, count in passes.items()}
    code |= {"feature calls": len(stage.features), "passes": sum(passes.values())}
    code |= {"log code": logs > 0, "magnitude code": layout["magnitudes"] > 0}
    steps: Counts = {f"{kind} values": count * stage.samples for kind, count in passes.items()}
    steps |= {"logs": logs + kinds["correlation"], "passes": sum(passes.values())}
    own = {f"sample {name}": count for name, count in sample_counts(stage).items()}
    return code | own, steps | own


COUNTERS: dict[str, Any] = {
    "features": _features,
    "table_sum": _table_sum,
    "lookup": _lookup,
    "dense": _dense,
    "sum_product": _sum_product,
    "projection": _projection,
}
