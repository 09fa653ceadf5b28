"""A command stream under construction, with the device memory that it needs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from polaris.compiler.codegen.allocator import Allocator
from polaris.compiler.codegen.code_cache import VectorCodeCache
from polaris.compiler.codegen.hazards import HazardTracker
from polaris.compiler.codegen.ring import Ring
from polaris.compiler.codegen.scratchpad import Scratchpad
from polaris.compiler.view import Span, View
from polaris.isa import Command, Config, Engine, Header
from polaris.isa.registers import trace_entries

_MAX_COMMANDS = Header.highest("after_load")


class Job(NamedTuple):
    """Commands in device memory: what one doorbell runs."""

    address: int
    size_bytes: int


class Program:
    """Collects the commands that kernels emit, and touches no device.

    To run it: `link`, write the `uploads`, ring the doorbell for each job in turn, as often as wanted, and
    at last `release`. On-chip memories keep their contents from one job to the next.
    """

    def __init__(self, config: Config, memory: Allocator) -> None:
        self.config = config
        self.scratchpad = Scratchpad(config)
        self.weights = Ring(range(config.weight_bytes))
        self.code_cache = VectorCodeCache()
        self.uploads: list[tuple[int, bytes]] = []
        """Device addresses, and what must be there before the first run."""
        self.jobs: list[list[tuple[Header, Command]]] = [[]]
        self.device_bytes = 0
        """How much device memory the program has taken."""
        self._memory = memory
        self._blocks: list[int] = []
        self._constants: dict[bytes, int] = {}
        self._hazards = HazardTracker()
        self._stamps = 0
        self._to_stamp: int | None = None

    def emit(self, command: Command, *, reads: Sequence[Span] = (), writes: Sequence[Span] = ()) -> None:
        """Appends a command, which acts as if all earlier ones were done. The spans say what it touches."""
        if self._hazards.counts[command.ENGINE] == _MAX_COMMANDS or self._stamps == trace_entries(
            self.config
        ):
            self.jobs.append([])
            self._hazards, self._stamps, self._to_stamp = HazardTracker(), 0, None
        waits = self._hazards.add(command.ENGINE, reads, writes)
        header = Header(
            opcode=command.ENGINE,
            after_load=waits[Engine.LOAD],
            after_matrix=waits[Engine.MATRIX],
            after_vector=waits[Engine.VECTOR],
            after_store=waits[Engine.STORE],
        )
        computed = self._to_stamp is not None and self.jobs[-1][self._to_stamp][1].ENGINE != Engine.STORE
        if command.ENGINE != Engine.LOAD and not (command.ENGINE == Engine.STORE and computed):
            self._to_stamp = len(self.jobs[-1])
        self.jobs[-1].append((header, command))

    def stamp(self) -> tuple[int, int] | None:
        """Records the counters when the latest matrix or vector command retires, or else the latest store.

        Returns its job and trace entry, or None if there has been no such command since the last stamp.
        """
        if self._to_stamp is None:
            return None
        header, command = self.jobs[-1][self._to_stamp]
        self.jobs[-1][self._to_stamp] = replace(header, stamp=self._stamps + 1), command
        self._stamps, self._to_stamp = self._stamps + 1, None
        return len(self.jobs) - 1, self._stamps - 1

    def last_use(self, span: Span) -> int:
        """A number that is larger the later `span` was read or written."""
        return self._hazards.last_use(span)

    def temporary(self, shape: Sequence[int], dtype: DTypeLike) -> View:
        """A packed array in device memory that lasts as long as the program."""
        size_bytes = View.packed(None, 0, shape, dtype).size_bytes
        self._blocks.append(self._memory.allocate(size_bytes))
        self.device_bytes += size_bytes
        return View.packed(None, self._blocks[-1], shape, dtype)

    def constant(self, array: NDArray) -> View:
        """A packed, read-only copy of `array` in device memory. Equal contents share one."""
        data = array.tobytes()
        if data not in self._constants:
            self._constants[data] = self.temporary(array.shape, array.dtype).address
            self.uploads.append((self._constants[data], data))
        return View.packed(None, self._constants[data], array.shape, array.dtype)

    @contextmanager
    def borrow(
        self, shape: Sequence[int], dtype: DTypeLike, *, apart_from: Sequence[View] = ()
    ) -> Iterator[View]:
        """A block of the scratchpad, for the length of a `with` statement. See `Scratchpad.take`."""
        block = self.scratchpad.take(shape, dtype, apart_from=apart_from)
        yield block
        self.scratchpad.give_back(block)

    def link(self) -> list[Job]:
        """Encodes the commands and adds them to `uploads`."""
        streams = [b"".join(command.encode(header) for header, command in job) for job in self.jobs if job]
        return [Job(self.constant(np.frombuffer(data, np.uint8)).address, len(data)) for data in streams]

    def release(self) -> None:
        """Frees the program's device memory."""
        while self._blocks:
            self._memory.free(self._blocks.pop())
