import pytest

import analysis
from benchmarks.power import planned_and_simulated


def test_the_promised_power_is_what_simulated_studies_reach():
    plan, reached = planned_and_simulated(systems=3, per_participant=2, studies=50)
    assert plan.power == pytest.approx(0.8, abs=0.02)
    assert reached == pytest.approx(0.8, abs=0.1)


def test_harder_questions_take_more_people():
    def people(difference=0.2, **options):
        return analysis.plan(difference, **options).participants

    assert people(0.1) == pytest.approx(4 * people(), rel=0.02)
    assert people(20 / 3, scale=analysis.Scale(0, 100)) == people()
    assert people(per_participant=6) < people() < people(comparisons=10)
    assert people(per_participant=1) > 2 * people()


def test_the_command_quotes_the_cost(run):
    plan = analysis.plan(0.3, systems=3, pay=0.9, fee=0.2)
    assert plan.cost == pytest.approx(plan.participants * 3 * 1.08)
    assert (
        f"{plan.cost:.2f}"
        in run("plan", "--difference", 0.3, "--systems", 3, "--pay", 0.9, "--fee", 0.2).output
    )
    refused = run("plan", "--difference", 5)
    assert (refused.exit_code, refused.output) == (1, "Error: No difference of 5 fits a scale of 1 to 4.\n")


def test_the_papers_variances_are_those_of_its_ratings(public_data):
    pilot = analysis.calibrate(analysis.read_ratings(public_data / "see2019" / "ratings.csv"))
    for question in pilot.diagnostics["question"]:
        built_in, measured = (analysis.plan(0.1, question=question, pilot=p) for p in (None, pilot))
        assert built_in.participants == pytest.approx(measured.participants, rel=0.03)
