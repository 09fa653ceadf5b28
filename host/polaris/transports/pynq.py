"""The `pynq:` transport: a core in a Zynq overlay, with a buffer of the processor's memory as its own."""

import importlib
import time
from pathlib import Path
from typing import Any

import numpy as np

from polaris._errors import DeviceError, InvalidError, NotSupportedError
from polaris.compiler.allocator import round_up
from polaris.isa.registers import ADDRESS_BITS, PAGE_BYTES
from polaris.transport import Transport
from polaris.transports import options as _options

_IP = "polaris"
_MEMORY_BYTES = 64 << 20
_TIMEOUT_SECONDS = 3.0
_POLL_SECONDS = 20e-6
_CACHE_LINE_BYTES = 64


def open_transport(target: str, options: dict[str, str]) -> "PynqTransport":
    _options.refuse_unknown("pynq", options, ["ip", "memory", "timeout"])
    memory_bytes = _options.integer(options, "memory", _MEMORY_BYTES, PAGE_BYTES, 1 << 31)
    timeout_seconds = _options.timeout(options, _TIMEOUT_SECONDS)
    bitstream = Path(target)
    if not bitstream.is_file():
        raise InvalidError(f"pynq: needs an overlay, as in pynq:polaris.bit, and there is no file {target!r}")
    if not (handoff := bitstream.with_suffix(".hwh")).is_file():
        raise InvalidError(f"PYNQ needs {handoff} beside the bitstream; Vivado writes the two together")
    try:
        pynq = importlib.import_module("pynq")
    except ImportError as error:
        raise NotSupportedError(f"pynq: runs only on a board with the PYNQ image ({error})") from error

    try:
        blocks = pynq.Overlay(str(bitstream.resolve())).ip_dict
    except (OSError, RuntimeError, ValueError) as error:
        raise DeviceError(f"PYNQ cannot load {bitstream}: {error}") from error
    if (name := options.get("ip", _IP)) not in blocks:
        raise InvalidError(f"{bitstream} has no IP named {name!r}; set ?ip= to one of: {', '.join(blocks)}")
    if "phys_addr" not in blocks[name]:
        raise InvalidError(f"the IP {name} has no registers, so it is not a Polaris core")
    try:
        registers = pynq.MMIO(blocks[name]["phys_addr"], 1 << ADDRESS_BITS)
        # The window has a grain of one page, so the core gets whole pages wherever the buffer starts.
        buffer = pynq.allocate((round_up(memory_bytes, PAGE_BYTES) + PAGE_BYTES,), dtype=np.uint8)
    except (OSError, RuntimeError, MemoryError) as error:
        raise DeviceError(f"PYNQ cannot map the core with ?memory={memory_bytes}: {error}") from error
    return PynqTransport(registers, buffer, timeout_seconds)


class PynqTransport(Transport):
    def __init__(self, registers: Any, buffer: Any, timeout_seconds: float) -> None:
        self._registers, self._buffer = registers, buffer
        self.timeout_seconds = timeout_seconds
        start = round_up(int(buffer.device_address), PAGE_BYTES)
        self.memory = range(start, start + len(buffer) - PAGE_BYTES)
        if self.memory.stop > 1 << 32:
            buffer.freebuffer()
            raise DeviceError(f"PYNQ put the buffer at {start:#x}, beyond the core's 32 address bits")

    def read_register(self, address: int) -> int:
        return int(self._registers.read(int(address)))

    def write_register(self, address: int, value: int) -> None:
        self._registers.write(int(address), int(value))  # MMIO refuses subclasses of int.

    def read_memory(self, address: int, into: memoryview) -> None:
        lines, part = self._fresh_lines(address, into.nbytes)
        np.frombuffer(into, np.uint8)[:] = lines[part]

    def write_memory(self, address: int, data: memoryview) -> None:
        # A flush writes whole lines back, so their other bytes must not be stale.
        lines, part = self._fresh_lines(address, data.nbytes)
        lines[part] = np.frombuffer(data, np.uint8)
        lines.flush()

    def idle(self) -> None:
        time.sleep(_POLL_SECONDS)

    def close(self) -> None:
        self._buffer.freebuffer()

    def _fresh_lines(self, address: int, size_bytes: int) -> tuple[Any, slice]:
        """The cache lines that hold those bytes, as the core left them, and the bytes' place in them."""
        if not self.memory.start <= address <= self.memory.stop - size_bytes:
            raise DeviceError(f"{size_bytes} bytes at {address:#x} are outside device memory")
        skipped = address % _CACHE_LINE_BYTES
        first = address - skipped - int(self._buffer.device_address)
        lines = self._buffer[first : first + round_up(skipped + size_bytes, _CACHE_LINE_BYTES)]
        lines.invalidate()
        return lines, slice(skipped, skipped + size_bytes)
