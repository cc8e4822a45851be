"""A participant's token. It travels in a URL's fragment and in frames, so no log or Referer holds it."""

from django.core import signing

from studies.errors import Refusal
from studies.models import Participant, Study

REHEARSAL_SECONDS = 24 * 3600
NOT_VALID = "This link is not valid. Please open the link that you were first given."


def token_for(participant: Participant) -> str:
    return signing.Signer(salt="participant", sep=".").sign(participant.key)


def key_in(token: str) -> str:
    """The participant's key, or "" if this site did not sign the token."""
    try:
        return signing.Signer(salt="participant", sep=".").unsign(token)
    except signing.BadSignature:
        return ""


def participant_for(token: str) -> Participant:
    return Participant.objects.get(key=key_in(token))


def rehearsal_pass(study: Study) -> str:
    """As `?rehearsal=…`, it admits simulated participants for a day, even to a draft."""
    return signing.dumps(study.pk, salt="rehearsal")


def check_rehearsal_pass(study: Study, value: str) -> None:
    try:
        if signing.loads(value, salt="rehearsal", max_age=REHEARSAL_SECONDS) == study.pk:
            return
    except signing.BadSignature:
        pass
    raise Refusal("This rehearsal link is not valid, or has expired.")
