import pytest

from studies.design.status import set_admission_cap
from studies.errors import Refusal
from tests.cast import act, join, make_study

pytestmark = pytest.mark.django_db


def test_the_cap_on_people_inside_can_be_changed_while_the_study_runs():
    study = make_study("a", admission_cap=1)
    first = join(study)
    with pytest.raises(Refusal, match="busy"):
        join(study)
    set_admission_cap(study, 2)
    join(study)
    with pytest.raises(Refusal, match="busy"):
        join(study)
    act(first, "leave")
    assert join(study).stage == "briefing"


def test_one_address_can_bring_a_classroom_but_not_a_flood(settings):
    settings.NEW_PARTICIPANTS_PER_ADDRESS = 30
    study = make_study("a")
    for _ in range(30):
        join(study, address="classroom", connected=False)
    with pytest.raises(Refusal, match="your network"):
        join(study, address="classroom")
    assert join(study, address="elsewhere").number == 31


def test_declining_takes_no_place():
    study = make_study("a", target=1)
    assert {join(study, consents=False).outcome for _ in range(5)} == {"declined"}
    assert join(study).stage == "briefing"
