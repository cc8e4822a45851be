from studies.demo import ensure_demo
from studies.design.status import open_study, pause_study


def test_the_demo_is_made_once_and_can_be_paused_and_opened_again(db):
    study = ensure_demo(None)
    assert [condition.name for condition in ensure_demo(None).conditions.all()] == [
        "greedy",
        "beam",
        "repetition-controlled",
        "human",
    ]
    pause_study(study)
    open_study(study)
    assert (study.status, study.versions.count()) == ("open", 1)
