"""What a judge reads. Nothing here may depend on the system, or on whether a pair is gold."""

import unicodedata
from dataclasses import dataclass

import regex

from studies.chat import text
from studies.models import Message, Sheet
from studies.models.judging import Place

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
    message = text.normalise(regex.sub(r"\s*\n\s*", "\n", _BARE_CONTRACTION.sub(r"\1'", message)))
    return regex.sub(r"(?<=[\p{Latin}\p{Cyrillic}\p{Greek}\d]{2}|\s[aI\d])\Z", ".", message)


def place_of(sheet: Sheet) -> Place | None:
    if sheet.seat_id:
        return None
    return sheet.places.select_related("study", "item__first", "item__second", "item__continuation").first()


def transcripts(place: Place) -> tuple[list[Line], list[list[Line]]]:
    """The opening that both sides share, if they share one, and the sides from left to right."""
    item, style = place.item, even_out if place.study.normalise else str
    sides = [
        [
            Line(pk, style(said), side == seat.side)
            for pk, side, said in Message.objects.filter(conversation=seat.conversation_id).values_list(
                "pk", "side", "text"
            )
        ]
        for seat in (item.first, item.second)
        if seat
    ]
    opening = []
    if reply := item.continuation:
        cut = [line.message_id for line in sides[0]].index(reply.message_id)
        opening = sides[0][:cut]
        sides = [[sides[0][cut]], [Line(reply.message_id, style(reply.text), True)]]
    return opening, sides[::-1] if place.swapped else sides
