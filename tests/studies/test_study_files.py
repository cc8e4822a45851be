import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from bots.presets import PRESETS
from studies.cli import study as study_command
from studies.errors import Refusal
from studies.exchange import design, study_files
from studies.models import Endpoint, Study
from studies.models.judging import JudgingDesign
from tests.cast import join, make_study, seat

HEAD = "format: 1\ntitle: A study\nslug: s\n"


def load(text, user=None):
    return design.load(study_files.from_yaml(text), user)


def dump(study):
    return study_files.to_yaml(design.dump(Study.objects.get(pk=study.pk)))


@pytest.mark.parametrize("name", study_files.EXAMPLES)
def test_an_example_loads_and_survives_a_round_trip(db, tmp_path, name):
    def run(*arguments):
        result = CliRunner().invoke(study_command, arguments)
        assert result.exit_code == 0, result.output
        return result.output

    run("load", name)
    (tmp_path / "study.yaml").write_text(text := run("dump", name), encoding="utf-8")
    run("load", str(tmp_path / "study.yaml"))
    run("load", str(tmp_path / "study.yaml"), "--slug", "copy")
    assert run("dump", name) == text == run("dump", "copy").replace("slug: copy", f"slug: {name}")


def test_the_papers_example_has_its_28_configurations(db):
    study = design.load(study_files.from_yaml(study_files.EXAMPLES["paper"].read_bytes()))
    assert list(study.conditions.values_list("preset", flat=True)) == ["", *PRESETS]


def test_a_file_names_an_endpoint_and_holds_neither_its_address_nor_its_key(db):
    study = make_study("a", url="http://127.0.0.1:1/private")
    Endpoint.objects.update(key="sk-secret")
    text = dump(study)
    assert "endpoint: endpoint-of-chat" in text
    assert "private" not in text and "sk-secret" not in text


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text() | st.sampled_from(["no", "007", "1.10", "null", "a\x85b\n", " a\n b \n\n", "=", "<<"]))
def test_any_text_comes_back_from_yaml(text):
    assert study_files.from_yaml(study_files.to_yaml({"text": text})) == {"text": text}


def test_values_are_read_as_their_field_means_them(db):
    study = load(
        HEAD + "normalise: No\nturns: 010\nopener: Lead\n"
        "conditions: [{name: 1.10, model: m, controls: {nidf: 4, extrep_bigram: -.inf}}]\n"
        "questions: [{key: 007, text: Sure, options: [No, Yes]}]"
    )
    assert (study.normalise, study.turns, study.opener) == (False, 10, "lead")
    assert study.conditions.values_list("name", "controls").get() == (
        "1.10",
        {"nidf": 4, "extrep_bigram": "-inf"},
    )
    assert study.questions.values_list("key", "options").get() == ("007", "No\nYes")


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("turn: 3", "turn: There is no field called “turn”. Did you mean “turns”?"),
        ("turns: 2.5", "turns: “2.5” value must be an integer."),
        ("turns: 0", "turns: Ensure this value is greater than or equal to 1."),
        ("turns:", "turns: This needs a value"),
        ("min_words: 30", "max_words: This cannot be below"),
        ("kind: talk", "kind: “talk” is none of chat, comparison, annotation."),
        ("title: Another", "line 4: “title” is given twice."),
        ("turns: [3", "line 4: this is not valid YAML"),
        ("conditions: beam", "conditions: expected a list"),
        ("conditions: [{name: a}]", "conditions[1].model: A bot needs a model."),
        ("conditions: [{name: a, endpoint: x}]", "conditions[1].endpoint: There is no endpoint called “x”."),
        ("conditions: [{name: a, model: m, controls: [1]}]", "conditions[1].controls: Expected"),
        ("conditions: [{name: a, model: m}, {name: a, model: m}]", "conditions[2]: Condition with this"),
        ("questions: [{preset: nope}]", "questions[1].preset: expected one of see2019"),
        ("judging: {pairing: baseline}", "judging.baseline: This pairing needs a baseline."),
        ("a: &a [1]\nb: &b [*b, *a]", "A study file has at most"),
    ],
)
def test_an_error_names_the_field_and_stores_nothing(db, text, error):
    with pytest.raises(Refusal) as refusal:
        load(HEAD + text)
    assert str(refusal.value).startswith(error)
    assert not Study.objects.exists()


def test_loading_updates_a_draft_and_keeps_what_its_conversations_need(db):
    study = make_study("a", "b", status="draft")
    (person,) = seat(study, join(study, simulated=True))
    used = person.seat.conversation.condition
    head = "format: 1\ntitle: New\nslug: chat\n"
    with pytest.raises(Refusal, match=f"conditions: “{used}” is in use"):
        load(head)
    study = load(head + f"conditions: [{{name: {used}, model: other}}]")
    assert (study.title, study.seed) == ("New", 1)
    assert list(study.conditions.values_list("pk", "model")) == [(used.pk, "other")]


def test_an_opened_study_is_never_changed_by_a_file(db):
    study = make_study("a")
    text, condition = dump(study), study.conditions.get()
    load(text)
    with pytest.raises(Refusal, match=r"turns: .* is frozen"):
        load(text.replace("turns: 6", "turns: 7"))
    assert (dump(study), study.conditions.get()) == (text, condition)


def test_a_file_reaches_only_the_studies_of_whoever_loads_it(db, django_user_model):
    theirs, user = make_study(status="draft"), django_user_model.objects.create(username="ada", is_staff=True)
    with pytest.raises(Refusal, match=r"slug: .* already exists"):
        load("format: 1\ntitle: Mine now\nslug: chat", user)
    judging = HEAD + "kind: comparison\njudging: {source: chat}"
    with pytest.raises(Refusal, match=r"judging\.source: There is no study called “chat”\.$"):
        load(judging, user)
    theirs.members.add(user)
    study = load(judging, user)
    assert (JudgingDesign.of(study).source, study.members.get()) == (theirs, user)
