import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from bots.controls import Controls
from studies.admin.pages import PAGES
from studies.exchange import study_files
from studies.exchange.design import dump
from studies.models import Endpoint, Participant, Study
from tests.cast import make_study
from tests.judges import add_conversations


def start(console, source, **fields):
    query = f"?clone={fields.pop('clone')}" if "clone" in fields else ""
    data = {"title": "Mine", "slug": "mine", "source": source} | fields
    return console.client.post(f"/admin/new-study/{query}", data, follow=True)


def test_a_new_study_has_the_papers_protocol_and_its_maker_as_a_member(console):
    start(console, "protocol")
    study = console.user.studies.get(slug="mine")
    assert (study.status, study.turns, study.min_words, study.max_words) == ("draft", 6, 3, 20)
    assert (study.questions.count(), study.personas.count()) == (9, 100)


@pytest.mark.parametrize("name", [*study_files.EXAMPLES, "annotation"])
def test_every_example_is_a_template_whose_screens_can_be_shown(console, name):
    start(console, name)
    console.study = console.user.studies.get(slug="mine")
    if console.study.kind != "chat":
        for system in ("a", "b"):
            add_conversations(console.study, system, 3)
    assert "Submit answers" in console.get("ethics").text


def test_a_clone_has_the_same_design_and_another_seed(console, draft):
    start(console, "clone", clone=draft.slug)
    old, new = dump(draft), dump(Study.objects.get(slug="mine"))
    assert {name for name in old | new if old.get(name) != new.get(name)} == {"title", "slug", "seed"}


def test_a_new_study_never_replaces_one_with_its_link_name(console, draft):
    assert "already exists" in start(console, "protocol", slug=draft.slug).text
    assert draft.conditions.count() == 2


def test_a_downloaded_study_file_starts_the_same_study(console, draft):
    text = console.get("file").content
    broken = SimpleUploadedFile("s.yaml", text.replace(b"turns: 1", b"turns: many"))
    assert "turns:" in start(console, "file", file=broken).context["form"].non_field_errors()[0]
    start(console, "file", file=SimpleUploadedFile("s.yaml", text), title=draft.title)
    assert dump(Study.objects.get(slug="mine")) == dump(draft) | {"slug": "mine"}


def test_saving_any_form_untouched_changes_nothing(console, draft):
    controls = {
        "search": "sample",
        "extrep_bigram": "-inf",
        "nidf": 0,
        "boost_questions": False,
        "custom": {"x": 1.5},
    }
    bot = draft.conditions.create(name="c", model="m", prompt="Two\nlines\n", controls=controls)
    before = dump(draft)
    rows = [
        ("condition", bot.pk),
        ("question", draft.questions.first().pk),
        ("persona", draft.personas.first().pk),
    ]
    for page in [("texts",), ("settings",), *rows]:
        assert "Saved." in console.edit(*page).text
    draft.refresh_from_db()
    assert dump(draft) == before


def test_every_control_is_a_field_and_overrides_the_preset(console, draft):
    assert {f"control_{name}" for name in Controls.model_fields} <= set(
        console.get("add-condition").context["form"].fields
    )
    changes = {
        "control_custom": "mine: -.inf",
        "control_nidf": "4",
        "control_extrep_bigram": "-inf",
        "control_extrep_unigram": "0",
    }
    console.edit("add-condition", name="c", model="m", preset="repetition-controlled", **changes)
    sent = draft.conditions.get(name="c").decoding()
    assert sent["custom"] == {"mine": "-inf"}
    assert [sent[name] for name in ("nidf", "extrep_bigram", "extrep_unigram", "intrep_unigram")] == [
        4,
        "-inf",
        0,
        "-inf",
    ]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": "a"}, "already exists"),
        ({"model": ""}, "A bot needs a model."),
        ({"control_beam_size": "500"}, "beam_size"),
        ({"control_nidf": "nan"}, "Enter a number."),
        ({"control_custom": "{"}, "name: value"),
        ({"preset": "beam", "endpoint": True}, "cannot apply decoding controls"),
    ],
)
def test_a_faulty_condition_is_refused_in_words(console, draft, fields, message):
    if "endpoint" in fields:
        fields = fields | {"endpoint": Endpoint.objects.get().pk}
    assert message in console.edit("add-condition", **{"name": "c", "model": "m"} | fields).text
    assert draft.conditions.count() == 2


@pytest.mark.parametrize(
    ("content", "message", "added"),
    [
        (
            "\ufeff1 your persona: i keep bees.\r\n2 your persona: i row.\r\n3 hi\tyo\r\n".encode(),
            "Added 1 persona",
            1,
        ),
        ("1 your persona: i keep bées.".encode("utf-16"), "not UTF-8", 0),
        (b"1 your persona: i row.\0", "Null characters", 0),
        (b"1 your persona: " + b"i row. " * 300, "at most 2000 characters", 0),
        (b"1 hi\tyo", "has no line such as", 0),
        (b"1 your persona: i row.\nnonsense", "p.txt, line 2", 0),
    ],
)
def test_personas_come_from_a_convai2_file(console, draft, content, message, added):
    assert message in console.post("personas", file=SimpleUploadedFile("p.txt", content)).text
    assert draft.personas.count() == 100 + added


def test_the_preview_shows_every_screen_and_stores_nothing(console, draft):
    for when in ("before", "after"):
        console.edit("add-question", key=when, text=f"<b>{when}?", kind="text", questionnaire=when)
    screens = {screen.title: screen.frame["html"] for screen in console.get("preview").context["screens"]}
    assert list(screens)[:8] == [
        "Consent",
        "Opening questionnaire",
        "Reading the instructions",
        "In the lobby",
        "Chatting",
        "Rating",
        "Closing questionnaire",
        "End: finished",
    ]
    assert "&lt;b&gt;after?" in screens["Closing questionnaire"]
    assert "How much did you enjoy" in screens["Rating"]
    assert not Participant.objects.exists()
    assert draft.conditions.count() == 2


@pytest.mark.parametrize("kind", Study.Kind)
def test_every_tab_of_an_empty_study_can_be_shown(console, kind):
    console.study = console.user.studies.create(slug="empty", title="Empty", kind=kind)
    for page in PAGES.values():
        if page.tab and kind in page.kinds:
            assert console.get(page.name).status_code == 200, page.name


def test_the_ethics_page_names_recipients_but_no_key_or_path(console):
    Endpoint.objects.update(url="https://models.example/secret-path/v1", key="secret-key")
    text = console.get("ethics").text
    assert "endpoint-of-chat (models.example), which runs model-a, model-b" in text
    assert "secret" not in text


def test_a_bot_can_be_tried_and_nothing_is_stored(console, bot):
    study = console.study = make_study("a", slug="other", url=bot.url)
    console.user.studies.add(study)
    first = console.post("try", study.conditions.get().pk, message="hello")
    second = console.post("try", study.conditions.get().pk, message="again", turns=first.context["so_far"])
    assert [text for _, text in second.context["turns"]] == [
        "hello",
        "This is reply 1, I think.",
        "again",
        "This is reply 2, I think.",
    ]
    assert "This is who you are" in bot.requests[1]["messages"][0]["content"]
    assert not study.conversations.exists()
