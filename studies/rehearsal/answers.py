"""How a simulated participant fills in a form, from nothing but its HTML."""

import random
from collections import defaultdict
from html.parser import HTMLParser


class _Inputs(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.choices: dict[str, list[str]] = defaultdict(list)
        self.boxes: dict[str, list[str]] = defaultdict(list)
        self.texts: list[str] = []
        self._select = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        name, kind = given.get("name") or given.get("data-name", ""), given.get("type", tag)
        if kind == "radio":
            self.choices[name].append(given["value"])
        elif kind == "checkbox":
            self.boxes[name].append(given["value"])
        elif kind == "range":
            self.choices[name] = [str(value) for value in range(int(given["min"]), int(given["max"]) + 1)]
        elif kind in ("textarea", "text"):
            self.texts.append(name)
        elif tag == "select":
            self._select = name
        elif tag == "option" and given.get("value"):
            self.choices[self._select].append(given["value"])


def fill_in(html: str, liking: float, rng: random.Random) -> dict[str, list[str]]:
    """Answers that scatter around `liking`, from 0 for each first option to 1 for each last."""
    inputs = _Inputs()
    inputs.feed(html)
    answers = {name: ["A simulated answer."] for name in inputs.texts}
    answers |= {name: [rng.choice(values)] for name, values in inputs.boxes.items()}
    for name, values in inputs.choices.items():
        place = min(1.0, max(0.0, rng.gauss(liking, 0.2)))
        answers[name] = [values[round(place * (len(values) - 1))]]
    return answers
