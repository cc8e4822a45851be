"""The four JSON Lines formats. Each line shows by its keys which one it is in."""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ValidationError
from pydantic_core import from_json

from analysis.errors import InputError
from analysis.paper_logs import QUESTIONS, is_paper_chat, parse_paper_chat
from bots.convai2 import PERSONA, SILENCE
from studies.errors import Refusal
from studies.exchange.readers.chats import Chat, Pair, Source, two_speakers

_SENTENCE = re.compile(r"\s.*[.!?]\s*$|\n|^You are ")


def _joined(value: Any) -> Any:
    """Text may come as null, as lines, or as OpenAI's content parts."""
    if isinstance(value, list):
        parts = [part.get("text") if isinstance(part, dict) else part for part in value]
        if all(isinstance(part, str) for part in parts):
            return "\n".join(map(str, parts))
    return "" if value is None else value


Text = Annotated[str, BeforeValidator(_joined)]
Role = Annotated[
    Literal["system", "developer", "user", "assistant", "tool", "function"],
    BeforeValidator(lambda role: str(role).strip().lower()),
]


class _Model(BaseModel, coerce_numbers_to_str=True):
    pass


class _Labelled(_Model):
    system: Text = ""
    model: Text = ""
    scenario: Text = ""

    def labels(self, source: Source) -> dict[str, Any]:
        # Anthropic's and Bedrock's files keep the prompt under `system`, which must not pool two models.
        named = "" if _SENTENCE.search(self.system) else self.system
        system = source.system or named or self.model or source.stem
        return {"system": system, "model": self.model, "scenario": self.scenario}


class _RoleMessage(_Model):
    role: Role
    content: Text = ""
    tool_calls: Any = None


class _OpenAI(_Labelled):
    messages: list[_RoleMessage]
    persona: Text = ""

    def read(self, source: Source, where: str) -> Chat:
        spoken = [
            m for m in self.messages if m.role in ("user", "assistant") and (m.content or not m.tool_calls)
        ]
        if not all(message.content for message in spoken):
            raise Refusal(f"{where}: a message has no content.")
        evaluated = source.evaluated(["user", "assistant"], where)
        return Chat(
            where,
            turns=[(message.role == evaluated, message.content) for message in spoken],
            persona=self.persona,
            prompt="\n\n".join(m.content for m in self.messages if m.role in ("system", "developer")),
            **self.labels(source),
        )


class _Act(_Model):
    id: str
    text: str


def _spoken(acts: Iterable[_Act]) -> list[_Act]:
    return [act for act in acts if act.id != "context" and act.text.strip() not in ("", SILENCE)]


class _ParlAI(_Labelled):
    dialog: list[list[_Act]]
    context: list[_Act] | None = None
    evaluated: list[str] = []

    def read(self, source: Source, where: str) -> Chat:
        said = _spoken(act for exchange in self.dialog for act in exchange)
        speakers = two_speakers((act.id for act in said), where)
        stated = self.evaluated and not source.speaker
        evaluated = self.evaluated[-1] if stated else source.evaluated(speakers, where)
        notes = [(act.id, act.text) for act in self.context or []]
        if [name for name, _ in notes] == ["context"] * 2:  # a self-chat's, in the order of its speakers
            notes = [(name, text) for name, (_, text) in zip(speakers, notes, strict=True)]
        personas: dict[bool, list[str]] = {True: [], False: []}
        for name, text in notes:
            for line in filter(None, map(PERSONA.match, text.splitlines())):
                if name in speakers and line[1].lower() == "your":
                    personas[name == evaluated].append(line[2].strip())
        return Chat(
            where,
            turns=[(act.id == evaluated, act.text) for act in said],
            persona="\n".join(personas[True]),
            other_persona="\n".join(personas[False]),
            **self.labels(source),
        )


class _Dialogue(_Model):
    dialogue: list[_Act]


class _Acute(_Model):
    speakers_to_eval: tuple[str, str]
    dialogue_dicts: tuple[_Dialogue, _Dialogue]
    is_onboarding: bool = False
    correct_answer: Text = ""

    def read(self, source: Source, where: str) -> Pair:
        chats = []
        for system, side in zip(self.speakers_to_eval, self.dialogue_dicts, strict=True):
            said = _spoken(side.dialogue)
            if system not in two_speakers((act.id for act in said), where):
                raise Refusal(f"{where}: “{system}” is to be evaluated but does not speak in its dialogue.")
            chats.append(Chat(where, system, [(act.id == system, act.text) for act in said]))
        if chats[0].key == chats[1].key:
            raise Refusal(f"{where}: both sides of the pair are the same conversation.")
        if not self.is_onboarding:
            return Pair(chats[0], chats[1])
        if self.speakers_to_eval.count(self.correct_answer) != 1:
            raise Refusal(f"{where}: a gold pair's correct_answer must name one of its speakers_to_eval.")
        return Pair(chats[0], chats[1], "ab"[self.speakers_to_eval.index(self.correct_answer)])


def _paper(record: dict[str, Any], source: Source, where: str) -> Chat:
    log = parse_paper_chat(record, where)
    scores = {key: score for key, score in log.scores.items() if score is not None}
    for key, score in scores.items():
        if not (scale := QUESTIONS[key].scale if key in QUESTIONS else None):
            raise Refusal(f"{where}: “{key}” is not one of the paper's questions, {', '.join(QUESTIONS)}.")
        if not (scale.low <= score <= scale.high and score.is_integer()):
            raise Refusal(
                f"{where}: {key} is {score:g}, not a whole number from {scale.low:g} to {scale.high:g}."
            )
    return Chat(
        where,
        source.system or log.system,
        [(utterance.speaker == "model", utterance.text) for utterance in log.dialog],
        persona=log.system_persona or "",
        other_persona=log.rater_persona or "",
        name=log.conversation.strip(),
        rater=log.rater.strip(),
        partner=(log.partner or "").strip(),
        scores=scores,
        started=log.start_time or 0,
        seconds=log.seconds or 0,
    )


_FORMATS: dict[str, type[_Acute | _OpenAI | _ParlAI]] = {
    "dialogue_dicts": _Acute,
    "messages": _OpenAI,
    "dialog": _ParlAI,
}


def read(lines: Iterable[tuple[int, str]], source: Source) -> Iterator[Chat | Pair]:
    for number, line in lines:
        if not (line := line.strip().removeprefix("\ufeff")):
            continue
        where = source.at(number)
        try:
            record = from_json(line)
        except ValueError:
            record = None
        if not isinstance(record, dict):
            raise Refusal(f"{where}: expected one whole JSON object on the line.")
        if is_paper_chat(record):
            yield _paper(record, source, where)
        elif form := next((form for key, form in _FORMATS.items() if key in record), None):
            try:
                yield form.model_validate(record).read(source, where)
            except ValidationError as error:
                raise InputError.from_validation(error, where) from None
        else:
            raise Refusal(f"{where}: expected one of the keys evaluation_results, {', '.join(_FORMATS)}.")
