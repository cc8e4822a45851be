"""The one thread through which a web process reads and writes participants' state.

Calls that arrive together share a transaction, and so one write to disk. Each is answered only after
that commit. A call that raises is rolled back alone.
"""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from django.db import OperationalError, connection, transaction

from studies.transactions import exclusive

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_BATCH = 200  # bounds how long the first call in a batch waits for the last


@dataclass
class _Call:
    many: Callable[[list[Any]], list[Any]]
    item: Any
    answer: "asyncio.Future[Any]"


def _call_each(calls: list[Any]) -> list[Any]:
    return [call() for call in calls]


def _attempt(calls: list[_Call]) -> list[Any]:
    try:
        with transaction.atomic():
            return calls[0].many([call.item for call in calls])
    except Exception as error:
        if connection.needs_rollback:  # the whole transaction is lost, as on a full disk
            raise
        if len(calls) == 1:
            return [error]
        return [result for call in calls for result in _attempt([call])]


def _commit(groups: list[list[_Call]]) -> list[Any]:
    try:
        with exclusive():
            return [result for group in groups for result in _attempt(group)]
    except Exception as error:
        connection.close()  # the next batch reconnects
        return [error for group in groups for _ in group]


class Recorder:
    def __init__(self) -> None:
        self.failed_at = -math.inf  # when the database itself last failed a call
        self._waiting: list[_Call] = []
        self._thread = ThreadPoolExecutor(1, "recorder")
        self._draining: asyncio.Task[None] | None = None

    async def run(self, function: Callable[..., Result], *args: Any) -> Result:
        return await self.run_together(_call_each, partial(function, *args))

    async def run_together(
        self, many: Callable[[list[Item]], list[Result | Exception]], item: Item
    ) -> Result:
        """Pass `item` to `many` along with those of other callers. An exception in its place is raised."""
        call = _Call(many, item, asyncio.get_running_loop().create_future())
        self._waiting.append(call)
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await call.answer

    async def _drain(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[:MAX_BATCH], self._waiting[MAX_BATCH:]
            by_function = defaultdict(list)
            for call in batch:
                by_function[id(call) if call.many is _call_each else call.many].append(call)
            groups = list(by_function.values())
            results = await asyncio.get_running_loop().run_in_executor(self._thread, _commit, groups)
            if any(isinstance(result, OperationalError) for result in results):
                self.failed_at = time.monotonic()
            for call, result in zip((call for group in groups for call in group), results, strict=True):
                if call.answer.cancelled():
                    continue
                if isinstance(result, Exception):
                    call.answer.set_exception(result)
                else:
                    call.answer.set_result(result)


recorder = Recorder()
