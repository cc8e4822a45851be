"""The studies and people that the site's tests share."""

import secrets

from studies.chat import lobby, rooms
from studies.library import personas
from studies.live import clock, presence
from studies.live.hub import hub
from studies.models import Condition, Endpoint, Participant, Study
from studies.path import actions, admission
from studies.questionnaires import sheets
from studies.questionnaires.fields import fields_of
from studies.questionnaires.presets import add_preset
from studies.recruiting.entry import Arrival
from studies.transactions import exclusive

UNPACED = {"pause_seconds": 0, "typing_speed": 0, "lobby_seconds": 0}


def make_study(*conditions, slug="chat", url="http://127.0.0.1:1/v1", **fields):
    """An open study with the paper's protocol and no pacing. The condition named "human" is human–human."""
    defaults = {"title": "A chat study", "status": "open", "per_participant": 1, "seed": 1, **UNPACED}
    study = Study.objects.create(slug=slug, **defaults | fields)
    add_preset(study)
    personas.add_personas(study, personas.built_in())
    for name in conditions:
        if name == "human":
            study.conditions.create(name=name, partner=Condition.Partner.HUMAN)
        else:
            endpoint, _ = Endpoint.objects.get_or_create(name=f"endpoint-of-{slug}", url=url)
            study.conditions.create(name=name, endpoint=endpoint, model=f"model-{name}")
    return study


# The functions below drive the state changes without a server, in a plain `db` test.


def fresh(participant):
    return Participant.objects.get(pk=participant.pk)


def join(study, *, consents=True, simulated=False, address="", connected=True, **arrival):
    application = admission.Application(
        study.pk,
        secrets.token_hex(16),
        consents,
        admission.consent_version(study),
        address,
        simulated,
        Arrival(**arrival),
    )
    with exclusive():
        (participant,) = admission.admit([application])
        if isinstance(participant, Exception):
            raise participant
        if connected:
            clock.beat(hub.process)
            presence.connect(participant, "window", "socket", take_over=False)
    return fresh(participant)


def act(participant, action, **fields):
    with exclusive():
        participant = fresh(participant)
        actions.submit(participant, participant.step, action, fields)
    return fresh(participant)


def seat(study, *people):
    """Press "ready" for each, and let the lobby seat whom it can."""
    for person in people:
        act(person, "ready")
    with exclusive():
        lobby.match(study.pk)
    return [fresh(person) for person in people]


def say(conversation, text="hello there my friend"):
    """Send the next message, for whichever side has the turn."""
    conversation.refresh_from_db()
    draft = rooms.Draft(
        conversation.pk, conversation.length % 2, conversation.length, secrets.token_hex(8), text
    )
    with exclusive():
        (result,) = rooms.post_messages([draft])
    if isinstance(result, Exception):
        raise result


def tick():
    with exclusive():
        clock.expire(clock.beat(hub.process)[0])


def talk(participant):
    """Play out the rest of a participant's conversation, up to the questionnaire."""
    conversation = fresh(participant).seat.conversation
    for _ in range(2 * conversation.study.turns - conversation.length):
        say(conversation)
    tick()
    return fresh(participant)


def answer(participant, option=0, **by_key):
    """Hand in the open sheet with the same option everywhere, except for the questions named."""
    fields = fields_of(sheets.in_hand(participant))
    return act(
        participant,
        "answer",
        **{field.name: [str(by_key.get(field.question.key, option))] for field in fields},
    )
