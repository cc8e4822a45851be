"""Prolific's API, and the pages on which a participant starts and completes a study."""

import json
import math
import re
import secrets
from collections.abc import Callable
from functools import partial
from http.cookies import SimpleCookie
from typing import Any

from django.utils.html import format_html_join

from studies.recruiting import money
from studies.recruiting.stand_ins.server import Failure, Reply, Request, StandIn

Data = dict[str, Any]

ROUTES = {
    "GET projects/(\\w+)/": "get_project",
    "GET projects/(\\w+)/studies/": "list_studies",
    "GET workspaces/(\\w+)/balance/": "get_balance",
    "GET filter-sets/(\\w+)/": "get_filter_set",
    "POST study-cost-calculator/": "calculate",
    "POST studies/": "create_study",
    "GET studies/(\\w+)/": "get_study",
    "PATCH studies/(\\w+)/": "update_study",
    "POST studies/(\\w+)/transition/": "move_study",
    "GET submissions/": "list_submissions",
    "POST submissions/bonus-payments/": "set_up_bonuses",
    "GET submissions/(\\w+)/": "get_submission",
    "POST submissions/(\\w+)/transition/": "move_submission",
    "POST submissions/(\\w+)/request-return/": "request_return",
    "POST bulk-bonus-payments/(\\w+)/pay/": "pay_bonuses",
}
REQUIRED = (
    "name description external_study_url prolific_id_option total_available_places "
    "estimated_completion_time reward completion_codes project"
)
MOVES = {
    "PUBLISH": ({"UNPUBLISHED"}, "ACTIVE"),
    "PAUSE": ({"ACTIVE"}, "PAUSED"),
    "START": ({"PAUSED", "AWAITING REVIEW"}, "ACTIVE"),
    "STOP": ({"ACTIVE", "PAUSED"}, "COMPLETED"),
}


def error(status: int, detail: str) -> Reply:
    return Reply(
        {"error": {"status": status, "error_code": 140_000, "title": "Error", "detail": detail}}, status
    )


def need(holds: Any, detail: str, status: int = 400) -> None:
    if not holds:
        raise Failure(error(status, detail))


def new_id() -> str:
    return secrets.token_hex(12)


def _found(rows: dict[str, Data], key: str) -> Data:
    need(key in rows, "Not found.", 404)
    return rows[key]


def _with_fee(amount: int) -> int:
    return amount + money.share(amount, 1, 3)


class ProlificStandIn(StandIn):
    name = "Prolific"

    def __init__(self, currency: str = "USD") -> None:
        super().__init__()
        self.token, self.currency, self.balance, self.page_size = "stand-in-token", currency, 1_000_000, 100
        self.studies: dict[str, Data] = {}
        self.submissions: dict[str, Data] = {}
        self.bulk_bonuses: dict[str, Data] = {}
        self.paid: list[tuple[str, int]] = []  # each participant and amount

    def route(self, request: Request) -> tuple[str, Callable[[], Reply]]:
        if not request.path.startswith("/api/v1/"):
            return "", partial(self._site, request)
        need(request.headers.get("Authorization") == f"Token {self.token}", "Invalid token.", 401)
        given = request.query | json.loads(request.body or "{}")
        for pattern, operation in ROUTES.items():
            if match := re.fullmatch(pattern, f"{request.method} {request.path.removeprefix('/api/v1/')}"):
                return operation, partial(getattr(self, operation), given, *match.groups())
        raise Failure(error(404, "Not found."))

    def throttled(self) -> Reply:
        return error(429, "Request was throttled.")

    def _spend(self, cost: int) -> None:
        need(cost <= self.balance, "Insufficient funds.")
        self.balance -= cost

    def _listed(self, rows: list[Data], given: Data) -> Reply:
        size, number = min(int(given.get("page_size", 20)), self.page_size), int(given.get("page", 1))
        need(number == 1 or (number - 1) * size < len(rows), "Invalid page.", 404)
        following = f"?page={number + 1}" if number * size < len(rows) else None
        return Reply({"results": rows[(number - 1) * size :][:size], "_links": {"next": {"href": following}}})

    def get_project(self, given: Data, project: str) -> Reply:
        return Reply({"id": project, "workspace": "workspace1"})

    def get_balance(self, given: Data, workspace: str) -> Reply:
        return Reply({"currency_code": self.currency, "available_balance": self.balance})

    def get_filter_set(self, given: Data, key: str) -> Reply:
        return Reply({"id": key, "filters": [{"filter_id": "fluent-languages", "selected_values": ["19"]}]})

    def calculate(self, given: Data) -> Reply:
        return Reply({"total_cost": _with_fee(given["reward"] * given["total_available_places"])})

    def list_studies(self, given: Data, project: str) -> Reply:
        return self._listed([study for study in self.studies.values() if study["project"] == project], given)

    def get_study(self, given: Data, key: str) -> Reply:
        return Reply(_found(self.studies, key))

    def create_study(self, given: Data) -> Reply:
        for name in REQUIRED.split():
            need(given.get(name), f"{name} is required.")
        minutes, codes = given["estimated_completion_time"], given["completion_codes"]
        least = 2 + 2 * minutes + 2 * math.sqrt(minutes)
        need(given.get("maximum_allowed_time", least) >= least, "maximum_allowed_time is too short.")
        need(isinstance(given["reward"], int), "reward is in cents.")
        need(given["reward"] * 60 >= minutes * {"GBP": 600, "USD": 800}[self.currency], "reward is too low.")
        need(len({code["code"] for code in codes}) == len(codes), "Completion codes must differ.")
        for action in (action for code in codes for action in code["actions"]):
            need(action["action"] != "REQUEST_RETURN" or action.get("return_reason"), "Give a return_reason.")
        study = given | {"id": new_id(), "status": "UNPUBLISHED"}
        self.studies[study["id"]] = study
        return Reply(study, 201)

    def update_study(self, given: Data, key: str) -> Reply:
        study = _found(self.studies, key)
        if study["status"] != "UNPUBLISHED":
            need(set(given) == {"total_available_places"}, "A published study can only get more places.")
            more = given["total_available_places"] - study["total_available_places"]
            need(more >= 0, "Places can only be increased.")
            self._spend(_with_fee(more * study["reward"]))
            if more and study["status"] != "PAUSED":
                study["status"] = "ACTIVE"
        study.update(given)
        return Reply(study)

    def move_study(self, given: Data, key: str) -> Reply:
        study, (origins, status) = _found(self.studies, key), MOVES[given["action"]]
        need(study["status"] in origins, f"A study that is {study['status']} cannot {given['action']}.")
        if given["action"] == "PUBLISH":
            self._spend(_with_fee(study["total_available_places"] * study["reward"]))
        study["status"] = status
        return Reply(study)

    def list_submissions(self, given: Data) -> Reply:
        names = {
            "id": "id",
            "participant_id": "participant",
            "status": "status",
            "study_code": "entered_code",
        }
        rows = self._submissions_of(_found(self.studies, given.get("study", "")))
        return self._listed([{name: row[source] for name, source in names.items()} for row in rows], given)

    def get_submission(self, given: Data, key: str) -> Reply:
        return Reply(_found(self.submissions, key))

    def move_submission(self, given: Data, key: str) -> Reply:
        found = _found(self.submissions, key)
        if given["action"] == "REJECT":
            need(len(given.get("message", "")) >= 100 and given.get("rejection_category"), "Give a reason.")
            need(found["status"] == "AWAITING REVIEW", f"The submission is {found['status']}.")
            found.update(status="REJECTED", message=given["message"])
        elif found["status"] != "APPROVED":
            need(found["status"] in ("AWAITING REVIEW", "REJECTED"), f"The submission is {found['status']}.")
            found["status"] = "APPROVED"
            self.paid.append((found["participant"], self.studies[found["study_id"]]["reward"]))
        return Reply(found)

    def request_return(self, given: Data, key: str) -> Reply:
        need(given.get("request_return_reasons"), "Give a reason.")
        _found(self.submissions, key)["return_requested"] = True
        return Reply(self.submissions[key])

    def set_up_bonuses(self, given: Data) -> Reply:
        ours = {row["id"] for row in self._submissions_of(_found(self.studies, given["study_id"]))}
        lines = [line.partition(",")[::2] for line in given["csv_bonuses"].splitlines()]
        for key, amount in lines:
            need(key in ours and re.fullmatch(r"\d+(\.\d\d?)?", amount), f"{key},{amount} is not valid.")
        total = sum(money.minor(amount) for _, amount in lines)
        bulk = {"id": new_id(), "amount": total, "vat": 0, "total_amount": _with_fee(total), "lines": lines}
        self.bulk_bonuses[str(bulk["id"])] = bulk
        return Reply(bulk | {"fees": _with_fee(total) - total}, 201)

    def pay_bonuses(self, given: Data, key: str) -> Reply:
        """As on Prolific, asking twice pays twice."""
        bulk = _found(self.bulk_bonuses, key)
        self._spend(bulk["total_amount"])
        for submission_id, amount in bulk["lines"]:
            self.submissions[submission_id]["bonus_payments"].append(money.minor(amount))
            self.paid.append((self.submissions[submission_id]["participant"], money.minor(amount)))
        return Reply({}, 202)

    # The participant's side

    def _submissions_of(self, study: Data) -> list[Data]:
        return [found for found in self.submissions.values() if found["study_id"] == study["id"]]

    def _free(self, study: Data) -> int:
        statuses = [found["status"] for found in self._submissions_of(study)]
        freed = ("RETURNED", "TIMED-OUT", "REJECTED")
        return study["total_available_places"] - sum(status not in freed for status in statuses)

    def on_offer(self) -> list[Data]:
        return [study for study in self.studies.values() if study["status"] == "ACTIVE" and self._free(study)]

    def accept(self, participant: str, study: Data | None = None) -> str:
        """Take a place, and give the address that Prolific opens."""
        study, key = study or self.on_offer()[-1], new_id()
        found = {"id": key, "participant": participant, "study_id": study["id"], "status": "ACTIVE"}
        self.submissions[key] = found | {"entered_code": None, "bonus_payments": []}
        values = {"PROLIFIC_PID": participant, "STUDY_ID": study["id"], "SESSION_ID": key}
        return re.sub(r"\{\{%(\w+)%\}\}", lambda match: values[match[1]], study["external_study_url"])

    def complete(self, key: str, code: str) -> None:
        found = self.submissions[key]
        study = self.studies[found["study_id"]]
        entered = [known for known in study["completion_codes"] if known["code"] == code]
        asked = any(action["action"] == "REQUEST_RETURN" for known in entered for action in known["actions"])
        found.update(status="AWAITING REVIEW", entered_code=code, return_requested=asked)
        if not self._free(study) and all(row["status"] != "ACTIVE" for row in self._submissions_of(study)):
            study["status"] = "AWAITING REVIEW"

    def _site(self, request: Request) -> Reply:
        cookie = SimpleCookie(request.headers.get("Cookie", "")).get("submission")
        mine = self.submissions.get(cookie.value if cookie else "", {})
        offered = {f"/take/{study['id']}": study for study in self.on_offer()}
        if request.method == "POST" and request.path in offered:
            link = self.accept(new_id(), offered[request.path])
            remember = f"submission={list(self.submissions)[-1]}; Path=/"
            return Reply("", 303, {"Location": link, "Set-Cookie": remember})
        if request.path == "/submissions/complete" and mine.get("status") == "ACTIVE":
            self.complete(mine["id"], request.query.get("cc", "NOCODE"))
        if (request.method, request.path) == ("POST", "/return") and mine.get("return_requested"):
            mine.update(status="RETURNED", return_requested=False)
        forms = [(path, study["name"], "Take part as a new participant") for path, study in offered.items()]
        if mine.get("return_requested"):
            forms.insert(0, ("/return", "The researcher asks you to return your submission.", "Return it"))
        form = '<form method="post" action="{}"><p>{} <button>{}</button></p></form>'
        status = format_html_join("", "<p>Your last submission: {}</p>", [[mine["status"]]] if mine else [])
        return self.page(status + format_html_join("", form, forms) or "No study is on offer.")
