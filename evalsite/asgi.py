import os
from typing import Any

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "evalsite.settings")
_site = get_asgi_application()  # sets Django up, which the imports below need

from channels.security.websocket import AllowedHostsOriginValidator  # noqa: E402
from django.conf import settings  # noqa: E402
from servestatic import ServeStaticASGI  # noqa: E402

from studies.live import runtime  # noqa: E402
from studies.live.consumer import ParticipantConsumer  # noqa: E402
from studies.path.handler import PREFIX, ParticipantHandler  # noqa: E402

_participant_pages = ParticipantHandler()
_sockets = AllowedHostsOriginValidator(ParticipantConsumer.as_asgi())


async def _pages(scope: Any, receive: Any, send: Any) -> None:
    await (_participant_pages if scope["path"].startswith(PREFIX) else _site)(scope, receive, send)


def _static_files() -> ServeStaticASGI:
    from django.contrib.staticfiles.finders import get_finders

    files = ServeStaticASGI(_pages)
    folders = [storage.location for finder in get_finders() for storage in finder.storages.values()]  # type: ignore[attr-defined]
    for folder in reversed(folders):  # the last one added wins, and Django prefers the first
        files.add_files(folder, prefix=settings.STATIC_URL)
    return files


_http = _static_files()


async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
    runtime.ensure_running()
    await (_sockets if scope["type"] == "websocket" else _http)(scope, receive, send)
