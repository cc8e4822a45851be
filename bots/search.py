"""The one decoder. Greedy search and sampling are beams of one."""

import hashlib
import math
from bisect import insort
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch

from bots.controls import Controls
from bots.dialogue import BotError, Dialogue, Generator
from bots.lexicon import Lexicon, default_lexicon
from bots.metrics import repeated_bigrams
from bots.weighting import Charge, Spelling, Weighting
from bots.words import count_words, first_words, whole_clauses, whole_sentences, words

BEST = 10  # the paper waits for this many finished replies, and reranks as many
LAST_RESORT = -1e4
_SPELLINGS: WeakKeyDictionary[Generator, Spelling] = WeakKeyDictionary()


class Reply(NamedTuple):
    text: str
    tokens: tuple[int, ...] = ()  # as searched, before any cut and without the end token
    score: float = 0.0
    whole: bool = True  # it ended by itself, or a limit left whole sentences


class Hypothesis(NamedTuple):
    parent: int = 0
    tokens: tuple[int, ...] = ()
    text: str = ""
    log_probability: float = 0.0
    charge: Charge = Charge()
    ended: bool = False

    @property
    def score(self) -> float:
        return self.log_probability + self.charge.paid + self.charge.due


class Search:
    """The search for one reply. Give `step` the logits from `advance` until `reply` is set."""

    def __init__(
        self, model: Generator, dialogue: Dialogue, controls: Controls, lexicon: Lexicon | None = None
    ) -> None:
        if untrained := sorted(controls.z.keys() - set(model.trained_controls)):
            raise BotError(
                f"{untrained[0]}_z needs a model with conditional training for {untrained[0]}, "
                "which `evalsite bots train` makes."
            )
        self.model, self.dialogue, self.controls = model, dialogue, controls
        self.lexicon = lexicon or default_lexicon()
        self.width, self.weights = controls.beam_width, controls.weights
        if model not in _SPELLINGS:
            _SPELLINGS[model] = Spelling(model.pieces, model.end_tokens)
        self.spelling = _SPELLINGS[model]
        self._scores = np.empty((self.width + 1, len(model.pieces)), np.float32)
        seed = hashlib.sha256(ascii((controls.seed, dialogue)).encode()).digest()
        self.random = np.random.default_rng(int.from_bytes(seed))
        self.reply: Reply | None = None
        self._begin(block=-math.inf)

    @property
    def move(self) -> tuple[list[int], list[int]]:
        """The parents and tokens by which the model's hypotheses are to be extended."""
        return [live.parent for live in self.beam], [live.tokens[-1] for live in self.beam]

    def _begin(self, block: float) -> None:
        self.weighting = Weighting(self.weights, self.dialogue, self.spelling, self.lexicon, block)
        self.beam = [Hypothesis()]
        self.finished: list[Hypothesis] = []
        self.best_has_finished = False
        self.hypotheses = self.model.start(self.dialogue, self.controls.z, self.controls.max_tokens)
        self.step(self.hypotheses.first())

    def step(self, logits: torch.Tensor) -> None:
        log_probabilities = logits.float().log_softmax(-1).cpu().numpy()
        scores, blocked = self._score(log_probabilities)
        hopeful = self._hopeful(scores, blocked, log_probabilities)
        for row, tokens in zip(scores, blocked, strict=True):
            row[tokens] = -np.inf
        beam = []
        for rank, candidate in enumerate(self._best(scores, log_probabilities)):
            if not self._is_over(candidate):
                beam.append(candidate)
            elif rank < self.width:
                self.finished.append(candidate)
                self.best_has_finished |= rank == 0
        self.beam = beam = beam[: max(1, self.width - len(hopeful))] + hopeful
        if beam and not (self.best_has_finished and len(self.finished) >= min(BEST, self.width)):
            return
        if self.finished:
            self.reply = self._choose()
        elif self.weighting.block == -math.inf:
            self._begin(block=LAST_RESORT)  # everything is blocked, so break as few blocks as can be
        else:
            raise BotError("The model gave no token a probability; its weights may be damaged.")

    @property
    def _offset(self) -> float:
        """Taken off the matrix of scores, so that float32 keeps the digits that differ."""
        return max(live.log_probability + live.charge.paid for live in self.beam)

    def _score(self, log_probabilities: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        """Each hypothesis's score after each token, and the tokens whose block is not yet counted in it."""
        controls, spelling, offset = self.controls, self.spelling, self._offset
        scores, gains = self._scores[: len(self.beam)], np.zeros(len(spelling.joins), np.float32)
        blocked = []
        for row, chances, live in zip(scores, log_probabilities, self.beam, strict=True):
            np.add(chances, live.log_probability + live.charge.paid - offset, out=row)
            row[spelling.unwritten] = -np.inf
            if len(live.tokens) < controls.min_tokens or count_words(live.text) < controls.min_words:
                row[spelling.ends] = -np.inf
            if live.charge.due:
                row += spelling.on_closing(live.charge.due)
            if self.weights:
                self.weighting.gains(live.charge, out=gains)
            blocked.append(np.flatnonzero(gains == -np.inf))
            gains[blocked[-1]] = 0
            row += gains
        return scores, blocked

    def _best(self, scores: np.ndarray, log_probabilities: np.ndarray) -> list[Hypothesis]:
        """The best candidates in order, down to a full beam of unfinished ones.

        The matrix sees only a token's first word, so each candidate is scored again from its text.
        """
        offset = self._offset
        best: list[tuple[float, Hypothesis]] = []
        bar = -math.inf
        for key, row, token in self._ranked(scores):
            if key <= bar:
                break
            candidate = self._extend(row, token, log_probabilities)
            if candidate.score == -math.inf:
                continue
            key += candidate.score - offset - float(scores[row, token])
            insort(best, (key, candidate), key=lambda entry: -entry[0])
            live = [at for at, (_, kept) in enumerate(best) if not kept.ended]
            if len(live) >= self.width:
                del best[live[self.width - 1] + 1 :]
                bar = best[-1][0]
        return [candidate for _, candidate in best]

    def _hopeful(
        self, scores: np.ndarray, blocked: list[np.ndarray], log_probabilities: np.ndarray
    ) -> list[Hypothesis]:
        """Candidates that stop on a blocked word which the next token may lengthen: "cat" for "catalog".

        They get a fifth of the beam at most, and never its last place, as most lead nowhere.
        """
        if not self.spelling.adding or not any(map(len, blocked)):
            return []
        wanted = islice(self._ranked(scores), self.width)
        stopped = (
            self._extend(row, token, log_probabilities) for _, row, token in wanted if token in blocked[row]
        )
        hopeful = (one for one in stopped if one.charge.paid > -math.inf and not self._is_over(one))
        return list(islice(hopeful, max(1, self.width // 5)))

    def _ranked(self, scores: np.ndarray) -> Iterator[tuple[float, int, int]]:
        keys = scores.ravel()
        if self.controls.search == "sample" and keys.max() > -np.inf:
            keys = _perturbed(keys, self.controls, self.random)
        for index in _descending(keys, 2 * self.width):
            row, token = divmod(index, scores.shape[1])
            yield float(keys[index]), row, token

    def _extend(self, row: int, token: int, log_probabilities: np.ndarray) -> Hypothesis:
        parent = self.beam[row]
        log_probability = parent.log_probability + float(log_probabilities[row, token])
        if token in self.spelling.ends:
            return parent._replace(log_probability=log_probability, ended=True)
        tokens = (*parent.tokens, token)
        text = self.model.text(tokens)
        charge = self.weighting.charge(text) if self.weights else Charge()
        return Hypothesis(row, tokens, text, log_probability, charge)

    def _is_over(self, candidate: Hypothesis) -> bool:
        most_words = self.controls.max_words
        return (
            candidate.ended
            or len(candidate.tokens) >= self.controls.max_tokens
            or (most_words is not None and count_words(candidate.text) > most_words)
        )

    def _choose(self) -> Reply:
        controls = self.controls
        ranked = []
        for tokens, text, score, ended in ((f.tokens, f.text, f.score, f.ended) for f in self.finished):
            flaw, shown = (0, text.strip()) if ended else cut(text, controls)
            score /= ((len(tokens) + 3) / 6) ** controls.length_penalty
            ranked.append((flaw, Reply(shown, tokens, score, ended or flaw == 1)))
        replies = [reply for _, reply in sorted(ranked, key=lambda entry: (entry[0], -entry[1].score))]
        if not controls.boost_questions:
            return replies[0]
        said = self.dialogue.said(own=True)
        return min(replies[:BEST], key=lambda r: ("?" not in words(r.text), repeated_bigrams(r.text, said)))


def cut(text: str, controls: Controls) -> tuple[int, str]:
    """What to show of a reply that reached a limit, and how much worse that is than a finished one."""
    text = first_words(text.rstrip("\ufffd"), controls.max_words).strip()
    if not controls.whole_sentences:
        return 0, text
    for flaw, part in enumerate((whole_sentences(text), whole_clauses(text)), 1):
        if len(words(part)) >= controls.min_tokens and count_words(part) >= controls.min_words:
            return flaw, part
    return 3, text


def advance(searches: Sequence[Search]) -> list[torch.Tensor]:
    """The next logits of searches on the same model, from one forward pass if the model can."""
    moves = [(search.hypotheses, *search.move) for search in searches]
    if together := getattr(searches[0].model, "extend_together", None):
        return together(moves)
    return [hypotheses.extend(parents, tokens) for hypotheses, parents, tokens in moves]


@torch.inference_mode()
def decode(model: Generator, dialogue: Dialogue, controls: Controls, lexicon: Lexicon | None = None) -> Reply:
    search = Search(model, dialogue, controls, lexicon)
    while search.reply is None:
        search.step(*advance([search]))
    return search.reply


def _perturbed(scores: np.ndarray, controls: Controls, random: np.random.Generator) -> np.ndarray:
    """Keys whose order is a draw without replacement (the Gumbel trick), the nucleus first."""
    ordered = np.sort(scores)[::-1].astype(float)
    mass = np.exp((ordered - ordered[0]) / controls.temperature).cumsum()
    outside = scores < ordered[np.searchsorted(mass, controls.top_p * mass[-1])]
    return scores + controls.temperature * random.gumbel(size=len(scores)) + LAST_RESORT * outside


def _descending(keys: np.ndarray, count: int) -> Iterator[int]:
    """The indices of the finite keys, largest first, without sorting the million that go unread."""
    peaks = np.sort(np.maximum.reduceat(keys, np.arange(0, len(keys), 256)))[::-1]
    given = 0
    while True:
        # `count` blocks reach this floor, so at least as many keys do.
        everything = count > len(peaks) or not peaks[count - 1] > -np.inf
        indices = np.flatnonzero(keys > -np.inf if everything else keys >= peaks[count - 1])
        yield from indices[np.argsort(-keys[indices], kind="stable")][given:].tolist()
        if everything:
            return
        given, count = len(indices), count * 4
