"""The frames that a participant's browser may send."""

from typing import Annotated, Literal

from django.conf import settings
from pydantic import BaseModel, ConfigDict, Field, StringConstraints, TypeAdapter, ValidationError

from studies.errors import Refusal

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,40}$")]
Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]  # PostgreSQL cannot store a NUL


class _Frame(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class Hello(_Frame):
    type: Literal["hello"]
    token: Text
    window: Name
    take_over: bool = False


class Say(_Frame):
    type: Literal["say"]
    step: int
    id: Name
    sequence: Annotated[int, Field(ge=0, lt=2**31)]
    text: Text


class Submit(_Frame):
    type: Literal["submit"]
    step: int
    action: Literal["ready", "answer", "leave", "report"]
    fields: dict[Name, list[Text]] = {}


class Signal(_Frame):
    type: Literal["signal"]
    counter: Literal["pastes", "focus_losses"]


class Ping(_Frame):
    type: Literal["ping"]


Frame = Hello | Say | Submit | Signal | Ping
_frames: TypeAdapter[Frame] = TypeAdapter(Annotated[Frame, Field(discriminator="type")])


def parse(data: bytes) -> Frame:
    if len(data) > settings.MAX_FRAME_BYTES:
        raise Refusal("That is too long to send.")
    try:
        return _frames.validate_json(data)
    except ValidationError:
        raise Refusal("That request was not understood.") from None
