from pathlib import Path

import pandas as pd
import pytest
from aiohttp import web
from django.contrib.auth.models import User

import analysis
from studies.design.checklist import checklist
from studies.design.status import open_study
from studies.exchange import importing, readers, study_files
from studies.exchange.design import load
from studies.judging import records, replies, tasks
from studies.models import Endpoint, Question, Study
from studies.models.judging import Continuation, JudgingDesign
from studies.path import screens
from tests import worker
from tests.console import Console
from tests.judges import add_conversations, judging_study, start, work
from tests.stand_in import completion

pytestmark = pytest.mark.django_db


def member_of(*studies):
    user = User.objects.create(username="researcher", is_staff=True)
    user.studies.add(*studies)
    return user


def problems(study, blocks=True):
    items = checklist(Study.objects.get(pk=study.pk))
    return " ".join(item.text for item in items if not item.ok and item.blocks == blocks)


@pytest.fixture
def source():
    study = Study.objects.create(slug="chats", title="Chats")
    for system in ("a", "b", "human"):
        add_conversations(study, system, 6, turns=3)
    return study


def test_one_action_makes_a_study_that_is_ready_to_open(source):
    console = Console(member_of(source), source)
    console.post("judge", preset="acute-eval", systems=["a"], baseline="b")
    console.post("judge", preset="ssa")
    comparison, annotation = console.user.studies.exclude(pk=source.pk).order_by("pk")
    assert (comparison.slug, annotation.kind) == ("chats-comparison", "annotation")
    assert (comparison.judging.gold_better, comparison.judging.gold_worse) == ("human", "b")
    for study, heading in [(comparison, "Compare two speakers"), (annotation, "Label this conversation")]:
        assert (problems(study), study.conversations.count()) == ("", 0)
        assert heading in screens.render(start(study, simulated=True)).frame["html"]


def test_only_ones_own_studies_can_be_sources(source):
    study = judging_study()
    console = Console(member_of(study), study)
    assert "(chats)" not in console.get("edit-judging").text
    assert "source" in console.edit("edit-judging", source=source.pk, systems=[]).context["form"].errors
    assert Console(console.user, source).post("judge", preset="ssa").status_code == 404
    console.user.studies.add(source)
    console.edit("edit-judging", source=source.pk, systems=[], votes=4)
    assert [row.wanted for row in tasks.progress(study)] == [4, 4, 4]


def test_the_gold_rule_is_fixed_once_judges_have_worked(source):
    study = judging_study(source=source, systems="a\nb", gold_better="human", gold_worse="a")
    console = Console(member_of(study, source), study)
    work(study)
    console.edit("edit-judging", systems=["a", "b"], gold_per_judge=3, votes=7)
    assert JudgingDesign.objects.values_list("gold_per_judge", "votes").get() == (1, 7)


@pytest.mark.parametrize(
    ("design", "text"),
    [
        ({"source": None}, "nothing to judge"),
        ({"systems": "a"}, "needs two systems"),
        ({"pairing": "baseline", "baseline": "typo"}, "no conversations for “a vs typo”"),
        ({"gold_better": "typo", "gold_worse": "a"}, "no conversations for the gold pairs"),
        ({"gold_better": "human", "gold_worse": "a", "gold_per_judge": 5}, "all of a judge's tasks"),
        ({"votes": 50_000}, "The most is 100,000"),
    ],
)
def test_the_checklist_names_what_is_wrong(source, design, text):
    assert text in problems(judging_study(**{"source": source} | design))


def test_the_checklist_finds_questions_that_cannot_be_asked(source):
    study = judging_study("ssa", source=source, gold_better="human", gold_worse="a")
    Question.objects.filter(key="sensible").update(order=9)
    for text in ["cannot be asked in this kind", "must follow an earlier question", "No question compares"]:
        assert text in problems(study)
    assert "biases that result" in problems(study, blocks=False)


def test_bots_continue_a_cut_conversation(source, bot):
    design = {"pairing": "continued", "baseline": "human", "cut_after": 2, "votes": 6, "overlap": 0}
    study = judging_study("replies", source=source, per_participant=3, **design)
    study.conditions.create(name="bot", model="m", endpoint=Endpoint.objects.create(name="e", url=bot.url))
    console = Console(member_of(study, source), study)

    async def flaky(body):
        return web.Response(status=400) if len(bot.requests) == 2 else completion("the **BOT’s** turn")

    bot.reply = flaky
    console.post("judging")
    worker.work()
    assert "left replies out: HTTP 400" in console.get("judging").text
    assert "lacks 1 of its replies" in problems(study, blocks=False)
    console.post("judging")
    worker.work()
    assert (len(bot.requests), Continuation.objects.count()) == (7, 6)
    for request in bot.requests:
        sent = [(message["role"], message["content"][:6]) for message in request["messages"][1:]]
        assert sent == [("user", "line 0"), ("assistant", "line 1"), ("user", "line 2")]

    html = screens.render(start(study, simulated=True)).frame["html"]
    assert [html.count(text) for text in ["Line 2", "Line 3", "Line 4", "The bot&#x27;s turn."]] == [
        1,
        1,
        0,
        1,
    ]
    replies.discard(study)
    console.post("judging")
    worker.work()
    work(study, "second")
    work(study, "second")
    votes = list(records.votes(study))
    assert [row[f"system_{row['winner']}"] for row in votes] == ["bot"] * 6
    assert len({row["conversation_a"] for row in votes}) == 6
    (pair,) = analysis.compare(pd.DataFrame(votes)).pairs.itertuples()
    assert (pair.system_a, pair.n, pair.win_rate) == ("bot", 6, 1)
    assert "so they stay" in console.post("judging", discard="").text


def test_the_manuals_study_file_runs_on_the_papers_logs(public_data):
    manual = (Path(__file__).parents[3] / "docs" / "judging.md").read_text()
    study = load(study_files.from_yaml(manual.split("```yaml")[1].split("```")[0].encode()))
    names = [*study.judging.chosen_systems, study.judging.baseline, "human_eval"]
    importing.store(
        study, readers.read([public_data / f"see2019/evaluation_logs/{name}.jsonl" for name in names])
    )
    open_study(study)
    assert work(study).completed == 5
    assert [row.wanted for row in tasks.progress(study)] == [300] * 3
