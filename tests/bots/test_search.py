from collections import Counter
from math import log

import pytest
import torch

from bots.controls import Controls
from bots.dialogue import BotError, Dialogue, Turn
from bots.engine import Engine
from bots.loading import load, load_network
from bots.search import decode

TURNS = [Turn(False, "What do you like?"), Turn(True, "I like cats."), Turn(False, "A dog ran.")]
PLAIN = Controls(length_penalty=0, min_words=0, max_tokens=24, whole_sentences=False)


def generated(network, model, dialogue, controls):
    prompt = model.prompt(dialogue, 1000)
    beam = {"length_penalty": 0.0, "early_stopping": "never"} if controls.beam_width > 1 else {}
    output = network.generate(
        torch.tensor([prompt]),
        num_beams=controls.beam_width,
        min_new_tokens=controls.min_tokens,
        max_new_tokens=controls.max_tokens,
        suppress_tokens=[0, 2, 3, 4],
        **beam,
    )[0, 1 if network.config.is_encoder_decoder else len(prompt) :].tolist()
    return tuple(output[: output.index(1)] if 1 in output else output)


@pytest.mark.parametrize(
    ("architecture", "dtype", "in_a_tree"),
    [
        ("llama", torch.float32, True),
        ("llama", torch.bfloat16, True),  # which takes the packed layers
        ("qwen3", torch.float32, True),
        ("gpt2", torch.float32, True),
        *((name, torch.float32, False) for name in ("mistral", "bloom", "lfm2", "mamba", "t5", "blenderbot")),
    ],
)
def test_without_controls_it_returns_what_transformers_returns(make_folder, architecture, dtype, in_a_tree):
    folder = make_folder(architecture, dtype)
    model, (network, _) = load(folder), load_network(folder)
    assert (getattr(model, "tree_reach", 0) > 1000) == in_a_tree
    for count, width, fewest in [(0, 1, 3), (1, 4, 1), (3, 20, 14), (3, 1, 10), (1, 3, 20)]:
        dialogue = Dialogue(tuple(TURNS[:count]), system="Chat.")
        controls = PLAIN.but(search="beam" if width > 1 else "greedy", beam_size=width, min_tokens=fewest)
        assert decode(model, dialogue, controls).tokens == generated(network, model, dialogue, controls)


def test_conversations_that_share_forward_passes_get_their_own_replies(tiny_folder, tiny_model):
    asked = [
        (
            Dialogue(tuple(TURNS[: at % 4]), system=f"Chat {at}."),
            PLAIN.but(search=search, beam_size=6, intrep_bigram=-2),
        )
        for at, search in enumerate(["greedy", "beam", "sample"] * 4)
    ]
    alone = [decode(tiny_model, *one).tokens for one in asked]
    model, rows = load(tiny_folder), []
    model.network.register_forward_pre_hook(
        lambda _, a, named: rows.append(len(named["trees"])), with_kwargs=True
    )
    with Engine() as engine:
        futures = [engine.submit(model, *one) for one in asked]
        assert [future.result().tokens for future in futures] == alone
    assert max(rows) > 1
    assert len(set(alone)) > 6


def test_the_next_turn_reads_only_what_is_new(tiny_folder):
    model, read = load(tiny_folder), []
    first, second = (Dialogue(tuple(TURNS[:count]), ("I like dogs.",)) for count in (1, 3))
    decode(model, first, PLAIN)
    model.network.register_forward_pre_hook(
        lambda _, a, named: read.append(named["input_ids"].numel()), with_kwargs=True
    )
    decode(model, second, PLAIN)
    assert read[0] == len(model.prompt(second, 1000)) - len(model.prompt(first, 1000)) + 1


def test_a_prompt_longer_than_one_pass_gives_the_same_reply(tiny_folder, tiny_model):
    dialogue = Dialogue(tuple(TURNS[:2] * 35 + TURNS[2:]), system="Chat.")
    assert 512 < len(tiny_model.prompt(dialogue, 2000)) < 1000
    controls = PLAIN.but(beam_size=2)
    expected = generated(load_network(tiny_folder)[0], tiny_model, dialogue, controls)
    assert decode(tiny_model, dialogue, controls).tokens == expected


def test_sampling_follows_the_tempered_nucleus_and_its_seed(scripted):
    model = scripted({"": {" a": 0.5, " b": 0.3, " c": 0.15, " d": 0.05}})

    def draws(**controls):
        each = (Controls(search="sample", min_tokens=1, seed=seed, **controls) for seed in range(600))
        return [decode(model, Dialogue(), controls).text for controls in each]

    drawn = draws(top_p=0.75)
    assert drawn == draws(top_p=0.75)
    assert Counter(drawn) == pytest.approx({"a": 375, "b": 225}, abs=40)
    assert Counter(draws(top_p=1, temperature=0.5))["a"] == pytest.approx(600 * 0.25 / 0.365, abs=40)


def test_the_length_penalty_is_the_papers(scripted):
    model = scripted({"": {" no": 0.52, " yes": 0.48}, "yes": {" i": 1}, "yes i": {" do": 1}})
    assert decode(model, Dialogue(), Controls(min_tokens=1, length_penalty=0)).text == "no"
    reply = decode(model, Dialogue(), Controls(min_tokens=1))
    assert (reply.text, reply.score) == ("yes i do", pytest.approx(log(0.48) / ((3 + 3) / 6) ** 0.65))
    reply = decode(scripted({"": {" no": 0.6, " eh": 0.4}}), Dialogue(), Controls(min_tokens=1))
    assert reply.score == pytest.approx(log(0.6) / ((1 + 3) / 6) ** 0.65)


def test_boost_takes_the_least_repetitive_question(scripted):
    model = scripted(
        {
            "": {" fine": 0.5, " and": 0.3, " why": 0.2},
            "and": {" you": 1},
            "and you": {"?": 1},
            "why": {"?": 1},
        }
    )
    boost = Controls(min_tokens=1, boost_questions=True)
    assert decode(model, Dialogue(), boost).text == "and you?"
    assert decode(model, Dialogue((Turn(True, "and you?"), Turn(False, "ok"))), boost).text == "why?"


@pytest.mark.parametrize(
    ("rambling", "limit", "shown", "whole"),
    [
        ("I love dogs. They are so very nice", {"max_tokens": 6}, "I love dogs.", True),
        ("I love dogs. They are nice. And you?", {"max_words": 6}, "I love dogs. They are nice.", True),
        ("I met Dr. Who, and then we went", {"max_words": 6}, "I met Dr. Who", False),
        ("Hi! I love dogs, but I also love", {"max_words": 6, "min_words": 3}, "Hi! I love dogs", False),
        ("one two three four five", {"max_words": 4}, "one two three four", False),
        (
            "I love dogs. They are so",
            {"max_tokens": 5, "whole_sentences": False},
            "I love dogs. They are",
            False,
        ),
    ],
)
def test_a_reply_at_its_limit_is_cut_at_the_best_place(scripted, rambling, limit, shown, whole):
    parts = rambling.split()
    model = scripted({" ".join(parts[:at]): {f" {part}": 1} for at, part in enumerate(parts)})
    reply = decode(model, Dialogue(), Controls(**limit))
    assert (reply.text, reply.whole) == (shown, whole)


def test_a_reply_does_not_end_below_its_fewest_words(scripted):
    model = scripted({"": {" Hi": 1}, "Hi": {"!": 1}, "Hi!": {"": 0.9, " Sit": 0.1}, "Hi! Sit": {" down": 1}})
    assert (
        decode(model, Dialogue(), Controls(search="greedy", min_tokens=1, min_words=3)).text == "Hi! Sit down"
    )


def test_conditional_training_is_refused_by_a_model_without_it(tiny_model):
    with pytest.raises(BotError, match="question_z needs a model with conditional training"):
        decode(tiny_model, Dialogue(), Controls(question_z=0))
