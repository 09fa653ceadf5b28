"""The two ends of an `amaranth.lib.stream`, with random gaps and stalls, and a scoreboard."""

import random
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import cocotb
from typing_extensions import Self

from polaris_sim.bench.ports import tick, until

_MOOD_CYCLES = 32


def stalls(probability: float) -> Iterator[bool]:
    """Whether to stall, cycle after cycle. It also suits cocotbext-axi's `set_pause_generator`.

    Coin tosses alone would seldom fill or drain a queue, so some stretches stall throughout or not at all.
    """
    while True:
        steady = random.random() < 0.25
        stalled = random.random() < probability
        for _ in range(random.randint(1, _MOOD_CYCLES)):
            yield stalled if steady else random.random() < probability


class Source:
    """Drives a stream. `gaps` is the share of cycles in which it offers nothing new."""

    def __init__(self, stream: Any, *, gaps: float = 0.0) -> None:
        self._stream = stream
        self._queue: deque[Any] = deque()
        cocotb.start_soon(self._drive(stalls(gaps)))

    def send(self, payloads: Iterable[Any]) -> Self:
        """Queues `payloads`, and returns at once."""
        self._queue.extend(payloads)
        return self

    async def drained(self) -> None:
        """Waits until every payload has been accepted."""
        if self._queue:
            await until(lambda: not self._queue)

    async def _drive(self, gaps: Iterator[bool]) -> None:
        stream = self._stream
        while True:
            offering = bool(self._queue) and not next(gaps)
            stream.valid.value = offering
            if offering:
                stream.payload.value = self._queue[0]
                await until(lambda: stream.ready)
                self._queue.popleft()
            else:
                await tick()


class Sink:
    """Accepts a stream into `received`. `stalls` is the share of cycles in which it is not ready.

    It fails the test if a stalled beat is withdrawn or changes.
    """

    def __init__(self, stream: Any, *, stalls: float = 0.0) -> None:
        self.received: deque[Any] = deque()
        self._stream = stream
        cocotb.start_soon(self._accept(stalls))

    async def receive(self, count: int) -> list[Any]:
        """Waits for the next `count` payloads."""
        if len(self.received) < count:
            await until(lambda: len(self.received) >= count)
        return [self.received.popleft() for _ in range(count)]

    async def _accept(self, probability: float) -> None:
        stream, held = self._stream, None
        always_ready = stream.ready is True
        for stalled in stalls(0 if always_ready else probability):
            if not always_ready:
                stream.ready.value = not stalled
            await tick()
            payload = stream.payload.value if stream.valid else None
            assert held is None or payload == held, f"the stalled beat {held} became {payload}"
            held = payload if stalled else None
            if payload is not None and not stalled:
                self.received.append(payload)


class Scoreboard:
    """Compares what a sink receives with what was expected, in order.

    A struct's field that is left out, and any `None`, matches everything.
    """

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._expected: deque[Any] = deque()
        self._matched = 0

    def expect(self, payloads: Iterable[Any]) -> Self:
        self._expected.extend(payloads)
        return self

    async def finish(self, quiet_cycles: int = 32) -> None:
        """Waits for all that is expected, and then makes sure that nothing more comes."""
        assert self._expected, "the scoreboard expects nothing"
        while self._expected:
            (actual,), expected = await self._sink.receive(1), self._expected.popleft()
            assert _matches(actual, expected), f"beat {self._matched} is {actual}, expected {expected}"
            self._matched += 1
        await tick(quiet_cycles)
        assert not self._sink.received, f"{len(self._sink.received)} beats too many: {self._sink.received[0]}"


def _matches(actual: Any, expected: Any) -> bool:
    if expected is None:
        return True
    if isinstance(expected, Mapping):
        return all(_matches(actual[key], value) for key, value in expected.items())
    if isinstance(actual, list):
        return len(actual) == len(expected) and all(map(_matches, actual, expected))
    return actual == expected
