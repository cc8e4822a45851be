"""Rehearsing a study from the admin."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse

from studies.admin.pages import go_to, render_page, study_page
from studies.bootstrap import running_site
from studies.design.removal import discard_rehearsal
from studies.errors import Refusal
from studies.models import Outcome, Study
from studies.models.jobs import Job
from studies.path import tokens
from studies.results import jobs

_JOB = f"{__name__}:run_rehearsal"


class RehearsalForm(forms.Form):
    participants = forms.IntegerField(
        label="Simulated participants",
        min_value=1,
        max_value=1000,
        initial=20,
        help_text="They chat with your real bots, so a hosted model charges for its replies.",
    )


def run_rehearsal(job: Job, progress: jobs.Progress) -> dict[str, Any]:
    """In the task worker. It starts afresh, since an earlier rehearsal may have run on another design."""
    from studies.rehearsal import run

    wanted = job.arguments["participants"]
    discard_rehearsal(job.study)
    progress(0, "The simulated participants are arriving")
    counts = run.rehearse(
        job.study,
        wanted,
        job.arguments["url"],
        lambda ended: progress(ended / wanted, f"{ended} of {wanted} simulated participants have ended"),
    )
    return {"ok": counts.ok, "counts": str(counts), "bots_failed": counts.outcomes[Outcome.BOT_FAILED]}


@study_page("rehearse", tab="Rehearse", order=15)
def rehearse(request: HttpRequest, study: Study) -> HttpResponse:
    job = jobs.latest(study, _JOB)
    if request.method == "POST" and job and job.active:
        raise Refusal("A rehearsal is under way. Wait for it to end.")
    if "discard" in request.POST:
        discard_rehearsal(study)
        study.jobs.filter(function=_JOB).delete()
        return go_to(study, "rehearse")
    form = RehearsalForm(request.POST or None)
    if form.is_valid():
        url = running_site() or request.build_absolute_uri("/")
        jobs.start(study, _JOB, {"participants": form.cleaned_data["participants"], "url": url})
        return go_to(study, "rehearse")
    context = {
        "job": job,
        "form": form,
        "by_hand": f"{study.get_absolute_url()}?rehearsal={tokens.rehearsal_pass(study)}",
        "simulated": study.participants.filter(simulated=True, recruitment=None).count(),
    }
    return render_page(request, study, "console/rehearse.html", context)
