import json

import pytest
from click.testing import CliRunner

from studies.cli import study as study_command
from studies.errors import Refusal
from studies.exchange import importing, readers
from studies.models import Conversation, Message, Participant, Rating, Study
from tests.cast import make_study

OPENAI = {
    "system": "tiny",
    "model": "org/tiny",
    "persona": ["i ski.", "i knit."],
    "messages": [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Hi!"}]},
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
        {"role": "tool", "content": "sunny"},
        {"role": "assistant", "content": "Hello.\nNice day."},
    ],
}
PARLAI = {
    "dialog": [[{"id": "Gen_1", "text": "Hi!"}, {"id": "Gen_2", "text": "Hello."}]],
    "context": [
        {"id": "context", "text": "your persona: i run."},
        {"id": "context", "text": "your persona: i ski.\nyour persona: i knit."},
    ],
}
PAPER = {
    "model_name": "greedy_model",
    "evaluator_id_hashed": "r1",
    "assignment_id_hashed": "a1",
    "evaluation_results": {"enjoy": 3, "persona_guess": True},
    "dialog": [{"speaker": "model", "text": "Hi!"}, {"speaker": "human_evaluator", "text": "Hello."}],
}


def acute(first, second, **fields):
    def side(name):
        return {"dialogue": [{"id": "other_speaker", "text": "Hi"}, {"id": name, "text": f"I am {name}"}]}

    return {"speakers_to_eval": [first, second], "dialogue_dicts": [side(first), side(second)], **fields}


@pytest.fixture
def write(tmp_path):
    def write(name, *lines):
        text = "\n".join(line if isinstance(line, str) else json.dumps(line) for line in lines)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


def chats(path, **hints):
    return list(readers.read([path], **hints).chats.values())


def test_openai_messages_keep_what_a_person_saw(write):
    (chat,) = chats(write("a.jsonl", OPENAI))
    assert (chat.system, chat.prompt, chat.persona) == ("tiny", "Be brief.", "i ski.\ni knit.")
    assert chat.turns == [(False, "Hi!"), (True, "Hello.\nNice day.")]


def test_a_prompt_is_not_taken_for_a_systems_name(write):
    (chat,) = chats(write("a.jsonl", OPENAI | {"system": "Answer briefly."}))
    assert chat.system == "org/tiny"


def test_a_parlai_self_chat_is_named_by_its_file_and_judged_on_its_second_speaker(write):
    (chat,) = chats(write("blender.jsonl", PARLAI))
    assert (chat.system, chat.persona, chat.other_persona) == ("blender", "i ski.\ni knit.", "i run.")
    assert chat.turns == [(False, "Hi!"), (True, "Hello.")]


@pytest.mark.parametrize(
    "text",
    [
        "Human: Hi\nMeena: Yes: hello\n\nMeena: Hey\nHuman: Bye",
        "\ufeffMy chats\r\n\r\nHuman: Hi\r\nMeena: Yes: hello\r\n\r\n\r\nMEENA : Hey\r\nhuman:Bye\r\n",
        "Human: Hi\n\nMeena: Yes: hello\n\n\nMeena: Hey\n\nHuman: Bye",
        "Meena Conversation 1\nHuman: Hi\n\nMeena: Yes: hello\nChat 2: pets\nMeena: Hey\n  Human: Bye",
    ],
)
def test_transcripts_read_alike_however_they_are_laid_out(write, text):
    assert [(chat.system, chat.turns) for chat in chats(write("log.txt", text))] == [
        ("Meena", [(False, "Hi"), (True, "Yes: hello")]),
        ("Meena", [(True, "Hey"), (False, "Bye")]),
    ]


def test_an_indented_line_continues_a_message(write):
    (chat,) = chats(write("gpt.txt", "User: Ideas?", "Bot: Two.", "  First: ski", "", "  Second: knit"))
    assert (chat.system, chat.turns[1]) == ("gpt", (True, "Two.\nFirst: ski\n\nSecond: knit"))


def test_two_named_speakers_need_a_choice(write):
    path = write("log.txt", "Ann: Hi", "Bob: Hello")
    with pytest.raises(Refusal, match=r"line 1: say which speaker .* Ann or Bob"):
        chats(path)
    (chat,) = chats(path, speaker="ann", system="v2")
    assert (chat.system, chat.turns) == ("v2", [(True, "Hi"), (False, "Hello")])


@pytest.mark.parametrize(
    ("name", "lines", "cause"),
    [
        ("a.jsonl", [OPENAI, "", '{"messages": ['], "one whole JSON object"),
        ("a.jsonl", [OPENAI, "", {"text": "hi"}], "one of the keys"),
        ("a.jsonl", [OPENAI, "", {"messages": [{"role": "narrator"}]}], "messages.0.role"),
        ("a.jsonl", [OPENAI, "", {"messages": OPENAI["messages"][:2]}], "two speakers"),
        ("a.jsonl", [OPENAI, "", OPENAI | {"persona": "\0"}], "NUL"),
        ("a.jsonl", [PAPER, "", PAPER | {"evaluation_results": {"enjoy": 5}}], "from 1 to 4"),
        ("a.jsonl", [PAPER, "", PAPER | {"evaluation_results": {"enjoy": 1}}], "other ratings at .*line 1"),
        ("a.jsonl", [PAPER, "", acute("x", "y", is_onboarding=True)], "correct_answer"),
        ("a.txt", ["Human: Hi", "Bot: Hello", "and more"], "expected “Speaker: text”"),
        ("a.txt", ["Human: Hi", "Bot: Hello", "Note: odd"], "two speakers"),
    ],
)
def test_a_malformed_line_is_named_and_nothing_is_imported(db, write, name, lines, cause):
    paths = [str(write("good.jsonl", PARLAI)), str(write(name, *lines))]
    result = CliRunner().invoke(study_command, ["import", "new", *paths])
    assert result.exit_code == 1
    with pytest.raises(Refusal, match=rf"{name}, line 3: .*{cause}") as refusal:
        chats(write(name, *lines))
    assert result.output == f"Error: {refusal.value}\n"
    assert not Study.objects.exists()


def test_imports_never_join_a_live_condition(db, write):
    study = make_study("tiny")
    with pytest.raises(Refusal, match="line 2: “tiny” is a live condition"):
        importing.store(study, readers.read([write("a.jsonl", PAPER, OPENAI)]))
    assert (study.conditions.count(), Conversation.objects.count(), Participant.objects.count()) == (1, 0, 0)


def test_a_rated_chat_is_stored_as_a_live_one_is(db, write):
    study = make_study()
    importing.store(study, readers.read([write("a.jsonl", PAPER)]))
    rated, rater = study.conversations.get().seats.all()
    assert (rated.evaluated, rated.participant, rater.evaluated) == (True, None, False)
    assert not rater.participant.payable
    assert list(Message.objects.values_list("side", "text")) == [(0, "Hi!"), (1, "Hello.")]
    assert set(rater.participant.sheets.get(seat=rated).ratings.values_list("question", "score", "text")) == {
        ("enjoy", 3, "Somewhat"),
        ("persona_guess", 1, ""),
    }


def test_the_published_logs_import_whole_and_only_once(db, public_data):
    command = ["import", "logs", str(public_data / "see2019/evaluation_logs"), str(public_data / "meena")]
    first, second = (CliRunner().invoke(study_command, command).output for _ in range(2))
    assert (
        first
        == "Made the draft study “logs”. Imported 3,409 conversations (30 systems) and 29,844 ratings.\n"
    )
    assert second == "Imported nothing. Skipped 3,409 conversations that were already there.\n"
    assert Rating.objects.count() == 29_844
    assert Participant.objects.exclude(sheets=None).count() == 755
    assert Conversation.objects.filter(condition__name="Meena").count() == 93


def test_acute_pairings_become_listed_and_gold_pairs_once(db, write):
    path = write(
        "pairs.jsonl", acute("x", "y"), acute("x", "human", is_onboarding=True, correct_answer="human")
    )
    first, second = (CliRunner().invoke(study_command, ["import", "ab", str(path)]).output for _ in range(2))
    assert first.endswith("Imported 3 conversations (x, y, human) and 2 pairs.\n")
    assert second.startswith("Imported nothing.")
    study = Study.objects.get(kind="comparison")
    assert set(study.items.values_list("first_system", "second_system", "gold")) == {
        ("x", "y", False),
        ("human", "x", True),
    }
