"""The Results tab. Opening it starts a fit whenever the last one is out of date."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render

from analysis.flags import FLAG_MEANINGS
from studies.admin.pages import page_url, render_page, study_page
from studies.models import Participant, Study
from studies.models.jobs import AnalysisChoices, Job
from studies.results import jobs, tab
from studies.results.record import Record


class ChoicesForm(forms.ModelForm):
    exclude = forms.MultipleChoiceField(
        label="Leave out raters who",
        choices=FLAG_MEANINGS,
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="The results are then shown both with and without them. Pay is not affected.",
    )
    exclude_raters = forms.CharField(
        label="Also leave out",
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="One participant a line, with your reason, as in “p00012: pasted every message”.",
    )

    class Meta:
        model = AnalysisChoices
        fields = ["method", "exclude", "min_seconds", "exclude_raters"]

    def __init__(self, data: Any, study: Study) -> None:
        choices = AnalysisChoices.of(study)
        listed = "\n".join(f"{rater}: {reason}" for rater, reason in choices.exclude_raters.items())
        super().__init__(data, instance=choices, initial={"exclude_raters": listed})
        if study.kind == Study.Kind.COMPARISON:
            del self.fields["method"]
            self.fields["exclude"].choices = list(FLAG_MEANINGS.items())[:2]  # type: ignore[attr-defined]

    def clean_exclude_raters(self) -> dict[str, str]:
        people = self.instance.study.participants.values_list("number", "simulated")
        known, listed = {Participant.pseudonym(*person) for person in people}, {}
        for line in filter(str.strip, self.cleaned_data["exclude_raters"].splitlines()):
            rater, _, reason = map(str.strip, line.partition(":"))
            if rater.lower() not in known:
                raise forms.ValidationError(f"This study has no participant “{rater}”.")
            if not reason:
                raise forms.ValidationError(f"Give a reason for {rater}, after a colon.")
            listed[rater.lower()] = reason
        return listed


@study_page("results", tab="Results", order=50)
def results(request: HttpRequest, study: Study) -> HttpResponse:
    form = ChoicesForm(request.POST if request.method == "POST" else None, study)
    if form.is_valid():
        form.save()
        return HttpResponseRedirect(request.get_full_path())
    real, rehearsed = Record(study), Record(study, simulated=True)
    has_rehearsal = rehearsed.participants.exists()
    wanted = request.GET.get("data") or ("real" if real.has_answers else "simulated")
    record = rehearsed if has_rehearsal and wanted == "simulated" else real
    context = {"form": form, "simulated": record.simulated, "has_rehearsal": has_rehearsal}
    if record.participants.exists() or record.conversations.exists():
        fingerprint = record.fingerprint()
        context |= _state(study, *tab.ensure(record, fingerprint), fingerprint)
    return render_page(request, study, "results/results.html", context)


@study_page("results-progress", "results/<int:pk>/", under="results")
def progress(request: HttpRequest, study: Study, pk: int) -> HttpResponse:
    """The job's progress bar, or all the results once it has more to show than the page has."""
    job = study.jobs.filter(pk=pk, function=jobs.RESULTS).first()
    if not job:
        return HttpResponse(headers={"HX-Refresh": "true"})
    job = jobs.revive(job)
    shown = tab.shown_by(job)
    if job.active and (not shown or "tables" in request.GET):
        return render(request, "results/_progress.html", {"job": job, "poll": request.get_full_path()})
    fingerprint = Record(study, job.arguments["simulated"]).fingerprint()
    response = render(request, "results/_results.html", _state(study, job, shown, fingerprint))
    response["HX-Retarget"] = "#results"
    return response


def _state(study: Study, job: Job, shown: tab.Shown | None, fingerprint: str) -> dict[str, Any]:
    has_tables = shown and shown.job == job.pk
    return {
        "job": job,
        "shown": shown,
        "outdated": shown and shown.fingerprint != fingerprint,
        "replacing": shown and not has_tables,
        "poll": page_url(study, "results-progress", job.pk) + ("?tables" if has_tables else ""),
    }
