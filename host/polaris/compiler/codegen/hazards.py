"""Works out which earlier commands each command must wait for, from the bytes that they touch."""

import bisect
from collections import defaultdict
from collections.abc import Sequence

from polaris.compiler.view import Memory, Span
from polaris.isa import Engine


class _Latest:
    """For every address, the number of the latest command to touch it, kept as a step function."""

    def __init__(self) -> None:
        self._edges = [-(1 << 62)]
        self._numbers = [0]

    def within(self, span: Span) -> int:
        first = bisect.bisect_right(self._edges, span.start) - 1
        return max(self._numbers[first : bisect.bisect_left(self._edges, span.stop)], default=0)

    def mark(self, span: Span, number: int) -> None:
        first = bisect.bisect_left(self._edges, span.start)
        last = bisect.bisect_right(self._edges, span.stop)
        self._numbers[first:last] = [number, self._numbers[last - 1]]
        self._edges[first:last] = [span.start, span.stop]


class HazardTracker:
    """Follows one job's commands in program order."""

    def __init__(self) -> None:
        self.counts = dict.fromkeys(Engine, 0)
        self._readers: dict[Memory, dict[Engine, _Latest]] = defaultdict(lambda: defaultdict(_Latest))
        self._writers: dict[Memory, dict[Engine, _Latest]] = defaultdict(lambda: defaultdict(_Latest))
        self._users: dict[Memory, _Latest] = defaultdict(_Latest)

    def last_use(self, span: Span) -> int:
        """The place in the job of the latest command to touch `span`, from 1."""
        return self._users[span.space].within(span)

    def add(self, engine: Engine, reads: Sequence[Span], writes: Sequence[Span]) -> dict[Engine, int]:
        """Notes the next command, and returns how many commands of each engine must retire before it.

        An engine reads and writes in order, but may read ahead of its earlier commands' writes. So a command
        waits for its own engine only to read what that has written.
        """
        reads = [span for span in reads if span.start < span.stop]
        writes = [span for span in writes if span.start < span.stop]
        waits = dict.fromkeys(Engine, 0)
        for span in reads:
            for other, latest in self._writers[span.space].items():
                waits[other] = max(waits[other], latest.within(span))
        for span in writes:
            for other, latest in (*self._readers[span.space].items(), *self._writers[span.space].items()):
                if other != engine:
                    waits[other] = max(waits[other], latest.within(span))

        self.counts[engine] += 1
        for span in reads:
            self._readers[span.space][engine].mark(span, self.counts[engine])
        for span in writes:
            self._writers[span.space][engine].mark(span, self.counts[engine])
        for span in (*reads, *writes):
            self._users[span.space].mark(span, sum(self.counts.values()))
        return waits
