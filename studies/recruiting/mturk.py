"""Amazon Mechanical Turk, through boto3."""

import os
import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any
from xml.sax.saxutils import escape

from studies.errors import Refusal
from studies.models import Participant
from studies.models.recruiting import LedgerEntry, Recruitment, Submission
from studies.recruiting import money, recruiter
from studies.recruiting.recruiter import Arrival, Declined, Unanswered, Unavailable, WayBack

Kind = LedgerEntry.Kind

BATCH = 9  # a HIT of ten assignments costs another 20%
PREVIEW = "ASSIGNMENT_ID_NOT_AVAILABLE"
QUESTION = (
    '<ExternalQuestion xmlns="http://mechanicalturk.amazonaws.com/AWSMechanicalTurkDataSchemas/'
    '2006-07-14/ExternalQuestion.xsd"><ExternalURL>{}</ExternalURL><FrameHeight>0</FrameHeight>'
    "</ExternalQuestion>"
)


@lru_cache
def _client(url: str, key: str, secret: str, session_token: str | None, timeout: float) -> Any:
    import boto3
    from botocore.config import Config

    # Left to itself, botocore would resend a payment whose answer was lost.
    config = Config(retries={"total_max_attempts": 1}, connect_timeout=timeout, read_timeout=timeout)
    session = boto3.Session(key, secret, session_token, "us-east-1")
    return session.client("mturk", endpoint_url=url, config=config)


class MTurk(recruiter.Recruiter):
    whole_rewards = True
    auto_approval_days = 30  # the longest that MTurk allows

    def __init__(self, recruitment: Recruitment) -> None:
        super().__init__(recruitment)
        api, site = ("-sandbox", "workersandbox") if recruitment.sandbox else ("", "www")
        chosen = os.environ.get("EVALSITE_MTURK_URL", "").rstrip("/")
        self.api_url = chosen or f"https://mturk-requester{api}.us-east-1.amazonaws.com"
        self.submit_origin = chosen or f"https://{site}.mturk.com"

    def arrival(self, query: Mapping[str, str]) -> Arrival:
        if query.get("assignmentId") == PREVIEW:
            return Arrival(recruitment=self.recruitment, preview=True)
        worker_id, assignment_id = recruiter.service_ids(query, "workerId", "assignmentId")
        if query.get("turkSubmitTo", "").rstrip("/") != self.submit_origin:
            raise Refusal("This link does not come from MTurk. Please open the HIT there.")
        return Arrival(worker_id, assignment_id, self.recruitment)

    def way_back(self, participant: Participant, earned: int) -> WayBack:
        if not earned:
            return WayBack(advice="Please return this HIT. That does not affect your approval rate.")
        fields = {"assignmentId": participant.submission_id, "code": participant.completion_code}
        url = f"{self.submit_origin}/mturk/externalSubmit"
        return WayBack("Submit the HIT", url, fields, advice="Submit the HIT now, or MTurk cannot pay you.")

    def balance(self) -> int:
        return money.minor(self._call("get_account_balance")["AvailableBalance"])

    def fee(self, amount: int, kind: str) -> int:
        masters = self.recruitment.masters and kind == Kind.REWARD
        return money.share(amount, 25 if masters else 20, 100)

    def batches(self, places: int) -> list[tuple[int, int]]:
        sizes = [min(BATCH, places - start) for start in range(0, places, BATCH)]
        return [(size, size * self.fee(self.recruitment.reward, Kind.REWARD)) for size in sizes]

    def send(self, entry: LedgerEntry) -> None:
        if (submission := entry.submission) is None:
            entry.remote_id = self._call("create_hit", **self._hit(entry))["HIT"]["HITId"]
        elif entry.kind == Kind.REWARD:
            rejected = submission.status == Submission.Status.REJECTED
            self._call("approve_assignment", AssignmentId=submission.remote_id, OverrideRejection=rejected)
        elif entry.kind == Kind.REJECTION:
            self._call("reject_assignment", AssignmentId=submission.remote_id, RequesterFeedback=entry.reason)
        else:
            self._call(
                "send_bonus",
                WorkerId=submission.worker_id,
                AssignmentId=submission.remote_id,
                BonusAmount=str(money.decimal(entry.amount)),
                Reason=f"{entry.reason} (Reference {entry.reference})",
                UniqueRequestToken=entry.token,
            )

    def shows(self, entry: LedgerEntry) -> bool:
        if entry.submission:
            return any(
                entry.reference in bonus.get("Reason", "") for bonus in self._bonuses(entry.submission)
            )
        hits = self._list("list_hits", "HITs")
        entry.remote_id = next((h["HITId"] for h in hits if h.get("RequesterAnnotation") == entry.token), "")
        return bool(entry.remote_id)

    def bonuses_paid(self, submission: Submission) -> int:
        return sum(money.minor(bonus["BonusAmount"]) for bonus in self._bonuses(submission))

    def steer(self, state: str) -> None:
        days = self.recruitment.days if state == Recruitment.State.LIVE else -1
        expiry = datetime.now(UTC) + timedelta(days=days)
        for hit in self._hit_ids():
            self._call("update_expiration_for_hit", HITId=hit, ExpireAt=expiry)

    def submissions(self) -> Iterator[tuple[str, str, str]]:
        for hit in self._hit_ids():
            for found in self._list("list_assignments_for_hit", "Assignments", HITId=hit):
                yield found["WorkerId"], found["AssignmentId"], found["AssignmentStatus"].lower()

    def _bonuses(self, submission: Submission) -> Iterator[dict[str, Any]]:
        return self._list("list_bonus_payments", "BonusPayments", AssignmentId=submission.remote_id)

    def _hit_ids(self) -> list[str]:
        hits = self.recruitment.entries.filter(kind=Kind.PLACES).exclude(remote_id="")
        return list(hits.values_list("remote_id", flat=True))

    def _hit(self, entry: LedgerEntry) -> dict[str, Any]:
        terms = self.recruitment
        return {
            "Title": terms.study.title[:128],
            "Description": terms.description,
            "Keywords": "chat, conversation, research, survey",
            "Question": QUESTION.format(escape(terms.link)),
            "Reward": str(money.decimal(terms.reward)),
            "MaxAssignments": entry.places,
            "LifetimeInSeconds": terms.days * 86_400,
            "AssignmentDurationInSeconds": terms.allowed_minutes * 60,
            "AutoApprovalDelayInSeconds": self.auto_approval_days * 86_400,
            "QualificationRequirements": list(self._qualifications()),
            "RequesterAnnotation": entry.token,
            "UniqueRequestToken": entry.token,
        }

    def _qualifications(self) -> Iterator[dict[str, Any]]:
        def need(type_id: str, comparator: str, **values: Any) -> dict[str, Any]:
            return {"QualificationTypeId": type_id.zfill(20), "Comparator": comparator, **values}

        terms = self.recruitment
        if countries := terms.countries.upper().replace(",", " ").split():
            yield need("71", "In", LocaleValues=[{"Country": country} for country in countries])
        if terms.sandbox:  # nobody has a record or a title there
            return
        for type_id, least in (("L0", terms.min_approval_rate), ("40", terms.min_approved)):
            if least:
                yield need(type_id, "GreaterThanOrEqualTo", IntegerValues=[least])
        if terms.masters:
            yield need("2F1QJWKUDD8XADTFD2Q0G6UTO95ALH", "Exists")

    def _list(self, operation: str, key: str, **arguments: Any) -> Iterator[dict[str, Any]]:
        while True:
            page = self._call(operation, MaxResults=100, **arguments)
            yield from page.get(key, [])
            if not page.get("NextToken"):
                return
            arguments["NextToken"] = page["NextToken"]

    def _call(self, operation: str, **arguments: Any) -> Any:
        from botocore import exceptions as errors

        key, secret = map(recruiter.credential, ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"))
        token = recruiter.credential("AWS_SESSION_TOKEN") if os.environ.get("AWS_SESSION_TOKEN") else None
        client = _client(self.api_url, key, secret, token, recruiter.TIMEOUT_SECONDS)
        for pause in (0, *recruiter.THROTTLE_PAUSES):
            time.sleep(pause)
            try:
                return getattr(client, operation)(**arguments)
            except (errors.EndpointConnectionError, errors.ConnectTimeoutError):
                raise Unavailable("MTurk cannot be reached.") from None
            except errors.BotoCoreError:
                raise Unanswered("MTurk did not answer.") from None
            except errors.ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] >= 500:
                    raise Unanswered("MTurk answered with a fault of its own.") from None
                if error.response["Error"].get("Code") != "ThrottlingException":
                    said = error.response["Error"].get("Message", "")
                    raise Declined(f"MTurk says: {recruiter.without(said, key, secret, token)}") from None
        raise Unavailable("MTurk asks for fewer requests.")
