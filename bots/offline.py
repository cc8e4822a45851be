"""A bot talking with no person present: to a ConvAI2 file, or to itself."""

import random
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from bots import convai2
from bots.dialogue import Dialogue, Turn

Bot = Callable[[Dialogue], str]
Item = TypeVar("Item")
AT_ONCE = 16  # conversations, so that the engine has forward passes to share


def answer(dialogue: convai2.Dialogue, bot: Bot) -> list[Turn]:
    """The file's messages, each followed by the bot's reply."""
    turns: list[Turn] = []
    persona, partner_persona = tuple(dialogue.persona), tuple(dialogue.partner_persona)
    for exchange in dialogue.turns:
        if exchange.message:
            turns.append(Turn(False, exchange.message))
        view = Dialogue(tuple(turns), persona, partner_persona=partner_persona)
        turns.append(Turn(True, bot(view)))
    return turns


def self_chat(bot: Bot, personas: Sequence[Sequence[str]], turns: int) -> list[Turn]:
    """A chat as the second persona sees it; the first one opens."""
    texts: list[str] = []
    for at in range(2 * turns):
        view = tuple(Turn((at - before) % 2 == 0, text) for before, text in enumerate(texts))
        own, partner = personas[at % 2], personas[1 - at % 2]
        texts.append(bot(Dialogue(view, tuple(own), partner_persona=tuple(partner))))
    return [Turn(at % 2 == 1, text) for at, text in enumerate(texts)]


def messages(turns: Sequence[Turn]) -> dict[str, Any]:
    return {"messages": [{"role": "assistant" if own else "user", "content": text} for own, text in turns]}


def sample(items: Sequence[Item], count: int | None, seed: int) -> list[Item]:
    return list(items) if count is None or count >= len(items) else random.Random(seed).sample(items, count)


def side_by_side(talk: Callable[[Item], Any], items: Sequence[Item]) -> Iterator[Any]:
    from tqdm import tqdm

    pool = ThreadPoolExecutor(AT_ONCE)
    try:
        yield from tqdm(pool.map(talk, items), total=len(items), unit="conversation", disable=None)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
