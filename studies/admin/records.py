"""The Conversations and Participants tabs: lists to search and filter, transcripts, and ending a chat."""

from typing import Any

from django import forms
from django.core.paginator import Page, Paginator
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404

from studies.admin.live import wants_simulated
from studies.admin.pages import go_to, render_page, study_page
from studies.models import Conversation, Message, Outcome, Participant, Seat, Sheet, Stage, Study
from studies.path import progress
from studies.recruiting.flags import FLAGS, flags_of
from studies.results.disclosure import disclosures
from studies.transactions import exclusive

PER_PAGE = 50


def _menu(label: str, choices: Any) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices=[("", f"Any {label.lower()}"), *choices], required=False)


class Filters(forms.Form):
    """A search box and menus. Each menu is named after the field that it filters."""

    def __init__(self, request: HttpRequest, search: str, **menus: forms.ChoiceField) -> None:
        super().__init__(request.GET)
        widget = forms.TextInput({"type": "search", "placeholder": search})
        self.fields = {"q": forms.CharField(label=search, required=False, widget=widget), **menus}
        for field in self.fields.values():
            field.widget.attrs["aria-label"] = field.label
        self.full_clean()
        self.chosen = {name: value for name, value in self.cleaned_data.items() if value}
        self.search = self.chosen.pop("q", "")


def _page(request: HttpRequest, rows: QuerySet[Any], shown: QuerySet[Any]) -> Page[Any]:
    """Page through the ids alone, so that the joins serve one page, and a search runs only once."""
    ids = rows.order_by("-pk").values_list("pk", flat=True)
    paginator: Paginator[Any] = Paginator(list(ids) if request.GET.get("q") else ids, PER_PAGE)
    page = paginator.get_page(request.GET.get("page"))
    page.object_list = list(shown.filter(pk__in=list(page.object_list)).order_by("-pk"))
    return page


@study_page("conversations", tab="Conversations", order=40)
def conversations(request: HttpRequest, study: Study) -> HttpResponse:
    filters = Filters(
        request,
        "Search the messages",
        condition=_menu("Condition", study.conditions.values_list("pk", "name")),
        state=_menu("State", Conversation.State.choices),
        end_reason=_menu("Ending", Outcome.choices),
    )
    rows = study.conversations.filter(simulated=wants_simulated(request), **filters.chosen)
    messages = Message.objects.filter(conversation=OuterRef("pk"))
    if filters.search:
        messages = messages.filter(text__icontains=filters.search)
        rows = rows.filter(Exists(messages))
    shown = Conversation.objects.select_related("condition").prefetch_related("seats__participant")
    page = _page(request, rows, shown.annotate(excerpt=messages.values("text")[:1]))
    named = disclosures(Conversation.objects.filter(pk__in=[row.pk for row in page]))
    context = {"named": named, "filters": filters, "page": page, "simulated": wants_simulated(request)}
    return render_page(request, study, "console/conversations.html", context)


def _flagged(people: list[Participant]) -> list[tuple[Participant, list[str]]]:
    flags = flags_of(Participant.objects.filter(pk__in=[person.pk for person in people]))
    return [(person, [FLAGS[flag] for flag in flags.get(person.pk, [])]) for person in people]


def _answers(sheets: QuerySet[Sheet]) -> list[tuple[Sheet, list[tuple[Any, Any]]]]:
    """Each sheet's ratings, beside the questions as they were worded on it."""
    listed = []
    handed_in = sheets.filter(ratings__isnull=False).distinct().select_related("participant", "seat")
    for sheet in handed_in.prefetch_related("ratings__message").order_by("pk"):
        asked = {question.key: question for question in sheet.questions}
        ratings = sorted(sheet.ratings.all(), key=lambda rating: rating.pk)
        listed.append(
            (sheet, [(asked[key], given) for key in asked for given in ratings if given.question == key])
        )
    return listed


@study_page("conversation", "conversations/<int:pk>/", under="conversations")
def conversation(request: HttpRequest, study: Study, pk: int) -> HttpResponse:
    if request.method == "POST":
        with exclusive():
            progress.stop_chat(get_object_or_404(study.conversations, pk=pk))
        return go_to(study, "conversation", pk)
    shown = get_object_or_404(study.conversations.select_related("condition", "scenario"), pk=pk)
    seats = {seat.side: seat for seat in shown.seats.select_related("participant")}
    right = next((side for side, seat in seats.items() if not seat.evaluated), 1)
    context = {
        "conversation": shown,
        "named": disclosures(study.conversations.filter(pk=pk)).get(pk),
        "seats": seats.values(),
        "transcript": [
            (message, seats.get(message.side), message.side == right) for message in shown.messages.all()
        ],
        "answers": _answers(Sheet.objects.filter(seat__conversation=shown)),
    }
    return render_page(request, study, "console/conversation.html", context)


@study_page("participants", tab="Participants", order=45)
def participants(request: HttpRequest, study: Study) -> HttpResponse:
    filters = Filters(
        request,
        "Pseudonym, worker id or code",
        stage=_menu("Stage", Stage.choices),
        outcome=_menu("Outcome", Outcome.choices),
    )
    rows = study.participants.filter(simulated=wants_simulated(request), **filters.chosen)
    if search := filters.search:
        digits = search.lower().removeprefix("simulated-").removeprefix("p")
        by_number = Q(number=digits) if digits.isdecimal() and len(digits) < 10 else Q()
        rows = rows.filter(by_number | Q(worker_id__icontains=search) | Q(completion_code__iexact=search))
    page = _page(request, rows, Participant.objects.all())
    context = {
        "people": _flagged(list(page)),
        "filters": filters,
        "page": page,
        "simulated": wants_simulated(request),
    }
    return render_page(request, study, "console/participants.html", context)


@study_page("participant", "participants/<int:number>/", under="participants")
def participant(request: HttpRequest, study: Study, number: int) -> HttpResponse:
    if request.method == "POST":
        with exclusive():
            progress.finish(get_object_or_404(study.participants, number=number), Outcome.STOPPED)
        return go_to(study, "participant", number)
    shown = get_object_or_404(study.participants, number=number)
    context = {
        "participant": shown,
        "flags": _flagged([shown])[0][1],
        "seats": Seat.objects.filter(participant=shown).select_related("conversation__condition"),
        "answers": _answers(shown.sheets.filter(seat=None)),
    }
    return render_page(request, study, "console/participant.html", context)
