"""A dialogue as the tokens that a Hugging Face model reads."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from itertools import groupby
from typing import Any

from jinja2 import TemplateError

from bots.dialogue import BotError, Dialogue, Turn

INSTRUCTION = (
    "You are a person chatting with someone you have just met. Reply in one or two short, casual sentences."
)
# Many chat templates insist that the user speaks first, and a bare "Hi!" gets "How can I help you?"
OPENING = "Hi! Tell me something about yourself."


def prompt_tokens(tokenizer: Any, dialogue: Dialogue, room: int) -> list[int]:
    """At most `room` tokens. The oldest exchanges go, then the start of the last turn; the persona stays."""
    turns = dialogue.turns

    def encode(kept: tuple[Turn, ...]) -> list[int]:
        return _encode(tokenizer, replace(dialogue, turns=kept))

    def shortened(limit: int, drop: Callable[[int], tuple[Turn, ...]]) -> list[int] | None:
        dropped = bisect_left(range(limit), True, key=lambda count: len(encode(drop(count))) <= room)
        return encode(drop(dropped)) if dropped < limit else None

    if len(tokens := encode(turns)) <= room:
        return tokens
    own, last = turns[-1] if turns else (False, "")
    exchanges = [at for at, turn in enumerate(turns) if not turn.own]
    fitted = shortened(len(exchanges), lambda count: turns[exchanges[count] :])
    if fitted := fitted or shortened(len(last), lambda count: (Turn(own, last[count:]),)):
        return fitted
    raise BotError("The persona and the reply do not fit in the model's context; shorten one of them.")


def _encode(tokenizer: Any, dialogue: Dialogue) -> list[int]:
    added = tokenizer.added_tokens_decoder.values()
    markers = [token.content for token in added if token.special or token.content.startswith("<")]

    def defused(text: str) -> str:
        """A participant who types a control token, such as <|im_end|>, has typed only text."""
        for marker in markers:
            text = text.replace(marker, f"{marker[0]} {marker[1:]}") if marker[1:] else text
        return text

    persona = [defused(line) for line in dialogue.persona]
    turns = [
        Turn(own, defused(" ".join(turn.text for turn in run)))
        for own, run in groupby(dialogue.turns, key=lambda turn: turn.own)
    ]
    if type(tokenizer).__name__.startswith("Blenderbot"):
        lines = [f"your persona: {line}" for line in persona] + [turn.text for turn in turns]
        return tokenizer("\n".join(lines) or OPENING, verbose=False).input_ids
    about = " ".join([INSTRUCTION, "About you:", *persona]) if persona else INSTRUCTION
    if tokenizer.chat_template:
        text = _chat(tokenizer, defused(dialogue.system) or about, turns)
        return tokenizer(text, add_special_tokens=False, verbose=False).input_ids
    lines = [f"{'You' if own else 'Partner'}: {' '.join(text.split())}" for own, text in turns]
    heading = about if persona else defused(dialogue.system) or about
    return tokenizer("\n".join([heading, *lines, "You:"]), verbose=False).input_ids


def _chat(tokenizer: Any, system: str, turns: list[Turn]) -> str:
    def render(system: str, turns: list[Turn]) -> str:
        messages = [{"role": "system", "content": system}] if system else []
        messages += [{"role": "assistant" if own else "user", "content": text} for own, text in turns]
        return tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )

    if not turns or turns[0].own:
        turns = [Turn(False, OPENING), *turns]
    try:
        return render(system, turns)
    except TemplateError:  # the template takes no system message
        return render("", [Turn(False, f"{system}\n\n{turns[0].text}"), *turns[1:]])
