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
from studies.recruiting.entry import identify


class ConsentForm(forms.Form):
    nonce = forms.RegexField(r"^[A-Za-z0-9_-]{20,64}$")
    version = forms.CharField()
    choice = forms.ChoiceField(choices=[("agree", "agree"), ("decline", "decline")])


def _find_studies(slugs: list[str]) -> list[Any]:
    studies = Study.objects.in_bulk(set(slugs), field_name="slug")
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
    context = {
        "study": study,
        "simulated": simulated,
        "closed": admission.closed_reason(study, simulated),
        "version": admission.consent_version(study),
    }
    return render(None, "participant/page.html", context)


@require_POST
async def join(request: HttpRequest, slug: str) -> HttpResponse:
    form = ConsentForm(request.POST)
    if not form.is_valid():
        return JsonResponse({"refused": "That request was not understood."}, status=400)
    nonce, version, choice = (form.cleaned_data[name] for name in ("nonce", "version", "choice"))
    try:
        study = await recorder.run_together(_find_studies, slug)
        simulated = _is_rehearsal(request, study)
        arrival = admission.Arrival() if simulated else await identify(study, request.GET)
        application = admission.Application(
            study.pk,
            nonce,
            choice == "agree",
            version,
            request.META.get("REMOTE_ADDR", ""),
            simulated,
            arrival,
        )
        participant = await recorder.run_together(admission.admit, application)
    except Refusal as refusal:
        return JsonResponse({"refused": str(refusal)}, status=403)
    return JsonResponse({"token": tokens.token_for(participant), "identified": bool(participant.worker_id)})
