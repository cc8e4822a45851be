import os
from typing import Any

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "evalsite.settings")
_admin_pages = get_asgi_application()  # sets Django up, which the imports below need

from channels.routing import ProtocolTypeRouter
from channels.security.websocket import AllowedHostsOriginValidator
from django.conf import settings
from django.urls import get_resolver

from evalsite.assets import Assets
from studies.live import runtime
from studies.live.consumer import ParticipantConsumer
from studies.path.handler import PREFIX, ParticipantHandler

_participant_pages = ParticipantHandler()
get_resolver().reverse("take-part", "warm")  # imports every view now, rather than while somebody waits


async def _pages(scope: Any, receive: Any, send: Any) -> None:
    headers = dict(scope["headers"])
    # Django would spool a whole body to disk before it looked at its size, or at who sent it.
    may_upload = scope["path"].startswith("/admin/") and b"sessionid=" in headers.get(b"cookie", b"")
    limit = settings.MAX_UPLOAD_BYTES if may_upload else settings.MAX_FRAME_BYTES
    if b"transfer-encoding" in headers:
        await _refuse(send, 411, "A request must state its length.")
    elif int(headers.get(b"content-length", 0)) > limit:
        await _refuse(send, 413, f"That is larger than the limit of {limit / 2**20:g} MB.")
    else:
        await (_participant_pages if scope["path"].startswith(PREFIX) else _admin_pages)(scope, receive, send)


async def _refuse(send: Any, status: int, text: str) -> None:
    await send(
        {"type": "http.response.start", "status": status, "headers": [(b"content-type", b"text/plain")]}
    )
    await send({"type": "http.response.body", "body": text.encode()})


async def _lifespan(scope: Any, receive: Any, send: Any) -> None:
    await receive()
    async with runtime.running():
        await send({"type": "lifespan.startup.complete"})
        await receive()
    await send({"type": "lifespan.shutdown.complete"})


application = ProtocolTypeRouter(
    {
        "http": Assets(_pages),
        "websocket": AllowedHostsOriginValidator(ParticipantConsumer.as_asgi()),
        "lifespan": _lifespan,
    }
)
