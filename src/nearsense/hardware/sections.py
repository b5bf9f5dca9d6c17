"""What every table of a hardware file has in common."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Positive = Annotated[float, Field(gt=0)]
Amount = Annotated[float, Field(ge=0)]
Bits = Annotated[int, Field(ge=1, le=16)]
Byte = Annotated[int, Field(ge=0, le=255)]
BitIndex = Annotated[int, Field(ge=0, le=7)]
Fields = dict[str, Annotated[int, Field(ge=0)]]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)
