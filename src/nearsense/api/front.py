"""The front that every search returns, as users call it: to choose, save, load and show."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import model_validator

from nearsense.api.points import Point, Policy
from nearsense.evaluation.choice import choose
from nearsense.results import run_folder
from nearsense.results.front import FrontRecord

if TYPE_CHECKING:
    from plotly.graph_objects import Figure
    from polars import DataFrame


class Front(FrontRecord[Point, Policy]):
    """Operating points, cheapest first. docs/formats.md describes the fields."""

    @model_validator(mode="after")
    def _link(self) -> Self:
        for each in self.points_and_policies:
            each._front = self
        return self

    def __repr__(self) -> str:
        return f"<Front of {self.source!r}: {len(self.points)} points, {self.recommended!r}>"

    __str__ = __repr__

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """Open a run folder."""
        return run_folder.read(Path(folder), cls.parse)

    def best(self, *, max_power: float | None = None, min_accuracy: float | None = None) -> Point:
        """Choose a point on validation figures.

        With `min_accuracy`, the cheapest point that reaches it; otherwise the most accurate.
        `max_power` bounds either.
        """
        return choose(self.points, max_power, min_accuracy)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write a run folder with its report, whole or not at all. An earlier run is replaced."""
        from nearsense.report.page import name_of, page

        index, models = self.stored()
        run_folder.write(Path(folder), index, models, page({name_of(folder): self}))

    def plot(self) -> Figure:
        """Return the front and its baselines as a Plotly figure."""
        from plotly.graph_objects import Figure

        from nearsense.report.chart import chart

        return Figure(chart({"": self}), skip_invalid=True)

    def to_frame(self) -> DataFrame:
        """Return the points as a Polars DataFrame, with each key that holds a single value."""
        import polars as pl

        rows = []
        for point in self.points:
            row: dict[str, object] = {"id": point.id, "setting": point.setting}
            row |= {key: value for key, value in point if isinstance(value, int | float | str)}
            row["test_low"], row["test_high"] = point.test_interval
            row["caveats"] = " ".join(point.caveats)
            rows.append(row)
        return pl.DataFrame(rows).drop("model_file", strict=False)

    def _repr_html_(self) -> str:
        from nearsense.report.page import summary_html

        return summary_html(self)
