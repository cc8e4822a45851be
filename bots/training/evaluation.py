"""The ConvAI2 competition's three metrics: perplexity, F1 and hits@1 of 20."""

import math
import random
import re
import string
from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import torch
from tqdm import tqdm

from bots import convai2
from bots.dialogue import Dialogue, Generator
from bots.training import corpus
from bots.training.conditioning import Z
from bots.words import words

CANDIDATES = 20
IGNORED = re.compile(rf"[{re.escape(string.punctuation)}]|\b(?:a|an|the)\b")


def f1(reply: str, gold: str) -> float:
    """The overlap of two texts' words, without case, punctuation and articles."""
    said, wanted = (Counter(IGNORED.sub(" ", text.lower()).split()) for text in (reply, gold))
    shared = (said & wanted).total()
    return shared and 2 * shared / (said.total() + wanted.total())


def log_likelihoods(model: Any, dialogue: Dialogue, texts: Sequence[str], z: Z) -> list[list[float]]:
    """For each text as the reply, the log-probability of each token and of the end; -inf if unknown."""
    rows = [[*model.tokens(text), model.end_tokens[0]] for text in texts]
    hypotheses = model.start(dialogue, z, max(map(len, rows)))
    found: list[list[float]] = [[] for _ in rows]
    logits, live = hypotheses.first(), dict.fromkeys(range(len(rows)), 0)  # text -> its row of logits
    while True:
        tokens = {text: rows[text][len(found[text])] for text in live}
        chosen = logits.float().log_softmax(1)[list(live.values()), list(tokens.values())]
        for text, value in zip(live, chosen.tolist(), strict=True):
            found[text].append(value)
        if not (going := [text for text in live if len(found[text]) < len(rows[text])]):
            return found
        logits = hypotheses.extend([live[text] for text in going], [tokens[text] for text in going])
        live = {text: row for row, text in enumerate(going)}


def _distractors(turn: convai2.Turn, pool: Sequence[str], rng: random.Random) -> list[str]:
    if turn.candidates:
        return [text for text in turn.candidates if text != turn.reply]
    drawn = rng.sample(pool, CANDIDATES) if len(pool) >= CANDIDATES else []
    return [text for text in drawn if text != turn.reply][: CANDIDATES - 1]


@torch.inference_mode()
def scores(
    model: Any, dialogues: Sequence[convai2.Dialogue], replies: Sequence[str], z: Z, seed: int
) -> dict[str, str]:
    """Printable figures by name. `replies` holds the bot's reply at each turn, or nothing to skip F1."""
    turns = [turn for dialogue in dialogues for turn in dialogue.turns]
    contexts = [context for dialogue in dialogues for context, _ in corpus.replies(dialogue.view())]
    pool, rng = list(dict.fromkeys(turn.reply for turn in turns)), random.Random(seed)
    hits, sizes, gold = [], set(), []
    generative = isinstance(model, Generator)
    for turn, context in zip(tqdm(turns, "Ranking", disable=None, leave=False), contexts, strict=True):
        texts = [turn.reply, *_distractors(turn, pool, rng)]
        if generative:
            rows = log_likelihoods(model, context, texts, z)
            gold += rows[0]
            fits = [fmean(filter(math.isfinite, row)) for row in rows]
        else:
            fits = model.score(context, texts).tolist()
        # A tie counts as a draw among the tied, so the true reply's place in the list gives no edge.
        hits.append((fits[0] == max(fits)) / fits.count(max(fits)))
        sizes.add(len(texts))

    figures = {}
    if gold:
        known = list(filter(math.isfinite, gold))
        total, unknown = sum(len(words(turn.reply)) + 1 for turn in turns), len(gold) - len(known)
        figures["Perplexity"] = f"{math.exp(-sum(known) / (total - unknown)):.2f} per word"
        if unknown:
            figures["Perplexity"] += f" (without the {unknown / total:.1%} that the model does not know)"
    if replies:
        figures["F1"] = (
            f"{fmean(f1(reply, turn.reply) for reply, turn in zip(replies, turns, strict=True)):.2%}"
        )
    if min(sizes, default=1) == 1:
        figures["Hits@1"] = f"not measured: it needs candidates, or {CANDIDATES} different replies"
    else:
        figures["Hits@1"] = f"{fmean(hits):.1%} of {' or '.join(map(str, sorted(sizes)))}"
        if not all(turn.candidates for turn in turns):
            figures["Hits@1"] += (
                f" (the file lacks candidates, so other replies were drawn, with seed {seed})"
            )
    return figures
