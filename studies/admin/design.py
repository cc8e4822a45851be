"""The Design tab: conditions, questions, personas, scenarios, texts, settings and amendments."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.defaultfilters import pluralize

from studies.admin import forms
from studies.admin.condition_form import ConditionForm
from studies.admin.editing import DesignForm, edit
from studies.admin.pages import go_to, listed_under, render_page, study_page
from studies.design.amendments import amending, changes
from studies.errors import Refusal
from studies.exchange.design import dump
from studies.exchange.study_files import to_yaml
from studies.library import personas
from studies.library.scenarios import SETS, add_scenarios
from studies.models import Question, Questionnaire, Snapshot, Study
from studies.questionnaires.presets import PRESETS, add_preset

CHAT = [Study.Kind.CHAT]


@study_page("design", tab="Design", order=10)
def design(request: HttpRequest, study: Study) -> HttpResponse:
    return go_to(study, listed_under(study, "design")[0].name)


def _row_pages(noun: str, form_class: type[DesignForm]) -> None:
    """Register the pages on which one of the study's NOUNs is added, changed and removed."""

    @study_page(f"add-{noun}", f"{noun}s/add/", under=f"{noun}s")
    @study_page(noun, f"{noun}s/<int:pk>/", under=f"{noun}s")
    def row_page(request: HttpRequest, study: Study, pk: int | None = None) -> HttpResponse:
        rows = getattr(study, f"{noun}s")
        row = rows.model(study=study) if pk is None else get_object_or_404(rows, pk=pk)
        if pk is None and isinstance(row, Question):
            row.order = rows.aggregate(last=Max("order", default=0))["last"] + 1
        heading = f"New {noun}" if pk is None else noun.capitalize()
        return edit(request, study, form_class, row, f"{noun}s", heading, removable=True)


_row_pages("condition", ConditionForm)
_row_pages("question", forms.QuestionForm)
_row_pages("persona", forms.PersonaForm)
_row_pages("scenario", forms.ScenarioForm)


def _chosen(request: HttpRequest, name: str, choices: dict[str, Any]) -> str:
    if request.POST.get(name) not in choices:
        raise Refusal(f"Choose a {name} from the list.")
    return request.POST[name]


@study_page("conditions", tab="Conditions", under="design", order=10, kinds=[*CHAT, Study.Kind.COMPARISON])
def conditions(request: HttpRequest, study: Study) -> HttpResponse:
    rows = study.conditions.select_related("endpoint")
    return render_page(request, study, "console/conditions.html", {"conditions": rows})


@study_page("questions", tab="Questions", under="design", order=20)
def questions(request: HttpRequest, study: Study) -> HttpResponse:
    presets = {name: preset for name, preset in PRESETS.items() if study.kind in preset.kinds}
    if request.method == "POST":
        name, before = _chosen(request, "preset", presets), study.questions.count()
        with amending(study, request.user, f"Added the preset “{PRESETS[name].title}”."):
            add_preset(study, name)
        return _added(request, study, study.questions.count() - before, "question")
    rows = list(study.questions.all())
    groups = [(when, [row for row in rows if row.questionnaire == when]) for when in Questionnaire]
    context = {"groups": [(when.label, rows) for when, rows in groups if rows], "presets": presets}
    return render_page(request, study, "console/questions.html", context)


@study_page("personas", tab="Personas", under="design", order=30, kinds=CHAT)
def persona_list(request: HttpRequest, study: Study) -> HttpResponse:
    if request.method != "POST":
        page = Paginator(study.personas.all(), 50).get_page(request.GET.get("page"))
        return render_page(request, study, "console/personas.html", {"page": page})
    if "clear" in request.POST:
        with amending(study, request.user, "Removed every persona."):
            study.personas.all().delete()
        return go_to(study, "personas")
    if "built-in" in request.POST:
        source, found = "the built-in set", personas.built_in()
    elif (form := forms.PersonaFileForm(request.POST, request.FILES)).is_valid():
        source, found = str(request.FILES["file"]), form.cleaned_data["file"]
    else:
        raise Refusal(str(form.errors["file"][0]))
    with amending(study, request.user, f"Added personas from {source}."):
        count = personas.add_personas(study, found)
    return _added(request, study, count, "persona")


@study_page("scenarios", tab="Scenarios", under="design", order=40, kinds=CHAT)
def scenarios(request: HttpRequest, study: Study) -> HttpResponse:
    if request.method == "POST":
        name = _chosen(request, "set", SETS)
        with amending(study, request.user, f"Added the set “{SETS[name].title}”."):
            count = add_scenarios(study, name)
        return _added(request, study, count, "scenario")
    context = {"scenarios": study.scenarios.all(), "sets": SETS}
    return render_page(request, study, "console/scenarios.html", context)


def _added(request: HttpRequest, study: Study, count: int, noun: str) -> HttpResponse:
    messages.success(request, f"Added {count:,} {noun}{pluralize(count)} that the study did not have.")
    return go_to(study, f"{noun}s")


@study_page("texts", tab="Texts", under="design", order=60)
def texts(request: HttpRequest, study: Study) -> HttpResponse:
    return edit(request, study, forms.TextsForm, study, "texts")


@study_page("settings", tab="Settings", under="design", order=70)
def settings(request: HttpRequest, study: Study) -> HttpResponse:
    response = edit(request, study, forms.SettingsForm, study, "settings")
    study.refresh_from_db(fields=["slug"])
    return go_to(study, "settings") if response.status_code == 302 else response


@study_page("amendments", tab="Amendments", under="design", order=90)
def amendments(request: HttpRequest, study: Study) -> HttpResponse:
    versions = list(study.versions.all())
    designs = [Snapshot.read(version.design_id) for version in versions]
    history = [
        (version, list(changes(old, new)))
        for version, old, new in zip(versions, designs[:1] + designs, designs, strict=False)
    ]
    return render_page(request, study, "console/amendments.html", {"history": history[::-1]})


@study_page("version", "amendments/<int:number>.yaml", under="amendments")
@study_page("file", "design.yaml", under="design")
def study_file(request: HttpRequest, study: Study, number: int | None = None) -> HttpResponse:
    if number is None:
        name, data = study.slug, dump(study)
    else:
        name, data = f"{study.slug}-{number}", get_object_or_404(study.versions, number=number).design.content
    disposition = {"Content-Disposition": f'attachment; filename="{name}.yaml"'}
    return HttpResponse(to_yaml(data), "application/yaml; charset=utf-8", headers=disposition)
