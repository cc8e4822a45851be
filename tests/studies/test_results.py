import csv
import io

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from studies.admin.pages import page_url
from studies.exchange import importing, readers
from studies.models import Message, Study
from studies.models.jobs import Job
from studies.results.disclosure import disclosures
from studies.results.record import Record
from tests import judges
from tests.cast import act, join, make_study, seat
from tests.console import Console
from tests.rated import rate, small_study
from tests.worker import work


@pytest.fixture
def console_of(db, django_user_model):
    def console_of(study):
        user = django_user_model.objects.create(username=f"of-{study.slug}", is_staff=True)
        study.members.add(user)
        return Console(user, study)

    return console_of


def results(console, **query):
    """Open the tab, let the worker finish, and read the page as it then is."""
    console.get("results", **query)
    work()
    return console.get("results", **query)


def table(console, page, name):
    response = console.get("job-file", page.context["job"].pk, f"results/{name}.csv")
    return list(csv.DictReader(io.StringIO(response.getvalue().decode())))


def means(console, page, name="raw"):
    return {(row["system"], row["question"]): float(row["mean"]) for row in table(console, page, name)}


def test_the_tab_fits_by_itself_and_never_passes_old_numbers_off_as_new(console_of):
    study = small_study("<b>a</b>")
    console = console_of(study)
    assert "Results appear here" in console.get("results").text
    rate(study, enjoy=0)
    rate(study, enjoy=3)
    assert "Waiting for the task worker" in console.get("results").text
    page = results(console)
    assert "Up to date" in page.text and "2.50 ± 2.12" in page.text and "<b>a</b>" not in page.text
    assert Job.objects.count() == 1

    rate(study, enjoy=3)
    page = console.get("results")
    assert "the study has changed since" in page.text and "Up to date" not in page.text
    work()
    polled = console.get("results-progress", page.context["job"].pk)
    assert polled["HX-Retarget"] == "#results" and "3.00 ± 1.73" in polled.text


def test_real_and_simulated_answers_are_never_mixed(console_of):
    study = small_study("a")
    console = console_of(study)
    rate(study, simulated=True, enjoy=0)
    page = results(console)
    assert "Simulated data." in page.text and means(console, page) == {("a", "enjoy"): 1}
    rate(study, enjoy=3)
    page = results(console)
    assert "Simulated data." not in page.text and means(console, page) == {("a", "enjoy"): 4}
    assert means(console, results(console, data="simulated")) == {("a", "enjoy"): 1}


def test_answers_under_another_wording_or_scale_are_kept_apart(db):
    study = small_study("a")
    rate(study, enjoy=3)
    study.questions.update(title="Fun", required=False)
    rate(study, enjoy=3)
    study.questions.update(options="No\nYes", low=0)
    rate(study, enjoy=1)
    record = Record(study)
    assert [(row["question"], row["score"]) for row in record.rows()] == [
        ("enjoy", 4),
        ("enjoy", 4),
        ("enjoy (2)", 1),
    ]
    described = [(q.title, q.scale.low, q.scale.high) for q in record.settings().questions.values()]
    assert described == [("Fun", 1, 4), ("Fun (2)", 0, 1)]


def test_attention_items_flag_a_rater_and_exclude_only_by_a_chosen_rule(console_of):
    study = small_study("a")
    study.questions.create(key="attention", text="Choose No.", options="No\nYes", correct=1)
    study.questions.create(
        key="awake", questionnaire="after", text="Choose No.", options="No\nYes", correct=1
    )
    for answers in ({"enjoy": 3}, {"attention": 1}, {"awake": 1}):
        rate(study, **answers)
    console = console_of(study)
    page = results(console)
    assert means(console, page) == {("a", "enjoy"): 2}
    assert [row["flags"] for row in table(console, page, "raters")] == ["", "failed_gold", "failed_gold"]

    assert "no participant “p9”" in console.post("results", method="paper", exclude_raters="p9: odd").text
    console.post("results", method="paper", exclude=["failed_gold"])
    page = results(console)
    assert means(console, page) == {("a", "enjoy"): 4} and "Without exclusions" in page.text
    assert [list(row.values()) for row in table(console, page, "flow")][-2:] == [
        ["Excluded", "2"],
        ["Analysed", "1"],
    ]


def test_dropout_disclosures_and_metrics_stand_beside_the_scores(console_of):
    study = small_study("a")
    rate(study, enjoy=3, text="do you like tea?")
    named = rate(study, enjoy=0, text="i was made by openai.").seats.get().conversation_id
    act(seat(study, join(study))[0], "leave")
    console = console_of(study)
    page = results(console)
    assert table(console, page, "dropout") == [
        {"System": "a", "Started": "3", "Completed": "2", "Dropout": "33%", "Chose to leave": "1"}
    ]
    assert table(console, page, "disclosures") == [
        {"Conversation": str(named), "System": "a", "Name said": "openai"}
    ]
    assert means(console, page) == {("a", "enjoy"): 2.5}
    assert means(console, page, "without-disclosures/raw") == {("a", "enjoy"): 4}
    assert table(console, page, "metrics")[0]["Has a question mark"] == "50.00%"


@pytest.mark.parametrize(
    ("model", "text", "found"),
    [
        ("meta-llama/Meta-Llama-3-8B", "I am Llama 3.", "llama"),
        ("gpt-4o", "I own a llama, and I am a Gemini.", None),
        ("claude-x", "Call me ChatGPT!", "chatgpt"),
        ("phi-3", "I study philosophy.", None),
    ],
)
def test_a_disclosure_is_a_bot_naming_a_model(db, model, text, found):
    study = small_study("a")
    study.conditions.update(model=model)
    own = rate(study, text="are you ChatGPT or not?").seats.get()
    Message.objects.exclude(side=own.side).update(text=text)
    assert disclosures(study.conversations.all()) == ({own.conversation_id: ("a", found)} if found else {})


def test_a_comparison_counts_the_votes_of_judges_who_passed_the_gold_pairs(console_of):
    study = judges.judging_study(
        pairing="listed", pairs="a vs b", gold_better="human", gold_worse="b", votes=8
    )
    for system in ("a", "b", "human"):
        judges.add_conversations(study, system, 12)
    judges.work(study, prefer="second")
    judges.work(study, prefer="first")
    console = console_of(study)
    page = results(console)
    (pair,) = table(console, page, "pairs")
    assert (pair["system_a"], pair["system_b"], pair["n"], float(pair["win_rate"])) == ("a", "b", "4", 1)
    assert "Win rates" in page.text


def test_raters_who_came_with_an_import_are_not_counted_as_judges(console_of, public_data):
    study = judges.judging_study(votes=4, per_participant=2)
    logs = sorted((public_data / "see2019/evaluation_logs").iterdir())[:2]
    importing.store(study, readers.read(logs))
    console = console_of(study)
    judges.work(study, simulated=True)
    assert results(console).context["simulated"]
    judges.work(study)
    flow = {row["Participants"]: row["Count"] for row in table(console, results(console), "flow")}
    assert (flow["Arrived"], flow["Rated or judged"], flow.get("Imported")) == ("1", "1", None)


def test_imported_logs_give_the_papers_raw_table(db, public_data):
    study = Study.objects.create(slug="paper", title="Paper")
    importing.store(study, readers.read([public_data / "see2019/evaluation_logs/greedy_model.jsonl"]))
    record = Record(study)
    with (public_data / "see2019/ratings.csv").open() as published:
        expected = [
            (r["question"], float(r["score"]))
            for r in csv.DictReader(published)
            if r["system"] == "greedy_model"
        ]
    assert sorted((row["question"], row["score"]) for row in record.rows()) == sorted(expected)
    settings = record.settings()
    assert (settings.systems["greedy_model"].title, settings.questions["inquisitive"].scale.best) == (
        "Greedy search",
        3,
    )


def test_an_upload_is_imported_by_the_worker_or_refused_by_file_and_line(console_of, settings):
    console = console_of(make_study())

    def upload(*texts):
        page = console.post("import", uploads=[SimpleUploadedFile("log.txt", text) for text in texts])
        work()
        return page.text + console.get("import").text

    good = b"Human: Hi\nMeena: Hello\n"
    assert "log.txt, line 3: expected" in upload(good, good + b"oops")
    assert not Message.objects.exists()
    assert "Imported 2 conversations (Meena)." in upload(good, good + b"Human: Bye")
    assert not any(path.is_file() for job in Job.objects.all() for path in job.home.rglob("*"))
    settings.MAX_UPLOAD_BYTES = 30
    assert "These files are over" in upload(good, good)


def test_only_members_reach_a_jobs_files(console_of):
    study = small_study("a")
    rate(study)
    member, stranger = console_of(study), console_of(make_study(slug="other"))
    job = results(member).context["job"]
    assert member.get("job-file", job.pk, "results/report.html")["Content-Security-Policy"].startswith(
        "sandbox"
    )
    assert member.get("job-file", job.pk, "../../../../secret-key").status_code == 404
    assert stranger.get("job-file", job.pk, "results/raw.csv").status_code == 404
    assert stranger.client.get(page_url(study, "job-file", job.pk, "results/raw.csv")).status_code == 404
