"""Money in templates, and the pay and way back on a participant's last screen."""

from typing import Any

from django import template

from studies.models import Participant
from studies.recruiting import money, pay
from studies.recruiting.recruiter import WayBack
from studies.recruiting.services import recruiter_for

register = template.Library()
register.filter("money", money.show)


@register.simple_tag
def parting(participant: Participant) -> dict[str, Any]:
    if (terms := participant.recruitment) is None:
        return {"back": WayBack(code=participant.completion_code if participant.consent_id else "")}
    recruiter = recruiter_for(terms)
    waited = participant.seats.aggregate(waited=pay.lobby_seconds())["waited"]
    earned = pay.earned(participant, recruiter, waited)
    return {
        "back": recruiter.way_back(participant, earned),
        "earned": money.show(earned, terms.currency) if earned else "",
    }
