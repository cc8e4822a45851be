"""What an ethics board asks for, read from the study itself."""

from collections import defaultdict
from typing import Any
from urllib.parse import urlsplit

from studies.design import trial
from studies.design.preview import screens_of
from studies.models import Condition, Study


def packet(study: Study) -> dict[str, Any]:
    bots = trial.bots_of(study)
    models_at: dict[str, set[str]] = defaultdict(set)
    for bot in bots:
        # Only the host: the rest of an address is for superusers.
        place = f"{bot.endpoint} ({urlsplit(bot.endpoint.url).hostname})" if bot.endpoint else ""
        models_at[place or "This site's own model server"].add(bot.model)
    screens = screens_of(study)
    return {
        "study": study,
        "version": study.versions.last(),
        "members": study.members.order_by("username"),
        "recipients": {place: sorted(models) for place, models in models_at.items()},
        "prompts": sorted({bot.prompt for bot in bots} - {""}),
        "pairs_people": study.conditions.filter(partner=Condition.Partner.HUMAN).exists(),
        "recruiters": sorted({recruitment.get_service_display() for recruitment in study.recruitments.all()}),
        "scenarios": study.scenarios.all(),
        "screens": screens,
    }
