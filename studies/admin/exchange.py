"""The Data tab: exports, imports and withdrawals."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse

from studies.admin.pages import go_to, render_page, study_page
from studies.exchange import uploads, withdrawal
from studies.models import Participant, Study
from studies.results import jobs


class ExportForm(forms.Form):
    worker_ids = forms.BooleanField(
        label="Identify participants",
        required=False,
        help_text="Adds worker ids and completion codes. Without this, people appear only by pseudonym.",
    )
    simulated = forms.BooleanField(
        label="Rehearsal data", required=False, help_text="Export the simulated data in place of the real."
    )


class _Files(forms.FileInput):
    allow_multiple_selected = True


class _FilesField(forms.FileField):
    widget = _Files

    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        files = [forms.FileField.clean(self, file) for file in data or [None]]
        if sum(file.size for file in files) > settings.MAX_UPLOAD_BYTES:
            raise forms.ValidationError(
                f"These files are over {settings.MAX_UPLOAD_BYTES >> 20} MB together."
            )
        return files


class ImportForm(forms.Form):
    uploads = _FilesField(
        label="Files",
        max_length=200,
        help_text=f"Up to {settings.DATA_UPLOAD_MAX_NUMBER_FILES} files and {settings.MAX_UPLOAD_BYTES >> 20}"
        " MB at a time. The command “evalsite study import” takes more.",
    )
    system = forms.CharField(
        required=False,
        max_length=200,
        help_text="Names the system in the results. Leave empty to take the name from the files.",
    )
    speaker = forms.CharField(
        required=False,
        max_length=200,
        help_text="The speaker who stands for the system. Needed only if neither is called Human or User.",
    )


class WithdrawalForm(forms.Form):
    participant = forms.CharField(help_text="Their pseudonym (p00012), worker id or completion code.")

    def __init__(self, data: Any, study: Study, initial: dict[str, str]) -> None:
        super().__init__(data, initial=initial)
        self.study = study

    def clean_participant(self) -> list[Participant]:
        if people := list(withdrawal.known_as(self.study, self.cleaned_data["participant"])):
            return people
        raise forms.ValidationError("Nobody in this study goes by that.")


def _posted(request: HttpRequest) -> Any:
    return request.POST if request.method == "POST" else None


@study_page("data", tab="Data", order=70)
def data(request: HttpRequest, study: Study) -> HttpResponse:
    return go_to(study, "export")


@study_page("export", tab="Export", under="data", order=10)
def export(request: HttpRequest, study: Study) -> HttpResponse:
    form = ExportForm(_posted(request))
    if form.is_valid():
        jobs.start(study, jobs.EXPORT, form.cleaned_data)
        return go_to(study, "export")
    if not study.participants.filter(simulated=True).exists():
        del form.fields["simulated"]
    return render_page(
        request, study, "exchange/export.html", {"form": form, "job": jobs.latest(study, jobs.EXPORT)}
    )


@study_page("import", tab="Import", under="data", order=20)
def import_(request: HttpRequest, study: Study) -> HttpResponse:
    form = ImportForm(_posted(request), request.FILES or None)
    if form.is_valid():
        uploads.start(study, author=str(request.user), **form.cleaned_data)
        return go_to(study, "import")
    context = {"form": form, "job": jobs.latest(study, uploads.FUNCTION)}
    return render_page(request, study, "exchange/import.html", context)


@study_page("withdraw", tab="Withdrawals", under="data", order=30)
def withdraw(request: HttpRequest, study: Study) -> HttpResponse:
    form = WithdrawalForm(_posted(request), study, {"participant": request.GET.get("participant", "")})
    if form.is_valid():
        for participant in form.cleaned_data["participant"]:
            withdrawal.withdraw(participant)
            messages.success(request, f"The words and ratings of {participant} are removed.")
        return go_to(study, "withdraw")
    withdrawn = study.participants.exclude(withdrawn_at=None).order_by("withdrawn_at")
    return render_page(request, study, "exchange/withdraw.html", {"form": form, "withdrawn": withdrawn})
