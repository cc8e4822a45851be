import pytest
from django.contrib.auth.models import User

from tests.cast import make_study
from tests.console import Console


@pytest.fixture
def draft(db):
    return make_study("a", "b", status="draft", per_participant=2, turns=1)


@pytest.fixture
def console(draft):
    """A researcher who is a member of the draft, and nothing more."""
    user = User.objects.create(username="member", is_staff=True)
    user.studies.add(draft)
    return Console(user, draft)
