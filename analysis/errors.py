from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from pydantic import ValidationError


class InputError(ValueError):
    """The input cannot be analysed as it is. The message is one line, fit to show to the user."""

    @classmethod
    def from_validation(cls, error: "ValidationError", where: str = "") -> Self:
        fault = error.errors()[0]
        return cls(": ".join(filter(None, [where, ".".join(map(str, fault["loc"])), fault["msg"]])))
