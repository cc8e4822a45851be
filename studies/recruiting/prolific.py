"""Prolific. It has no sandbox, and none of its calls takes an idempotency key."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from django.db.models import Sum
from django.utils.html import linebreaks

from studies.models import Outcome, Participant
from studies.models.recruiting import LedgerEntry, Recruitment, Submission
from studies.recruiting import money
from studies.recruiting.prolific_api import call, listing, origins
from studies.recruiting.recruiter import Arrival, Declined, Recruiter, Unavailable, WayBack, service_ids

Kind, Status, State = LedgerEntry.Kind, Submission.Status, Recruitment.State

PARAMETERS = "&PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"
STATUSES = {
    "AWAITING REVIEW": Status.SUBMITTED,
    "APPROVED": Status.APPROVED,
    "PARTIALLY APPROVED": Status.APPROVED,
    "REJECTED": Status.REJECTED,
    "RETURNED": Status.RETURNED,
    "TIMED-OUT": Status.RETURNED,
    "SCREENED OUT": Status.RETURNED,
}
TRANSITIONS: dict[str, tuple[str, set[str]]] = {
    State.LIVE: ("START", {"PAUSED"}),
    State.PAUSED: ("PAUSE", {"ACTIVE"}),
    State.STOPPED: ("STOP", {"ACTIVE", "PAUSED"}),
}
# One text for every early exit: different ones would tell a participant what their partner was.
RETURN_REASON = "The study ended early for you. Any pay that you have earned follows as a bonus."


def least_minutes_allowed(minutes: int) -> int:
    return math.ceil(2 + 2 * minutes + 2 * math.sqrt(minutes))


class Prolific(Recruiter):
    asks_back = True
    auto_approval_days = 21
    least_hourly = {"GBP": 600, "USD": 800}

    def __init__(self, recruitment: Recruitment) -> None:
        super().__init__(recruitment)
        self.api_url, self.site_origin = origins()

    def arrival(self, query: Mapping[str, str]) -> Arrival:
        worker_id, submission_id = service_ids(query, "PROLIFIC_PID", "SESSION_ID")
        return Arrival(worker_id, submission_id, self.recruitment)

    def doubt(self, arrival: Arrival) -> str:
        try:
            found = call("GET", f"submissions/{arrival.submission_id}/")
        except Declined:
            found = {}
        except Unavailable:
            return "Prolific could not confirm your place just now. Please try again in a minute."
        expected = (arrival.worker_id, self.recruitment.remote_id)
        if (found.get("participant"), found.get("study_id")) != expected:
            return "Prolific does not know this link. Please open the study from Prolific."
        return "" if found["status"] in ("ACTIVE", "RESERVED") else "Your submission on Prolific has ended."

    def way_back(self, participant: Participant, earned: int) -> WayBack:
        code = self.recruitment.codes[participant.outcome]
        advice = "Prolific will ask you to return your submission. That does not count against you."
        if participant.outcome == Outcome.FINISHED:
            advice = ""
        elif earned:
            advice += " Your pay then follows as a bonus."
        url = f"{self.site_origin}/submissions/complete?cc={code}"
        return WayBack("Return to Prolific", url, service_code=code, advice=advice)

    def balance(self) -> int:
        workspace = call("GET", f"projects/{self.recruitment.project}/")["workspace"]
        funds = call("GET", f"workspaces/{workspace}/balance/")
        if funds["currency_code"] != self.recruitment.currency:
            raise Declined(f"This project's workspace pays in {funds['currency_code']}. Change the currency.")
        return int(funds["available_balance"])

    def fee(self, amount: int, kind: str) -> int:
        return round(amount * self._fee_on_100_000 / 100_000)

    @cached_property
    def _fee_on_100_000(self) -> int:
        return self._fee(1000, 100)

    def _fee(self, reward: int, places: int) -> int:
        cost = call("POST", "study-cost-calculator/", {"reward": reward, "total_available_places": places})
        return math.ceil(cost["total_cost"]) - reward * places

    def batches(self, places: int) -> list[tuple[int, int]]:
        return [(places, self._fee(self.recruitment.reward, places))]

    def send(self, entry: LedgerEntry) -> None:
        if entry.submission is None:
            self._offer(self._places_with(entry))
            entry.remote_id = self.recruitment.remote_id
            return
        path = f"submissions/{entry.submission.remote_id}"
        if entry.kind == Kind.REWARD:
            call("POST", f"{path}/transition/", {"action": "APPROVE"}, spends=True)
        elif entry.kind == Kind.REJECTION:
            body = {"action": "REJECT", "message": entry.reason, "rejection_category": "OTHER"}
            call("POST", f"{path}/transition/", body, spends=True)
        elif entry.kind == Kind.RETURN:
            call("POST", f"{path}/request-return/", {"request_return_reasons": [entry.reason]}, spends=True)
        else:
            self._pay_bonus(entry, entry.submission)

    def shows(self, entry: LedgerEntry) -> bool:
        if entry.submission is None:
            if not self.recruitment.remote_id:
                return False
            study = self._study()
            entry.remote_id, published = study["id"], study["status"] != "UNPUBLISHED"
            return published and study["total_available_places"] >= self._places_with(entry)
        # A bonus carries no reference, so this one must be more than the ledger already accounts for.
        known = entry.submission.entries.filter(
            kind__in=LedgerEntry.BONUSES, amount=entry.amount, state=LedgerEntry.State.DONE
        )
        return _bonuses(entry.submission).count(entry.amount) > known.count()

    def bonuses_paid(self, submission: Submission) -> int:
        return sum(_bonuses(submission))

    def steer(self, state: str) -> None:
        if not self.recruitment.remote_id:
            return
        study, (action, origins) = self._study(), TRANSITIONS[state]
        if study["status"] == "PUBLISHING" and state != State.LIVE:
            raise Unavailable("Prolific is still publishing the study.")
        if state == State.LIVE and study["status"] == "AWAITING REVIEW":  # returns may have freed places
            taken = sum(status not in (Status.RETURNED, Status.REJECTED) for *_, status in self.submissions())
            origins = {study["status"]} if taken < study["total_available_places"] else set()
        if study["status"] in origins:
            call("POST", f"studies/{study['id']}/transition/", {"action": action})

    def submissions(self) -> Iterator[tuple[str, str, str]]:
        if not self.recruitment.remote_id:
            return
        exits = {code for outcome, code in self.recruitment.codes.items() if outcome != Outcome.FINISHED}
        for found in listing(f"submissions/?study={self.recruitment.remote_id}&ordering=started_at"):
            status = STATUSES.get(found["status"], Status.ACTIVE)
            asked = status == Status.SUBMITTED and found.get("study_code") in exits
            yield found["participant_id"], found["id"], Status.ASKED_BACK if asked else status

    def _study(self) -> dict[str, Any]:
        return call("GET", f"studies/{self.recruitment.remote_id}/")

    def _places_with(self, entry: LedgerEntry) -> int:
        """Places are set as a total, never added, so that a repeat buys none."""
        earlier = self.recruitment.entries.filter(state=LedgerEntry.State.DONE, pk__lt=entry.pk)
        return entry.places + earlier.aggregate(total=Sum("places", default=0))["total"]

    def _offer(self, places: int) -> None:
        terms = self.recruitment
        if not terms.remote_id:
            name = f"evalsite {terms.key}"  # finds the draft again if the answer to its creation was lost
            studies = listing(f"projects/{terms.project}/studies/?ordering=-date_created")
            draft = next((study for study in studies if study.get("internal_name") == name), None)
            terms.remote_id = (draft or call("POST", "studies/", self._draft(name, places)))["id"]
            terms.save(update_fields=["remote_id"])
        study, path = self._study(), f"studies/{terms.remote_id}/"
        if study["status"] == "UNPUBLISHED":
            call("PATCH", path, self._draft(study["internal_name"], places))  # as quoted, whoever edited it
            call("POST", f"{path}transition/", {"action": "PUBLISH"}, spends=True)
        elif study["total_available_places"] < places:
            call("PATCH", path, {"total_available_places": places}, spends=True)

    def _draft(self, name: str, places: int) -> dict[str, Any]:
        terms, cap = self.recruitment, self.recruitment.study.admission_cap
        return {
            "name": terms.study.title,
            "internal_name": name,
            "project": terms.project,
            "description": linebreaks(terms.description, autoescape=True),
            "external_study_url": terms.link + PARAMETERS,
            "prolific_id_option": "url_parameters",
            "total_available_places": places,
            "estimated_completion_time": terms.minutes,
            "maximum_allowed_time": terms.allowed_minutes,
            "reward": terms.reward,
            "device_compatibility": ["desktop", "tablet", "mobile"],
            "submissions_config": {"max_submissions_per_participant": 1, "max_concurrent_submissions": cap},
            "completion_codes": [_code(outcome, code) for outcome, code in terms.codes.items()],
            "filters": self._filters(),
        }

    def _filters(self) -> list[dict[str, Any]]:
        terms = self.recruitment
        filters = [
            {"filter_id": name, "selected_range": {"lower": least}}
            for name, least in (
                ("approval_rate", terms.min_approval_rate),
                ("approval_numbers", terms.min_approved),
            )
            if least
        ]
        earlier = Recruitment.objects.filter(
            study__in=[terms.study, *terms.shut_out.all()], api_url=self.api_url
        ).exclude(remote_id__in=["", terms.remote_id])
        if studies := list(earlier.values_list("remote_id", flat=True)):
            filters.append({"filter_id": "previous_studies_blocklist", "selected_values": studies})
        if terms.screeners:
            filters += call("GET", f"filter-sets/{terms.screeners}/")["filters"]
        return list({found["filter_id"]: found for found in filters}.values())  # the saved set wins

    def _pay_bonus(self, entry: LedgerEntry, submission: Submission) -> None:
        line = f"{submission.remote_id},{money.decimal(entry.amount)}"  # in pounds or dollars, here alone
        body = {"study_id": self.recruitment.remote_id, "csv_bonuses": line}
        bonus = call("POST", "submissions/bonus-payments/", body)
        if bonus.get("amount") != entry.amount:
            raise Declined("Prolific read the amount differently, so nothing was paid.")
        entry.remote_id, entry.fee = bonus["id"], math.ceil(bonus["total_amount"]) - entry.amount
        call("POST", f"bulk-bonus-payments/{bonus['id']}/pay/", spends=True)


def _bonuses(submission: Submission) -> list[int]:
    return call("GET", f"submissions/{submission.remote_id}/").get("bonus_payments") or []


def _code(outcome: str, code: str) -> dict[str, Any]:
    """No code approves by itself: codes are shared between participants, so one proves nothing."""
    if outcome == Outcome.FINISHED:
        return {"code": code, "code_type": "COMPLETED", "actions": [{"action": "MANUALLY_REVIEW"}]}
    return {
        "code": code,
        "code_type": "NO_CONSENT" if outcome == Outcome.DECLINED else "OTHER",
        "actions": [{"action": "REQUEST_RETURN", "return_reason": RETURN_REASON}],
    }
