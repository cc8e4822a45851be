"""A study's answers as the tidy rows and the settings that `analysis` reads."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import Count, Max, Min, Q, QuerySet
from django.forms import model_to_dict

import analysis
from analysis import paper_logs
from studies.judging import records as judging
from studies.models import (
    Condition,
    Conversation,
    Participant,
    Question,
    Questionnaire,
    Rating,
    Sheet,
    Snapshot,
    Study,
)
from studies.models.jobs import AnalysisChoices
from studies.models.judging import JudgingDesign

Row = dict[str, Any]

RATING_COLUMNS = [name for name in judging.ANNOTATION_COLUMNS if name != "wording"]
VOTE_COLUMNS = [name for name in judging.VOTE_COLUMNS if name != "wording"]
NO_SYSTEM = "(none)"  # for an attention item that is about no conversation


@dataclass
class Record:
    """Either the real or the simulated part of a study. Read it inside `one_moment()`."""

    study: Study
    simulated: bool = False

    @property
    def participants(self) -> QuerySet[Participant]:
        return self.study.participants.filter(simulated=self.simulated)

    @property
    def conversations(self) -> QuerySet[Conversation]:
        return self.study.conversations.filter(simulated=self.simulated)

    @property
    def shown_conversations(self) -> QuerySet[Conversation]:
        """The study's own, and those that it shows to judges. Simulated judges read real ones."""
        if self.study.kind == Study.Kind.CHAT:
            return self.conversations
        items = self.study.items.all()
        shown = Q(pk__in=items.values("first__conversation")) | Q(pk__in=items.values("second__conversation"))
        return Conversation.objects.filter(shown | Q(study=self.study, simulated=self.simulated))

    @property
    def sheets(self) -> QuerySet[Sheet]:
        return Sheet.objects.filter(
            participant__study=self.study, participant__simulated=self.simulated, submitted_at__isnull=False
        )

    @property
    def raters(self) -> QuerySet[Participant]:
        """Those whom the results are about. A judging study leaves out whoever came with its imports."""
        return (
            self.participants
            if self.study.kind == Study.Kind.CHAT
            else self.participants.filter(imported=False)
        )

    @property
    def has_answers(self) -> bool:
        return self.sheets.filter(participant__in=self.raters).exists()

    @property
    def compares(self) -> bool:
        return self.study.kind == Study.Kind.COMPARISON

    @property
    def table(self) -> tuple[str, list[str]]:
        """The name and the columns of `rows()`."""
        return ("votes", VOTE_COLUMNS) if self.compares else ("ratings", RATING_COLUMNS)

    def rows(self) -> Iterator[Row]:
        """What is analysed. In a judging study that leaves out ratings that came with its conversations."""
        if self.study.kind == Study.Kind.CHAT:
            found = self._chat_ratings()
        else:
            found = (judging.votes if self.compares else judging.annotations)(self.study, self.simulated)
        for row in found:
            row["question"] = self.names[row.pop("wording"), row["question"]]
            yield row
        if not self.compares:
            yield from self._attention_items()

    @cached_property
    def names(self) -> dict[tuple[str, str], str]:
        """The name in results of each (wording, key). A key that was reworded gets `key (2)`, and so on."""
        names = {}
        meanings: dict[str, list[Row]] = {}
        # The study's own wording comes before that of imported ratings.
        used = self.sheets.values_list("wording", "participant__imported").annotate(first=Min("pk"))
        for digest, _, _ in used.order_by("participant__imported", "first"):
            for fields in Snapshot.read(digest):
                key, meaning = fields["key"], Question(**fields).meaning()
                if meaning not in meanings.setdefault(key, []):
                    meanings[key].append(meaning)
                version = meanings[key].index(meaning) + 1
                names[digest, key] = key if version == 1 else f"{key} ({version})"
        return names

    @cached_property
    def questions(self) -> dict[str, Question]:
        """Each question as it was asked, by its name in results."""
        return {
            name: Question(**next(fields for fields in Snapshot.read(digest) if fields["key"] == key))
            for (digest, key), name in self.names.items()
        }

    def settings(self) -> "analysis.Settings":
        choices, conditions = AnalysisChoices.of(self.study), self._conditions()
        titles = dict(self.study.questions.exclude(title="").values_list("key", "title"))
        of_judging = judging.analysis_settings(self.study, self.simulated)
        return analysis.Settings(
            **of_judging | {"exclude_raters": choices.exclude_raters | of_judging["exclude_raters"]},
            title=self.study.title,
            simulated=self.simulated,
            method=choices.method,  # type: ignore[arg-type]
            seed=self.study.seed,
            questions={
                name: _described(question, titles.get(question.key) or str(question), name)
                for name, question in self.questions.items()
                if question.kind != Question.Kind.TEXT
            },
            systems={name: _system(condition) for name, condition in conditions.items()},
            randomised=not self._imported_ratings,
            bad_system=next((name for name, condition in conditions.items() if condition.degraded), None),
            min_seconds=choices.min_seconds,
            exclude=choices.exclude,
        )

    def fingerprint(self) -> str:
        """Changes whenever the results would."""
        states = self.conversations.values_list("condition", "state", "end_reason").annotate(Count("pk"))
        people = self.participants.values_list("outcome").annotate(Count("pk"), Max("withdrawn_at"))
        facts = [
            self.study.title,
            self.study.seed,
            self.sheets.aggregate(Count("pk"), Max("submitted_at")),
            sorted(states),
            sorted(people),
            [(name, dict(_system(c)), c.degraded) for name, c in self._conditions().items()],
            list(self.study.questions.values_list("key", "title")),
            model_to_dict(JudgingDesign.of(self.study)),
            model_to_dict(AnalysisChoices.of(self.study), exclude=["id"]),
        ]
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    @cached_property
    def studies(self) -> list[int]:
        """Those whose conversations are rated or judged here."""
        return list(filter(None, [JudgingDesign.of(self.study).source_id, self.study.pk]))

    def _conditions(self) -> dict[str, Condition]:
        return {condition.name: condition for condition in Condition.objects.filter(study__in=self.studies)}

    @cached_property
    def _imported_ratings(self) -> bool:
        return self.study.kind == Study.Kind.CHAT and self.sheets.filter(participant__imported=True).exists()

    def _chat_ratings(self) -> Iterator[Row]:
        sheets = self.sheets.filter(seat__evaluated=True).order_by("pk")
        # An imported rating is timed with its chat, which cannot be held against a questionnaire's time.
        all_imported = self._imported_ratings and not sheets.filter(participant__imported=False).exists()
        chat = "seat__conversation"
        span = (f"{chat}__started_at", f"{chat}__ended_at") if all_imported else ("opened_at", "submitted_at")
        names = (f"{chat}__condition__name", f"{chat}__scenario__name")
        about = sheets.values_list("pk", "wording", "participant__number", chat, *names, *span)
        # Two ordered streams, since a join would repeat and convert each sheet's times for every answer.
        ratings = Rating.objects.filter(sheet__in=sheets.values("pk")).order_by("sheet", "pk")
        answers = ratings.values_list("sheet", "question", "score", "text", "reason", "message__sequence")
        headings, current, shared = about.iterator(), None, {}
        for sheet, key, score, text, reason, message in answers.iterator():
            while current != sheet:
                current, wording, number, conversation, system, scenario, start, end = next(headings)
                shared = {
                    "rater": Participant.pseudonym(number, self.simulated),
                    "system": system,
                    "conversation": conversation,
                    "scenario": scenario,
                    "seconds": round((end - start).total_seconds(), 1) if start and end else None,
                    "wording": wording,
                }
            question = self.questions[self.names[wording, key]]
            if question.kind != Question.Kind.TEXT:
                yield shared | {
                    "question": key,
                    "score": score,
                    "label": text if question.kind == Question.Kind.CATEGORY else None,
                    "message": None if message is None else message + 1,
                    "reason": reason,
                    "expected": question.correct,
                }

    def _attention_items(self) -> Iterator[Row]:
        """Those of the opening and closing questionnaires. They flag a rater and enter no score."""
        once = Q(questionnaire__in=[Questionnaire.BEFORE, Questionnaire.AFTER], participant__completed__gt=0)
        keys = {question.key for question in self.questions.values() if question.correct is not None}
        answers = Rating.objects.filter(sheet__in=self.sheets.filter(once), question__in=keys).order_by("pk")
        for number, wording, key, score in answers.values_list(
            "sheet__participant__number", "sheet__wording", "question", "score"
        ).iterator():
            name = self.names[wording, key]
            if (expected := self.questions[name].correct) is not None:
                rater = Participant.pseudonym(number, self.simulated)
                given = {"rater": rater, "system": NO_SYSTEM, "question": name, "score": score}
                yield dict.fromkeys(RATING_COLUMNS) | given | {"expected": expected}


def _described(question: Question, title: str, name: str) -> "analysis.Question":
    chance = 0.5 if question.kind == Question.Kind.PERSONA else None
    return analysis.Question(
        title=title + name.removeprefix(question.key),
        scale=analysis.Scale(*question.bounds, question.best, chance) if question.bounds else None,
        nominal=question.kind == Question.Kind.CATEGORY,
    )


def _system(condition: Condition) -> "analysis.System":
    imported = condition.partner == Condition.Partner.IMPORTED
    known = (imported and paper_logs.SYSTEMS.get(condition.name)) or analysis.System()
    return analysis.System(
        title=known.title,
        family=condition.family,
        level=condition.level,
        reference=known.reference or condition.partner == Condition.Partner.HUMAN,
    )
