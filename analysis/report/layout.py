"""Tables as they are shown, whether on the page or in LaTeX, and how numbers and names are written."""

from dataclasses import dataclass, field
from math import isnan

from analysis.settings import Scale, Settings

NONE = "–"


@dataclass
class Cell:
    text: str
    detail: str = ""  # an interval, or the words for why there is none; on the page only
    bold: bool = False
    shade: float = 0.0  # from −1 to 1


@dataclass
class Table:
    """A row that is one string is a heading. The first `labels` and the last `remarks` columns are text."""

    columns: list[str]
    rows: list[list[Cell | str] | str]
    caption: str = ""
    labels: int = 1
    remarks: int = 0
    folded: str = ""  # the page shows these words, and the table on request

    def is_text(self, column: int) -> bool:
        return column < self.labels or column >= len(self.columns) - self.remarks


@dataclass
class Section:
    title: str
    tables: list[Table] = field(default_factory=list)
    figures: list[str] = field(default_factory=list)
    text: str = ""


@dataclass
class Names:
    settings: Settings

    def question(self, name: str) -> str:
        return self.settings.question(name).title or name

    def system(self, name: str) -> str:
        return self.settings.system(name).title or name

    def scale(self, question: str) -> Scale:
        scale = self.settings.questions[question].scale
        assert scale
        return scale

    def points(self, question: str, value: float) -> str:
        return number(value, self.digits(question))

    def digits(self, question: str) -> int:
        return 1 if self.scale(question).span > 20 else 2


def number(value: float, digits: int = 2) -> str:
    return NONE if isnan(value) else f"{value:z,.{digits}f}".replace("-", "−")


def interval(low: float, high: float, digits: int = 2) -> str:
    return NONE if isnan(low) else f"[{number(low, digits)}, {number(high, digits)}]"


def percent(share: float, digits: int = 0) -> str:
    return NONE if isnan(share) else f"{share:.{digits}%}"


def probability(p: float) -> str:
    return "<0.001" if p < 0.001 else ">0.999" if 0.999 < p <= 1 else number(p, 3)


def shorten(text: str, most: int) -> str:
    """One line. The middle goes, since long names tend to differ at their ends."""
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2 - 1) :]}"
