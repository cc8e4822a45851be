"""Random sequences of everything that can happen to participants, with the rules checked after each."""

from collections import Counter
from contextlib import suppress
from datetime import timedelta

import pytest
from django.db import transaction
from django.db.models import F
from django.utils import timezone
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from studies.chat import bot_turns, lobby, rooms
from studies.errors import Refusal
from studies.live import presence
from studies.live.hub import hub
from studies.models import Conversation, Message, Participant, Seat
from tests.cast import act, answer, join, make_study, say, tick

TARGET = 3
anyone = st.integers(0, 30)


class Site(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.savepoint = transaction.savepoint()
        self.endings = {}

    def teardown(self):
        transaction.savepoint_rollback(self.savepoint)

    def pick(self, index, *stages):
        people = list(self.study.participants.filter(stage__in=stages).order_by("pk"))
        return [people[index % len(people)]] if people else []

    @initialize(seed=st.integers(0, 99), unpaired=st.sampled_from(["bot", "exit"]))
    def open(self, seed, unpaired):
        self.study = make_study(
            "a", "b", "human", turns=1, target=TARGET, per_participant=2, seed=seed, unpaired=unpaired
        )
        self.arrive(4)

    @rule(people=st.integers(1, 3))
    def arrive(self, people):
        for _ in range(people):
            with suppress(Refusal):
                act(join(self.study), "ready")
        lobby.match(self.study.pk)

    @rule(seconds=st.sampled_from([0, 200]))
    def wait(self, seconds):
        for person in self.study.participants.filter(stage="briefing"):
            act(person, "ready")
        Participant.objects.update(stage_since=F("stage_since") - timedelta(seconds=seconds))
        tick()
        lobby.match(self.study.pk)

    @rule(index=anyone, messages=st.integers(1, 3))
    def chat(self, index, messages):
        for person in self.pick(index, "chat"):
            with suppress(Refusal):
                for _ in range(messages):
                    say(person.seat.conversation)

    @rule(index=anyone, sequence=st.integers(0, 2), client_id=st.sampled_from(["x", "y"]))
    def send_twice_in_or_out_of_turn(self, index, sequence, client_id):
        for person in self.pick(index, "chat"):
            draft = rooms.Draft(
                person.seat.conversation_id, person.seat.side, sequence, client_id, "one two three"
            )
            assert rooms.post_messages([draft, draft])[1] is not True

    @rule(index=anyone)
    def rate(self, index):
        tick()
        for person in self.pick(index, "rating"):
            answer(person)

    @rule(index=anyone, how=st.sampled_from(["leave", "disconnect", "time out"]))
    def drop_out(self, index, how):
        for person in self.pick(index, "briefing", "lobby", "chat", "rating"):
            if how == "leave":
                act(person, "leave")
            elif how == "disconnect":
                presence.disconnect([presence.Socket(person.pk, person.socket)])
            else:
                Participant.objects.filter(pk=person.pk).exclude(due_at=None).update(due_at=timezone.now())
                Conversation.objects.filter(seats__participant=person, state="live").update(
                    due_at=timezone.now()
                )
                tick()

    @rule()
    def fail_a_bot(self):
        for turn in bot_turns.claim(hub.process, set())[:1]:
            bot_turns.fail(turn, "HTTP 500")

    @invariant()
    def no_quota_is_overrun(self):
        held = Counter(Conversation.objects.exclude(state="abandoned").values_list("condition", flat=True))
        assert max(held.values(), default=0) <= TARGET

    @invariant()
    def everyone_is_in_one_place_and_their_wait_will_end(self):
        seats = {
            seat.participant_id: seat
            for seat in Seat.objects.filter(occupied=True).select_related("conversation")
        }
        for person in Participant.objects.all():
            seat = seats.get(person.pk)
            assert (seat and seat.pk) == person.seat_id
            assert bool(seat) == (person.stage in ("chat", "rating"))
            assert bool(person.outcome) == (person.stage == "done")
            if person.stage == "chat":
                assert seat.conversation.state == "live" and seat.conversation.due_at
            elif person.stage == "done":
                assert self.endings.setdefault(person.pk, person.outcome) == person.outcome
            else:
                assert person.due_at

    @invariant()
    def nobody_meets_a_condition_twice(self):
        meetings = Counter(
            Seat.objects.exclude(participant=None).values_list("participant", "conversation__condition")
        )
        assert set(meetings.values()) <= {1}

    @invariant()
    def turns_alternate_and_a_held_place_is_in_use(self):
        for pk, length, state in Conversation.objects.values_list("pk", "length", "state"):
            assert (
                list(Message.objects.filter(conversation=pk).values_list("side", flat=True))
                == [0, 1][:length]
            )
            if state in ("live", "rating"):
                assert Seat.objects.filter(conversation=pk, occupied=True).exists()
            if state == "complete":
                assert Seat.objects.filter(conversation=pk, sheets__submitted_at__isnull=False).exists()


@pytest.mark.django_db
def test_the_rules_hold_whatever_happens():
    run_state_machine_as_test(
        Site,
        settings=settings(
            max_examples=15,
            stateful_step_count=30,
            derandomize=True,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
