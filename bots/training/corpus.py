"""Training dialogues, from ConvAI2 text or from exported conversations. A model learns the own turns."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, ValidationError

from bots import convai2
from bots.controls import describe
from bots.convai2 import DataError
from bots.dialogue import Dialogue, Turn

# Attention costs the square of a dialogue's length, so a longer one is trained on in parts.
MAX_TURNS = 40


class _Message(BaseModel, coerce_numbers_to_str=True):
    id: str
    text: str


class _Conversation(BaseModel):
    """A line of ParlAI's Conversations format."""

    dialog: list[list[_Message]]
    context: list[_Message] = []

    def persona(self, speakers: Sequence[str]) -> tuple[str, ...]:
        lines = [line for note in self.context if note.id in speakers for line in note.text.splitlines()]
        found = filter(None, map(convai2.PERSONA.match, lines))
        return tuple(line[2].strip() for line in found if line[1].lower() == "your")

    def sides(self, wanted: Sequence[str]) -> Iterator[Dialogue]:
        said = [message for exchange in self.dialog for message in exchange]
        said = [message for message in said if message.text.strip() not in ("", convai2.SILENCE)]
        speakers = list(dict.fromkeys(message.id for message in said))
        for speaker in speakers:
            if speaker in wanted or not wanted:
                yield Dialogue(
                    turns=tuple(Turn(message.id == speaker, message.text.strip()) for message in said),
                    persona=self.persona([speaker]),
                    partner_persona=self.persona([other for other in speakers if other != speaker]),
                )


def read(paths: Iterable[Path], speakers: Sequence[str] = ()) -> list[Dialogue]:
    """Exported conversations are read from the side of each of `speakers`, or else from every side."""
    dialogues = []
    for path in paths:
        if path.suffix.lower() == ".jsonl":
            found = list(_exported(path, speakers))
        else:
            found = [dialogue.view() for dialogue in convai2.read(path)]
        parts = [
            replace(dialogue, turns=dialogue.turns[start : start + MAX_TURNS])
            for dialogue in found
            for start in range(0, len(dialogue.turns), MAX_TURNS)
        ]
        if not (parts := [part for part in parts if part.said(own=True)]):
            raise DataError(f"{path} holds no replies" + (f" by {' or '.join(speakers)}" if speakers else ""))
        dialogues += parts
    return dialogues


def _exported(path: Path, speakers: Sequence[str]) -> Iterator[Dialogue]:
    for number, line in enumerate(convai2.read_lines(path), 1):
        if line.strip():
            try:
                yield from _Conversation.model_validate_json(line).sides(speakers)
            except ValidationError as error:
                raise DataError(f"{path}, line {number}: {describe(error)}") from None


def replies(dialogue: Dialogue) -> Iterator[tuple[Dialogue, str]]:
    """Each own turn, with the dialogue as it stood before it."""
    for index, turn in enumerate(dialogue.turns):
        if turn.own:
            yield replace(dialogue, turns=dialogue.turns[:index]), turn.text


def hold_out(dialogues: Sequence[Dialogue], count: int) -> tuple[list[Dialogue], list[Dialogue]]:
    """Split off `count` conversations, each with both of its sides, which share their opening.

    The choice ignores the seed, so that a run that starts from a trained model checks on unseen text.
    """
    openings = [tuple(turn.text for turn in dialogue.turns[:3]) for dialogue in dialogues]
    distinct = list(dict.fromkeys(openings))
    if len(distinct) < 2:
        raise DataError("training needs two or more different conversations, or a --valid file")
    random.Random(0).shuffle(distinct)
    held = set(distinct[: min(count, len(distinct) // 2)])
    return (
        [dialogue for dialogue, opening in zip(dialogues, openings, strict=True) if opening not in held],
        [dialogue for dialogue, opening in zip(dialogues, openings, strict=True) if opening in held],
    )


def batches(dialogues: Sequence[Dialogue], size: int, rng: random.Random) -> list[list[Dialogue]]:
    """Shuffled batches of dialogues of about one length, so that little work goes on padding."""

    def length(dialogue: Dialogue) -> float:
        texts = [*dialogue.persona, *dialogue.partner_persona, *(turn.text for turn in dialogue.turns)]
        return sum(map(len, texts)) * rng.uniform(0.95, 1.05)

    ordered = sorted(dialogues, key=length)
    grouped = [ordered[start : start + size] for start in range(0, len(ordered), size)]
    rng.shuffle(grouped)
    return grouped
