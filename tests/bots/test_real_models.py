from math import inf

import pytest
import torch

from bots.cli import DEFAULT_MODEL
from bots.controls import FEATURES, Controls
from bots.dialogue import Dialogue, Turn
from bots.lexicon import default_lexicon
from bots.loading import load, load_network
from bots.metrics import COLUMNS, per_reply
from bots.search import decode

ASKED = Dialogue((Turn(False, "Do you have any pets?"),), ("I have two dogs.",))
SHORT = Controls(beam_size=4, max_tokens=12)


@pytest.fixture(scope="module", params=[DEFAULT_MODEL, "google/flan-t5-small"])
def model(request):
    return load(request.param)


def test_it_returns_what_transformers_returns(model):
    network, _ = load_network(model.network.name_or_path)
    prompt = model.prompt(ASKED, 500)
    output = network.generate(
        torch.tensor([prompt]), num_beams=4, min_new_tokens=3, max_new_tokens=12, length_penalty=0.0
    )[0, 1 if network.config.is_encoder_decoder else len(prompt) :]
    reply = decode(model, ASKED, SHORT.but(length_penalty=0, whole_sentences=False))
    assert reply.text == model.tokenizer.decode(
        output, skip_special_tokens=True, clean_up_tokenization_spaces=False
    )


def measure(dialogue, reply):
    *_, last = per_reply([*dialogue.turns, (True, reply)], default_lexicon())
    return dict(zip(COLUMNS, last, strict=True))


def test_blocking_leaves_no_repeats(model):
    again = Dialogue(
        (*ASKED.turns, Turn(True, decode(model, ASKED, SHORT).text), *ASKED.turns), ASKED.persona
    )
    assert measure(again, decode(model, again, SHORT).text)["extrep_unigram"] > 0
    blocked = decode(model, again, SHORT.but(**dict.fromkeys(FEATURES[:5], -inf))).text
    assert blocked
    assert [measure(again, blocked)[name] for name in FEATURES[:5]] == [0] * 5


@pytest.mark.parametrize("feature", ["nidf", "resp_rel"])
def test_a_weight_moves_its_metric(model, feature):
    low, high = (
        measure(ASKED, decode(model, ASKED, SHORT.but(**{feature: weight})).text) for weight in (-8, 8)
    )
    assert low[feature] < high[feature]
