"""Each stage's constants, arranged as the generated C reads them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from nearsense.codegen.forest import forest_context, forest_words
from nearsense.codegen.table import Context, Table
from nearsense.codegen.text import number
from nearsense.codegen.window_layout import window_context
from nearsense.errors import InputError
from nearsense.hardware import sensing
from nearsense.model.dense import Dense
from nearsense.model.features import Features
from nearsense.model.forest import Forest
from nearsense.model.frames import Frames
from nearsense.model.lookup import Lookup
from nearsense.model.model import AnyStage, IntegerModel
from nearsense.model.projection import Projection
from nearsense.model.record import INT16, stored_bits
from nearsense.model.tables import INPUTS_PER_WORD, Bins, TableSum
from nearsense.model.tree import SumProduct


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    """A model's stages by their part in the generated code."""

    frames: Frames | None
    front: Projection | Features | None
    bins: Bins
    tables: TableSum | SumProduct | Lookup | Forest | None
    layers: list[Dense]

    @classmethod
    def of(cls, model: IntegerModel) -> Self:
        stages = list(model.stages)

        def take[T](kind: type[T]) -> T | None:
            """Remove and return the next stage, if it is of this kind."""
            if stages and isinstance(stage := stages[0], kind):
                del stages[0]
                return stage
            return None

        frames = take(Frames)
        front = take(Projection) or take(Features)
        bins = take(Bins)
        tables = take(TableSum) or take(SumProduct) or take(Lookup) or take(Forest)
        layers = []
        while layer := take(Dense):
            layers.append(layer)
        is_supported = (
            bins is not None
            and not stages
            and bool(layers) != isinstance(tables, TableSum | SumProduct | Forest)
            and (not isinstance(tables, Forest) or tables.is_wide == bins.is_wide)
            and all(layer.ceiling for layer in layers[:-1])
            and bins.tops.max() <= INT16.max
        )
        if bins is None or not is_supported:
            kinds = ", ".join(stage.kind for stage in model.stages)
            raise InputError(f"No C can be made for the stages {kinds}. Make the run again.")
        return cls(frames=frames, front=front, bins=bins, tables=tables, layers=layers)

    def context(self) -> Context:
        bins_type = "int32_t" if isinstance(self.front, Projection) else "int16_t"
        tables = _optional_stage(self.tables)
        if tables and isinstance(self.tables, Forest):
            value_bytes = np.dtype(bins_type.removesuffix("_t")).itemsize
            tables["entries"] = Table("uint32_t", forest_words(self.tables, self.bins, value_bytes))
        if isinstance(self.front, Features):
            front = window_context(self.frames, self.front)
        else:
            front = {"frames": None, "front": _optional_stage(self.front)}
        return front | {
            "bins": _bins(self.bins) | {"type": bins_type},
            "tables": tables,
            "layers": [_dense(layer) for layer in self.layers],
        }


def _optional_stage(stage: AnyStage | None) -> Context | None:
    if stage is None:
        return None
    return LAYOUTS[stage.kind](stage) | {"kind": stage.kind}


def _bins(stage: Bins) -> Context:
    if stage.form == "narrow":
        columns = [stage.low, *stage.reduced]
    elif stage.form == "shifted":
        columns = [stage.low]
    else:
        columns = [stage.low, stage.high, stage.multiplier, stage.drop]
    return {
        "form": stage.form,
        "count": len(stage.low),
        "top": int(stage.tops.max()),
        "shift": stage.drop[0] if stage.form == "shifted" else stage.shift,
        "ranges": Table("range", np.column_stack(columns).astype(np.int64)),
    }


def _table_sum(stage: TableSum) -> Context:
    """Pack four classes into a word. One or two that are left over get half a word each."""
    inputs, bins, classes = stage.tables.shape
    words = -(-classes // 4)
    lanes = np.zeros((inputs, bins, 4 * words), np.int64)
    lanes[:, :, :classes] = stage.tables
    has_halves = classes % 4 in (1, 2)
    if has_halves:
        lanes[:, :, [-3, -2]] = lanes[:, :, [-2, -3]]
    return {
        "bins": bins,
        "words": words,
        "full_words": words - has_halves,
        "chunk": INPUTS_PER_WORD if inputs > INPUTS_PER_WORD else None,
        "entries": Table("uint32_t", lanes.reshape(-1, 4) @ (1 << np.arange(0, 32, 8))),
        "bias": [number(value) for value in stage.bias.tolist()],
    }


def _lookup(stage: Lookup) -> Context:
    _, bins, width = stage.tables.shape
    return {"bins": bins, "width": width, "entries": Table.packed(stage.tables, 8)}


def _dense(stage: Dense) -> Context:
    """Pack blocks of rows, four inputs at a time in the order 0, 2, 1, 3, made unsigned."""
    outputs, inputs = stage.stored_shape
    block = stage.rows_per_block
    lift = max(-int(stage.weights.min()), 0)
    weights = np.full((outputs, inputs), lift, np.int64)
    weights[: len(stage.weights), : stage.weights.shape[1]] += stage.weights
    bits = stored_bits(stage.weights)
    quads = weights.reshape(-1, block, inputs // 4, 4).transpose(0, 2, 1, 3)[..., [0, 2, 1, 3]]
    return {
        "inputs": inputs,
        "used_inputs": stage.weights.shape[1],
        "outputs": outputs,
        "used_outputs": len(stage.weights),
        "block": block,
        "bits": bits,
        "lift": lift,
        "shift": stage.shift,
        "ceiling": stage.ceiling,
        "weights": Table.packed(quads, bits),
        "bias": Table("int32_t", np.pad(stage.bias, (0, outputs - len(stage.bias)))),
    }


def _sum_product(stage: SumProduct) -> Context:
    nodes, _, bins, _ = stage.chances.shape
    parents = np.where(stage.parents < 0, nodes, stage.parents)
    return {
        "nodes": nodes,
        "bins": bins,
        "links": Table("node", np.column_stack([parents, stage.sources])),
        "chances": Table.packed(stage.chances.transpose(1, 0, 3, 2), 16),
        "evidence": Table.packed(stage.evidence, 16),
        "bands": Table.packed(stage.bands.astype(np.int64), 16),
        "priors": Table.packed(stage.priors, 16),
    }


def _projection(stage: Projection) -> Context:
    count, samples = stage.matrix.shape
    context: Context = {
        "generator": None,
        "count": count,
        "samples": samples,
        "rows": stage.stored_rows,
    }
    if stage.generator is None:
        lift = max(-int(stage.matrix.min()), 0)
        bits = stored_bits(stage.matrix)
        columns = np.zeros((samples, stage.stored_rows), np.int64)
        columns[:, :count] = stage.matrix.T.astype(np.int64) + lift
        return context | {"bits": bits, "lift": lift, "entries": Table.packed(columns, bits)}
    bands = min(sensing.SPARSE_BANDS, count)
    return context | {
        "generator": stage.generator.kind,
        "state": stage.generator.state,
        "taps": sensing.LFSR_TAPS,
        "edges": (np.arange(bands + 1) * count // bands).tolist(),
        "cells": max(count, sensing.MIN_CELLS),
        "generations": sensing.GENERATIONS_PER_SAMPLE,
    }


LAYOUTS: dict[str, Callable[..., Context]] = {
    "table_sum": _table_sum,
    "lookup": _lookup,
    "forest": forest_context,
    "sum_product": _sum_product,
    "projection": _projection,
}
