"""Does each control move its own metric? A model answers ConvAI2 validation dialogues at each weight.

Prints Markdown. The ratio is the share of steps in weight that moved the metric the right way.
"""

import json
from itertools import pairwise
from math import inf

import click

from benchmarks.decoding import validation_dialogues
from bots import metrics, offline
from bots.cli import DEFAULT_MODEL
from bots.controls import FEATURES, Controls
from bots.dialogue import Dialogue, Turn
from bots.engine import Engine
from bots.loading import load
from bots.presets import PRESETS

REPETITION = dict.fromkeys(FEATURES[:5], (-inf, -1, 0)) | {"extrep_bigram": (-inf, -1.25, -0.5, 0)}
OTHERS = {"nidf": (-10, -4, 0, 4, 8), "resp_rel": (-10, 0, 5, 10), "question_word": (-inf, 0, 2, 4)}
EXAMPLE = Dialogue(
    (
        Turn(False, "Hi! What do you like to do?"),
        Turn(True, "I love to hike in the mountains with my dog."),
        Turn(False, "Nice. I love to cook. What do you do on weekends?"),
    ),
    ("I love to hike.", "I have a dog.", "I work as a nurse."),
)


@click.command(help=__doc__)
@click.option("--model", "name", default=DEFAULT_MODEL, show_default=True)
@click.option("--dialogues", default=8, show_default=True)
@click.option("--beam", default=5, show_default=True)
def main(name: str, dialogues: int, beam: int) -> None:
    chosen, model = validation_dialogues(dialogues), load(name)
    engine = click.get_current_context().with_resource(Engine())
    results: dict[str, tuple[dict[str, float], str]] = {}

    def measured(controls: Controls) -> tuple[dict[str, float], str]:
        if (key := controls.model_dump_json()) not in results:
            bot = engine.bot(model, controls)
            table = metrics.table_6(offline.side_by_side(lambda one: offline.answer(one, bot), chosen))
            results[key] = table, " ".join(bot(EXAMPLE).split())
        return results[key]

    print(f"| Control | Weight | Its metric | Reply to “{EXAMPLE.turns[-1].text}” |\n|---|---|---|---|")
    steps = []
    for preset, sweeps in ("beam", REPETITION), ("repetition-controlled", OTHERS):
        for feature, weights in sweeps.items():
            column, values = feature.removesuffix("_word"), []
            for weight in weights:
                controls = PRESETS[preset].controls.but(beam_size=beam, max_words=20, **{feature: weight})
                table, reply = measured(controls)
                values.append(table[column])
                print(
                    f"| `{feature}` | {weight} | {metrics.show(column, values[-1])} | {reply} |", flush=True
                )
            steps += [low < high for low, high in pairwise(values)]
    print(json.dumps({"ratio": round(sum(steps) / len(steps), 2), "steps": len(steps)}))


if __name__ == "__main__":
    main()
