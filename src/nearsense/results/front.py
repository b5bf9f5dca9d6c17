"""The front of operating points, as `front.json` stores it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, PositiveInt, PrivateAttr, field_validator, model_validator

from nearsense.data.limits import MAX_CLASSES
from nearsense.data.read_options import ReadOptions
from nearsense.errors import InputError, suggestion
from nearsense.evaluation.choice import recommend
from nearsense.evaluation.metrics import Metric
from nearsense.evaluation.splits import SplitSummary
from nearsense.model.record import require
from nearsense.model.stored import damaged, parse_versioned
from nearsense.results import run_folder
from nearsense.results.migrations import MIGRATIONS
from nearsense.results.points import (
    Accuracy,
    Entry,
    PointRecord,
    PolicyRecord,
    SettingRecord,
    StoredFile,
)


class _BatteryInUse(BaseModel, defer_build=True):
    capacity_mah: Annotated[float, Field(strict=True)]


class _OptionsInUse(BaseModel, defer_build=True):
    """The `options` that are read again from a saved run."""

    hardware: str | None = None
    sensing: str = ""
    mcu: str | None = None
    bus: str | None = None
    supply_v: Annotated[float, Field(strict=True)] | None = None
    stand_in_for: str | None = None
    battery: _BatteryInUse | None = None
    background: str | None = None
    min_accuracy: Annotated[float, Field(strict=True)] | None = None
    seed: Annotated[int, Field(strict=True)] = 0


class FrontRecord[PointType: PointRecord, PolicyType: PolicyRecord](Entry):
    """Operating points, cheapest first. docs/formats.md describes the fields."""

    format: Literal[2] = 2
    generator: Literal["nearsense"] = "nearsense"
    source: str
    options: dict[str, Any]
    metric: Metric
    power_unit: Literal["relative", "uW", "uA"]
    channels: list[str]
    units: list[str | None]
    classes: list[str]
    label_column: str | None = None
    group_column: str | None = None
    source_columns: PositiveInt | None = None
    read_options: ReadOptions = Field(default_factory=ReadOptions)
    split: SplitSummary
    chance_accuracy: Accuracy
    recommended_id: str
    points: Annotated[list[PointType], Field(min_length=1)]
    baselines: dict[str, Annotated[list[SettingRecord], Field(min_length=1)]]
    policies: list[PolicyType] = Field(default_factory=list)
    signal_model_file: StoredFile | None = None
    _signal_model: bytes | None = PrivateAttr(None)

    @field_validator("options")
    @classmethod
    def _check_options(cls, options: dict[str, Any]) -> dict[str, Any]:
        _OptionsInUse.model_validate(options)
        return options

    @model_validator(mode="after")
    def _check(self) -> Self:
        ends = [end for policy in self.policies for end in (policy.low, policy.high)]
        point_ids = {point.id for point in self.points}
        ids = [each.id for each in self.points_and_policies]
        is_whole = set(ends) <= point_ids and self.recommended_id in ids
        require(is_whole, "it names a point that is missing")
        require(len(set(ids)) == len(ids), "two points have one id")
        require(len(self.units) == len(self.channels), "each channel needs a unit or null")
        has_board = bool(self.options.get("mcu") and self.options.get("battery"))
        for point in self.points:
            levels = self.channels if point.levels is None else point.levels
            require(len(levels) == len(self.channels), "each channel needs a level or null")
            require(has_board or point.mode is None, "its options lack the mcu or the battery")
        for each in self.points_and_policies:
            # Labels that only the test data have follow the trained classes.
            n_labels = len({*self.classes, *(each.recall or ())}) + MAX_CLASSES
            for true, decided, _ in each.confusion or ():
                require(true < n_labels and decided < len(self.classes), "a class is unknown")
        return self

    @property
    def points_and_policies(self) -> Sequence[PointType | PolicyType]:
        return [*self.points, *self.policies]

    @property
    def recommended(self) -> PointType | PolicyType:
        """A point or, with real parts, a policy that is cheaper and no less accurate."""
        return next(each for each in self.points_and_policies if each.id == self.recommended_id)

    @property
    def recommended_point(self) -> PointType:
        """The recommendation among the fixed points."""
        if isinstance(self.recommended, PolicyRecord):
            return recommend(self.points, self.options.get("min_accuracy"))
        return self.recommended

    def point(self, point_id: str | int | None = None) -> PointType:
        """Return the point with this id or number, by default the recommended one."""
        if point_id is None:
            return self.recommended_point
        by_id = {point.id: point for point in self.points}
        wanted = str(point_id).lower()
        found = by_id.get(wanted, by_id.get(f"p{wanted}"))
        if found is not None:
            return found
        if any(policy.id == wanted for policy in self.policies):
            raise InputError(f"{wanted} switches between two points. Name a fixed one.")
        raise InputError(f"There is no point {point_id!r}. {suggestion(wanted, list(by_id))}")

    def point_or_policy(self, given: str | None) -> PointType | PolicyType:
        """Return the point or the policy with this id, by default the recommended one."""
        if given is None:
            return self.recommended
        by_id = {policy.id: policy for policy in self.policies}
        return by_id.get(str(given).lower()) or self.point(given)

    @property
    def signal_model(self) -> bytes | None:
        """The JSON that `retarget` works from, if the run was trained on whole signals."""
        return self._signal_model

    def with_signal_model(self, content: bytes) -> Self:
        front = self.model_copy(update={"signal_model_file": run_folder.model_file(content)})
        front._signal_model = content
        return front

    def stored(self) -> tuple[bytes, list[bytes]]:
        """Return the content of `front.json`, and that of each model file."""
        models = []

        def file_of(stored: BaseModel | None) -> str | None:
            if stored is None:
                return None
            models.append(stored.model_dump_json(exclude_none=True).encode())
            return run_folder.model_file(models[-1])

        points = [
            point.model_copy(
                update={"model_file": file_of(point.model), "setup_file": file_of(point.setup)}
            )
            for point in self.points
        ]
        index = self.model_copy(update={"points": points})
        if self._signal_model is not None:
            models.append(self._signal_model)
        return index.model_dump_json(indent=1, exclude_none=True).encode(), models

    @classmethod
    def parse(cls, path: Path, content: bytes) -> Self:
        """Check and open the `front.json` that was read from `path`, and read its model files."""
        front = parse_versioned(cls, path, content, MIGRATIONS)
        for point in front.points:
            if point.model_file is None:
                raise damaged(path, f"point {point.id} has no model")
            model_path = path.parent / point.model_file
            point._model = (model_path, run_folder.read_model(model_path))
            if point.setup_file:
                setup_path = path.parent / point.setup_file
                point._setup = (setup_path, run_folder.read_model(setup_path))
        if front.signal_model_file:
            front._signal_model = run_folder.read_model(path.parent / front.signal_model_file)
        return front


type AnyFront = FrontRecord[Any, Any]
