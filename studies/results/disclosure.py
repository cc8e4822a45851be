"""Finding the conversations in which a bot named its model, and so may have broken the blind."""

import re
from functools import lru_cache

from django.db.models import F, IntegerField, QuerySet
from django.db.models.functions import Coalesce
from django.db.models.lookups import Exact

from studies.models import Conversation, Message

# Names that mean nothing else. "Claude", "Gemini" or "llama" count only from the model of that name.
_MAKERS = (
    r"chat ?gpt|gpt[- ]?\d|open ?ai|anthropic|deepseek|deepmind|qwen|smol ?lm|hugging ?face|(meta|mistral) ai"
)
_COMMON = re.compile(
    r"human\w*|person|user|bot|model|chat|meta|the|test|tiny|base|best|final|checkpoint|output"
)


@lru_cache(maxsize=1024)
def names_of(model: str, system: str) -> re.Pattern[str]:
    """A model goes by its first word ("llama" for Meta-Llama-3), and an imported system by its whole name."""
    names = re.findall(r"[^\W\d_]{3,}", model.rstrip("/").rpartition("/")[2]) if model else [system]
    own = next((name for name in map(str.lower, names) if len(name) > 2 and not _COMMON.fullmatch(name)), "")
    return re.compile(rf"\b(?:{_MAKERS}{f'|{re.escape(own)}' if own else ''})(?![a-z]{{2}})")


def disclosures(conversations: QuerySet[Conversation]) -> dict[int, tuple[str, str]]:
    """For each such conversation, its condition and the name that was said."""
    bots = {
        pk: (system, asked_for or "")
        for pk, system, asked_for in conversations.values_list(
            "pk", "condition__name", "rules__content__bot__model"
        ).iterator()
    }
    # A plain "participant is null" would make SQLite start from every bot's seat on the site.
    said = Message.objects.filter(
        Exact(Coalesce("conversation__seats__participant", 0, output_field=IntegerField()), 0),
        conversation__in=conversations.values("pk"),
        conversation__seats__side=F("side"),
        conversation__seats__evaluated=True,
    )
    found: dict[int, tuple[str, str]] = {}
    for pk, served, text in said.order_by().values_list("conversation", "served_model", "text").iterator():
        system, asked_for = bots[pk]
        for model in {str(asked_for), served} - {""} or {""}:
            if match := names_of(model, system).search(text.lower()):
                found.setdefault(pk, (system, match[0]))
    return dict(sorted(found.items()))
