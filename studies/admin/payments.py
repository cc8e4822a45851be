"""The Payments tab: who is owed what, the ledger, and what waits for a person."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Q, QuerySet, Sum
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_POST

from analysis.spreadsheets import write_csv
from studies.admin.pages import page_url, render_page, study_page
from studies.admin.recruiting import cleaned, show_quote
from studies.errors import Refusal
from studies.models import Outcome, Participant, Study
from studies.models.recruiting import LedgerEntry, Recruitment, Submission
from studies.recruiting import flags, ledger, money, pay, quotes, spending, tasks
from studies.recruiting.forms import DecisionForm
from studies.recruiting.recruiter import Recruiter
from studies.recruiting.services import recruiter_for

Kind, State, Status = LedgerEntry.Kind, LedgerEntry.State, Submission.Status

ROWS = 50
SHEET_COLUMNS = ["reference", "id", "code", "for", "amount", "currency", "confirmed_at"]
BUTTONS = {"done": "It went through", "again": "Send again", "by_hand": "Pay by hand", "cancel": "Cancel"}


@study_page("payments", tab="Payments", order=60)
def payments(request: HttpRequest, study: Study) -> HttpResponse:
    published = list(study.recruitments.exclude(state=Recruitment.State.DRAFT))
    context: dict[str, Any] = {"published": published}
    if published:
        terms = next((found for found in published if found.key == request.GET.get("via")), published[-1])
        pay.record(terms)
        context |= _totals(terms) | _tables(request, recruiter_for(terms))
    return render_page(request, study, "console/recruiting/payments.html", context)


def _totals(terms: Recruitment) -> dict[str, Any]:
    done, by_hand = Q(state=State.DONE, kind__in=LedgerEntry.PAY), Q(state=State.BY_HAND)
    wages, least = spending.wages(terms), recruiter_for(terms).least_hourly.get(terms.currency, 0)
    due_now = Q(state=State.SENDING) | Q(state=State.QUEUED, sent_at=None, submission__isnull=False)
    unsettled = list(pay.unsettled(terms).values_list("owed", "status"))
    return {
        "terms": terms,
        "wages": wages,
        "underpaid": wages.earned and max(wages.earned, wages.paid or 0) < least,
        "owed": sum(max(0, owed) for owed, _ in unsettled),
        "in_review": sum(status in pay.IN_REVIEW for _, status in unsettled),
        "sheet_ids": ",".join(map(str, terms.entries.filter(by_hand).values_list("pk", flat=True))),
        **terms.entries.aggregate(
            paid=Sum("amount", filter=done, default=0),
            fees=Sum("fee", filter=done, default=0),
            on_sheet=Sum("amount", filter=by_hand, default=0),
            sheet_rows=Count("pk", filter=by_hand),
            under_way=Count("pk", filter=due_now),
        ),
    }


def _tables(request: HttpRequest, recruiter: Recruiter) -> dict[str, Any]:
    terms, search = recruiter.recruitment, request.GET.get("q", "").strip().replace("\0", "")
    submissions = pay.unsettled(terms) if "unsettled" in request.GET else terms.submissions.all()
    if search:
        submissions = submissions.filter(Q(worker_id__icontains=search) | Q(remote_id__icontains=search))
    page = Paginator(pay.with_entries(submissions.order_by("-pk")), ROWS).get_page(request.GET.get("page"))
    ids = [found.participant_id for found in page if found.participant_id]
    flagged = flags.flags_of(Participant.objects.filter(pk__in=ids))
    entries = terms.entries.select_related("submission", "confirmed_by").order_by("-pk")
    ledger_page = Paginator(entries, ROWS).get_page(request.GET.get("ledger"))
    return {
        "recruiter": recruiter,
        "search": search,
        "page": page,
        "rows": [_row(found, recruiter, flagged.get(found.participant_id or 0, [])) for found in page],
        "stuck": _with_buttons(entries.filter(state__in=ledger.FOR_A_PERSON)[:ROWS]),
        "ledger_page": ledger_page,
        "ledger": _with_buttons(ledger_page),
        "form": DecisionForm(),
    }


def _row(submission: Any, recruiter: Recruiter, flag_keys: list[str]) -> dict[str, Any]:
    entries, status = list(submission.entries.all()), submission.status
    paid = sum(entry.amount for entry in entries if entry.state == State.DONE)
    made, owed = {entry.kind for entry in entries}, submission.earned > pay.covered(submission)
    if open_entries := [entry for entry in entries if entry.state != State.DONE]:
        standing = open_entries[0].get_state_display(), "warn"
    elif pay.due(submission, recruiter):
        standing = "Due", "warn"
    elif submission.participant_id and not submission.ended_at:
        standing = "Taking part", ""
    elif Kind.REJECTION in made or status == Status.REJECTED:
        standing = "Rejected", ""
    elif not owed and made.intersection(pay.EARNINGS):
        standing = "Settled", "good"
    elif status == Status.ASKED_BACK or (status == Status.SUBMITTED and Kind.RETURN in made):
        standing = "Waiting for the return", ""
    elif status == Status.SUBMITTED or (owed and status not in (Status.NONE, Status.ACTIVE)):
        standing = "Yours to decide", "bad"
    else:
        standing = "Waiting for them to submit" if owed else "Nothing owed", ""
    labels = [flags.FLAGS[key] for key in flag_keys]
    return {"submission": submission, "paid": paid, "standing": standing, "flags": labels}


def _with_buttons(entries: Any) -> list[tuple[LedgerEntry, list[tuple[str, str]]]]:
    return [(entry, [(how, BUTTONS[how]) for how in ledger.settlements_for(entry)]) for entry in entries]


def _ticked(rows: QuerySet[Any], ids: list[str]) -> QuerySet[Any]:
    return rows.filter(pk__in=[int(found) for found in ids if found.isdecimal() and len(found) < 18])


@study_page("payments-act", "payments/<int:pk>/", under="payments")
@require_POST
def act(request: HttpRequest, study: Study, pk: int) -> HttpResponse:
    terms = get_object_or_404(study.recruitments.exclude(state=Recruitment.State.DRAFT), pk=pk)
    try:
        match action := request.POST.get("action", ""):
            case "due":
                return show_quote(request, quotes.for_due(terms))
            case "decide":
                return show_quote(request, _decision(request, terms))
            case "confirm":
                quotes.confirm(terms, request.POST.get("quote", ""), request.user)
                messages.success(request, "Confirmed.")
            case _ if action in ledger.SETTLEMENTS:
                entries = _ticked(terms.entries.all(), request.POST.get("entries", "").split(","))
                ledger.settle(entries, action, request.user)
            case _:
                messages.info(request, "Syncing. Reload the page in a moment.")
        tasks.request_sync(pk)
    except Refusal as refusal:
        messages.error(request, str(refusal))
    return HttpResponseRedirect(f"{page_url(study, 'payments')}?via={terms.key}")


def _decision(request: HttpRequest, terms: Recruitment) -> quotes.Quote:
    given = cleaned(DecisionForm(request.POST))
    chosen = _ticked(terms.submissions.all(), request.POST.getlist("submission"))
    if given.pop("finishers"):
        chosen = terms.submissions.filter(outcome=Outcome.FINISHED)
    if not chosen:
        raise Refusal("Tick at least one person.")
    return quotes.for_decision(terms, chosen, **given)


@study_page("payment-sheet", "payments/<int:pk>/sheet.csv", under="payments")
def payment_sheet(request: HttpRequest, study: Study, pk: int) -> HttpResponse:
    entries = get_object_or_404(study.recruitments, pk=pk).entries.filter(state=State.BY_HAND)
    rows = (
        (
            entry.reference,
            entry.submission.worker_id,
            entry.submission.remote_id,
            entry.get_kind_display(),
            str(money.decimal(entry.amount)),
            entry.currency,
            entry.created_at,
        )
        for entry in entries.select_related("submission")
        if entry.submission
    )
    disposition = f'attachment; filename="{study.slug}-payment-sheet.csv"'
    response = HttpResponse(
        content_type="text/csv; charset=utf-8", headers={"Content-Disposition": disposition}
    )
    write_csv(response, SHEET_COLUMNS, rows)  # type: ignore[arg-type]
    return response
