import re

import pytest
from django.contrib import admin
from django.contrib.auth.models import User
from django.test import Client

from studies.admin.pages import PAGES
from studies.design.status import open_study
from studies.models import Endpoint
from tests.cast import answer, join, make_study, seat, talk
from tests.console import Console


def every_address(study):
    return [f"/admin/study/{study.slug}/{re.sub('<[^>]+>', '1', page.route)}" for page in PAGES.values()]


def test_no_page_of_a_study_answers_anybody_but_its_members(draft):
    stranger = Console(User.objects.create(username="stranger", is_staff=True), draft).client
    for address in every_address(draft):
        assert (stranger.get(address).status_code, stranger.post(address).status_code) == (404, 404), address
        assert Client().get(address).url.startswith("/admin/login/"), address
    assert draft.title not in stranger.get("/admin/").text
    stranger.post(f"/admin/new-study/?clone={draft.slug}", {"title": "x", "slug": "x", "source": "clone"})
    assert not User.objects.get(username="stranger").studies.exists()


def test_rows_of_another_study_cannot_be_reached_through_ones_own(console):
    other = make_study("theirs", slug="other")
    (person,) = seat(other, join(other))
    rows = {
        "condition": other.conditions.get().pk,
        "try": other.conditions.get().pk,
        "question": other.questions.first().pk,
        "persona": other.personas.first().pk,
        "scenario": other.scenarios.create(name="s").pk,
        "conversation": person.seat.conversation_id,
        "participant": person.number,
    }
    for page, pk in rows.items():
        assert (console.get(page, pk).status_code, console.post(page, pk, remove="").status_code) == (
            404,
            404,
        ), page
    assert console.post("steer", action="pause", value=rows["condition"]).status_code == 404


def test_a_researcher_reaches_no_list_of_the_admin_itself(console):
    for model in admin.site._registry:
        assert (
            console.client.get(f"/admin/{model._meta.app_label}/{model._meta.model_name}/").status_code == 403
        )
    assert console.client.post("/admin/studies/endpoint/add/", {"name": "x"}).status_code == 403


def test_members_add_and_remove_each_other(console, draft):
    colleague = Console(User.objects.create(username="colleague", is_staff=True), draft)
    assert "no researcher called" in console.post("members", add="nobody").text
    console.post("members", add="colleague")
    assert "cannot remove yourself" in colleague.post("members", remove="colleague").text
    colleague.post("members", remove="member")
    assert console.get("overview").status_code == 404


def test_a_new_account_is_a_researcher(admin_client):
    password = "a long password of my own"
    admin_client.post(
        "/admin/auth/user/add/", {"username": "new", "password1": password, "password2": password}
    )
    user = User.objects.get(username="new")
    assert (user.is_staff, user.is_superuser, user.check_password(password)) == (True, False, True)


@pytest.fixture
def change_endpoint(admin_client, draft):
    Endpoint.objects.update(key="secret-key")
    endpoint = Endpoint.objects.get()
    fields = {"name": endpoint.name, "url": endpoint.url, "cap_field": "max_tokens", "timeout_seconds": 60}
    address = f"/admin/studies/endpoint/{endpoint.pk}/change/"
    return lambda **changes: admin_client.post(address, fields | changes, follow=True).text


def test_a_key_is_never_shown_and_never_follows_a_new_address(change_endpoint):
    assert "secret-key" not in change_endpoint(extra_body="reasoning_effort: none", _continue="")
    assert Endpoint.objects.values_list("key", "extra_body").get() == (
        "secret-key",
        {"reasoning_effort": "none"},
    )
    assert "not sent to another server" in change_endpoint(url="http://127.0.0.1:2/v1")
    assert "another-key" not in change_endpoint(key="another-key", timeout_seconds=0)
    change_endpoint(forget_key="on")
    assert Endpoint.objects.get().key == ""


def test_an_endpoint_cannot_change_a_rated_bot_unnoticed(change_endpoint, draft):
    open_study(draft)
    answer(talk(seat(draft, join(draft))[0]))
    assert "refers to the endpoint by this name" in change_endpoint(name="other")
    assert "Add another endpoint" in change_endpoint(extra_body="top_p: 0.1")
    change_endpoint(url="http://127.0.0.1:2/v1", key="new")
    assert "another address" in draft.notices.get().text
