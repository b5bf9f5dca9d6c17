"""The front of operating points that every search returns."""

import logging
import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from nearsense.errors import InputError, suggestion
from nearsense.evaluation.splits import Metric, Split
from nearsense.folders import write_whole
from nearsense.model.stored import damaged, parse_versioned
from nearsense.results import run_folder
from nearsense.results.points import Accuracy, Entry, Figures, Point, Policy, StoredFile
from nearsense.search.choice import choose

log = logging.getLogger("nearsense")

FORMAT = 1


class Front(Entry):
    """Operating points from cheapest to dearest. docs/formats.md describes the fields."""

    format: Literal[1] = 1
    generator: Literal["nearsense"] = "nearsense"
    source: str
    options: dict[str, Any]
    metric: Metric
    power_unit: str
    channels: list[str]
    units: list[str | None]
    classes: list[str]
    label_column: str | None = None
    group_column: str | None = None
    source_columns: int | None = None
    split: Split
    chance_accuracy: Accuracy
    recommended_id: str
    points: Annotated[list[Point], Field(min_length=1)]
    baselines: dict[str, list[Figures]]
    policies: list[Policy] = Field(default_factory=list)
    signal_model_file: StoredFile | None = None
    _signal_model: bytes | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _link(self) -> Self:
        ends = [end for policy in self.policies for end in (policy.low, policy.high)]
        if not {self.recommended_id, *ends} <= {point.id for point in self.points}:
            raise ValueError("it names a point that is missing")
        for each in (*self.points, *self.policies):
            each._front = self
        return self

    def __repr__(self) -> str:
        return f"<Front of {self.source!r}: {len(self.points)} points, {self.recommended!r}>"

    __str__ = __repr__

    @property
    def recommended(self) -> Point:
        return self.point(self.recommended_id)

    @property
    def signal_model(self) -> bytes | None:
        """The JSON that `retarget` works from, if the run was trained on whole signals."""
        return self._signal_model

    def with_signal_model(self, content: bytes) -> Self:
        front = self.model_copy(update={"signal_model_file": run_folder.model_file(content)})
        front._signal_model = content
        return front

    def point(self, point_id: str | int | None = None) -> Point:
        """The point with this id or number, by default the recommended one."""
        by_id = {point.id: point for point in self.points}
        wanted = self.recommended_id if point_id is None else str(point_id).lower()
        if (found := by_id.get(wanted, by_id.get(f"p{wanted}"))) is None:
            if any(policy.id == wanted for policy in self.policies):
                raise InputError(f"{wanted} switches between two points. Name a fixed one.")
            raise InputError(f"There is no point {point_id!r}. {suggestion(wanted, list(by_id))}")
        return found

    def point_or_policy(self, given: str | None) -> Point | Policy:
        by_id = {policy.id: policy for policy in self.policies}
        return by_id.get(str(given).lower()) or self.point(given)

    def best(self, *, max_power: float | None = None, min_accuracy: float | None = None) -> Point:
        """Choose on validation figures.

        With `min_accuracy`, the cheapest point that reaches it; otherwise the most accurate.
        `max_power` bounds either.
        """
        return choose(self.points, max_power, min_accuracy)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a run folder with its report, whole or not at all. An earlier run is replaced."""
        from nearsense.report.page import is_replaceable, name_of, page

        models = [point.model.model_dump_json(exclude_none=True).encode() for point in self.points]
        points = [
            point.model_copy(update={"model_file": run_folder.model_file(content)})
            for point, content in zip(self.points, models, strict=True)
        ]
        index = self.model_copy(update={"points": points})
        index_json = index.model_dump_json(indent=1, exclude_none=True).encode()
        run_folder.write(Path(folder), index_json, [*models, *filter(None, [self._signal_model])])
        report = Path(folder).expanduser() / run_folder.REPORT
        if is_replaceable(report):
            write_whole(report, page({name_of(folder): self}), scratch=report.parent / "models")
        else:
            log.warning("Kept your own %s. `nearsense report -o FILE` writes ours.", report)

    def plot(self) -> Any:
        """The front and its baselines, as a Plotly figure."""
        from plotly.graph_objects import Figure

        from nearsense.report.chart import chart

        return Figure(chart({"": self}), skip_invalid=True)

    def to_frame(self) -> Any:
        """The points as a Polars DataFrame, with each key that holds a single value."""
        import polars as pl

        rows = [
            {"id": point.id, "setting": point.setting}
            | {key: value for key, value in point if isinstance(value, int | float | str)}
            | dict(zip(("test_low", "test_high"), point.test_interval, strict=True))
            for point in self.points
        ]
        return pl.DataFrame(rows).drop("model_file", strict=False)

    def _repr_html_(self) -> str:
        from nearsense.report.page import summary_html

        return summary_html(self)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """Open a run folder."""
        path = run_folder.index_of(Path(folder))
        front = parse_versioned(cls, path, path.read_bytes(), FORMAT)
        for point in front.points:
            if point.model_file is None:
                raise damaged(path, f"point {point.id} has no model")
            point._model = run_folder.read_model(path.parent / point.model_file)
        if front.signal_model_file:
            front._signal_model = run_folder.read_model(path.parent / front.signal_model_file)[1]
        return front
