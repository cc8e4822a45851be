"""Deleting data on purpose."""

from django.db.models import ProtectedError, RestrictedError

from studies.errors import Refusal
from studies.models import Study
from studies.transactions import exclusive


def discard_rehearsal(study: Study) -> None:
    """A recruiter's sandbox workers are simulated too, but its ledger needs them."""
    with exclusive():
        study.conversations.filter(simulated=True).delete()
        study.participants.filter(simulated=True, recruitment=None).delete()


def delete_study(study: Study, confirmation: str) -> None:
    """Delete a study and all that it holds. `confirmation` is its link name, typed by a person."""
    if confirmation != study.slug:
        raise Refusal(f"Nothing was deleted. To delete the study, type “{study.slug}”.")
    try:
        with exclusive():
            study.refresh_from_db()
            if study.status in (Study.Status.OPEN, Study.Status.PAUSED):
                raise Refusal("Close the study before you delete it.")
            if study.participants.filter(simulated=False, imported=False, outcome="").exists():
                raise Refusal("Participants are still at work. Wait until they have finished.")
            study.items.all().delete()  # which hold on to the conversations that they show
            study.participants.all().delete()
            study.conversations.all().delete()
            study.delete()
    except (ProtectedError, RestrictedError) as error:
        raise Refusal("Nothing was deleted: the study has a ledger, or another study judges it.") from error
