"""A simulated participant, who drops out and reconnects as people do, and notes what was confirmed."""

import asyncio
import random
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import cycle, islice

import aiohttp

from studies.rehearsal.answers import fill_in
from studies.rehearsal.visitor import Frame, Refused, Visitor

LINES = [
    "Hello, how has your day been so far?",
    "That sounds good. What do you do for work?",
    "I spent the weekend walking in the hills.",
    "Do you have any pets at home?",
    "I have been learning to cook lately.",
    "What kind of music do you like?",
    "I would love to travel more next year.",
    "Tell me about the place where you live.",
]
MAX_FAILURES = 120  # in a row, half a second apart

# Given a token, the answers that a careful person would get right on the open sheet.
Crib = Callable[[str], Awaitable[dict[str, list[str]]]]


@dataclass(frozen=True)
class Habits:
    leave: float = 0.004  # chances at each step
    reconnect: float = 0.05
    think_seconds: float = 0


class Actor:
    def __init__(self, visitor: Visitor, rng: random.Random, habits: Habits, crib: Crib) -> None:
        self.visitor, self.rng, self.habits, self.crib = visitor, rng, habits, crib
        self.leniency = rng.gauss(0, 0.12)
        self.chats: dict[int, dict[int, Frame]] = {}  # every message that was shown, by screen and sequence
        self.sheets: dict[int, dict[str, list[str]]] = {}  # the answers sent, by screen
        self.reconnects = 0
        self.problem = ""
        self._draft: tuple[tuple[int, int], str, str] = ((-1, -1), "", "")
        visitor.on_frame = self._note

    async def take_part(self) -> None:
        visitor, failures, connected = self.visitor, 0, False
        while visitor.stage != "done" and not self.problem:
            try:
                if not visitor.token:
                    await visitor.join()
                if not connected:
                    await visitor.connect(take_over=True)
                connected, failures = True, 0
                await self._step()
            except (OSError, aiohttp.ClientError) as error:
                connected, failures = False, failures + 1
                self.reconnects += failures == 1
                if failures == MAX_FAILURES:
                    self.problem = f"The site did not answer ({type(error).__name__})."
                await asyncio.sleep(0.5 * (failures > 1))
            except Refused as refusal:
                # Losing a race with a partner's exit or with one's own resend is normal; the rest is not.
                if not any(words in str(refusal) for words in ("is over", "already done", "your turn")):
                    self.problem = str(refusal)
        await visitor.close()

    def _note(self, frame: Frame) -> None:
        step = self.visitor.screen.get("step", 0)
        if "chat" in self.visitor.screen:
            shown = self.chats.setdefault(step, {})
            for message in self.visitor.messages:
                if shown.setdefault(message["sequence"], message)["text"] != message["text"]:
                    self.problem = "A message changed after it was shown."
            if frame["type"] == "screen" and len(self.visitor.messages) < len(shown):
                self.problem = "A message that had been shown was gone after reconnecting."

    async def _step(self) -> None:
        visitor = self.visitor
        if visitor.stage == "done":
            return
        if visitor.stage == "lobby" or (visitor.stage == "chat" and not visitor.my_turn):
            await visitor.receive()
            return
        await asyncio.sleep(self.rng.uniform(0, 2 * self.habits.think_seconds))
        if self.rng.random() < self.habits.leave:
            await visitor.submit("leave")
            return
        action = asyncio.ensure_future(self._act())
        if self.rng.random() < self.habits.reconnect:
            # Hang up at about the time of sending, without learning whether it arrived.
            await asyncio.sleep(self.rng.uniform(0, 0.003))
            action.cancel()
            await asyncio.gather(action, return_exceptions=True)
            raise ConnectionResetError
        await action

    async def _act(self) -> None:
        visitor, step = self.visitor, self.visitor.screen["step"]
        if visitor.stage == "briefing":
            await visitor.submit("ready")
        elif visitor.stage == "chat":
            place, limits = (step, len(visitor.messages)), visitor.screen["chat"]
            if self._draft[0] != place:  # a resend keeps its text and id
                words = self.rng.choice(LINES).split()
                length = min(max(len(words), limits["min_words"]), limits["max_words"])
                self._draft = place, " ".join(islice(cycle(words), length)), secrets.token_hex(8)
            await visitor.say(*self._draft[1:])
        else:
            if step not in self.sheets:
                answers = fill_in(visitor.screen["html"], self._liking(), self.rng)
                self.sheets[step] = answers | await self.crib(visitor.token)
            await visitor.submit("answer", self.sheets[step])

    def _liking(self) -> float:
        """Like the paper's raters, it dislikes a partner who repeats themselves."""
        heard = [
            message["text"]
            for message in self.chats.get(self.visitor.screen["step"] - 1, {}).values()
            if not message["mine"]
        ]
        return self.leniency + (0.1 + 0.7 * len(set(heard)) / len(heard) if heard else 0.5)
