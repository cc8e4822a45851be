"""A stand-in for a model, on loopback, for the demo's simulated study, tests and load runs."""

import asyncio
import socket
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from aiohttp import web

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


def completion(
    text: str | None, model: str = "stand-in", finish_reason: str | None = "stop", **fields: Any
) -> web.Response:
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    return web.json_response({"model": model, "choices": [choice], **fields})


@contextmanager
def serving(handler: Handler) -> Iterator[str]:
    """Answer chat completions with `handler`, from a thread of its own. Gives the address."""
    application = web.Application()
    application.router.add_post("/v1/chat/completions", handler)
    runner = web.AppRunner(application, handler_cancellation=True, access_log=None, shutdown_timeout=0.1)
    listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    asyncio.run_coroutine_threadsafe(runner.setup(), loop).result()
    asyncio.run_coroutine_threadsafe(web.SockSite(runner, listener, backlog=4096).start(), loop).result()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
