import pytest
from playwright.sync_api import expect

from studies.models import Message, Participant, Rating
from tests.browser.steps import (
    PHONE,
    await_turn,
    bubbles,
    completion_code,
    consent,
    get_ready,
    rate,
    say,
    snap,
)
from tests.cast import make_study
from tests.site import wait_for

LINES = ["Hello there, how are you?", "I repair <b>organs</b> & clocks", "What do you do for fun?"]


@pytest.mark.parametrize("device", [{}, PHONE], ids=["wide", "phone"])
def test_a_participant_goes_from_the_link_to_their_code(site, bot, new_page, device):
    study = make_study("a", "b", url=bot.url, turns=3, per_participant=2, lobby_seconds=1, message_seconds=80)
    page = new_page(**device)
    page.goto(site.link(study))
    expect(page.get_by_role("button", name="I agree")).to_be_visible()
    snap(page, "consent")
    assert not Participant.objects.exists()
    consent(page, site.link(study))
    for number in (1, 2):
        expect(page.get_by_text(f"Conversation {number} of 2")).to_be_visible()
        snap(page, "briefing")
        get_ready(page)
        expect(page.get_by_text("Finding you a partner")).to_be_visible()
        snap(page, "lobby")
        for line in LINES:
            await_turn(page)
            expect(page.get_by_role("timer")).to_contain_text("Time left 1:")
            snap(page, "chat")
            say(page, line)
        page.get_by_role("button", name="Submit answers").click()
        expect(page.get_by_text("Please answer this question.")).to_have_count(9)
        assert f"You: {LINES[1]}" in bubbles(page)
        assert "Partner: This is reply 2, I think." in bubbles(page)
        snap(page, "questionnaire")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        rate(page, option=1)

    code = completion_code(page)
    snap(page, "done")
    participant = Participant.objects.get()
    assert (code, participant.outcome) == (participant.completion_code, "finished")
    assert sorted(study.conversations.values_list("condition__name", "state")) == [
        ("a", "complete"),
        ("b", "complete"),
    ]
    assert list(Rating.objects.filter(question="enjoy").values_list("score", "text")) == [(2, "A little")] * 2
    assert page.context.cookies() == []


def test_a_reload_keeps_the_draft_and_the_answers(site, bot, new_page):
    page = new_page()
    consent(page, site.link(make_study("a", url=bot.url, turns=2, opener="lead")))
    get_ready(page)
    say(page, LINES[0])
    await_turn(page)
    page.get_by_label("Your message").fill("half a thought")
    before = bubbles(page)
    page.reload()
    expect(page.get_by_label("Your message")).to_have_value("half a thought")
    assert bubbles(page) == before

    page.get_by_role("button", name="Send", exact=True).click()
    page.get_by_label("Somewhat").check()
    page.reload()
    expect(page.get_by_label("Somewhat")).to_be_checked()


def test_word_limits_and_input_methods(site, bot, new_page):
    page = new_page()
    consent(page, site.link(make_study("a", url=bot.url, opener="lead")))
    get_ready(page)
    await_turn(page)
    draft = page.get_by_label("Your message")
    draft.fill("too short")
    draft.press("Enter")
    expect(page.get_by_text("Please write at least 3 words.")).to_be_visible()
    expect(draft).to_have_value("too short")

    draft.fill("今日はとてもいい天気ですね、どこかへ散歩に行きませんか")
    input_method = page.context.new_cdp_session(page)
    input_method.send("Input.imeSetComposition", {"text": "ね", "selectionStart": 1, "selectionEnd": 1})
    input_method.send(
        "Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 13}
    )
    input_method.send("Input.insertText", {"text": "ね"})
    expect(draft).to_be_editable()
    draft.press_sequentially("?")
    draft.press("Enter")
    assert wait_for(Message.objects.first).raw == "今日はとてもいい天気ですね、どこかへ散歩に行きませんかね?"


def test_the_whole_path_works_by_keyboard(site, bot, new_page):
    page = new_page()
    page.goto(site.link(make_study("a", url=bot.url, turns=1, opener="lead")))

    def press(heading, *keys):
        expect(page.get_by_role("heading", name=heading)).to_be_focused()
        for key in keys:
            page.keyboard.press(key)

    press("Before you start", "Tab", "Tab", "Enter")
    press("How it works", "Tab", "Enter")
    expect(page.get_by_label("Your message")).to_be_focused()
    page.keyboard.type("typed without a mouse\n")
    press("How was your partner?", *["Tab", "Space"] * 9, "Tab", "Enter")
    press("Thank you!")
    assert Rating.objects.count() == 9


def test_a_second_tab_is_refused_until_it_takes_over(site, bot, new_page):
    first, second = new_page(), new_page()
    consent(first, site.link(make_study("a", url=bot.url, opener="lead")))
    get_ready(first)
    await_turn(first)
    second.goto(first.url)
    expect(second.get_by_text("Open in another window", exact=True)).to_be_visible()
    snap(second, "second-tab")
    say(first, LINES[0])

    second.get_by_role("button", name="Continue here instead").click()
    expect(first.get_by_text("Open in another window", exact=True)).to_be_visible()
    say(second, LINES[2])


def test_reporting_ends_the_chat_and_both_are_owed_their_time(site, new_page):
    study = make_study("human")
    reporter, other = new_page(**PHONE), new_page()
    for page in (reporter, other):
        consent(page, site.link(study))
        get_ready(page)
    reporter.get_by_role("button", name="Report", exact=True).click()
    reporter.get_by_label("What happened?").fill("They were rude.")
    snap(reporter, "report")
    reporter.get_by_role("button", name="Send report").click()
    expect(reporter.get_by_text("Thank you for your report")).to_be_visible()
    expect(other.get_by_text("Your partner is no longer here")).to_be_visible()
    outcomes = [
        (person.outcome, person.report, person.payable) for person in study.participants.order_by("number")
    ]
    assert outcomes == [("reported", "They were rude.", True), ("partner_left", "", True)]


def test_a_killed_server_loses_and_doubles_nothing(site, bot, new_page):
    page = new_page()
    consent(page, site.link(make_study("a", url=bot.url, opener="lead")))
    get_ready(page)
    say(page, "my first message here")
    await_turn(page)
    answer = bot.reply

    async def kill_in_mid_reply(body):
        site.kill()
        bot.reply = answer
        return await answer(body)

    bot.reply = kill_in_mid_reply
    page.get_by_label("Your message").fill("my second message here")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Reconnecting…")).to_be_visible()
    shown = bubbles(page)
    site.start()
    await_turn(page)

    site.kill()
    page.get_by_label("Your message").fill("sent while it was down")
    page.keyboard.press("Enter")
    site.start()
    expect(page.locator(".bubble.mine")).to_have_count(3)
    for number in (4, 5, 6):
        say(page, f"and message number {number}")
    expect(page.get_by_role("button", name="Submit answers")).to_be_visible()

    transcript = bubbles(page)
    assert transcript[: len(shown)] == shown
    assert len(set(transcript)) == len(transcript) == Message.objects.count() == 12
    assert transcript[2:5:2] == ["You: my second message here", "You: sent while it was down"]
    rate(page, option=0)
    assert completion_code(page) == Participant.objects.get(outcome="finished").completion_code
