"""What every reader yields, and the rules on speakers that they share."""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from studies.errors import Refusal

MAX_NAME = 200
_PERSON = re.compile(r"human|user|person|participant|worker|customer|me|you|other_speaker|localhuman", re.I)
_UNNAMED = re.compile(r"(chat)?bot|assistant|ai|model|system|agent|speaker|.?", re.I)
_NUMBERING = re.compile(r"[ _-]?\d$|[ _-][ab]$|[ _]evaluator$", re.I)


@dataclass(frozen=True)
class Source:
    label: str
    stem: str
    system: str = ""  # these two are the researcher's word, and override the file
    speaker: str = ""

    def at(self, line: int) -> str:
        return f"{self.label}, line {line}"

    def evaluated(self, speakers: list[str], where: str) -> str:
        """The speaker who stands for the system. Of two numbered alike, ParlAI's rule takes the second."""
        if self.speaker:
            named = [name for name in speakers if name.casefold() == self.speaker.casefold()]
            if not named:
                raise Refusal(
                    f"{where}: “{self.speaker}” does not speak here, only {' and '.join(speakers)}."
                )
            return named[0]
        others = [name for name in speakers if not _PERSON.fullmatch(_NUMBERING.sub("", name))]
        if len(others) == 1:
            return others[0]
        if len({_NUMBERING.sub("", name).casefold() for name in speakers}) == 1:
            return max(speakers, key=str.casefold)
        raise Refusal(f"{where}: say which speaker is evaluated (--speaker), {' or '.join(speakers)}.")

    def system_called(self, speaker: str, other: str) -> str:
        """A speaker such as "Meena" names the system; one such as "Bot" leaves that to the file's name."""
        shared = _NUMBERING.sub("", speaker)
        name = shared if shared.casefold() == _NUMBERING.sub("", other).casefold() else speaker
        return self.system or (self.stem if _UNNAMED.fullmatch(name) else name)


@dataclass
class Chat:
    where: str = field(compare=False)
    system: str
    turns: list[tuple[bool, str]]  # (whether the evaluated side said it, text)
    persona: str = ""  # the evaluated side's
    other_persona: str = ""
    prompt: str = ""
    model: str = ""
    scenario: str = ""
    name: str = ""  # its id in a rated log
    rater: str = ""  # who sat on the other side
    partner: str = ""  # who sat on the evaluated side, if a person did
    scores: dict[str, float] = field(default_factory=dict)
    started: float = 0  # Unix time
    seconds: float = 0

    def __post_init__(self) -> None:
        self.system, self.scenario = self.system.strip(), self.scenario.strip()
        if len({own for own, _ in self.turns}) < 2:
            raise Refusal(f"{self.where}: a conversation needs a message from each of two speakers.")
        names = [self.system, self.scenario, self.model, self.rater, self.partner]
        if not self.system or max(map(len, names)) > MAX_NAME:
            raise Refusal(
                f"{self.where}: the name of a system, scenario or rater has 1 to {MAX_NAME} characters."
            )
        texts = [*names, self.persona, self.other_persona, self.prompt, *(text for _, text in self.turns)]
        if "\0" in "".join(texts):
            raise Refusal(f"{self.where}: the text holds a NUL character, which cannot be stored.")
        if not (0 <= self.started < 2**32 and 0 <= self.seconds < 2**32):
            raise Refusal(f"{self.where}: its start or duration is not a time in seconds.")

    @cached_property
    def key(self) -> str:
        """A rated chat goes by its id, since the paper's two releases spell the same chats differently."""
        identity = [self.system, self.rater, self.name or [self.scenario, self.turns]]
        return hashlib.sha256(json.dumps(identity).encode()).hexdigest()


@dataclass(frozen=True)
class Pair:
    a: Chat
    b: Chat
    correct: str = ""  # "a" or "b" in a gold pair


@dataclass
class Contents:
    chats: dict[str, Chat] = field(default_factory=dict)
    pairs: list[Pair] = field(default_factory=list)
    repeats: int = 0

    def add(self, item: Chat | Pair) -> None:
        if isinstance(item, Pair):
            self.pairs.append(item)
            self.chats.setdefault(item.a.key, item.a)
            self.chats.setdefault(item.b.key, item.b)
        elif (first := self.chats.setdefault(item.key, item)) is not item:
            if first.scores != item.scores:
                raise Refusal(f"{item.where}: the same conversation has other ratings at {first.where}.")
            self.repeats += 1


def two_speakers(names: Iterable[str], where: str) -> list[str]:
    speakers = list(dict.fromkeys(names))
    if len(speakers) != 2:
        listed = ", ".join(speakers[:5]) or "none"
        raise Refusal(f"{where}: a conversation needs two speakers, and this one has {listed}.")
    return speakers
