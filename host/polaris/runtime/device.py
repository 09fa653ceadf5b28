"""Runs jobs on a core, and brings it back after whatever goes wrong."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

from polaris._errors import DeviceError
from polaris.compiler.codegen.allocator import Allocator
from polaris.isa import CoreStatus, Engine, Fault, Register
from polaris.isa.registers import COUNTERS, RETIRED, STAMP_WORDS
from polaris.runtime.counters import Counters, Stamp
from polaris.runtime.diagnosis import describe_fault, describe_wait
from polaris.runtime.identity import read_config, read_values
from polaris.transport import Transport

_ALIGN_BYTES = 64
_LOOK_SECONDS = 0.1
"""How often a running job is asked how far it has come."""

Progress = Callable[[int], object]
"""Is told now and then how many commands have retired."""


class Device:
    """A core behind a transport. Its user holds `lock` around every call.

    A job that fails, times out or is interrupted is stopped with a soft reset. If device memory does not let
    that finish, every later call tries again before it touches memory, where a stale write could still land.
    """

    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.config = read_config(transport)
        self.memory = Allocator(transport.memory, _ALIGN_BYTES)
        self.lock = threading.RLock()
        self._window: dict[int, int] = {
            Register.WINDOW_FIRST: transport.memory.start,
            Register.WINDOW_LAST: transport.memory.stop - 1,
        }
        self._needs_reset = True  # An earlier process may have left a job behind.
        self._recover()

    def read(self, address: int, size_bytes: int) -> bytearray:
        data = bytearray(size_bytes)
        self.read_into(address, data)
        return data

    def read_into(self, address: int, buffer: Any) -> None:
        """Fills a contiguous buffer from device memory."""
        self._recover()
        if (view := memoryview(buffer)).nbytes:
            self.transport.read_memory(address, view.cast("B"))

    def write(self, address: int, data: Any) -> None:
        self._recover()
        if (view := memoryview(data)).nbytes:
            self.transport.write_memory(address, view.cast("B"))

    def read_register(self, address: int) -> int:
        return self.transport.read_register(address)

    def write_register(self, address: int, value: int) -> None:
        # The value may start or stop a job, and the next one of ours must find the core idle.
        self._needs_reset |= address in (Register.DOORBELL, Register.SOFT_RESET)
        if address in self._window:
            self._window[address] = value
        self.transport.write_register(address, value)

    def run(self, jobs: Iterable[tuple[int, int]], progress: Progress | None = None) -> None:
        """Runs each job, an address and a size, to its end. `progress` counts across all of them."""
        self._recover()
        retired = 0
        try:
            for address, size_bytes in jobs:
                self._needs_reset = True
                self.transport.write_register(Register.JOB_ADDRESS, address)
                self.transport.write_register(Register.DOORBELL, size_bytes)
                status = self._wait(progress, retired)
                if status.fault != Fault.NONE:
                    raise DeviceError(
                        describe_fault(status, self.transport.read_register(Register.FAULT_ADDRESS))
                    )
                self.transport.write_register(Register.ACKNOWLEDGE, 1)
                self._needs_reset = False
                if progress:
                    progress(retired := retired + sum(self.transport.read_registers(RETIRED)))
        except BaseException:
            # The first error says more, and the next call tries again.
            with contextlib.suppress(DeviceError):
                self._recover()
            raise

    def counters(self) -> Counters:
        return Counters(*read_values(self.transport, COUNTERS))

    def trace(self) -> list[Stamp]:
        """The first `trace_entries(config)` stamps of the last job, in the order of their retirement."""
        size_bytes = 4 * STAMP_WORDS * self.transport.read_register(Register.STAMPS)
        words = self.transport.read_registers(range(Register.TRACE, Register.TRACE + size_bytes, 4))
        entries = (words[at : at + STAMP_WORDS] for at in range(0, len(words), STAMP_WORDS))
        return [Stamp(Engine(engine), tuple(totals)) for *totals, engine in entries]

    def close(self) -> None:
        try:
            with contextlib.suppress(DeviceError):
                self._recover()
        finally:
            self.transport.close()

    def _status(self) -> CoreStatus:
        return CoreStatus.unpack(self.transport.read_register(Register.STATUS))

    def _wait(self, progress: Progress | None, retired_before: int) -> CoreStatus:
        transport, marks = self.transport, None
        looked = moved = time.monotonic()
        while not (status := self._status()).done:
            if not status.busy:
                raise DeviceError("the core has lost its job: it was reset from outside")
            if (now := time.monotonic()) - looked >= min(_LOOK_SECONDS, transport.timeout_seconds):
                looked = now
                latest = transport.read_registers((*RETIRED, Register.BYTES_READ, Register.BYTES_WRITTEN))
                if latest != marks:
                    marks, moved = latest, now
                elif now - moved >= transport.timeout_seconds:
                    raise DeviceError(
                        f"the job timed out after {transport.timeout_seconds:g} s without progress: "
                        + describe_wait(status)
                    )
                if progress:
                    progress(retired_before + sum(latest[: len(RETIRED)]))
            transport.idle()
        return status

    def _recover(self) -> None:
        if not self._needs_reset:
            return
        self.transport.write_register(Register.SOFT_RESET, 1)
        self.transport.write_register(Register.INTERRUPT_ENABLE, 1)
        deadline = time.monotonic() + self.transport.timeout_seconds
        late = False
        while not (status := self._status()).done:
            if late:
                raise DeviceError(f"the core cannot finish its soft reset: {describe_wait(status)}")
            late = time.monotonic() > deadline
            self.transport.idle()
        self.transport.write_register(Register.ACKNOWLEDGE, 1)
        for register, address in self._window.items():  # A reset from outside closes the window.
            self.transport.write_register(register, address)
        self._needs_reset = False
