"""The LSTM's training speed, and its time per reply with a beam of 20.

The baseline is the usual way to train the same network: random batches of single replies, each
with its own copy of the history to encode. Both learn from the same number of replies in a step.
"""

import json
import random
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

import click
import torch

from benchmarks.decoding import validation_dialogues
from bots.dialogue import Dialogue, Turn
from bots.loading import load
from bots.presets import PRESETS
from bots.search import decode
from bots.training import corpus
from bots.training.conditioning import Buckets
from bots.training.loop import Trainer
from bots.training.lstm import Seq2Seq
from bots.training.settings import Settings
from bots.training.vocabulary import Vocabulary


def single(context: Dialogue, reply: str) -> Dialogue:
    """A dialogue in which only this reply is learnt."""
    return replace(context, turns=(*(Turn(False, turn.text) for turn in context.turns), Turn(True, reply)))


@click.command(help=__doc__)
@click.option("--model", "name", help="A trained folder to decode with. Default: untrained, for 15 tokens.")
@click.option("--steps", default=12, show_default=True)
def main(name: str | None, steps: int) -> None:
    dialogues = [dialogue.view() for dialogue in validation_dialogues(1000)]
    settings, rng = Settings(), random.Random(0)
    vocabulary = Vocabulary().extended(dialogues, 1)
    singles = [single(*pair) for dialogue in dialogues for pair in corpus.replies(dialogue)]
    whole = corpus.batches(dialogues, settings.batch, rng)[: steps + 1]
    apart = [rng.sample(singles, sum(len(one.said(own=True)) for one in batch)) for batch in whole]
    figures = {"threads": torch.get_num_threads(), "vocabulary": len(vocabulary)}
    for label, batches in ("tokens_per_second", whole), ("baseline_tokens_per_second", apart):
        with tempfile.TemporaryDirectory() as scratch:
            trainer = Trainer(Seq2Seq(settings, vocabulary), settings, Path(scratch, "checkpoint"), "")
        buckets = Buckets((), dialogues)
        trainer.step(batches[0], buckets, 1000)  # warms up
        began, before = time.perf_counter(), trainer.progress.targets
        for batch in batches[1:]:
            trainer.step(batch, buckets, 1000)
        figures[label] = round((trainer.progress.targets - before) / (time.perf_counter() - began))

    model = load(name) if name else Seq2Seq(settings, vocabulary).eval()
    length = {} if name else {"min_tokens": 15, "max_tokens": 15}
    for preset in "beam", "repetition-controlled":
        seconds = []
        for context, _ in (pair for dialogue in dialogues[:4] for pair in corpus.replies(dialogue)):
            began = time.perf_counter()
            decode(model, context, PRESETS[preset].controls.but(**length))
            seconds.append(time.perf_counter() - began)
        figures[f"{preset}_ms_per_reply"] = round(1000 * median(seconds))
    ratio = figures["tokens_per_second"] / figures["baseline_tokens_per_second"]
    print(json.dumps(figures | {"ratio": round(ratio, 2)}))


if __name__ == "__main__":
    main()
