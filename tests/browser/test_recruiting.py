"""Recruiting in the browser. The site is on localhost and the stand-ins on 127.0.0.1: two sites."""

import pytest
from playwright.sync_api import expect

from studies.models import Participant, Study
from studies.models.recruiting import LedgerEntry
from studies.recruiting import sync
from tests.browser.researcher import log_in, open_tab
from tests.browser.steps import PHONE, await_turn, get_ready, rate, say, snap
from tests.cast import make_study
from tests.site import Site, wait_for
from tests.studies.recruiting.market import Market, run_worker, stand_ins

DENY_STORAGE = """
if (window.top !== window) {
  const denied = { get() { throw new DOMException("Denied", "SecurityError"); } };
  for (const name of ["localStorage", "sessionStorage"]) Object.defineProperty(window, name, denied);
  Object.defineProperty(document, "cookie", denied);
}"""


@pytest.fixture
def services(monkeypatch):
    with stand_ins(monkeypatch) as running:
        yield running


@pytest.fixture
def site(services, transactional_db):
    running = Site()
    running.url = running.url.replace("127.0.0.1", "localhost")
    yield running
    running.kill()


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def test_a_hit_is_done_in_a_cross_site_frame_from_its_preview_to_its_submission(
    site, services, bot, new_page
):
    mturk = Market(services, "mturk", make_study("a", url=bot.url, turns=2, opener="lead"))
    mturk.client.defaults["HTTP_HOST"] = site.url.removeprefix("http://")
    mturk.publish(2)
    page = new_page()
    page.add_init_script(DENY_STORAGE)
    page.goto(mturk.stand_in.url)
    frame = page.frame_locator("iframe")
    expect(frame.get_by_text("Accept the HIT to begin.")).to_be_visible()
    expect(frame.get_by_role("button")).to_have_count(0)
    snap(page, "hit-preview")
    assert not Participant.objects.exists()

    press(page, "Accept as a new worker")
    press(frame, "I agree")
    get_ready(frame)
    say(frame, "hello from the frame")
    page.reload()  # the frame loses its token, and MTurk's ids bring the worker back
    press(frame, "I agree")
    await_turn(frame)
    expect(frame.locator(".bubble.mine")).to_contain_text("hello from the frame")
    say(frame, "and hello once more")
    rate(frame, option=1)
    expect(frame.get_by_text("You have earned $3.00")).to_be_visible()
    snap(page, "hit-done")
    press(frame, "Submit the HIT")
    expect(frame.get_by_text("Your HIT was submitted.")).to_be_visible()

    assert page.context.cookies() == []
    mturk.pay_due()
    assert mturk.paid() == [(Participant.objects.get(outcome="finished").worker_id, 300)]


def test_pasting_is_counted_and_a_study_can_disable_it(site, bot, new_page):
    for blocked in (False, True):
        study = make_study("a", slug=f"paste-{blocked}", url=bot.url, opener="lead", block_paste=blocked)
        page = new_page()
        page.goto(site.link(study))
        press(page, "I agree")
        get_ready(page)
        await_turn(page)
        draft = page.get_by_label("Your message")
        draft.fill("written elsewhere")
        for keys in ("ControlOrMeta+a", "ControlOrMeta+x", "ControlOrMeta+v"):
            draft.press(keys)
        wait_for(study.participants.filter(pastes=1).exists)
        expect(draft).to_have_value("" if blocked else "written elsewhere")


def test_a_researcher_recruits_and_pays_on_prolific_through_the_pages(site, services, bot, new_page):
    study, prolific = (
        make_study("a", url=bot.url, turns=1, opener="lead", admission_cap=1),
        services["prolific"],
    )
    admin = new_page(viewport={"width": 1400, "height": 1100})
    log_in(admin, site, study)
    admin.goto(f"{site.url}/admin/study/{study.slug}/recruit/")
    snap(admin, "recruit-empty")
    admin.get_by_role("link", name="Prolific", exact=True).click()
    admin.get_by_label("Project id").fill("project1")
    admin.get_by_label("Description").fill("Have a short chat.")
    snap(admin, "recruit-form")
    press(admin, "Save the draft")
    admin.get_by_label("Places").fill("3")
    press(admin, "Get a quote")
    expect(admin.get_by_role("heading", name="Publish 3 places on Prolific?")).to_be_visible()
    snap(admin, "recruit-quote")
    admin.get_by_role("button", name="Confirm $12.00").dblclick()
    expect(admin.get_by_text("3 on the way")).to_be_visible()
    run_worker()
    expect(admin.get_by_text("3 on the way")).to_have_count(0)
    snap(admin, "recruit-live")

    first, second = new_page(), new_page(**PHONE)
    for page in (first, second):
        page.goto(prolific.url)
        press(page, "Take part as a new participant")
        press(page, "I agree")
        expect(first.get_by_role("button", name="I am ready")).to_be_visible()
    expect(second.get_by_text("The study is busy")).to_be_visible()
    second.get_by_role("button", name="I cannot wait").scroll_into_view_if_needed()
    snap(second, "prolific-busy")
    press(second, "I cannot wait")
    expect(second.get_by_text("You have earned $0.20")).to_be_visible()
    snap(second, "prolific-full")
    second.get_by_role("link", name="Return to Prolific").click()
    press(second, "Return it")
    expect(second.get_by_text("RETURNED")).to_be_visible()

    get_ready(first)
    say(first, "hello from over here")
    Study.objects.update(status="paused")
    first.evaluate("localStorage.clear()")
    first.goto(first.url.partition("#")[0])
    press(first, "Continue")
    rate(first, option=1)
    expect(first.get_by_text("You have earned $3.00")).to_be_visible()
    snap(first, "prolific-done")
    first.get_by_role("link", name="Return to Prolific").click()
    expect(first.get_by_text("AWAITING REVIEW")).to_be_visible()

    open_tab(admin, "Payments")
    sync.sync(study.recruitments.get().pk)
    press(admin, "Quote what is due")
    expect(admin.get_by_text("$3.20")).to_be_visible()
    snap(admin, "payments-quote")
    press(admin, "Confirm")
    expect(admin.get_by_text("2 under way")).to_be_visible()

    def hang_up(*now):
        if now == ("pay_bonuses", "before"):
            raise ConnectionError

    prolific.interfere = hang_up
    run_worker()
    sync.sync(study.recruitments.get().pk)
    expect(admin.get_by_role("heading", name="For you to settle")).to_be_visible()
    snap(admin, "payments")
    assert [amount for _, amount in prolific.paid] == [300]
    press(admin, "It went through")
    expect(admin.get_by_role("heading", name="For you to settle")).to_have_count(0)
    assert not LedgerEntry.objects.exclude(state="done").exists()
