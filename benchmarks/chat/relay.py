"""The load that both servers get: rooms of two, whose sides take turns."""

import asyncio
import random
import statistics
import time
from collections.abc import Awaitable, Callable, Sequence

TEXT = "I spent the weekend walking in the hills, and you?"

# Sends a room's next message, and returns once it has reached the other side.
Exchange = Callable[[], Awaitable[None]]


def percentile(values: Sequence[float], rank: int) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[rank - 1]


async def run(rooms: Sequence[Exchange], seconds: float, interval: float = 0) -> dict[str, float]:
    """With an interval, latency runs from when a message was due, so a late client hides no delay."""
    start, latencies = time.perf_counter(), []

    async def converse(exchange: Exchange, due: float) -> None:
        while due < start + seconds:
            if interval:
                await asyncio.sleep(due - time.perf_counter())
            await exchange()
            now = time.perf_counter()
            latencies.append(1000 * (now - due))
            due = due + interval if interval else now

    rng = random.Random(0)
    async with asyncio.timeout(seconds + 60):
        await asyncio.gather(*(converse(room, start + rng.uniform(0, interval)) for room in rooms))
    return {
        "messages_per_second": round(len(latencies) / (time.perf_counter() - start)),
        "p50_ms": round(percentile(latencies, 50), 1),
        "p99_ms": round(percentile(latencies, 99), 1),
    }
