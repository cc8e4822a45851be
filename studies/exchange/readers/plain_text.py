"""Transcripts with one `Speaker: text` a line."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from studies.errors import Refusal
from studies.exchange.readers.chats import Chat, Source, two_speakers

_MESSAGE = re.compile(r"([^:：]{1,60})[:：](?!//)(.*)", re.DOTALL)
_HEADING = re.compile(
    r"[^:]*\b(conversation|dialog(ue)?|chat|transcript|session)[ #_-]*\d+\W*(:.*)?|#+ .*|[-=*_]{3,}.*", re.I
)


@dataclass
class _Said:
    line: int
    speaker: str
    text: str
    gap: int  # blank lines above it
    headed: bool


def read(lines: Iterable[tuple[int, str]], source: Source) -> Iterator[Chat]:
    """Headings part the conversations. Without any, a gap wider than that between messages does."""
    said = _messages(lines, source)
    if any(message.headed for message in said):
        starts = [at for at, message in enumerate(said) if message.headed]
    else:
        usual = min((message.gap for message in said[1:]), default=0)
        starts = [at for at, message in enumerate(said) if message.gap > usual]
    for start, end in pairwise(sorted({0, *starts, len(said)})):
        yield _chat(said[start:end], source)


def _messages(lines: Iterable[tuple[int, str]], source: Source) -> list[_Said]:
    said: list[_Said] = []
    spellings: dict[str, str] = {}
    gap, headed = 0, False
    for number, line in lines:
        text = line.strip()
        if not text:
            gap += 1
            continue
        match = _MESSAGE.fullmatch(text)
        speaker = " ".join(match[1].split()) if match else ""
        if said and not headed and line[0].isspace() and speaker.casefold() not in spellings:
            said[-1].text += "\n" * (gap + 1) + text
        elif _HEADING.fullmatch(text):
            headed = True
        elif match:
            speaker = spellings.setdefault(speaker.casefold(), speaker)
            said.append(_Said(number, speaker, match[2].strip(), gap, headed))
            headed = False
        elif said:  # what stands above the first message is a title
            raise Refusal(
                f"{source.at(number)}: expected “Speaker: text” or a heading such as “Conversation 2”."
                " Indent a line that continues a message."
            )
        gap = 0
    return said


def _chat(said: list[_Said], source: Source) -> Chat:
    speakers: dict[str, int] = {}
    for message in said:
        speakers.setdefault(message.speaker, message.line)
        if not message.text:
            raise Refusal(f"{source.at(message.line)}: “{message.speaker}” says nothing.")
    where = source.at(said[0].line)
    both = two_speakers(speakers, source.at(list(speakers.values())[2]) if len(speakers) > 2 else where)
    evaluated = source.evaluated(both, where)
    turns = [(message.speaker == evaluated, message.text.strip()) for message in said]
    return Chat(where, source.system_called(evaluated, both[both[0] == evaluated]), turns)
