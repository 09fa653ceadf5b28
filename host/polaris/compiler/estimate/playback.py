"""Plays a job through a model of the sequencer and the engines.

Time jumps from one event to the next: a command begins, or its engine is done with it. In between, each
engine works at a steady *pace*, which is less than 1 while another takes what it needs. So a store from the
bank that the array is reading hardly moves until the array turns elsewhere.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from polaris.compiler.estimate.demands import Demand, Port, demand_of
from polaris.compiler.target import Target
from polaris.isa import Command, Engine, Header
from polaris.isa import timing as core

_PRIORITY = Engine.MATRIX, Engine.VECTOR, Engine.LOAD, Engine.STORE
"""Who wins a bank."""
_LEAST_SHARE = 0.01
"""Of a bank, left by a rival that needs all of it. It keeps a pace from being 0."""


def retirements(commands: Sequence[tuple[Header, Command]], target: Target) -> list[float]:
    """The cycle in which each command retires."""
    return _Playback(commands, target).run()


@dataclass(eq=False)
class _Queue:
    """One engine's commands."""

    fetched: list[tuple[int, float]] = field(default_factory=list)
    """The place of each in the job, and when it arrives."""
    begun: int = 0
    retired: list[float] = field(default_factory=lambda: [0.0])
    """When that many have."""
    running: Demand | None = None
    left: float = 0
    """Of its cycles."""
    pace: float = 1


class _Playback:
    def __init__(self, commands: Sequence[tuple[Header, Command]], target: Target) -> None:
        self._commands, self._target, self._memory = commands, target, target.memory_timing
        self._queues = {engine: _Queue() for engine in Engine}
        is_narrow = self._memory.is_narrow(target.config)
        self._on_bus = [
            self._queues[engine] for engine in (Engine.LOAD, Engine.STORE)[: 2 if is_narrow else 1]
        ]
        """The engines that take turns with fetches, and with one another."""
        self._now = 0.0
        self._fetched, self._arrival = 0, 0.0
        """How many commands have been asked for, and when the last of them comes."""
        self._bus_free = 0.0
        """When the fetches will be over that have held up no engine so far."""
        self._ends = [0.0] * len(commands)

    def run(self) -> list[float]:
        queues = list(self._queues.values())
        self._fetch()
        while True:
            events = [self._next_event(queue) for queue in queues]
            if (then := min(events)) == math.inf:
                return self._ends
            for queue in queues:
                queue.left -= (then - self._now) * queue.pace
            self._now, queue = then, queues[events.index(then)]
            if queue.running:
                self._finish(queue, queue.running)
            else:
                self._begin(queue)
            self._set_paces()

    def _next_event(self, queue: _Queue) -> float:
        """When its command is done, or else when the next can begin, if that is known yet."""
        if queue.running:
            return self._now + max(queue.left, 0) / queue.pace
        if queue.begun == len(queue.fetched):
            return math.inf
        place, ready = queue.fetched[queue.begun]
        header = self._commands[place][0]
        waits = header.after_load, header.after_matrix, header.after_vector, header.after_store
        for other, count in zip(self._queues.values(), waits, strict=True):
            if count >= len(other.retired):
                return math.inf
            ready = max(ready, other.retired[count])
        return max(ready, self._now)

    def _begin(self, queue: _Queue) -> None:
        place, _ = queue.fetched[queue.begun]
        queue.begun += 1
        queue.running = demand_of(self._commands[place][1], self._target)
        queue.left = queue.running.cycles
        if queue in self._on_bus:
            queue.left += max(self._bus_free - self._now - self._memory.latency_cycles, 0)
            self._bus_free = 0
        self._fetch()

    def _finish(self, queue: _Queue, demand: Demand) -> None:
        place, _ = queue.fetched[queue.begun - 1]
        self._ends[place] = max(self._now + demand.latency, queue.retired[-1])
        queue.retired.append(self._ends[place])
        queue.running = None

    def _fetch(self) -> None:
        """Commands arrive in the job's order, up to the first whose queue is full."""
        round_trip = self._memory.latency_cycles + core.FETCH_CYCLES
        while self._fetched < len(self._commands):
            command = self._commands[self._fetched][1]
            queue, size_bytes = self._queues[command.ENGINE], command.size_bytes()
            words = size_bytes // self._target.config.bus_bytes
            waiting_words = (len(queue.fetched) - queue.begun) * words
            if waiting_words > core.QUEUE_WORDS[command.ENGINE] - core.QUEUE_MARGIN_WORDS:
                return
            moving = size_bytes / self._memory.bytes_per_cycle
            self._arrival = max(self._arrival, self._now + round_trip)
            self._arrival += max(moving, words * round_trip / core.FETCH_WORDS)
            if rival := next((queue for queue in self._on_bus if queue.running), None):
                rival.left += moving
            else:
                self._bus_free = max(self._bus_free, self._now + self._memory.latency_cycles) + moving
            queue.fetched.append((self._fetched, self._arrival))
            self._fetched += 1

    def _set_paces(self) -> None:
        taken: dict[Port, float] = {}
        bursts = [queue.running.burst_cycles for queue in self._on_bus if queue.running]
        for engine in _PRIORITY:
            if not (demand := (queue := self._queues[engine]).running):
                continue
            slowdown = 1.0
            for port, share in demand.ports.items():
                if port in taken:
                    slowdown += share * taken[port] / max(1 - taken[port], _LEAST_SHARE)
            if len(bursts) > 1 and queue in self._on_bus:  # A load and a store take turns, burst by burst.
                slowdown = max(slowdown, (sum(bursts) + core.TURNAROUND_CYCLES) / demand.burst_cycles)
            queue.pace = 1 / slowdown
            for port, share in demand.ports.items():
                taken[port] = taken.get(port, 0) + share * queue.pace
