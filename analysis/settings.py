"""Everything besides the answers that decides a result. An export bundle holds it as `analysis.json`."""

import re
from collections.abc import Iterable
from math import inf
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from analysis.errors import InputError
from analysis.flags import Flag

SETTINGS_FILE = "analysis.json"
Method = Literal["hierarchical", "paper", "ordinal"]


class _Model(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)


class Scale(BaseModel, frozen=True, extra="forbid"):
    """A question's range, its best answer if that is not `high`, and the rate of guessing if binary."""

    low: float
    high: float
    best: float | None = None
    chance: float | None = None

    def __init__(
        self, low: float, high: float, best: float | None = None, chance: float | None = None
    ) -> None:
        super().__init__(low=low, high=high, best=best, chance=chance)
        if not -inf < self.low < self.high < inf:
            raise InputError(f"A scale runs from low to high, not from {low} to {high}.")
        for name, value in (("best", self.best), ("chance", self.chance)):
            if value is not None and not self.low <= value <= self.high:
                raise InputError(f"A scale's {name} ({value:g}) must lie between {low} and {high}.")

    @property
    def span(self) -> float:
        return self.high - self.low

    def merit(self, scores: Any) -> Any:
        """Scores turned so that more is better."""
        if self.best is None or self.best == self.high:
            return scores
        return -scores if self.best == self.low else -abs(scores - self.best)


class Question(_Model):
    title: str = ""
    scale: Scale | None = None
    nominal: bool = False  # answers are unordered labels, such as speech events
    labels: dict[str, float] = {}  # what answers given in words are worth


class System(_Model):
    title: str = ""
    family: str = ""  # groups table rows; with `level`, one panel of the control-level figure
    level: float | None = Field(default=None, allow_inf_nan=False)
    reference: bool = False  # such as the human partner: a line in the figures, never bold in a table


class Settings(_Model):
    """Tables list questions and systems in the order given here, then the others by name."""

    format: Literal[1] = 1
    title: str = ""
    simulated: bool = False
    method: Method = "hierarchical"
    seed: int = Field(default=0, ge=0)
    questions: dict[str, Question] = {}
    systems: dict[str, System] = {}
    randomised: bool = False  # raters met systems at random, so those that share no rater still compare
    ssa: tuple[str, str] | None = None  # the sensibleness and the specificity question
    bad_system: str | None = None  # a control that was made bad on purpose
    bad_questions: list[str] = []  # where it is bad; by default, wherever it scores below the rest
    min_seconds: float | None = Field(default=None, ge=0)
    baseline: str | None = None  # win rates are those of the other system against this one
    min_gold: float = Field(default=1.0, ge=0, le=1)  # the share of gold items that a rater must get right
    exclude: list[Flag] = []  # leave out the raters who have any of these flags
    exclude_raters: dict[str, str] = {}  # rater: reason

    def question(self, name: str) -> Question:
        return self.questions.get(name) or Question()

    def system(self, name: str) -> System:
        return self.systems.get(name) or System()

    def question_order(self, names: Iterable[Any]) -> list[str]:
        return _in_order(names, self.questions)

    def system_order(self, names: Iterable[Any]) -> list[str]:
        return _in_order(names, self.systems)

    def changed(self, **changes: Any) -> Self:
        """A checked copy with those of the changes that are not None."""
        try:
            return self.model_validate(dict(self) | {k: v for k, v in changes.items() if v is not None})
        except ValidationError as error:
            raise InputError.from_validation(error) from None

    def with_questions(self, **changes: dict[str, Any]) -> Self:
        """A copy with one field of some questions set: `with_questions(scale={"fun": Scale(1, 5)})`."""
        questions: dict[str, Any] = {name: dict(question) for name, question in self.questions.items()}
        for field, values in changes.items():
            for name, value in values.items():
                questions.setdefault(name, {})[field] = value
        return self.changed(questions=questions)

    def save(self, folder: str | Path) -> None:
        (Path(folder) / SETTINGS_FILE).write_text(self.model_dump_json(indent=2) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a settings file, or the one in a folder."""
        path = Path(path) / SETTINGS_FILE if Path(path).is_dir() else Path(path)
        try:
            return cls.model_validate_json(path.read_text(encoding="utf-8-sig"))
        except ValidationError as error:
            raise InputError.from_validation(error, str(path)) from None
        except (OSError, UnicodeError, TypeError) as error:
            raise InputError(f"{path}: {error}") from None


def _in_order(names: Iterable[str], listed: Iterable[str]) -> list[str]:
    def natural(name: str) -> tuple[str, str]:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold()), name

    present = set(names)
    first = [name for name in listed if name in present]
    return first + sorted(present - set(first), key=natural)
