"""The speech events of Goldsmith and Baxter (1996), as Doğruöz and Skantze (2021) list and group them.

The definitions are those of the latter's appendix. The briefs, for the 16 they tested, are model-written.
"""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from studies.models import Scenario, Study

INSTRUCTIONS = """\
You will chat with another user, taking turns. When the chat starts you may be given a task: keep to it, \
and bring the conversation back to it if your partner drifts away. If you have none, just be cooperative.

Please do not talk about the study itself. Afterwards you will answer a few questions about your partner."""


@dataclass(frozen=True)
class SpeechEvent:
    name: str
    group: str
    definition: str
    lead: str = ""
    partner: str = ""


@dataclass(frozen=True)
class ScenarioSet:
    title: str
    partner_briefs: bool

    @property
    def scenarios(self) -> list[dict[str, str]]:
        """Fields of Scenario."""
        return [
            {
                "name": event.name,
                "group": event.group,
                "lead_brief": event.lead,
                "partner_brief": event.partner if self.partner_briefs else "",
            }
            for event in SPEECH_EVENTS
            if event.lead
        ]


SPEECH_EVENTS = [
    SpeechEvent(name, group, **fields)
    for group, events in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).items()
    for name, fields in events.items()
]
SETS = {
    "speech-events": ScenarioSet("16 speech events: only the lead has a brief, as in the paper", False),
    "speech-events-both": ScenarioSet("16 speech events: the partner has a brief too", True),
}


def add_scenarios(study: Study, name: str = "speech-events") -> int:
    """Add a set's scenarios, except those whose name the study already has. Returns how many."""
    present = set(study.scenarios.values_list("name", flat=True))
    added = Scenario.objects.bulk_create(
        Scenario(study=study, **fields) for fields in SETS[name].scenarios if fields["name"] not in present
    )
    return len(added)
