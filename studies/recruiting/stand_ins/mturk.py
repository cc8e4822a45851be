"""MTurk's requester API, and the page on which a worker previews, accepts and submits a HIT."""

import json
import re
import secrets
import time
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, urlencode
from xml.etree import ElementTree

from django.utils.html import format_html, format_html_join

from studies.recruiting import money
from studies.recruiting.stand_ins.server import Failure, Reply, Request, StandIn

Data = dict[str, Any]

LENGTHS = {
    "Title": 128,
    "Description": 2000,
    "Keywords": 1000,
    "RequesterAnnotation": 255,
    "Question": 65_535,
    "UniqueRequestToken": 64,
    "RequesterFeedback": 1024,
    "QualificationRequirements": 10,
}
RANGES = {
    "LifetimeInSeconds": (30, 31_536_000),
    "AssignmentDurationInSeconds": (30, 31_536_000),
    "AutoApprovalDelayInSeconds": (0, 2_592_000),
    "MaxResults": (1, 100),
}
MASTERS = "2F1QJWKUDD8XADTFD2Q0G6UTO95ALH"
QUALIFICATIONS = {MASTERS, *(suffix.zfill(20) for suffix in ("71", "40", "L0", "60"))}


def need(
    holds: Any, message: str, code: str = "ParameterValidationError", kind: str = "RequestError"
) -> None:
    if not holds:
        body = {"__type": kind, "Message": message, "TurkErrorCode": f"AWS.MechanicalTurk.{code}"}
        raise Failure(Reply(body, 400))


def new_id() -> str:
    return f"A{secrets.token_hex(7).upper()}"


def _cents(text: str) -> int:
    need(re.fullmatch(r"\d+(\.\d\d?)?", text), f"{text} is not an amount in dollars.")
    return money.minor(text)


class MTurkStandIn(StandIn):
    name = "MTurk"

    def __init__(self) -> None:
        super().__init__()
        self.balance, self.page_size = 1_000_000, 100
        self.hits: dict[str, Data] = {}
        self.assignments: dict[str, Data] = {}
        self.bonuses: list[Data] = []
        self.tokens: dict[str, str] = {}
        self.paid: list[tuple[str, int]] = []  # each worker and amount

    def route(self, request: Request) -> tuple[str, Callable[[], Reply]]:
        operation = request.headers.get("X-Amz-Target", "").removeprefix("MTurkRequesterServiceV20170117.")
        return operation, partial(self._api, operation, request) if operation else partial(
            self._site, request
        )

    def throttled(self) -> Reply:
        return Reply({"__type": "ThrottlingException", "message": "Rate exceeded"}, 400)

    def _api(self, operation: str, request: Request) -> Reply:
        signed = "/us-east-1/mturk-requester/aws4_request" in request.headers.get("Authorization", "")
        need(signed, "The request is not signed.", kind="UnrecognizedClientException")
        need(hasattr(self, operation) and operation[0].isupper(), operation, kind="UnknownOperationException")
        given = json.loads(request.body or "{}")
        for name, value in given.items():
            need(name not in LENGTHS or len(value) <= LENGTHS[name], f"{name} is too long.")
            need(
                name not in RANGES or RANGES[name][0] <= value <= RANGES[name][1], f"{name} is out of range."
            )
        return Reply(getattr(self, operation)(given) or {})

    def _spend(self, cost: int, given: Data, made: str, repeated: str) -> None:
        token = given.get("UniqueRequestToken") or new_id()
        need(token not in self.tokens, f"This token was used for {self.tokens.get(token)}.", repeated)
        need(cost <= self.balance, "This Requester has insufficient funds.", "InsufficientFunds")
        self.tokens[token], self.balance = made, self.balance - cost

    def _listed(self, key: str, rows: list[Data], given: Data) -> Data:
        start = int(given.get("NextToken", 0))
        page = rows[start : start + min(given.get("MaxResults", 10), self.page_size)]
        return {key: page, "NumResults": len(page)} | ({"NextToken": str(start + len(page))} if page else {})

    def _hit(self, hit_id: str) -> Data:
        need(hit_id in self.hits, f"Hit {hit_id} does not exist.", "HITDoesNotExist")
        return self.hits[hit_id]

    def _assignment(self, given: Data, *statuses: str) -> Data:
        found = self.assignments.get(given["AssignmentId"], {})
        need(found.get("AssignmentStatus"), "The assignment does not exist.", "AssignmentDoesNotExist")
        allowed = not statuses or found["AssignmentStatus"] in statuses
        need(allowed, f"This can be called with a status of: {statuses}", "InvalidAssignmentState")
        return found

    def GetAccountBalance(self, given: Data) -> Data:
        return {"AvailableBalance": str(money.decimal(self.balance))}

    def CreateHIT(self, given: Data) -> Data:
        link = ElementTree.fromstring(given["Question"]).findtext("{*}ExternalURL", "")
        need(re.match(r"https://|http://(127\.0\.0\.1|localhost)[:/]", link), "ExternalURL must use HTTPS.")
        asked = {found["QualificationTypeId"] for found in given.get("QualificationRequirements", [])}
        need(asked <= QUALIFICATIONS, "No such qualification.", "QualificationTypeDoesNotExist")
        reward, places, hit_id = _cents(given["Reward"]), given.get("MaxAssignments", 1), new_id()
        fee = money.share(reward, 20 + 20 * (places >= 10) + 5 * (MASTERS in asked), 100)
        self._spend(places * (reward + fee), given, hit_id, "HitAlreadyExists")
        expiry = time.time() + given["LifetimeInSeconds"]
        self.hits[hit_id] = given | {"HITId": hit_id, "Expiration": expiry, "link": link}
        return {"HIT": self.hits[hit_id]}

    def ListHITs(self, given: Data) -> Data:
        return self._listed("HITs", list(self.hits.values()), given)

    def UpdateExpirationForHIT(self, given: Data) -> None:
        self._hit(given["HITId"])["Expiration"] = given["ExpireAt"]

    def ListAssignmentsForHIT(self, given: Data) -> Data:
        taken = self._taken(self._hit(given["HITId"]))
        return self._listed("Assignments", [found for found in taken if found["AssignmentStatus"]], given)

    def ApproveAssignment(self, given: Data) -> None:
        found = self._assignment(given, "Rejected" if given.get("OverrideRejection") else "Submitted")
        found["AssignmentStatus"] = "Approved"
        self.paid.append((found["WorkerId"], _cents(self.hits[found["HITId"]]["Reward"])))

    def RejectAssignment(self, given: Data) -> None:
        need(given["RequesterFeedback"], "RequesterFeedback is needed.")
        self._assignment(given, "Submitted").update(given, AssignmentStatus="Rejected")

    def SendBonus(self, given: Data) -> None:
        need(self._assignment(given)["WorkerId"] == given["WorkerId"], "That is another worker's assignment.")
        amount = _cents(given["BonusAmount"])
        need(amount and given["Reason"], "A bonus needs an amount and a reason.")
        self._spend(amount + money.share(amount, 20, 100), given, "a bonus", "DuplicateRequest")
        self.bonuses.append(given)
        self.paid.append((given["WorkerId"], amount))

    def ListBonusPayments(self, given: Data) -> Data:
        paid = [bonus for bonus in self.bonuses if bonus["AssignmentId"] == given["AssignmentId"]]
        return self._listed("BonusPayments", paid, given)

    # The worker's side

    def _taken(self, hit: Data) -> list[Data]:
        return [found for found in self.assignments.values() if found["HITId"] == hit["HITId"]]

    def on_offer(self) -> list[Data]:
        unexpired = [hit for hit in self.hits.values() if hit["Expiration"] > time.time()]
        return [hit for hit in unexpired if len(self._taken(hit)) < hit["MaxAssignments"]]

    def accept(self, worker_id: str, assignment_id: str = "") -> str:
        """Take a HIT, or one that somebody returned, and give the address that its frame shows."""
        self.assignments.pop(assignment_id, None)
        hit, assignment_id = self.on_offer()[0], assignment_id or new_id()
        found = {"AssignmentId": assignment_id, "WorkerId": worker_id, "HITId": hit["HITId"]}
        self.assignments[assignment_id] = found | {"AssignmentStatus": ""}
        return self._framed(hit, assignmentId=assignment_id, workerId=worker_id)

    def _framed(self, hit: Data, **ids: str) -> str:
        return f"{hit['link']}&{urlencode({'hitId': hit['HITId'], 'turkSubmitTo': self.url, **ids})}"

    def _site(self, request: Request) -> Reply:
        if (request.method, request.path) == ("POST", "/mturk/externalSubmit"):
            form = dict(parse_qsl(request.body.decode()))
            found = self.assignments.get(form.get("assignmentId", ""))
            if not found or found["AssignmentStatus"] or len(form) < 2:
                return self.page("There was a problem submitting your results for this HIT.", 400)
            found.update(AssignmentStatus="Submitted", Answer=json.dumps(form))
            return self.page("Your HIT was submitted.")
        if (request.method, request.path) == ("POST", "/accept") and self.on_offer():
            return Reply("", 303, {"Location": f"/?{urlencode({'frame': self.accept(new_id())})}"})
        frame = (
            '<iframe title="HIT" src="{}" sandbox="allow-scripts allow-forms allow-same-origin" {}></iframe>'
        )
        size = format_html('style="width: 100%; height: {}vh"', 80)
        if (link := request.query.get("frame", "")).startswith(
            tuple(hit["link"] for hit in self.hits.values())
        ):
            return self.page(format_html(frame, link, size))
        previews = [
            (self._framed(hit, assignmentId="ASSIGNMENT_ID_NOT_AVAILABLE"), size) for hit in self.on_offer()
        ]
        accept = '<form method="post" action="/accept"><button>Accept as a new worker</button></form>'
        return self.page(format_html_join("", accept + frame, previews[:1]) or "No HIT is on offer.")
