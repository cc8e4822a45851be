from datetime import timedelta
from typing import Any

from django.utils import timezone

from studies.live.hub import hub
from studies.models import Participant


def move(participant: Participant, stage: str, seconds: float | None, **changes: Any) -> None:
    """Put a participant on a new screen, for at most `seconds`. A chat keeps its own deadline."""
    now = timezone.now()
    due_at = None if seconds is None else now + timedelta(seconds=seconds)
    changes |= {"stage": stage, "step": participant.step + 1, "stage_since": now, "due_at": due_at}
    for name, value in changes.items():
        setattr(participant, name, value)
    participant.save(update_fields=list(changes))
    hub.announce([(participant.pk, None)])
