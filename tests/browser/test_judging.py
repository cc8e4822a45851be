import re
from collections import Counter

from playwright.sync_api import expect

from studies.exchange import importing, readers
from studies.judging import records
from studies.judging.display import even_out
from studies.library import scenarios
from studies.models import Message, Rating, Study
from studies.questionnaires.presets import add_preset
from tests import worker
from tests.browser.researcher import log_in, open_tab
from tests.browser.steps import PHONE, completion_code, consent, get_ready, say, snap
from tests.cast import make_study
from tests.judges import add_conversations, judging_study

BASELINE = "repetition_model_setting35_settinginf"
SPECIFIC = ["interesting_nidf_model_bfw_setting_04", "interesting_nidf_model_ct_setting7"]
TRANSCRIPTS = """\
Sam Conversation 1
Human: Hi! how was your weekend
Sam: i went **hiking** in the hills , and you ?
Human: I repaired <b>clocks</b> & organs
Sam: Bananas are my favourite vehicle.

Sam Conversation 2
Human: Shall we meet on Sunday?
Sam: Yes, at noon by the old bridge.
Human: Great, bring the map
Sam: That’s nice
"""


def submit(page):
    page.get_by_role("button", name="Submit answers").click()


def snap_sheet(page, name):
    assert page.evaluate("screen.width >= document.querySelector('main').scrollWidth")
    page.get_by_role("heading", level=1).scroll_into_view_if_needed()
    snap(page, name)
    page.get_by_role("button", name="Submit answers").scroll_into_view_if_needed()
    snap(page, f"{name}-end")


def show_results(page, site, study):
    page.goto(f"{site.url}/admin/study/{study.slug}/results/")
    worker.work()
    page.reload()


def table(page, name):
    rows = page.get_by_role("region", name=name).first.locator("tbody tr")
    expect(rows.first).to_be_attached()
    return [[cell.strip() for cell in row.locator("th, td").all_text_contents()] for row in rows.all()]


def test_the_papers_logs_become_a_table_3_of_the_votes_cast(site, new_page, public_data):
    source = Study.objects.create(slug="paper", title="The paper's chats")
    logs = public_data / "see2019" / "evaluation_logs"
    importing.store(
        source, readers.read([logs / f"{name}.jsonl" for name in [*SPECIFIC, BASELINE, "human_eval"]])
    )
    said = {}
    for conversation, system, text in Message.objects.values_list(
        "conversation", "conversation__condition__name", "text"
    ):
        said.setdefault(conversation, [system]).append(even_out(text))
    system_of = {tuple(lines): system for system, *lines in said.values()}

    admin = new_page()
    log_in(admin, site, source)
    admin.get_by_role("link", name=source.title).first.click()
    open_tab(admin, "Judging")
    for system in SPECIFIC:
        admin.get_by_label(system, exact=True).check()
    admin.get_by_label("Baseline").select_option(BASELINE)
    snap(admin, "admin-judge")
    admin.get_by_role("button", name="Make the study").click()
    admin.get_by_role("link", name="Change the design").click()
    admin.get_by_label("Judgements wanted").fill("4")
    admin.get_by_label("Overlap (%)").fill("50")
    snap(admin, "admin-judging-form")
    admin.get_by_role("button", name="Save").click()
    expect(admin.get_by_text(f"human_eval over {BASELINE}")).to_be_visible()
    snap(admin, "admin-judging")
    open_tab(admin, "Overview")
    expect(admin.get_by_text("8 judgements, from at least 2 judges")).to_be_visible()
    admin.get_by_role("button", name="Open the study").click()
    expect(admin.locator("#status")).to_have_text("Open")
    study, traffic, wins, cast = Study.objects.get(kind="comparison"), [], Counter(), Counter()

    def judge(careless=False, **device):
        page = new_page(**device)
        page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: traffic.append(frame)))
        consent(page, site.link(study))
        traffic.append(page.content())
        get_ready(page)
        for number in range(1, 6):
            task = page.locator(".comparison", has_text=f"Task {number} of 5")
            expect(task.or_(page.locator("#completion-code"))).to_be_visible()
            if not task.count():
                break
            shown = [
                system_of[
                    tuple(line.partition(": ")[2] for line in side.locator(".bubble").all_text_contents())
                ]
                for side in page.locator(".side").all()
            ]
            (other,) = set(shown) - {BASELINE}
            # The first system always wins, and the second only its first pair.
            wins_it = not careless and (other != SPECIFIC[1] or not cast[other])
            page.get_by_role("radio").nth(shown.index(other if wins_it else BASELINE)).check()
            page.get_by_label("Why?").fill("more detail" if wins_it else "less odd")
            snap_sheet(page, "comparison")
            submit(page)
            if careless and other == "human_eval":
                expect(page.get_by_role("heading", name="The study ends here")).to_be_visible()
                return
            if not careless:
                cast[other] += 1
                wins[other] += wins_it
        assert completion_code(page)

    judge(careless=True)
    judge(**PHONE)
    while cast[SPECIFIC[0]] + cast[SPECIFIC[1]] < 8:
        judge()
    assert [(wins[system], cast[system]) for system in SPECIFIC] == [(4, 4), (1, 4)]
    assert cast["human_eval"] == study.participants.filter(outcome="finished").count()
    sheets = [frame for frame in traffic if "Speaker 2" in frame and "bubble" in frame]
    assert len(sheets) > sum(cast.values())
    # Words such as "gold" may come up in a chat, so look at all but the messages.
    rest = re.sub(r": </span>.*?</p>", "", " ".join(traffic))
    assert not re.search(r"_model|human_eval|Specificity|Repetition|gold|swapped|correct", rest)

    show_results(admin, site, study)
    snap(admin, "admin-table-3")
    # Two-sided exact binomial: 1 of 4 gives 10/16, and 4 of 4 gives 2/16. The careless judge is in neither.
    assert [[*row[:4], row[5], row[7].rpartition(") ")[2]] for row in table(admin, "Win rates")[1:]] == [
        ["Specificity CT 7", "Repetition-controlled", "4", "25.0%", "0.625", "more detail"],
        ["Specificity WD 4", "Repetition-controlled", "4", "100.0%", "0.125", "more detail"],
    ]


def test_an_annotation_study_labels_conversations_and_messages(site, new_page, tmp_path):
    study = judging_study("speech-events", "annotation", per_participant=2, votes=None, overlap=100)
    add_preset(study, "ssa")
    (path := tmp_path / "sam.txt").write_text(TRANSCRIPTS)
    importing.store(study, readers.read([path]))
    for device in ({}, PHONE):
        page = new_page(**device)
        consent(page, site.link(study))
        get_ready(page)
        for number in (1, 2):
            expect(page.locator(".annotation")).to_contain_text(f"Task {number} of 2")
            hiking = page.get_by_text("I went hiking in the hills, and you?").count() > 0
            page.get_by_label("What kind of conversation").select_option(
                label="Small talk" if hiking else "Making plans"
            )
            if hiking:
                expect(page.get_by_text("I repaired <b>clocks</b> & organs.").first).to_be_visible()
                page.get_by_label("a second kind").select_option(label="Joking around")
            sense, specific = (page.get_by_role("group", name=name) for name in ("make sense?", "specific?"))
            expect(specific).to_have_count(0)
            sense.first.get_by_label("Makes sense").check()
            sense.last.get_by_label("Does not make sense" if hiking else "Makes sense").check()
            page.reload()
            expect(specific).to_have_count(1 if hiking else 2)
            submit(page)
            expect(specific.first).to_contain_text("Please answer this question.")
            specific.last.get_by_label("Not specific").check()
            specific.first.get_by_label("Specific", exact=True).check()
            snap_sheet(page, "annotation")
            submit(page)
        assert completion_code(page)

    answers = Counter((row["question"], row["label"] or row["score"]) for row in records.annotations(study))
    assert answers == {
        ("speech_event", "Small talk"): 2,
        ("speech_event", "Making plans"): 2,
        ("second_speech_event", "Joking around"): 2,
        ("sensible", 1): 6,
        ("sensible", 0): 2,
        ("specific", 1): 4,
        ("specific", 0): 4,
    }
    log_in(admin := new_page(), site, study)
    show_results(admin, site, study)
    assert table(admin, "Raw scores")[0][3].startswith("0.62")  # the SSA: the mean of 6/8 and 4/8
    assert table(admin, "Agreement")[0][:3] == ["Main speech event", "2", "100%"]


def test_seven_grades_by_keyboard(site, new_page):
    study = judging_study("dogruoz2021", per_participant=1)
    for system in "ab":
        add_conversations(study, system, 1, turns=3)
    page = new_page()
    consent(page, site.link(study))
    snap(page, "judge-briefing")
    get_ready(page)
    expect(page.get_by_role("heading", name="Compare two speakers")).to_be_focused()
    expect(page.get_by_role("region", name="Speaker 2")).to_contain_text("Speaker 2: Line 1 of chat")
    for key in ["Tab", "Tab", "Space", "Tab", "ArrowDown", "Tab", *["ArrowDown"] * 6, "Tab"]:
        page.keyboard.press(key)
    page.keyboard.type("no mouse")
    snap_sheet(page, "grades")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert completion_code(page)
    assert [(row["grade"], row["reason"]) for row in records.votes(study)] == [
        (3, ""),
        (2, ""),
        (-3, "no mouse"),
    ]


def test_a_scenario_briefs_each_side_and_follow_ups_mark_messages(site, bot, new_page):
    study = make_study(
        "a", url=bot.url, turns=2, opener="lead", use_personas=False, instructions=scenarios.INSTRUCTIONS
    )
    scenarios.add_scenarios(study, "speech-events-both")
    add_preset(study, "see2019-follow-ups")
    for device in ({}, PHONE):
        page = new_page(**device)
        consent(page, site.link(study))
        get_ready(page)
        say(page, "I have something to tell you")
        scenario = study.conversations.latest("pk").scenario
        expect(page.get_by_text(scenario.lead_brief)).to_be_visible()
        snap(page, "scenario")
        say(page, "and now you know it")
        expect(page.get_by_role("heading", name="How was your partner?")).to_be_visible()
        prompt = bot.requests[-1]["messages"][0]["content"]
        assert scenario.partner_brief in prompt
        assert scenario.lead_brief not in prompt
        assert scenario.partner_brief not in page.content() or scenario.partner_brief in scenario.lead_brief

        for question in page.locator(".question:visible").all():
            question.get_by_role("radio").last.check()
        expect(page.get_by_role("checkbox")).to_have_count(0)
        page.get_by_label("Sometimes said the same thing twice").check()
        page.get_by_role("checkbox", name="This is reply 2, I think.").check()
        snap(page, "follow-up")
        submit(page)
        assert completion_code(page)

    assert len(set(study.conversations.values_list("scenario", flat=True))) == 2
    marked = Rating.objects.exclude(message=None).filter(score=1).values_list("question", "message__sequence")
    assert list(marked) == [("avoid_rep_messages", 3)] * 2
    log_in(admin := new_page(), site, study)
    show_results(admin, site, study)
    for name in study.conversations.values_list("scenario__name", flat=True):
        expect(admin.locator("#results")).to_contain_text(name)
