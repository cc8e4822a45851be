"""The settings that a conversation keeps from its start, whatever is changed in the study later."""

import re
from dataclasses import asdict, dataclass, fields
from functools import lru_cache
from typing import Any

from django.conf import settings

from bots import endpoint as client
from studies.models import Condition, Endpoint, Snapshot, Study


@dataclass(frozen=True)
class Rules:
    turns: int
    min_words: int
    max_words: int
    refuse_copying: bool
    normalise: bool
    trim_replies: bool
    pause_seconds: int
    typing_speed: int
    message_seconds: int
    bot: dict[str, Any] | None

    @property
    def total_messages(self) -> int:
        return 2 * self.turns

    @classmethod
    def of(cls, study: Study, condition: Condition) -> "Rules":
        shared = {field.name: getattr(study, field.name) for field in fields(cls) if field.name != "bot"}
        return cls(
            **shared,
            bot=_bot_settings(study, condition) if condition.partner == Condition.Partner.BOT else None,
        )

    def keep(self) -> str:
        return Snapshot.keep(asdict(self))

    def request(self, prompt: str, persona: str, turns: list[tuple[bool, str]]) -> client.Request:
        assert self.bot
        return client.Request(
            self.bot["model"],
            turns,
            prompt,
            persona.splitlines(),
            self.bot["temperature"],
            self.bot["max_tokens"],
            self.bot["controls"],
        )


@lru_cache(maxsize=1024)
def kept_rules(digest: str) -> Rules:
    return Rules(**Snapshot.read(digest))


def _bot_settings(study: Study, condition: Condition) -> dict[str, Any]:
    controls = condition.decoding()
    if controls and study.trim_replies and not controls["max_words"]:
        # A reply shorter or longer than a person may write would give the bot away.
        controls["min_words"] = max(controls["min_words"], study.min_words)
        controls["max_words"] = max(controls["min_words"], study.max_words)
    endpoint = condition.endpoint
    return {
        "endpoint": endpoint and endpoint.name,
        "extra_body": endpoint.extra_body if endpoint else {},
        "model": condition.model,
        "temperature": condition.temperature,
        "max_tokens": condition.max_tokens,
        "controls": controls,
    }


def fill_prompt(template: str, persona: str, brief: str, max_words: int) -> str:
    values = {
        "persona": persona and f"This is who you are:\n{persona}",
        "scenario": brief,
        "max_words": str(max_words),
    }
    # One pass, so that braces in a persona, or JSON in the prompt, stay as they are.
    filled = re.sub(r"\{(persona|scenario|max_words)\}", lambda match: values[match[1]], template)
    return re.sub(r"\n{3,}", "\n\n", filled.replace("\r\n", "\n")).strip()


def address_of(endpoint: Endpoint | None) -> client.Endpoint:
    """How to reach an endpoint, or this site's own model server for None."""
    if endpoint is None:
        # A local model queues its work, so asking again after a short wait would only lose the place.
        return client.Endpoint(
            settings.MODEL_SERVER_URL,
            settings.MODEL_SERVER_TOKEN,
            applies_controls=True,
            timeout_seconds=3600,
        )
    return client.Endpoint(**{field.name: getattr(endpoint, field.name) for field in fields(client.Endpoint)})
