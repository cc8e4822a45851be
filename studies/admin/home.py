"""The list of studies, and the page that starts one."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Count, OuterRef, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path

from studies.admin.access import studies_of
from studies.admin.pages import SITE_PAGES, go_to
from studies.errors import Refusal
from studies.exchange import design, study_files
from studies.models import Condition, Conversation, Participant, Study

_BLANK: dict[str, dict[str, Any]] = {
    "protocol": {"questions": [{"preset": "see2019"}], "personas": "built-in"},
    "annotation": {"kind": "annotation", "questions": [{"preset": "ssa"}]},
}
_TEMPLATES = {
    "protocol": "The paper's protocol: its questions and limits, with conditions of your own",
    "llm-comparison": "An LLM comparison: three models against a human baseline",
    "paper": "The paper's study: its 28 decoding configurations, and human–human chats",
    "speech-events": "Speech events: each chat has a scenario, after Doğruöz and Skantze",
    "ab-test": "An A/B test: judges compare two stored conversations",
    "annotation": "An annotation study: judges label stored conversations, message by message",
}


def list_studies(request: HttpRequest, context: dict[str, Any]) -> dict[str, Any]:
    def count(model: Any, **filters: Any) -> Subquery:
        rows = model.objects.filter(study=OuterRef("pk"), **filters).order_by().values("study")
        return Subquery(rows.annotate(count=Count("pk")).values("count"))

    studies = studies_of(request.user).annotate(
        condition_count=count(Condition),
        conversation_count=count(Conversation, simulated=False, state=Conversation.State.COMPLETE),
        participant_count=count(Participant, simulated=False),
    )
    return context | {"title": "Studies", "studies": studies.order_by("-pk")}


class NewStudyForm(forms.ModelForm):
    source = forms.ChoiceField(label="Start from", widget=forms.RadioSelect, initial="protocol")
    file = forms.FileField(
        label="Study file", required=False, help_text="YAML, as a study's Overview gives it."
    )

    class Meta:
        model = Study
        fields = ["title", "slug"]

    def __init__(self, request: HttpRequest) -> None:
        data = (request.POST, request.FILES) if request.method == "POST" else ()
        super().__init__(*data)
        self.user = request.user
        self.original = studies_of(self.user).filter(slug=request.GET.get("clone")).first()
        choices = _TEMPLATES | {"file": "A study file"}
        if self.original:
            choices = {"clone": f"A copy of “{self.original}”, without its data"} | choices
            self.initial.update(source="clone", title=self.original.title)
        self.fields["source"].choices = choices  # type: ignore[attr-defined]

    def design(self) -> dict[str, Any]:
        source, upload = self.cleaned_data["source"], self.cleaned_data["file"]
        if source == "file":
            if not upload:
                raise Refusal("Choose a study file.")
            return study_files.from_yaml(upload.read(study_files.MAX_BYTES + 1))
        if source == "clone" and self.original:
            data = design.dump(self.original)
        elif source in _BLANK:
            data = {"format": design.FORMAT, **_BLANK[source]}
        else:
            data = study_files.from_yaml(study_files.EXAMPLES[source].read_bytes())
        return {name: value for name, value in data.items() if name != "seed"}


def new_study(request: HttpRequest) -> HttpResponse:
    form = NewStudyForm(request)
    if form.is_valid():
        names = {name: form.cleaned_data[name] for name in ("title", "slug")}
        try:
            return go_to(design.load(form.design() | names, request.user), "overview")
        except Refusal as refusal:
            form.add_error(None, str(refusal))
    context = admin.site.each_context(request) | {"title": "New study", "form": form}
    return render(request, "console/new_study.html", context)


SITE_PAGES.append(path("new-study/", admin.site.admin_view(new_study), name="new-study"))
