"""A command stream under construction, with the constants and the temporaries that it needs."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import DTypeLike, NDArray

from polaris.compiler.allocator import round_up
from polaris.compiler.codegen.code_cache import VectorCodeCache
from polaris.compiler.codegen.hazards import HazardTracker
from polaris.compiler.codegen.ring import Ring
from polaris.compiler.codegen.scratchpad import Scratchpad
from polaris.compiler.image import ALIGN_BYTES, Job
from polaris.compiler.target import Target
from polaris.compiler.view import ARENA, CONSTANTS, OUTPUTS, Span, View
from polaris.isa import Command, Engine, Header, Load, Store
from polaris.isa.commands import COMMAND_ALIGN_BYTES
from polaris.isa.registers import trace_bytes, trace_entries

_MAX_COMMANDS = Header.highest("after_load")


@dataclass
class Listing:
    """One job's commands, before they are encoded. `Job` explains the fields that it has too."""

    commands: list[tuple[Header, Command]] = field(default_factory=list)
    traced: list[int] = field(default_factory=list)
    gathers: list[tuple[int, int]] = field(default_factory=list)
    saved_traces: int = 0
    stamped: dict[int, int] = field(default_factory=dict)
    """The layer of each command that has a stamp, by its place in `commands`."""


class Program:
    """Collects the commands that kernels emit. It knows no device, so its addresses count from bases.

    On-chip memories keep their contents from one job to the next, so a job may end after any command.
    """

    def __init__(self, target: Target, planned_bytes: int = 0, output_bytes: int = 0) -> None:
        """`planned_bytes` of the arena are not for temporaries, nor `output_bytes` for saved traces."""
        self.target, self.config = target, target.config
        self.scratchpad = Scratchpad(self.config)
        self.weights = Ring(range(self.config.weight_bytes))
        self.keeps_weights = False
        """Whether convolutions will be met again band after band, and all their weights fit together."""
        self.activation_table: Hashable = None
        """The constant that the matrix engine's table was last loaded from."""
        self.code_cache = VectorCodeCache()
        self.jobs = [Listing()]
        self.constants = bytearray()
        self.arena_bytes = self._arena_top = planned_bytes
        self.output_bytes = output_bytes
        self.engines: dict[int, set[Engine]] = {}
        """For each layer, those for which it has commands."""
        self._offsets: dict[bytes, int] = {}
        self._command_bytes = 0
        self._hazards = HazardTracker()
        self._layer: int | None = None
        self._to_stamp: int | None = None
        self._entries: list[int] = []
        """The layer of each entry of the trace, since that was last saved."""
        self._saved_by = 0
        """The number of the store that saved it, for which later stamps must wait."""

    def emit(self, command: Command, *, reads: Sequence[Span] = (), writes: Sequence[Span] = ()) -> None:
        """Appends a command, which acts as if all earlier ones were done. The spans say what it touches."""
        engine = command.ENGINE
        if self._hazards.counts[engine] == _MAX_COMMANDS:
            self._end_job()
        job, waits = self.jobs[-1], self._hazards.add(engine, reads, writes)
        header = Header(
            opcode=engine,
            after_load=waits[Engine.LOAD],
            after_matrix=waits[Engine.MATRIX],
            after_vector=waits[Engine.VECTOR],
            after_store=waits[Engine.STORE],
        )
        if self._layer is not None:
            self.engines[self._layer].add(engine)
            computed = self._to_stamp is not None and job.commands[self._to_stamp][1].ENGINE != Engine.STORE
            if engine != Engine.LOAD and not (engine == Engine.STORE and computed):
                self._to_stamp = len(job.commands)
            if isinstance(command, Load) and command.indexed:
                job.gathers.append((self._hazards.counts[engine] - 1, self._layer))
        job.commands.append((header, command))
        self._command_bytes += command.size_bytes()
        self._require_room()

    @contextmanager
    def step(self, layer: int | None) -> Iterator[None]:
        """For the commands of one step, or one band of it, whose temporaries are then free again.

        They count towards `layer`: the core's trace notes when the last matrix or vector command among them
        retires, or else the last store.
        """
        if layer is not None:
            self.engines.setdefault(layer, set())
            if layer not in self._entries and len(self._entries) == trace_entries(self.config):
                self._save_trace()
        self._layer, top = layer, self._arena_top
        try:
            yield
            self._stamp()
        finally:
            self._layer, self._to_stamp, self._arena_top = None, None, top

    def last_use(self, span: Span) -> int:
        """A number that is larger the later `span` was read or written."""
        return self._hazards.last_use(span)

    def temporary(self, shape: Sequence[int], dtype: DTypeLike) -> View:
        """A packed array in the arena, until the end of the step."""
        view = View.packed(ARENA, round_up(self._arena_top, ALIGN_BYTES), shape, dtype)
        self._arena_top = view.address + view.size_bytes
        self.arena_bytes = max(self.arena_bytes, self._arena_top)
        self._require_room()
        return view

    def constant(self, array: NDArray) -> View:
        """A packed, read-only copy of `array` in device memory. Equal contents share one."""
        data = array.tobytes()
        if data not in self._offsets:
            self._offsets[data] = self._append(data)
        return View.packed(CONSTANTS, self._offsets[data], array.shape, array.dtype)

    def placed(self, x: View | NDArray) -> View:
        """`x` on the device. Of a constant that is broadcast, only the distinct elements take memory."""
        if isinstance(x, View):
            return x
        distinct = x[(*(slice(None if stride else 1) for stride in x.strides), ...)]
        return self.constant(np.asarray(distinct)).broadcast_to(x.shape)

    @contextmanager
    def borrow(
        self, shape: Sequence[int], dtype: DTypeLike, *, apart_from: Sequence[View] = ()
    ) -> Iterator[View]:
        """A block of the scratchpad, for the length of a `with` statement. See `Scratchpad.take`."""
        block = self.scratchpad.take(shape, dtype, apart_from=apart_from)
        try:
            yield block
        finally:
            self.scratchpad.give_back(block)

    def link(self) -> list[Job]:
        """Encodes the commands and adds them to `constants`."""
        jobs = []
        for job in self.jobs:
            if data := b"".join(command.encode(header) for header, command in job.commands):
                extras = tuple(job.traced), tuple(job.gathers), job.saved_traces
                jobs.append(Job(self._append(data), len(data), len(job.commands), *extras))
        return jobs

    def _append(self, data: bytes) -> int:
        self.constants += bytes(-len(self.constants) % COMMAND_ALIGN_BYTES) + data
        return len(self.constants) - len(data)

    def _stamp(self) -> None:
        job = self.jobs[-1]
        if self._to_stamp is None or self._layer is None:
            return
        if self._layer not in self._entries:
            self._entries.append(self._layer)
            job.traced.append(self._layer)
        header, command = job.commands[self._to_stamp]
        stamp, stores = self._entries.index(self._layer) + 1, max(header.after_store, self._saved_by)
        job.commands[self._to_stamp] = replace(header, stamp=stamp, after_store=stores), command
        job.stamped[self._to_stamp] = self._layer
        self._to_stamp = None

    def _save_trace(self) -> None:
        """Stores the full trace after the outputs, so that the job can go on and use its entries again."""
        counts = self._hazards.counts
        if counts[Engine.STORE] == _MAX_COMMANDS:
            self._end_job()
            return
        address, size_bytes = round_up(self.output_bytes, ALIGN_BYTES), trace_bytes(self.config)
        self.output_bytes = address + size_bytes
        waits = {f"after_{engine.name.lower()}": count for engine, count in counts.items()}
        store = Store(
            trace=True, chip_address=0, base=OUTPUTS.base, device_address=address, row_bytes=size_bytes
        )
        self.emit(store)
        self.jobs[-1].commands[-1] = Header(opcode=Engine.STORE, **waits), store
        self.jobs[-1].saved_traces += 1
        self._entries, self._saved_by = [], counts[Engine.STORE]

    def _end_job(self) -> None:
        self._stamp()
        self.jobs.append(Listing())
        self._hazards = HazardTracker()
        self._entries, self._saved_by = [], 0

    def _require_room(self) -> None:
        self.target.require_room(len(self.constants) + self._command_bytes + self.arena_bytes)
