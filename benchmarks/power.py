"""Whether studies of the planned size have the promised power: python -m benchmarks.power [STUDIES]

Each plan is made from a large simulated pilot, with answers on a 1–4 scale. `ratio` is the power reached
over the power promised.
"""

import json
import sys

import numpy as np

import analysis
from benchmarks.simulation import simulate_ratings


def planned_and_simulated(systems: int, per_participant: int, studies: int) -> tuple[analysis.Plan, float]:
    rng = np.random.default_rng(0)
    quality = 0.4 * np.eye(systems, 1)
    pilot, truth = simulate_ratings(rng, quality, 2000)
    plan = analysis.plan(
        truth[0, 0] - truth[1, 0], systems=systems, per_participant=per_participant, pilot=pilot
    )
    settings, found = analysis.Settings(randomised=True), 0
    for _ in range(studies):
        ratings, _ = simulate_ratings(rng, quality, plan.per_system, per_rater=per_participant)
        found += analysis.calibrate(ratings, settings=settings).differences["low"][0] > 0
    return plan, found / studies


def main() -> None:
    studies, ratios = int(sys.argv[1]) if len(sys.argv) > 1 else 100, []
    for systems, chats in [(2, 1), (2, 2), (2, 6), (3, 2), (5, 5)]:
        plan, reached = planned_and_simulated(systems, chats, studies)
        print(
            f"{systems} systems, {chats} chats each: promised {plan.power:.0%}, reached {reached:.0%}",
            flush=True,
        )
        ratios.append(reached / plan.power)
    print(json.dumps({"ratio": round(np.mean(ratios), 3)}))


if __name__ == "__main__":
    main()
