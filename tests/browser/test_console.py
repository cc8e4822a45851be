"""From an empty site to an export, through the pages alone."""

import csv
import io
import json
import subprocess
import sys
import zipfile

import pytest
from aiohttp import web
from playwright.sync_api import expect

from studies.chat.closing import FAILURES_BEFORE_PAUSE
from studies.rehearsal.stand_in import completion
from tests.browser import steps
from tests.browser.researcher import PASSWORD, log_in, open_tab, sign_in
from tests.site import site_environment

SLOW = 240_000  # ms, for the worker's jobs on a loaded machine
KEY = "key-of-the-stand-in"
LIST = "Two things:\n- tea\n- cake"


@pytest.fixture
def worker(site):
    command = [sys.executable, "-m", "evalsite", "db_worker", "--no-reload", "--no-startup-delay", "-v", "0"]
    with subprocess.Popen(command, env=site_environment()) as process:
        yield
        process.kill()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def fill(page, **fields):
    for name, value in fields.items():
        field = page.locator(f"[name={name}]")
        is_menu = field.evaluate("field => field.tagName") == "SELECT"
        field.select_option(label=value) if is_menu else field.fill(str(value))


def save(page, **fields):
    fill(page, **fields)
    press(page, "Save")
    expect(page.get_by_text("Saved.", exact=True)).to_be_visible()


def download(page, name):
    with page.expect_download() as started:
        follow(page, name)
    return started.value.path().read_bytes()


def set_up_the_site(admin, site, bot):
    log_in(admin, site, name="admin", superuser=True)
    follow(admin, "Add an endpoint")
    fill(admin, name="hosted", url=bot.url, key=KEY)
    press(admin, "Save")
    follow(admin, "hosted")
    expect(admin.locator("[name=key]")).to_be_empty()
    assert KEY not in admin.content()
    follow(admin, "Researchers")
    follow(admin, "Add user")
    fill(admin, username="ada", password1=PASSWORD, password2=PASSWORD)
    press(admin, "Save")
    expect(admin.get_by_text("was added successfully")).to_be_visible()


def design(page):
    expect(page.get_by_role("link", name="Endpoints")).to_have_count(0)
    follow(page, "Start a study")
    fill(page, title="Short chats")
    page.get_by_label("An LLM comparison").check()
    press(page, "Create the study")
    open_tab(page, "Design", "Conditions")
    for old, new in [("SmolLM2 135M", "alpha"), ("SmolLM2 360M", "beta")]:
        follow(page, old)
        save(page, name=new, endpoint="hosted", model=f"model-{new}")
    follow(page, "Human")
    press(page, "Remove")
    follow(page, "Try it")
    fill(page, message="What do you like?")
    press(page, "Send")
    expect(page.locator(".bubble").last).to_have_text(LIST)
    open_tab(page, "Design", "Questions")
    follow(page, "Add a question")
    save(page, text="How old are you?", kind="Free text", key="age", questionnaire="Once, at the start")
    open_tab(page, "Design", "Personas")
    lines = b"1 your persona: i tune harpsichords.\n2 your persona: i collect anvils.\n"
    page.get_by_label("ConvAI2 file").set_input_files(
        {"name": "p.txt", "mimeType": "text/plain", "buffer": lines}
    )
    press(page, "Upload")
    expect(page.get_by_role("heading", name="101 personas")).to_be_visible()
    open_tab(page, "Design", "Settings")
    save(page, turns=1, per_participant=2, target=5, pause_seconds=0, typing_speed=0, lobby_seconds=0)
    open_tab(page, "Design", "Preview")
    follow(page, "Chatting")
    expect(page.frame_locator("iframe").get_by_label("Your message")).to_be_visible()


def clone_and_load(page):
    open_tab(page, "Overview")
    original, home = download(page, "Download as YAML"), page.url
    follow(page, "Clone")
    fill(page, slug="copy")
    press(page, "Create the study")
    assert b"model-alpha" in download(page, "Download as YAML")
    follow(page, "New study")
    fill(page, title="Short chats", slug="loaded")
    page.get_by_label("A study file").check()
    page.get_by_label("Study file", exact=True).set_input_files(
        {"name": "s.yaml", "mimeType": "text/yaml", "buffer": original}
    )
    press(page, "Create the study")
    assert download(page, "Download as YAML") == original.replace(b"slug: short-chats", b"slug: loaded")
    page.goto(home)


def check(page):
    expect(page.locator("#plan")).to_contain_text("Needed per condition")
    press(page, "Open the study")
    expect(page.locator(".checklist")).to_contain_text("“SmolLM2 1.7B” does not answer")
    expect(page.locator("#status")).to_have_text("Draft")
    open_tab(page, "Design", "Conditions")
    follow(page, "SmolLM2 1.7B")
    save(page, name="gamma", endpoint="hosted", model="model-gamma")
    open_tab(page, "Overview")
    follow(page, "ethics board")
    for text in ("hosted (127.0.0.1)", "How old are you?", "How much did you enjoy"):
        expect(page.locator("article")).to_contain_text(text)
    follow(page, "Back to the study")


def rehearse(page):
    open_tab(page, "Rehearse")
    fill(page, participants=6)
    press(page, "Start the rehearsal")
    expect(page.locator("#rehearsal")).to_contain_text("0 lost, 0 doubled", timeout=SLOW)
    expect(page.locator("#rehearsal")).to_contain_text("Nothing was lost or doubled")
    follow(page, "See its results")
    expect(page.get_by_text("Simulated data.")).to_be_visible()
    expect(page.locator("#results")).to_contain_text("gamma", timeout=SLOW)


def launch(page):
    open_tab(page, "Overview")
    press(page, "Open the study")
    expect(page.locator("#status")).to_have_text("Open")
    link = page.locator("#link").inner_text()
    open_tab(page, "Design", "Texts")
    save(page, contact="lab@example.org", amendment="The address was missing")
    open_tab(page, "Design", "Amendments")
    expect(page.locator(".card").first).to_contain_text("lab@example.org")
    open_tab(page, "Live")
    expect(page.locator("#progress").get_by_text("0 of 5")).to_have_count(3)  # the rehearsal took no place
    return link


def arrive(visitor, link):
    visitor.goto(link)
    press(visitor, "I agree")
    visitor.get_by_label("How old are you?").fill("40")
    press(visitor, "Submit answers")
    steps.get_ready(visitor)


def start_chatting(visitor, link):
    arrive(visitor, link)
    steps.await_turn(visitor)


def take_part(visitor, link, words, option):
    start_chatting(visitor, link)
    for last in (False, True):
        steps.say(visitor, words if last else "hello there")
        expect(visitor.get_by_role("button", name="Submit answers")).to_be_visible()
        assert LIST in visitor.locator(".bubble:not(.mine)").inner_text()
        steps.rate(visitor, option)
        if not last:
            steps.get_ready(visitor)
    expect(visitor.get_by_text("anything that you would like to tell us")).to_be_visible()
    press(visitor, "Submit answers")
    return steps.completion_code(visitor)


def watch(page, visitor, link):
    expect(page.locator("#progress").get_by_text("1 of 5")).to_have_count(2)  # without a reload
    expect(page.locator("#live")).to_contain_text("is now served by")
    start_chatting(visitor, link)
    page.locator("#inside tr", has_text="Chatting").get_by_role("link").last.click()
    press(page, "End the conversation")
    expect(visitor.get_by_role("heading", name="The researchers ended this session")).to_be_visible()
    open_tab(page, "Live")
    expect(page.locator("#progress")).to_contain_text("Stopped by a researcher: 1")
    page.locator("#progress tr", has_text="gamma").get_by_role("button", name="Pause").click()
    expect(page.locator("#progress tr", has_text="gamma")).to_contain_text("Paused")
    page.get_by_label("Participants at once").fill("7")
    press(page, "Set the cap")
    open_tab(page, "Conversations")
    fill(page, q="walrus")
    press(page, "Search")
    expect(page.get_by_role("heading", name="1 conversation", exact=True)).to_be_visible()
    page.locator("tbody a").click()
    expect(page.locator(".transcript")).to_contain_text("walrus")
    expect(page.locator("tr", has_text="Engagingness")).to_contain_text("Somewhat")


def let_a_bot_fail(page, visitor, link, bot):
    async def fail(body):
        return web.Response(status=400, text="no such model")

    bot.reply = fail
    open_tab(page, "Live")
    page.locator("#progress tr", has_text="beta").get_by_role("button", name="Pause").click()
    expect(page.locator("#progress tr", has_text="beta")).to_contain_text("Paused")
    for _ in range(FAILURES_BEFORE_PAUSE):
        visitor.goto("about:blank")
        arrive(visitor, link)
        gone = visitor.get_by_text("Your partner is no longer here")
        expect(gone.or_(visitor.get_by_role("heading", name="Your turn"))).to_be_visible()
        if not gone.count():  # the coin let the participant open
            visitor.get_by_label("Your message").fill("is anybody there")
            press(visitor, "Send")
        expect(gone).to_be_visible()
    expect(page.locator("#progress tr", has_text="alpha")).to_contain_text("Paused")
    expect(page.locator("#live")).to_contain_text("no such model")


def analyse_elsewhere(files, folder):
    for name in ("ratings.csv", "analysis.json"):
        (folder / name).write_bytes(files[name])
    subprocess.run(
        [sys.executable, "-m", "evalsite", "analyze", folder, "--out", folder / "again"], check=True
    )
    return (folder / "again/calibrated.csv").read_bytes()


def export(page):
    open_tab(page, "Data", "Export")
    press(page, "Make an export")
    expect(page.get_by_role("link", name="Download (")).to_be_visible(timeout=SLOW)
    with zipfile.ZipFile(io.BytesIO(download(page, "Download ("))) as bundle:
        return {name.split("/", 1)[1]: bundle.read(name) for name in bundle.namelist()}


def test_from_an_empty_site_to_a_table(site, worker, bot, new_page, tmp_path):
    release = ["one"]

    async def reply(body):
        return completion(LIST, f"{body['model']}-{release[0]}")

    bot.reply = reply
    admin, page = new_page(), new_page()
    set_up_the_site(admin, site, bot)
    sign_in(page, site, "ada")
    design(page)
    clone_and_load(page)
    check(page)
    rehearse(page)
    link = launch(page)
    release[0] = "two"
    code = take_part(new_page(), link, "=SUM(A1) said the walrus", option=2)
    watch(page, new_page(), link)
    let_a_bot_fail(page, new_page(), link, bot)

    open_tab(page, "Results")
    follow(page, "Real data")
    expect(page.get_by_role("link", name="raw.csv").first).to_be_visible(timeout=SLOW)
    raw = csv.DictReader(io.StringIO(download(page, "raw.csv").decode("utf-8-sig")))
    assert [(row["n"], float(row["mean"])) for row in raw if row["question"] == "enjoy"] == [
        ("1", 3),
        ("1", 3),
    ]
    page.get_by_text("Method and exclusions").click()
    fill(page, method="As in See et al. (2019)")
    press(page, "Apply")
    expect(page.locator("#results")).to_contain_text("Up to date", timeout=SLOW)
    shown = download(page, "calibrated.csv")
    files = export(page)
    assert json.loads(files["analysis.json"])["method"] == "paper"
    assert analyse_elsewhere(files, tmp_path) == shown
    assert b'"=SUM(A1) said the walrus"' in files["messages.jsonl"]
    assert not any(secret.encode() in content for content in files.values() for secret in (KEY, code))

    open_tab(page, "Participants")
    fill(page, q=code)
    press(page, "Search")
    page.locator("tbody a").click()
    follow(page, "Withdraw their data")
    press(page, "Withdraw their data")
    assert not any(b"walrus" in content for content in export(page).values())

    stranger = new_page()
    log_in(stranger, site, name="stranger")
    assert stranger.goto(page.url).status == 404
    open_tab(page, "Overview")
    fill(page, add="stranger")
    press(page, "Add a member")
    press(page, "Close the study")
    expect(page.locator("#status")).to_have_text("Closed")
    stranger.goto(page.url)
    follow(stranger, "Delete…")
    fill(stranger, confirmation="yes")
    press(stranger, "Delete the study for good")
    expect(stranger.get_by_text("Nothing was deleted")).to_be_visible()
