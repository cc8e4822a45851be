"""The pages of one study, under /admin/study/SLUG/, and the row of tabs above them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from django.contrib import admin, messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.urls import URLPattern, path, reverse

from studies.admin.access import study_or_404
from studies.errors import Refusal
from studies.models import Study

View = Callable[..., HttpResponseBase]


@dataclass(frozen=True)
class Page:
    name: str
    route: str
    view: View
    tab: str
    under: str
    order: int
    kinds: Collection[str]

    def serve(self, request: HttpRequest, slug: str, **arguments: Any) -> HttpResponseBase:
        study = study_or_404(request, slug)
        try:
            return self.view(request, study, **arguments)
        except Refusal as refusal:
            if request.method != "POST":
                raise
            messages.error(request, str(refusal))
            return go_to(study, self.name if self.tab else self.under or "overview")


PAGES: dict[str, Page] = {}


def study_page(
    name: str,
    route: str | None = None,
    *,
    tab: str = "",
    under: str = "",
    order: int = 50,
    kinds: Collection[str] = tuple(Study.Kind),
) -> Callable[[View], View]:
    """Serve `view(request, study, **arguments)` to the study's members, as the URL `admin:study-NAME`.

    `tab` lists the page for studies of these `kinds`: in the top row, or in a second row if it is also
    `under` another page. A POST that raises `Refusal` leads back to the nearest listed page.
    """

    def register(view: View) -> View:
        PAGES[name] = Page(name, f"{name}/" if route is None else route, view, tab, under, order, kinds)
        return view

    return register


def listed_under(study: Study, name: str) -> list[Page]:
    listed = [page for page in PAGES.values() if page.tab and page.under == name and study.kind in page.kinds]
    return sorted(listed, key=lambda page: page.order)


def page_url(study: Study, name: str, *arguments: Any) -> str:
    return reverse(f"admin:study-{name}", args=[study.slug, *arguments])


def go_to(study: Study, name: str, *arguments: Any) -> HttpResponseRedirect:
    return HttpResponseRedirect(page_url(study, name, *arguments))


def render_page(
    request: HttpRequest, study: Study, template: str, context: dict[str, Any] | None = None
) -> HttpResponse:
    """Render a template that extends console/study.html."""
    assert request.resolver_match
    trail = [PAGES[str(request.resolver_match.url_name).removeprefix("study-")]]
    while trail[-1].under:
        trail.append(PAGES[trail[-1].under])

    def tabs(under: str) -> list[dict[str, Any]]:
        return [
            {"title": page.tab, "url": page_url(study, page.name), "current": page in trail}
            for page in listed_under(study, under)
        ]

    frame = {
        "study": study,
        "title": study.title,
        "subtitle": trail[-1].tab,
        "tabs": tabs(""),
        "subtabs": tabs(trail[-1].name),
    }
    return render(request, template, admin.site.each_context(request) | frame | (context or {}))


SITE_PAGES: list[URLPattern] = []  # those that belong to no study


def _urls() -> list[URLPattern]:
    return SITE_PAGES + [
        path(f"study/<slug:slug>/{page.route}", admin.site.admin_view(page.serve), name=f"study-{page.name}")
        for page in PAGES.values()
    ]


admin.site.extra_urls = _urls  # type: ignore[attr-defined]
