"""What a bot knows when it replies, and the two ways in which a model can answer."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

if TYPE_CHECKING:
    from torch import Tensor


class BotError(ValueError):
    """A model, file or request that cannot be used. The message is written for the user."""


class Turn(NamedTuple):
    own: bool  # said by the bot rather than by its partner
    text: str


@dataclass(frozen=True)
class Dialogue:
    """The bot's view of a conversation. `turns` is empty when the bot opens."""

    turns: tuple[Turn, ...] = ()
    persona: tuple[str, ...] = ()
    system: str = ""
    partner_persona: tuple[str, ...] = ()

    def said(self, *, own: bool) -> list[str]:
        return [turn.text for turn in self.turns if turn.own == own]


class Hypotheses(Protocol):
    """A model's state for the candidate replies to one dialogue."""

    def first(self) -> Tensor:
        """Logits of the reply's first token, shaped (1, vocabulary)."""

    def extend(self, parents: Sequence[int], tokens: Sequence[int]) -> Tensor:
        """Replace the hypotheses: new row i is old row `parents[i]` followed by `tokens[i]`.

        Returns the logits of each new row's next token, shaped (rows, vocabulary). A token that
        must never be written, such as padding, has the logit -inf.
        """


@runtime_checkable
class Generator(Protocol):
    """A model that the decoder drives token by token, under `torch.inference_mode`."""

    @property
    def pieces(self) -> Sequence[str]:
        """The text that each token adds to a reply.

        A token that starts a word begins with a space, so a word-level model gives " cat" and " ?".
        Special tokens give "".
        """

    @property
    def end_tokens(self) -> Collection[int]:
        """The tokens that end a reply."""

    @property
    def trained_controls(self) -> Collection[str]:
        """Which of "question" and "specificity" the model learnt by conditional training."""

    def start(self, dialogue: Dialogue, z: Mapping[str, int], max_tokens: int) -> Hypotheses:
        """Read the dialogue, less its oldest turns if `max_tokens` more would not fit.

        `z` holds the bucket of each trained control that is set; the model chooses for the others.
        """

    def text(self, tokens: Sequence[int]) -> str:
        """The reply that these tokens spell."""


@runtime_checkable
class Ranker(Protocol):
    """A model that picks a whole reply, and so needs no decoder."""

    def reply(self, dialogue: Dialogue) -> str: ...
