"""What a researcher does in the browser."""

from django.contrib.auth.models import User
from playwright.sync_api import expect

PASSWORD = "a long password of my own"


def log_in(page, site, *studies, name="researcher", superuser=False):
    """Make a researcher who is a member of these studies, and log them in."""
    user = User.objects.create_user(name, password=PASSWORD, is_staff=True, is_superuser=superuser)
    user.studies.add(*studies)
    sign_in(page, site, name)
    return user


def sign_in(page, site, name):
    """The page then accepts every confirmation."""
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{site.url}/admin/")
    page.get_by_label("Username").fill(name)
    page.locator("#id_password").fill(PASSWORD)
    page.get_by_role("button", name="Log in").click()
    expect(page.locator("#id_password")).to_have_count(0)


def open_tab(page, *names):
    """Follow a study's tab, and then a tab under it."""
    for row, name in zip([".tab-row", ".subtab-row"], names, strict=False):
        page.locator(row).get_by_role("link", name=name, exact=True).click()
