"""What the report shows of a point once it is chosen."""

import base64
import io
from typing import Any

import numpy as np

from nearsense.io.images import Shape
from nearsense.results import descriptions
from nearsense.results.front import AnyFront
from nearsense.results.points import PointRecord, PolicyRecord

MAX_PATTERNS = 32


def details(front: AnyFront, point: PointRecord | PolicyRecord) -> dict[str, Any]:
    facts = [("Power", descriptions.power_of(front, point).removeprefix("power "))]
    facts += descriptions.current_facts(front, point)
    shown: dict[str, Any] = {"levels": [], "sensors": [], "patterns": []}
    if isinstance(point, PointRecord):
        facts += [
            ("Model", f"{point.classifier}, {point.operations:,} operations"),
            ("Flash", f"{point.flash_bytes:,} bytes"),
            ("RAM", _ram(point.ram_bytes, point)),
            (
                "Instructions",
                f"{point.measurement_instructions or point.instructions:,} on "
                + descriptions.core_of(front, point),
            ),
        ]
        shown = {
            "levels": _levels(front, point),
            "sensors": point.sensors or [],
            "patterns": _patterns(front, point),
        }
    else:
        ends = (front.point(point.low), front.point(point.high))
        shown["sensors"] = point.sensors or [each for end in ends for each in end.sensors or ()]
        facts += [
            ("Flash", f"{point.flash_bytes or sum(end.flash_bytes for end in ends):,} bytes"),
            (
                "RAM",
                _ram(point.ram_bytes or max(end.ram_bytes for end in ends), point),
            ),
        ]
    facts += [
        ("Sound", descriptions.sound_level_of(point)),
        ("Validation", f"{descriptions.percent(point.validation_accuracy)} %"),
        ("Events", descriptions.events_of(point.events)),
    ]
    return shown | {
        "point": point,
        "summary": descriptions.summary(front, point),
        "facts": [fact for fact in facts if fact[1] not in ("", "- %")],
        "confusion": _confusion(front, point),
    }


def _ram(model_bytes: int, point: PointRecord | PolicyRecord) -> str:
    return f"{model_bytes + (point.loop_ram_bytes or 0):,} bytes, and the stack"


def _levels(front: AnyFront, point: PointRecord) -> list[tuple[float | None, list[str]]]:
    """Return the channels at each level, quietest first, and then those that are off."""
    by_level: dict[float | None, list[str]] = {}
    for name, level in zip(front.channels, point.levels or (), strict=False):
        by_level.setdefault(level, []).append(name)
    return sorted(by_level.items(), key=lambda item: item[0] or np.inf)


def _confusion(front: AnyFront, point: PointRecord | PolicyRecord) -> dict[str, Any] | None:
    if not point.confusion:
        return None
    true, _, rows = np.array(point.confusion).T
    totals = np.bincount(true.astype(int), rows)
    # Labels that only the test set has follow the trained ones.
    others = [name for name in point.recall or () if name not in front.classes]
    names = [*front.classes, *others, *["?"] * len(totals)][: max(len(totals), len(front.classes))]
    cells = [(row, column, count, count / totals[row]) for row, column, count in point.confusion]
    return {"names": names, "cells": cells}


def _patterns(front: AnyFront, point: PointRecord) -> list[str]:
    """Return the matrix's first rows as PNG files in base64: blue is positive."""
    shape = Shape.named_by(front.channels)
    if point.measurements is None or shape is None or shape.channels != front.channels:
        return []
    from PIL import Image

    projection = point.model.projection
    if projection is None:
        return []
    rows = projection.matrix[:MAX_PATTERNS].astype(float)
    rows = rows.reshape(len(rows), shape.height, shape.width, -1).mean(axis=3, keepdims=True)
    rows /= np.abs(rows).max() or 1
    colours = 255 - np.abs(rows) * (255 - np.where(rows > 0, (31, 95, 191), (234, 120, 40)))
    files = [io.BytesIO() for _ in colours]
    for pixels, file in zip(colours.astype(np.uint8), files, strict=True):
        Image.fromarray(pixels).save(file, "png")
    return [base64.b64encode(file.getvalue()).decode() for file in files]
