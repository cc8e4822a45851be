"""What a judge reads. Nothing in it may tell the system, or whether a pair is gold."""

import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

import regex

from studies.chat import text
from studies.chat.rules import kept_rules
from studies.models import Message, Seat, Sheet
from studies.models.judging import Place
from studies.results.disclosure import names_of

_PLAIN_MARKS = str.maketrans({"‘": "'", "’": "'", "“": '"', "”": '"'})
_MARKUP = regex.compile(r"(\*\*|__|`)(\S.*?)\1|^#{1,6} ", regex.MULTILINE)

# Only those that spell no other word.
_BARE_CONTRACTION = regex.compile(
    r"\b((?:do|does|did|is|are|was|have|could|would)n(?=t\b)|(?:that|what)(?=s\b)|i(?=m\b|ve\b)|you(?=re\b))",
    regex.IGNORECASE,
)


@dataclass(frozen=True)
class Line:
    message_id: int
    text: str
    judged: bool


def even_out(message: str) -> str:
    """One style for capitals, spacing, apostrophes, emphasis and the last full stop, whoever wrote it."""
    message = unicodedata.normalize("NFC", message).translate(_PLAIN_MARKS).replace("…", "...")
    message = regex.sub(r"\s*[—–]\s+|—", " - ", _MARKUP.sub(r"\2", message))
    message = regex.sub(r"(?<=\p{L} ?),(?=\p{L})", ", ", message)
    message = text.normalise(regex.sub(r"\s*\n\s*", "\n", _BARE_CONTRACTION.sub(r"\1'", message)))
    return regex.sub(r"(?<=[\p{Latin}\p{Cyrillic}\p{Greek}\d]{2}|\s[aI\d])\Z", ".", message)


def _styler(normalise: bool, model: str, system: str, is_bot: bool) -> Callable[[str], str]:
    """A bot's name would tell which system it is, whoever says it."""
    name = regex.compile(rf"{names_of(model, system).pattern}(?:[.-]?\w)*", regex.IGNORECASE)

    def style(said: str) -> str:
        said = even_out(said) if normalise else said
        return name.sub("[name]", said) if is_bot else said

    return style


def place_of(sheet: Sheet) -> Place | None:
    if sheet.seat_id:
        return None
    seats = ("item__first__conversation", "item__second__conversation")
    return sheet.places.select_related("study", "item__continuation", *seats).first()


def _model(rules: str | None) -> str:
    bot = kept_rules(rules).bot if rules else None
    return bot["model"] if bot else ""


def _lines(seat: Seat, system: str, normalise: bool) -> list[Line]:
    style = _styler(normalise, _model(seat.conversation.rules_id), system, seat.participant_id is None)
    said = Message.objects.filter(conversation=seat.conversation_id).values_list("pk", "side", "text")
    return [Line(pk, style(message), side == seat.side) for pk, side, message in said]


def transcripts(place: Place) -> tuple[list[Line], list[list[Line]]]:
    """The opening that both sides share, if they share one, and the sides from left to right."""
    item, normalise = place.item, place.study.normalise
    opening, sides = [], [_lines(item.first, item.first_system, normalise)]
    if reply := item.continuation:
        cut = [line.message_id for line in sides[0]].index(reply.message_id)
        style = _styler(normalise, _model(reply.rules_id), item.second_system, is_bot=True)
        opening, sides = sides[0][:cut], [[sides[0][cut]], [Line(reply.message_id, style(reply.text), True)]]
    elif item.second:
        sides.append(_lines(item.second, item.second_system, normalise))
    return opening, sides[::-1] if place.swapped else sides
