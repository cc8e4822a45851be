"""Letting people in. Nothing is stored, and no place is held, before a choice on the consent page."""

from dataclasses import dataclass, field
from datetime import timedelta

from django.conf import settings
from django.db.models import Count, F, Max, Q, Sum
from django.utils import timezone
from django.utils.crypto import salted_hmac

from studies.chat import assignment
from studies.errors import Refusal
from studies.judging import tasks as judging
from studies.models import Outcome, Participant, Snapshot, Stage, Study
from studies.path import progress
from studies.recruiting.entry import Arrival


@dataclass(frozen=True)
class Application:
    study_id: int
    nonce: str  # made by the browser, so that a repeated request finds the same participant
    consents: bool
    consent_version: str
    address: str = ""
    simulated: bool = False
    arrival: Arrival = field(default_factory=Arrival)


def _digest(purpose: str, text: str) -> str:
    return salted_hmac(purpose, text, algorithm="sha256").hexdigest()[:32]


def consent_version(study: Study) -> str:
    return _digest("consent", study.consent)


def closed_reason(study: Study, simulated: bool) -> str | None:
    if simulated or study.status == Study.Status.OPEN:
        return None
    return (
        "This study has ended."
        if study.status == Study.Status.CLOSED
        else "This study is not open at the moment."
    )


def admit(applications: list[Application]) -> list[Participant | Exception]:
    """Give each application its participant, new or returning, or its refusal."""
    doors: dict[int, _Door] = {}
    results: list[Participant | Exception] = []
    for application in applications:
        if application.study_id not in doors:
            doors[application.study_id] = _Door(Study.objects.get(pk=application.study_id))
        try:
            results.append(doors[application.study_id].admit(application))
        except Refusal as refusal:
            results.append(refusal)
    return results


class _Door:
    """One study's counts, read once for all the applications that came together."""

    def __init__(self, study: Study) -> None:
        self.study, self.now = study, timezone.now()
        self.consent = Snapshot.keep(study.consent)
        self.last_number = study.participants.aggregate(last=Max("number"))["last"] or 0
        inside = study.participants.filter(stage__in=set(Stage) - {Stage.DONE}, simulated=False).aggregate(
            people=Count("pk"),
            promised=Sum(study.per_participant - F("completed"), filter=~Q(stage=Stage.AFTER), default=0),
            placed=Count("pk", filter=Q(stage__in=[Stage.CHAT, Stage.RATING])),
        )
        self.inside = inside["people"]
        # What those inside have still to do is kept for them, so that they can finish.
        free = assignment.free_seats(study) if study.kind == Study.Kind.CHAT else judging.free_places(study)
        self.places = free - (inside["promised"] - inside["placed"])
        self.recent: dict[str, int] = {}

    def admit(self, application: Application) -> Participant:
        study, arrival = self.study, application.arrival
        key = _digest("participant", f"{study.pk}:{application.nonce}")
        if returning := self._returning(key, arrival):
            return returning
        address = _digest("address", application.address)
        self._check(application, address)
        full = self.places <= 0 and not application.simulated
        if full and application.consents and not arrival.worker_id:
            raise Refusal("This study has no free place. Thank you for your interest.")
        self.last_number += 1
        self.recent[address] += 1
        participant = Participant.objects.create(
            study=study,
            number=self.last_number,
            key=key,
            simulated=application.simulated,
            address=address,
            joined_at=self.now,
            consent_id=self.consent if application.consents else None,
            worker_id=arrival.worker_id,
            submission_id=arrival.submission_id,
        )
        if not application.consents:
            progress.finish(participant, Outcome.DECLINED)
        elif full:
            progress.finish(participant, Outcome.STUDY_FULL)
        else:
            progress.begin(participant)
            if not application.simulated:
                self.inside, self.places = self.inside + 1, self.places - study.per_participant
        return participant

    def _returning(self, key: str, arrival: Arrival) -> Participant | None:
        same = Q(key=key) | Q(worker_id=arrival.worker_id) if arrival.worker_id else Q(key=key)
        earlier = list(self.study.participants.filter(same))
        for participant in earlier:
            if participant.key == key or (
                arrival.submission_id and participant.submission_id == arrival.submission_id
            ):
                return participant
        if earlier:
            raise Refusal(
                "This id has already been used here. To go on, use the browser that you started in."
            )
        return None

    def _check(self, application: Application, address: str) -> None:
        if reason := closed_reason(self.study, application.simulated):
            raise Refusal(reason)
        if application.consent_version != consent_version(self.study):
            raise Refusal("The consent text has changed. Please reload the page and read it again.")
        if address not in self.recent:
            self.recent[address] = Participant.objects.filter(
                address=address, joined_at__gt=self.now - timedelta(hours=1), simulated=False
            ).count()
        if application.simulated:
            return
        if self.recent[address] >= settings.NEW_PARTICIPANTS_PER_ADDRESS:
            raise Refusal("Too many people have joined from your network in the last hour. Please try later.")
        if application.consents and self.inside >= self.study.admission_cap:
            raise Refusal("The study is busy right now. Please try again in a few minutes.")
