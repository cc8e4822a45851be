"""The parts of a design that stored answers depend on.

Tables pool conversations by condition and answers by question key. Once real data exists under such a
name, other settings or other wording under the same name would mix two things into one number.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from django.db.models import Exists, Model, OuterRef

from studies.errors import Refusal
from studies.models import Question, Sheet, Snapshot, Study

_PROTOCOL = "turns min_words max_words opener use_personas refuse_copying normalise trim_replies".split()  # noqa: SIM905
BOT = "partner endpoint model prompt temperature max_tokens preset controls".split()  # noqa: SIM905


@dataclass(frozen=True)
class Settled:
    row: Model
    fields: Iterable[str]
    advice: str  # why they are fixed, and what to do instead
    removable: bool = False


Source = Callable[[Study], Iterable[Settled]]
_sources: list[Source] = []


def settles(function: Source) -> Source:
    _sources.append(function)
    return function


def settled(study: Study) -> list[Settled]:
    return [part for source in _sources for part in source(study)]


@contextmanager
def preserved(study: Study) -> Iterator[None]:
    """Raise Refusal if the block changed what stored answers mean. Use it inside a transaction."""
    parts = settled(Study.objects.get(pk=study.pk))
    before, reworded = [_stored(part) for part in parts], _reworded(study)
    yield
    for part, old in zip(parts, before, strict=True):
        new = _stored(part)
        if new != old and not (new is None and part.removable):
            raise Refusal(f"“{part.row}” cannot be {'changed that way' if new else 'removed'}. {part.advice}")
    if keys := _reworded(study) - reworded:
        raise Refusal(f"Answers to another question are stored under “{min(keys)}”. Choose a new key.")


def _stored(part: Settled) -> Any:
    return type(part.row)._default_manager.filter(pk=part.row.pk).values(*part.fields).first()


def _asked(study: Study) -> list[Question]:
    """Every wording that a real participant was handed, whether or not they have answered yet."""
    sheets = Sheet.objects.filter(participant__study=study, participant__simulated=False)
    digests = sheets.order_by().values_list("wording", flat=True).distinct()
    return [Question(**wording) for digest in digests for wording in Snapshot.read(digest)]


def _reworded(study: Study) -> set[str]:
    now = {question.key: question.meaning() for question in Question.objects.filter(study=study)}
    return {old.key for old in _asked(study) if old.key in now and now[old.key] != old.meaning()}


@settles
def _protocol(study: Study) -> Iterator[Settled]:
    if study.versions.exists():
        yield Settled(study, ["slug", "kind", "seed"], "The link and the seed were fixed at opening.")
    if study.counted_conversations().filter(import_key="").exists():
        advice = "Conversations were held under these rules. For other rules, clone the study."
        yield Settled(study, _PROTOCOL, advice)


@settles
def _conditions_and_scenarios(study: Study) -> Iterator[Settled]:
    # A bot that never got through a conversation has no ratings, so its settings can still be mended.
    counted = study.counted_conversations()
    for condition in study.conditions.filter(Exists(counted.filter(condition=OuterRef("pk")))):
        advice = "It has real conversations. For other settings, pause it and add a new condition."
        yield Settled(condition, BOT, advice)
    for scenario in study.scenarios.filter(Exists(counted.filter(scenario=OuterRef("pk")))):
        advice = "It has real conversations. For other briefs, add a new scenario."
        yield Settled(scenario, ["lead_brief", "partner_brief"], advice)


@settles
def _questions(study: Study) -> Iterator[Settled]:
    for question in study.questions.filter(key__in={question.key for question in _asked(study)}):
        advice = "Participants have been asked it. For other wording, add a question with a new key."
        yield Settled(question, list(question.meaning()), advice, removable=True)
