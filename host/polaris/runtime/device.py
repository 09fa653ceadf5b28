"""Runs jobs on a core, and brings it back after whatever goes wrong."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from polaris._errors import DeviceError, InvalidError
from polaris.compiler.allocator import Allocator
from polaris.isa import Fault, Register
from polaris.isa.registers import COUNTERS, RETIRED, STAMP_WORDS, trace_entries
from polaris.isa.timing import MemoryTiming
from polaris.runtime.counters import Counters
from polaris.runtime.diagnosis import IndexFault, describe_fault, describe_wait
from polaris.runtime.identity import read_config, values_of, words_of
from polaris.runtime.restarts import RestartGuard
from polaris.transport import MemoryRead, MemoryWrite, RegisterWrite, SilenceError, Transport, Write

_ALIGN_BYTES = 64
_LOOK_SECONDS = 0.1
"""How often a running job is asked how far it has come."""

_ACKNOWLEDGE = RegisterWrite(Register.ACKNOWLEDGE, 1)
_COUNTER_WORDS = words_of(COUNTERS)
_SIGNS_OF_LIFE = (*RETIRED, Register.BYTES_READ, Register.BYTES_WRITTEN)

Progress = Callable[[int], object]
"""Is told now and then how many commands have retired."""

Transfers = Iterable[tuple[int, Any]]
"""Addresses in device memory, each with a contiguous buffer."""


class Outcome(NamedTuple):
    """What the core counted around one job."""

    before: Counters
    stamps: list[Counters]
    """The first entries of the trace: each one's share of the counters' rise, modulo 2**32."""
    after: Counters


class Device:
    """A core behind a transport. Its user holds `lock` around every call.

    A job that fails, times out or is interrupted is stopped with a soft reset. If device memory does not let
    that finish, every later call tries again before it touches memory, where a stale write could still land.
    """

    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.config = read_config(transport)
        self.memory = Allocator(transport.memory, _ALIGN_BYTES)
        self.memory_timing = transport.memory_timing or MemoryTiming.benchmark(self.config)
        self.lock = threading.RLock()
        self.closed = False
        self._guard = RestartGuard(transport)
        self._window: dict[int, int] = {
            Register.WINDOW_FIRST: transport.memory.start,
            Register.WINDOW_LAST: transport.memory.stop - 1,
        }
        self._bases: dict[int, int] = {}
        """What the base registers are known to hold."""
        self._totals: Counters | None = None
        """The counters, if no job has run since they were read."""
        self._in_job = False
        self._fell_silent = False
        """Whether the link did, in the latest job."""
        self._needs_reset = True  # An earlier process may have left a job behind.
        self._recover()

    def read(self, address: int, size_bytes: int) -> bytearray:
        data = bytearray(size_bytes)
        self.read_into(address, data)
        return data

    def read_into(self, address: int, buffer: Any) -> None:
        """Fills a contiguous buffer from device memory."""
        self._recover()
        self._core.exchange(reads=_memory_reads([(address, buffer)]))

    def write(self, address: int, data: Any) -> None:
        self._recover()
        self._core.exchange(_memory_writes([(address, data)]))

    def read_register(self, address: int) -> int:
        return self._core.exchange(registers=[address])[0]

    def write_register(self, address: int, value: int) -> None:
        self.refuse_within_job()
        # The value may start or stop a job, and the next one of ours must find the core idle.
        self._needs_reset |= address in (Register.DOORBELL, Register.SOFT_RESET)
        self._bases.pop(address, None)
        if address in self._window:
            self._window[address] = value
        self._core.exchange([RegisterWrite(address, value)])

    def run(
        self, jobs: Iterable[tuple[int, int]], progress: Progress | None = None, *, bases: Sequence[int] = ()
    ) -> None:
        """Runs each job, an address and a size, to its end. `progress` counts across all of them."""
        earlier = latest = 0

        def tell(retired: int) -> None:
            nonlocal latest
            latest = earlier + retired
            if progress:
                progress(latest)

        for job in jobs:
            self._run_job(job, bases, progress and tell)
            earlier = latest

    def call(
        self,
        job: tuple[int, int],
        *,
        writes: Transfers = (),
        bases: Sequence[int] = (),
        meanwhile: Transfers = (),
        reads: Transfers = (),
        stamps: int = 0,
        progress: Progress | None = None,
    ) -> Outcome:
        """Runs one job with all that goes with it, in two round trips of the link.

        `writes` go up before the job starts, and `meanwhile` while it runs. `reads` are filled, and the first
        `stamps` entries of the trace are fetched, when it has ended.
        """
        self.refuse_within_job()
        self._recover()
        before, trace = self._totals or self.counters(), self._trace_words(stamps)
        values = self._run_job(job, bases, progress, writes, meanwhile, reads, [*_COUNTER_WORDS, *trace])
        self._totals = after = _counters([values[word] for word in _COUNTER_WORDS])
        return Outcome(before, _stamps([values[word] for word in trace]), after)

    def counters(self) -> Counters:
        return _counters(self._core.exchange(registers=_COUNTER_WORDS))

    def trace(self, entries: int) -> list[Counters]:
        """The first entries of the last job's trace, as in `Outcome.stamps`."""
        return _stamps(self._core.exchange(registers=self._trace_words(entries)))

    def close(self) -> None:
        if self.closed:
            return
        try:
            self._in_job = False
            self._tidy_up()
        finally:
            self.closed = True
            self.transport.close()

    def require_open(self) -> None:
        if self.closed:
            raise InvalidError("the context is closed")

    def refuse_within_job(self) -> None:
        if self._in_job:
            raise InvalidError("a progress callback cannot give the device work, since a job is running")

    @property
    def _core(self) -> RestartGuard:
        self.require_open()  # Another thread may have closed it while this one waited for the lock.
        return self._guard

    def _trace_words(self, stamps: int) -> range:
        size_bytes = 4 * STAMP_WORDS * min(stamps, trace_entries(self.config))
        return range(Register.TRACE, Register.TRACE + size_bytes, 4)

    def _run_job(
        self,
        job: tuple[int, int],
        bases: Sequence[int],
        progress: Progress | None,
        writes: Transfers = (),
        meanwhile: Transfers = (),
        reads: Transfers = (),
        registers: Sequence[int] = (),
    ) -> dict[int, int]:
        """As `call`, but it reads only `registers`, whose values it gives: each read takes time."""
        self.refuse_within_job()
        self._recover()
        address, size_bytes = job
        wanted = {Register.BASES + 4 * index: base for index, base in enumerate(bases)}
        start = [
            *_memory_writes(writes),
            *(RegisterWrite(*base) for base in wanted.items() if base not in self._bases.items()),
            RegisterWrite(Register.JOB_ADDRESS, address),
            RegisterWrite(Register.DOORBELL, size_bytes),
            *_memory_writes(meanwhile),
        ]
        results, asked = _memory_reads(reads), [*registers, *(RETIRED if progress else ())]
        try:
            self._fell_silent = False
            self._totals = None
            self._needs_reset = self._in_job = True
            self._wait(start, progress)
            values = dict(zip(asked, self._core.exchange([_ACKNOWLEDGE], results, asked), strict=True))
            self._bases |= wanted
            self._needs_reset = False
            if progress:
                progress(sum(values[register] for register in RETIRED))
            self._in_job = False
        except BaseException as error:
            self._in_job = False
            self._fell_silent = isinstance(error, SilenceError)
            self._tidy_up()
            raise
        return values

    def _wait(self, start: Sequence[Write], progress: Progress | None) -> None:
        """Starts a job with those writes, and returns when it has ended well."""
        timeout_seconds, signs = self.transport.timeout_seconds, None
        status = self._core.wait(start)
        looked = moved = time.monotonic()
        while status.busy:
            if (now := time.monotonic()) - looked >= min(_LOOK_SECONDS, timeout_seconds):
                looked = now
                latest = self._core.exchange(registers=_SIGNS_OF_LIFE)
                if latest != signs:
                    signs, moved = latest, now
                elif now - moved >= timeout_seconds:
                    raise DeviceError(
                        f"the job timed out after {timeout_seconds:g} s without progress: "
                        + describe_wait(status)
                    )
                if progress:
                    progress(sum(latest[: len(RETIRED)]))
            status = self._core.wait()
        if not status.done:
            raise DeviceError("the core has lost its job: it was stopped from outside")
        if status.fault == Fault.INDEX:
            raise IndexFault(self.read_register(Register.RETIRED_LOAD))
        if status.fault != Fault.NONE:
            raise DeviceError(describe_fault(status, self.read_register(Register.FAULT_ADDRESS)))

    def _tidy_up(self) -> None:
        """Stops a job that was left running, if it can. If not, the next call or the next context does."""
        if not self._fell_silent:
            with contextlib.suppress(DeviceError):
                self._recover()

    def _recover(self) -> None:
        if self._in_job or not self._needs_reset:
            return
        self._bases.clear()
        self._totals = None
        deadline = time.monotonic() + self.transport.timeout_seconds
        status = self._core.wait(
            [RegisterWrite(Register.SOFT_RESET, 1), RegisterWrite(Register.INTERRUPT_ENABLE, 1)]
        )
        while not status.done:
            late = time.monotonic() > deadline
            if not (status := self._core.wait()).done and late:
                raise DeviceError(f"the core cannot finish its soft reset: {describe_wait(status)}")
        window = [RegisterWrite(*bound) for bound in self._window.items()]
        self._totals = _counters(self._core.exchange([_ACKNOWLEDGE, *window], registers=_COUNTER_WORDS))
        self._needs_reset = False


def _memory_writes(transfers: Transfers) -> list[MemoryWrite]:
    return [MemoryWrite(*transfer) for transfer in _as_bytes(transfers)]


def _memory_reads(transfers: Transfers) -> list[MemoryRead]:
    return [MemoryRead(*transfer) for transfer in _as_bytes(transfers)]


def _as_bytes(transfers: Transfers) -> list[tuple[int, memoryview]]:
    views = ((address, memoryview(buffer)) for address, buffer in transfers)
    return [(address, view.cast("B")) for address, view in views if view.nbytes]


def _counters(words: Sequence[int]) -> Counters:
    return Counters(*values_of(COUNTERS, words))


def _stamps(words: Sequence[int]) -> list[Counters]:
    return [Counters(*words[at : at + len(COUNTERS)]) for at in range(0, len(words), STAMP_WORDS)]
