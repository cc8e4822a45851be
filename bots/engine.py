"""Replies for many conversations at once, from one thread that owns the models."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from queue import SimpleQueue

import torch

from bots.controls import Controls
from bots.dialogue import BotError, Dialogue, Generator, Ranker
from bots.lexicon import Lexicon
from bots.search import Reply, Search, advance, cut
from bots.words import first_words

# Hypotheses in one forward pass. Past this, sharing saves little and delays the earlier replies.
MOST_ROWS = 512 if torch.accelerator.is_available() else 64


@dataclass(eq=False)
class Job:
    model: Generator | Ranker
    dialogue: Dialogue
    controls: Controls
    future: Future[Reply] = field(default_factory=Future)
    search: Search | None = None

    def settle(self, outcome: Reply | Exception) -> None:
        with suppress(InvalidStateError):  # its caller has gone
            if isinstance(outcome, Exception):
                self.future.set_exception(outcome)
            else:
                self.future.set_result(outcome)


class Engine:
    """First come, first served. Use it in a `with` block."""

    def __init__(self, lexicon: Lexicon | None = None) -> None:
        self.lexicon = lexicon
        self._arrivals: SimpleQueue[Job | None] = SimpleQueue()
        self._door, self._closed = threading.Lock(), False
        self._thread = threading.Thread(target=self._run, name="decoder", daemon=True)
        self._thread.start()

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *_: object) -> None:
        with self._door:
            self._closed = True
            self._arrivals.put(None)
        self._thread.join()

    def submit(self, model: Generator | Ranker, dialogue: Dialogue, controls: Controls) -> Future[Reply]:
        """Cancelling the future drops the work at its next step."""
        job = Job(model, dialogue, controls)
        with self._door:
            if self._closed:
                job.future.cancel()
            self._arrivals.put(job)
        return job.future

    def bot(self, model: Generator | Ranker, controls: Controls) -> Callable[[Dialogue], str]:
        return lambda dialogue: self.submit(model, dialogue, controls).result().text

    @torch.inference_mode()
    def _run(self) -> None:
        waiting: deque[Job] = deque()
        running: list[Job] = []
        while True:
            while not (waiting or running) or not self._arrivals.empty():
                if (job := self._arrivals.get()) is None:
                    for job in (*waiting, *running):
                        job.future.cancel()
                    return
                waiting.append(job)
            rows = sum(job.controls.beam_width for job in running)
            if waiting and (not running or rows + waiting[0].controls.beam_width <= MOST_ROWS):
                running.append(waiting.popleft())
                self._start(running[-1])
            else:
                for model in {id(job.model): job.model for job in running}.values():
                    self._advance([job for job in running if job.model is model])
            for job in running:
                if job.search and job.search.reply:
                    job.settle(job.search.reply)
            running = [job for job in running if not job.future.done()]

    def _start(self, job: Job) -> None:
        if job.future.cancelled():
            return
        try:
            if isinstance(job.model, Generator):
                job.search = Search(job.model, job.dialogue, job.controls, self.lexicon)
            else:
                job.settle(rank(job.model, job.dialogue, job.controls))
        except Exception as error:
            job.settle(error)

    def _advance(self, jobs: list[Job]) -> None:
        try:
            logits = advance([job.search for job in jobs if job.search])
        except Exception as error:
            for job in jobs:
                job.settle(error)
            return
        for job, rows in zip(jobs, logits, strict=True):
            try:
                assert job.search
                job.search.step(rows)
            except Exception as error:  # such as a plugin's, which must not fail the others
                job.settle(error)


def rank(model: Ranker, dialogue: Dialogue, controls: Controls) -> Reply:
    asked = [*controls.weights, *(f"{name}_z" for name in controls.z)]
    asked += ["boost_questions"] * controls.boost_questions + ["sampling"] * (controls.search == "sample")
    if asked:
        raise BotError(f"A ranking model picks a whole reply, so it cannot apply {', '.join(asked)}.")
    text = model.reply(dialogue)
    if first_words(text, controls.max_words) == text:
        return Reply(text)
    flaw, shown = cut(text, controls)
    return Reply(shown, whole=flaw == 1)
