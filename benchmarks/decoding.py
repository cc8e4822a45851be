"""Beam 20 with the repetition controls, against `transformers` and CTranslate2 without them.

Every decoder reads the same prompts, the first six turns of ConvAI2 validation dialogues, and
writes exactly 20 tokens. `transformers` and evalsite compute in float32, CTranslate2 in int8.
"""

import json
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click
import torch

from bots import convai2, offline
from bots.cli import DEFAULT_MODEL
from bots.controls import FEATURES, Controls
from bots.dialogue import Dialogue, Generator
from bots.lexicon import default_lexicon
from bots.loading import load, load_network
from bots.presets import PRESETS
from bots.prompts import prompt_tokens
from bots.search import Search, advance, decode

BEAM, TOKENS, TURNS = 20, 20, 6
LENGTH = {"min_tokens": TOKENS, "max_tokens": TOKENS}


def validation_dialogues(count: int, seed: int = 0) -> list[convai2.Dialogue]:
    if not (folder := os.environ.get("EVALSITE_TEST_DATA")):
        click.echo("Skipped: EVALSITE_TEST_DATA is not set.")
        raise SystemExit
    dialogues = convai2.read(Path(folder, "personachat/valid_self_original_no_cands.txt"))
    whole = [
        convai2.Dialogue(one.persona, turns=one.turns[:TURNS]) for one in dialogues if len(one.turns) >= TURNS
    ]
    return offline.sample(whole, count, seed)


def views(dialogue: convai2.Dialogue) -> list[Dialogue]:
    """What the replier knew before each of its turns."""
    turns = dialogue.view().turns
    return [Dialogue(turns[:at], tuple(dialogue.persona)) for at, turn in enumerate(turns) if turn.own]


def peers(name: str, folder: str) -> dict[str, Callable[[Dialogue], int]]:
    """Each writes a reply and returns its length."""
    import ctranslate2

    network, tokenizer = load_network(name)
    ctranslate2.converters.TransformersConverter(name).convert(folder, quantization="int8", force=True)
    generator = ctranslate2.Generator(folder, compute_type="int8", intra_threads=torch.get_num_threads())

    def with_transformers(dialogue: Dialogue) -> int:
        prompt = torch.tensor([prompt_tokens(tokenizer, dialogue, 2000)])
        settings = {"num_beams": BEAM, "min_new_tokens": TOKENS, "max_new_tokens": TOKENS}
        return (
            network.generate(prompt, attention_mask=torch.ones_like(prompt), **settings).shape[1]
            - prompt.shape[1]
        )

    def with_ctranslate2(dialogue: Dialogue) -> int:
        prompt = tokenizer.convert_ids_to_tokens(prompt_tokens(tokenizer, dialogue, 2000))
        settings = {"beam_size": BEAM, "min_length": TOKENS, "max_length": TOKENS}
        return len(
            generator.generate_batch([prompt], include_prompt_in_result=False, **settings)[0].sequences_ids[0]
        )

    return {"transformers": with_transformers, "ctranslate2": with_ctranslate2}


@torch.inference_mode()
def seconds_outside_the_model(model: Generator, dialogue: Dialogue, controls: Controls) -> float:
    """Timing the model too would drown a control's cost in noise, so its passes are left out."""
    model.start(dialogue, {}, TOKENS)  # from here on, starting always costs the same
    began = time.perf_counter()
    model.start(dialogue, {}, TOKENS)
    spent = began - time.perf_counter()
    began = time.perf_counter()
    search = Search(model, dialogue, controls)
    while search.reply is None:
        spent += time.perf_counter() - began
        logits = advance([search])
        began = time.perf_counter()
        search.step(*logits)
    return spent + time.perf_counter() - began


@click.command(help=__doc__)
@click.option("--model", "name", default=DEFAULT_MODEL, show_default=True)
@click.option("--conversations", default=1, show_default=True)
def main(name: str, conversations: int) -> None:
    dialogues = [view for dialogue in validation_dialogues(conversations) for view in views(dialogue)]
    model = load(name)
    assert isinstance(model, Generator)
    controlled = PRESETS["repetition-controlled"].controls.but(**LENGTH)
    with tempfile.TemporaryDirectory() as folder:
        decoders = {"evalsite": lambda dialogue: len(decode(model, dialogue, controlled).tokens)}
        decoders |= peers(name, folder)
        seconds = dict.fromkeys(decoders, 0.0)
        for dialogue in dialogues:  # in turn, so that a slow moment of the machine hits them all
            for decoder, reply in decoders.items():
                began = time.perf_counter()
                assert reply(dialogue) == TOKENS, decoder
                seconds[decoder] += (time.perf_counter() - began) / len(dialogues)
    for decoder, spent in seconds.items():
        print(f"{decoder:<20}{spent:6.2f} s a reply")

    default_lexicon().prepare()
    print("Outside the model, on a sixth turn:")
    for feature in ("no control", *FEATURES):
        weight = {feature: 5 if feature in FEATURES[5:] else "-inf"} if feature in FEATURES else {}
        spent = seconds_outside_the_model(model, dialogues[-1], Controls().but(**LENGTH, **weight))
        print(f"{feature:<20}{spent * 1000:6.0f} ms a reply")
    ratios = {peer: round(seconds[peer] / seconds["evalsite"], 2) for peer in ("transformers", "ctranslate2")}
    print(
        json.dumps(
            {
                "ratio": ratios["transformers"],
                "ratio_ctranslate2_int8": ratios["ctranslate2"],
                "seconds": seconds,
            }
        )
    )


if __name__ == "__main__":
    main()
