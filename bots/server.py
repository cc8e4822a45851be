"""The model server: OpenAI's chat-completions protocol, with `persona` and `controls` added."""

import asyncio
import gc
import hmac
import logging
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from functools import cached_property
from pkgutil import resolve_name
from typing import Any, Literal

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, Field, ValidationError, field_validator

from bots.controls import Controls, describe
from bots.convai2 import DataError
from bots.dialogue import BotError, Dialogue, Turn

MOST_BYTES = 2**18
IDLE_SECONDS = 86_400  # long enough that no participant of a running study waits for a model to load again
logger = logging.getLogger(__name__)


class Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant"]
    content: str

    @field_validator("content", mode="before")
    @classmethod
    def _join_parts(cls, content: Any) -> Any:
        if isinstance(content, list) and all(isinstance(part, dict) and "text" in part for part in content):
            return "\n".join(str(part["text"]) for part in content)
        return content


class Completion(BaseModel, extra="forbid"):
    """A request. An unknown field is refused, since it may be a setting that would go unapplied."""

    model: str = Field(min_length=1, max_length=1000)
    messages: list[Message]
    persona: list[str] = []
    partner_persona: list[str] = []
    controls: Controls | None = None
    max_tokens: int | None = Field(default=None, ge=1)
    max_completion_tokens: int | None = Field(default=None, ge=1)
    temperature: float | None = Field(default=None, ge=0)
    top_p: float | None = None
    seed: int | None = None
    stream: Literal[False] | None = None
    n: Literal[1] | None = None
    user: str | None = None

    def dialogue(self) -> Dialogue:
        spoken = [message for message in self.messages if message.role in ("user", "assistant")]
        system = [message.content for message in self.messages if message.role in ("system", "developer")]
        turns = tuple(Turn(message.role == "assistant", message.content) for message in spoken)
        return Dialogue(turns, tuple(self.persona), "\n\n".join(system), tuple(self.partner_persona))

    def applied(self) -> Controls:
        sampling = self.model_dump(include={"temperature", "top_p", "seed"}, exclude_none=True)
        cap = self.max_completion_tokens or self.max_tokens
        if self.controls and sampling:
            raise BotError(f"Give {' and '.join(sampling)} inside controls, or leave controls out.")
        if self.controls:
            controls = self.controls
        elif self.temperature:
            controls = Controls(search="sample", max_tokens=512 if cap else 40, **sampling)
        else:
            controls = Controls(search="greedy", max_tokens=512 if cap else 40)
        cap = min(cap or controls.max_tokens, controls.max_tokens)
        return controls.but(max_tokens=cap, min_tokens=min(cap, controls.min_tokens))


class ModelServer:
    def __init__(self, token: str, most_waiting: int = 64) -> None:
        self.token, self.most_waiting = token, most_waiting
        self.waiting = 0
        self.models: dict[str, asyncio.Future[Any]] = {}
        self._asked_at: dict[str, float] = {}
        self._loading = threading.Lock()
        self._resources = ExitStack()
        self.app = web.Application(middlewares=[self._guard], client_max_size=MOST_BYTES)
        self.app.add_routes(
            [web.get("/v1/models", self._list), web.post("/v1/chat/completions", self._complete)]
        )

    async def serve(self, host: str, port: int, ready: Callable[[str], Any]) -> None:
        """Listen, await `ready(url)`, and go on until cancelled."""
        runner = web.AppRunner(self.app, handler_cancellation=True, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            await web.TCPSite(runner, host, port).start()
            await ready(f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}/v1")
            await asyncio.Event().wait()
        finally:
            await runner.cleanup()
            self._resources.close()

    async def model(self, name: str) -> Any:
        """Loaded once, however many ask, and whether or not they stay. A failure is tried again later."""
        self._asked_at[name] = time.monotonic()
        if name not in self.models:
            self._drop_idle_models()
            loaded: Future[Any] = Future()
            # A daemon, so that stopping the server does not wait for a download.
            threading.Thread(target=self._load, args=(name, loaded), daemon=True).start()
            self.models[name] = asyncio.wrap_future(loaded)
            self.models[name].add_done_callback(lambda done: done.exception() and self.models.pop(name, None))
        return await asyncio.shield(self.models[name])

    def _drop_idle_models(self) -> None:
        for name, asked_at in list(self._asked_at.items()):
            if time.monotonic() - asked_at > IDLE_SECONDS:
                del self._asked_at[name]
                self.models.pop(name, None)

    def _load(self, name: str, loaded: Future[Any]) -> None:
        try:
            with self._loading:  # transformers loads by changing global state
                gc.collect()  # a dropped network refers to itself, so only this frees its memory
                loaded.set_result(resolve_name("bots.loading:load")(name))
        except Exception as error:
            loaded.set_exception(error)

    @cached_property
    def _engine(self) -> Any:
        return self._resources.enter_context(resolve_name("bots.engine:Engine")())

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        offered = request.headers.get("Authorization", "").encode(errors="replace")
        if not hmac.compare_digest(offered, f"Bearer {self.token}".encode()):
            return _error(401, "The model server's token is missing or wrong.")
        try:
            return await handler(request)
        except ValidationError as error:
            return _error(400, describe(error))
        except (BotError, DataError) as error:
            return _error(400, str(error))
        except web.HTTPException as error:
            return _error(error.status, error.text or error.reason)
        except Exception:
            logger.exception("A reply failed")
            return _error(500, "The model failed; the model server's log says why.")

    async def _list(self, request: web.Request) -> web.Response:
        ready = [name for name, model in self.models.items() if model.done() and not model.exception()]
        models = [{"id": name, "object": "model", "created": 0, "owned_by": "evalsite"} for name in ready]
        return web.json_response({"object": "list", "data": models})

    async def _complete(self, request: web.Request) -> web.Response:
        asked = Completion.model_validate_json(await request.read())
        controls = asked.applied()
        if self.waiting >= self.most_waiting:
            return _error(503, f"The model server is busy with {self.waiting} replies.", {"Retry-After": "1"})
        self.waiting += 1
        try:
            model = await self.model(asked.model)
            reply = await asyncio.wrap_future(self._engine.submit(model, asked.dialogue(), controls))
        finally:
            self.waiting -= 1
        message = {"role": "assistant", "content": reply.text}
        return web.json_response(
            {
                "id": f"chatcmpl-{uuid.uuid4().hex}",
                "object": "chat.completion",
                "created": int(time.time()),
                "model": asked.model,
                "choices": [
                    {"index": 0, "message": message, "finish_reason": "stop" if reply.whole else "length"}
                ],
                "controls": controls.model_dump(mode="json"),
            }
        )


def _error(status: int, message: str, headers: dict[str, str] | None = None) -> web.Response:
    error = {
        "message": message,
        "type": "invalid_request_error" if status < 500 else "server_error",
        "code": status,
    }
    return web.json_response({"error": error}, status=status, headers=headers)
