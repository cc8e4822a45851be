"""Static files, straight from the packages, with no step that collects them first."""

import hashlib
import mimetypes
from typing import Any

from django.conf import settings
from django.contrib.staticfiles.finders import get_finders
from servestatic import ServeStaticASGI


class Assets:
    """The participant's few files come from memory, since a crowd asks for them all at once."""

    def __init__(self, application: Any) -> None:
        self.rest = ServeStaticASGI(application)
        folders = [storage.location for finder in get_finders() for storage in finder.storages.values()]  # type: ignore[attr-defined]
        for folder in reversed(folders):  # the last one added wins, and Django prefers the first
            self.rest.add_files(folder, prefix=settings.STATIC_URL)
        self.in_memory = {}
        for path in (settings.STATICFILES_DIRS[0] / "participant").iterdir():
            body = path.read_bytes()
            headers = [
                (b"etag", f'"{hashlib.sha256(body).hexdigest()[:16]}"'.encode()),
                (b"content-type", f"{mimetypes.guess_type(path)[0]}; charset=utf-8".encode()),
                (b"content-length", b"%d" % len(body)),
                (b"cache-control", b"no-cache"),
            ]
            self.in_memory[f"{settings.STATIC_URL}participant/{path.name}"] = headers, body

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["path"] not in self.in_memory:
            return await self.rest(scope, receive, send)
        headers, body = self.in_memory[scope["path"]]
        unchanged = (b"if-none-match", headers[0][1]) in scope["headers"]
        status, headers, body = (304, headers[:1], b"") if unchanged else (200, headers, body)
        await send({"type": "http.response.start", "status": status, "headers": headers})
        return await send({"type": "http.response.body", "body": body})
