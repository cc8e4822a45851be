"""What a participant does in the browser. `page` may be a frame too."""

import os
from pathlib import Path

from playwright.sync_api import expect

PHONE = {"viewport": {"width": 390, "height": 760}, "is_mobile": True, "has_touch": True}


def snap(page, name):
    """Save a picture of the page if EVALSITE_SCREENSHOTS names a folder."""
    if folder := os.environ.get("EVALSITE_SCREENSHOTS"):
        page.screenshot(path=Path(folder) / f"{name}-{page.viewport_size['width']}.png")


def consent(page, link):
    page.goto(link)
    page.get_by_role("button", name="I agree").click()
    expect(page.get_by_role("button", name="I am ready")).to_be_visible()


def get_ready(page):
    page.get_by_role("button", name="I am ready").click()


def await_turn(page):
    expect(page.get_by_role("heading", name="Your turn")).to_be_visible()


def say(page, text):
    await_turn(page)
    page.get_by_label("Your message").fill(text)
    page.get_by_label("Your message").press("Enter")
    expect(page.locator(".bubble.mine").last).to_contain_text(text)


def bubbles(page):
    return page.locator(".messages .bubble").all_text_contents()


def rate(page, option, persona=None):
    """Choose the same option for every question, and this persona if one is given."""
    expect(page.get_by_role("button", name="Submit answers")).to_be_visible()
    for question in page.locator(".question").all():
        radios = question.get_by_role("radio")
        radios.nth(min(option, radios.count() - 1)).check()
    if persona:
        page.locator(".question").last.get_by_text(persona.splitlines()[0]).click()
    page.get_by_role("button", name="Submit answers").click()


def completion_code(page):
    return page.locator("#completion-code").inner_text()
