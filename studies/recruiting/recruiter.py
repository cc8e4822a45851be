"""What the site needs of a recruiter. A default here is that of one with no service to call."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from studies.errors import Refusal
from studies.models import Participant
from studies.models.recruiting import LedgerEntry, Recruitment, Submission

TIMEOUT_SECONDS = 20.0
THROTTLE_PAUSES = (0.25, 0.5, 1, 2, 4)  # seconds


class RecruiterError(Refusal):
    """Its text holds no credential."""


class Declined(RecruiterError):
    """The service said no, and did nothing."""


class Unavailable(RecruiterError):
    """No money moved, and a later try may work."""


class Unanswered(RecruiterError):
    """The service may or may not have acted."""


@dataclass(frozen=True)
class Arrival:
    worker_id: str = ""
    submission_id: str = ""  # with the worker's id, proof enough to resume a place
    recruitment: Recruitment | None = None
    preview: bool = False
    doubt: str = ""  # why they may resume a place, but not take a new one

    @property
    def simulated(self) -> bool:
        return bool(self.recruitment and self.recruitment.simulated)


@dataclass(frozen=True)
class WayBack:
    """How the last screen hands a participant back: by a link, or by a form if it has fields."""

    label: str = ""
    url: str = ""
    fields: dict[str, str] = field(default_factory=dict)
    code: str = ""  # their own, if it is what they are paid by
    service_code: str = ""  # to type in at the service, should the link fail
    advice: str = ""


class Recruiter(ABC):
    api_url = ""
    submit_origin = ""  # where the last screen may post a form
    remote = True  # it has a service that holds places and moves money
    asks_back = False  # a submission can be sent back, and still get a bonus
    whole_rewards = False  # it can pay nobody less than the reward
    auto_approval_days = 0
    least_hourly: Mapping[str, int] = {}

    def __init__(self, recruitment: Recruitment) -> None:
        self.recruitment = recruitment

    @abstractmethod
    def arrival(self, query: Mapping[str, str]) -> Arrival:
        """Read the link that somebody came by, without calling the service. Raises `Refusal`."""

    @abstractmethod
    def way_back(self, participant: Participant, earned: int) -> WayBack: ...

    def doubt(self, arrival: Arrival) -> str:
        """Why the service does not vouch for an arrival, in words for them."""
        return ""

    def balance(self) -> int | None:
        """What the account holds. Raises `RecruiterError` if it cannot be used for this recruitment."""
        return None

    def fee(self, amount: int, kind: str) -> int:
        return 0

    def batches(self, places: int) -> list[tuple[int, int]]:
        """How places are ordered: the size and the fee of each order."""
        return [(places, 0)]

    def send(self, entry: LedgerEntry) -> None:  # noqa: B027
        """Carry out an entry, once. It may set the entry's `remote_id` and `fee`."""

    def shows(self, entry: LedgerEntry) -> bool:
        """Whether the service's own records hold these places or this bonus. It may set `remote_id`."""
        return False

    def bonuses_paid(self, submission: Submission) -> int:
        """Their sum in the service's own records."""
        return 0

    def steer(self, state: str) -> None:  # noqa: B027
        """Offer the places, or stop offering them. Repeating this does no harm."""

    def submissions(self) -> Iterator[tuple[str, str, str]]:
        """The worker's id, the service's id and the `Submission.Status` of each."""
        return iter(())


def credential(name: str) -> str:
    value = os.environ.get(name, "").strip()
    if not re.fullmatch(r"[!-~]+", value):  # a library would quote a malformed one in its error
        raise Unavailable(f"Set {name} in the site's environment, and restart the site.")
    return value


def service_ids(query: Mapping[str, str], *names: str) -> list[str]:
    ids = [query.get(name, "") for name in names]
    if not all(re.fullmatch(r"[A-Za-z0-9]{1,64}", value) for value in ids):
        raise Refusal("This link is incomplete. Please open the study from the site where you accepted it.")
    return ids


def without(text: str, *secrets: str | None) -> str:
    """A service's error, fit to be shown: some quote the request, credentials and all."""
    for secret in filter(None, secrets):
        text = text.replace(secret, "[hidden]")
    return text[:500]
