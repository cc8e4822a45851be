"""The Recruit tab: a study's recruitments, and the quotes that publish them."""

from collections.abc import Iterator
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.db.models import Count, Q, Sum
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_POST

from studies.admin.access import studies_of
from studies.admin.pages import go_to, render_page, study_page
from studies.design.checklist import Item, check
from studies.errors import Refusal
from studies.models import Outcome, Study
from studies.models.recruiting import LedgerEntry, Recruitment
from studies.path import admission
from studies.recruiting import quotes, spending, sync, tasks
from studies.recruiting.forms import PlacesForm, RecruitmentForm
from studies.recruiting.services import recruiter_for
from studies.transactions import exclusive

State, Kind = Recruitment.State, LedgerEntry.Kind

QUOTE_LINES = 500  # shown; the totals cover all


@check
def signals_are_named(study: Study) -> Iterator[Item]:
    if study.consent and "past" not in study.consent.lower():
        text = (
            "The site counts pasting and leaving the window, and times each step. Say so in the consent text."
        )
        yield Item(False, text, blocks=False)


@study_page("recruit", tab="Recruit", order=20)
def recruit(request: HttpRequest, study: Study) -> HttpResponse:
    cards = [_card(recruitment) for recruitment in study.recruitments.all()]
    room = admission.newcomers_needed(study)
    offered = sum(
        max(0, card["published"] + card["coming"] - card["came"])
        for card in cards
        if card["recruiter"].remote and card["terms"].state != State.STOPPED and not card["terms"].simulated
    )
    context = {
        "cards": cards,
        "wanted": max(0, room - offered),
        "services": Recruitment.Service.choices,
        "bare_link": _site_url(request) + study.get_absolute_url(),
    }
    return render_page(request, study, "console/recruiting/recruit.html", context)


def _card(recruitment: Recruitment) -> dict[str, Any]:
    recruiter = recruiter_for(recruitment)
    orders = recruitment.entries.filter(kind=Kind.PLACES).exclude(state=LedgerEntry.State.CANCELLED)
    return {
        "terms": recruitment,
        "recruiter": recruiter,
        "held": recruitment.state == State.LIVE and sync.wanted_state(recruitment) != State.LIVE,
        **orders.aggregate(
            published=Sum("places", filter=Q(state="done"), default=0),
            coming=Sum("places", filter=Q(state__in=["queued", "sending"]), default=0),
            stuck=Sum("places", filter=Q(state__in=["unknown", "refused"]), default=0),
        ),
        **recruitment.participants.aggregate(
            came=Count("pk"), finished=Count("pk", filter=Q(outcome=Outcome.FINISHED))
        ),
    }


def _site_url(request: HttpRequest) -> str:
    return settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")


@study_page("recruit-add", "recruit/add/<slug:service>/", under="recruit")
def add(request: HttpRequest, study: Study, service: str) -> HttpResponse:
    if service not in Recruitment.Service.values:
        raise Http404
    draft = Recruitment(study=study, service=service)
    if service != Recruitment.Service.LINK:
        draft.reward = 300
    return _edit(request, draft)


@study_page("recruit-edit", "recruit/<int:pk>/edit/", under="recruit")
def edit(request: HttpRequest, study: Study, pk: int) -> HttpResponse:
    return _edit(request, get_object_or_404(study.recruitments, pk=pk, state=State.DRAFT))


def _edit(request: HttpRequest, draft: Recruitment) -> HttpResponse:
    form = RecruitmentForm(request.POST or None, draft, studies_of(request.user))
    if not form.is_valid():
        return render_page(request, draft.study, "console/recruiting/edit.html", {"form": form})
    with exclusive():
        if draft.pk and not Recruitment.objects.filter(pk=draft.pk, revision=draft.revision).exists():
            raise Refusal("This recruitment has just been published or changed. Nothing was saved.")
        draft.revision += 1
        form.save()
    return go_to(draft.study, "recruit")


def cleaned(form: forms.Form) -> dict[str, Any]:
    if not form.is_valid():
        raise Refusal(" ".join(f"{form[name].label}: {errors[0]!s}" for name, errors in form.errors.items()))
    return form.cleaned_data


@study_page("recruit-act", "recruit/<int:pk>/", under="recruit")
@require_POST
def act(request: HttpRequest, study: Study, pk: int) -> HttpResponse:
    recruitment = get_object_or_404(study.recruitments, pk=pk)
    match action := request.POST.get("action", ""):
        case "quote":
            places = cleaned(PlacesForm(request.POST))["places"]
            return show_quote(request, quotes.for_places(recruitment, places, _site_url(request)))
        case "confirm":
            quotes.confirm(recruitment, request.POST.get("quote", ""), request.user)
            messages.success(request, "Confirmed.")
        case "delete":
            study.recruitments.filter(pk=pk, state=State.DRAFT).delete()
        case State.LIVE | State.PAUSED | State.STOPPED:
            sync.steer(recruitment, action)
            tasks.request_sync(pk)
        case _:
            tasks.request_sync(pk)
    return go_to(study, "recruit")


def show_quote(request: HttpRequest, quote: quotes.Quote) -> HttpResponse:
    """The page confirms to the address that it was asked for at."""
    terms = quote.recruitment
    context = {
        "quote": quote,
        "terms": terms,
        "recruiter": recruiter_for(terms),
        "wage": spending.wages(terms, quote.entries).paid,
        "lines": quote.entries[:QUOTE_LINES],
        "reasons": sorted({e.reason for e in quote.entries if e.state == LedgerEntry.State.QUEUED} - {""}),
        "unshown": max(0, len(quote.entries) - QUOTE_LINES),
    }
    return render_page(request, terms.study, "console/recruiting/quote.html", context)
