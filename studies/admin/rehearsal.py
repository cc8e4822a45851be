"""Rehearsing a study from the admin."""

from django import forms
from django.http import HttpRequest, HttpResponse

from studies.admin.pages import go_to, render_page, study_page
from studies.design.removal import discard_rehearsal
from studies.models import Study
from studies.path import tokens


class RehearsalForm(forms.Form):
    participants = forms.IntegerField(
        label="Simulated participants",
        min_value=1,
        max_value=1000,
        initial=20,
        help_text="They chat with your real bots, so a hosted model charges for its replies.",
    )


@study_page("rehearse", tab="Rehearse", order=15)
def rehearse(request: HttpRequest, study: Study) -> HttpResponse:
    if "discard" in request.POST:
        discard_rehearsal(study)
        return go_to(study, "rehearse")
    form = RehearsalForm(request.POST or None)
    context = {
        "form": form,
        "by_hand": f"{study.get_absolute_url()}?rehearsal={tokens.rehearsal_pass(study)}",
        "simulated": study.participants.filter(simulated=True, recruitment=None).count(),
    }
    return render_page(request, study, "console/rehearse.html", context)
