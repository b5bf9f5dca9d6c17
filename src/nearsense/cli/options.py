"""Arguments and options that several commands share."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nearsense.datasets.names import NAMED_SETS
from nearsense.errors import InputError


class Metric(StrEnum):
    accuracy = "accuracy"
    balanced = "balanced"


def option(*names: str, metavar: str | None = None, panel: str | None = None, text: str) -> Any:
    return Option(*names, metavar=metavar, help=text, rich_help_panel=panel, case_sensitive=False)


Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A table, an .npz, a folder or archive of logs or images, or a named set: "
        f"{', '.join(NAMED_SETS)}.",
    ),
]
Run = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Output = Annotated[Path, option("--output", "-o", metavar="RUN", text="The folder to write.")]
PointId = Annotated[
    str | None, option("--point", metavar="ID", text="By default, the recommended point.")
]
Label = Annotated[
    str | None,
    option(metavar="COLUMN", panel="Data", text="The classes. By default, 'label' or the like."),
]
Group = Annotated[
    str | None,
    option(
        metavar="COLUMN",
        panel="Data",
        text="Subjects or trials, never cut by a split. By default, 'subject' or the like; "
        "'none' for no groups.",
    ),
]
Channels = Annotated[
    list[str] | None,
    option(metavar="NAMES", panel="Data", text="Use only these, such as 'acc_*,temp'."),
]
Ignore = Annotated[
    list[str] | None, option(metavar="NAMES", panel="Data", text="Leave out these columns.")
]
Pattern = Annotated[
    str | None,
    option(
        metavar="PATH",
        panel="Data",
        text="Where paths give the class and the group, such as '{subject}/{label}_{take}.csv'.",
    ),
]
Annotations = Annotated[
    Path | None,
    option(metavar="FILE", panel="Data", text="Labelled intervals: recording,start_s,end_s,label."),
]
Merge = Annotated[
    list[str] | None,
    option(metavar="A,B=NEW", panel="Data", text="Join these classes. Repeatable."),
]
Test = Annotated[
    str | None, option(metavar="DATA", panel="Data", text="Your own test set, in place of a split.")
]
Budgets = Annotated[
    list[float] | None,
    option("--budget", metavar="P", text="The best point with at most this power. Repeatable."),
]
MaxFlash = Annotated[
    str | None, option(metavar="SIZE", text="A model's data, such as 8kB. Trained ones have 32kB.")
]
MaxRam = Annotated[
    str | None, option(metavar="SIZE", text="A model's working values, such as 512.")
]
MinAccuracy = Annotated[
    float | None, option(metavar="A", text="The cheapest point that reaches this, such as 0.9.")
]
MetricChoice = Annotated[Metric, option(text="'balanced' is the mean of the classes' recalls.")]
Seed = Annotated[int, option(text="The same seed gives the same result for any --jobs.")]
Jobs = Annotated[int | None, option(metavar="N", text="By default, all cores.")]
Scheduler = Annotated[
    str | None, option(metavar="ADDRESS", text="A Dask scheduler, to run the long jobs on.")
]
Units = Annotated[
    list[str] | None,
    option("--unit", metavar="UNIT", panel="Data", text="Such as mg, or 'gyro*=dps'. Repeatable."),
]
Rate = Annotated[
    float | None,
    option(metavar="HZ", panel="Windows", text="The recording's, without a time column."),
]
NewRate = Annotated[
    float | None,
    option(metavar="HZ", text="The recording's, if it does not show it and differs from training."),
]
Window = Annotated[
    float | None,
    option(
        metavar="SECONDS",
        panel="Windows",
        text="Decide on windows of this length, or with 0 on rows. By default, on clips or rows.",
    ),
]
Hop = Annotated[
    float | None,
    option(metavar="SECONDS", panel="Windows", text="Between decisions. By default, a window."),
]
Background = Annotated[
    str | None, option(metavar="LABEL", panel="Windows", text="The class to count false alarms in.")
]
Smooth = Annotated[
    int,
    option(metavar="N", panel="Windows", text="Windows that must agree to change the decision."),
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Resize = Annotated[
    str | None, option(metavar="WxH", panel="Data", text="Bring a folder's images to this size.")
]


def whole_numbers(name: str, texts: list[str] | None) -> list[int] | None:
    """The numbers of an option that is repeated, or lists them with commas."""
    items = ",".join(texts or ()).replace(",", " ").split()
    if not all(item.isdecimal() for item in items):
        raise InputError(f"{name} {' '.join(texts or ())}: give whole numbers, such as 8,16.")
    return list(map(int, items)) or None


Command = Callable[..., None]


def and_those_of(shared: Command) -> Callable[[Command], Command]:
    """Give a command, by its `**` parameter, those that `shared` takes by name."""

    def extend(command: Command) -> Command:
        parameters = [
            each.replace(kind=each.KEYWORD_ONLY)
            for function in (command, shared)
            for each in inspect.signature(
                function, annotation_format=Format.FORWARDREF
            ).parameters.values()
            if each.kind not in (each.POSITIONAL_ONLY, each.VAR_KEYWORD)
        ]
        parameters.sort(key=lambda each: each.default is not each.empty)
        vars(command)["__signature__"] = inspect.Signature(parameters)
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return extend
