"""How many conversations a chat study needs, to set beside the number that it asks for."""

from typing import Any

from django import forms
from django.http import HttpRequest

import analysis
from studies.models import Condition, Questionnaire, Study


class PlanForm(forms.Form):
    question = forms.ChoiceField()
    difference = forms.FloatField(widget=forms.NumberInput({"step": "any"}))


def plan_for(request: HttpRequest, study: Study) -> dict[str, Any] | None:
    live = study.conditions.exclude(partner=Condition.Partner.IMPORTED)
    both_scored = not study.scenarios.exists()
    targets = [condition.wanted * (condition.people if both_scored else 1) for condition in live]
    asked = study.questions.filter(questionnaire=Questionnaire.RATING, correct=None)
    scored = {question.key: question for question in asked if question.bounds and not question.about_messages}
    if study.kind != Study.Kind.CHAT or len(targets) < 2 or not scored:
        return None
    first = next(iter(scored.values()))
    assert first.bounds
    tenth = {"question": first.key, "difference": (first.bounds[1] - first.bounds[0]) / 10}
    form = PlanForm(request.GET if "difference" in request.GET else tenth)
    form.fields["question"].choices = scored.items()  # type: ignore[attr-defined]
    shown: dict[str, Any] = {"form": form, "target": min(targets)}
    if not form.is_valid():
        return shown | {"error": "Choose a question, and give the difference as a number."}
    question = scored[form.cleaned_data["question"]]
    assert question.bounds
    try:
        shown["needed"] = analysis.plan(
            form.cleaned_data["difference"],
            systems=len(targets),
            per_participant=study.per_participant,
            scale=analysis.Scale(*question.bounds),
            question=question.key,
        )
    except analysis.InputError as error:
        shown["error"] = str(error)
    return shown
