"""The words that a word-level model knows."""

from collections import Counter
from collections.abc import Iterable, Sequence

from bots.dialogue import Dialogue
from bots.words import words

SPECIALS = ("<end>", "<start>", "<unknown>", "<own>", "<partner>", "<persona>", "<partner persona>")
END, START, UNKNOWN, OWN, PARTNER, PERSONA, PARTNER_PERSONA = range(len(SPECIALS))
MAX_SIZE = 50_000
MAX_WORDS = 256  # of one message


class Vocabulary:
    def __init__(self, known: Sequence[str] = SPECIALS) -> None:
        self.words = list(known)
        self.index = {word: token for token, word in enumerate(known)}

    def __len__(self) -> int:
        return len(self.words)

    def tokens(self, text: str) -> list[int]:
        return [self.index.get(word, UNKNOWN) for word in words(text)[:MAX_WORDS]]

    def extended(self, dialogues: Iterable[Dialogue], min_count: int) -> "Vocabulary":
        """With the dialogues' commonest new words at the end, so that old tokens keep their meaning."""
        counts = Counter(
            word
            for dialogue in dialogues
            for text in (
                *dialogue.persona,
                *dialogue.partner_persona,
                *(turn.text for turn in dialogue.turns),
            )
            for word in words(text)
            if word not in self.index
        )
        return Vocabulary(
            self.words + [word for word, count in counts.most_common(MAX_SIZE) if count >= min_count]
        )
