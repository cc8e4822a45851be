"""Letting people in. Nothing is stored, and no place is held, before a choice on the consent page."""

import math
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property

from django.conf import settings
from django.db.models import Count, F, Max, Q, Sum
from django.utils import timezone
from django.utils.crypto import salted_hmac

from studies.chat import assignment
from studies.errors import Refusal
from studies.judging import tasks as judging
from studies.models import Outcome, Participant, Snapshot, Stage, Study
from studies.models.recruiting import Recruitment
from studies.path import progress
from studies.recruiting.recruiter import Arrival


class NotNow(Refusal):
    """A recruited worker may wait and try again, or give up and have that recorded."""


@dataclass(frozen=True)
class Application:
    study_id: int
    nonce: str  # made by the browser, so that a repeated request finds the same participant
    consents: bool
    consent_version: str
    address: str = ""
    simulated: bool = False
    arrival: Arrival = field(default_factory=Arrival)
    gives_up: bool = False  # rather than wait for a study that is busy or not open

    @cached_property
    def key(self) -> str:
        return _digest("participant", f"{self.study_id}:{self.nonce}")


def _digest(purpose: str, text: str) -> str:
    return salted_hmac(purpose, text, algorithm="sha256").hexdigest()[:32]


def consent_version(study: Study) -> str:
    return _digest("consent", study.consent)


def closed_reason(study: Study, simulated: bool, arrival: Arrival) -> str | None:
    # Whoever accepted a place at a service before it was paused there is still let in.
    source = arrival.recruitment
    link_state = source.state if source and source.service == Recruitment.Service.LINK else ""
    if simulated:
        return None
    if study.status == Study.Status.CLOSED or link_state == Recruitment.State.STOPPED:
        return "This study has ended."
    if study.status != Study.Status.OPEN or link_state == Recruitment.State.PAUSED:
        return "This study is not open at the moment."
    return None


def occupancy(study: Study) -> tuple[int, int]:
    """How many people are inside, and how many places are left for newcomers."""
    inside = study.participants.filter(stage__in=set(Stage) - {Stage.DONE}, simulated=False).aggregate(
        people=Count("pk"),
        promised=Sum(study.per_participant - F("completed"), filter=~Q(stage=Stage.AFTER), default=0),
        placed=Count("pk", filter=Q(stage__in=[Stage.CHAT, Stage.RATING])),
    )
    # What those inside have still to do is kept for them, so that they can finish.
    free = sum(assignment.free_seats(study)) if study.kind == Study.Kind.CHAT else judging.free_places(study)
    return inside["people"], free - (inside["promised"] - inside["placed"])


def newcomers_needed(study: Study) -> int:
    inside, places = occupancy(study)
    people = math.ceil(places / study.per_participant)
    if places > 0 and study.kind == Study.Kind.CHAT:
        return max(people, assignment.people_needed(study, assignment.free_seats(study)) - inside)
    return people


def admit(applications: list[Application]) -> list[Participant | Exception]:
    """Give each application its participant, new or returning, or its refusal."""
    doors = {
        study.pk: _Door(study, [found for found in applications if found.study_id == study.pk])
        for study in Study.objects.filter(pk__in={application.study_id for application in applications})
    }
    results: list[Participant | Exception] = []
    for application in applications:
        try:
            results.append(doors[application.study_id].admit(application))
        except Refusal as refusal:
            results.append(refusal)
    return results


class _Door:
    """One study's counts and earlier visitors, read once for all the applications that came together."""

    def __init__(self, study: Study, applications: list[Application]) -> None:
        self.study, self.now = study, timezone.now()
        self.consent = Snapshot.keep(study.consent)
        self.last_number = study.participants.aggregate(last=Max("number"))["last"] or 0
        self.inside, self.places = occupancy(study)
        self.recent: dict[str, int] = {}
        workers = {application.arrival.worker_id for application in applications} - {""}
        same = Q(key__in=[application.key for application in applications]) | Q(worker_id__in=workers)
        # The study is compared here, so that the database goes by the two selective indexes.
        known = list(Participant.objects.filter(same))
        self.earlier = [participant for participant in known if participant.study_id == study.pk]
        veterans = [found for found in known if found.study_id != study.pk and found.took_part]
        self.shut_out: set[tuple[int, str]] = set()
        if veterans:
            rules = Recruitment.shut_out.through.objects.filter(recruitment__study=study)
            self.shut_out = {
                (recruitment_id, veteran.worker_id)
                for recruitment_id, study_id in rules.values_list("recruitment", "study")
                for veteran in veterans
                if veteran.study_id == study_id
            }

    def admit(self, application: Application) -> Participant:
        study, arrival = self.study, application.arrival
        if returning := self._returning(application):
            return returning
        if arrival.doubt:
            raise Refusal(arrival.doubt)
        outcome = self._way_out(application)
        address = _digest("address", application.address)
        self._count_address(application, address)
        self.last_number += 1
        participant = Participant.objects.create(
            study=study,
            number=self.last_number,
            key=application.key,
            simulated=application.simulated,
            address=address,
            joined_at=self.now,
            consent_id=self.consent if application.consents and outcome != Outcome.INELIGIBLE else None,
            worker_id=arrival.worker_id,
            submission_id=arrival.submission_id,
            recruitment=arrival.recruitment,
        )
        self.earlier.append(participant)
        if outcome:
            progress.finish(participant, outcome)
        else:
            progress.begin(participant)
            if not application.simulated:
                self.inside, self.places = self.inside + 1, self.places - study.per_participant
        return participant

    def _namesakes(self, arrival: Arrival) -> list[Participant]:
        return [found for found in self.earlier if arrival.worker_id and found.worker_id == arrival.worker_id]

    def _returning(self, application: Application) -> Participant | None:
        arrival, key = application.arrival, application.key
        namesakes = self._namesakes(arrival)
        proven = [found for found in namesakes if found.submission_id == arrival.submission_id]
        for participant in self.earlier:
            if participant.key == key:
                return participant
        if namesakes and not arrival.submission_id:
            raise Refusal(
                "This id has already been used here. To go on, use the browser that you started in."
            )
        return proven[0] if proven else None

    def _way_out(self, application: Application) -> Outcome | None:
        """Why a newcomer's part ends at the door, if it does. Those who need no record are refused."""
        arrival, simulated = application.arrival, application.simulated
        recruitment_id = arrival.recruitment and arrival.recruitment.pk
        repeats = any(
            not found.simulated and found.outcome != Outcome.DECLINED for found in self._namesakes(arrival)
        )
        if not simulated and (repeats or (recruitment_id, arrival.worker_id) in self.shut_out):
            return Outcome.INELIGIBLE
        declines = not (application.consents or application.gives_up)
        obstacle = closed_reason(self.study, simulated, arrival)
        if not (obstacle or simulated or declines) and self.inside >= self.study.admission_cap:
            obstacle = "The study is busy right now. Please try again in a few minutes."
        if obstacle and not arrival.worker_id:
            raise Refusal(obstacle)
        if obstacle and application.consents:
            raise NotNow(obstacle)
        if application.gives_up:
            if not obstacle:
                raise Refusal("The study can take you now. Please reload the page.")
            return Outcome.STUDY_FULL
        if application.consent_version != consent_version(self.study):
            raise Refusal("The consent text has changed. Please reload the page and read it again.")
        if declines:
            return Outcome.DECLINED
        if self.places > 0 or simulated:
            return None
        if not arrival.worker_id:
            raise Refusal("This study has no free place. Thank you for your interest.")
        return Outcome.STUDY_FULL

    def _count_address(self, application: Application, address: str) -> None:
        if application.simulated and not application.arrival.recruitment:  # a rehearsal has its pass
            return
        if address not in self.recent:
            recent = Participant.objects.filter(address=address, joined_at__gt=self.now - timedelta(hours=1))
            self.recent[address] = recent.exclude(simulated=True, recruitment=None).count()
        if self.recent[address] >= settings.NEW_PARTICIPANTS_PER_ADDRESS:
            raise Refusal("Too many people have joined from your network in the last hour. Please try later.")
        self.recent[address] += 1
