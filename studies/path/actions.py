"""What a participant can do on a screen, other than send a message."""

from studies.errors import Refusal
from studies.models import Outcome, Participant, Questionnaire, Stage
from studies.path import progress
from studies.questionnaires import sheets

MAX_REPORT_CHARACTERS = 2000


def submit(participant: Participant, step: int, action: str, fields: dict[str, list[str]]) -> None:
    stage = participant.stage
    # Leaving and reporting mean the same on the next screen, so a change of screen must not swallow them.
    if stage == Stage.DONE or (step != participant.step and action not in ("leave", "report")):
        raise Refusal("That step is already done.")
    if action == "leave":
        progress.finish(participant, Outcome.LEFT)
    elif action == "report" and participant.seat_id:
        reason = " ".join(fields.get("reason", [])).strip()
        if not 0 < len(reason) <= MAX_REPORT_CHARACTERS:
            raise Refusal(f"Please say what happened, in at most {MAX_REPORT_CHARACTERS} characters.")
        progress.finish(participant, Outcome.REPORTED, reason)
    elif action == "ready" and stage == Stage.BRIEFING:
        progress.get_ready(participant)
    elif action == "answer" and stage in Questionnaire.values:
        sheet = sheets.in_hand(participant)
        progress.hand_in(participant, sheet, sheets.record_answers(sheet, fields))
    else:
        raise Refusal("That cannot be done at this step.")
