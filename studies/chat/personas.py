"""Dealing personas, and telling a variant from a different person."""

import random
from collections.abc import Iterable, Sequence
from functools import lru_cache

from bots.words import STOPWORDS, words
from studies.models import Study

VARIANT_OVERLAP = 0.4  # of the shorter persona's content words
_SELF_REFERENCE = {"i", "i'm", "my", "am"}


def _plain_words(text: str) -> tuple[str, ...]:
    return tuple(word for word in words(text) if any(map(str.isalnum, word)))


@lru_cache(maxsize=8192)
def _traits(persona: str) -> tuple[frozenset[tuple[str, ...]], frozenset[str]]:
    lines = frozenset(filter(None, map(_plain_words, persona.splitlines())))
    return lines, frozenset(word for line in lines for word in line if word not in STOPWORDS)


def alike(first: str, second: str) -> bool:
    """Whether one may be the other reordered, shortened or lightly reworded."""
    (first_lines, first_words), (second_lines, second_words) = _traits(first), _traits(second)
    shared = len(first_words & second_words)
    return bool(first_lines & second_lines) or shared > VARIANT_OVERLAP * min(
        len(first_words), len(second_words)
    )


def deal(study: Study, number: int, completed: int) -> str:
    """A participant's next persona. People who arrive together get different ones, so they can be paired."""
    if not study.deck:
        return ""
    place = number + completed * max(1, len(study.deck) // study.per_participant)
    return study.deck[place % len(study.deck)]


def draw_unlike(personas: Sequence[str], others: Iterable[str], rng: random.Random) -> str:
    """A random persona that is like none of `others`, or "" if there is none."""
    avoided = list(others)
    # A few draws nearly always find one; only then is the whole deck worth shuffling.
    for size in (min(5, len(personas)), len(personas)):
        for text in rng.sample(personas, size):
            if not any(alike(text, other) for other in avoided):
                return text
    return ""


def copies(message: str, persona: str) -> bool:
    """Whether a message holds a line of the persona, give or take its leading "I" or "my"."""

    def core(line: Iterable[str]) -> str:
        return " ".join(word for word in line if word not in _SELF_REFERENCE)

    said = f" {core(_plain_words(message))} "
    return any(line.count(" ") >= 2 and f" {line} " in said for line in map(core, _traits(persona)[0]))
