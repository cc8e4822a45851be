"""Starting a comparison or annotation study."""

from typing import Any

from studies.models import Study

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
