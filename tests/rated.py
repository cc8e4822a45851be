"""Small studies with answers in them, for the tests of results and exports."""

from tests import cast


def small_study(*conditions, **fields):
    """One turn each, and one question: `enjoy`."""
    study = cast.make_study(*conditions, turns=1, normalise=False, **fields)
    study.questions.exclude(key="enjoy").delete()
    return study


def rate(study, text="hello there my friend", simulated=False, worker_id="", **options):
    """Take one participant through the study. Both sides say `text`; `options` count from 0."""
    (person,) = cast.seat(study, cast.join(study, simulated=simulated, worker_id=worker_id))
    while person.stage != "done":
        if person.stage == "briefing":
            (person,) = cast.seat(study, person)
        if person.stage == "chat":
            for _ in range(2 * study.turns):
                cast.say(person.seat.conversation, text)
            cast.tick()
        person = cast.answer(cast.fresh(person), **options)
    return person
