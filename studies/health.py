import asyncio

from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponse, JsonResponse

from studies.live.hub import hub
from studies.live.recorder import recorder
from studies.models import WebProcess


async def health(request: HttpRequest) -> HttpResponse:
    """200 while this process can reach the database and is on record as running."""
    try:
        async with asyncio.timeout(5):
            healthy = await recorder.run(WebProcess.objects.filter(pk=hub.process).exists)
    except (DatabaseError, TimeoutError):
        healthy = False
    return JsonResponse({"healthy": healthy}, status=200 if healthy else 503)
