"""One reply from any server that speaks the OpenAI chat-completions protocol."""

import asyncio
import random
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
from pydantic import BaseModel, Field, ValidationError

ATTEMPTS = 6  # about half a minute, so that a passing fault ends no conversation
MAX_RESPONSE_BYTES = 1024 * 1024
OPENING = "(You start the conversation.)"


class EndpointError(Exception):
    """No usable reply came. The text is for the researcher, never for a participant."""

    def __init__(
        self, text: str, *, retry: bool, status: int | None = None, wait: float | None = None
    ) -> None:
        super().__init__(text)
        self.retry, self.status, self.wait = retry, status, wait


@dataclass(frozen=True)
class Endpoint:
    url: str
    key: str = field(default="", repr=False)
    cap_field: str = "max_tokens"
    fold_system: bool = False
    applies_controls: bool = False  # an evalsite model server
    extra_body: Mapping[str, Any] = field(default_factory=dict)
    timeout_seconds: float = 60


@dataclass(frozen=True)
class Request:
    model: str
    turns: Sequence[tuple[bool, str]]  # whether the bot said it, and the text
    prompt: str = ""
    persona: Sequence[str] = ()
    temperature: float | None = None
    max_tokens: int | None = None
    controls: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Reply:
    text: str
    model: str  # as the server named it


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    model: str | None = None
    controls: dict[str, Any] | None = None


async def complete(
    session: aiohttp.ClientSession,
    endpoint: Endpoint,
    request: Request,
    seconds: float,
    attempts: int = ATTEMPTS,
) -> Reply:
    """Try up to `attempts` times within `seconds`, for as long as trying again can help."""
    if request.controls and not endpoint.applies_controls:
        raise EndpointError("This endpoint cannot apply decoding controls.", retry=False)
    body, deadline, attempt = _body(endpoint, request), time.monotonic() + seconds, 1
    while True:
        try:
            timeout = max(0.01, min(endpoint.timeout_seconds, deadline - time.monotonic()))
            return _reply(await _post(session, endpoint, body, timeout), request)
        except EndpointError as error:
            # A short Retry-After, asked for again and again, would use the attempts up within seconds.
            backoff = 2 ** (attempt - 1) * random.uniform(0.8, 1.2)
            wait = 0 if error.wait == 0 else max(backoff, error.wait or 0)
            if not error.retry or attempt == attempts or time.monotonic() + wait >= deadline:
                raise
        await asyncio.sleep(wait)
        attempt += 1


def _body(endpoint: Endpoint, request: Request) -> dict[str, Any]:
    turns = list(request.turns)
    # Many chat templates demand strict alternation that starts with the user.
    if not endpoint.applies_controls and (not turns or turns[0][0]):
        turns.insert(0, (False, OPENING))
    if request.prompt and endpoint.fold_system:
        turns.insert(0, (False, request.prompt))
    messages = (
        [{"role": "system", "content": request.prompt}] if request.prompt and not endpoint.fold_system else []
    )
    for own, text in turns:
        role = "assistant" if own else "user"
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += f"\n\n{text}"
        else:
            messages.append({"role": role, "content": text})
    optional = {
        "temperature": request.temperature,
        endpoint.cap_field: request.max_tokens,
        "controls": request.controls,
        "persona": list(request.persona) if endpoint.applies_controls else None,
    }
    given = {name: value for name, value in optional.items() if value is not None}
    return {**endpoint.extra_body, **given, "model": request.model, "messages": messages, "stream": False}


async def _post(
    session: aiohttp.ClientSession, endpoint: Endpoint, body: dict[str, Any], timeout: float
) -> _Completion:
    url = endpoint.url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
    headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
    data = b""
    try:
        async with session.post(
            url, json=body, headers=headers, allow_redirects=False, timeout=aiohttp.ClientTimeout(timeout)
        ) as response:
            async for chunk in response.content.iter_any():
                data += chunk
                if len(data) > MAX_RESPONSE_BYTES:
                    raise EndpointError("The response is larger than 1 MB.", retry=False)
    except TimeoutError:
        raise EndpointError(f"No answer came within {timeout:.0f} s.", retry=True) from None
    except ValueError:
        raise EndpointError("The endpoint's address or key is malformed.", retry=False) from None
    except aiohttp.ClientError as error:
        raise EndpointError(
            f"The endpoint could not be reached ({type(error).__name__}).", retry=True
        ) from None

    status = response.status
    if status == 200:
        with suppress(ValidationError):
            return _Completion.model_validate_json(data)
    # Servers shape their errors in many ways, so the researcher gets the body as it came.
    detail = data.decode(errors="replace").replace("\0", "")
    if endpoint.key:
        detail = detail.replace(endpoint.key, "[key]")
    retry = (status in (200, 408, 409, 429) or status >= 500) and "insufficient_quota" not in detail
    raise EndpointError(
        f"HTTP {status} without a reply: {detail[:500]}",
        retry=retry,
        status=status,
        wait=_wait(response.headers),
    )


def _wait(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


def _reply(completion: _Completion, request: Request) -> Reply:
    choice = completion.choices[0]
    if request.controls and completion.controls is None:
        raise EndpointError("The endpoint ignored the decoding controls.", retry=False)
    if choice.message.refusal or choice.finish_reason == "content_filter":
        raise EndpointError("The provider refused or filtered the reply.", retry=False)
    text = _without_reasoning((choice.message.content or "").replace("\0", ""))
    if not text and choice.finish_reason == "length":
        raise EndpointError(
            "The length cap was spent before any text came. Raise it, or turn reasoning off.", retry=False
        )
    if not text or choice.finish_reason in (None, "error", "abort"):
        raise EndpointError("The reply was empty or broke off.", retry=True)
    return Reply(text, (completion.model or request.model).replace("\0", "")[:300])


def _without_reasoning(text: str) -> str:
    text = re.sub(r"<think>.*?(</think>|\Z)", "", text, flags=re.DOTALL)
    return text.rpartition("</think>")[2].strip()
