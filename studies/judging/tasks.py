"""What the participant's path asks of a comparison or annotation study."""

from studies.models import Participant, Sheet, Study


def free_places(study: Study) -> int:
    """How many more sheets the study wants, beyond those submitted or in somebody's hands."""
    raise NotImplementedError


def hand_out_next(participant: Participant) -> Sheet | None:
    raise NotImplementedError


def has_failed_gold(participant: Participant) -> bool:
    raise NotImplementedError
