"""The files that a job has written. They are served to the study's members only."""

from collections.abc import AsyncIterator
from typing import BinaryIO

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.http import FileResponse, Http404, HttpRequest
from django.shortcuts import get_object_or_404

from studies.admin.pages import study_page
from studies.models import Study

_SHOWN_IN_PLACE = (".html", ".svg")


@study_page("job-file", "jobs/<int:pk>/<path:name>")
def job_file(request: HttpRequest, study: Study, pk: int, name: str) -> FileResponse:
    folder = get_object_or_404(study.jobs, pk=pk).folder
    path = next((path for path in folder.rglob("*.*") if path.relative_to(folder).as_posix() == name), None)
    if path is None:
        raise Http404
    stream = path.open("rb")
    response = FileResponse(stream, as_attachment=path.suffix not in _SHOWN_IN_PLACE)
    response["Content-Security-Policy"] = (
        "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"
    )
    if isinstance(request, ASGIRequest):  # Django would read a plain file into memory first
        response.streaming_content = _chunks(stream)
    return response


async def _chunks(stream: BinaryIO) -> AsyncIterator[bytes]:
    while chunk := await sync_to_async(stream.read)(2**18):
        yield chunk
