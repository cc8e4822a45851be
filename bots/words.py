"""Words as the controls and the metrics count them."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import regex
from stop_words import get_stop_words

# Scripts written without spaces count one word for each character.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]"
WORD = regex.compile(rf"{LETTER}+(?:'{LETTER}+)*|\S", regex.V1)
_COUNTED = regex.compile(rf"[{_UNSPACED}]|{LETTER}[^\s{_UNSPACED}]*", regex.V1)
SENTENCE_END = regex.compile(
    r"""(?<!\b(?:Mrs?|Ms|Dr|St|vs|[A-HJ-Z])|(?:^|\n|: )\d+)[.!?…]+["”')]*(?=\s|$)|[。！？]"""
)
_CLAUSE_END = regex.compile(r"(?=[,;:]\s|[,;:]$|\s[-–—]\s|[，；])")

STOPWORDS = frozenset(get_stop_words("english")) | set(".?!,")
QUESTION_WORDS = frozenset({"how", "what", "when", "where", "which", "who", "whom", "whose", "why", "?"})


def fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().replace("’", "'").replace("ς", "σ")


def words(text: str) -> list[str]:
    """Lower-case words. A contraction is one word, and so is each punctuation mark."""
    return WORD.findall(fold(text))


def count_words(text: str) -> int:
    """Words as a person counts them for a length limit, so without punctuation."""
    return len(_COUNTED.findall(text))


def first_words(text: str, count: int | None) -> str:
    starts = [word.start() for word in _COUNTED.finditer(text)]
    return text if count is None or len(starts) <= count else text[: starts[count]].rstrip()


def whole_sentences(text: str) -> str:
    """The text up to the end of its last sentence; empty if none ends."""
    return text[: max((end.end() for end in SENTENCE_END.finditer(text)), default=0)]


def whole_clauses(text: str) -> str:
    return text[: max((end.end() for end in _CLAUSE_END.finditer(text)), default=0)].rstrip()


def bigrams(utterances: Iterable[Sequence[str]]) -> set[tuple[str, str]]:
    return {pair for utterance in utterances for pair in pairwise(utterance)}


def nidf_table(utterances: Iterable[str]) -> dict[str, float]:
    """Each word's rarity: 0 for the word in the most utterances, 1 for those in the fewest."""
    return rarity(Counter(word for utterance in utterances for word in set(words(utterance))))


def rarity(counts: Mapping[str, float]) -> dict[str, float]:
    most, fewest = max(counts.values(), default=1), min(counts.values(), default=1)
    span = math.log(most / fewest) or 1.0
    return {word: math.log(most / count) / span for word, count in counts.items()}
