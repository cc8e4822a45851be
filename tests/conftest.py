import os
import shutil
from pathlib import Path

import pytest

# Playwright and the socket tests run an event loop in the thread from which tests use the ORM.
os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "true"


@pytest.fixture(scope="session")
def public_data():
    """The folder of published ratings and dialogues, which the project does not ship."""
    if not (folder := os.environ.get("EVALSITE_TEST_DATA")):
        pytest.skip("EVALSITE_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture
def site(transactional_db):
    from tests.site import Site

    running = Site()
    yield running
    running.kill()


@pytest.fixture
def bot():
    """A stand-in endpoint. Set `bot.reply` to change how it answers; `bot.requests` holds what it got."""
    from studies.rehearsal.stand_in import serving
    from tests.stand_in import Bot

    stand_in = Bot()
    with serving(stand_in.handle) as stand_in.url:
        yield stand_in


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    found = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found)


@pytest.fixture
def new_page(chromium):
    """Opens a page in a browser profile of its own. A script error or a policy violation fails the test."""
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    contexts, errors = [], []

    def open_page(**options):
        contexts.append(chromium.new_context(**options))
        contexts[-1].set_default_timeout(30_000)
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors
