from collections import Counter

import pytest

from studies.errors import Refusal
from studies.judging import records, tasks
from studies.judging.display import even_out
from studies.library import personas, scenarios
from studies.models import Question, Rating, Seat
from studies.questionnaires import sheets
from studies.questionnaires.fields import fields_of
from studies.questionnaires.presets import PRESETS, add_preset
from tests import cast
from tests.judges import add_conversations, judging_study, place_of, start

pytestmark = pytest.mark.django_db


def annotator(preset, conversations=1, **design):
    study = judging_study(preset, "annotation", **{"votes": None, "overlap": 0} | design)
    add_conversations(study, "bot", conversations)
    return study, start(study)


def hand_in(judge, **answers):
    return cast.act(judge, "answer", **{name: str(value).split() for name, value in answers.items()})


def problems(judge, **answers):
    with pytest.raises(Refusal) as refusal:
        hand_in(judge, **answers)
    return refusal.value.fields


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_is_valid(name):
    for fields in PRESETS[name].questions:
        Question(**fields).full_clean(exclude=["study"])


def test_a_reply_that_makes_no_sense_is_not_specific():
    study, judge = annotator("ssa")
    assert problems(judge, q0m0=1, q0m1=0) == {"q1m0": "Please answer this question."}
    hand_in(judge, q0m0=1, q1m0=1, q0m1=0, q1m1=1)
    assert [(row["message"], row["question"], row["score"]) for row in records.annotations(study)] == [
        (2, "sensible", 1),
        (2, "specific", 1),
        (4, "sensible", 0),
        (4, "specific", 0),
    ]
    assert records.analysis_settings(study)["ssa"] == ("sensible", "specific")


@pytest.mark.parametrize(("second", "labels"), [("6", ["Getting to know someone"]), ("0", []), ("", [])])
def test_a_second_category_is_optional_and_never_the_first_again(second, labels):
    study, judge = annotator("speech-events")
    hand_in(judge, q0=0, q1=second)
    assert [(row["label"], row["score"]) for row in records.annotations(study)] == [
        (label, None) for label in ["Small talk", *labels]
    ]


def test_every_conversation_is_annotated_and_some_twice():
    study, judge = annotator("personachat", 9, overlap=20)
    while judge.stage == "rating" or tasks.free_places(study):
        judge = cast.answer(judge) if judge.stage == "rating" else start(study)
    labelled = Counter(
        row["conversation"] for row in records.annotations(study) if row["question"] == "fluency_1_5"
    )
    assert sorted(labelled.values()) == [1] * 8 + [2]


def test_an_annotator_gets_a_persona_question_with_a_distractor():
    study = judging_study("convai2", "annotation", votes=None)
    add_conversations(study, "bot", 4)
    for seat, persona in zip(Seat.objects.all(), personas.built_in(), strict=False):
        seat.persona = persona
        seat.save()
    judge = start(study)
    speaker = place_of(judge).item.first
    options = {option.score: option.label for option in fields_of(sheets.in_hand(judge))[1].options}
    assert options[1] == speaker.persona
    assert options[0] not in ["", *speaker.conversation.seats.values_list("persona", flat=True)]


def test_follow_ups_mark_the_offending_messages_of_a_live_chat():
    study = cast.make_study("a", turns=2, opener="lead")
    add_preset(study, "see2019-follow-ups")
    study.questions.exclude(key__regex="^(avoid_rep|fluency)").delete()
    (rater,) = cast.seat(study, cast.join(study))
    rater = cast.talk(rater)
    assert problems(rater, q0=0, q2=3) == {"q1": "Please tick at least one."}
    assert list(problems(rater, q0=0, q1=2, q2=3)) == ["q1"]
    hand_in(rater, q0=0, q1="1 1", q2=3, q3=0)
    assert sorted(
        Rating.objects.exclude(message=None).values_list("question", "message__sequence", "score")
    ) == [
        ("avoid_rep_messages", 1, 0),
        ("avoid_rep_messages", 3, 1),
        ("fluency_messages", 1, 0),
        ("fluency_messages", 3, 0),
    ]


def test_a_vote_needs_its_reason():
    study = judging_study()
    for system in "ab":
        add_conversations(study, system, 1)
    judge = start(study)
    assert problems(judge) == {"q0": "Please answer this question.", "q0r": "Please give a reason."}
    assert list(problems(judge, q0=2, q0r="witty")) == ["q0"]
    hand_in(judge, q0=1, q0r="witty")
    assert [(row["winner"], row["reason"], row["grade"]) for row in records.votes(study)] == [
        ("b", "witty", None)
    ]


@pytest.mark.parametrize(
    "styles",
    [
        ["i ' m a vet . and you ?", "I’m a **vet**. And you?", "im a vet. and you?", "I'M A VET.  AND YOU? "],
        ["well - so do i", "Well—so do I.", "Well – so do `I`."],
        ["hi , i am ann", "Hi,I am Ann", "Hi ,i am ann."],
        ["hmm...\nbye", "## Hmm…\n\n  bye."],
    ],
)
def test_formatting_gives_nothing_away(styles):
    assert len(set(map(even_out, styles))) == 1


@pytest.mark.parametrize(
    "text", ["Nice :D", "今日は", "2 * 3 * 4 = 24?", "Wow 🎉", "1,000?", "Imagine its time."]
)
def test_content_is_not_taken_for_formatting(text):
    assert even_out(text).lower() == text.lower()


def test_the_speech_events_are_the_papers():
    groups = Counter(event.group for event in scenarios.SPEECH_EVENTS)
    assert groups == {"Informal/Superficial talk": 11, "Involving talk": 8, "Goal-directed talk": 10}
    study = cast.make_study()
    assert (scenarios.add_scenarios(study), scenarios.add_scenarios(study)) == (16, 0)
    assert not study.scenarios.exclude(partner_brief="").exists()


def test_a_bots_name_is_hidden_from_judges():
    study = judging_study("personachat", "annotation")
    (conversation,) = add_conversations(study, "Meena", 1)
    conversation.messages.update(text="Bye Meena! Or is it GPT-3.5, by OpenAI?")
    lines = sheets.context(sheets.in_hand(start(study)))["sides"][0]
    assert {line.text for line in lines} == {"Bye [name]! Or is it [name], by [name]?"}
