"""Seeing a study before anybody else does: a chat with one bot, and every participant screen."""

import json

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.template.loader import render_to_string
from pydantic import TypeAdapter, ValidationError

from studies.admin.pages import render_page, study_page
from studies.chat import rooms, text
from studies.chat.rules import Rules
from studies.design import ethics, trial
from studies.design.preview import screens_of
from studies.models import Condition, Study

_TURNS = TypeAdapter(list[tuple[bool, str]])


class TurnForm(forms.Form):
    """The chat so far travels with each message, so nothing of it is stored."""

    turns = forms.CharField(required=False)
    message = forms.CharField(max_length=text.MAX_CHARACTERS)

    def clean_turns(self) -> list[tuple[bool, str]]:
        try:
            return _TURNS.validate_json(self.cleaned_data["turns"] or "[]")
        except ValidationError as error:
            raise forms.ValidationError("Start again: the chat so far was not understood.") from error


@study_page("try", "conditions/<int:pk>/try/", under="conditions")
def try_bot(request: HttpRequest, study: Study, pk: int) -> HttpResponse:
    condition = get_object_or_404(study.conditions, pk=pk, partner=Condition.Partner.BOT)
    form, context = TurnForm(request.POST or None), {}
    valid = form.is_valid()
    turns = form.cleaned_data.get("turns", []) if form.is_bound else []
    if valid:
        asked = [*turns, (False, form.cleaned_data["message"])]
        reply = trial.reply_to(condition, asked)
        if isinstance(reply, Exception):
            context = {"error": str(reply), "draft": form.cleaned_data["message"]}
        else:
            turns = [*asked, (True, rooms.displayed(reply.text, Rules.of(study, condition), by_bot=True))]
            context = {"served_model": reply.model}
    elif form.is_bound:
        context = {"error": str(next(iter(form.errors.values()))[0])}
    shown = {
        "condition": condition,
        "turns": turns,
        "so_far": json.dumps(turns),
        "prompt": trial.prompt_of(condition),
    }
    return render_page(request, study, "console/try.html", context | shown)


@study_page("preview", tab="Preview", under="design", order=80)
def preview(request: HttpRequest, study: Study) -> HttpResponse:
    screens = screens_of(study)
    shown = next((screen for screen in screens if screen.title == request.GET.get("screen")), screens[0])
    page = render_to_string("console/preview_frame.html", {"study": study, "frame": shown.frame})
    return render_page(
        request, study, "console/preview.html", {"screens": screens, "shown": shown, "page": page}
    )


@study_page("ethics", under="overview")
def ethics_page(request: HttpRequest, study: Study) -> HttpResponse:
    return render(request, "console/ethics.html", ethics.packet(study))
