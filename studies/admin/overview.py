"""A study's first page: what stops it from opening, the switches that move it on, and who may see it."""

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from studies.admin.pages import go_to, page_url, render_page, study_page
from studies.admin.planning import plan_for
from studies.design import status, trial
from studies.design.checklist import checklist
from studies.design.removal import delete_study
from studies.errors import Refusal
from studies.models import Study
from studies.models.recruiting import Recruitment


@study_page("overview", "", tab="Overview", order=0)
def overview(request: HttpRequest, study: Study) -> HttpResponse:
    items = sorted(checklist(study), key=lambda item: (item.ok, not item.blocks))
    context = {
        "checklist": [(item, page_url(study, item.page)) for item in items],
        "has_bots": bool(trial.running_bots(study)),
        "link": request.build_absolute_uri(settings.PUBLIC_URL + study.get_absolute_url()),
        "recruiting": study.recruitments.exclude(state=Recruitment.State.DRAFT).exists(),
        "plan": plan_for(request, study),
        "version": study.versions.last(),
        "members": study.members.order_by("username"),
    }
    return render_page(request, study, "console/overview.html", context)


@study_page("status", under="overview")
@require_POST
def change_status(request: HttpRequest, study: Study) -> HttpResponse:
    match request.POST.get("action"):
        case "test":
            trial.greet_bots(study)
        case "open":
            trial.greet_bots(study)
            status.open_study(study, request.user)
        case "pause":
            status.pause_study(study)
        case "close":
            status.close_study(study)
    return go_to(study, "overview")


@study_page("members", under="overview")
@require_POST
def change_members(request: HttpRequest, study: Study) -> HttpResponse:
    name = (request.POST.get("remove") or request.POST.get("add", "")).strip()
    user = User.objects.filter(username=name, is_staff=True).first()
    if user is None:
        raise Refusal(f"There is no researcher called “{name}”. A superuser adds accounts.")
    if "remove" not in request.POST:
        study.members.add(user)
    elif user == request.user and not user.is_superuser:
        raise Refusal("You cannot remove yourself. Ask another member to.")
    else:
        study.members.remove(user)
    return go_to(study, "overview")


@study_page("delete", under="overview")
def delete(request: HttpRequest, study: Study) -> HttpResponse:
    if request.method == "POST":
        delete_study(study, request.POST.get("confirmation", "").strip())
        messages.success(request, f"“{study}” was deleted.")
        return redirect("admin:index")
    counts = {
        "participants": study.participants.filter(simulated=False).count(),
        "conversations": study.conversations.filter(simulated=False).count(),
    }
    return render_page(request, study, "console/delete.html", counts)
