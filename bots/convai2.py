"""The reader of ConvAI2 (PersonaChat) text."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from bots import dialogue as seen

SILENCE = "__SILENCE__"
NUMBERED = re.compile(r"([0-9]{1,9})[ \xa0](.*)", re.DOTALL)
PERSONA = re.compile(r"\s*(your|partner['’]s)\s+persona\s*:(.*)", re.IGNORECASE | re.DOTALL)


class DataError(ValueError):
    """A file that cannot be read. The message names the file and, where there is one, the line."""


@dataclass(frozen=True)
class Turn:
    message: str  # empty where the replier opens
    reply: str
    candidates: tuple[str, ...] = ()  # the reply is among them


@dataclass
class Dialogue:
    """A conversation as the replier saw it."""

    persona: list[str] = field(default_factory=list)
    partner_persona: list[str] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)

    def view(self) -> seen.Dialogue:
        """The whole dialogue as a bot in the replier's place knows it."""
        said = [
            (own, text) for turn in self.turns for own, text in ((False, turn.message), (True, turn.reply))
        ]
        turns = tuple(seen.Turn(own, text) for own, text in said if text)
        return seen.Dialogue(turns, tuple(self.persona), partner_persona=tuple(self.partner_persona))


def read(path: Path | str) -> list[Dialogue]:
    return parse(read_lines(path), str(path))


def read_lines(path: Path | str) -> Iterator[str]:
    try:
        with Path(path).open(encoding="utf-8-sig") as lines:
            yield from lines
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error


def parse(lines: Iterable[str], name: str = "the file") -> list[Dialogue]:
    """Dialogues from lines of text. One may hold personas and no turns."""
    dialogues: list[Dialogue] = []
    previous = 0
    for position, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            if not (numbered := NUMBERED.match(line.lstrip())):
                raise ValueError("expected a number and a space at the start")
            number = int(numbered[1])
            if number == 1:
                dialogues.append(Dialogue())
            elif number <= previous or not dialogues:
                raise ValueError(f"numbered {number}, but a dialogue's lines count up from 1")
            previous = number
            _add_line(dialogues[-1], numbered[2])
        except ValueError as error:
            raise DataError(f"{name}, line {position}: {error}") from None
    if not dialogues:
        raise DataError(f"{name} holds no dialogues")
    return dialogues


def _add_line(dialogue: Dialogue, text: str) -> None:
    fields = [part.strip() for part in text.rstrip().split("\t")]
    if len(fields) == 1 and (persona := PERSONA.match(text)):
        if dialogue.turns:
            raise ValueError("a persona line follows an exchange; number a new dialogue from 1")
        if not (sentence := persona[2].strip()):
            raise ValueError("the persona line is empty")
        (dialogue.persona if persona[1].lower() == "your" else dialogue.partner_persona).append(sentence)
        return
    if len(fields) not in (2, 4) or not fields[1]:
        raise ValueError(
            'expected "your persona: …", or a message, a tab and a reply (then two tabs and any candidates)'
        )
    message, reply = fields[:2]
    candidates = tuple(candidate.strip() for candidate in fields[3].split("|")) if fields[2:] else ()
    if candidates and reply not in candidates:
        raise ValueError("the reply is not among its candidates")
    dialogue.turns.append(Turn("" if message.upper() == SILENCE else message, reply, candidates))
