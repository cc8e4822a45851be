"""The Live tab. Its number of queries does not depend on the size of the study."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from django import forms
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_POST

from studies.admin.pages import go_to, render_page, study_page
from studies.design import status
from studies.errors import Refusal
from studies.judging import tasks as judging
from studies.models import Condition, Conversation, Message, Outcome, Stage, Study
from studies.recruiting.spending import spend

State = Conversation.State
RECENT = 300  # conversations that the reply times are taken from
LISTED = 50  # participants


def wants_simulated(request: HttpRequest) -> bool:
    return request.GET.get("data") == "simulated"


@dataclass
class Row:
    condition: Condition
    complete: int = 0
    under_way: int = 0
    dropouts: dict[str, int] = field(default_factory=dict)
    seconds: list[float] = field(default_factory=list)

    @property
    def typical_seconds(self) -> float:
        return median(self.seconds)

    @property
    def slowest_seconds(self) -> float:
        return max(self.seconds)


def _rows(study: Study, conversations: Any) -> list[Row]:
    rows = {condition.pk: Row(condition) for condition in study.conditions.all()}
    counts = conversations.values_list("condition", "state", "end_reason").annotate(Count("pk"))
    for condition, state, reason, count in counts:
        row = rows[condition]
        if state == State.COMPLETE:
            row.complete += count
        elif state == State.ABANDONED:
            row.dropouts["Not rated" if reason in ("", Outcome.FINISHED) else Outcome(reason).label] = count
        else:
            row.under_way += count
    recent = conversations.filter(import_key="").order_by("-pk").values("pk")[:RECENT]
    replies = Message.objects.filter(conversation__in=recent, reply_seconds__isnull=False).order_by()
    for condition, model, seconds in replies.values_list(
        "conversation__condition", "served_model", "reply_seconds"
    ):
        if model or rows[condition].condition.partner == Condition.Partner.HUMAN:
            rows[condition].seconds.append(seconds or 0)
    return list(rows.values())


@study_page("live", tab="Live", order=30)
def live(request: HttpRequest, study: Study) -> HttpResponse:
    simulated = wants_simulated(request)
    conversations = study.conversations.filter(simulated=simulated)
    people = study.participants.filter(simulated=simulated, imported=False)
    stages: dict[str, int] = defaultdict(int)
    outcomes: Counter[str] = Counter()
    for stage, outcome, count in people.values_list("stage", "outcome").annotate(Count("pk")):
        stages[stage] += count
        if outcome:
            outcomes[outcome] += count
    failed = conversations.filter(state=State.ABANDONED, end_reason=Outcome.BOT_FAILED)
    inside = people.exclude(stage=Stage.DONE).select_related("seat__conversation__condition")
    context = {
        "simulated": simulated,
        "rows": _rows(study, conversations) if study.kind == Study.Kind.CHAT else [],
        "judged": [] if study.kind == Study.Kind.CHAT or simulated else judging.progress(study),
        "stages": stages,
        "inside_count": sum(stages.values()) - stages[Stage.DONE],
        "inside": inside.order_by("stage_since")[:LISTED],
        "outcomes": [(Outcome(outcome), count) for outcome, count in outcomes.most_common()],
        "finished": outcomes[Outcome.FINISHED],
        "reports": outcomes[Outcome.REPORTED],
        "errors": failed.select_related("condition").order_by("-pk")[:5],
        "spend": [] if simulated else spend(study),
        "notices": study.notices.order_by("-pk")[:10],
    }
    return render_page(request, study, "console/live.html", context)


@study_page("steer", "live/steer/", under="live")
@require_POST
def steer(request: HttpRequest, study: Study) -> HttpResponse:
    try:
        number = forms.IntegerField().clean(request.POST.get("value"))
        match action := request.POST.get("action"):
            case "cap":
                status.set_admission_cap(study, Study._meta.get_field("admission_cap").clean(number, study))
            case "pause" | "resume":
                status.set_paused(get_object_or_404(study.conditions, pk=number), action == "pause")
            case "dismiss":
                study.notices.filter(pk=number).delete()
    except forms.ValidationError as error:
        raise Refusal(error.messages[0]) from error
    return go_to(study, "live")
