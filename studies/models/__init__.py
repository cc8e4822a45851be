"""The record. Models answer questions about themselves; state changes live beside their subject."""

from studies.models import design, jobs, judging, recruiting
from studies.models.condition import Condition, Endpoint, Notice
from studies.models.conversation import Conversation, Message, Seat
from studies.models.participant import PAYABLE, Outcome, Participant, Stage, WebProcess
from studies.models.questionnaire import Question, Questionnaire, Rating, Sheet
from studies.models.snapshot import Snapshot
from studies.models.study import Persona, Scenario, Study

__all__ = [
    "PAYABLE",
    "Condition",
    "Conversation",
    "Endpoint",
    "Message",
    "Notice",
    "Outcome",
    "Participant",
    "Persona",
    "Question",
    "Questionnaire",
    "Rating",
    "Scenario",
    "Seat",
    "Sheet",
    "Snapshot",
    "Stage",
    "Study",
    "WebProcess",
    "design",
    "jobs",
    "judging",
    "recruiting",
]
