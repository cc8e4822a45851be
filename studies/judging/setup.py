"""Starting a comparison or annotation study."""

from itertools import count
from typing import Any

from django.db import transaction

from studies.models import Condition, Study
from studies.models.judging import JudgingDesign
from studies.questionnaires.presets import PRESETS, add_preset

CONSENT = """\
In this research study you will read written conversations and answer questions about them. The speakers \
may be people or computer programs, and you will not be told which. They may say untrue or upsetting things.

We record your answers, how long each step takes, and how often you paste text or leave this window. What \
you write may be published without your name, so please share nothing personal.

Taking part is voluntary, and you must be 18 or older. You can leave at any time. To have your data removed \
later, send the researchers your completion code."""

INSTRUCTIONS = {
    Study.Kind.COMPARISON: """\
You will see two conversations at a time. In each, one speaker's messages are in colour: Speaker 1 in \
blue, and Speaker 2 in orange. Read both conversations, then compare these two speakers. Do not judge their \
partners.

Please read carefully: some of the comparisons may check your attention.""",
    Study.Kind.ANNOTATION: """\
You will see one conversation at a time. Read all of it, then answer the questions. Questions about a single \
speaker are about the one whose messages are in colour.""",
}

REPLY_INSTRUCTIONS = """\
You will see the start of a conversation, and two replies that could come next: Speaker 1's in blue, and \
Speaker 2's in orange. Read the conversation, then compare the two replies.

Please read carefully: some of the comparisons may check your attention."""

DEBRIEF = """\
This study asks what makes a conversation good. Some speakers were computer programs and some may have been \
people. We did not say which, because knowing it changes how people judge."""


def new_study_fields(kind: str) -> dict[str, Any]:
    """Fields of Study whose defaults, being meant for chats, do not suit this kind."""
    if kind == Study.Kind.CHAT:
        return {}
    return {
        "consent": CONSENT,
        "instructions": INSTRUCTIONS[Study.Kind(kind)],
        "debrief": DEBRIEF,
        "per_participant": 5,
        "use_personas": False,
    }


def human_of(study: Study) -> str:
    """The name of its human–human condition, held here or imported, if it has one."""
    conditions = study.conditions.all()
    people = (
        c
        for c in conditions
        if c.partner == Condition.Partner.HUMAN or c.name.lower() in ("human", "human_eval")
    )
    return next((condition.name for condition in people), "")


@transaction.atomic
def judge_conversations(source: Study, preset: str, systems: list[str], baseline: str = "") -> Study:
    """A draft study, with the same members, in which judges answer a preset about a study's conversations."""
    kind = PRESETS[preset].kinds[-1]
    slugs = (f"{source.slug[:35]}-{kind}{f'-{number}' * (number > 1)}" for number in count(1))
    study = Study.objects.create(
        title="Compare two conversations" if kind == Study.Kind.COMPARISON else "Label conversations",
        slug=next(slug for slug in slugs if not Study.objects.filter(slug=slug).exists()),
        kind=kind,
        contact=source.contact,
        min_words=source.min_words,
        max_words=source.max_words,
        **new_study_fields(kind) | ({"instructions": REPLY_INSTRUCTIONS} if preset == "replies" else {}),
    )
    study.members.set(source.members.all())
    add_preset(study, preset)
    design, human = JudgingDesign(study=study, source=source, systems="\n".join(systems)), human_of(source)
    if preset == "replies":
        design.pairing, design.baseline = JudgingDesign.Pairing.CONTINUED, baseline or human
    elif kind == Study.Kind.COMPARISON:
        design.match_scenario = source.scenarios.exists()
        if baseline:
            design.pairing, design.baseline = JudgingDesign.Pairing.BASELINE, baseline
        # As in See et al., unless the human is to be judged in earnest: screening would bias that result.
        if baseline and human and systems and human not in [*systems, baseline]:
            design.gold_better, design.gold_worse = human, baseline
    design.save()
    return study
