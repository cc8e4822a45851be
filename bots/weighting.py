"""Weighted decoding of words, for models that write pieces of words.

A reply's bonus is the weighted sum of its words' features, whatever tokens spell it. Its last word
is open while a token could still lengthen it: it is charged as if it ended there, and charged anew
if it grows.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import regex

from bots.dialogue import BotError, Dialogue
from bots.features import FEATURES
from bots.lexicon import Lexicon
from bots.words import LETTER, WORD, fold

_SUFFIX = regex.compile(rf"(?:'?{LETTER}+)+", regex.V1)
_OPEN_WORD = regex.compile(rf"(?r){LETTER}+(?:'{LETTER}+)*'?\Z", regex.V1)


class Spelling:
    """A model's tokens, indexed by the first word that each starts or the letters that it adds."""

    def __init__(self, pieces: Sequence[str], end_tokens: Collection[int]) -> None:
        self.starting: dict[str, list[int]] = {}
        self.adding: dict[str, list[int]] = {}
        self.writes = np.zeros(len(pieces), bool)  # a word or a part of one
        self.joins = np.zeros(len(pieces), bool)  # the word before, if that is open
        self.ends = list(end_tokens)
        self.unwritten = [
            token for token, piece in enumerate(pieces) if not piece and token not in end_tokens
        ]
        for token, piece in enumerate(map(fold, pieces)):
            if token in end_tokens or not (word := WORD.search(piece)):
                continue
            self.starting.setdefault(word[0], []).append(token)
            self.writes[token] = True
            if suffix := _SUFFIX.match(piece):
                self.adding.setdefault(suffix[0], []).append(token)
                self.joins[token] = True
        self._closes = (~self.joins).astype(np.float32)
        self._never_closes = np.where(self.joins, np.float32(0), -np.inf)

    def on_closing(self, value: float) -> np.ndarray:
        """`value` for each token that would end the open word, and 0 for the others."""
        return self._never_closes if value == -math.inf else value * self._closes


class Charge(NamedTuple):
    """The bonus of a reply so far."""

    closed: tuple[str, ...] = ()
    open: str = ""
    paid: float = 0.0  # for the closed words
    due: float = 0.0  # for the open word, should it end here


class Weighting:
    """The weighted features of one reply."""

    def __init__(
        self,
        weights: Mapping[str, float],
        dialogue: Dialogue,
        spelling: Spelling,
        lexicon: Lexicon,
        block: float,
    ) -> None:
        """`block` is the cost of a word whose feature has the weight -inf."""
        if unknown := sorted(weights.keys() - FEATURES.keys()):
            raise BotError(
                f"There is no feature named {unknown[0]!r}; load the file that defines it with --plugin."
            )
        self.spelling, self.block = spelling, block
        features = [(FEATURES[name](dialogue, lexicon), weight) for name, weight in weights.items()]
        self._changing = [(feature, weight) for feature, weight in features if not feature.fixed]
        fixed = [(feature, feature.values(()), weight) for feature, weight in features if feature.fixed]
        self._fixed = self._sum((values, weight) for _, values, weight in fixed)
        self._unlisted = 0.0
        for feature, listed, weight in fixed:
            if weight < 0 and feature.worst:
                cost = block if weight == -math.inf else weight * feature.worst
                self._unlisted += cost
                for word in self._fixed.keys() - listed.keys():
                    self._fixed[word] += cost
        self._fixed_words = sorted(self._fixed)
        self._fixed_starts = np.where(spelling.writes, np.float32(self._unlisted), 0)
        tokens, values = _by_token(self._fixed.items(), spelling.starting)
        self._fixed_starts[tokens] = values
        self._fixed_unjoined = np.where(spelling.joins, np.float32(self._unlisted), self._fixed_starts)
        self._fixed_suffixes: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        self._after: dict[tuple[str, ...], dict[str, float]] = {}
        self._totals: dict[tuple[str, ...], float] = {(): 0.0}

    def charge(self, text: str) -> Charge:
        text = fold(text).rstrip("\ufffd")  # the first bytes of a character that the next token completes
        last = _OPEN_WORD.search(text) if self.spelling.adding else None
        closed = tuple(WORD.findall(text[: last.start()] if last else text))
        if not last:
            return Charge(closed, "", self._total(closed))
        ended = (*closed, *WORD.findall(last[0]))
        due = sum(self._value(ended[:at], ended[at]) for at in range(len(closed), len(ended)))
        return Charge(closed, last[0], self._total(closed), due)

    def gains(self, charge: Charge, out: np.ndarray) -> None:
        """Write the value, for every next token at once, of the first word that it starts or lengthens."""
        spelling, stem = self.spelling, charge.open
        after = self._changing_values((*charge.closed, *WORD.findall(stem)))
        tokens, values = _by_token(after.items(), spelling.starting)
        if not stem:
            out[:] = self._fixed_starts
            out[tokens] += values
            return
        out[:] = self._fixed_unjoined
        out[tokens] += np.where(spelling.joins[tokens], 0, values)
        if stem not in self._fixed_suffixes:
            known = self._fixed_words
            longer = known[bisect_left(known, stem) : bisect_left(known, stem + "\U0010ffff")]
            self._fixed_suffixes[stem] = self._by_suffix(stem, {word: self._fixed[word] for word in longer})
        tokens, values = self._fixed_suffixes[stem]
        out[tokens] = values
        tokens, values = self._by_suffix(stem, self._changing_values(charge.closed))
        out[tokens] += values

    def _by_suffix(self, stem: str, values: Mapping[str, float]) -> tuple[np.ndarray, np.ndarray]:
        suffixes = ((word[len(stem) :], value) for word, value in values.items() if word.startswith(stem))
        return _by_token(suffixes, self.spelling.adding)

    def _total(self, words: tuple[str, ...]) -> float:
        known = len(words)
        while words[:known] not in self._totals:
            known -= 1
        for at in range(known, len(words)):
            self._totals[words[: at + 1]] = self._totals[words[:at]] + self._value(words[:at], words[at])
        return self._totals[words]

    def _value(self, earlier: tuple[str, ...], word: str) -> float:
        return self._fixed.get(word, self._unlisted) + self._changing_values(earlier).get(word, 0.0)

    def _changing_values(self, earlier: tuple[str, ...]) -> dict[str, float]:
        if earlier not in self._after:
            self._after[earlier] = self._sum((f.values(earlier), weight) for f, weight in self._changing)
        return self._after[earlier]

    def _sum(self, weighted: Iterable[tuple[Mapping[str, float], float]]) -> dict[str, float]:
        total: dict[str, float] = defaultdict(float)
        for values, weight in weighted:
            for word, value in values.items():
                if weight != -math.inf:
                    total[word] += weight * value
                else:
                    total[word] += self.block if value > 0 else 0
        return total


def _by_token(
    values: Iterable[tuple[str, float]], index: Mapping[str, list[int]]
) -> tuple[np.ndarray, np.ndarray]:
    pairs = [(token, value) for text, value in values for token in index.get(text, ())]
    return np.array([token for token, _ in pairs], int), np.array([value for _, value in pairs], np.float32)
