"""The two requests that come before the socket: the study's page, and the choice made on it."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST, require_safe

from studies.errors import Refusal
from studies.live.recorder import recorder
from studies.models import Study
from studies.path import admission, tokens
from studies.path.handler import policy
from studies.recruiting.entry import identify, read_link
from studies.recruiting.recruiter import Arrival
from studies.recruiting.services import recruiter_for


class ConsentForm(forms.Form):
    nonce = forms.RegexField(r"^[A-Za-z0-9_-]{20,64}$")
    version = forms.CharField()
    choice = forms.ChoiceField(choices=[(name, name) for name in ("agree", "decline", "give_up")])


def _find_studies(slugs: list[str]) -> list[Any]:
    studies = Study.objects.prefetch_related("recruitments").in_bulk(set(slugs), field_name="slug")
    return [studies.get(slug) or Refusal("There is no study at this link.") for slug in slugs]


def _is_rehearsal(request: HttpRequest, study: Study) -> bool:
    if "rehearsal" in request.GET:
        tokens.check_rehearsal_pass(study, request.GET["rehearsal"])
    return "rehearsal" in request.GET


@require_safe
async def take_part(request: HttpRequest, slug: str) -> HttpResponse:
    try:
        study = await recorder.run_together(_find_studies, slug)
        simulated = _is_rehearsal(request, study)
    except Refusal as refusal:
        return render(None, "participant/unavailable.html", {"reason": refusal}, status=404)
    try:
        arrival = Arrival() if simulated else read_link(study, request.GET.dict())
        simulated |= arrival.simulated
        closed = admission.closed_reason(study, simulated, arrival)
    except Refusal as refusal:  # the page is served all the same, for whoever has a token
        arrival, closed = Arrival(), str(refusal)
    context = {
        "study": study,
        "recruitment": arrival.recruitment,
        "identified": bool(arrival.worker_id),
        "simulated": simulated,
        "closed": closed,
        "version": admission.consent_version(study),
    }
    response = render(None, f"participant/{'preview' if arrival.preview else 'page'}.html", context)
    if arrival.recruitment:
        response.headers["Content-Security-Policy"] = policy(recruiter_for(arrival.recruitment).submit_origin)
    return response


@require_POST
async def join(request: HttpRequest, slug: str) -> HttpResponse:
    form = ConsentForm(request.POST)
    if not form.is_valid():
        return JsonResponse({"refused": "That request was not understood."}, status=400)
    nonce, version, choice = (form.cleaned_data[name] for name in ("nonce", "version", "choice"))
    try:
        study = await recorder.run_together(_find_studies, slug)
        simulated = _is_rehearsal(request, study)
        arrival = Arrival() if simulated else await identify(study, request.GET.dict())
        application = admission.Application(
            study.pk,
            nonce,
            choice == "agree",
            version,
            request.META.get("REMOTE_ADDR", ""),
            simulated or arrival.simulated,
            arrival,
            gives_up=choice == "give_up",
        )
        participant = await recorder.run_together(admission.admit, application)
    except Refusal as refusal:
        may_give_up = isinstance(refusal, admission.NotNow)
        return JsonResponse({"refused": str(refusal), "may_give_up": may_give_up}, status=403)
    return JsonResponse({"token": tokens.token_for(participant), "identified": bool(participant.worker_id)})
