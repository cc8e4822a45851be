"""Counting, trimming and normalising chat text."""

import regex

from bots.words import SENTENCE_END

MAX_CHARACTERS = 5000

# Scripts without spaces have no countable words. Each limit therefore takes the reading that favours
# the writer: towards the minimum every character counts, towards the maximum only a long word's worth.
# The browser's counter runs these same two patterns.
_DENSE = r"\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}ー"
_ALPHABETIC = r"\p{Script=Thai}\p{Script=Lao}\p{Script=Khmer}\p{Script=Myanmar}\p{Script=Tibetan}"
_SPACED = rf"[^\s\p{{P}}{_DENSE}{_ALPHABETIC}][^\s{_DENSE}{_ALPHABETIC}]*"
MOST_WORDS = regex.compile(rf"[{_DENSE}{_ALPHABETIC}]|{_SPACED}")
FEWEST_WORDS = regex.compile(rf"[{_DENSE}]{{1,3}}|[{_ALPHABETIC}]{{1,8}}|{_SPACED}")


def length_problem(text: str, min_words: int, max_words: int) -> str | None:
    if len(text) > MAX_CHARACTERS:
        return f"Please use at most {MAX_CHARACTERS} characters."
    if len(MOST_WORDS.findall(text)) < min_words:
        return f"Please write at least {min_words} word{'s' * (min_words != 1)}."
    if len(FEWEST_WORDS.findall(text)) > max_words:
        return f"Please use at most {max_words} words."
    return None


def trim(text: str, max_words: int) -> str:
    """Keep the whole sentences that fit the limit, and always the first: a cut one reads as a fault."""
    words = FEWEST_WORDS.finditer(text)
    excess = next((word for count, word in enumerate(words) if count == max_words), None)
    if excess is None:
        return text
    ends = [end.end() for end in SENTENCE_END.finditer(text)]
    fitting = [end for end in ends if end <= excess.start()]
    return text[: fitting[-1] if fitting else min(ends, default=len(text))].rstrip()


def normalise(text: str) -> str:
    """The capitals and spacing that See et al. (2019) gave every partner's messages. Line breaks stay."""
    text = regex.sub(r"(?<=\S)[^\S\n]+", " ", text.strip().lower())
    text = regex.sub(r"(?<=\S) (?=[.,?!])", "", text).replace(" ' ", "'")
    return regex.sub(
        r"(?<=^|[.?!]\s+)\p{Ll}|(?<=^|\s)i(?=['’](m|ve|ll|d)\b|[\s,?!]|\.?$|\.\s)",
        lambda match: match[0].upper(),
        text,
        flags=regex.MULTILINE,
    )
