"""What a header says of a model beyond the model itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from nearsense.codegen.device_file import DeviceFile


@dataclass(frozen=True, kw_only=True)
class Facts:
    """`lines` are titles with their text. `units` and `levels` are by channel name.

    `sensors` are as in `front.json`, and `parts` are the facts of a switch's two models.
    With a `device`, the sensor loop is written too. A microphone has none: `capture` says how to
    read it, and `cpu` is the core that it was priced for.
    """

    lines: Sequence[tuple[str, str]] = ()
    units: Mapping[str, str | None] = field(default_factory=dict)
    levels: Mapping[str, float | None] = field(default_factory=dict)
    sensors: Sequence[Mapping[str, Any]] = ()
    capture: str = ""
    cpu: str | None = None
    parts: Sequence[Facts] = ()
    device: DeviceFile | None = None
