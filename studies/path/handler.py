"""Serves participants' requests without the admin's sessions, cookies and thread hops."""

from contextlib import closing, suppress
from typing import Any

from django.core.exceptions import RequestAborted
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.exception import convert_exception_to_response
from django.http import HttpRequest, HttpResponse
from django.middleware.security import SecurityMiddleware

PREFIX = "/s/"

# Any site may frame these pages, as recruiters and surveys do: there is no cookie for a frame to borrow.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; frame-ancestors *; form-action 'self'"
)


def policy(submit_origin: str = "") -> str:
    """The content security policy. Forms may go to this site, and to the one recruiter named."""
    return f"{_POLICY} {submit_origin}".rstrip()


class ParticipantHandler(ASGIHandler):
    _get_response_async: Any

    def load_middleware(self, is_async: bool = False) -> None:
        self._view_middleware: list[Any] = []
        self._template_response_middleware: list[Any] = []
        self._exception_middleware: list[Any] = []
        self._security = SecurityMiddleware(self._respond)
        self._middleware_chain = convert_exception_to_response(self._respond)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        # Django would start a thread for each request, to close connections that these views never open.
        with suppress(RequestAborted), closing(await self.read_body(receive)) as body:
            request, refusal = self.create_request(scope, body)
            response = await self.get_response_async(request) if request else refusal
            assert response is not None
            await self.send_response(response, send)

    async def _respond(self, request: HttpRequest) -> HttpResponse:
        request.get_host()  # refuses a host that is not ours
        response = self._security.process_request(request) or await self._get_response_async(request)
        response.headers.setdefault("Content-Security-Policy", policy())
        response.headers["Referrer-Policy"] = "no-referrer"
        response.headers["Cache-Control"] = "no-store"
        return self._security.process_response(request, response)
